"""Put a stop into words: of a run, or of Python between two runs."""

from __future__ import annotations

from engine.core import provenance
from tfrepl.analysis.names import PythonNames
from tfrepl.analysis.nodes import node_name
from tfrepl.debugger.breakpoints import is_non_finite
from tfrepl.debugger.history import RunRecord
from tfrepl.debugger.line_tracer import LineStop
from tfrepl.debugger.python_stack import Stack
from tfrepl.debugger.stepping import PausedRun, Stop
from tfrepl.render.arrays import Named
from tfrepl.render.stack import FrameReport
from tfrepl.render.stepping import StopReport, describe_non_finite, operands_of
from tfrepl.render.text import plain
from tfrepl.render.values import value_facts
from tfrepl.source.frames import SourceLine

_LIMITS = {
    "start": "This is the start of the run. `rewind` goes back to earlier runs.",
    "history": "The steps before this one were dropped, to keep the history within its limit.",
}


def of_run(paused: PausedRun, stop: Stop, names: PythonNames) -> StopReport:
    """The op that is about to run, and why the run stopped there."""
    position = StopReport(paused.op, paused.label, paused.iteration, paused.callers)
    position.stopped_by = stop.stopped_by
    if paused.op is not None:
        position.operands = operands_of(paused.op, paused.operands(), names, paused.callers)
    elif stop.reason == "breakpoint":
        position.notes.append("That was the last op. `continue` ends the run.")
    elif stop.reason != "end":
        position.notes.append("This run has no op that computes. `step` or `continue` ends it.")
    if stop.reason in _LIMITS:
        position.notes.append(_LIMITS[stop.reason])
    if stop.reason == "interrupt":
        position.headline = "interrupted"
    if stop.reason == "spoiled" and stop.executed and stop.variable:
        weight = min(names.label(stop.variable), node_name(stop.variable), key=len)
        position.headline = f"NaN or Inf goes from here into `{weight}`"
        if any(map(is_non_finite, stop.executed.outputs)):
            made, details = describe_non_finite(stop.executed, names)
            position.details = [made.replace(" made ", " makes ", 1), *details]
    if (hit := stop.breakpoint) is not None:
        position.headline = f"breakpoint {hit.number}, {hit.description}"
        if hit.is_nan and stop.executed:
            position.headline, position.details = describe_non_finite(stop.executed, names)
        elif hit.variable and stop.stopped_by:
            variable = names.label(hit.variable)
            position.headline = f"{node_name(stop.stopped_by)} wrote `{variable}`"
            position.details = [plain(value_facts(paused.value(hit.variable)))]
    return position


def notes_on_arrival(record: RunRecord | None, stop: Stop, is_first: bool) -> list[str]:
    """Which run Python is waiting for and, the first time, what to do about it."""
    site = provenance.user_site(record.origin) if record else None
    notes = []
    if (place := stop.short_of) is not None:
        notes.append(
            f"The run had reached `{place.op.name}`, iteration {place.iteration}. "
            "Stepping is slower, so it is paused earlier than that."
        )
    if record is None or site is None or site.file.startswith("<"):
        return notes
    notes.append(f"This is run {record.number:,}, at {SourceLine(site.file, site.line).place}.")
    if stop.reason == "spoiled":
        notes.append(
            "The weights are as they were before. `set` tries another value, `rewind` goes further "
            "back, and after an edit `restart --keep-weights` goes on from them."
        )
    elif is_first:
        notes.append("`step` and `back` move, `continue` goes on, and `help` lists the rest.")
    return notes


def of_frame(stack: Stack, stop: LineStop | None) -> FrameReport:
    """The line that the chosen frame stands at, and why Python stopped."""
    call = stack.chosen
    assert call is not None
    report = FrameReport(stack.index, call.function, call.line)
    if stop is not None and stop.returned is not None:
        function, value = stop.returned
        report.returned = Named(function, f"{function} returned", value)
    if stop is not None and (hit := stop.breakpoint) is not None:
        report.headline = f"breakpoint {hit.number}, {hit.description}"
        if stop.is_late:
            report.headline += ", which has just run and made no node"
    return report
