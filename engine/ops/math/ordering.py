"""Ops that rank, search and count values."""

from __future__ import annotations

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import INDEX, REAL, DType, int32
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int

_WORTH_PARTITIONING = 256  # Shorter rows are sorted whole.


def _top_k_shape(op: Operation) -> Shape:
    k = op.attrs["k"] if op.type == "TopK" else constant_int(op.inputs[1])
    if k is not None and k < 0:
        raise ShapeError(f"Need k >= 0, got {k}")
    *batch, last = shape_rules.ranked(op.inputs[0], 1)
    if k is not None and last is not None and last < k:
        raise ShapeError(f"input must have last dimension >= k = {k} but is {last}")
    return (*batch, k)


def _smallest(keys: Array, k: int) -> Array:
    """The positions of each row's `k` smallest keys, in order. Ties go to the earlier one."""
    if keys.shape[-1] > max(_WORTH_PARTITIONING, 4 * k) and k:
        chosen = keys <= np.partition(keys, k - 1)[..., k - 1 : k]
        if (chosen.sum(-1) == k).all():  # No tie or NaN at the edge.
            candidates = chosen.nonzero()[-1].reshape(*keys.shape[:-1], k)
            order = np.take_along_axis(keys, candidates, -1).argsort(kind="stable")
            return np.take_along_axis(candidates, order, -1)
    return keys.argsort(kind="stable")[..., :k]


@op(
    "TopKV2",
    "input:T k:Tk",
    "values:T indices:index_type",
    attrs={"sorted": True, "Tk": int32, "index_type": int32},
    types={"T": REAL, "Tk": (*INDEX, dtypes.int16)},
    shape=_top_k_shape,
    fresh=True,
)
def top_k(x: Array, k: Array, *, index_type: DType = int32) -> tuple[Array, Array]:
    if not x.ndim or k.ndim or not 0 <= k <= x.shape[-1]:
        raise errors.invalid(f"input must have at least k columns, with k >= 0. Got k = {k}")
    indices = _smallest(~x if x.dtype.kind in "iu" else -x, int(k))
    return np.take_along_axis(x, indices, -1), indices.astype(index_type.numpy)


@op(
    "TopK",
    "input:T",
    "values:T indices:int32",
    attrs={"k": int, "sorted": True},
    types={"T": REAL},
    shape=_top_k_shape,
    fresh=True,
)
def top_k_by_attr(x: Array, *, k: int) -> tuple[Array, Array]:
    return top_k(x, np.int64(k))


def _in_top_k_shape(op: Operation) -> Shape:
    rows, targets = (
        shape_rules.with_rank(op.inputs[0], 2)[0],
        shape_rules.with_rank(op.inputs[1], 1)[0],
    )
    return (shapes.merge_size(rows, targets, ((0, 0), (1, 0))),)


@op(
    "InTopKV2",
    "predictions:float32 targets:T k:T",
    "precision:bool",
    attrs={"T": int32},
    types={"T": INDEX},
    shape=_in_top_k_shape,
    fresh=True,
)
def in_top_k(predictions: Array, targets: Array, k: Array) -> Array:
    if predictions.ndim != 2 or targets.shape != predictions.shape[:1]:
        raise ShapeError("predictions must be a matrix, with one target for each row")
    if np.ndim(k):
        raise errors.invalid(f"k must be 0-D, got shape {list(k.shape)}")
    # A target out of range is a miss, as is a row with a score that is not finite.
    valid = (targets >= 0) & (targets < predictions.shape[1]) & np.isfinite(predictions).all(1)
    rows = predictions[valid]
    scores = np.take_along_axis(rows, targets[valid][:, None], 1)
    valid[valid] = (rows > scores).sum(1) < k
    return valid


@op(
    "InTopK",
    "predictions:float32 targets:T",
    "precision:bool",
    attrs={"k": int, "T": int32},
    types={"T": INDEX},
    shape=_in_top_k_shape,
    fresh=True,
)
def in_top_k_by_attr(predictions: Array, targets: Array, *, k: int) -> Array:
    return in_top_k(predictions, targets, k)


def _nth_shape(op: Operation) -> Shape:
    n = constant_int(op.inputs[1])
    *batch, last = shape_rules.ranked(op.inputs[0], 1)
    if n is not None and (n < 0 or (last is not None and last <= n)):
        raise ShapeError(f"Input must have last dimension > n = {n}, and n must be >= 0")
    return tuple(batch)


@op(
    "NthElement",
    "input:T n:int32",
    "values:T",
    attrs={"reverse": False},
    types={"T": REAL},
    shape=_nth_shape,
    fresh=True,
)
def nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    if not x.ndim or n.ndim or not 0 <= n < x.shape[-1]:
        raise errors.invalid(f"Input must have at least n+1 columns, with n >= 0. Got n = {n}")
    position = x.shape[-1] - 1 - int(n) if reverse else int(n)
    return np.partition(x, position)[..., position]


def _bound_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[0], 2)
    return shape_rules.with_rank(op.inputs[1], 2)


@op(
    "LowerBound UpperBound",
    "sorted_inputs:T values:T",
    "output:out_type",
    attrs={"out_type": int32},
    types={"out_type": INDEX},
    shape=_bound_shape,
    fresh=True,
)
def bound(rows: Array, values: Array, *, out_type: DType, op: Operation) -> Array:
    if rows.ndim != 2 or values.ndim != 2 or len(rows) != len(values):
        raise ShapeError("Both inputs must be matrices with the same number of rows")
    side = "left" if op.type == "LowerBound" else "right"
    found = [row.searchsorted(wanted, side) for row, wanted in zip(rows, values, strict=True)]
    return np.array(found, out_type.numpy).reshape(values.shape)


def _bincount_shape(op: Operation) -> Shape:
    size = constant_int(op.inputs[1])
    if size is not None and size < 0:
        raise ShapeError(f"size ({size}) must be non-negative")
    return (size,)


@op(
    "Bincount",
    "arr:int32 size:int32 weights:T",
    "bins:T",
    types={"T": (*INDEX, dtypes.float32, dtypes.float64)},
    shape=_bincount_shape,
    fresh=True,
)
def bincount(values: Array, size: Array, weights: Array) -> Array:
    if (values < 0).any():
        raise errors.invalid("Input arr must be non-negative!")
    if size.ndim or (weights.size and weights.shape != values.shape):
        raise ShapeError("size must be a scalar, and weights empty or shaped like arr")
    kept = values < size
    bins = np.zeros(int(size), weights.dtype)
    np.add.at(bins, values[kept], weights[kept] if weights.size else 1)
    return bins


@op(
    "Bucketize",
    "input:T",
    "output:int32",
    attrs={"boundaries": list},
    types={"T": REAL},
    shape=shape_rules.unchanged,
    fresh=True,
)
def bucketize(x: Array, *, boundaries: list[float]) -> Array:
    edges = np.array(boundaries, np.float32)
    if (edges[1:] < edges[:-1]).any():
        raise errors.invalid("Expected sorted boundaries")
    return edges.searchsorted(x, "right").astype(np.int32)


def _histogram_shape(op: Operation) -> Shape:
    shapes.merge(op.inputs[1].sizes, (2,))
    count = constant_int(op.inputs[2])
    if count is not None and count <= 0:
        raise ShapeError(f"Requires nbins > 0: {count}")
    return (count,)


@op(
    "HistogramFixedWidth",
    "values:T value_range:T nbins:int32",
    "out:dtype",
    attrs={"dtype": int32},
    types={"T": REAL, "dtype": INDEX},
    shape=_histogram_shape,
    fresh=True,
)
def histogram(values: Array, value_range: Array, nbins: Array, *, dtype: DType) -> Array:
    low, high = value_range.tolist()
    if not low < high or nbins.ndim or nbins <= 0:
        raise errors.invalid("value_range must be increasing, and nbins a positive scalar")
    if np.isnan(values).any():
        raise errors.invalid("Histogram values must not contain NaN")
    width = (high - low) / int(nbins)
    bins = np.clip((values.ravel().astype(np.float64) - low) / width, 0, nbins - 1)
    return np.bincount(bins.astype(np.intp), minlength=int(nbins)).astype(dtype.numpy)
