"""Gradients of sparse ops, which reach the values and never the indices."""

from __future__ import annotations

from engine.autodiff.gradients.arrays import or_zeros
from engine.autodiff.registry import Gradients, gradient, gradient_not_supported, no_gradient
from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.arrays.shapes import reshape, shape
from engine.builders.base import add_op, apply, convert_to_tensor
from engine.builders.math.elementwise import conj
from engine.core.dtypes import int64
from engine.core.operation import Operation, Tensor

no_gradient("SparseReshape EditDistance SetSize")
no_gradient("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation")
# TensorFlow 1.15 has no gradient for these either.
gradient_not_supported("SparseConcat SparseSplit SparseReduceMax SparseReduceMaxSparse")
gradient_not_supported("SparseReduceSumSparse SparseSparseMaximum SparseSparseMinimum")


def _total(x: Tensor) -> Tensor:
    return apply("Sum", reshape(x, [-1]), 0)


@gradient("SparseToDense")
def _sparse_to_dense(op: Operation, grad: Tensor) -> Gradients:
    indices, sizes, values, _ = op.inputs
    picked = indexing.gather_nd(grad, reshape(indices, [-1, arrays.size(sizes)]))
    given = _total(picked)
    return None, None, given if values.rank == 0 else picked, _total(grad) - given


@gradient("SparseTensorDenseMatMul")
def _sparse_dense_matmul(op: Operation, grad: Tensor) -> Gradients:
    indices, values, sizes, b = op.inputs
    adjoint_a, adjoint_b = op.attrs["adjoint_a"], op.attrs["adjoint_b"]
    grad = convert_to_tensor(grad)
    to_b = apply(op.type, indices, values, sizes, grad, adjoint_a=not adjoint_a)
    if adjoint_b:
        to_b, b = arrays.transpose(to_b, conjugate=True), arrays.transpose(b, conjugate=True)
    rows, columns = indices[:, int(adjoint_a)], indices[:, 1 - adjoint_a]
    to_a = apply("Sum", indexing.gather(grad, rows) * conj(indexing.gather(b, columns)), 1)
    return None, conj(to_a) if adjoint_a else to_a, None, to_b


@gradient("SparseTensorDenseAdd")
def _sparse_dense_add(op: Operation, grad: Tensor) -> Gradients:
    return None, indexing.gather_nd(grad, op.inputs[0]), None, grad


@gradient("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv")
def _with_dense(op: Operation, grad: Tensor) -> Gradients:
    indices, values, sizes, dense = op.inputs
    dense_sizes = shape(dense, out_type=int64)
    # Along an axis that was broadcast, every index reads position 0.
    places = indices[:, arrays.size(sizes) - arrays.rank(dense) :] % dense_sizes
    to_values = to_dense = grad = convert_to_tensor(grad)
    if op.type != "SparseDenseCwiseAdd":
        flat = arrays.expand_dims(dense, 0)  # GatherNd cannot read a scalar.
        met = conj(indexing.gather_nd(flat, arrays.pad(places, [[0, 0], [1, 0]])))
        if op.type == "SparseDenseCwiseMul":
            to_values, to_dense = grad * met, grad * conj(values)
        else:
            to_values, to_dense = grad / met, -grad * conj(values) / (met * met)
    summed = indexing.scatter_nd(
        arrays.pad(places, [[0, 0], [1, 0]]), to_dense, arrays.concat([[1], dense_sizes], 0)
    )
    return None, to_values, None, summed[0]


@gradient("SparseAdd")
def _sparse_add(op: Operation, _indices: Tensor, grad: Tensor, _shape: Tensor) -> Gradients:
    to_a, to_b = add_op("SparseAddGrad", grad, op.inputs[0], op.inputs[3], op.outputs[0]).outputs
    return None, to_a, None, None, to_b, None, None


def _moved(values: Tensor, indices: Tensor, wanted: Tensor) -> Tensor:
    """Values that lie at `indices`, read at `wanted`, with zero where there is none."""
    return apply("SparseAddGrad", values, wanted, wanted, indices)


@gradient("SparseAddGrad")
def _sparse_add_grad(op: Operation, *grads: Tensor | None) -> Gradients:
    _, a, b, summed = op.inputs
    parts = [_moved(grad, own, summed) for grad, own in zip(grads, (a, b)) if grad is not None]
    return apply("AddN", parts), None, None, None


@gradient("SparseSlice")
def _sparse_slice(op: Operation, _indices: Tensor, grad: Tensor, _shape: Tensor) -> Gradients:
    to_values = apply("SparseSliceGrad", grad, op.inputs[0], op.inputs[3], op.outputs[0])
    return None, to_values, None, None, None


@gradient("SparseSliceGrad")
def _sparse_slice_grad(op: Operation, grad: Tensor) -> Gradients:
    _, indices, start, sliced = op.inputs
    return _moved(grad, indices, sliced + start), None, None, None


def _unordered(grad: Tensor, indices: Tensor, sizes: Tensor) -> Tensor:
    """Values in row-major order, put back in the order of `indices`."""
    numbers = apply("Range", 0, shape(indices)[0], 1)
    origins = add_op("SparseReorder", indices, numbers, sizes).outputs[1]
    return indexing.gather(grad, arrays.invert_permutation(origins))


@gradient("SparseReorder")
def _sparse_reorder(op: Operation, _indices: Tensor, grad: Tensor) -> Gradients:
    return None, _unordered(grad, op.inputs[0], op.inputs[2]), None


@gradient("SparseSoftmax")
def _sparse_softmax(op: Operation, grad: Tensor) -> Gradients:
    indices, values, sizes = op.inputs
    y, ordered = op.outputs[0], apply("SparseReorder", indices, values, sizes)
    sums = apply("SparseReduceSum", ordered, y * grad, sizes, [-1])
    centered = grad - indexing.gather_nd(sums, ordered[:, :-1])
    return None, _unordered(centered * y, indices, sizes), None


@gradient("SparseReduceSum")
def _sparse_reduce_sum(op: Operation, grad: Tensor) -> Gradients:
    indices, _, sizes, axes = op.inputs
    rank = arrays.size(sizes)
    reduced = reshape(axes % rank, [-1])
    ones = arrays.ones_like(reduced, int64)
    kept = indexing.dynamic_stitch([apply("Range", 0, rank, 1), reduced], [sizes, ones])
    return None, indexing.gather_nd(reshape(grad, kept), indices % kept), None, None


@gradient("SparseFillEmptyRows")
def _fill_empty_rows(op: Operation, _indices: Tensor, grad: Tensor, *_: Tensor) -> Gradients:
    to_values, to_default = add_op("SparseFillEmptyRowsGrad", op.outputs[3], grad).outputs
    return None, to_values, None, to_default


@gradient("SparseFillEmptyRowsGrad")
def _fill_empty_rows_grad(op: Operation, *grads: Tensor | None) -> Gradients:
    places, original = op.inputs
    to_values, to_default = or_zeros(op, grads)
    filled = arrays.fill(shape(original), to_default)
    return None, indexing.tensor_scatter_nd_update(filled, arrays.expand_dims(places, 1), to_values)


@gradient("RaggedTensorToSparse")
def _ragged_to_sparse(op: Operation, _indices: Tensor, grad: Tensor, _shape: Tensor) -> Gradients:
    return [*[None] * (len(op.inputs) - 1), reshape(grad, shape(op.inputs[-1]))]


no_gradient(
    """
    RaggedCross RaggedRange SparseCross SparseCrossHashed SparseCrossV2 SparseFeatureCross
    SparseFeatureCrossV2
    """
)
gradient_not_supported(
    """
    RaggedFillEmptyRows RaggedGather RaggedTensorFromVariant RaggedTensorToTensor
    RaggedTensorToVariant
    """
)
