"""Shape rules that many ops share, and the pieces from which the others are written.

A rule takes the node and returns a shape (a tuple with None for unknown sizes, or None for an
unknown rank), which goes to every output, or else a list with one shape for each output. It
raises ShapeError if the inputs cannot fit.
"""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.faults import IndexOutOfRange
from engine.core.operation import Operation, RankUnknownError, Tensor
from engine.core.registry import ShapeRule
from engine.core.shapes import MAX_RANK, Shape, ShapeError, Sizes
from engine.core.values import Array


def unchanged(op: Operation) -> Shape:
    return op.inputs[0].sizes


def each_unchanged(op: Operation) -> list[Shape]:
    return [tensor.sizes for tensor in op.inputs]


def like_input(position: int) -> ShapeRule:
    return lambda op: op.inputs[position].sizes


def scalar(op: Operation) -> Shape:
    return ()


def vector(op: Operation) -> Shape:
    return (None,)


def broadcasting(op: Operation) -> Shape:
    return shapes.broadcast(op.inputs[0].sizes, op.inputs[1].sizes)


def all_alike(op: Operation) -> Shape:
    return functools.reduce(shapes.merge, [tensor.sizes for tensor in op.inputs], None)


def from_attr(op: Operation) -> Shape:
    sizes: Shape = op.attrs["shape"].sizes
    return sizes


def ranked(tensor: Tensor, at_least: int = 0) -> Sizes:
    """The tensor's sizes. If even its rank is unknown, the rule ends with nothing known."""
    if tensor.sizes is None:
        raise RankUnknownError
    if len(tensor.sizes) < at_least:
        raise ShapeError(f"Shape must be at least rank {at_least} but is rank {len(tensor.sizes)}")
    return tensor.sizes


def with_rank(tensor: Tensor, rank: int) -> Sizes:
    """The sizes of a tensor that must have this rank."""
    if rank > MAX_RANK:
        raise ShapeError(f"Too many dimensions in tensor: {rank}")
    if tensor.sizes is None:
        return (None,) * rank
    if len(tensor.sizes) != rank:
        raise ShapeError(f"Shape must be rank {rank} but is rank {len(tensor.sizes)}")
    return tensor.sizes


def axis_in(axis: int, rank: int) -> int:
    """An axis counted from the front. For kernels too: the runtime converts a ShapeError."""
    if not -rank <= axis < rank:
        raise ShapeError(f"Expected an axis in the range [{-rank}, {rank}), but got {axis}")
    return int(axis) % rank


def number_in(value: Array, name: str) -> Any:
    """For kernels: the Python number in a scalar. `item` alone would accept any shape of size 1."""
    if value.ndim:
        raise errors.invalid(f"{name} must be a scalar, not shape {list(value.shape)}")
    return value.item()


def numbers_in(value: Array, name: str) -> Any:
    """For kernels: a vector as a list."""
    if value.ndim != 1:
        raise errors.invalid(f"{name} must be a vector, not shape {list(value.shape)}")
    return value.tolist()


_PASS_ON = frozenset({"Identity", "Enter", "Switch", "RefIdentity", "RefEnter", "RefSwitch"})


def source_of(handle: Tensor) -> Operation:
    """The op that made a resource handle or a ref, looking through those that only pass it on."""
    op = handle.op
    seen = set()  # A damaged file may hold a cycle.
    while op.type in _PASS_ON and op.inputs and op not in seen:
        seen.add(op)
        op = op.inputs[0].op
    return op


def check_indices(
    indices: Array, limit: int, operand: int, table: int | None = None, name: str = "indices"
) -> None:
    """For kernels: refuse an index outside [0, limit), which NumPy would count from the end.

    `operand` and `table` are the positions of the inputs that gave the indices and the limit.
    """
    if not indices.size or (indices.min() >= 0 and indices.max() < limit):
        return
    position = tuple(int(i) for i in np.argwhere((indices < 0) | (indices >= limit))[0])
    value = int(indices[position])
    at = f"[{','.join(map(str, position))}]" if position else ""
    error = errors.invalid(f"{name}{at} = {value} is not in [0, {limit})")
    raise IndexOutOfRange(operand, position, value, int(limit), table).attach(error)
