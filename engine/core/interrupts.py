"""Holding Ctrl-C back while a kernel does something that could not be undone if it were cut short.

A Python generator, for one, does not survive an exception. So the handler of SIGINT is set aside
for the length of a block, and gets the signal afterwards. A block that does not end says so, and
then gives way to the next Ctrl-C.
"""

from __future__ import annotations

# `signal` wraps these in conversions to enums, which take longer than a read from a dataset.
import _signal  # type: ignore[import-not-found]
import _thread
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_WAITING = b"\nWaiting for this op to end, so that no input is lost. Ctrl-C again gives it up.\n"
_PATIENCE_SECONDS = 1.0


class _StandIn:
    """The handler of SIGINT within the outermost block."""

    presses = 0
    has_warned = False
    firm = 0  # How many of the open blocks may not stop even at a safe point.

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.handler = handler
        # The user's Python may fork within a block, or keep this handler and put it back later.
        self.holding_in: int | None = os.getpid()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.holding_in != os.getpid():
            self.handler(number, frame)
            return
        self.presses += 1
        if self.has_warned:
            presses, self.presses, self.has_warned = self.presses, 0, False
            for _ in range(presses):  # A debugger's handler only takes note of the first.
                self.handler(number, frame)
        elif self.presses > 1:
            self._warn()
        else:
            # Not a `threading.Thread`, which a blocked queue would take for a possible feeder.
            _thread.start_new_thread(self._warn_later, ())

    def _warn_later(self) -> None:
        time.sleep(_PATIENCE_SECONDS)
        self._warn()

    def _warn(self) -> None:
        if self.presses and not self.has_warned:
            self.has_warned = True
            os.write(2, _WAITING)  # The signal may have come during a write to `sys.stderr`.

    def deliver(self) -> None:
        self.presses, self.has_warned = 0, False
        self.handler(_signal.SIGINT, sys._getframe())


class Hold:
    """Ctrl-C waits for the end of this block or, unless it is `firm`, for a `safe_point`."""

    __slots__ = ("_firm", "_is_outermost", "_stand_in")

    def __init__(self, *, firm: bool = True) -> None:
        self._firm = firm

    def __enter__(self) -> None:
        self._stand_in: _StandIn | None = None
        handler = _signal.getsignal(_signal.SIGINT)
        if not callable(handler) or not _is_main_thread():  # Then nothing is raised here.
            return
        self._is_outermost = type(handler) is not _StandIn or handler.holding_in is None
        if self._is_outermost:
            handler = _StandIn(handler)
            _signal.signal(_signal.SIGINT, handler)
        self._stand_in = handler
        handler.firm += self._firm

    def __exit__(self, *exception: object) -> None:
        stand_in = self._stand_in
        if stand_in is None:
            return
        stand_in.firm -= self._firm
        if self._is_outermost:
            if _signal.getsignal(_signal.SIGINT) is stand_in:  # A py_func may have set its own.
                _signal.signal(_signal.SIGINT, stand_in.handler)
            stand_in.holding_in = None
            if stand_in.presses:
                stand_in.deliver()


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _holding(function: Callable[P, R], *, firm: bool) -> Callable[P, R]:
    @functools.wraps(function)
    def held(*args: P.args, **kwargs: P.kwargs) -> R:
        with Hold(firm=firm):
            return function(*args, **kwargs)

    return held


def uninterrupted(function: Callable[P, R]) -> Callable[P, R]:
    """Make Ctrl-C wait until the function has ended."""
    return _holding(function, firm=True)


def interrupted_at_safe_points(function: Callable[P, R]) -> Callable[P, R]:
    """Make Ctrl-C wait until the function has ended, or calls `safe_point`."""
    return _holding(function, firm=False)


def safe_point() -> None:
    """Let a Ctrl-C that is being held take effect now, unless some caller is `uninterrupted`."""
    handler = _signal.getsignal(_signal.SIGINT)
    if type(handler) is _StandIn and handler.presses and not handler.firm and _is_main_thread():
        handler.deliver()
