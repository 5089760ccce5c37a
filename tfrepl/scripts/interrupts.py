"""Ctrl-C while a script runs at a terminal."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator
from types import FrameType

from tfrepl.debugger.controller import Controller

_PAUSING_SOON = b"\nPausing at the next run. Ctrl-C again interrupts the script.\n"


@contextlib.contextmanager
def pausing_on_interrupt(controller: Controller) -> Iterator[None]:
    """Make Ctrl-C pause the present run or, since short runs leave much between them, the next."""

    def handle(number: int, frame: FrameType | None) -> None:
        if not controller.defer_interrupt(frame):
            raise KeyboardInterrupt
        os.write(2, _PAUSING_SOON)  # The signal may have come during a write to `sys.stderr`.

    controller.pauses_on_interrupt = True
    outer = signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, outer)
