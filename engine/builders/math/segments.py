"""Reductions over the rows that share a segment id."""

from __future__ import annotations

from collections.abc import Callable

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.describing import describe
from engine.builders.math import elementwise as math
from engine.core import dtypes
from engine.core.operation import Tensor

Builder = Callable[..., Tensor]


def _sorted(op_type: str) -> Builder:
    def build(data: Operand, segment_ids: Operand, name: str | None = None) -> Tensor:
        return apply(op_type, data, segment_ids, name=name)

    return build


def _unsorted(op_type: str) -> Builder:
    def build(
        data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None
    ) -> Tensor:
        return apply(op_type, data, segment_ids, num_segments, name=name)

    return build


def _averaging(default_name: str, divisor: Callable[[Tensor], Tensor]) -> Builder:
    def build(
        data: Operand, segment_ids: Operand, num_segments: Operand, name: str | None = None
    ) -> Tensor:
        with name_scope(name, default_name, [data, segment_ids]):
            data, ids = convert_to_tensor(data), convert_to_tensor(segment_ids)
            counts = unsorted_segment_sum(apply("OnesLike", data), ids, num_segments)
            return math.truediv(
                unsorted_segment_sum(data, ids, num_segments), divisor(math.maximum(counts, 1))
            )

    return build


def _sparse(op_type: str) -> Builder:
    def build(
        data: Operand,
        indices: Operand,
        segment_ids: Operand,
        name: str | None = None,
        num_segments: Operand = None,
    ) -> Tensor:
        ids = math.cast(segment_ids, dtypes.int32)
        if num_segments is None:
            return apply(op_type, data, indices, ids, name=name)
        return apply(f"{op_type}WithNumSegments", data, indices, ids, num_segments, name=name)

    return build


segment_sum = _sorted("SegmentSum")
segment_mean = _sorted("SegmentMean")
segment_prod = _sorted("SegmentProd")
segment_max = _sorted("SegmentMax")
segment_min = _sorted("SegmentMin")
unsorted_segment_sum = _unsorted("UnsortedSegmentSum")
unsorted_segment_prod = _unsorted("UnsortedSegmentProd")
unsorted_segment_max = _unsorted("UnsortedSegmentMax")
unsorted_segment_min = _unsorted("UnsortedSegmentMin")
unsorted_segment_mean = _averaging("UnsortedSegmentMean", lambda counts: counts)
unsorted_segment_sqrt_n = _averaging("UnsortedSegmentSqrtN", math.sqrt)
sparse_segment_sum = _sparse("SparseSegmentSum")
sparse_segment_mean = _sparse("SparseSegmentMean")
sparse_segment_sqrt_n = _sparse("SparseSegmentSqrtN")

describe(
    globals(),
    "`segment_ids` has an id for each row, and must be sorted. A missing id gets a row too.",
    segment_sum="Add up the rows of `data` that share an id.",
    segment_mean="Average the rows of `data` that share an id.",
    segment_prod="Multiply the rows of `data` that share an id.",
    segment_max="Take the maximum of the rows of `data` that share an id.",
    segment_min="Take the minimum of the rows of `data` that share an id.",
)
describe(
    globals(),
    "The result has `num_segments` rows. Ids come in any order, and negative ones are dropped.",
    unsorted_segment_sum="Add up the rows of `data` that share an id.",
    unsorted_segment_prod="Multiply the rows of `data` that share an id.",
    unsorted_segment_max="Take the maximum of the rows with each id, or the dtype's lowest value.",
    unsorted_segment_min="Take the minimum of the rows with each id, or the dtype's highest value.",
    unsorted_segment_mean="Average the rows of `data` that share an id.",
    unsorted_segment_sqrt_n="Add up the rows with each id, over the root of their number.",
)
describe(
    globals(),
    "`indices` picks the rows of `data`, and the sorted `segment_ids` has an id for each pick.",
    sparse_segment_sum="Add up the picked rows that share an id.",
    sparse_segment_mean="Average the picked rows that share an id.",
    sparse_segment_sqrt_n="Add up the picked rows with each id, over the root of their number.",
)
