"""Lines up labels, predictions and weights, as losses and metrics both need."""

from __future__ import annotations

from typing import Any

from engine.builders.arrays.shapes import concat, expand_dims, fill, rank, reshape, shape, squeeze
from engine.builders.base import Operand, apply, convert_to_tensor
from engine.builders.basic.values import with_dependencies
from engine.builders.flow.cond import Assert
from engine.builders.math.elementwise import cast, equal
from engine.core import dtypes, shapes
from engine.core.faults import ShapeMismatch
from engine.core.operation import Tensor


def check_alike(predictions: Tensor, labels: Tensor, op_type: str) -> None:
    if not shapes.compatible(predictions.sizes, labels.sizes):
        message = f"Shapes {predictions.shape} and {labels.shape} are incompatible"
        raise _shape_error(op_type, predictions, labels, message)


def _shape_error(op_type: str, first: Tensor, second: Tensor, message: str) -> ValueError:
    name, sizes = first.graph.get_name_scope(), (first.sizes, second.sizes)
    fault = ShapeMismatch(op_type, name, (first, second), sizes, (), message)
    return fault.attach(ValueError(message))


def without_spare_axis(x: Tensor, other: Tensor, expected_difference: int = 0) -> Tensor:
    """`x` without a last axis of size one, if it has one axis too many beside `other`."""
    if x.sizes == () or (x.sizes and x.sizes[-1] not in (None, 1)):
        return x
    if x.rank is not None and other.rank is not None:
        return squeeze(x, [-1]) if x.rank - other.rank == expected_difference + 1 else x
    spare = cast(equal(rank(x) - rank(other), expected_difference + 1), dtypes.int32)
    return reshape(x, shape(x)[: rank(x) - spare])


def lined_up(predictions: Operand, labels: Operand, weights: Operand, op_type: str) -> Any:
    """Predictions and labels of one shape, and weights of that rank, or None."""
    predictions, labels = convert_to_tensor(predictions), convert_to_tensor(labels)
    predictions = without_spare_axis(predictions, labels)
    labels = without_spare_axis(labels, predictions)
    check_alike(predictions, labels, op_type)
    return predictions, labels, fitted_weights(weights, predictions)


def fitted_weights(weights: Operand, values: Tensor) -> Tensor | None:
    """The weights, with a last axis added or dropped where that gives them the values' rank."""
    if weights is None:
        return None
    tensor = without_spare_axis(convert_to_tensor(weights), values)
    if tensor.rank == 0:
        return tensor
    if tensor.rank is not None and values.rank is not None:
        return expand_dims(tensor, -1) if tensor.rank + 1 == values.rank else tensor
    missing = cast(equal(rank(tensor) + 1, rank(values)) & (rank(tensor) > 0), dtypes.int32)
    return reshape(tensor, concat([shape(tensor), fill([missing], 1)], 0))


def spread(weights: Tensor, values: Tensor) -> Tensor:
    """One weight for each value. Weights are a scalar, or else have the values' rank."""
    if weights.sizes and values.sizes is not None:
        pairs = zip(weights.sizes, values.sizes, strict=False)
        fits = all(mine in (None, 1, theirs) or theirs is None for mine, theirs in pairs)
        if weights.rank != values.rank or not fits:
            message = (
                "weights can not be broadcast to values. "
                f"values.shape={values.shape}. weights.shape={weights.shape}."
            )
            raise _shape_error("broadcast_weights", weights, values, message)
    if weights.rank != 0 and None in (weights.rank, values.rank):
        # BroadcastTo checks the sizes, but would spread weights of a lower rank over the last axes.
        ranks_fit = equal(rank(weights), 0) | equal(rank(weights), rank(values))
        sizes = ["weights.shape=", shape(weights), "values.shape=", shape(values)]
        check = Assert(ranks_fit, ["weights can not be broadcast to values.", *sizes])
        weights = with_dependencies([check], weights)
    return apply("BroadcastTo", weights, shape(values), name="broadcast_weights")
