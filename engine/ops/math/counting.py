"""Ops that count values in bins, row by row, or find the bin or the cell of each value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.dtypes import INDEX, int32
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.sparse.layout import check_bounds, check_form
from engine.ops.sparse.ragged import row_lengths
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int, constant_shape

_COUNT: dict[str, Any] = {
    "outputs": "output:T",
    "attrs": {"binary_output": False},
    "types": {"Tidx": INDEX},
    "fresh": True,
}


def _counted(
    lead: Sequence[int], rows: Array, values: Array, size: Array, weights: Array, binary: bool
) -> Array:
    """`lead` is the number of rows, or empty if the result is a vector."""
    if (values < 0).any():
        raise errors.invalid("Input arr must be non-negative!")
    if len(lead) > 1 or size.ndim or (weights.size and weights.shape != values.shape):
        raise ShapeError("The input must be at most rank 2, and weights empty or of its shape")
    kept = values < size
    places = (rows[kept], values[kept]) if len(lead) else values[kept]
    bins = np.zeros((*lead, size.item()), weights.dtype)
    if binary:
        bins[places] = 1
    else:
        np.add.at(bins, places, weights[kept] if weights.size else 1)
    return bins


def _dense_shape(op: Operation) -> Shape:
    return *shape_rules.ranked(op.inputs[0])[:-1], constant_int(op.inputs[1])


@op("DenseBincount", "input:Tidx size:Tidx weights:T", shape=_dense_shape, **_COUNT)
def dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    rows = np.indices(values.shape)[0] if values.ndim else values
    return _counted(values.shape[:-1], rows, np.asarray(values), size, weights, binary_output)


def _sparse_shape(op: Operation) -> Shape:
    sizes = constant_shape(op.inputs[2])
    return sizes and (*sizes[:-1], constant_int(op.inputs[3]))


@op(
    "SparseBincount",
    "indices:int64 values:Tidx dense_shape:int64 size:Tidx weights:T",
    shape=_sparse_shape,
    **_COUNT,
)
def sparse_bincount(
    indices: Array, values: Array, sizes: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    check_form(indices, values, sizes)
    check_bounds(indices[:, :-1], sizes[:-1])
    return _counted(sizes[:-1], indices[:, 0], values, size, weights, binary_output)


@op(
    "RaggedBincount",
    "splits:int64 values:Tidx size:Tidx weights:T",
    shape=lambda op: (None, constant_int(op.inputs[2])),
    **_COUNT,
)
def ragged_bincount(
    splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    lengths = row_lengths(splits, len(values))
    rows = np.arange(len(lengths)).repeat(lengths)
    return _counted([len(lengths)], rows, values, size, weights, binary_output)


@op(
    "BoostedTreesBucketize",
    "float_values:num_features*float32 bucket_boundaries:num_features*float32",
    "buckets:num_features*int32",
    shape=lambda op: shape_rules.each_unchanged(op)[: len(op.outputs)],
)
def bucketize(features: Sequence[Array], boundaries: Sequence[Array]) -> list[Array]:
    """Unlike in Bucketize, a boundary closes its bucket, and the last bucket takes all above."""
    return [
        np.minimum(edges.searchsorted(values), max(len(edges) - 1, 0)).astype(np.int32)
        for values, edges in zip(features, boundaries, strict=True)
    ]


def _unravelled_shape(op: Operation) -> Shape:
    return *shape_rules.with_rank(op.inputs[1], 1), *shape_rules.ranked(op.inputs[0])


@op(
    "UnravelIndex",
    "indices:Tidx dims:Tidx",
    "output:Tidx",
    attrs={"Tidx": int32},
    shape=_unravelled_shape,
)
def unravel_index(indices: Array, sizes: Array) -> Array:
    shape_rules.check_indices(indices, math.prod(sizes.tolist()), 0, 1)
    return np.array(np.unravel_index(indices, sizes), indices.dtype)
