"""Runs a program as `python` would, with the engine standing in for TensorFlow."""

from __future__ import annotations

import builtins
import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from engine.core import provenance
from engine.namespaces.modules import install_as_tensorflow
from tfrepl.scripts.compat.old_python import restore_removed_names
from tfrepl.scripts.imports import project_engine_first
from tfrepl.scripts.sources import read_program


class Program:
    """A script or a notebook. Running it takes over this process: `__main__`, `argv`, `path`."""

    def __init__(self, path: str | Path, arguments: Sequence[str] = ()) -> None:
        self._argv = [os.fspath(path), *arguments]  # As typed: `Path` would drop a leading `./`.
        self.path = path = Path(path)
        self._pieces = read_program(path)
        self._main = ModuleType("__main__")
        self.namespace: dict[str, Any] = vars(self._main)
        self.namespace.update(__file__=str(path.absolute()), __builtins__=builtins, __cached__=None)
        if path.suffix.lower() == ".ipynb":
            self.namespace["display"] = print

    def run(self, note: Callable[[str], None]) -> None:
        """Run it to the end of its last thread, raising what it raises."""
        install_as_tensorflow()
        restore_removed_names()
        sys.argv = list(self._argv)
        # In place of the launcher's folder, which Python has put first.
        sys.path[: not sys.flags.safe_path] = [os.path.dirname(os.path.realpath(self.path))]
        sys.modules["__main__"] = self._main
        with project_engine_first():
            for number, piece in enumerate(self._pieces, 1):
                for line in piece.passed_over:
                    note(f"Cell {number}: passed over `{line}`, which needs IPython.")
                provenance.epoch = number
                exec(compile(piece.source, piece.file, "exec", dont_inherit=True), self.namespace)
            for thread in threading.enumerate():
                if thread is not threading.current_thread() and _holds_up_exit(thread):
                    thread.join()


def _holds_up_exit(thread: threading.Thread) -> bool:
    # An executor's idle workers end only when the interpreter tells them to.
    is_pooled = type(thread).__module__.startswith("concurrent.") or "Executor" in thread.name
    return not thread.daemon and not is_pooled


def exit_status(leaving: SystemExit) -> int:
    """The status with which Python would end, after printing what it would print."""
    if leaving.code is None or isinstance(leaving.code, int):
        return leaving.code or 0
    print(leaving.code, file=sys.stderr)
    return 1


def traceback_text(error: BaseException) -> str:
    """Python's own traceback, without the frames of the engine and the debugger."""
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    for each in pending:
        each.stack[:] = [frame for frame in each.stack if not _is_ours(frame.filename)]
        pending += filter(None, (each.__cause__, each.__context__))
    return "".join(report.format())


def _is_ours(file: str) -> bool:
    return provenance.owner_of(file) is provenance.Owner.OURS or file.startswith("<frozen ")
