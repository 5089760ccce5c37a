"""Sorting, ranking, searching and counting."""

from __future__ import annotations

from typing import Any, NamedTuple

from engine.builders.arrays.shapes import ones_like, reshape, shape, size, stack, transpose
from engine.builders.base import Operand, add_op, apply, constant, convert_to_tensor, name_scope
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.core import dtypes
from engine.core.operation import Tensor
from engine.ops.support.constants import constant_int


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


def top_k(input: Operand, k: Operand = 1, sorted: bool = True, name: str | None = None) -> TopKV2:
    """Return the `k` largest values along the last axis, largest first, and their int32 indices."""
    return TopKV2(*add_op("TopKV2", input, k, name=name, sorted=sorted, Tk=dtypes.int32).outputs)


def in_top_k(predictions: Operand, targets: Operand, k: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "in_top_k", [predictions, targets]):
        return apply("InTopKV2", predictions, targets, k, name=name)


def nth_element(
    input: Operand, n: Operand, reverse: bool = False, name: str | None = None
) -> Tensor:
    return apply("NthElement", input, n, name=name, reverse=reverse)


def _sorted(values: Operand, axis: Operand, direction: str, want_indices: bool) -> Tensor:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"{direction} should be one of ASCENDING, DESCENDING")
    x, along = convert_to_tensor(values, name="values"), constant_int(convert_to_tensor(axis))
    if along is None:
        raise ValueError("axis must be a constant scalar")
    swap = None
    if along != -1:
        if x.rank is None:
            raise NotImplementedError("Sorting an inner axis of unknown rank is not supported.")
        swap = list(range(x.rank))
        swap[along], swap[-1] = swap[-1], swap[along]
        x = transpose(x, swap)
    # Inverting an integer's bits reverses the order, and cannot overflow as negating can.
    flip = math.invert if x.dtype.is_integer else math.negative
    ascending = direction == "ASCENDING"
    found = top_k(flip(x) if ascending else x, shape(x)[-1])
    result = found.indices if want_indices else flip(found.values) if ascending else found.values
    return result if swap is None else transpose(result, swap)


def sort(
    values: Operand, axis: Operand = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, want_indices=False)


def argsort(
    values: Operand,
    axis: Operand = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The indices that sort the values. The order is always stable."""
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, want_indices=True)


def searchsorted(
    sorted_sequence: Operand,
    values: Operand,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    if side not in ("left", "right"):
        raise ValueError(f"side must be either 'right' or 'left'.  Saw: {side}.")
    rows, wanted = (reshape(x, [-1, shape(x)[-1]]) for x in (sorted_sequence, values))
    op_type = "LowerBound" if side == "left" else "UpperBound"
    return reshape(apply(op_type, rows, wanted, name=name, out_type=out_type), shape(values))


def _one_past_largest(values: Tensor) -> Tensor:
    return math.maximum(reductions.reduce_max(values), -1) + 1


def bincount(
    arr: Operand,
    weights: Operand = None,
    minlength: Operand = None,
    maxlength: Operand = None,
    dtype: Any = dtypes.int32,
) -> Tensor:
    with name_scope("bincount", values=[arr]):
        arr = convert_to_tensor(arr, dtypes.int32, "arr")
        length = _one_past_largest(arr)
        if minlength is not None:
            length = math.maximum(length, minlength)
        if maxlength is not None:
            length = math.minimum(length, maxlength)
        return apply("Bincount", arr, length, constant([], dtype) if weights is None else weights)


def bucketize(input: Operand, boundaries: list[float], name: str | None = None) -> Tensor:
    return apply("Bucketize", input, name=name, boundaries=[float(edge) for edge in boundaries])


def histogram_fixed_width(
    values: Operand,
    value_range: Operand,
    nbins: Operand = 100,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    name = name or "histogram_fixed_width"
    return apply("HistogramFixedWidth", values, value_range, nbins, name=name, dtype=dtype)


def confusion_matrix(
    labels: Operand,
    predictions: Operand,
    num_classes: Operand = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Operand = None,
) -> Tensor:
    """Counts with one row for each label, and one column for each prediction."""
    with name_scope(name, "confusion_matrix", [labels, predictions, weights]):
        labels, predictions = convert_to_tensor(labels), convert_to_tensor(predictions)
        for classes in (labels, predictions):
            if classes.sizes and classes.sizes[1:] not in ((), (1,), (None,)):
                raise ValueError(
                    "confusion_matrix takes one class number for each example, and not scores or "
                    f"one-hot rows. {classes.name} has shape {classes.shape}."
                )
        rows, columns = (reshape(math.cast(x, dtypes.int64), [-1]) for x in (labels, predictions))
        pairs = stack([rows, columns], 1)
        count = _one_past_largest(pairs) if num_classes is None else num_classes
        count = math.cast(count, dtypes.int64)
        amounts = ones_like(rows, dtype) if weights is None else math.cast(weights, dtype)
        return apply("ScatterNd", pairs, reshape(amounts, [size(rows)]), stack([count, count]))
