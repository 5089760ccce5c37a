"""Ops that combine the rows which share a segment id."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import FLOAT, INDEX, NUMBER, REAL, int32
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array, as_bytes, string_array
from engine.ops.declare import op
from engine.ops.math.elementwise import truncated_quotient
from engine.ops.support import floats, shape_rules
from engine.ops.support.constants import constant_int

_BLOCK = 32768  # Elements scattered at a time, so that their indices stay in the cache.
_UFUNCS = {"Sum": np.add, "Prod": np.multiply, "Max": np.fmax, "Min": np.fmin}


def _combined(how: str, rows: Array, ids: Array, count: int, empty: Any) -> Array:
    """Combine the rows of each segment. `ids` are sorted, and lie below `count`."""
    result = np.full((count, *rows.shape[1:]), empty, rows.dtype)
    if not rows.size:
        return result
    starts = np.flatnonzero(np.concatenate(([True], ids[1:] != ids[:-1])))
    totals = _UFUNCS.get(how, np.add).reduceat(rows, starts, 0, rows.dtype)
    if how in ("Max", "Min") and rows.dtype.kind == "f":  # A segment of NaN alone.
        totals[np.isnan(totals)] = -np.inf if how == "Max" else np.inf
    elif how not in _UFUNCS:
        sizes = np.diff(starts, append=len(ids)).reshape(-1, *[1] * (rows.ndim - 1))
        divisor = (sizes if how == "Mean" else np.sqrt(sizes)).astype(rows.dtype)
        is_whole = rows.dtype.kind in "iu"
        totals = truncated_quotient(totals, divisor) if is_whole else totals / divisor
    result[ids[starts]] = totals
    return result


def _sorted_count(ids: Array, rows: int) -> int:
    """The number of segments that sorted ids, one for each row, call for."""
    if ids.shape != (rows,):
        raise ShapeError("segment_ids should be a vector with one id for each row")
    if (ids[1:] < ids[:-1]).any():
        raise errors.invalid("segment ids are not increasing")
    if rows and ids[0] < 0:
        raise errors.invalid("segment ids must be >= 0")
    return int(ids[-1]) + 1 if rows else 0


def _segment_count(tensor: Any) -> int | None:
    count = constant_int(tensor)
    if count is not None and count < 0:
        raise ShapeError(f"Cannot specify a negative value for num_segments: {count}")
    return count


def _sorted_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[1], 1)
    return (None, *shape_rules.ranked(op.inputs[0], 1)[1:])


def _sorted(how: str) -> None:
    def kernel(data: Array, ids: Array) -> Array:
        return _combined(how, data, ids, _sorted_count(ids, len(data)), how == "Prod")

    op(
        f"Segment{how}",
        "data:T segment_ids:Tindices",
        "output:T",
        types={"T": REAL if how in ("Max", "Min") else NUMBER, "Tindices": INDEX},
        shape=_sorted_shape,
        fresh=True,
    )(kernel)


def _unsorted_shape(op: Operation) -> Shape:
    count = _segment_count(op.inputs[2])
    data, ids = shape_rules.ranked(op.inputs[0]), shape_rules.ranked(op.inputs[1])
    shape_rules.ranked(op.inputs[0], len(ids))
    for axis, (size, other) in enumerate(zip(data, ids, strict=False)):
        shapes.merge_size(size, other, ((0, axis), (1, axis)))
    return (count, *data[len(ids) :])


def _identity(how: str, dtype: np.dtype[Any]) -> Any:
    """What an empty unsorted segment holds."""
    if how in ("Sum", "Prod"):
        return how == "Prod"
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if how == "Max" else np.iinfo(dtype).max
    largest = np.nextafter(dtype.type(np.inf), dtype.type(0))
    return -largest if how == "Max" else largest


def _scattered(how: str, rows: Array, ids: Array, count: int) -> Array:
    """Combine the rows of a matrix by unsorted ids. `ufunc.at` is quick on vectors alone."""
    width = rows.shape[1]
    result = np.full(count * width, _identity(how, rows.dtype), rows.dtype)
    if how in ("Max", "Min") and np.isnan(rows).any():
        # Here a NaN takes the place of what came before it, and gives way to the next row.
        pick, by_id = floats.maximum if how == "Max" else floats.minimum, result.reshape(-1, width)
        for row, at in zip(rows, ids):
            by_id[at] = pick(row, by_id[at])
        return result
    step = max(_BLOCK // max(width, 1), 1)
    for start in range(0, len(ids), step):
        places = ids[start : start + step, None].astype(np.intp) * width + np.arange(width)
        _UFUNCS[how].at(result, places.ravel(), rows[start : start + step].ravel())
    return result


def _unsorted(how: str) -> None:
    def kernel(data: Array, ids: Array, num_segments: Array) -> Array:
        count, inner = shape_rules.number_in(num_segments, "num_segments"), data.shape[ids.ndim :]
        if data.shape[: ids.ndim] != ids.shape:
            raise ShapeError("The shape of data must start with the shape of segment_ids")
        shape_rules.check_indices(
            np.maximum(ids, 0) if count else ids[ids >= 0], count, 1, name="segment_ids"
        )
        rows, flat = data.reshape(ids.size, math.prod(inner)), ids.reshape(-1)
        if flat.size and flat.min() < 0:  # A negative id drops its row.
            rows, flat = rows[flat >= 0], flat[flat >= 0]
        combined = _scattered(how, rows, flat, count)
        return combined.reshape(count, *inner)

    op(
        f"UnsortedSegment{how}",
        "data:T segment_ids:Tindices num_segments:Tnumsegments",
        "output:T",
        attrs={"Tnumsegments": int32},
        types={
            "T": REAL if how in ("Max", "Min") else NUMBER,
            "Tindices": INDEX,
            "Tnumsegments": INDEX,
        },
        shape=_unsorted_shape,
        fresh=True,
    )(kernel)


@op(
    "UnsortedSegmentJoin",
    "inputs:string segment_ids:Tindices num_segments:Tnumsegments",
    "output:string",
    attrs={"separator": "", "Tnumsegments": int32},
    shape=_unsorted_shape,
)
def segment_join(texts: Array, ids: Array, num_segments: Array, *, separator: str) -> Array:
    count, inner = shape_rules.number_in(num_segments, "num_segments"), texts.shape[ids.ndim :]
    shape_rules.check_indices(ids, count, 1, name="segment_ids")
    width = math.prod(inner)
    places = np.reshape(ids, (-1, 1)) * width + np.arange(width)
    groups: list[list[bytes]] = [[] for _ in range(count * width)]
    for place, text in zip(places.flat, texts.flat, strict=True):
        groups[place].append(text)
    return string_array(list(map(as_bytes(separator).join, groups))).reshape(count, *inner)


def _sparse_shape(op: Operation) -> Shape:
    data, indices, ids, *count = op.inputs
    sizes = shape_rules.with_rank(indices, 1)[0], shape_rules.with_rank(ids, 1)[0]
    shapes.merge_size(*sizes, ((1, 0), (2, 0)))
    return (_segment_count(count[0]) if count else None, *shape_rules.ranked(data, 1)[1:])


def _sparse(how: str) -> None:
    def kernel(data: Array, indices: Array, ids: Array, num_segments: Array = None) -> Array:
        if indices.ndim != 1:
            raise ShapeError("indices should be a vector")
        count = _sorted_count(ids, len(indices))
        if num_segments is not None:
            if num_segments < count:
                raise errors.invalid("segment ids must be < num_segments")
            count = shape_rules.number_in(num_segments, "num_segments")
        shape_rules.check_indices(indices, len(data), 1, 0)
        return _combined(how, data[indices], ids, count, 0)

    def backward(grad: Array, indices: Array, ids: Array, output_dim0: Array) -> Array:
        if indices.shape != ids.shape or ids.ndim != 1:
            raise ShapeError("segment_ids and indices should be vectors of the same size")
        shape_rules.check_indices(ids, len(grad), 2, 0, "segment_ids")
        shape_rules.check_indices(indices, output_dim0.item(), 1)
        sizes = np.bincount(ids)[ids].reshape(-1, *[1] * (grad.ndim - 1))
        rows = grad[ids] / (sizes ** {"Sum": 0, "Mean": 1, "SqrtN": 0.5}[how]).astype(grad.dtype)
        order = indices.argsort(kind="stable")
        return _combined("Sum", rows[order], indices[order], output_dim0.item(), 0)

    for suffix, last, function in (
        ("", "", kernel),
        ("WithNumSegments", "num_segments:Tnumsegments", kernel),
        ("Grad", "output_dim0:int32", backward),
    ):
        index_attrs = ["Tidx", "Tsegmentids", *["Tnumsegments"] * (suffix == "WithNumSegments")]
        first = "grad" if suffix == "Grad" else "data"
        op(
            f"SparseSegment{how}{suffix}",
            f"{first}:T indices:Tidx segment_ids:Tsegmentids {last}",
            "output:T",
            attrs=dict.fromkeys(index_attrs, int32),
            types={"T": REAL if how == "Sum" else FLOAT, **dict.fromkeys(index_attrs, INDEX)},
            shape=_sparse_shape,
            fresh=True,
        )(function)

    @op(
        f"SparseSegment{how}GradV2",
        "grad:T indices:Tidx segment_ids:Tsegmentids dense_output_dim0:int32",
        "output:T sorted_unique_indices:Tidx",
        attrs={"Tidx": int32, "Tsegmentids": int32},
        shape=lambda op: [(None, *shape_rules.ranked(op.inputs[0], 1)[1:]), (None,)],
    )
    def touched_rows(grad: Array, indices: Array, ids: Array, count: Array) -> tuple[Array, Array]:
        shape_rules.check_indices(indices, count.item(), 1)
        rows, places = np.unique(indices, return_inverse=True)
        return backward(grad, places, ids, np.int32(len(rows))), rows


for _how in _UFUNCS:
    _sorted(_how)
    _unsorted(_how)
_sorted("Mean")
for _how in ("Sum", "Mean", "SqrtN"):
    _sparse(_how)
