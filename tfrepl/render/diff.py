"""The differences between two models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfrepl.analysis.diff import TOLERANCE, Change, Gap, GraphDiff, Parting, WeightChange
from tfrepl.analysis.nodes import element_name, node_name
from tfrepl.analysis.phrases import plural
from tfrepl.render.details import attr_json, attr_text
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, plain
from tfrepl.render.values import (
    FEW,
    number_text,
    outputs_spec,
    value_facts,
    value_json,
    value_line,
    value_spec,
)

_MAX_ROWS = 15  # Of each kind, at a terminal.
_COLUMNS = [Column(), Column(style="name", shrink=1, least=30), Column(shrink=2, least=40)]


@dataclass
class Comparison:
    """`compared` counts the tensors whose values were compared, and is None without feeds."""

    first: str
    second: str
    graphs: GraphDiff
    parting: Parting | None = None
    compared: int | None = None

    @property
    def differs(self) -> bool:
        """Whether any difference was found."""
        return bool(self.graphs or self.parting)


@renderer
def _comparison(result: Comparison, screen: Screen) -> Iterator[Block]:
    found = result.graphs
    groups: list[tuple[Span, Sequence[tuple[str, str]]]] = [
        (
            Span("-", "error"),
            [(node_name(op), f"{op.type}  {outputs_spec(op)}") for op in found.removed],
        ),
        (
            Span("+", "good"),
            [(node_name(op), f"{op.type}  {outputs_spec(op)}") for op in found.added],
        ),
        (Span("~", "warning"), [(each.node, _change_text(each)) for each in found.changed]),
        (Span("≠", "warning"), [(each.node, _weights_text(each)) for each in found.weights]),
    ]
    limit = _MAX_ROWS if screen.width else None
    rows: list[list[str | Span]] = []
    for mark, entries in groups:
        rows += [[mark, name, text.rstrip()] for name, text in entries[:limit]]
        if limit and len(entries) > limit:
            rows.append([mark, Span(f"and {len(entries) - limit:,} more", "faint"), ""])
    yield Table(_COLUMNS, rows)

    if found:
        changed = len({each.node for each in found.changed})
        yield Paragraph(
            f"From {result.first} to {result.second}: {plural(len(found.added), 'node')} added, "
            f"{len(found.removed):,} removed, {changed:,} changed, and {len(found.weights):,} with "
            "other values."
        )
    else:
        yield Paragraph(f"{result.first} and {result.second} have the same nodes and weights.")
    if result.parting:
        yield from _parting(result.parting)
    elif result.compared is not None:
        agree = f"all {plural(result.compared, 'tensor')} that both compute agree"
        yield Paragraph(f"With these feeds, {agree}, to {TOLERANCE:g} of their largest value.")


def _parting(parting: Parting) -> Iterator[Block]:
    when = f", in iteration {parting.iteration}" if parting.iteration else ""
    where = Span(element_name(parting.tensor), "name")
    about = f" ({parting.tensor.op.type}){when}: {_gap_text(parting.gap)}."
    yield Paragraph(["With these feeds, values first part at ", where, about])
    yield Paragraph(value_line(parting.before), Span("  - ", "error"))
    yield Paragraph(value_line(parting.after), Span("  + ", "good"))


def _change_text(change: Change) -> str:
    before, after = change.before, change.after
    if change.what == "inputs" and len(before) == len(after):
        pairs = enumerate(zip(before, after))
        return "; ".join(f"input {index}: {a} → {b}" for index, (a, b) in pairs if a != b)
    if change.what == "op":
        return f"op: {before} → {after}"
    return f"{change.what}: {attr_text(before)} → {attr_text(after)}"


def _weights_text(change: WeightChange) -> str:
    before, after = change.before, change.after
    if before is None or after is None or change.gap is None:
        return f"{value_spec(before) or 'no value'} → {value_spec(after) or 'no value'}"
    if max(before.size, after.size) <= FEW:
        return f"{plain(value_facts(before))} → {plain(value_facts(after))}"
    if before.shape != after.shape:
        return f"{value_spec(before)} → {value_spec(after)}"
    return _gap_text(change.gap)


def _gap_text(gap: Gap) -> str:
    amount = "" if gap.largest is None else f", by up to {number_text(gap.largest)}"
    return f"{gap.differing:,} of {gap.size:,} differ{amount}"


@json_form
def _comparison_json(result: Comparison) -> dict[str, object]:
    found, parting = result.graphs, result.parting
    return {
        "differs": result.differs,
        "added": found.added,
        "removed": found.removed,
        "changed": [
            {"name": node, "what": what, "before": attr_json(before), "after": attr_json(after)}
            for node, what, before, after in found.changed
        ],
        "weights": [{"name": each.node, "gap": each.gap} for each in found.weights],
        "compared": result.compared,
        "parting": parting
        and {
            "name": parting.tensor,
            "iteration": parting.iteration,
            "gap": parting.gap,
            "before": value_json(parting.before),
            "after": value_json(parting.after),
        },
    }
