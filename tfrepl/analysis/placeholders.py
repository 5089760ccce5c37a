"""Whether each placeholder is fed, waiting, has a default or is orphaned, and why."""

from __future__ import annotations

import heapq
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from engine.core import provenance
from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import PythonNames, born_as, statement_of
from tfrepl.analysis.nodes import unfed_dependencies
from tfrepl.analysis.outputs import likely_outputs
from tfrepl.analysis.roles import roles

Status = Literal["fed", "waiting", "default", "orphaned"]

# Naming more fetches than this for one placeholder tells nobody anything.
_MAX_FETCHES = 256


@dataclass(frozen=True)
class PlaceholderState:
    """`needed_by` holds the fetches that need it. An orphan with any is `dangerous`."""

    op: Operation
    status: Status
    reason: str
    needed_by: Sequence[Operation]
    dangerous: bool = False


def placeholder_states(
    graph: Graph,
    names: PythonNames,
    fed: Container[Tensor] = (),
    fetches: Sequence[Operation] | None = None,
) -> list[PlaceholderState]:
    """The state of every placeholder or, given `fetches`, of those that they need."""
    placeholders = [op for op in graph.operations if op.type in op_kinds.PLACEHOLDERS]
    if not placeholders:
        return []
    live = live_fetches(graph, names)[-_MAX_FETCHES:] if fetches is None else fetches
    masks = _fetch_masks(live, fed)
    held = {(op.type, statement_of(op)): op for op in placeholders if names.bound(op)}
    states = []
    for op in placeholders:
        mask = masks.get(op, 0)
        if mask or fetches is None:
            needed_by = [fetch for bit, fetch in enumerate(live) if mask >> bit & 1]
            replaced = _replacement(op, names, held)
            states.append(_state(op, names, op.outputs[0] in fed, needed_by, replaced))
    return states


def live_fetches(graph: Graph, names: PythonNames) -> list[Operation]:
    """What the user is likely to run: the furthest nodes that Python holds, or the outputs."""
    role = roles(graph)
    sources = ("input", "constant", "variable", "slot")
    held = [op for op in graph.operations if names.bound(op) and role[op] not in sources]
    loaded = [tensor.op for tensor in likely_outputs(graph) if not tensor.op.origin]
    return list(dict.fromkeys(loaded + held))


def _fetch_masks(fetches: Sequence[Operation], fed: Container[Tensor]) -> dict[Operation, int]:
    """For each node, one bit for each fetch that needs it. A fed placeholder counts as needed."""
    masks: dict[Operation, int] = {}
    for bit, fetch in enumerate(fetches):
        masks[fetch] = masks.get(fetch, 0) | 1 << bit
    # Latest first, so that most nodes are visited once, after all of their readers.
    queued = {-op.index: op for op in masks}
    heap = sorted(queued)
    while heap:
        op = queued.pop(heapq.heappop(heap))
        if op.outputs and all(tensor in fed for tensor in op.outputs):
            continue
        placeholders = [
            tensor.op for tensor in op.inputs if tensor.op.type in op_kinds.PLACEHOLDERS
        ]
        for source in unfed_dependencies(op, fed) + placeholders:
            before = masks.get(source, 0)
            masks[source] = before | masks[op]
            if masks[source] != before and -source.index not in queued:
                queued[-source.index] = source
                heapq.heappush(heap, -source.index)
    return masks


def _state(
    op: Operation, names: PythonNames, is_fed: bool, needed_by: Sequence[Operation], replaced: str
) -> PlaceholderState:
    readers = op.graph.consumers_of(op)
    unread = "" if readers or needed_by else "nothing reads it"
    if is_fed:
        return PlaceholderState(op, "fed", unread, needed_by)
    if op.type == "PlaceholderWithDefault" and not replaced:
        return PlaceholderState(op, "default", unread, needed_by)
    unheld = provenance.user_site(op.origin) and not names.bound(op)
    if reason := replaced or unread or ("no Python name holds it" if unheld else ""):
        dangerous = bool(needed_by) and op.type != "PlaceholderWithDefault"
        return PlaceholderState(op, "orphaned", reason, needed_by, dangerous)
    if needed_by:
        return PlaceholderState(op, "waiting", f"for {_listed(needed_by, names)}", needed_by)
    return PlaceholderState(op, "waiting", f"read by {_listed(readers, names)}", needed_by)


def _replacement(
    op: Operation, names: PythonNames, held: Mapping[tuple[str, Any], Operation]
) -> str:
    """Say what took the place of a placeholder that no Python name holds any more.

    `held` gives the newest placeholder that a name holds, for each type and statement.
    """
    if names.bound(op) or not op.origin:
        return ""
    successor = names.successor(op)
    if successor is not None and successor.type in op_kinds.PLACEHOLDERS:
        return f"a newer twin replaced it: {born_as(op)} now holds {successor.name}"
    statement = statement_of(op)
    twin = held.get((op.type, statement)) if statement else None
    if twin and twin.index > op.index:
        return f"a newer twin replaced it: {names.name(twin)} holds {twin.name}"
    return ""


def _listed(ops: Sequence[Operation], names: PythonNames, limit: int = 3) -> str:
    listed = ", ".join(names.label(op) for op in ops[-limit:])
    return listed if len(ops) <= limit else f"{listed} and {len(ops) - limit:,} more"
