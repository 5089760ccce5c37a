"""The table of variables."""

from __future__ import annotations

import collections
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from engine.core.operation import Operation
from engine.core.shapes import element_count
from tfrepl.analysis.names import PythonNames
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.variables import VariableFacts
from tfrepl.render.nodes import NAME, PYTHON
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table
from tfrepl.render.values import spec_text

_COLUMNS = [
    NAME,
    PYTHON,
    Column("kind"),
    Column("type", "spec"),
    Column("initializer", shrink=2, least=11),
    Column("reg."),
    Column("value"),
]
_KIND_PHRASES = {"optimizer": "of the optimizer's"}


@dataclass
class VariableList:
    """Variables, of which those in `initialized` have a value."""

    variables: Sequence[VariableFacts]
    initialized: Container[Operation]
    names: PythonNames


def census(variables: Sequence[VariableFacts]) -> str:
    """Such as "1,210 trainable in 4 variables; 2,420 of the optimizer's in 8"."""
    sizes: dict[str, list[int]] = collections.defaultdict(list)
    for variable in variables:
        sizes[variable.kind].append(element_count(variable.shape) or 0)
    order = [kind for kind in ("trainable", "frozen", "optimizer") if kind in sizes]
    return "; ".join(
        f"{sum(sizes[kind]):,} {_KIND_PHRASES.get(kind, kind)} in "
        + plural(len(sizes[kind]), "variable")
        for kind in order
    )


@renderer
def _variables(result: VariableList, screen: Screen) -> Iterator[Block]:
    if not result.variables:
        yield "No variables."
        return
    rows: list[list[str | Span]] = [
        [
            each.op.name,
            result.names.name(each.op) or "",
            each.kind,
            spec_text(each.dtype, each.shape),
            each.initializer or "",
            each.regularizer or "",
            Span("set", "good") if each.op in result.initialized else Span("unset", "warning"),
        ]
        for each in result.variables
    ]
    yield Table(_COLUMNS, rows)
    yield Paragraph(Span(f"Parameters: {census(result.variables)}.", "faint"))


@json_form
def _variables_json(result: VariableList) -> dict[str, object]:
    return {
        "variables": [
            {
                "name": each.op,
                "python": result.names.name(each.op),
                "kind": each.kind,
                "dtype": each.dtype,
                "shape": each.shape,
                "initializer": each.initializer,
                "regularizer": each.regularizer,
                "initialized": each.op in result.initialized,
            }
            for each in result.variables
        ]
    }
