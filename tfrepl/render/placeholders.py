"""The table of placeholders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfrepl.analysis.names import PythonNames
from tfrepl.analysis.phrases import some
from tfrepl.analysis.placeholders import PlaceholderState
from tfrepl.render.nodes import NAME, PLACE, PYTHON
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, table_width
from tfrepl.render.values import outputs_spec
from tfrepl.source.frames import made_at

_STATUS_STYLES = {"fed": "good", "waiting": "warning", "default": "", "orphaned": "error"}
_COLUMNS = [NAME, PYTHON, Column("type", "spec"), PLACE, Column("status"), Column("reason")]


@dataclass
class PlaceholderList:
    """The state of some placeholders."""

    states: Sequence[PlaceholderState]
    names: PythonNames


@renderer
def _placeholders(result: PlaceholderList, screen: Screen) -> Iterator[Block]:
    if not result.states:
        yield "No placeholders."
        return
    rows = [_row(state, result.names) for state in result.states]
    table = Table(_COLUMNS, rows)
    if screen.width and table_width(table) > screen.width:
        # The reason matters too much to be cut short, so it moves to a line of its own.
        notes = [state.reason for state in result.states]
        table = Table(_COLUMNS[:-1], [row[:-1] for row in rows], notes=notes)
    yield table
    for state in result.states:
        if state.dangerous:
            fetches = some([result.names.label(op) for op in reversed(state.needed_by)])
            verb = "needs" if len(state.needed_by) == 1 else "need"
            warning = (
                f"{fetches} still {verb} the orphan {state.op.name}, and will fail without it."
            )
            yield Paragraph(warning, Span("danger: ", "error"))


def _row(state: PlaceholderState, names: PythonNames) -> list[str | Span]:
    op, line = state.op, made_at(state.op)
    status = Span(state.status, _STATUS_STYLES[state.status])
    place = line.place if line else ""
    return [op.name, names.name(op) or "", outputs_spec(op), place, status, state.reason]


@json_form
def _placeholders_json(result: PlaceholderList) -> dict[str, object]:
    return {
        "placeholders": [
            {
                "name": state.op,
                "dtype": state.op.outputs[0].dtype,
                "shape": state.op.outputs[0].sizes,
                "status": state.status,
                "reason": state.reason,
                "python": result.names.name(state.op),
                "needed_by": state.needed_by,
                "dangerous": state.dangerous,
            }
            for state in result.states
        ]
    }
