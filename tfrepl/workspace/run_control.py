"""The shell's side of run control: it describes each stop, and takes the user's lines there."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from engine.core import provenance
from engine.core.values import Array
from engine.runtime.arguments import feed_array
from engine.runtime.session import Run
from tfrepl.analysis.nodes import node_name
from tfrepl.debugger.controller import Controller
from tfrepl.debugger.history import history
from tfrepl.debugger.stepping import PausedRun, Stop
from tfrepl.errors import CommandError
from tfrepl.render.arrays import ValueList
from tfrepl.render.stepping import StopReport, describe_non_finite, operands_of
from tfrepl.render.text import plain
from tfrepl.render.values import value_facts
from tfrepl.source.frames import SourceLine
from tfrepl.workspace.labels import named
from tfrepl.workspace.state import Feed, Workspace

_LIMITS = {
    "start": "This is the start of the run. `rewind` goes back to earlier runs.",
    "history": "The steps before this one were dropped, to keep the history within its limit.",
}


class RunControl:
    """One for each workspace: `workspace.part(RunControl)`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.controller = Controller(self)
        self.breakpoints = self.controller.breakpoints
        self._has_introduced = False
        self._ended: tuple[PausedRun, int] | None = None  # With the count of runs at the time.
        workspace.owned.enter_context(self.controller.observing())
        workspace.owned.callback(self._leave)

    def _leave(self) -> None:
        """The session may outlive the shell, as after `attach`, so no run is left half done."""
        if (paused := self.paused) is None or paused.finished:
            return
        self.hold(None)
        if self.workspace.is_borrowed and paused.abort():
            self.workspace.output.warn("The paused run was undone.", "note")
        elif self.workspace.is_borrowed:
            self.workspace.output.warn("The paused run is too long to undo, so it runs to its end.")
            paused.finish()

    @property
    def paused(self) -> PausedRun | None:
        return self.controller.paused

    @property
    def is_awaited(self) -> bool:
        """Whether Python code is waiting for the paused run's result."""
        return self.controller.is_awaited

    def hold(self, paused: PausedRun | None) -> None:
        self.controller.paused = self.workspace.pause = paused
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
        workspace.last_stepped = paused
        by_tensor: dict[object, Array] = dict(zip(run.plan.fetches, values))
        names = workspace.names()
        return ValueList([named(workspace, names, e, by_tensor.get(e)) for e in run.wanted])

    def open_post_mortem(self, error: BaseException) -> StopReport | None:
        """Pause before the op that raised `error`, if the history allows."""
        if (paused := self.controller.return_to(error)) is None:
            return None
        self.workspace.adopt(paused.run.session)
        self.hold(paused)
        return self.report(Stop("step"))

    # The controller's client

    def progress(self, label: str) -> contextlib.AbstractContextManager[None]:
        return self.workspace.output.progress(label)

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

    def on_stop(self, paused: PausedRun, stop: Stop) -> None:
        """Give the user the prompt until the run ends."""
        workspace = self.workspace
        if (place := stop.short_of) is not None:
            workspace.output.warn(
                f"The run had reached `{place.op.name}`, iteration {place.iteration}. "
                "Stepping is slower, so it is paused earlier than that."
            )
        with self.scope(paused.run):
            self.hold(paused)
            try:
                position = self.report(stop)
                position.notes += self._notes_on(paused.run)
                workspace.output.show(position)
                workspace.interact(lambda: self.paused is not paused)
                if self.paused is paused:  # The input has ended, so nobody is left to stop for.
                    if self.controller.pauses_on_interrupt:
                        workspace.output.warn("The code carries on, with no breakpoints.", "note")
                    self.breakpoints.delete(each.number for each in self.breakpoints)
                    paused.finish()
            finally:
                self.hold(None)

    @contextlib.contextmanager
    def scope(self, run: Run) -> Iterator[None]:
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


def keep_feeds(workspace: Workspace, run: Run) -> None:
    """Make a failed run's feeds stand, except any that does not fit its tensor."""
    for tensor, value in run.given.items():
        with contextlib.suppress(TypeError, ValueError):
            workspace.feeds[tensor] = Feed(feed_array(tensor, value), "the failed run")
