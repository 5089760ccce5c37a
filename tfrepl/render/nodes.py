"""Lists of nodes: flat, by scope, as trees of neighbours, and as paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engine.core.operation import Operation, Tensor
from tfrepl.analysis.names import PythonNames
from tfrepl.analysis.nodes import element_name, node_name, op_of
from tfrepl.analysis.paths import Branch
from tfrepl.analysis.phrases import plural
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, with_code
from tfrepl.render.values import outputs_spec, tensor_spec
from tfrepl.source.frames import made_at

NAME = Column("name", "name", shrink=1, least=24)
PYTHON = Column("python", "python", shrink=2)
OP = Column("op", "op", shrink=2, least=14)
SPEC = Column("output", "spec", shrink=2, least=20)
PLACE = Column("made at", "faint", shrink=2)

# Deeper rows of a tree are not indented further, or a long chain would need quadratic space.
_MAX_INDENT = 16


@dataclass
class NodeList:
    """Nodes in order. `remark` is for the screen, such as why the list is empty."""

    nodes: Sequence[Operation]
    names: PythonNames
    by_scope: bool = False
    remark: str = ""


@dataclass
class NodePath:
    """Nodes of which each leads to the next."""

    nodes: Sequence[Operation]
    names: PythonNames


@dataclass
class NodeTree:
    """The inputs or the consumers of a node, to some depth."""

    rows: Sequence[Branch]
    names: PythonNames


def node_json(op: Operation, names: PythonNames) -> dict[str, Any]:
    """The keys that every listing gives a node."""
    return {
        "name": node_name(op),
        "op": op.type,
        "inputs": [element_name(tensor) for tensor in op.inputs],
        "control_inputs": [node_name(other) for other in op.control_inputs],
        "outputs": [{"dtype": _known_dtype(each), "shape": each.sizes} for each in op.outputs],
        "python": names.name(op),
        "source": made_at(op),
    }


def _known_dtype(tensor: Tensor) -> str | None:
    name = tensor.dtype.base_dtype.name
    return None if name == "unknown" else name


def _cells(op: Operation, names: PythonNames) -> list[str]:
    """The columns after a node's name."""
    line = made_at(op)
    return [names.name(op) or "", op.type, outputs_spec(op), line.place if line else ""]


def node_table(nodes: Sequence[Operation], names: PythonNames) -> Table:
    """The usual columns for some nodes."""
    rows = [[node_name(op), *_cells(op, names)] for op in nodes]
    return Table([NAME, PYTHON, OP, SPEC, PLACE], rows)


@renderer
def _list(result: NodeList, screen: Screen) -> Iterator[Block]:
    if result.nodes:
        yield (_scope_table if result.by_scope else node_table)(result.nodes, result.names)
    if result.remark:
        yield Paragraph(with_code(result.remark))
    elif screen.width and len(result.nodes) > 10:
        yield Span(plural(len(result.nodes), "node"), "faint")


@json_form
def _list_json(result: NodeList) -> dict[str, object]:
    return {"nodes": [node_json(op, result.names) for op in result.nodes]}


@dataclass
class _Scope:
    members: dict[str, _Scope | Operation]  # The keys of inner scopes end with a slash.
    size: int = 0


def _scope_table(nodes: Sequence[Operation], names: PythonNames) -> Table:
    root = _Scope({})
    for op in nodes:
        *path, last = node_name(op).split("/")
        scope = root
        for part in path:
            inner = scope.members.setdefault(part + "/", _Scope({}))
            assert isinstance(inner, _Scope)
            scope = inner
            scope.size += 1
        scope.members[last] = op

    rows: list[list[str | Span]] = []
    guides = _Guides()
    stack = [(name, member, 0, False) for name, member in reversed(root.members.items())]
    while stack:
        name, member, level, is_last = stack.pop()
        label = guides.next(level, is_last) + name
        if isinstance(member, Operation):
            rows.append([Span(label), *_cells(member, names)])
            continue
        rows.append([label, "", Span(plural(member.size, "node"), "faint"), "", ""])
        members = enumerate(reversed(member.members.items()))
        stack += [(key, inner, level + 1, not index) for index, (key, inner) in members]
    return Table([NAME, PYTHON, OP, SPEC, PLACE], rows)


class _Guides:
    """Draws the lines at the left of a tree whose rows come in reading order."""

    def __init__(self) -> None:
        self._open: list[bool] = []  # For each level, whether more rows of it will follow.

    def next(self, level: int, is_last: bool) -> str:
        if not level:
            return ""
        self._open[level - 1 :] = [not is_last]
        outer = "".join(
            "│ " if more else "  " for more in self._open[: min(level - 1, _MAX_INDENT)]
        )
        return (
            outer + (f"{level} " if level > _MAX_INDENT + 1 else "") + ("└ " if is_last else "├ ")
        )


@renderer
def _tree(result: NodeTree, screen: Screen) -> Iterator[Block]:
    rows, guides = [], _Guides()
    for row in result.rows:
        element = row.edge.element
        op = op_of(element)
        name = guides.next(row.level, row.is_last) + "^" * row.edge.control + element_name(element)
        spec = tensor_spec(element) if isinstance(element, Tensor) else outputs_spec(op)
        more = "again" if row.repeated else f"+{row.hidden:,}" if row.hidden else ""
        rows.append([name, result.names.name(op) or "", op.type, spec, more])
    yield Table([NAME, PYTHON, OP, SPEC, Column(style="faint")], rows)
    if any(row.edge.control for row in result.rows):
        yield Span("^ marks a control dependency.", "faint")


@json_form
def _tree_json(result: NodeTree) -> dict[str, object]:
    return {
        "nodes": [
            node_json(op_of(row.edge.element), result.names)
            | {"depth": row.level, "parent": row.parent, "control": row.edge.control}
            for row in result.rows
        ]
    }


@renderer
def _path(result: NodePath, screen: Screen) -> Iterator[Block]:
    rows = []
    for before, op in zip([None, *result.nodes], result.nodes):
        reads = before is None or any(tensor.op is before for tensor in op.inputs)
        arrow = "  " if before is None else "→ " if reads or before.graph is not op.graph else "^ "
        rows.append([arrow + node_name(op), *_cells(op, result.names)])
    yield Table([NAME, PYTHON, OP, SPEC, PLACE], rows)


@json_form
def _path_json(result: NodePath) -> dict[str, object]:
    return {"path": result.nodes, "nodes": [node_json(op, result.names) for op in result.nodes]}
