"""Trees of inputs and consumers, and shortest paths."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.core.functions import called_by
from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from tfrepl.analysis.nodes import all_nodes, has_body, op_of


class Edge(NamedTuple):
    """One step from a node to a neighbour, which is a tensor if the step is through one."""

    element: Tensor | Operation
    control: bool = False


class Branch(NamedTuple):
    """One row of a tree. `hidden` counts the neighbours that are not listed under it."""

    edge: Edge
    parent: Operation | None
    level: int
    is_last: bool
    hidden: int
    repeated: bool


def input_edges(op: Operation) -> list[Edge]:
    """What `op` reads, then what it waits for."""
    return [*map(Edge, op.inputs), *(Edge(other, control=True) for other in op.control_inputs)]


def consumer_edges(op: Operation) -> list[Edge]:
    """What reads `op` or waits for it."""
    return [Edge(each, control=op in each.control_inputs) for each in op.graph.consumers_of(op)]


def tree(root: Operation, edges_of: Callable[[Operation], list[Edge]], depth: int) -> list[Branch]:
    """Rows in reading order. Each node is opened once, where it is nearest to the root."""
    levels, queue = {root: 0}, [root]
    edges: dict[Operation, list[Edge]] = {}
    for op in queue:
        edges[op] = edges_of(op)
        if levels[op] < depth:
            for edge in edges[op]:
                if (neighbour := op_of(edge.element)) not in levels:
                    levels[neighbour] = levels[op] + 1
                    queue.append(neighbour)

    rows, opened = [], set()
    stack: list[tuple[Edge, Operation | None, int, bool]] = [(Edge(root), None, 0, True)]
    while stack:
        edge, parent, level, is_last = stack.pop()
        op = op_of(edge.element)
        repeated = op in opened or level > levels[op]
        opens = level < depth and not repeated
        hidden = 0 if opens else len(edges[op])
        rows.append(Branch(edge, parent, level, is_last, hidden, repeated))
        if opens:
            opened.add(op)
            children = enumerate(reversed(edges[op]))
            stack += [(child, op, level + 1, not index) for index, child in children]
    return rows


def shortest_path(
    start: Operation,
    end: Operation,
    dependencies: Callable[[Operation], Sequence[Operation]] = Operation.dependencies,
) -> list[Operation] | None:
    """The nodes from `start` to `end`, both included, or None if `end` does not depend on it."""
    following: dict[Operation, Operation] = {end: end}
    queue = [end]
    for op in queue:
        if op is start:
            path = [start]
            while path[-1] is not end:
                path.append(following[path[-1]])
            return path
        for source in dependencies(op):
            if source not in following:
                following[source] = op
                queue.append(source)
    return None


def through_calls(graph: Graph) -> Callable[[Operation], Sequence[Operation]]:
    """A `dependencies` for `shortest_path` that goes into functions and out again."""
    crossings: dict[Operation, list[Operation]] = {}
    for caller in all_nodes(graph):
        for function in filter(has_body, called_by(caller)):
            body = function.body
            results = itertools.chain((tensor.op for tensor in body.outputs), body.targets)
            crossings.setdefault(caller, []).extend(results)
            # Operands that the function does not get, such as the condition of an If, come first.
            for argument, operand in zip(reversed(body.inputs), reversed(caller.inputs)):
                crossings.setdefault(argument.op, []).append(operand.op)
    return lambda op: [*op.dependencies(), *crossings.get(op, ())]
