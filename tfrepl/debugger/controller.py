"""Decide when a `Session.run` stops, and hand it to a client. Nothing here reads or prints."""

from __future__ import annotations

import contextlib
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Protocol

from engine.core.registry import Effect
from engine.core.values import Array
from engine.runtime.failures import place_of
from engine.runtime.observers import Observer, observe
from engine.runtime.session import Run
from tfrepl.debugger.breakpoints import Breakpoints
from tfrepl.debugger.failure import Failure
from tfrepl.debugger.history import history
from tfrepl.debugger.priority import Priority
from tfrepl.debugger.stepping import PausedRun, Stop
from tfrepl.errors import RunAborted

_CATCH_UP_SECONDS = 5.0
_CHANGES = Effect.WRITE | Effect.RANDOM | Effect.BLOCKING


class Client(Protocol):
    """Whoever is told of stops, as `pdb` is by `bdb`."""

    def on_stop(self, paused: PausedRun, stop: Stop) -> None:
        """Take over a run that Python is waiting for. Leaving it unfinished gives it up."""

    def scope(self, run: Run) -> contextlib.AbstractContextManager[object]:
        """Surround the time in which breakpoints' conditions are tested on `run`."""

    def progress(self, label: str) -> contextlib.AbstractContextManager[object]:
        """Surround work that may take long."""


class Controller:
    """Applies breakpoints and interrupts to the runs that Python code makes."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.breakpoints = Breakpoints()
        self.stop_at_run: int | None = None  # Counted from 1, as in the history.
        self.pauses_on_interrupt = False
        self.paused: PausedRun | None = None
        self.is_awaited = False  # Python code is waiting for the paused run's result.
        self._is_interrupt_pending = False
        self._catching = threading.Lock()

    def observing(self) -> Observer:
        """Control every session's runs, until the handle is closed."""
        return observe(self._intercept, Priority.CONTROL)

    def defer_interrupt(self, frame: FrameType | None) -> bool:
        """Make a Ctrl-C at `frame` pause the next run. False if it must be raised now."""
        codes = {each.f_code for each, _ in traceback.walk_stack(frame)}
        is_in_run = self.paused is not None or Controller._proceed.__code__ in codes
        can_wait = not (is_in_run or self._is_interrupt_pending) and history.count > 0
        self._is_interrupt_pending = can_wait
        return can_wait

    def return_to(self, error: BaseException) -> PausedRun | None:
        """Pause before the op that raised `error`, with the values computed so far, if possible."""
        failure = Failure.of(error)
        run, place, failed = failure.run, failure.place, failure.op
        record = history.record_of(run) if run else None
        if run is None or record is None or place is None or not history.can_replay(record):
            return None
        run.session.reopen()
        paused = PausedRun(history.rewind(record), self.breakpoints)
        with self.client.progress("Going to the failed op"), contextlib.suppress(type(error)):
            paused.go_to(place)
            # It may have failed further in, in a function that this op calls.
            while failed is not None and failed.graph.function and paused.op not in (None, failed):
                paused.execute()
        return paused

    def _intercept(self, run: Run, proceed: Callable[[], list[Array]]) -> list[Array]:
        if self.paused is not None and run.session is self.paused.run.session:
            self.paused.is_disturbed |= any(
                op.definition.effects & _CHANGES for op in run.plan.needs
            )
        if self.paused is not None or not self._catching.acquire(blocking=False):
            return proceed()
        try:
            if self._is_interrupt_pending:
                self._is_interrupt_pending = False
                paused = PausedRun(run, self.breakpoints)
                paused.begin()
                return self._wait(paused, Stop("interrupt"))
            if self.stop_at_run is not None and history.count >= self.stop_at_run:
                self.stop_at_run = None
                paused = PausedRun(run, self.breakpoints)
                return self._wait(paused, paused.begin())
            if self.breakpoints.concern(run.plan):
                return self._step_through(run)
        finally:
            self._catching.release()
        try:
            return self._proceed(proceed)
        except KeyboardInterrupt as interrupt:
            caught_up = self._catch_up(run, interrupt) if self.pauses_on_interrupt else None
            if caught_up is None:
                raise
        return self._wait(*caught_up)

    def _proceed(self, proceed: Callable[[], list[Array]]) -> list[Array]:
        """While this is on the stack, a KeyboardInterrupt is turned into a pause."""
        return proceed()

    def _step_through(self, run: Run) -> list[Array]:
        runs = history.count
        with self.client.scope(run):
            paused = PausedRun(run, self.breakpoints)
            stop = paused.resume(from_here=True)
        if stop.reason != "end":
            return self._wait(paused, stop)
        self._is_interrupt_pending |= paused.was_interrupted
        if history.count == runs:  # A run within it, by a `py_func`, has a place among the steps.
            paused.forget_steps()
        return paused.fetched()

    def _catch_up(self, run: Run, interrupt: KeyboardInterrupt) -> tuple[PausedRun, Stop] | None:
        """A compiled run cannot pause, so it is undone and made again op by op, up to its place."""
        record, place = history.record_of(run), place_of(interrupt)
        if record is None or not history.can_rewind(record):
            return None
        paused = PausedRun(history.rewind(record), self.breakpoints)
        if place is None:  # It came before the first op or after the last.
            paused.begin()
            return paused, Stop("interrupt")
        with self.client.progress("Pausing"):
            has_arrived = paused.go_to(place, _CATCH_UP_SECONDS)
        return paused, Stop("interrupt", short_of=None if has_arrived else place)

    def _wait(self, paused: PausedRun, stop: Stop) -> list[Array]:
        """Leave the run to the client, then hand its result to the caller."""
        self.paused, self.is_awaited = paused, True
        try:
            self.client.on_stop(paused, stop)
        finally:
            self.paused, self.is_awaited = None, False
            if not paused.finished:
                paused.abort()  # However the client left, the caller gets no half of a run.
            elif record := history.record_of(paused.run):
                record.is_edited = paused.is_edited
        if not paused.finished:
            raise RunAborted
        return paused.fetched()
