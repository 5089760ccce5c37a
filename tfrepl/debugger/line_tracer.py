"""Stop the user's Python at a line. Tracing slows Python down, so it is on only while needed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection
from types import FrameType
from typing import Any, NamedTuple

from engine.core import provenance
from engine.core.graph import Graph, get_default_graph
from tfrepl.debugger.breakpoints import Breakpoint, Breakpoints
from tfrepl.debugger.history import history
from tfrepl.debugger.python_stack import Stack
from tfrepl.source.statements import statement_lines


class LineStop(NamedTuple):
    """Why Python has stopped before a statement."""

    breakpoint: Breakpoint | None = None
    is_late: bool = False  # The breakpoint's own statement has just run.
    returned: tuple[str, Any] | None = None  # The function that was run to its end, and its result.


class _Trial(NamedTuple):
    """A breakpoint's statement that is running, to see whether it makes nodes."""

    breakpoint: Breakpoint
    frame: FrameType
    graph: Graph


class LineTracer:
    """Calls `on_line` before a statement that is a goal, or has a breakpoint and makes no nodes."""

    def __init__(
        self, breakpoints: Breakpoints, on_line: Callable[[FrameType, LineStop], None]
    ) -> None:
        self._breakpoints = breakpoints
        self._on_line = on_line
        self.steps_in = False  # Any statement of the user's is a goal, and so is a run.
        self._goals: Collection[FrameType] = ()
        self._finishing: FrameType | None = None
        self._returned: tuple[str, Any] | None = None
        self._trials: list[_Trial] = []

    def stop_in(self, frames: Collection[FrameType], finishing: FrameType | None = None) -> None:
        """Make the next statement in any of these frames the goal."""
        self._goals, self._finishing = frames, finishing

    def forget_goal(self) -> None:
        self.steps_in, self._goals, self._finishing, self._returned = False, (), None, None

    @property
    def has_goal(self) -> bool:
        return self.steps_in or bool(self._goals) or self._finishing is not None

    @property
    def is_on(self) -> bool:
        return sys.gettrace() == self._on_call

    def update(self) -> None:
        """Turn tracing on or off in this thread, for the calls in progress too."""
        if not (self.has_goal or self._line_breakpoints()):
            self.turn_off()
            return
        for frame in Stack.of().frames():
            if not isinstance(frame.f_trace, _FrameTracer):
                frame.f_trace = _FrameTracer(self, frame, is_new=False)
        sys.settrace(self._on_call)

    def turn_off(self) -> None:
        if self.is_on:
            sys.settrace(None)

    def reached_by_a_run(self) -> Breakpoint | None:
        """The breakpoint whose statement has come to a `Session.run` without making a node."""
        trials, self._trials = self._trials, []
        plain = (each.breakpoint for each in trials if self._decide(each))
        return next((each for each in plain if each.holds(None, None)), None)

    def _line_breakpoints(self) -> list[Breakpoint]:
        return [each for each in self._breakpoints if each.line and each.makes_nodes is not True]

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> _FrameTracer | None:
        code = frame.f_code
        is_part_of_a_line = code.co_name.startswith("<") and code.co_name != "<module>"
        if is_part_of_a_line or not provenance.is_users_file(code.co_filename):
            return None
        if frame.f_trace is not None and isinstance(frame.f_trace, _FrameTracer):
            return frame.f_trace  # A generator goes on.
        return _FrameTracer(self, frame, is_new=True)

    def _on_return(self, frame: FrameType, value: Any) -> None:
        if frame is self._finishing:
            self._returned = frame.f_code.co_qualname, value
        for trial in [each for each in self._trials if each.frame is frame]:
            self._trials.remove(trial)
            if frame.f_back is not None:
                self._trials.append(trial._replace(frame=frame.f_back))

    def _on_statement(self, frame: FrameType, lines: range, is_first: bool) -> None:
        stop = self._late_stop(frame) or self._breakpoint_stop(frame, lines, is_first)
        if stop is None and (self.steps_in or frame in self._goals):
            stop = LineStop(returned=self._returned)
        if stop is not None:
            self._on_line(frame, stop)

    def _late_stop(self, frame: FrameType) -> LineStop | None:
        for trial in [each for each in self._trials if each.frame is frame]:
            self._trials.remove(trial)
            if self._decide(trial) and trial.breakpoint.holds(None, None):
                return LineStop(trial.breakpoint, is_late=True)
            self.update()
        return None

    def _breakpoint_stop(self, frame: FrameType, lines: range, is_first: bool) -> LineStop | None:
        for each in self._line_breakpoints():
            assert each.line is not None
            if not each.line.is_in(frame.f_code.co_filename, lines):
                continue
            if each.is_entry and not is_first:
                continue
            trial = _Trial(each, frame, get_default_graph())
            # While the graph is being built, only running a line tells whether it makes nodes.
            if each.makes_nodes is None and not history.count:
                self._trials.append(trial)
            elif (each.makes_nodes is False or self._decide(trial)) and each.holds(None, None):
                return LineStop(each)
        return None

    def _decide(self, trial: _Trial) -> bool:
        """Note whether the breakpoint's line has made nodes. True if it is plain Python."""
        graphs = {trial.graph, get_default_graph()}
        if history.latest_session is not None:
            graphs.add(history.latest_session.graph)
        ops = (op for graph in graphs for op in graph.operations)
        trial.breakpoint.makes_nodes = any(map(trial.breakpoint.matches, ops))
        return not trial.breakpoint.makes_nodes


class _FrameTracer:
    """One frame's trace function. It reports statements, where Python reports their lines."""

    def __init__(self, tracer: LineTracer, frame: FrameType, *, is_new: bool) -> None:
        self._tracer = tracer
        self._lines = range(0) if is_new else _lines_at(frame)
        self._offset = frame.f_lasti

    def __call__(self, frame: FrameType, event: str, argument: Any) -> _FrameTracer:
        if event == "return":
            self._tracer._on_return(frame, argument)
        elif event == "line":
            lines = _lines_at(frame)
            is_same = lines == self._lines and frame.f_lasti > self._offset
            is_first = not self._lines
            self._lines, self._offset = lines, frame.f_lasti
            if not is_same:
                self._tracer._on_statement(frame, lines, is_first)
        return self


def _lines_at(frame: FrameType) -> range:
    return statement_lines(frame.f_code.co_filename, frame.f_lineno or 0)
