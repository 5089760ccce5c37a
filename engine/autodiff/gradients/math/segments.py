"""Gradients of the segment ops, and of those that pick by rank."""

from __future__ import annotations

from engine.autodiff.registry import (
    Gradients,
    gradient,
    gradient_not_supported,
    no_gradient,
    to_first_input,
)
from engine.builders.arrays.indexing import gather
from engine.builders.arrays.shapes import (
    concat,
    expand_dims,
    ones_like,
    reshape,
    shape,
    size,
    zeros_like,
)
from engine.builders.base import apply
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.math.elementwise import cast
from engine.builders.math.segments import segment_sum, unsorted_segment_sum
from engine.core import dtypes
from engine.core.operation import Operation, Tensor

no_gradient("InTopK InTopKV2 LowerBound UpperBound Bincount Bucketize HistogramFixedWidth")
gradient_not_supported("SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad")


def _spread(op: Operation, per_segment: Tensor) -> Tensor:
    """Give each row its segment's value. A row that a negative id dropped gets zeros."""
    ids = op.inputs[1]
    if not op.type.startswith("Unsorted"):
        return gather(per_segment, ids)
    blank = apply("Fill", concat([[1], shape(per_segment)[1:]], 0), cast(0, per_segment.dtype))
    return gather(concat([blank, per_segment], 0), math.maximum(ids + 1, 0))


def _totals(op: Operation, rows: Tensor) -> Tensor:
    total = unsorted_segment_sum if op.type.startswith("Unsorted") else segment_sum
    return total(rows, *op.inputs[1:])


@gradient("SegmentSum UnsortedSegmentSum")
def _segment_sum(op: Operation, grad: Tensor) -> Gradients:
    return to_first_input(op, _spread(op, grad))


@gradient("SegmentMean")
def _segment_mean(op: Operation, grad: Tensor) -> Gradients:
    counts = _totals(op, ones_like(op.inputs[0]))
    return to_first_input(op, _spread(op, grad) / _spread(op, counts))


@gradient("SegmentMax SegmentMin UnsortedSegmentMax UnsortedSegmentMin")
def _segment_extreme(op: Operation, grad: Tensor) -> Gradients:
    chosen = cast(math.equal(op.inputs[0], _spread(op, op.outputs[0])), grad.dtype)
    return to_first_input(op, chosen * _spread(op, grad / math.maximum(_totals(op, chosen), 1)))


@gradient("SegmentProd UnsortedSegmentProd")
def _segment_prod(op: Operation, grad: Tensor) -> Gradients:
    # A factor's slope is the product of the others, which is zero if any of them is.
    data = op.inputs[0]
    is_zero = cast(math.equal(data, 0), data.dtype)
    nonzero = data + is_zero
    alone = math.equal(_spread(op, _totals(op, is_zero)), is_zero)
    others = _spread(op, apply(op.type, nonzero, *op.inputs[1:])) / nonzero
    return to_first_input(
        op, _spread(op, grad) * apply("Select", alone, others, zeros_like(others))
    )


@gradient("SparseSegmentSum SparseSegmentSumWithNumSegments")
def _sparse_segment_sum(op: Operation, grad: Tensor) -> Gradients:
    data, indices, ids = op.inputs[:3]
    return to_first_input(op, unsorted_segment_sum(gather(grad, ids), indices, shape(data)[0]))


@gradient(
    """SparseSegmentMean SparseSegmentMeanWithNumSegments
    SparseSegmentSqrtN SparseSegmentSqrtNWithNumSegments"""
)
def _sparse_segment_average(op: Operation, grad: Tensor) -> Gradients:
    data, indices, ids = op.inputs[:3]
    backward = op.type.removesuffix("WithNumSegments") + "Grad"
    return to_first_input(op, apply(backward, grad, indices, ids, shape(data)[0]))


@gradient("TopK TopKV2")
def _top_k(op: Operation, grad: Tensor, indices_grad: Tensor) -> Gradients:
    x, indices = op.inputs[0], cast(op.outputs[1], dtypes.int32)
    row_starts = reductions.range(0, size(x), math.maximum(shape(x)[-1], 1))
    positions = indices + reshape(row_starts, concat([shape(x)[:-1], [1]], 0))
    return to_first_input(op, reshape(unsorted_segment_sum(grad, positions, size(x)), shape(x)))


@gradient("NthElement")
def _nth_element(op: Operation, grad: Tensor) -> Gradients:
    chosen = cast(math.equal(expand_dims(op.outputs[0], -1), op.inputs[0]), grad.dtype)
    return chosen * expand_dims(grad / reductions.reduce_sum(chosen, -1), -1), None


no_gradient("DenseBincount RaggedBincount SparseBincount")
gradient_not_supported("SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2")
