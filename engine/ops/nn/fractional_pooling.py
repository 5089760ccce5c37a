"""Fractional pooling: each image is cut into random rows and columns of nearly equal size."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import REAL
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape, ShapeError, Size
from engine.core.state import State
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.random import streams
from engine.ops.random.philox import Stream, Words
from engine.ops.support import shape_rules, windows
from engine.ops.support.constants import constant_shape

_POOLED_AXES = (1, 2)


def _pooled_sizes(op: Operation, sizes: Any) -> list[Size]:
    ratios = op.attrs["pooling_ratio"]
    if len(ratios) != 4 or min(ratios) < 1 or ratios[0] != 1 or ratios[3] != 1:
        raise ShapeError(f"pooling_ratio must be [1, at least 1, at least 1, 1], but is {ratios}")
    return [
        None if size is None else math.floor(np.float32(size) / np.float32(ratio))
        for size, ratio in zip(sizes, ratios)
    ]


def _pool_shapes(op: Operation) -> list[Shape]:
    sizes = _pooled_sizes(op, shape_rules.with_rank(op.inputs[0], 4))
    cuts = [None if (count := sizes[axis]) is None else count + 1 for axis in _POOLED_AXES]
    return [tuple(sizes), (cuts[0],), (cuts[1],)]


def _cuts(size: int, count: int, words: Words, evenly: bool) -> Array:
    """The boundaries of `count` cells, whose widths differ by one at most."""
    if not count:
        raise errors.invalid(f"The pooling ratio is larger than a dimension of size {size}.")
    if evenly:
        ratio, least = size / count, size // count
        reach = min((least + 2) / ratio - 1, (size + 1 - least) / ratio - (count - 1))
        inner = np.ceil(ratio * (np.arange(1, count) + words.doubles(1) * reach)) - 1
        return np.concatenate([[0], inner, [size]]).astype(np.int64)
    widths = size // count + (words.permutation(count) < size % count)
    return np.concatenate([[0], widths.cumsum()]).astype(np.int64)


def _cells(sizes: Any, rows: Array, columns: Array, overlapping: bool) -> tuple[Array, Array]:
    """For each cell, its pixels' flat positions, and which of them are more than padding.

    Both have the shape (rows, columns, pixels). The padding repeats pixels of the same cell.
    """
    spans = []
    for cuts, size in zip((rows, columns), sizes[1:3]):
        if cuts.ndim != 1 or len(cuts) < 2 or cuts[0] < 0 or cuts[-1] > size:
            raise errors.invalid(f"A pooling sequence must be a vector within [0, {size}].")
        if (np.diff(cuts) < 1).any():
            raise errors.invalid("A pooling sequence must increase.")
        starts, stops = cuts[:-1, None], np.minimum(cuts[1:, None] + overlapping, size)
        places = starts + np.arange((stops - starts).max())
        spans.append((np.minimum(places, stops - 1), places < stops))
    (down, is_row), (across, is_column) = spans
    pixels = down[:, None, :, None] * sizes[2] + across[:, None, :]
    counted = is_row[:, None, :, None] & is_column[:, None, :]
    shape = (len(down), len(across), -1)
    return pixels.reshape(shape), counted.reshape(shape)


def _by_pixel(x: Array) -> Array:
    return x.reshape(len(x), x.shape[1] * x.shape[2], x.shape[3])


@op(
    "FractionalMaxPool FractionalAvgPool",
    "value:T",
    "output:T row_pooling_sequence:int64 col_pooling_sequence:int64",
    attrs={
        "pooling_ratio": list,
        **dict.fromkeys(("pseudo_random", "overlapping", "deterministic"), False),
        **dict.fromkeys(("seed", "seed2"), 0),
    },
    types={"T": REAL},
    shape=_pool_shapes,
    effects=Effect.RANDOM,
)
def fractional_pool(x: Array, *, op: Operation, state: State) -> list[Array]:
    windows.check_rank("value", x, 4)
    attrs = op.attrs
    counts: Any = _pooled_sizes(op, x.shape)
    seeds = attrs["seed"], attrs["seed2"]
    if attrs["deterministic"]:  # The same cells in every run.
        seeds = seeds if any(seeds) else (state.thread.draws.entropy, zlib.crc32(op.name.encode()))
    elif any(seeds):
        raise errors.invalid("Both seed and seed2 should be 0 if deterministic is false.")
    seeds = streams.seeds_or_entropy(state, op, *seeds)
    evenly = attrs["pseudo_random"]
    skips = 0, 1 if evenly else (counts[1] + 3) // 4  # The blocks that the rows reserve.
    rows, columns = (
        _cuts(x.shape[axis], counts[axis], Words(Stream.of_seeds(*seeds, skip).words), evenly)
        for axis, skip in zip(_POOLED_AXES, skips)
    )
    pixels, counted = _cells(x.shape, rows, columns, attrs["overlapping"])
    values = _by_pixel(x)[:, pixels]
    if op.type == "FractionalMaxPool":
        return [np.fmax.reduce(values, 3), rows, columns]
    means = values.sum(3, where=counted[..., None]) / counted.sum(2)[..., None]
    return [means.astype(x.dtype), rows, columns]


def _spread(sizes: Any, pixels: Array, shares: Array) -> Array:
    """Add up `shares`, of shape (batch, rows, columns, pixels, depth), where `pixels` says."""
    batch, height, width, depth = sizes
    total = np.zeros((batch, height * width, depth), shares.dtype)
    images = np.arange(batch).reshape(-1, 1, 1, 1, 1)
    np.add.at(total, (images, pixels, np.arange(depth)), shares)
    return total.reshape(sizes)


_SEQUENCES = "out_backprop:T row_pooling_sequence:int64 col_pooling_sequence:int64"
_GRADIENT: dict[str, Any] = {"attrs": {"overlapping": False}, "types": {"T": REAL}, "fresh": True}


@op(
    "FractionalMaxPoolGrad",
    f"orig_input:T orig_output:T {_SEQUENCES}",
    "output:T",
    shape=lambda op: shape_rules.with_rank(op.inputs[0], 4),
    **_GRADIENT,
)
def max_pool_grad(
    x: Array, y: Array, grad: Array, rows: Array, columns: Array, *, overlapping: bool
) -> Array:
    windows.check_rank("orig_input", x, 4)
    pixels, _ = _cells(x.shape, rows, columns, overlapping)
    windows.check_backprop(grad, (len(x), *pixels.shape[:2], x.shape[3]))
    firsts = _by_pixel(x)[:, pixels].argmax(3, keepdims=True)
    winners = np.take_along_axis(pixels[None, ..., None], firsts, 3)
    return _spread(x.shape, winners, grad[:, :, :, None])


@op(
    "FractionalAvgPoolGrad",
    f"orig_input_tensor_shape:int64 {_SEQUENCES}",
    "output:T",
    shape=lambda op: shapes.merge(constant_shape(op.inputs[0]), (None,) * 4),
    **_GRADIENT,
)
def avg_pool_grad(
    shape: Array, grad: Array, rows: Array, columns: Array, *, overlapping: bool
) -> Array:
    if shape.shape != (4,):
        raise errors.invalid("The shape of the original input must have 4 elements.")
    sizes = shape.tolist()
    pixels, counted = _cells(sizes, rows, columns, overlapping)
    windows.check_backprop(grad, (sizes[0], *pixels.shape[:2], sizes[3]))
    each = (grad / counted.sum(2)[..., None])[:, :, :, None]
    shares = np.where(counted[..., None], each, 0)
    return _spread(sizes, pixels[..., None], shares).astype(grad.dtype)
