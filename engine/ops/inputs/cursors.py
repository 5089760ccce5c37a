"""A rewindable cursor over dataset elements."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from engine.core import errors
from engine.core.interrupts import uninterrupted
from engine.core.state import Draws, State, byte_size


class Cursor:
    """Reads a Python iterator undoably: an undone read is kept, and served again.

    The iterator itself cannot go back, so whatever it does is kept out of the journal. To the
    rest of the session, that is as if the element had been prefetched.
    """

    def __init__(self, state: State, items: Iterator[Any], draws: Draws | None = None) -> None:
        self._state = state
        self._items = items
        self._draws = draws  # For the random ops that the iterator runs.
        self._given_back: list[Any] = []
        self._busy = False
        self._failure: errors.OpError | None = None  # What ended the iterator, and is repeated.

    @uninterrupted
    def next(self) -> Any:
        """The next item, or None at the end. An item that is an error is raised."""
        while self._busy:  # A py_func within lets other threads run.
            self._state.changed.wait(0.001)
        item = self._given_back.pop() if self._given_back else self._advance()
        if self._state.journal is not None and item is not None:
            size = byte_size(item) if type(item) is tuple else 0
            self._state.on_input_undo(functools.partial(self._given_back.append, item), size)
        if isinstance(item, errors.OpError):
            raise item.with_traceback(None)
        return item

    def _advance(self) -> Any:
        if self._failure is not None:
            return self._failure
        state = self._state
        journal, state.journal = state.journal, None
        outer = state.thread.draws
        state.thread.draws = self._draws or outer
        self._busy = True
        try:
            return next(self._items, None)
        except errors.OpError as error:
            self._failure = error
            return error
        except BaseException:
            # A generator does not survive an exception, such as a Ctrl-C that was insisted on.
            message = "This input was interrupted in the middle of a read. Initialize it again."
            self._failure = errors.AbortedError(message=message)
            raise
        finally:
            self._busy = False
            state.thread.draws = outer
            state.journal = journal or state.journal
