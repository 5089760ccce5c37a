"""The first screen of a model."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.core.graph import Graph
from engine.core.operation import Tensor
from engine.core.shapes import element_count
from engine.formats.limits import size_text
from tfrepl.analysis.nodes import all_nodes, element_name
from tfrepl.analysis.overview import Overview
from tfrepl.analysis.phrases import plural, some
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Line, Paragraph, Span, Table, with_code
from tfrepl.render.values import spec_text, tensor_spec
from tfrepl.render.variables import census

if TYPE_CHECKING:
    from engine.library.loading import Model

_LABEL_WIDTH = 10
_MAX_TENSORS = 8  # At a terminal. A pipe gets them all.
_MAX_OP_TYPES = 12
_MAX_FEATURES = 24
_COLUMNS = [
    Column(style="faint"),
    Column(style="name", shrink=1, least=20),
    Column(style="spec"),
    Column(style="faint", shrink=2),
]


@dataclass
class Summary:
    """`labels` holds the signature's keys and the Python names; `remarks` is about inputs."""

    graph: Graph
    model: Model | None
    facts: Overview
    outputs: Sequence[Tensor]
    labels: Mapping[Tensor, str]
    remarks: Mapping[Tensor, str]
    unset: int  # How many variables have no value.
    suggestions: Sequence[str]


def _section(label: str, text: Line) -> Paragraph:
    return Paragraph(text, Span(f"{label:{_LABEL_WIDTH}}  ", "faint"))


def _counts(counter: collections.Counter[str], limit: int) -> str:
    # Each count is joined to its name by a character that a line does not break at.
    listed = [f"{name}×{count:,}" if count > 1 else name for name, count in counter.most_common()]
    return some(listed, limit)


@renderer
def _summary(result: Summary, screen: Screen) -> Iterator[Block]:
    model, facts, graph = result.model, result.facts, result.graph
    size = plural(len(graph.operations), "node")
    if inside := len(all_nodes(graph)) - len(graph.operations):
        size += f", and {inside:,} in functions"
    if model is None:
        yield Span(f"A graph of {size}" if graph.operations else "The graph is empty.", "heading")
    else:
        yield Paragraph([Span(model.path, "heading"), f"  {model.format}, {size}"])
        if model.notes:
            yield Paragraph(Span(" ".join(model.notes), "faint"))
    if graph.operations:
        yield ""
    yield Table(_COLUMNS, list(_tensor_rows(result, screen)))
    if facts.features:
        specs = [f"{each.name} {spec_text(each.dtype, each.shape)}" for each in facts.features]
        yield _section("features", some(specs, _MAX_FEATURES if screen.width else len(specs)))
    if model is not None and model.signature:
        others = [name for name in model.signatures if name != model.signature]
        yield _section("signature", model.signature + (f"; also {some(others)}" if others else ""))
    if parameters := _parameters(result):
        yield _section("parameters", parameters)
    if facts.ops:
        yield _section("ops", _counts(facts.ops, _MAX_OP_TYPES))
    if facts.training_ops:
        optimizers = f" ({', '.join(facts.optimizers)})" if facts.optimizers else ""
        yield _section("training", some([op.name for op in facts.training_ops], 3) + optimizers)
    if facts.machinery:
        counts = ", ".join(f"{count:,} {role}" for role, count in facts.machinery.most_common())
        yield _section("also", f"{counts} nodes")
    if facts.unsupported:
        goal = "predictions" if facts.predictions else "outputs"
        spared = f"; the {goal} need none of them" if result.outputs and not facts.blocked else ""
        yield _section("cannot run", [Span(_counts(facts.unsupported, 8), "warning"), spared])
    yield ""
    for index, line in enumerate(result.suggestions):
        yield _section("" if index else "try", with_code(line, "code"))


def _tensor_rows(result: Summary, screen: Screen) -> Iterator[list[str]]:
    limit = _MAX_TENSORS if screen.width else None
    # What has to be fed comes first, since a terminal shows only so many.
    missing = set(result.facts.missing)
    inputs = sorted(result.facts.inputs, key=lambda tensor: tensor not in missing)
    groups = {"inputs": inputs, "predicts": result.facts.predictions, "outputs": result.outputs}
    for title, tensors in groups.items():
        for index, tensor in enumerate(tensors[:limit]):
            name = element_name(tensor)
            label = result.labels.get(tensor, name)
            about = [name] * (label != name)
            if title == "inputs" and tensor in result.remarks:
                about.append(result.remarks[tensor])
            elif title != "inputs" and not about and tensor.op.type not in name:
                about.append(tensor.op.type)
            heading = "" if index else title
            yield [f"{heading:{_LABEL_WIDTH}}", label, tensor_spec(tensor), ", ".join(about)]
        if limit and len(tensors) > limit:
            yield ["", f"and {len(tensors) - limit:,} more", "", ""]


def _parameters(result: Summary) -> str:
    facts, parts = result.facts, []
    if facts.variables:
        parts.append(census(facts.variables))
    if result.unset:
        count = (
            "none has a" if result.unset == len(facts.variables) else f"{result.unset:,} with no"
        )
        parts.append(f"{count} value")
    if facts.weights:
        arrays = [op.attrs["value"] for op in facts.weights]
        size = size_text(sum(array.nbytes for array in arrays))
        count = f"{sum(array.size for array in arrays):,}"
        parts.append(f"{count} in {plural(len(arrays), 'constant')} ({size})")
    return "; ".join(parts)


@json_form
def _summary_json(result: Summary) -> dict[str, object]:
    def described(tensors: Sequence[Tensor]) -> list[dict[str, object]]:
        return [
            {
                "name": each,
                "label": result.labels.get(each),
                "dtype": each.dtype,
                "shape": each.sizes,
            }
            for each in tensors
        ]

    model, facts = result.model, result.facts
    parameters = collections.Counter(constant=sum(op.attrs["value"].size for op in facts.weights))
    for variable in facts.variables:
        parameters[variable.kind] += element_count(variable.shape) or 0
    return {
        "path": model and model.path,
        "format": model and model.format,
        "notes": model.notes if model else [],
        "warnings": model.warnings if model else [],
        "signature": model and model.signature,
        "signatures": model.signatures if model else {},
        "node_count": len(result.graph.operations),
        "inputs": described(facts.inputs),
        "features": [vars(feature) for feature in facts.features],
        "predictions": described(facts.predictions),
        "outputs": described(result.outputs),
        "parameters": parameters,
        "ops": collections.Counter(op.type for op in all_nodes(result.graph)),
        "cannot_run": facts.unsupported,
        "training_ops": facts.training_ops,
        "try": result.suggestions,
    }
