"""Tell which call of the user's made a node, and what that call was."""

from __future__ import annotations

from engine.core.faults import IMPORTS
from engine.core.operation import Operation
from engine.core.provenance import Origin
from tfrepl.diagnose import engine_calls
from tfrepl.source import frames, syntax


def same_call(a: Operation, b: Operation) -> bool:
    """Whether one expression of the user's made both nodes."""
    return frames.own_sites(origin_of(a)) == frames.own_sites(origin_of(b))


def is_by_product(op: Operation) -> bool:
    """Whether a node is only a step towards the result of the user's call."""
    readers = op.graph.consumers_of(op)[:8]
    return any(reader.forward is op.forward and same_call(op, reader) for reader in readers)


def library_call(origin: Origin) -> str:
    """What the user called, such as `dense`, `minimize` or `Variable`. Empty for an operator."""
    if piece := syntax.expression_at(frames.own_site(origin)):
        return piece.callee if piece.callee.isidentifier() else ""
    owner, _, name = next(iter(engine_calls.functions(origin)), "").rpartition(".")
    return "" if "<locals>" in owner else owner if name.startswith("__") else name


def maker(op: Operation) -> str:
    """The function that made a node, or else its type."""
    return (frames.own_site(op.origin) and library_call(op.origin)) or op.type


def was_imported(op: Operation) -> bool:
    return not op.origin


def origin_of(op: Operation) -> Origin:
    """Where a node was made, or else where it was imported."""
    imports = op.graph.stores.get(IMPORTS, ())
    return op.origin or next((origin for indices, origin in imports if op.index in indices), ())
