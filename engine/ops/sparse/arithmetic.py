"""Arithmetic on sparse tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import FLOAT, INDEX, NUMBER, REAL, int64
from engine.core.operation import Operation
from engine.core.registry import Kernel, ShapeRule
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.math.elementwise import quotient
from engine.ops.sparse.layout import (
    SPARSE_INPUT,
    SPARSE_OUTPUT,
    Sparse,
    check_bounds,
    check_form,
    row_major_order,
    sparse_result,
)
from engine.ops.support import floats, shape_rules
from engine.ops.support.constants import constant_shape

_NUMBERS = {"T": NUMBER}
_BLOCK = 1 << 16  # This many values are gathered at a time, so that they stay in the cache.


def _values_like(*positions: int) -> ShapeRule:
    """One vector for each of these `indices` inputs, with an element for each index."""
    return lambda op: [shape_rules.with_rank(op.inputs[position], 2)[:1] for position in positions]


def _grouped(keys: Array) -> tuple[Array, Array]:
    """The distinct rows of an index matrix in row-major order, and each row's number among them."""
    order = row_major_order(keys)
    ordered = keys[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    numbers = np.empty(len(keys), np.intp)
    numbers[order] = is_new.cumsum() - 1
    return ordered[is_new], numbers


def _combined(ufunc: np.ufunc, values: Array, numbers: Array, count: int) -> Array:
    """The sum or the maximum of each group. No group is empty."""
    result = np.zeros(count, values.dtype)
    if ufunc is np.fmax:
        result[numbers] = values
    ufunc.at(result, numbers, values)
    return result


def _matmul_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[0], 2)
    shape_rules.with_rank(op.inputs[1], 1)
    a = shapes.merge(constant_shape(op.inputs[2]), (None, None)) or ()
    b = shape_rules.with_rank(op.inputs[3], 2)
    flip_a, flip_b = int(op.attrs["adjoint_a"]), int(op.attrs["adjoint_b"])
    shapes.merge_size(a[1 - flip_a], b[flip_b], [(3, flip_b)])
    return (a[flip_a], b[1 - flip_b])


@op(
    "SparseTensorDenseMatMul",
    "a_indices:Tindices a_values:T a_shape:int64 b:T",
    "product:T",
    attrs={"adjoint_a": False, "adjoint_b": False, "Tindices": int64},
    types={**_NUMBERS, "Tindices": INDEX},
    shape=_matmul_shape,
)
def sparse_dense_matmul(
    indices: Array, values: Array, sizes: Array, b: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    check_form(indices, values, sizes)
    (rows, columns), (height, inner) = np.ascontiguousarray(indices.T), sizes.tolist()
    if values.size and (indices.min() < 0 or rows.max() >= height or columns.max() >= inner):
        check_bounds(indices, sizes)
    if adjoint_a:
        rows, columns, height, inner, values = columns, rows, inner, height, values.conj()
    if adjoint_b:
        b = b.conj().T
    if b.ndim != 2 or len(b) != inner:
        raise ShapeError(f"Cannot multiply A and B: inner dimensions {inner} and {len(b)} differ")
    width = b.shape[1]
    # A dense product does about 40 times as many multiplications in the same time. It must
    # not be used where a missing element would meet an infinity.
    is_dense = height * inner * (40 + width) < 40 * values.size * width
    if is_dense and b.dtype.char in "fd" and np.isfinite(b).all():
        a = np.zeros(height * inner, b.dtype)
        np.add.at(a, rows * np.intp(inner) + columns, values)
        return a.reshape(height, inner) @ b
    return _sum_products(rows, columns, values, b, height)


def _sum_products(rows: Array, columns: Array, values: Array, b: Array, height: int) -> Array:
    """Rows with equally many elements make one batched matmul, and there are few such counts."""
    width = b.shape[1]
    product = np.zeros((height, width), b.dtype)
    if not values.size or not width:
        return product
    if (rows[1:] < rows[:-1]).any():
        # NumPy sorts 16-bit keys by radix, in linear time.
        order = (rows.astype(np.uint16) if height <= 1 << 16 else rows).argsort(kind="stable")
        columns, values = columns[order], values[order]
    b, lengths = np.ascontiguousarray(b), np.bincount(rows)
    starts = lengths.cumsum() - lengths
    for length in np.flatnonzero(np.bincount(lengths)[1:]) + 1:
        alike = np.flatnonzero(lengths == length)
        step = max(_BLOCK // (length * width), 1)
        for first in range(0, len(alike), step):
            block = alike[first : first + step]
            elements = starts[block, None] + np.arange(length)
            product[block] = (values[elements][:, None] @ b.take(columns[elements], 0))[:, 0]
    return product


@op(
    "SparseTensorDenseAdd",
    "a_indices:Tindices a_values:T a_shape:Tindices b:T",
    "output:T",
    types={**_NUMBERS, "Tindices": INDEX},
    shape=shape_rules.like_input(3),
    fresh=True,
)
def sparse_dense_add(indices: Array, values: Array, sizes: Array, b: Array) -> Array:
    check_form(indices, values, sizes)
    if tuple(sizes.tolist()) != b.shape:
        raise ShapeError(f"Sparse shape {sizes.tolist()} does not equal {list(b.shape)}")
    check_bounds(indices, sizes)
    total = np.array(b)
    np.add.at(total, tuple(indices.T), values)
    return total


def _with_dense(name: str, combine: Kernel) -> None:
    inputs = "sp_indices:int64 sp_values:T sp_shape:int64 dense:T"

    @op(name, inputs, "output:T", types=_NUMBERS, shape=_values_like(0), fresh=True)
    def kernel(indices: Array, values: Array, sizes: Array, dense: Array) -> Array:
        check_form(indices, values, sizes)
        check_bounds(indices, sizes)
        return combine(values, np.broadcast_to(dense, sizes.tolist())[tuple(indices.T)])


_with_dense("SparseDenseCwiseAdd", np.add)
_with_dense("SparseDenseCwiseMul", np.multiply)
_with_dense("SparseDenseCwiseDiv", quotient)

_PAIR = "a_indices:int64 a_values:T a_shape:int64 b_indices:int64 b_values:T b_shape:int64"


def _aligned(a: Sparse, b: Sparse) -> tuple[Array, Array, Array]:
    """The indices that either has, and the values of each there."""
    check_form(*a)
    check_form(*b)
    if not np.array_equal(a[2], b[2]):
        raise errors.invalid(f"Operands' shapes do not match: {a[2].tolist()} and {b[2].tolist()}")
    indices, numbers = _grouped(np.concatenate([a[0], b[0]]))
    split = len(a[0])
    return (
        indices,
        _combined(np.add, a[1], numbers[:split], len(indices)),
        _combined(np.add, b[1], numbers[split:], len(indices)),
    )


@op(
    "SparseAdd",
    f"{_PAIR} thresh:Treal",
    "sum_indices:int64 sum_values:T sum_shape:int64",
    types={**_NUMBERS, "Treal": REAL},
    shape=sparse_result(0, 3),
)
def sparse_add(*operands: Any) -> Sparse:
    a, b, threshold = operands[:3], operands[3:6], operands[6]
    shape_rules.number_in(threshold, "thresh")
    indices, left, right = _aligned(a, b)
    total = left + right
    # Only where both have an element can the threshold drop it.
    is_shared = (_positions_in(a[0], indices) >= 0) & (_positions_in(b[0], indices) >= 0)
    kept = ~(is_shared & (abs(total) < threshold))
    return indices[kept], total[kept], a[2]


def _positions_in(table: Array, wanted: Array) -> Array:
    """The row of `table` that equals each row of `wanted`, or -1."""
    distinct, numbers = _grouped(np.concatenate([table, wanted]))
    positions = np.full(len(distinct), -1)
    positions[numbers[: len(table)]] = np.arange(len(table))
    return positions[numbers[len(table) :]]


def _values_at(indices: Array, values: Array, wanted: Array) -> Array:
    """A sparse tensor's values at other indices, with zero where it has none."""
    return np.append(values, np.zeros(1, values.dtype))[_positions_in(indices, wanted)]


@op(
    "SparseAddGrad",
    "backprop_val_grad:T a_indices:int64 b_indices:int64 sum_indices:int64",
    "a_val_grad:T b_val_grad:T",
    shape=_values_like(1, 2),
)
def sparse_add_grad(grad: Array, a: Array, b: Array, summed: Array) -> tuple[Array, Array]:
    return _values_at(summed, grad, a), _values_at(summed, grad, b)


@op(
    "SparseSliceGrad",
    "backprop_val_grad:T input_indices:int64 input_start:int64 output_indices:int64",
    "val_grad:T",
    shape=_values_like(1),
)
def sparse_slice_grad(grad: Array, indices: Array, start: Array, sliced: Array) -> Array:
    return _values_at(sliced + start, grad, indices)


@op(
    "SparseSparseMaximum SparseSparseMinimum",
    _PAIR,
    "output_indices:int64 output_values:T",
    types={"T": REAL},
    shape=sparse_result(0, 3),
)
def sparse_extreme(*operands: Any, op: Operation) -> tuple[Array, Array]:
    indices, left, right = _aligned(operands[:3], operands[3:])
    return indices, (floats.maximum if op.type.endswith("Maximum") else floats.minimum)(left, right)


@op(
    "SparseSoftmax",
    "sp_indices:int64 sp_values:T sp_shape:int64",
    "output:T",
    types={"T": FLOAT},
    shape=_values_like(0),
)
def sparse_softmax(indices: Array, values: Array, sizes: Array) -> Array:
    check_form(indices, values, sizes)
    if len(sizes) < 2:
        raise errors.invalid(f"Input should have rank >= 2, but received shape: {sizes.tolist()}")
    # TensorFlow gives the results in row-major order, whatever the order of the indices.
    order = row_major_order(indices)
    rows, numbers = _grouped(indices[order, :-1])
    values = values[order]
    powers = floats.exp(values - _combined(np.fmax, values, numbers, len(rows))[numbers])
    return powers / _combined(np.add, powers, numbers, len(rows))[numbers]


def _reduction(name: str, ufunc: np.ufunc) -> None:
    inputs = f"{SPARSE_INPUT} reduction_axes:int32"
    options: dict[str, Any] = {"attrs": {"keep_dims": False}, "types": _NUMBERS}

    @op(f"{name}Sparse", inputs, SPARSE_OUTPUT, shape=sparse_result(), **options)
    def to_sparse(
        indices: Array, values: Array, sizes: Array, axes: Array, *, keep_dims: bool
    ) -> Sparse:
        check_form(indices, values, sizes)
        check_bounds(indices, sizes)
        is_kept = np.ones(len(sizes), bool)
        is_kept[[shape_rules.axis_in(axis, len(sizes)) for axis in axes.flat]] = False
        groups, numbers = _grouped(indices * is_kept if keep_dims else indices[:, is_kept])
        left = np.where(is_kept, sizes, 1) if keep_dims else sizes[is_kept]
        return groups, _combined(ufunc, values, numbers, len(groups)), left

    @op(name, inputs, "output:T", shape=None, **options)
    def to_dense(
        indices: Array, values: Array, sizes: Array, axes: Array, *, keep_dims: bool
    ) -> Array:
        groups, reduced, left = to_sparse(indices, values, sizes, axes, keep_dims=keep_dims)
        dense = np.zeros(left.tolist(), values.dtype)
        if reduced.size:
            dense[tuple(groups.T)] = reduced if left.size else reduced[0]
        return dense


_reduction("SparseReduceSum", np.add)
_reduction("SparseReduceMax", np.fmax)
