"""The Python names of nodes: born as, bound now, rebound, and twins.

A node records only code offsets when it is made. Names are worked out here, when asked for.
"""

from __future__ import annotations

import collections
import itertools
import types
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from engine.core import provenance
from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis.nodes import all_nodes, cached
from tfrepl.analysis.roles import variable_behind
from tfrepl.source.assignments import RETURNED, target_at
from tfrepl.source.edits import line_of
from tfrepl.source.syntax import name_key

_MAX_DEPTH = 4
_MAX_OBJECTS = 100_000
_MAX_ITEMS = 2_000  # Of one container. Beyond that, it is read only while it holds nodes.
_OPAQUE = (types.ModuleType, types.FunctionType, type)


class PythonNames:
    """What some namespaces hold right now. Earlier namespaces, and shorter paths, come first."""

    def __init__(self, *namespaces: Mapping[str, Any]) -> None:
        self.holders: dict[str, object] = {}  # Every path that was scanned, such as `net.x`.
        self._paths: dict[Operation, list[str]] = {}
        for path, value in _scan(namespaces):
            if self.holders.setdefault(path, value) is value and (op := node_of(value)):
                self._paths.setdefault(op, []).append(path)
                if handle := _handle_of(value, op):
                    self._paths.setdefault(handle, []).append(path)

    def bound(self, op: Operation) -> list[str]:
        """The Python expressions that give this node, or one of its outputs, now."""
        return self._paths.get(op, [])

    def name(self, op: Operation) -> str | None:
        """The best of the names that hold the node now."""
        paths = self.bound(op)
        if len(paths) > 1 and (born := born_as(op)) in paths:
            return born
        return paths[0] if paths else None

    def tensor_name(self, tensor: Tensor) -> str | None:
        """As `name`, but for one output of a node that has several."""
        if len(tensor.op.outputs) == 1:
            return self.name(tensor.op)
        return next((path for path in self.bound(tensor.op) if self.holders[path] is tensor), None)

    def label(self, op: Operation) -> str:
        """The Python name if there is one, else the graph name."""
        return self.name(op) or op.name

    def successor(self, op: Operation) -> Operation | None:
        """The other node that now holds the name that this one was born as."""
        holder = node_of(self.holders.get(born_as(op) or ""))
        return None if holder is op else holder


def node_of(value: object) -> Operation | None:
    """The node behind a tensor, a variable or an operation. No code of the user's runs."""
    kind = type(value)
    if issubclass(kind, TensorLike):
        return kind.as_graph_element(value).op  # type: ignore[arg-type]
    return value if issubclass(kind, Operation) else None  # type: ignore[return-value]


def _handle_of(value: object, read: Operation) -> Operation | None:
    """A resource variable stands for its read, and also for the node that stores it."""
    is_variable = type(value) not in (Tensor, Operation) and read.type == "ReadVariableOp"
    return read.inputs[0].op if is_variable else None


def _scan(namespaces: tuple[Mapping[str, Any], ...]) -> Iterator[tuple[str, object]]:
    """Yield (path, object), breadth first, through containers and the user's own instances."""
    queue = collections.deque(
        (name, value, 1)
        for namespace in namespaces
        for name, value in list(namespace.items())
        if not name.startswith("__") and name != "_"
    )
    opened = set()
    for _ in range(_MAX_OBJECTS):
        if not queue:
            return
        path, value, depth = queue.popleft()
        yield path, value
        if depth < _MAX_DEPTH and id(value) not in opened and len(queue) < _MAX_OBJECTS:
            opened.add(id(value))
            rest = _members(value)
            nodes = itertools.takewhile(lambda pair: node_of(pair[1]), rest)
            members = itertools.chain(itertools.islice(rest, _MAX_ITEMS), nodes)
            queue.extend((path + step, member, depth + 1) for step, member in members)


def _members(value: Any) -> Iterator[tuple[str, object]]:
    kind = type(value)
    if issubclass(kind, dict):
        items = dict.items(value)
        yield from ((f"[{key!r}]", item) for key, item in items if type(key) in (str, int))
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        yield from ((f".{name}", item) for name, item in zip(kind._fields, value))
    elif kind in (list, tuple):
        yield from ((f"[{index}]", item) for index, item in enumerate(value))
    elif kind.__dictoffset__ and not issubclass(kind, _OPAQUE) and not _is_ours(kind):
        fields = object.__getattribute__(value, "__dict__")
        yield from ((f".{name}", item) for name, item in fields.items())


def _is_ours(kind: type) -> bool:
    return str(kind.__module__).startswith(("engine.", "tfrepl."))


def born_as(op: Operation) -> str | None:
    """The target of the assignment that made the node, such as `x` or `self.inputs`."""
    for site in provenance.user_sites(op.origin):
        target = target_at(site)
        if target != RETURNED:
            return target
    return None


def born_with(graph: Graph, name: str) -> list[Operation]:
    """The nodes that were assigned to `name`, even in a function that has long returned."""
    calls = cached(graph, _calls_by_target).get(name_key(name), ())
    return list(dict.fromkeys(op for call in calls for op in _results(call)))


def birth_names(graph: Graph) -> list[str]:
    """Every name that `born_with` knows."""
    return list(cached(graph, _calls_by_target))


def _calls_by_target(graph: Graph) -> dict[str, list[list[Operation]]]:
    """For each assigned name, the nodes that each execution of its expression made.

    That expression may call a function of the user's, in which the same nodes have other names.
    """
    known: dict[Hashable, list[tuple[provenance.Site, str | None]]] = {}
    calls: dict[str, list[list[Operation]]] = {}
    running: list[tuple[provenance.Site, Hashable, list[Operation]]] = []  # Outermost first.
    for op in all_nodes(graph):
        key = provenance.call_key(op.origin)
        if key not in known:
            known[key] = _targets_along(op)
        for depth, (site, name) in enumerate(known[key]):
            if depth < len(running):
                same_site, first_key, call = running[depth]
                # A loop comes round to the same first node, but so may a call with two constants.
                is_again = key == first_key and not op.type == call[-1].type == "Const"
                # If the innermost call began so too, it is that one which has come round.
                is_again &= depth == len(running) - 1 or running[-1][1] != key
                if same_site == site and not is_again:
                    call.append(op)
                    continue
            running[depth:] = [(site, key, [op])]
            if name:
                calls.setdefault(name_key(name), []).append(running[depth][2])
        del running[len(known[key]) :]
    return calls


def _targets_along(op: Operation) -> list[tuple[provenance.Site, str | None]]:
    """The user's calls that made a node, outermost first, each with the name that it assigns."""
    sites = provenance.user_sites(op.origin)
    targets = [None if (target := target_at(site)) == RETURNED else target for site in sites]
    for depth, site in enumerate(sites[:-1]):
        if site.function == "__init__":  # Such a call gives an object, and not a node.
            targets[depth + 1] = None
    return list(zip(sites, targets))[::-1]


def _results(call: list[Operation]) -> list[Operation]:
    """Of the nodes that one call made, those that it returned, as far as the wiring tells."""
    inside, last = set(call), call[-1]

    def is_passed_on(op: Operation) -> bool:
        readers = [
            reader
            for reader in op.graph.consumers_of(op)
            if any(each.op is op for each in reader.inputs) and (op.forward or not reader.forward)
        ]
        return bool(readers) and inside.isdisjoint(readers)

    passed_on = list(filter(is_passed_on, call)) if last.outputs and not last.control_inputs else []
    variables = (variable_behind(op) for op in passed_on or [last])
    return [own if own in inside and own else op for op, own in zip(passed_on or [last], variables)]


def twins(op: Operation) -> list[Operation]:
    """The other nodes of the same type that the same statement made."""
    statement = statement_of(op)
    if statement is None:
        return []
    by_type = cached(op.graph, _no_statements)
    if op.type not in by_type:
        index = by_type[op.type] = collections.defaultdict(list)
        for other in op.graph.operations:
            if other.type == op.type:
                index[statement_of(other)].append(other)
    return [other for other in by_type[op.type][statement] if other is not op]


def _no_statements(graph: Graph) -> dict[str, dict[object, list[Operation]]]:
    """An empty index of nodes by type and statement, which `twins` fills one type at a time."""
    return {}


def statement_of(op: Operation) -> tuple[str, object] | None:
    """A key that is the same when a line runs again, even as another cell."""
    site = provenance.user_site(op.origin)
    if site is None:
        return None
    return line_of(site.file, site.line).strip() or site.file, site.span[2:]
