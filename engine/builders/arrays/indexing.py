"""Builders that pick elements out of a tensor or put them in, and `tensor[key]`."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.builders.variables import assignments
from engine.core import dtypes, shapes
from engine.core.dtypes import as_dtype, int32
from engine.core.faults import DTypeNotAllowed
from engine.core.operation import Tensor, TensorLike
from engine.core.tensor_shape import Dimension, TensorShape


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


class ListDiff(NamedTuple):
    out: Tensor
    idx: Tensor


def slice(input_: Operand, begin: Operand, size: Operand, name: str | None = None) -> Tensor:
    """Cut out a block that starts at `begin` and has `size` elements along each axis.

    `size` holds lengths, not ends, and -1 means the rest of the axis. The rank stays the same.
    """
    return apply("Slice", input_, begin, size, name=name)


def strided_slice(
    input_: Operand,
    begin: Operand,
    end: Operand,
    strides: Operand = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """With `var`, the result has an `assign` method that writes to that slice of the variable."""
    masks = {
        "begin_mask": begin_mask,
        "end_mask": end_mask,
        "ellipsis_mask": ellipsis_mask,
        "new_axis_mask": new_axis_mask,
        "shrink_axis_mask": shrink_axis_mask,
    }
    if strides is None:
        strides = arrays.ones_like(begin)
    result = apply("StridedSlice", input_, begin, end, strides, name=name, **masks)
    if var is not None:
        result.assign = functools.partial(assignments.assign_slice, var, result.op)  # type: ignore[attr-defined]
    return result


def _checked_index(index: Any) -> Any:
    if isinstance(index, (int, np.integer, Dimension)):
        return int(index)
    if isinstance(index, (TensorLike, np.ndarray)):
        dtype, sizes = as_dtype(index.dtype), TensorShape(index.shape).sizes  # type: ignore[union-attr]
        if dtype.base_dtype in dtypes.INDEX and not sizes:
            return index if isinstance(index, TensorLike) else int(index)
    error = TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
        f"tf.int32/tf.int64 tensors are valid indices, got {index!r}"
    )
    if isinstance(index, Tensor) and index.dtype.base_dtype not in dtypes.INDEX:
        raise DTypeNotAllowed("a slice", "", "index", index, dtypes.INDEX).attach(error)
    raise error


def _is_mask(key: Any) -> bool:
    if isinstance(key, (TensorLike, np.ndarray)):
        return as_dtype(key.dtype).is_bool  # type: ignore[union-attr]
    return False


def _bound_vectors(*vectors: list[Any]) -> list[Tensor]:
    """Begin, end and strides in one dtype, which is int64 if any entry needs that."""
    is_wide = any(
        abs(entry) >= 2**31 if type(entry) is int else entry.dtype.base_dtype is dtypes.int64
        for vector in vectors
        for entry in vector
    )
    dtype = dtypes.int64 if is_wide else int32
    return [
        convert_to_tensor(
            [e if type(e) is int else arrays.as_type(e.as_tensor(), dtype) for e in vector],
            dtype,
            "stack",
        )
        for vector in vectors
    ]


def getitem(tensor: Operand, key: Any) -> Tensor:
    """`tensor[key]`, with NumPy's basic indexing or a boolean mask."""
    if _is_mask(key):
        return boolean_mask(tensor, key)
    begin, end, strides = [], [], []
    from_start = to_end = ellipsis = new_axis = shrink = 0
    for position, entry in enumerate(key if isinstance(key, (list, tuple)) else (key,)):
        bit = 1 << position
        start, stop, step = 0, 0, 1
        if isinstance(entry, builtins.slice):
            from_start |= bit * (entry.start is None)
            to_end |= bit * (entry.stop is None)
            start = 0 if entry.start is None else _checked_index(entry.start)
            stop = 0 if entry.stop is None else _checked_index(entry.stop)
            step = 1 if entry.step is None else _checked_index(entry.step)
        elif entry is ...:
            ellipsis |= bit
        elif entry is None:
            new_axis |= bit
        else:
            shrink |= bit
            start = _checked_index(entry)
            stop = start + 1
        begin.append(start)
        end.append(stop)
        strides.append(step)
    with name_scope(None, "strided_slice", [tensor, *begin, *end, *strides]) as scope:
        starts, stops, steps = _bound_vectors(begin, end, strides)
        masks = (from_start, to_end, ellipsis, new_axis, shrink)
        var = tensor if hasattr(tensor, "read_value") else None
        return strided_slice(tensor, starts, stops, steps, *masks, var=var, name=scope)


def gather(
    params: Operand,
    indices: Operand,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Operand = None,
    batch_dims: int = 0,
) -> Tensor:
    """Slices of `params`. Indices are always validated, as they are on TensorFlow's CPU."""
    if axis is None and batch_dims < 0:
        indices = convert_to_tensor(indices)
        axis = batch_dims + len(indices.shape)
    elif axis is None:
        axis = batch_dims
    is_plain = type(axis) is int and not axis and not batch_dims
    if is_plain and assignments.is_resource_variable(params):
        return convert_to_tensor(params.sparse_read(indices, name=name))
    return apply("GatherV2", params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: Operand, indices: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if indices.sizes is None:
            raise ValueError("batch_gather does not allow indices with unknown shape.")
        return gather(params, indices, batch_dims=indices.rank - 1)


def batch_indices(indices: Tensor, batch_dims: int) -> Tensor:
    """N-d indices, with each one's own position along the first axes put in front of it."""
    dtype = indices.dtype.base_dtype
    sizes = arrays.shape(indices, out_type=dtype)
    column = arrays.concat([sizes[:-1], np.ones(1, dtype.numpy)], 0)
    coordinates = []
    for axis in range(batch_dims):
        steps = apply("Range", np.zeros((), dtype.numpy), sizes[axis], 1)
        upright = arrays.reshape(steps, [-1] + [1] * (len(indices.shape) - axis - 1))
        coordinates.append(arrays.broadcast_to(upright, column))
    return arrays.concat([*coordinates, indices], -1)


def gather_nd(
    params: Operand, indices: Operand, name: str | None = None, batch_dims: int = 0
) -> Tensor:
    """Pick elements or slices of `params` by the coordinates in the last axis of `indices`.

    Indices of shape [..., k] give `indices.shape[:-1] + params.shape[k:]`. A negative or too large
    coordinate fails the run.
    """
    if not batch_dims:
        return apply("GatherNd", params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if not 0 < batch_dims < len(indices.shape):
            raise ValueError(f"batch_dims = {batch_dims} must be less than rank(indices)")
        return apply("GatherNd", params, batch_indices(indices, batch_dims))


def boolean_mask(
    tensor: Operand, mask: Operand, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor = convert_to_tensor(tensor, name="tensor")
        mask = convert_to_tensor(mask, name="mask")
        if mask.sizes is None:
            raise ValueError(
                "Number of mask dimensions must be specified, even if some dimensions are None.  "
                "E.g. shape=[None] is ok, but shape=None is not."
            )
        if not mask.sizes:
            raise ValueError("mask cannot be scalar.")
        start = axis or 0
        if start < 0:
            start += len(tensor.shape)
        stop = start + mask.rank
        tensor.shape[start:stop].assert_is_compatible_with(mask.shape)
        sizes = arrays.shape(tensor)
        masked = apply("Prod", sizes[start:stop], [0], keep_dims=True)
        rows = arrays.reshape(tensor, arrays.concat([sizes[:start], masked, sizes[stop:]], 0))
        if tensor.sizes is not None:
            count = shapes.element_count(tensor.sizes[start:stop])
            rows.set_shape((*tensor.sizes[:start], count, *tensor.sizes[stop:]))
        kept = arrays.squeeze(arrays.where(arrays.reshape(mask, [-1])), [1])
        return gather(rows, kept, axis=start)


def repeat(
    input: Operand, repeats: Operand, axis: int | None = None, name: str | None = None
) -> Tensor:
    with name_scope(name, "Repeat", [input, repeats]):
        if axis is None:
            input, axis = arrays.reshape(input, [-1]), 0
        counts = arrays.broadcast_to(repeats, [arrays.shape(input)[axis]])
        return gather(input, arrays.where(arrays.sequence_mask(counts))[:, 0], axis=axis)


def one_hot(
    indices: Operand,
    depth: Operand,
    on_value: Operand = None,
    off_value: Operand = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """Turn integer `indices` into vectors of length `depth`, on a new last axis by default.

    The result is float32 unless `dtype`, `on_value` or `off_value` says otherwise. An index outside
    `[0, depth)` is no error: its vector is all `off_value`.
    """
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        given = {
            label: convert_to_tensor(value, name=label, preferred_dtype=dtype)
            for label, value in (("on_value", on_value), ("off_value", off_value))
            if value is not None
        }
        if dtype is None:
            dtype = next((value.dtype.base_dtype for value in given.values()), dtypes.float32)
        dtype = as_dtype(dtype)
        for label, value in given.items():
            if value.dtype.base_dtype is not dtype:
                raise TypeError(f"dtype {value.dtype} of {label} does not match dtype {dtype}")
        for label, default in (("on_value", 1), ("off_value", 0)):
            if label not in given:
                given[label] = convert_to_tensor(np.array(default), dtype, label)
        on, off = given["on_value"], given["off_value"]
        return apply("OneHot", indices, depth, on, off, axis=axis, name=scope)


def scatter_nd(
    indices: Operand, updates: Operand, shape: Operand, name: str | None = None
) -> Tensor:
    return apply("ScatterNd", indices, updates, shape, name=name)


def tensor_scatter_nd_update(
    tensor: Operand, indices: Operand, updates: Operand, name: str | None = None
) -> Tensor:
    return apply("TensorScatterUpdate", tensor, indices, updates, name=name)


def tensor_scatter_nd_add(
    tensor: Operand, indices: Operand, updates: Operand, name: str | None = None
) -> Tensor:
    return apply("TensorScatterAdd", tensor, indices, updates, name=name)


def tensor_scatter_nd_sub(
    tensor: Operand, indices: Operand, updates: Operand, name: str | None = None
) -> Tensor:
    return apply("TensorScatterSub", tensor, indices, updates, name=name)


def dynamic_partition(
    data: Operand, partitions: Operand, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    op = add_op("DynamicPartition", data, partitions, num_partitions=num_partitions, name=name)
    return list(op.outputs)


def dynamic_stitch(
    indices: Sequence[Operand], data: Sequence[Operand], name: str | None = None
) -> Tensor:
    return apply("DynamicStitch", indices, data, name=name)


def unique(x: Operand, out_idx: Any = int32, name: str | None = None) -> Unique:
    return Unique(*add_op("Unique", x, out_idx=out_idx, name=name).outputs)


def unique_with_counts(x: Operand, out_idx: Any = int32, name: str | None = None) -> Any:
    return UniqueWithCounts(*add_op("UniqueWithCounts", x, out_idx=out_idx, name=name).outputs)


def setdiff1d(
    x: Operand, y: Operand, index_dtype: Any = int32, name: str | None = None
) -> ListDiff:
    return ListDiff(*add_op("ListDiff", x, y, out_idx=index_dtype, name=name).outputs)
