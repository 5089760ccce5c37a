"""Where a run is paused: the op, the user's line, the iteration, and a line for each operand."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from engine.core import dtypes, registry
from engine.core.operation import Operation, Tensor
from engine.core.provenance import user_site
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import PythonNames, born_as
from tfrepl.analysis.nodes import element_name
from tfrepl.debugger.breakpoints import Breakpoint, is_non_finite
from tfrepl.debugger.stepping import Executed
from tfrepl.render.arrays import Named, ValueList
from tfrepl.render.registry import Screen, json_form, jsonable, render, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, shorten, with_code
from tfrepl.render.values import number_text, value_json, value_line
from tfrepl.source.frames import made_at

_MAX_OPERANDS = 8
_NAME_WIDTH = 22


@dataclass
class Operand:
    argument: str  # The op's own name for it, such as `a`.
    name: str
    label: str
    value: object


@dataclass
class StopReport:
    """A paused run, or its end when `node` is None."""

    node: Operation | None
    label: str = "end"
    iteration: Sequence[int] = ()
    callers: Sequence[Operation] = ()
    operands: Sequence[Operand] = ()
    stopped_by: Operation | None = None
    headline: str = ""  # Why it stopped, if not simply because it got there.
    details: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    results: ValueList | None = None
    displays: Sequence[Named] = ()


def operands_of(
    op: Operation, values: Sequence[object], names: PythonNames, callers: Sequence[Operation] = ()
) -> list[Operand]:
    arguments = [str(position) for position in range(len(op.inputs))]
    if op.definition.kernel is not None:
        for arg, span in registry.spans(op.definition.inputs, op.attrs):
            for at in span:
                arguments[at] = f"{arg.name}[{at - span.start}]" if arg.is_list else arg.name
    sources = [_known_source(tensor, names, callers) for tensor in op.inputs]
    return [
        Operand(argument, element_name(source), _label(source, op, names), value)
        for argument, source, value in zip(arguments, sources, values)
    ]


def _known_source(tensor: Tensor, names: PythonNames, callers: Sequence[Operation]) -> Tensor:
    """`w/read`, `while/MatMul/Enter` and a function's `unknown_3` are all `w` to a user."""
    outer = iter(callers)
    while not _python_name(tensor, names):
        op, function = tensor.op, tensor.graph.function
        if op.type in op_kinds.ALIASES and op.inputs:
            tensor = op.inputs[0]
        elif function and tensor.dtype is dtypes.resource and tensor in function.body.inputs:
            caller = next(outer, None)
            if caller is None:
                break
            # Counted from the end, since an If has its predicate in front.
            tensor = caller.inputs[function.body.inputs.index(tensor) - len(function.body.inputs)]
        else:
            break
    return tensor


def _python_name(tensor: Tensor, names: PythonNames) -> str | None:
    """What holds it now, or else the local name that it had in the function that made it."""
    op = tensor.op
    if len(op.outputs) != 1:
        return names.tensor_name(tensor)
    # One call may make many nodes, and the name belongs to the one that leaves the call.
    site, readers = user_site(op.origin), op.graph.consumers_of(op)[:_MAX_OPERANDS]
    is_result = not op.forward and all(user_site(reader.origin) != site for reader in readers)
    born = born_as(op) if is_result else None
    # Typed, it would give another node: the one that holds it now, or has it as its own name.
    is_taken = names.successor(op) or op.graph.by_name.get(born or "", op) is not op
    return names.name(op) or (None if is_taken else born)


def _label(tensor: Tensor, reader: Operation, names: PythonNames) -> str:
    if python := _python_name(tensor, names):
        return python
    scopes = tensor.name.removesuffix(":0").split("/")
    alike = map(operator.eq, scopes[:-1], reader.name.split("/"))
    shared = len(list(itertools.takewhile(bool, alike)))
    is_long = sum(map(len, scopes)) + len(scopes) > _NAME_WIDTH
    return "/".join(["…", *scopes[shared:]] if shared and is_long else scopes)


def describe_non_finite(executed: Executed, names: PythonNames) -> tuple[str, list[str]]:
    """What an op made, and the operand elements that it made them from."""
    output = np.asarray(next(value for value in executed.outputs if is_non_finite(value)))
    kinds = {"NaN": np.isnan(output), "inf": output == np.inf, "-inf": output == -np.inf}
    counts = {word: int(np.count_nonzero(mask)) for word, mask in kinds.items()}
    made = " and ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    operands = operands_of(executed.op, executed.operands, names)
    tainted = [f"`{each.label}`" for each in operands if is_non_finite(each.value)]
    source = f"{' and '.join(tainted)}, which held NaN or Inf" if tainted else "finite input"

    bad = kinds["NaN"] if counts["NaN"] else ~np.isfinite(output)
    at = tuple(map(int, np.argwhere(bad)[0]))
    elements = [text for each in operands if (text := _element(each, at, output.shape))]
    others = int(np.count_nonzero(bad)) - 1
    more = f" and {others:,} more" if others else ""
    details = [", ".join(elements) + more] if elements and _is_elementwise(executed) else []
    return f"{executed.op.type} made {made} from {source}", details


def _is_elementwise(executed: Executed) -> bool:
    arguments = {arg.name for arg in executed.op.definition.inputs}
    return (
        arguments <= {"x", "y", "dy", "features", "gradients"}
        and executed.op.type not in op_kinds.MATRIX_PRODUCTS
    )


def _element(operand: Operand, at: tuple[int, ...], shape: tuple[int, ...]) -> str:
    value: Any = operand.value
    if not isinstance(value, (np.ndarray, np.generic)) or value.ndim > len(shape):
        return ""
    index = tuple(min(i, size - 1) for i, size in zip(at[len(at) - value.ndim :], value.shape))
    subscript = f"[{','.join(map(str, index))}]" if index else ""
    return f"{operand.label}{subscript} = {number_text(np.asarray(value)[index].item())}"


def op_heading(start: Sequence[Span], op: Operation, screen: Screen) -> Iterator[Block]:
    """`start`, then the user's line that made the op: beside it if there is room, else below."""
    line = made_at(op.forward or op)
    if line is None:
        yield Paragraph(start)
        return
    place = Span(("gradient of " if op.forward else "") + line.place, "faint")
    used = sum(len(span.text) for span in (*start, place)) + len(line.text) + 6
    if screen.width is None or used <= screen.width:
        yield [*start, "   ", place, "   ", line.text]
        return
    yield Paragraph(start)
    room = screen.width - len(place.text) - 5
    yield ["  ", place, "   ", line.text if len(line.text) <= room else line.text[: room - 1] + "…"]


def operand_lines(operands: Sequence[Operand], screen: Screen) -> Iterator[Block]:
    shown = operands[:_MAX_OPERANDS]
    labels = [shorten(each.label, screen.width and _NAME_WIDTH) for each in shown]
    widths = [max(map(len, texts), default=0) for texts in ([e.argument for e in shown], labels)]
    for each, label in zip(shown, labels):
        prefix = [
            Span(f"  {each.argument:{widths[0]}}  ", "faint"),
            Span(f"{label:{widths[1]}}  ", "name"),
        ]
        facts = [Span("no value", "faint")] if each.value is None else value_line(each.value)
        yield Paragraph(facts, prefix)
    if len(operands) > len(shown):
        yield Span(f"  and {len(operands) - len(shown):,} more", "faint")


def display_lines(displays: Sequence[Named], screen: Screen) -> Iterator[Block]:
    """The expressions that `display` shows at each stop, a line each."""
    for each in displays:
        has_value = each.value is not None or each.note.startswith("was") or not each.note
        note = [Span("  " * has_value + each.note, "faint")] if each.note else []
        prefix = [Span("  display ", "faint"), Span(each.label, "name"), Span("  ")]
        yield Paragraph([*(value_line(each.value) if has_value else ()), *note], prefix)


@renderer
def _position(result: StopReport, screen: Screen) -> Iterator[Block]:
    if result.headline and result.stopped_by not in (None, result.node):
        assert result.stopped_by is not None
        start = [Span("stopped: ", "warning"), *with_code(result.headline)]
        yield from op_heading(start, result.stopped_by, screen)
    elif result.headline:
        yield Paragraph(with_code(result.headline), Span("stopped: ", "warning"))
    for detail in result.details:
        yield Paragraph(detail, "  ")
    if result.node is not None:
        op = result.node
        start = [Span(f"paused {result.label}", "heading"), Span("  "), Span(op.name, "name")]
        if op.type.lower() not in op.name.rpartition("/")[2].lower():
            start.append(Span(f" ({op.type})", "op"))
        if result.iteration:
            start.append(Span(f"  iteration {', '.join(map(str, result.iteration))}", "spec"))
        yield from op_heading(start, op, screen)
        if result.callers:
            path = " → ".join(caller.name for caller in reversed(result.callers))
            yield Paragraph(Span(f"inside {path}", "faint"), "  ")
        yield from operand_lines(result.operands, screen)
    elif result.results is not None:
        yield Span("finished", "heading")
        yield from render(result.results, screen)
    yield from display_lines(result.displays, screen)
    for note in result.notes:
        yield Paragraph(with_code(note, "faint"))


@json_form
def _position_json(result: StopReport) -> dict[str, object]:
    values = result.results.values if result.results else ()
    return {
        "node": result.node,
        "iteration": result.iteration,
        "stopped_by": result.stopped_by,
        "op": result.node and result.node.type,
        "position": result.label,
        "callers": result.callers,
        "operands": [
            {"argument": each.argument, "name": each.name, **value_json(each.value)}
            for each in result.operands
        ],
        "message": " ".join(filter(None, [result.headline, *result.details, *result.notes])),
        "values": [{"name": each.name, **value_json(each.value)} for each in values],
        **jsonable(ValueList(result.displays, "displays")),
    }


@dataclass
class BreakpointList:
    breakpoints: Sequence[Breakpoint]


@renderer
def _breakpoints(result: BreakpointList, screen: Screen) -> Iterator[Block]:
    if not result.breakpoints:
        yield Paragraph(with_code("There are no breakpoints. `break` and `watch` set them."))
        return
    columns = [
        Column("#", "name", right=True),
        Column("stops", shrink=1),
        Column("hits", right=True),
    ]
    rows = [
        (
            str(each.number),
            each.description + (" (no such node yet)" if each.is_pending else ""),
            f"{each.hits:,}",
        )
        for each in result.breakpoints
    ]
    yield Table(columns, rows)


@json_form
def _breakpoints_json(result: BreakpointList) -> dict[str, object]:
    return {
        "breakpoints": [
            {
                "number": each.number,
                "stops": each.description,
                "hits": each.hits,
                "pending": each.is_pending,
            }
            for each in result.breakpoints
        ]
    }
