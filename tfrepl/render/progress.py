"""A spinner that appears only when work takes long enough to be noticed."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TextIO

from tfrepl.render.text import escape

_PATIENCE_SECONDS = 0.5
_REFRESH_SECONDS = 0.2


@contextlib.contextmanager
def spinner(label: str | Callable[[], str], stream: TextIO) -> Iterator[None]:
    """Show `label` and the time taken on `stream` while the block runs, then erase them."""
    finished = threading.Event()

    def spin() -> None:
        if finished.wait(_PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        text = TextColumn("{task.description}", markup=False)
        console = Console(file=stream)
        with Progress(
            SpinnerColumn(),
            text,
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as progress:
            task = progress.add_task("", total=None)
            while not finished.is_set():
                progress.update(task, description=escape(label() if callable(label) else label))
                finished.wait(_REFRESH_SECONDS)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
