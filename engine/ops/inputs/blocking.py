"""How a blocked queue op gets on: by running queue runners itself, or by waiting for a thread.

Queue runners have no threads here. Their ops run on demand, in the thread of the op that would
block, so that a run can be replayed, and so that we can tell when nothing will ever unblock it.
"""

from __future__ import annotations

import contextlib
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Protocol

from engine.core import errors, interrupts
from engine.core.faults import fault_of
from engine.core.provenance import Owner, owner_of
from engine.core.state import Journal, State

_KEY = "queue traffic"  # In `State.resources`.
_POLL_SECONDS = 0.05


class Supplier(Protocol):
    """A queue runner that has been started in one session."""

    def fills(self, queue: object) -> bool:
        """Whether this is its queue, or one to which its ops add."""

    @property
    def reads_queues(self) -> bool:
        """Whether its ops take from any queue, and so may make room in one."""

    def can_step(self) -> bool:
        """Whether it is still running, and its queue has room."""

    def step(self) -> None:
        """Run its next enqueue op."""


class _Thread(threading.local):
    def __init__(self) -> None:
        self.stepping: list[Supplier] = []  # The suppliers whose ops this thread is inside.
        self.speculating = False


class Traffic:
    """The suppliers and the waiting threads of one session."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.suppliers: list[Supplier] = []
        self.thread = _Thread()
        self._waiting: set[threading.Thread] = set()

    @classmethod
    def of(cls, state: State) -> Traffic:
        if _KEY not in state.resources:
            state.resources[_KEY] = cls(state)
        return state.resources[_KEY]  # type: ignore[no-any-return]

    def wake(self) -> None:
        """Say that a queue has changed."""
        if self._waiting:
            self._waiting.clear()
            self.state.changed.notify_all()

    def supply(self, queue: object) -> bool:
        """Run one step of a supplier of this queue, if there is one that can."""
        for supplier in self.suppliers:
            if supplier.fills(queue) and self._is_free(supplier):
                self._step(supplier)
                return True
        return False

    def try_to_supply(self, wanted: Callable[[Supplier], bool]) -> bool:
        """Run one step of a wanted supplier that gets through without waiting."""
        for supplier in filter(wanted, self.suppliers):
            if self._is_free(supplier):
                with contextlib.suppress(errors.DeadlineExceededError), self._speculation():
                    self._step(supplier)
                    return True
        return False

    def _is_free(self, supplier: Supplier) -> bool:
        return supplier not in self.thread.stepping and supplier.can_step()

    def _check_deadline(self) -> None:
        if self.state.deadline is not None and time.monotonic() > self.state.deadline:
            raise errors.DeadlineExceededError(message="Timed out waiting for notification")

    def _step(self, supplier: Supplier) -> None:
        self._check_deadline()
        interrupts.safe_point()
        self.thread.stepping.append(supplier)
        try:
            supplier.step()
        finally:
            self.thread.stepping.pop()

    @contextlib.contextmanager
    def _speculation(self) -> Iterator[None]:
        """In this block an op that would wait fails instead, and all that was done is undone."""
        state = self.state
        outer = state.journal, self.thread.speculating
        journal = state.journal = state.journal or Journal(sys.maxsize)
        position = journal.position
        self.thread.speculating = True
        try:
            yield
        except errors.DeadlineExceededError:
            journal.roll_back(max(position, journal.start))
            raise
        finally:
            state.journal, self.thread.speculating = outer

    def wait(self, starved: Callable[[], errors.OpError]) -> None:
        """Return once a queue has changed, or raise `starved()` if no thread can change one."""
        if self.thread.speculating or self.state.muted:
            raise starved()
        me = threading.current_thread()
        was_hopeless = threading.active_count() == 1
        self._waiting.add(me)
        try:
            while me in self._waiting:
                if self.state.closed:
                    raise errors.CancelledError(message="Session has been closed.")
                self._check_deadline()
                interrupts.safe_point()
                # It takes two looks, since a pool's worker may be just about to take up a job.
                is_hopeless = not _anyone_may_help(self._waiting)
                if is_hopeless and was_hopeless:
                    raise starved()
                was_hopeless = is_hopeless
                self.state.changed.wait(_POLL_SECONDS)
        finally:
            self._waiting.discard(me)


def root_cause(error: BaseException) -> BaseException:
    """What first went wrong, upstream of a queue that ran dry."""
    return getattr(fault_of(error), "cause", None) or error


def _anyone_may_help(waiting: set[threading.Thread]) -> bool:
    me, main = threading.current_thread(), threading.main_thread()
    if me is not main and (main in waiting or (me.daemon and not main.is_alive())):
        return True  # The main thread is the one to be told, and a daemon holds up no exit.
    frames = sys._current_frames()
    for thread in threading.enumerate():
        frame = frames.get(thread.ident or 0)
        if thread in waiting or frame is None or not thread.is_alive():
            continue
        stack = [caller for caller, _ in traceback.walk_stack(frame)]
        if any(map(_is_endless_join, stack)):
            continue
        # An idle main thread may be a prompt, at which the user can still run something.
        if thread is main or isinstance(thread, threading.Timer) or any(map(_may_run_ops, stack)):
            return True
    return False


def _is_endless_join(frame: FrameType) -> bool:
    if frame.f_code is threading.Thread.join.__code__:
        return frame.f_locals.get("timeout") is None
    return frame.f_code.co_qualname == "Coordinator._wait_for_stop_or_exit"


def _may_run_ops(frame: FrameType) -> bool:
    """Whether this is the user's code, ours, or that of a library built on TensorFlow.

    The background threads of notebooks, progress bars and log writers are none of these.
    """
    return owner_of(frame.f_code.co_filename) in (Owner.USER, Owner.OURS) or "tf" in frame.f_globals
