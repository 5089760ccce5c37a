"""Ops that gather or scatter by a tensor of indices, and those that find such indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import INDEX, DType, int32, int64
from engine.core.faults import IndexOutOfRange
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError, Sizes
from engine.core.values import Array, zeros
from engine.ops.arrays.shapes import inserted, replaced
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int, constant_shape, constant_value

_INDICES = {"Tindices": (*INDEX, dtypes.int16)}


# Gathering


def _gather_axes(rank: int, indices_rank: int, axis: int, batch_dims: int) -> tuple[int, int]:
    if not rank:
        raise ShapeError("Shape must be at least rank 1 but is rank 0")
    axis = shape_rules.axis_in(axis, rank)
    batch = batch_dims + indices_rank if batch_dims < 0 else batch_dims
    if not 0 <= batch <= min(axis, indices_rank):
        raise ShapeError(
            f"batch_dims ({batch_dims}) must be less than or equal to axis ({axis}) "
            f"and to the rank of indices ({indices_rank})."
        )
    return axis, batch


def _gather_shape(op: Operation) -> Shape:
    params, indices = shape_rules.ranked(op.inputs[0], 1), shape_rules.ranked(op.inputs[1])
    axis = constant_int(op.inputs[2]) if op.type == "GatherV2" else 0
    batch = op.attrs.get("batch_dims", 0)
    if axis is None:
        return (None,) * (len(params) - 1 + len(indices[batch:]))
    axis, batch = _gather_axes(len(params), len(indices), axis, batch)
    return replaced(params, axis, *indices[batch:])


def take(params: Array, indices: Array, axis: int = 0, batch_dims: int = 0) -> Array:
    """GatherV2's work, for an op whose first two inputs are the params and the indices."""
    if axis or batch_dims or not params.ndim:
        axis, batch_dims = _gather_axes(params.ndim, indices.ndim, axis, batch_dims)
    limit = params.shape[axis]
    if not indices.ndim and 0 <= (index := int(indices)) < limit:
        return params[(*[slice(None)] * axis, index, ...)].copy()
    # A few indices are checked more quickly in Python than by NumPy's reductions.
    few = indices.ravel().tolist() if indices.size <= 32 else None
    if not few or min(few) < 0 or max(few) >= limit:
        shape_rules.check_indices(indices, limit, 1, 0)
    if not batch_dims:
        return params.take(indices, axis)
    batch = params.shape[:batch_dims]
    if batch != indices.shape[:batch_dims]:
        raise ShapeError(f"params and indices must have the same first {batch_dims} sizes")
    count, inner = math.prod(batch), indices.shape[batch_dims:]
    rows = params.reshape(count, math.prod(params.shape[batch_dims:axis]), *params.shape[axis:])
    picked = rows[np.arange(count)[:, None], :, indices.reshape(count, math.prod(inner))]
    return picked.swapaxes(1, 2).reshape(replaced(params.shape, axis, *inner))


@op(
    "Gather",
    "params:Tparams indices:Tindices",
    "output:Tparams",
    attrs={"validate_indices": True},
    types=_INDICES,
    shape=_gather_shape,
    fresh=True,
)
def gather(params: Array, indices: Array) -> Array:
    return take(params, indices)


@op(
    "GatherV2",
    "params:Tparams indices:Tindices axis:Taxis",
    "output:Tparams",
    attrs={"batch_dims": 0},
    types={**_INDICES, "Taxis": INDEX},
    shape=_gather_shape,
    fresh=True,
)
def gather_v2(params: Array, indices: Array, axis: Array, *, batch_dims: int) -> Array:
    return take(params, indices, shape_rules.number_in(axis, "axis"), batch_dims)


def _depth_of(indices: Sizes, rank: int) -> int | None:
    """How many axes each index of a GatherNd or ScatterNd addresses."""
    if not indices:
        raise ShapeError("Shape must be at least rank 1 but is rank 0")
    if indices[-1] is not None and indices[-1] > rank:
        raise ShapeError(
            f"indices.shape[-1] must be <= params.rank, but saw {indices[-1]} and rank {rank}"
        )
    return indices[-1]


def flat_positions(
    indices: Array, sizes: tuple[int, ...], operand: int, table: int | None = None
) -> Array:
    """Each N-d index as one row number, among the leading axes of `sizes` taken together."""
    depth = _depth_of(indices.shape, len(sizes))
    leading = sizes[:depth]
    rows = indices.reshape(math.prod(indices.shape[:-1]), depth)
    if not rows.size:
        return np.zeros(len(rows), np.intp)
    try:
        return np.ravel_multi_index(tuple(rows.T), leading)
    except ValueError:
        position = tuple(np.argwhere((indices < 0) | (indices >= leading))[0].tolist())
    at = position[:-1]
    message = (
        f"indices{shapes.as_brackets(at) if at else ''} = {indices[at].tolist()} does not index "
        f"into param shape {shapes.as_brackets(sizes)}"
    )
    fault = IndexOutOfRange(operand, position, int(indices[position]), leading[position[-1]], table)
    raise fault.attach(errors.invalid(message))


def _as_rows(tensor: Array, depth: int) -> Array:
    return tensor.reshape(math.prod(tensor.shape[:depth]), *tensor.shape[depth:])


def _gather_nd_shape(op: Operation) -> Shape:
    params, indices = shape_rules.ranked(op.inputs[0], 1), shape_rules.ranked(op.inputs[1])
    depth = _depth_of(indices, len(params))
    return None if depth is None else (*indices[:-1], *params[depth:])


def _check_policy(bad_indices_policy: str) -> None:
    if bad_indices_policy == "IGNORE":
        raise errors.unsupported('bad_indices_policy="IGNORE"')


@op(
    "GatherNd",
    "params:Tparams indices:Tindices",
    "output:Tparams",
    types=_INDICES,
    shape=_gather_nd_shape,
    fresh=True,
)
def gather_nd(params: Array, indices: Array, *, bad_indices_policy: str = "") -> Array:
    _check_policy(bad_indices_policy)
    if not params.ndim:
        raise ShapeError("params must be at least a vector")
    positions = flat_positions(indices, params.shape, 1, 0)
    depth = indices.shape[-1]
    picked = _as_rows(params, depth).take(positions, 0)
    return picked.reshape(indices.shape[:-1] + params.shape[depth:])


# Scattering


def _check_updates(sizes: Shape, indices: Shape, updates: Shape) -> None:
    if sizes is None or indices is None or updates is None:
        return
    if len(indices) == 1 and not shapes.compatible(updates, sizes[indices[0] or 0 :]):
        indices = (indices[0], 1) if indices[0] is not None else (None,)  # It may list rows.
    depth = _depth_of(indices, len(sizes))
    if depth is not None and not shapes.compatible(updates, (*indices[:-1], *sizes[depth:])):
        raise ShapeError(
            "Must have updates.shape = indices.shape[:-1] + shape[indices.shape[-1]:], but got "
            f"updates {shapes.as_brackets(updates)}, indices {shapes.as_brackets(indices)} "
            f"and shape {shapes.as_brackets(sizes)}"
        )


def scatter_into(
    target: Array, indices: Array, updates: Array, combine: np.ufunc | None, operand: int = 1
) -> Array:
    """Change a C-ordered array in place at N-d indices. Without `combine`, the last update wins."""
    if not indices.size and not updates.size:
        return target
    _check_updates(target.shape, indices.shape, updates.shape)
    if indices.ndim == 1 and updates.shape != target.shape[indices.size :]:
        indices = indices[:, None]
    positions = flat_positions(indices, target.shape, operand, 0 if operand else None)
    rows = _as_rows(target, indices.shape[-1])
    updates = updates.reshape(len(positions), *rows.shape[1:])
    if combine is None:
        rows[positions] = updates
    else:
        # ufunc.at has a quick loop for vectors alone.
        width = math.prod(rows.shape[1:])
        elements = positions[:, None] * width + np.arange(width)
        combine.at(rows.reshape(-1), elements.reshape(-1), updates.reshape(-1))
    return target


def _scatter_nd_shape(op: Operation) -> Shape:
    indices, updates, target = op.inputs
    shape_rules.with_rank(target, 1)
    sizes = constant_shape(target)
    if 0 not in (updates.sizes or ()):
        _check_updates(sizes, indices.sizes, updates.sizes)
    return sizes


@op(
    "ScatterNd",
    "indices:Tindices updates:T shape:Tindices",
    "output:T",
    types=_INDICES,
    shape=_scatter_nd_shape,
    fresh=True,
)
def scatter_nd(
    indices: Array, updates: Array, shape: Array, *, bad_indices_policy: str = ""
) -> Array:
    _check_policy(bad_indices_policy)
    return scatter_into(zeros(shape.tolist(), updates.dtype), indices, updates, np.add, 0)


def _tensor_scatter_shape(op: Operation) -> Shape:
    tensor, indices, updates = op.inputs
    if 0 not in (updates.sizes or ()):
        _check_updates(tensor.sizes, indices.sizes, updates.sizes)
    return tensor.sizes


def _tensor_scatter(name: str, combine: np.ufunc | None, first: str = "tensor") -> None:
    inputs = f"{first}:T indices:Tindices updates:T"

    @op(name, inputs, "output:T", types=_INDICES, shape=_tensor_scatter_shape, fresh=True)
    def kernel(
        tensor: Array, indices: Array, updates: Array, *, bad_indices_policy: str = ""
    ) -> Array:
        _check_policy(bad_indices_policy)
        return scatter_into(np.array(tensor, order="C"), indices, updates, combine)


_tensor_scatter("TensorScatterUpdate", None)
_tensor_scatter("TensorScatterAdd", np.add)
_tensor_scatter("TensorScatterSub", np.subtract)
_tensor_scatter("TensorScatterMin", np.minimum)
_tensor_scatter("TensorScatterMax", np.maximum)
_tensor_scatter("ScatterNdNonAliasingAdd", np.add, "input")


def _one_hot_shape(op: Operation) -> Shape:
    for scalar in op.inputs[1:]:
        shape_rules.with_rank(scalar, 0)
    depth = constant_int(op.inputs[1])
    if depth is not None and depth < 0:
        raise ShapeError(f"Dimension size must be non-negative, but depth is {depth}")
    return inserted(shape_rules.ranked(op.inputs[0]), op.attrs["axis"], depth)


@op(
    "OneHot",
    "indices:TI depth:int32 on_value:T off_value:T",
    "output:T",
    attrs={"axis": -1, "TI": int64},
    types={"TI": (*INDEX, dtypes.uint8, dtypes.int8)},
    shape=_one_hot_shape,
    fresh=True,
)
def one_hot(indices: Array, depth: Array, on_value: Array, off_value: Array, *, axis: int) -> Array:
    if depth.ndim or on_value.ndim or off_value.ndim:
        raise ShapeError("depth, on_value and off_value must be scalars")
    flat, width = indices.reshape(-1), int(depth)
    rows = np.empty((flat.size, width), on_value.dtype)
    rows[...] = off_value
    # Unlike Gather, an index out of range is no error: its row is all `off_value`.
    (hits,) = ((flat >= 0) & (flat < width)).nonzero()
    rows[hits, flat[hits]] = on_value
    result = rows.reshape(*indices.shape, width)
    return result if axis == -1 else np.moveaxis(result, -1, axis)


def _partition_shape(op: Operation) -> Shape:
    data, partitions = shape_rules.ranked(op.inputs[0]), shape_rules.ranked(op.inputs[1])
    shapes.merge(data[: len(partitions)], partitions)
    return (None, *data[len(partitions) :])


@op(
    "DynamicPartition",
    "data:T partitions:int32",
    "outputs:num_partitions*T",
    attrs={"num_partitions": int},
    shape=_partition_shape,
    fresh=True,
)
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    if data.shape[: partitions.ndim] != partitions.shape:
        raise ShapeError("data.shape must start with partitions.shape")
    shape_rules.check_indices(partitions, num_partitions, 1, name="partitions")
    return [data[partitions == part] for part in range(num_partitions)]


def _stitch_shape(op: Operation) -> Shape:
    count = len(op.inputs) // 2
    row: Shape = None
    for indices, data in zip(op.inputs[:count], op.inputs[count:]):
        if indices.sizes is not None and data.sizes is not None:
            shapes.merge(data.sizes[: indices.rank], indices.sizes)
            row = shapes.merge(row, data.sizes[indices.rank :])
    if row is None:
        return None
    known = [value for tensor in op.inputs[:count] if (value := constant_value(tensor)) is not None]
    return (_stitched_length(known) if len(known) == count else None, *row)


def _stitched_length(indices: Sequence[Array]) -> int:
    return max([-1, *(int(part.max()) for part in indices if part.size)]) + 1


@op(
    "DynamicStitch ParallelDynamicStitch",
    "indices:N*int32 data:N*T",
    "merged:T",
    shape=_stitch_shape,
    fresh=True,
)
def dynamic_stitch(indices: Sequence[Array], data: Sequence[Array]) -> Array:
    row = data[0].shape[indices[0].ndim :]
    merged = zeros((_stitched_length(indices), *row), data[0].dtype)
    for operand, (where, rows) in enumerate(zip(indices, data)):
        if rows.shape != where.shape + row:
            raise ShapeError(f"data[{operand}].shape does not fit indices[{operand}].shape")
        shape_rules.check_indices(where, len(merged), operand)
        merged[where, ...] = rows
    return merged


# Finding


def _where_shape(op: Operation) -> Shape:
    return (None, op.inputs[0].rank)


@op("Where", "input:T", "index:int64", attrs={"T": dtypes.bool_}, shape=_where_shape)
def where(condition: Array) -> Array:
    return np.argwhere(condition).astype(np.int64, order="C")


def _first_appearances(x: Array, axis: int) -> tuple[Array, Array]:
    """Where each distinct slice first occurs, in that order, and each slice's number among them."""
    if x.ndim == 1 and not x.dtype.hasobject:
        _, first, inverse = np.unique(x, True, True, equal_nan=False)
        order = first.argsort()
        return first[order], order.argsort()[inverse]
    slices = np.moveaxis(x, axis, 0).reshape(x.shape[axis], math.prod(replaced(x.shape, axis)))  # type: ignore[arg-type]
    numbers: dict[tuple[Any, ...], int] = {}
    inverse = np.array([numbers.setdefault(tuple(s), len(numbers)) for s in slices.tolist()], int)
    return np.unique(inverse, True)[1], inverse


def _unique_shapes(op: Operation) -> list[Shape]:
    x = op.inputs[0]
    axes = constant_value(op.inputs[1]) if len(op.inputs) > 1 else np.empty(0)
    result: list[Shape] = [None, (None,), (None,)]
    if axes is not None and not axes.size:
        result[:2] = (None,), shape_rules.with_rank(x, 1)
    elif axes is not None and x.sizes is not None:
        axis = shape_rules.axis_in(int(axes.flat[0]), len(x.sizes))
        result[:2] = replaced(x.sizes, axis, None), (x.sizes[axis],)
    return result[: len(op.outputs)]


def _unique(x: Array, axes: Array = None, *, out_idx: DType, op: Operation) -> list[Array]:
    if axes is not None and axes.size:
        axis = shape_rules.axis_in(axes.item(), x.ndim)
    elif x.ndim != 1:
        raise errors.invalid("unique expects a 1D vector.")
    else:
        axis = 0
    first, numbers = _first_appearances(x, axis)
    outputs = [x.take(first, axis), numbers.astype(out_idx.numpy)]
    if len(op.outputs) > 2:
        outputs.append(np.bincount(numbers).astype(out_idx.numpy))
    return outputs


for _name, _counts in (("Unique", ""), ("UniqueWithCounts", " count:out_idx")):
    _outputs = f"y:T idx:out_idx{_counts}"
    op(_name, "x:T", _outputs, attrs={"out_idx": int32}, shape=_unique_shapes)(_unique)
    op(
        f"{_name}V2",
        "x:T axis:Taxis",
        _outputs,
        attrs={"out_idx": int32, "Taxis": int64},
        types={"Taxis": INDEX},
        shape=_unique_shapes,
    )(_unique)


@op("ListDiff", "x:T y:T", "out:T idx:out_idx", attrs={"out_idx": int32}, shape=shape_rules.vector)
def list_diff(x: Array, y: Array, *, out_idx: DType) -> tuple[Array, Array]:
    if x.ndim != 1 or y.ndim != 1:
        raise errors.invalid(f"{'x' if x.ndim != 1 else 'y'} should be a 1D vector.")
    excluded = set(y.tolist())
    kept = np.array([at for at, item in enumerate(x.tolist()) if item not in excluded], np.intp)
    return x[kept], kept.astype(out_idx.numpy)
