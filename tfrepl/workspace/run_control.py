"""Track the paused run, and apply breakpoints to `sess.run` calls in user code."""

from __future__ import annotations

import ast
import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from engine.core import provenance
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.values import Array
from engine.runtime.arguments import feed_array
from engine.runtime.failures import place_of
from engine.runtime.observers import observe
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import node_name
from tfrepl.debugger.breakpoints import Breakpoints
from tfrepl.debugger.failure import Failure
from tfrepl.debugger.history import history
from tfrepl.debugger.priority import Priority
from tfrepl.debugger.stepping import PausedRun, Stop
from tfrepl.errors import CommandError, RunAborted
from tfrepl.render.arrays import ValueList
from tfrepl.render.stepping import StopReport, describe_non_finite, operands_of
from tfrepl.render.text import plain
from tfrepl.render.values import value_facts
from tfrepl.source.frames import SourceLine
from tfrepl.workspace.labels import named
from tfrepl.workspace.resolve import as_tensor, lookup, operand_names, resolve_one
from tfrepl.workspace.state import Feed, Workspace

_CATCH_UP_SECONDS = 5.0
_PAUSING_SOON = b"\nPausing at the next run. Ctrl-C again interrupts the script.\n"
_LIMITS = {
    "start": "This is the start of the run. `rewind` goes back to earlier runs.",
    "history": "The steps before this one were dropped, to keep the history within its limit.",
}


class RunControl:
    """One for each workspace: `workspace.part(RunControl)`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.breakpoints = Breakpoints()
        self.stop_at_run: int | None = None
        self.pauses_on_interrupt = False
        self._is_interrupt_pending = False
        self._has_introduced = False
        self.paused: PausedRun | None = None
        self.is_awaited = False  # Python code is waiting for the paused run's result.
        self._ended: tuple[PausedRun, int] | None = None  # With the count of runs at the time.
        self._catching = threading.Lock()
        workspace.owned.enter_context(observe(self._intercept, Priority.CONTROL))

    def hold(self, paused: PausedRun | None) -> None:
        self.paused = self.workspace.pause = paused
        self._ended = None

    def current(self, *, or_ended: bool = False) -> PausedRun:
        """The paused run. With `or_ended`, the one that has just finished is opened again."""
        if self.paused is None and or_ended and self.has_just_ended:
            assert self._ended is not None
            self.hold(self._ended[0])
        if self.paused is None:
            raise CommandError("No run is paused.", "`debug FETCH` starts one.")
        return self.paused

    @property
    def has_just_ended(self) -> bool:
        return self._ended is not None and self._ended[1] == history.count

    def report(self, stop: Stop) -> StopReport:
        """Describe where a motion ended. At the end of the run, that lets go of it."""
        paused = self.current()
        names = self.workspace.names()
        position = StopReport(paused.op, paused.label, paused.iteration, paused.callers)
        if paused.op is not None:
            position.operands = operands_of(paused.op, paused.operands(), names, paused.callers)
        elif stop.reason == "breakpoint":
            position.notes.append("That was the last op. `continue` ends the run.")
        else:
            position.results = self._end(paused)
        if stop.reason in _LIMITS:
            position.notes.append(_LIMITS[stop.reason])
        if stop.reason == "interrupt":
            position.headline = "interrupted"
        if (hit := stop.breakpoint) is not None:
            position.stopped_by = stop.stopped_by
            position.headline = f"breakpoint {hit.number}, {hit.description}"
            if hit.is_nan and stop.executed:
                position.headline, position.details = describe_non_finite(stop.executed, names)
            elif hit.variable and stop.stopped_by:
                variable = names.label(hit.variable)
                position.headline = f"{node_name(stop.stopped_by)} wrote `{variable}`"
                position.details = [plain(value_facts(paused.value(hit.variable)))]
        return position

    def _end(self, paused: PausedRun) -> ValueList:
        workspace, run = self.workspace, paused.run
        values = paused.fetched()
        self.hold(None)
        if not self.is_awaited:
            self._ended = (paused, history.count)
            workspace.namespace["_"] = run.results(values)
        workspace.last_run, workspace.latest = run, dict(zip(run.plan.fetches, values))
        by_tensor: dict[object, Array] = dict(zip(run.plan.fetches, values))
        names = workspace.names()
        return ValueList([named(workspace, names, e, by_tensor.get(e)) for e in run.wanted])

    # Runs that Python code makes

    def _intercept(self, run: Run, proceed: Callable[[], list[Array]]) -> list[Array]:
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
                with self._in_callers_scope(run):
                    paused = PausedRun(run, self.breakpoints)
                    stop = paused.resume(from_here=True)
                return paused.fetched() if stop.reason == "end" else self._wait(paused, stop)
        finally:
            self._catching.release()
        try:
            return proceed()
        except KeyboardInterrupt as interrupt:
            caught_up = self.pauses_on_interrupt and self._catch_up(run, interrupt)
            if not caught_up:
                raise
        return self._wait(caught_up, Stop("interrupt"))

    def _catch_up(self, run: Run, interrupt: KeyboardInterrupt) -> PausedRun | None:
        """A compiled run cannot pause, so it is undone and made again op by op, up to its place."""
        record, place = history.record_of(run), place_of(interrupt)
        if record is None or not history.can_rewind(record):
            return None
        paused = PausedRun(history.rewind(record), self.breakpoints)
        if place is None:  # It came before the first op or after the last.
            paused.begin()
            return paused
        with self.workspace.output.progress("Pausing"):
            if not paused.go_to(place, _CATCH_UP_SECONDS):
                self.workspace.output.warn(
                    f"The run had reached `{place.op.name}`, iteration {place.iteration}. "
                    "Stepping is slower, so it is paused earlier than that."
                )
        return paused

    def on_interrupt(self, number: int, frame: FrameType | None) -> None:
        """Handle SIGINT. A script with short runs is mostly between them, so wait for the next."""
        codes = (each.f_code for each, _ in traceback.walk_stack(frame))
        is_in_run = RunControl._intercept.__code__ in codes
        if is_in_run or self._is_interrupt_pending or not history.count:
            self._is_interrupt_pending = False
            raise KeyboardInterrupt
        self._is_interrupt_pending = True
        os.write(2, _PAUSING_SOON)  # The signal may have come during a write to `sys.stderr`.

    def _notes_on(self, run: Run) -> list[str]:
        """Which run Python is waiting for and, the first time, what to do about it."""
        record = history.record_of(run)
        site = record and provenance.user_site(record.origin)
        notes = []
        if record and site and not site.file.startswith("<"):
            notes.append(
                f"This is run {record.number:,}, at {SourceLine(site.file, site.line).place}."
            )
        if notes and not self._has_introduced:
            self._has_introduced = True
            notes.append("`step` and `back` move, `continue` goes on, and `help` lists the rest.")
        return notes

    def _wait(self, paused: PausedRun, stop: Stop) -> list[Array]:
        """Give the user the prompt until the run ends, then hand its result to the caller."""
        workspace = self.workspace
        with self._in_callers_scope(paused.run):
            self.hold(paused)
            self.is_awaited = True
            try:
                position = self.report(stop)
                position.notes += self._notes_on(paused.run)
                workspace.output.show(position)
                workspace.interact(lambda: self.paused is not paused)
                if self.paused is paused:  # The input has ended, so nobody is left to stop for.
                    if self.pauses_on_interrupt:
                        workspace.output.warn("The code carries on, with no breakpoints.", "note")
                    self.breakpoints.delete(each.number for each in self.breakpoints)
                    paused.finish()
            finally:
                self.hold(None)
                self.is_awaited = False
        if not paused.finished:
            raise RunAborted
        return paused.fetched()

    @contextlib.contextmanager
    def _in_callers_scope(self, run: Run) -> Iterator[None]:
        """Let commands see the run's session, and the local names of the code that called it."""
        workspace = self.workspace
        if workspace.session is not run.session:
            workspace.adopt(run.session)
        frame: Any = sys._getframe()
        while frame is not None and not provenance.is_users_file(frame.f_code.co_filename):
            frame = frame.f_back
        outer = workspace.namespace
        if frame is not None and frame.f_locals is not outer:
            workspace.namespace = {**outer, **frame.f_globals, **frame.f_locals}
        try:
            yield
        finally:
            workspace.namespace = outer


def pause_on_interrupt(workspace: Workspace) -> None:
    """From now on, Ctrl-C pauses a run in place of ending it."""
    workspace.part(RunControl).pauses_on_interrupt = True


@contextlib.contextmanager
def pausing_between_runs(workspace: Workspace) -> Iterator[None]:
    """While a script runs, a Ctrl-C that comes between two runs pauses the second."""
    outer = signal.signal(signal.SIGINT, workspace.part(RunControl).on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, outer)


def stop_at_run(workspace: Workspace, number: int) -> None:
    """Pause the `number`-th call of `Session.run`, counted from 1, before its first op."""
    workspace.part(RunControl).stop_at_run = number


def keep_feeds(workspace: Workspace, run: Run) -> None:
    """Make a failed run's feeds stand, except any that does not fit its tensor."""
    for tensor, value in run.given.items():
        with contextlib.suppress(TypeError, ValueError):
            workspace.feeds[tensor] = Feed(feed_array(tensor, value), "the failed run")


def open_post_mortem(workspace: Workspace, error: BaseException) -> StopReport | None:
    """Pause before the op that raised `error`, with the values computed so far, if possible."""
    failure = Failure.of(error)
    run, place, failed = failure.run, failure.place, failure.op
    record = history.record_of(run) if run else None
    if run is None or record is None or place is None or not history.can_replay(record):
        return None
    run.session.reopen()
    workspace.adopt(run.session)
    control = workspace.part(RunControl)
    paused = PausedRun(history.rewind(record), control.breakpoints)
    with workspace.output.progress("Going to the failed op"), contextlib.suppress(type(error)):
        paused.go_to(place)
        # It may have failed further in, in a function that this op calls.
        while failed is not None and failed.graph.function and paused.op not in (None, failed):
            paused.execute()
    control.hold(paused)
    return control.report(Stop("step"))


def names_in(expression: str) -> set[str]:
    try:
        tree = ast.parse(expression, mode="eval")
    except SyntaxError as error:
        raise CommandError(f"`{expression}` is not a Python expression: {error.msg}.") from None
    return operand_names(tree)


def tensor_called(workspace: Workspace, name: str) -> Tensor | None:
    """The tensor that a name in an expression stands for. A plain Python value comes first."""
    if name in workspace.namespace and not isinstance(workspace.namespace[name], TensorLike):
        return None
    found = lookup(workspace, name)
    return found[0] if len(found) == 1 and not isinstance(found[0], Operation) else None


def evaluate_on_values(
    workspace: Workspace, paused: PausedRun, expression: str, **more: object
) -> Any:
    """Evaluate Python in which each tensor's name stands for its value at this point of the run."""

    def value(name: Any) -> Any:
        tensor = as_tensor(resolve_one(workspace, name)) if isinstance(name, str) else name
        found = paused.value(tensor)
        if found is None and tensor.op.type == "Const":
            return tensor.op.attrs["value"]
        if found is None:
            has = (
                "is not initialized" if tensor.op.type in op_kinds.VARIABLES else "has no value yet"
            )
            raise CommandError(f"`{node_name(tensor.op)}` {has}.")
        return found

    values = {"iteration": (paused.iteration or [0])[-1], "value_of": value, **more}
    for name in names_in(expression) - values.keys():
        if (tensor := tensor_called(workspace, name)) is not None:
            values[name] = value(tensor)
    return workspace.evaluate(expression, **values)
