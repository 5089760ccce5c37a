"""Ops that join tensors along an axis, and those that take them apart again."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import INDEX, int32
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape, ShapeError, Size
from engine.core.values import Array
from engine.ops.arrays.shapes import inserted, replaced
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int, constant_ints


def _pack_shape(op: Operation) -> Shape:
    merged: Shape = None
    for position in range(len(op.inputs)):
        merged = _merged_but_for(None, merged, op.inputs, position)
    return None if merged is None else inserted(merged, op.attrs["axis"], len(op.inputs))


def _merged_but_for(
    free_axis: int | None, merged: Shape, inputs: Sequence[Tensor], position: int, first: int = 0
) -> Shape:
    """Add what one more input tells of a common shape. Those from `first` on gave `merged`."""
    sizes = inputs[position].sizes
    if sizes is not None and free_axis is not None:
        sizes = replaced(sizes, free_axis, None)
    if merged is None or sizes is None or len(merged) != len(sizes):
        return shapes.merge(merged, sizes)
    for axis, (known, size) in enumerate(zip(merged, sizes)):
        if known != size and known is not None and size is not None:
            rival = next(
                at
                for at in range(first, position)
                if (other := inputs[at].sizes) and other[axis] is not None
            )
            both = " and ".join(shapes.as_brackets(inputs[at].sizes) for at in (rival, position))
            raise ShapeError(
                f"Dimension {axis} in both shapes must be equal, but are {known} and {size}. "
                f"Shapes are {both}.",
                [(rival, axis), (position, axis)],
            )
    return shapes.merge(merged, sizes)


@op("Pack", "values:N*T", "output:T", attrs={"axis": 0}, shape=_pack_shape, fresh=True)
def pack(*values: Array, axis: int) -> Array:
    if not axis:
        packed = np.array(values)
        if not packed.dtype.hasobject:  # Which could hold the 0-d arrays themselves.
            return packed
    return np.stack(values, axis)


def _unpack_shape(op: Operation) -> Shape:
    sizes = shape_rules.ranked(op.inputs[0])
    axis, num = shape_rules.axis_in(op.attrs["axis"], len(sizes)), op.attrs["num"]
    if sizes[axis] not in (None, num):
        raise ShapeError(f"Dimension must be {num} but is {sizes[axis]}", [(0, axis)])
    return replaced(sizes, axis)


@op("Unpack", "value:T", "output:num*T", attrs={"num": int, "axis": 0}, shape=_unpack_shape)
def unpack(value: Array, *, num: int, axis: int) -> list[Array]:
    axis = shape_rules.axis_in(axis, value.ndim)
    if value.shape[axis] != num:
        raise ShapeError(f"Input shape axis {axis} must equal {num}", [(0, axis)])
    before = (slice(None),) * axis
    return [value[(*before, index, ...)] for index in range(num)]


def _concat_shape(op: Operation) -> Shape:
    is_axis_first = op.type == "Concat"
    positions = range(is_axis_first, len(op.inputs) - 1 + is_axis_first)
    parts = [op.inputs[position] for position in positions]
    rank = next((part.rank for part in parts if part.sizes is not None), None)
    if rank is None:
        return None
    if not rank:
        raise ShapeError("Can't concatenate scalars (use tf.stack instead)")
    all_sizes = [shape_rules.with_rank(part, rank) for part in parts]
    axis = constant_int(op.inputs[0 if is_axis_first else -1])
    if axis is None:
        return (None,) * rank
    axis = shape_rules.axis_in(axis, rank)
    merged: Shape = (None,) * rank
    for position in positions:
        merged = _merged_but_for(axis, merged, op.inputs, position, positions[0])
    assert merged is not None
    lengths = tuple(sizes[axis] for sizes in all_sizes)
    return replaced(merged, axis, sum(lengths) if shapes.is_known(lengths) else None)


@op(
    "ConcatV2",
    "values:N*T axis:Tidx",
    "output:T",
    attrs={"Tidx": int32},
    types={"Tidx": INDEX},
    shape=_concat_shape,
    fresh=True,
)
def concat_v2(*operands: Array) -> Array:
    return np.concatenate(operands[:-1], operands[-1].item())


@op("Concat", "concat_dim:int32 values:N*T", "output:T", shape=_concat_shape, fresh=True)
def concat(axis: Array, *values: Array) -> Array:
    return np.concatenate(values, axis.item())


def _offset_shapes(op: Operation) -> list[Shape]:
    return shape_rules.each_unchanged(op)[1:]


@op("ConcatOffset", "concat_dim:int32 shape:N*int32", "offset:N*int32", shape=_offset_shapes)
def concat_offset(concat_dim: Array, *parts: Array) -> list[Array]:
    sizes = np.array(parts)
    if sizes.ndim != 2:
        raise errors.invalid(f"input 0 should be a vector, but got shape {list(parts[0].shape)}")
    axis = shape_rules.axis_in(concat_dim.item(), sizes.shape[1])
    differs = sizes != sizes[0]
    differs[:, axis] = False
    if differs.any():
        raise errors.invalid(f"All dimensions except {axis} must match. Got {sizes.tolist()}")
    offsets = np.zeros_like(sizes)
    offsets[1:, axis] = sizes[:-1, axis].cumsum()
    return list(offsets)


def _even_share(size: int, count: int, axis: int) -> int:
    if size % count:
        message = f"Dimension size must be evenly divisible by {count} but is {size}"
        raise ShapeError(message, [(1, axis)])
    return size // count


def _split_shape(op: Operation) -> Shape:
    sizes, axis = shape_rules.ranked(op.inputs[1]), constant_int(op.inputs[0])
    if axis is None:
        return (None,) * len(sizes)
    axis = shape_rules.axis_in(axis, len(sizes))
    size = sizes[axis]
    if size is None or not op.outputs:
        return sizes
    return replaced(sizes, axis, _even_share(size, len(op.outputs), axis))


@op(
    "Split",
    "split_dim:int32 value:T",
    "output:num_split*T",
    attrs={"num_split": int},
    shape=_split_shape,
)
def split(split_dim: Array, value: Array, *, num_split: int) -> list[Array]:
    axis = shape_rules.number_in(split_dim, "split_dim")
    return [value[key] for key in _split_keys(value.shape, axis, num_split)]


@functools.lru_cache(256)
def _split_keys(sizes: tuple[int, ...], split_dim: int, count: int) -> list[tuple[slice, ...]]:
    axis = shape_rules.axis_in(split_dim, len(sizes))
    share = _even_share(sizes[axis], count, axis)
    before = (slice(None),) * axis
    return [(*before, slice(i * share, (i + 1) * share)) for i in range(count)]


def _shares(given: list[int], size: Size, count: int, axis: int) -> list[Size]:
    """The sizes of SplitV's parts, with -1 standing for what is left."""
    if len(given) != count:
        raise ShapeError(f"size_splits must have {count} elements, but has {len(given)}")
    if given.count(-1) > 1:
        raise ShapeError("size_splits can only have one -1")
    if min(given, default=0) < -1:
        raise ShapeError(f"Split sizes must be >= 0. Got: {min(given)}")
    rest = None if size is None else size - sum(share for share in given if share > 0)
    if rest and (rest < 0 or -1 not in given):
        message = f"can't split axis of size {size} into pieces of size {given}"
        raise ShapeError(message, [(0, axis)])
    return [rest if share == -1 else share for share in given]


def _split_v_shape(op: Operation) -> Shape | list[Shape]:
    sizes, axis = shape_rules.ranked(op.inputs[0], 1), constant_int(op.inputs[2])
    if axis is None:
        return (None,) * len(sizes)
    axis = shape_rules.axis_in(axis, len(sizes))
    given = constant_ints(op.inputs[1])
    if given is None:
        return replaced(sizes, axis, None)
    shares = _shares(given, sizes[axis], len(op.outputs), axis)
    return [replaced(sizes, axis, share) for share in shares]


@op(
    "SplitV",
    "value:T size_splits:Tlen split_dim:int32",
    "output:num_split*T",
    attrs={"num_split": int, "Tlen": dtypes.int64},
    types={"Tlen": (*INDEX, dtypes.int8)},
    shape=_split_v_shape,
)
def split_v(value: Array, size_splits: Array, split_dim: Array, *, num_split: int) -> list[Array]:
    axis = shape_rules.axis_in(split_dim.item(), value.ndim)
    given = shape_rules.numbers_in(size_splits, "size_splits")
    shares = _shares(given, value.shape[axis], num_split, axis)
    before = (slice(None),) * axis
    bounds = itertools.pairwise(itertools.accumulate(shares, initial=0))
    return [value[(*before, slice(start, stop))] for start, stop in bounds]
