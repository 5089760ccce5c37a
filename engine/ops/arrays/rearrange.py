"""Ops that pad, reverse or roll a tensor, trade space for batch or depth, or reread its bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import INDEX, DType, int32, int64
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError, Size, Sizes
from engine.core.values import Array, zeros
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_ints, constant_value, partial_value

# Padding

_PADDINGS: dict[str, Any] = {"types": {"Tpaddings": INDEX}, "fresh": True}
_PAD_ATTRS = {"Tpaddings": int32}


def _pad_shape(op: Operation) -> Shape:
    source, paddings = op.inputs[:2]
    rows, columns = shape_rules.with_rank(paddings, 2)
    shapes.merge_size(columns, 2)
    rank = source.rank if rows is None else rows
    if rank is None:
        return None
    sizes, amounts = shape_rules.with_rank(source, rank), partial_value(paddings)
    if amounts is None:
        return (None,) * rank
    sign = -1 if op.type == "MirrorPadGrad" else 1
    result: list[Size] = []
    for size, pair in zip(sizes, amounts.tolist()):
        if any(amount is not None and amount < 0 for amount in pair):
            raise ShapeError("Paddings must be non-negative")
        result.append(None if size is None or None in pair else size + sign * sum(pair))
    return tuple(result)


def _pairs(paddings: Array, rank: int) -> list[list[int]]:
    if paddings.shape != (rank, 2):
        raise ShapeError(f"paddings must have shape [{rank},2], one row for each input axis")
    pairs: list[list[int]] = paddings.tolist()
    if any(min(pair) < 0 for pair in pairs):
        raise errors.invalid(f"Paddings must be non-negative: {pairs}")
    return pairs


@op(
    "PadV2",
    "input:T paddings:Tpaddings constant_values:T",
    "output:T",
    attrs=_PAD_ATTRS,
    shape=_pad_shape,
    **_PADDINGS,
)
@op(
    "Pad", "input:T paddings:Tpaddings", "output:T", attrs=_PAD_ATTRS, shape=_pad_shape, **_PADDINGS
)
def pad(value: Array, paddings: Array, filler: Array = None) -> Array:
    pairs = _pairs(paddings, value.ndim)
    sizes = [before + size + after for size, (before, after) in zip(value.shape, pairs)]
    if filler is None:
        padded = zeros(sizes, value.dtype)
    elif filler.ndim:
        raise errors.invalid(f"constant_values must be a scalar. Found: {list(filler.shape)}")
    else:
        padded = np.full(sizes, filler, value.dtype)
    inner = [slice(before, before + size) for size, (before, _) in zip(value.shape, pairs)]
    padded[(*inner, ...)] = value
    return padded


def _skipped(mode: str) -> int:
    """How many elements at the edge the mirror leaves out."""
    if mode not in ("REFLECT", "SYMMETRIC"):
        raise errors.invalid(f"mode must be either REFLECT or SYMMETRIC, not {mode!r}.")
    return int(mode == "REFLECT")


def _check_mirror(pair: list[int], size: int, mode: str) -> None:
    if max(pair) > max(size - _skipped(mode), 0):
        bound = "less than" if mode == "REFLECT" else "no greater than"
        raise errors.invalid(
            f"paddings must be {bound} the dimension size: {pair[0]}, {pair[1]} not {bound} {size}"
        )


_MIRROR: dict[str, Any] = {"attrs": {**_PAD_ATTRS, "mode": str}, "shape": _pad_shape, **_PADDINGS}


@op("MirrorPad", "input:T paddings:Tpaddings", "output:T", **_MIRROR)
def mirror_pad(value: Array, paddings: Array, *, mode: str) -> Array:
    pairs = _pairs(paddings, value.ndim)
    for pair, size in zip(pairs, value.shape):
        _check_mirror(pair, size, mode)
    if not pairs:
        return value.copy()
    return np.pad(value, pairs, "reflect" if mode == "REFLECT" else "symmetric")


@op("MirrorPadGrad", "input:T paddings:Tpaddings", "output:T", **_MIRROR)
def mirror_pad_grad(value: Array, paddings: Array, *, mode: str) -> Array:
    skip = _skipped(mode)
    folded = np.array(value)
    for axis, (before, after) in enumerate(_pairs(paddings, value.ndim)):
        size = value.shape[axis] - before - after
        _check_mirror([before, after], size, mode)
        rows = folded.swapaxes(0, axis)
        inner = rows[before : before + size]
        inner[skip : skip + before] += rows[:before][::-1]
        inner[size - skip - after : size - skip] += rows[before + size :][::-1]
        folded = inner.swapaxes(0, axis)
    return np.array(folded, order="C")


# Reversing and rolling


def _distinct_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    found = tuple(shape_rules.axis_in(axis, rank) for axis in axes)
    if len(set(found)) < len(found):
        raise ShapeError(f"an axis is specified more than once in {list(axes)}")
    return found


def _reverse_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[1], 1)
    sizes = shape_rules.ranked(op.inputs[0])
    if sizes:
        _distinct_axes(constant_ints(op.inputs[1]) or (), len(sizes))
    return sizes


@op(
    "ReverseV2",
    "tensor:T axis:Tidx",
    "output:T",
    attrs={"Tidx": int32},
    types={"Tidx": INDEX},
    shape=_reverse_shape,
)
def reverse_v2(tensor: Array, axis: Array) -> Array:
    if not tensor.ndim:
        return tensor
    return np.flip(tensor, _distinct_axes(shape_rules.numbers_in(axis, "axis"), tensor.ndim))


@op("Reverse", "tensor:T dims:bool", "output:T", shape=shape_rules.unchanged)
def reverse(tensor: Array, dims: Array) -> Array:
    if tensor.ndim and dims.shape != (tensor.ndim,):
        raise ShapeError("'dims' must have the same number of values as 'input' has dimensions.")
    return reverse_v2(tensor, np.flatnonzero(dims))


def _reverse_sequence_shape(op: Operation) -> Shape:
    (count,) = shape_rules.with_rank(op.inputs[1], 1)
    sizes = list(shape_rules.ranked(op.inputs[0]))
    for attr in ("batch_dim", "seq_dim"):
        if not 0 <= op.attrs[attr] < len(sizes):
            raise ShapeError(f"{attr} must be < input rank: {op.attrs[attr]} vs. {len(sizes)}")
    axis = op.attrs["batch_dim"]
    sizes[axis] = shapes.merge_size(sizes[axis], count, [(0, axis), (1, 0)])
    return tuple(sizes)


@op(
    "ReverseSequence",
    "input:T seq_lengths:Tlen",
    "output:T",
    attrs={"seq_dim": int, "batch_dim": 0, "Tlen": int64},
    types={"Tlen": INDEX},
    shape=_reverse_sequence_shape,
)
def reverse_sequence(value: Array, seq_lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    if seq_dim == batch_dim:
        raise errors.invalid(f"batch_dim == seq_dim == {seq_dim}")
    rows = np.moveaxis(value, (batch_dim, seq_dim), (0, 1))
    if seq_lengths.shape != rows.shape[:1]:
        raise ShapeError(f"Length of seq_lengths != input.dims({batch_dim})")
    shape_rules.check_indices(seq_lengths, rows.shape[1] + 1, 1, 0, "seq_lengths")
    steps, lengths = np.arange(rows.shape[1]), seq_lengths[:, None]
    sources = np.where(steps < lengths, lengths - 1 - steps, steps)
    return np.moveaxis(rows[np.arange(len(rows))[:, None], sources], (0, 1), (batch_dim, seq_dim))


@op(
    "Roll",
    "input:T shift:Tshift axis:Taxis",
    "output:T",
    types={"Tshift": INDEX, "Taxis": INDEX},
    shape=shape_rules.unchanged,
)
def roll(value: Array, shift: Array, axis: Array) -> Array:
    if not value.ndim:
        raise errors.invalid("input must be 1-D or higher")
    if shift.ndim > 1 or shift.shape != axis.shape:
        raise errors.invalid("shift and axis must be scalars, or vectors of the same size")
    return np.roll(value, shift.tolist(), axis.tolist())


# Space, batch and depth


def _times(size: Size, factor: int) -> Size:
    return None if size is None else size * factor


def _divided(size: Size, factor: int, axis: int) -> Size:
    if size is not None and size % factor:
        message = f"Dimension size must be evenly divisible by {factor} but is {size}"
        raise ShapeError(message, [(0, axis)])
    return None if size is None else size // factor


def _blocked_sizes(sizes: Sizes, blocks: list[int], margins: Array, *, to_batch: bool) -> Sizes:
    """The result's shape. `margins` holds the paddings or the crops, or None if unknown."""
    if len(sizes) <= len(blocks):
        raise ShapeError(f"input rank should be >= {len(blocks) + 1} instead of {len(sizes)}")
    if min(blocks, default=1) < 1:
        raise ShapeError("block_shape must be positive")
    if margins is not None and (margins.shape != (len(blocks), 2) or (margins < 0).any()):
        raise ShapeError(f"paddings and crops must be non-negative, with shape [{len(blocks)},2]")
    count = math.prod(blocks)
    result = [_times(sizes[0], count) if to_batch else _divided(sizes[0], count, 0)]
    for axis, block in enumerate(blocks, 1):
        size = sizes[axis]
        if size is None or margins is None:
            result.append(None)
            continue
        margin = int(margins[axis - 1].sum())
        if not to_batch and margin > size * block:
            raise ShapeError(f"Negative dimension size caused by cropping {margin}", [(0, axis)])
        result.append(_divided(size + margin, block, axis) if to_batch else size * block - margin)
    return (*result, *sizes[len(blocks) + 1 :])


def _blocked_shape(op: Operation) -> Shape:
    margins, to_batch = constant_value(op.inputs[-1]), op.type.startswith("Space")
    if "block_size" in op.attrs:
        sizes, blocks = shape_rules.with_rank(op.inputs[0], 4), [op.attrs["block_size"]] * 2
        return _blocked_sizes(sizes, blocks, margins, to_batch=to_batch)
    (count,) = shape_rules.with_rank(op.inputs[1], 1)
    sizes, known = shape_rules.ranked(op.inputs[0]), constant_ints(op.inputs[1])
    if known is not None:
        return _blocked_sizes(sizes, known, margins, to_batch=to_batch)
    kept = () if count is None else sizes[count + 1 :]
    return (*[None] * (len(sizes) - len(kept)), *kept)


@op(
    "SpaceToBatchND",
    "input:T block_shape:Tblock_shape paddings:Tpaddings",
    "output:T",
    attrs={"Tblock_shape": int32, "Tpaddings": int32},
    types={"Tblock_shape": INDEX, "Tpaddings": INDEX},
    shape=_blocked_shape,
)
def space_to_batch_nd(value: Array, block_shape: Array, paddings: Array) -> Array:
    blocks = block_shape.tolist()
    sizes = _blocked_sizes(value.shape, blocks, paddings, to_batch=True)
    count = len(blocks)
    margins = np.zeros((value.ndim, 2), int)
    margins[1 : count + 1] = paddings
    cut = [n for pair in zip(sizes[1:], blocks) for n in pair]
    cells = pad(value, margins).reshape(len(value), *cut, *sizes[count + 1 :])
    within, across = range(2, 2 * count + 1, 2), range(1, 2 * count, 2)
    return cells.transpose(*within, 0, *across, *range(2 * count + 1, cells.ndim)).reshape(sizes)


@op(
    "BatchToSpaceND",
    "input:T block_shape:Tblock_shape crops:Tcrops",
    "output:T",
    attrs={"Tblock_shape": int32, "Tcrops": int32},
    types={"Tblock_shape": INDEX, "Tcrops": INDEX},
    shape=_blocked_shape,
)
def batch_to_space_nd(value: Array, block_shape: Array, crops: Array) -> Array:
    blocks = block_shape.tolist()
    sizes = _blocked_sizes(value.shape, blocks, crops, to_batch=False)
    count = len(blocks)
    cells = value.reshape(*blocks, sizes[0], *value.shape[1:])
    woven = [axis for at in range(count) for axis in (count + 1 + at, at)]
    whole = [size * block for size, block in zip(value.shape[1:], blocks)]
    cells = cells.transpose(count, *woven, *range(2 * count + 1, cells.ndim))
    window = [slice(start, size - end) for size, (start, end) in zip(whole, crops.tolist())]
    return cells.reshape(sizes[0], *whole, *sizes[count + 1 :])[(slice(None), *window)]


@op(
    "SpaceToBatch",
    "input:T paddings:Tpaddings",
    "output:T",
    attrs={"Tpaddings": int32, "block_size": int},
    types={"Tpaddings": INDEX},
    shape=_blocked_shape,
)
def space_to_batch(value: Array, paddings: Array, *, block_size: int) -> Array:
    return space_to_batch_nd(value, np.full(2, block_size), paddings)


@op(
    "BatchToSpace",
    "input:T crops:Tidx",
    "output:T",
    attrs={"Tidx": int32, "block_size": int},
    types={"Tidx": INDEX},
    shape=_blocked_shape,
)
def batch_to_space(value: Array, crops: Array, *, block_size: int) -> Array:
    return batch_to_space_nd(value, np.full(2, block_size), crops)


def _depth_shape(op: Operation) -> Shape:
    block, layout = op.attrs["block_size"], op.attrs["data_format"]
    if block < 2:
        raise ShapeError(f"Block size should be > 1, but was: {block}")
    if layout not in ("NHWC", "NCHW"):
        return None
    sizes = list(shape_rules.with_rank(op.inputs[0], 4))
    for letter, factor in (("H", block), ("W", block), ("C", block * block)):
        axis = layout.index(letter)
        grows = (letter == "C") == (op.type == "SpaceToDepth")
        sizes[axis] = _times(sizes[axis], factor) if grows else _divided(sizes[axis], factor, axis)
    return tuple(sizes)


@op(
    "SpaceToDepth DepthToSpace",
    "input:T",
    "output:T",
    attrs={"block_size": int, "data_format": "NHWC"},
    shape=_depth_shape,
)
def trade_space_and_depth(
    value: Array, *, block_size: int, data_format: str, op: Operation
) -> Array:
    if data_format not in ("NHWC", "NCHW"):
        raise errors.unsupported(f"{op.type} with data_format {data_format}")
    if data_format == "NCHW":
        value = value.transpose(0, 2, 3, 1)
    batch, height, width, depth = value.shape
    block = block_size
    if op.type == "SpaceToDepth":
        height, width = _divided(height, block, 1), _divided(width, block, 2)
        cells = value.reshape(batch, height, block, width, block, depth)
        result = cells.swapaxes(2, 3).reshape(batch, height, width, block * block * depth)
    else:
        depth = _divided(depth, block * block, 3)
        cells = value.reshape(batch, height, width, block, block, depth)
        result = cells.swapaxes(2, 3).reshape(batch, height * block, width * block, depth)
    return result.transpose(0, 3, 1, 2) if data_format == "NCHW" else result


def _recut(sizes: Sizes, old: int, new: int) -> Sizes:
    """The shape after elements of `old` bytes are read as elements of `new` bytes."""
    if old >= new:
        return sizes if old == new else (*sizes, old // new)
    if not sizes or sizes[-1] not in (None, new // old):
        raise ShapeError(f"Cannot bitcast due to shape: the last size must be {new // old}")
    return sizes[:-1]


def _bitcast_shape(op: Operation) -> Shape:
    return _recut(shape_rules.ranked(op.inputs[0]), op.attrs["T"].size, op.attrs["type"].size)


@op("Bitcast", "input:T", "output:type", attrs={"type": DType}, shape=_bitcast_shape)
def bitcast(value: Array, *, type: DType) -> Array:
    sizes = _recut(value.shape, value.dtype.itemsize, type.size)
    return value.ravel().view(type.numpy).reshape(sizes)
