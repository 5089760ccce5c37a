"""Ops that rearrange the elements of a sparse tensor, and the checks that all sparse ops share.

A sparse tensor is three inputs: indices [count, rank], values [count] and the dense shape [rank].
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import INDEX, int64
from engine.core.faults import IndexOutOfRange
from engine.core.operation import Operation
from engine.core.registry import ShapeRule
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.arrays.shapes import described_by
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_shape

Sparse = tuple[Array, Array, Array]


def check_form(indices: Array, values: Array, sizes: Array) -> None:
    if values.ndim != 1 or sizes.ndim != 1 or indices.shape != (len(values), len(sizes)):
        forms = ", ".join(shapes.as_brackets(part.shape) for part in (indices, values, sizes))
        raise errors.invalid(
            "A sparse tensor needs indices [count,rank], values [count] and a shape [rank], "
            f"but their shapes are {forms}"
        )


def check_bounds(indices: Array, sizes: Array, operand: int = 0) -> None:
    outside = (indices < 0) | (indices >= sizes)
    if outside.any():
        row, axis = np.argwhere(outside)[0].tolist()
        message = (
            f"indices[{row}] = {shapes.as_brackets(indices[row])} is out of bounds: "
            f"need 0 <= index < {shapes.as_brackets(sizes)}"
        )
        fault = IndexOutOfRange(operand, (row, axis), int(indices[row, axis]), int(sizes[axis]))
        raise fault.attach(errors.invalid(message))


def check_order(indices: Array) -> None:
    """Refuse indices that are not in strictly increasing row-major order."""
    if not indices.size:
        return
    steps = np.diff(indices, axis=0)
    leading = steps[np.arange(len(steps)), (steps != 0).argmax(1)]
    for row in np.flatnonzero(leading <= 0)[:1]:
        problem = "repeated"
        if leading[row]:
            problem = "out of order. Use `tf.sparse.reorder` to create a correctly ordered copy."
        raise errors.invalid(
            f"indices[{row + 1}] = {shapes.as_brackets(indices[row + 1])} is {problem}"
        )


def row_major_order(indices: Array) -> Array:
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def sparse_result(*ranks_from: int) -> ShapeRule:
    """The rule for an op that gives a sparse tensor with the rank of these `indices` inputs."""

    def rule(op: Operation) -> list[Shape]:
        rank = None
        for position in ranks_from:
            rank = shapes.merge_size(rank, shape_rules.with_rank(op.inputs[position], 2)[1])
        count = len(op.outputs) // 3 or 1
        parts: list[Shape] = [(None, rank), (None,), (rank,)]
        return [part for part in parts for _ in range(count)][: len(op.outputs)]

    return rule


SPARSE_OUTPUT = "output_indices:int64 output_values:T output_shape:int64"
SPARSE_INPUT = "input_indices:int64 input_values:T input_shape:int64"


@op(
    "SparseToDense",
    "sparse_indices:Tindices output_shape:Tindices sparse_values:T default_value:T",
    "dense:T",
    attrs={"validate_indices": True},
    types={"Tindices": INDEX},
    shape=described_by(1),
    fresh=True,
)
def sparse_to_dense(
    indices: Array, sizes: Array, values: Array, default: Array, *, validate_indices: bool
) -> Array:
    if indices.ndim > 2 or default.ndim:
        raise errors.invalid(
            "sparse_indices should be at most a matrix, and default_value a scalar"
        )
    rows = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    check_form(rows, values if values.ndim else np.empty(len(rows)), sizes)
    check_bounds(rows, sizes)
    if validate_indices:
        check_order(rows)
    dense = np.full(sizes.tolist(), default, values.dtype)
    if len(rows):
        dense[(*rows.T, ...)] = values
    return dense


def _reorder_shapes(op: Operation) -> list[Shape]:
    return [shape_rules.with_rank(op.inputs[0], 2), shape_rules.with_rank(op.inputs[1], 1)]


@op("SparseReorder", SPARSE_INPUT, "output_indices:int64 output_values:T", shape=_reorder_shapes)
def sparse_reorder(indices: Array, values: Array, sizes: Array) -> tuple[Array, Array]:
    check_form(indices, values, sizes)
    order = row_major_order(indices)
    return indices[order], values[order]


def reshaped_sizes(count: int, wanted: list[int]) -> list[int]:
    """`wanted`, with its -1 worked out for a tensor of `count` elements."""
    if wanted.count(-1) > 1 or min(wanted, default=0) < -1:
        raise ShapeError(f"Sizes must be non-negative, and at most one may be -1, not {wanted}")
    product = abs(math.prod(wanted))
    sizes = [count // max(product, 1) if size == -1 else size for size in wanted]
    if math.prod(sizes) != count or (-1 in wanted and not product):
        raise ShapeError(f"Cannot reshape a SparseTensor with {count} dense values to {wanted}")
    return sizes


def _reshape_shapes(op: Operation) -> list[Shape]:
    (rank,) = shape_rules.with_rank(op.inputs[2], 1)
    return [(shape_rules.with_rank(op.inputs[0], 2)[0], rank), (rank,)]


def _strides(sizes: list[int]) -> Array:
    return np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)


@op(
    "SparseReshape",
    "input_indices:int64 input_shape:int64 new_shape:int64",
    "output_indices:int64 output_shape:int64",
    shape=_reshape_shapes,
)
def sparse_reshape(indices: Array, sizes: Array, wanted: Array) -> tuple[Array, Array]:
    if indices.ndim != 2 or wanted.ndim != 1:
        raise ShapeError("input_indices must be a matrix, and new_shape a vector")
    new_sizes = reshaped_sizes(math.prod(sizes.tolist()), wanted.tolist())
    flat = indices @ _strides(sizes.tolist())
    result = np.array(new_sizes, np.int64)
    return flat[:, None] // _strides(new_sizes) % result, result


@op(
    "SparseConcat",
    "indices:N*int64 values:N*T shapes:N*int64",
    SPARSE_OUTPUT,
    attrs={"concat_dim": int},
    shape=sparse_result(0),
)
def sparse_concat(
    indices: Sequence[Array], values: Sequence[Array], sizes: Sequence[Array], *, concat_dim: int
) -> Sparse:
    for parts in zip(indices, values, sizes):
        check_form(*parts)
    axis = shape_rules.axis_in(concat_dim, len(sizes[0]))
    total, shifted = sizes[0].copy(), [indices[0]]
    for own, part in zip(sizes[1:], indices[1:]):
        if not np.array_equal(np.delete(own, axis), np.delete(total, axis)):
            raise errors.invalid(f"Input shapes must match: {sizes[0].tolist()} and {own.tolist()}")
        shifted.append(part + total * (np.arange(len(total)) == axis))
        total[axis] += own[axis]
    return (*sparse_reorder(np.concatenate(shifted), np.concatenate(values), total), total)


@op(
    "SparseSlice",
    "indices:int64 values:T shape:int64 start:int64 size:int64",
    SPARSE_OUTPUT,
    shape=sparse_result(0),
)
def sparse_slice(indices: Array, values: Array, sizes: Array, start: Array, size: Array) -> Sparse:
    check_form(indices, values, sizes)
    if not start.shape == size.shape == sizes.shape:
        raise errors.invalid(f"Expected start and size to be vectors of length {len(sizes)}")
    moved = indices - start
    inside = ((moved >= 0) & (moved < size)).all(1)
    return moved[inside], values[inside], np.minimum(size, sizes - start).clip(0)


@op(
    "SparseSplit",
    "split_dim:int64 indices:int64 values:T shape:int64",
    "output_indices:num_split*int64 output_values:num_split*T output_shape:num_split*int64",
    attrs={"num_split": int},
    shape=sparse_result(1),
)
def sparse_split(
    split_dim: Array, indices: Array, values: Array, sizes: Array, *, num_split: int
) -> list[Array]:
    axis = shape_rules.axis_in(split_dim.item(), len(sizes))
    if not 1 <= num_split <= sizes[axis]:
        raise errors.invalid(f"num_split should be between 1 and {sizes[axis]}, got {num_split}")
    least, extras = divmod(sizes[axis], num_split)
    start, size, parts = np.zeros_like(sizes), sizes.copy(), []
    for number in range(num_split):
        size[axis] = least + (number < extras)
        parts.append(sparse_slice(indices, values, sizes, start, size))
        start[axis] += size[axis]
    return [array for arrays in zip(*parts) for array in arrays]


def _filled_shapes(op: Operation) -> list[Shape]:
    count, rank = shape_rules.with_rank(op.inputs[0], 2)
    sizes = constant_shape(op.inputs[2])
    return [(None, rank), (None,), (sizes[0] if sizes else None,), (count,)]


@op(
    "SparseFillEmptyRows",
    "indices:int64 values:T dense_shape:int64 default_value:T",
    "output_indices:int64 output_values:T empty_row_indicator:bool reverse_index_map:int64",
    shape=_filled_shapes,
)
def fill_empty_rows(indices: Array, values: Array, sizes: Array, default: Array) -> list[Array]:
    check_form(indices, values, sizes)
    shape_rules.number_in(default, "default_value")
    shape_rules.check_indices(indices[:, :1], sizes[0], 0)
    is_empty = np.ones(sizes[0], bool)
    is_empty[indices[:, 0]] = False
    added = np.zeros((is_empty.sum(), len(sizes)), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, np.full(len(added), default, values.dtype)])
    order = all_indices[:, 0].argsort(kind="stable")
    places = order.argsort()[: len(values)].astype(np.int64)
    return [all_indices[order], all_values[order], is_empty, places]


def _filled_grad_shapes(op: Operation) -> list[Shape]:
    return [shape_rules.with_rank(op.inputs[0], 1), ()]


@op(
    "SparseFillEmptyRowsGrad",
    "reverse_index_map:int64 grad_values:T",
    "d_values:T d_default_value:T",
    shape=_filled_grad_shapes,
)
def fill_empty_rows_grad(places: Array, grad: Array) -> tuple[Array, Array]:
    shape_rules.check_indices(places, len(grad), 0, 1, "reverse_index_map")
    return grad[places], np.delete(grad, places).sum(dtype=grad.dtype)


def _from_ragged_shapes(op: Operation) -> list[Shape]:
    values = op.inputs[-1].sizes
    rank = None if values is None else len(op.inputs) - 1 + len(values)
    return [(None, rank), (None,), (rank,)]


@op(
    "RaggedTensorToSparse",
    "rt_nested_splits:RAGGED_RANK*Tsplits rt_dense_values:T",
    "sparse_indices:int64 sparse_values:T sparse_dense_shape:int64",
    attrs={"Tsplits": int64},
    types={"Tsplits": INDEX},
    shape=_from_ragged_shapes,
)
def ragged_to_sparse(nested_splits: Sequence[Array], values: Array) -> Sparse:
    lengths = [len(splits) - 1 for splits in nested_splits] + [len(values)]
    indices, sizes = np.arange(lengths[0])[:, None], [lengths[0]]
    for splits, total in zip(nested_splits, lengths[1:]):
        if not splits.size or splits[0] or splits[-1] != total:
            raise errors.invalid(f"Ragged splits must run from 0 to the number of values, {total}.")
        widths = np.diff(splits)
        columns = np.arange(total) - splits[:-1].repeat(widths)
        indices = np.column_stack([indices.repeat(widths, 0), columns])
        sizes.append(widths.max(initial=0))
    inner = np.argwhere(np.ones(values.shape[1:], bool))
    indices = np.hstack([indices.repeat(len(inner), 0), np.tile(inner, (len(indices), 1))])
    return indices.astype(np.int64), values.ravel(), np.array([*sizes, *values.shape[1:]], np.int64)
