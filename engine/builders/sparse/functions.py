"""Builders for SparseTensors, under the names that they have in `tf.sparse`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.arrays.shapes import as_type, renamed
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.builders.basic import assertions
from engine.builders.basic.values import with_dependencies
from engine.builders.describing import describe
from engine.builders.sparse.indexed_slices import IndexedSlices
from engine.builders.sparse.sparse_tensor import SparseTensor, as_sparse, is_sparse
from engine.core import dtypes
from engine.core.dtypes import int64
from engine.core.operation import Tensor
from engine.core.values import zeros
from engine.ops.sparse.layout import reshaped_sizes
from engine.ops.support.constants import constant_ints


def _sparse_op(op_type: str, *inputs: Any, **attrs: Any) -> SparseTensor:
    return SparseTensor(*add_op(op_type, *inputs, **attrs).outputs)


def _int64(value: Operand) -> Tensor:
    return as_type(convert_to_tensor(value, preferred_dtype=int64), int64)


# To and from dense tensors


def sparse_to_dense(
    sparse_indices: Operand,
    output_shape: Operand,
    sparse_values: Operand,
    default_value: Operand = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    operands = (sparse_indices, output_shape, sparse_values, default_value)
    return apply("SparseToDense", *operands, validate_indices=validate_indices, name=name)


def to_dense(
    sp_input: Any,
    default_value: Operand = None,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    indices, values, dense_shape = as_sparse(sp_input).components()
    if default_value is None:
        default_value = zeros((), values.dtype.numpy)
    return sparse_to_dense(indices, dense_shape, values, default_value, validate_indices, name)


def from_dense(tensor: Operand, name: str | None = None) -> SparseTensor:
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = arrays.where(apply("NotEqual", tensor, zeros((), tensor.dtype.numpy)))
        values = indexing.gather_nd(tensor, indices)
        return SparseTensor(indices, values, arrays.shape(tensor, out_type=int64))


def eye(
    num_rows: Operand,
    num_columns: Operand = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> SparseTensor:
    with name_scope(name, "eye", [num_rows, num_columns]):
        rows = _int64(num_rows)
        columns = rows if num_columns is None else _int64(num_columns)
        length = apply("Minimum", rows, columns)
        steps = apply("Range", np.int64(0), length, 1)
        indices = arrays.stack([steps, steps], 1)
        return SparseTensor(indices, arrays.ones([length], dtype), [rows, columns])


def merge(
    sp_ids: Any,
    sp_values: Any,
    vocab_size: Operand,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """`sp_values`, with the last coordinate of each replaced by its id or ids."""
    is_list = isinstance(sp_ids, list)
    all_ids = [as_sparse(ids) for ids in (sp_ids if is_list else [sp_ids])]
    limits = list(vocab_size) if is_list else [vocab_size]
    if len(limits) != len(all_ids):
        raise ValueError("sp_ids and vocab_size have to have equal lengths.")
    with name_scope(name, "SparseMerge", [all_ids, sp_values]):
        first = all_ids[0]
        columns = [arrays.expand_dims(_int64(ids.values), 1) for ids in all_ids]
        indices = arrays.concat([first.indices[:, :-1], *columns], 1)
        dense_shape = arrays.concat([first.dense_shape[:-1], [_int64(n) for n in limits]], 0)
        result = SparseTensor(indices, as_sparse(sp_values).values, dense_shape)
        return result if already_sorted else reorder(result)


def to_indicator(sp_input: Any, vocab_size: Operand, name: str | None = None) -> Tensor:
    ids = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", [ids]) as scope:
        marks = ids.with_values(arrays.fill(arrays.shape(ids.values), True))
        return to_dense(merge(ids, marks, vocab_size, already_sorted=True), False, False, scope)


# Rearranging


def reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    source = as_sparse(sp_input)
    indices, values = add_op("SparseReorder", *source.components(), name=name).outputs
    return SparseTensor(indices, values, source.dense_shape)


def reshape(sp_input: Any, shape: Operand, name: str | None = None) -> SparseTensor:
    source = as_sparse(sp_input)
    with name_scope(name, "SparseReshape", [source]) as scope:
        operands = (source.indices, source.dense_shape, _int64(shape))
        indices, dense_shape = add_op("SparseReshape", *operands, name=scope).outputs
        wanted = constant_ints(operands[2])
        if wanted is not None and source.shape.is_fully_defined():
            # The op's own result would hide the static shape.
            dense_shape = _int64(reshaped_sizes(source.shape.num_elements() or 0, wanted))
        return SparseTensor(indices, source.values, dense_shape)


def transpose(sp_input: Any, perm: Operand = None, name: str | None = None) -> SparseTensor:
    source = as_sparse(sp_input)
    with name_scope(name, "SparseTranspose", [source]):
        if perm is None:
            perm = apply("Range", arrays.rank(source) - 1, -1, -1)
        indices = indexing.gather(source.indices, perm, axis=1)
        return reorder(
            SparseTensor(indices, source.values, indexing.gather(source.dense_shape, perm))
        )


def expand_dims(sp_input: Any, axis: int | None = None, name: str | None = None) -> SparseTensor:
    indices, values, sizes = as_sparse(sp_input).components()
    with name_scope(name, "expand_dims", [indices]):
        at: Any = -1 if axis is None else axis
        if at < 0:
            at = arrays.size(sizes) + (at + 1)
        column = arrays.zeros_like(indices[:, :1])
        return SparseTensor(
            arrays.concat([indices[:, :at], column, indices[:, at:]], 1),
            values,
            arrays.concat([sizes[:at], [1], sizes[at:]], 0),
        )


def concat(
    axis: int | None = None,
    sp_inputs: Sequence[Any] = (),
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    parts = [as_sparse(part) for part in sp_inputs]
    if len(parts) == 1:
        return parts[0]
    indices, values, sizes = map(list, zip(*(part.components() for part in parts)))
    if expand_nonconcat_dim or expand_nonconcat_dims:
        largest = apply("Max", arrays.stack(sizes), 0)
        count = arrays.size(largest)
        is_joined = apply("Equal", apply("Range", 0, count, 1), axis % count)
        sizes = [arrays.where(is_joined, own, largest) for own in sizes]
    return _sparse_op("SparseConcat", indices, values, sizes, concat_dim=axis, name=name)


def split(
    *,
    sp_input: Any,
    num_split: int,
    axis: Operand = None,
    name: str | None = None,
    split_dim: Operand = None,
) -> list[SparseTensor]:
    axis = renamed("axis", axis, "split_dim", split_dim)
    parts = as_sparse(sp_input).components()
    outputs = add_op("SparseSplit", axis, *parts, num_split=num_split, name=name).outputs
    return [SparseTensor(*outputs[at::num_split]) for at in range(num_split)]


def slice(sp_input: Any, start: Operand, size: Operand, name: str | None = None) -> SparseTensor:
    parts = as_sparse(sp_input).components()
    return _sparse_op("SparseSlice", *parts, _int64(start), _int64(size), name=name)


def retain(sp_input: Any, to_retain: Operand) -> SparseTensor:
    indices, values, dense_shape = as_sparse(sp_input).components()
    keep = convert_to_tensor(to_retain)
    keep.shape.with_rank(1).assert_is_compatible_with(values.shape)
    kept = arrays.reshape(arrays.where(keep), [-1])
    return SparseTensor(indexing.gather(indices, kept), indexing.gather(values, kept), dense_shape)


def mask(a: IndexedSlices, mask_indices: Operand, name: str | None = None) -> IndexedSlices:
    with name_scope(name, "sparse_mask", [a, mask_indices]) as scope:
        indices, kept = indexing.setdiff1d(a.indices, mask_indices)
        return IndexedSlices(indexing.gather(a.values, kept, name=scope), indices, a.dense_shape)


def reset_shape(sp_input: Any, new_shape: Operand = None) -> SparseTensor:
    """The same elements in a larger shape, or by default in the smallest that holds them."""
    indices, values, sizes = as_sparse(sp_input).components()
    if new_shape is None:
        return SparseTensor(indices, values, apply("Maximum", apply("Max", indices, 0), -1) + 1)
    new_sizes = _int64(new_shape)
    new_sizes.shape.assert_is_compatible_with(sizes.shape)
    check = assertions.assert_less_equal(sizes, new_sizes)
    return SparseTensor(indices, values, with_dependencies([check], new_sizes))


def fill_empty_rows(
    sp_input: Any, default_value: Operand, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    source = as_sparse(sp_input)
    with name_scope(name, "SparseFillEmptyRows", [source]):
        filled = add_op("SparseFillEmptyRows", *source.components(), default_value)
        indices, values, is_empty, _ = filled.outputs
        return SparseTensor(indices, values, source.dense_shape), is_empty


# Arithmetic


def sparse_dense_matmul(
    sp_a: Any, b: Operand, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    a = as_sparse(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [a, b]):
        b = convert_to_tensor(b, name="b")
        flags = {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b}
        return apply("SparseTensorDenseMatMul", *a.components(), b, **flags)  # type: ignore[arg-type]


def add(a: Any, b: Any, threshold: Operand = None, thresh: Operand = None) -> Tensor | SparseTensor:
    """Sparse if both are, without the sums whose magnitude is below `threshold`."""
    if not is_sparse(a) and not is_sparse(b):
        raise TypeError("At least one input should be SparseTensor; do you mean to use tf.add()?")
    if not is_sparse(a):
        a, b = b, a
    left = as_sparse(a)
    if not is_sparse(b):
        return apply("SparseTensorDenseAdd", *left.components(), b)
    threshold = renamed("threshold", threshold, "thresh", thresh)
    least = convert_to_tensor(
        0 if threshold is None else threshold, left.dtype.real_dtype, "thresh"
    )
    return _sparse_op("SparseAdd", *left.components(), *as_sparse(b).components(), least)


def _extreme(op_type: str, sp_a: Any, sp_b: Any, name: str | None) -> SparseTensor:
    a, b = as_sparse(sp_a), as_sparse(sp_b)
    indices, values = add_op(op_type, *a.components(), *b.components(), name=name).outputs
    return SparseTensor(indices, values, a.dense_shape)


def maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    return _extreme("SparseSparseMaximum", sp_a, sp_b, name)


def minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    return _extreme("SparseSparseMinimum", sp_a, sp_b, name)


def softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    source = as_sparse(sp_input)
    with name_scope(name, "SparseSoftmax", [source]):
        return source.with_values(apply("SparseSoftmax", *source.components()))


def _reduction(op_type: str) -> Any:
    def reduce(
        sp_input: Any,
        axis: Operand = None,
        keepdims: bool | None = None,
        reduction_axes: Operand = None,
        keep_dims: bool | None = None,
    ) -> Tensor | SparseTensor:
        source = as_sparse(sp_input)
        axis = renamed("axis", axis, "reduction_axes", reduction_axes)
        keep = renamed("keepdims", keepdims, "keep_dims", keep_dims)
        if axis is None:
            axis = apply("Range", 0, arrays.rank(source), 1)
        outputs = add_op(op_type, *source.components(), axis, keep_dims=keep).outputs
        return outputs[0] if len(outputs) == 1 else SparseTensor(*outputs)

    return reduce


reduce_sum = _reduction("SparseReduceSum")
reduce_max = _reduction("SparseReduceMax")
reduce_sum_sparse = _reduction("SparseReduceSumSparse")
reduce_max_sparse = _reduction("SparseReduceMaxSparse")

describe(
    globals(),
    reduce_sum="Add up a SparseTensor along `axis`, giving a dense tensor.",
    reduce_max="Take the largest stored value along `axis`, giving a dense tensor.",
    reduce_sum_sparse="Add up a SparseTensor along `axis`, giving a SparseTensor.",
    reduce_max_sparse="Take the largest stored value along `axis`, giving a SparseTensor.",
)


# Rows as sequences and as sets


def edit_distance(
    hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance"
) -> Tensor:
    operands = (*as_sparse(hypothesis).components(), *as_sparse(truth).components())
    return apply("EditDistance", *operands, normalize=normalize, name=name)


def set_size(a: Any, validate_indices: bool = True) -> Tensor:
    return apply("SetSize", *as_sparse(a).components(), validate_indices=validate_indices)


def _set_operation(a: Any, b: Any, operation: str, validate_indices: bool) -> SparseTensor:
    if is_sparse(a) and not is_sparse(b):
        a, b, operation = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
    operands = [
        part for x in (a, b) for part in (as_sparse(x).components() if is_sparse(x) else [x])
    ]
    op_type = "To".join("Sparse" if is_sparse(x) else "Dense" for x in (a, b)) + "SetOperation"
    return _sparse_op(
        op_type, *operands, set_operation=operation, validate_indices=validate_indices
    )


def set_intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _set_operation(a, b, "intersection", validate_indices)


def set_union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    return _set_operation(a, b, "union", validate_indices)


def set_difference(
    a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True
) -> SparseTensor:
    return _set_operation(a, b, "a-b" if aminusb else "b-a", validate_indices)
