"""One node in full, and the code behind nodes."""

from __future__ import annotations

import linecache
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.core.dtypes import DType
from engine.core.functions import FunctionRef, called_by
from engine.core.operation import Operation, Tensor
from engine.core.shapes import as_brackets
from engine.core.tensor_shape import TensorShape
from tfrepl.analysis.names import PythonNames
from tfrepl.analysis.nodes import element_name, has_body, node_name
from tfrepl.analysis.phrases import plural
from tfrepl.render.nodes import node_json, node_table
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, plain, with_code
from tfrepl.render.values import number_text, outputs_spec, tensor_spec, value_json, value_line
from tfrepl.source.frames import SourceLine, call_stack

_MAX_LISTED = 12  # Of consumers, inputs and the items of an attr, at a terminal.
_CONTEXT_LINES = 2
_NEIGHBOUR_COLUMNS = [
    Column(style="faint"),
    Column(style="name", shrink=1, least=20),
    Column(style="python", shrink=2),
    Column(style="op", shrink=2),
    Column(style="spec"),
]


@dataclass
class NodeDetails:
    """A node, with the latest values of those outputs that have one."""

    op: Operation
    names: PythonNames
    role: str
    values: Mapping[Tensor, object]


@dataclass
class NodeSource:
    """The lines that made a node."""

    op: Operation


@dataclass
class LineNodes:
    """Lines of code, each with the nodes that it made. `full` lists them rather than counts."""

    lines: Mapping[SourceLine, Sequence[Operation]]
    names: PythonNames
    full: bool


@renderer
def _details(result: NodeDetails, screen: Screen) -> Iterator[Block]:
    op, names = result.op, result.names
    heading = [Span(node_name(op), "heading"), Span(f"  {op.type}", "op")]
    if bound := names.bound(op):
        heading += [Span("  held by ", "faint"), Span(", ".join(bound[:4]), "python")]
    yield Paragraph([*heading, Span(f"  ({result.role})", "faint")])
    if op.definition.kernel is None and op.attrs.get("_why_opaque"):
        yield Paragraph(Span(f"Cannot run: {op.attrs['_why_opaque']}", "warning"), "  ")
    for line in call_stack(op)[:3]:
        yield Paragraph(line.text, Span(f"  {line.place}  ", "faint"))

    limit = _MAX_LISTED if screen.width else None
    inputs = [(t.op, element_name(t), tensor_spec(t)) for t in op.inputs]
    waits = [(other, "^" + node_name(other), "") for other in op.control_inputs]
    consumers = [(c, node_name(c), outputs_spec(c)) for c in op.graph.consumers_of(op)]
    rows = []
    for title, neighbours in (("inputs", inputs + waits), ("consumers", consumers)):
        for index, (other, name, spec) in enumerate(neighbours[:limit]):
            rows.append(["" if index else title, name, names.name(other) or "", other.type, spec])
        if limit and len(neighbours) > limit:
            rows.append(["", f"and {len(neighbours) - limit:,} more", "", "", ""])
    if not consumers:
        rows.append(["consumers", "none", "", "", ""])
    yield Table(_NEIGHBOUR_COLUMNS, rows, indent=2)

    for tensor in op.outputs[:limit]:
        line_start = f"output {tensor.value_index}" if len(op.outputs) > 1 else "output"
        yield Paragraph(Span(tensor_spec(tensor), "spec"), _label(line_start))
        if tensor in result.values:
            yield Paragraph(value_line(result.values[tensor]), _label("value"))
    for index, (name, value) in enumerate(_attrs(op).items()):
        yield Paragraph(f"{name} = {_attr_text(value, limit)}", _label("" if index else "attrs"))
    if op.device:
        yield Paragraph(op.device, _label("device"))
    for function in filter(has_body, called_by(op)):
        size = plural(len(function.body.graph.operations), "node")
        yield Paragraph(with_code(f"`nodes {function.name}/*` lists its {size}"), _label("calls"))


def _label(text: str) -> Span:
    return Span(f"  {text:9}  ", "faint")


def _attrs(op: Operation) -> dict[str, Any]:
    """Attrs with an underscore are TensorFlow's notes to itself, and would drown the rest."""
    return {name: op.attrs[name] for name in sorted(op.attrs) if not name.startswith("_")}


def attr_text(value: object) -> str:
    """An attr's value, in one short line."""
    return _attr_text(value, _MAX_LISTED)


def _attr_text(value: object, limit: int | None) -> str:
    if isinstance(value, DType):
        return value.name
    if isinstance(value, TensorShape):
        return as_brackets(value.sizes) if value.sizes is not None else "unknown rank"
    if isinstance(value, FunctionRef):
        return value.name
    if isinstance(value, np.ndarray):
        return plain(value_line(value))
    if isinstance(value, list | tuple):
        items = [_attr_text(item, limit) for item in value[:limit]]
        return f"[{', '.join(items + ['…'] * (len(value) > len(items)))}]"
    if isinstance(value, float):
        return number_text(value, 6)
    return repr(value[:200]) if isinstance(value, str | bytes) else reprlib.repr(value)


def attr_json(value: object) -> object:
    """An attr's value as JSON, with a large array summarized."""
    if isinstance(value, FunctionRef):
        return value.name
    if isinstance(value, list | tuple):
        return [attr_json(item) for item in value]
    return value_json(value) if isinstance(value, np.ndarray) else value


@json_form
def _details_json(result: NodeDetails) -> dict[str, object]:
    op = result.op
    return node_json(op, result.names) | {
        "role": result.role,
        "device": op.device,
        "attrs": {name: attr_json(value) for name, value in _attrs(op).items()},
        "consumers": op.graph.consumers_of(op),
        "values": {tensor: value_json(value) for tensor, value in result.values.items()},
    }


@renderer
def _source(result: NodeSource, screen: Screen) -> Iterator[Block]:
    innermost, *callers = call_stack(result.op)
    yield [Span(node_name(result.op), "heading"), " was made at ", innermost.place]
    numbers = range(max(1, innermost.line - _CONTEXT_LINES), innermost.line + _CONTEXT_LINES + 1)
    for number in numbers:
        if text := linecache.getline(innermost.file, number):
            here = number == innermost.line
            gutter = Span(f"{'→' if here else ' '} {number:4} │ ", "faint")
            yield [gutter, Span(text.rstrip().expandtabs(), "code" if here else "")]
    for caller in callers:
        yield Paragraph(caller.text, Span(f"called from {caller.place}  ", "faint"))


@json_form
def _source_json(result: NodeSource) -> dict[str, object]:
    stack = call_stack(result.op)
    return {"node": result.op, "stack": [line._asdict() | {"text": line.text} for line in stack]}


@renderer
def _line_nodes(result: LineNodes, screen: Screen) -> Iterator[Block]:
    if not result.full:
        columns = [Column("line", "faint"), Column("nodes", right=True), Column("code", shrink=1)]
        rows = [[line.place, f"{len(ops):,}", line.text] for line, ops in result.lines.items()]
        yield Table(columns, rows)
        return
    for line, ops in result.lines.items():
        yield Paragraph(Span(line.text, "code"), Span(f"{line.place}  ", "faint"))
        yield node_table(ops, result.names)


@json_form
def _line_nodes_json(result: LineNodes) -> dict[str, object]:
    lines = result.lines.items()
    return {"lines": [line._asdict() | {"text": line.text, "nodes": ops} for line, ops in lines]}
