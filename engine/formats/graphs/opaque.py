"""Opaque nodes: they can be listed, drawn, fed and exported, and fail only when they are run."""

from __future__ import annotations

from collections.abc import Iterable

from engine.core import dtypes
from engine.core.operation import Operation, Tensor
from engine.core.registry import Arg
from engine.formats import limits
from engine.formats.protobuf import tensors
from engine.formats.protobuf.protos import Message

# The type of a node that stands in for one which is named as an input but is not in the file.
MISSING = "MissingNode"
WHY = "_why_opaque"  # The attr that says what is wrong, unless it is only that the op is unknown.
STANDS_FOR = "_stands_for"  # On a stand-in that cuts a cycle: the node that it replaces.
_SHOWN = 3


def is_opaque(op: Operation) -> bool:
    return op.definition.kernel is None


class OpaqueNodesWarning(UserWarning):
    """A graph was imported with nodes that cannot run."""


def read_arg(arg: Message) -> Arg:
    try:
        fixed = tensors.read_dtype(arg.type) if arg.type else None
    except ValueError:
        fixed = dtypes.unknown
    type_attr = arg.type_list_attr or arg.type_attr
    return Arg(arg.name, fixed, type_attr, arg.number_attr, bool(arg.type_list_attr), arg.is_ref)


def widen(op: Operation, count: int) -> None:
    """Give an opaque node at least `count` outputs: only its consumers tell how many it has."""
    check_output_count(op.name, count)
    op.outputs += [Tensor(op, index, dtypes.unknown) for index in range(len(op.outputs), count)]


def check_output_count(name: str, count: int) -> None:
    if count > limits.NODE_OUTPUTS:
        raise limits.LimitError(
            f"Node {name!r} has {count:,} outputs, past the limit of {limits.NODE_OUTPUTS:,}"
        )


def complaints(ops: Iterable[Operation]) -> list[str]:
    """A few sentences on the opaque nodes among `ops`."""
    unknown: set[str] = set()
    missing: list[str] = []
    broken: list[str] = []
    for op in ops:
        if not is_opaque(op):
            continue
        if WHY not in op.attrs:
            unknown.add(op.type)
        else:
            (missing if op.type == MISSING else broken).append(op.attrs[WHY])
    found = []
    if unknown:
        names = listing(sorted(unknown), 12)
        found.append(f"These ops are not supported, so their nodes cannot run: {names}.")
    for sentences, kind in ((missing, "missing"), (broken, "malformed")):
        found += sentences[:_SHOWN]
        if len(sentences) > _SHOWN:
            found.append(f"In all, {len(sentences):,} nodes are {kind}.")
    return found


def listing(items: list[str], shown: int = _SHOWN) -> str:
    more = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + more
