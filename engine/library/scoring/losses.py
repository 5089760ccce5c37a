"""`tf.losses`: weighted losses, which are also kept in a collection."""

from __future__ import annotations

from typing import Any

from engine.builders.arrays.shapes import shape, size
from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope, renamed
from engine.builders.basic.default_graph import add_to_collection, get_collection
from engine.builders.math import elementwise as math
from engine.builders.math.elementwise import cast, div_no_nan
from engine.builders.math.reductions import reduce_sum
from engine.builders.nn import losses as nn_losses
from engine.core import dtypes
from engine.core.keys import GraphKeys
from engine.core.operation import Tensor
from engine.library.scoring.weighting import check_alike, spread, without_spare_axis


class Reduction:
    """How weighted losses become one number."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"Invalid Reduction Key {key}.")


_LOSSES = GraphKeys.LOSSES
_USUAL = Reduction.SUM_BY_NONZERO_WEIGHTS


def add_loss(loss: Operand, loss_collection: str | None = _LOSSES) -> None:
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = _LOSSES) -> list[Any]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Any]:
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    losses = get_regularization_losses(scope)
    return math.add_n(losses, name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    penalties = get_regularization_losses(scope) if add_regularization_losses else []
    return math.add_n(get_losses(scope) + penalties, name)


def _divisor(reduction: str, weights: Tensor, losses: Tensor) -> Tensor:
    if reduction == Reduction.SUM_OVER_BATCH_SIZE:
        return cast(size(losses), dtypes.float32)  # type: ignore[no-any-return]
    if reduction == _USUAL:
        weights = cast(math.not_equal(weights, 0.0), dtypes.float32)
    if weights.sizes == ():
        return math.multiply(weights, cast(size(losses), dtypes.float32))
    return reduce_sum(spread(weights, losses))


def compute_weighted_loss(
    losses: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses)
        values = cast(given, dtypes.float32)
        weights = convert_to_tensor(cast(weights, dtypes.float32))
        loss = math.multiply(values, weights if weights.sizes == () else spread(weights, values))
        if reduction != Reduction.NONE:
            loss = reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            loss = div_no_nan(loss, _divisor(reduction, weights, values), name="value")
        loss = cast(loss, given.dtype)
        add_loss(loss, loss_collection)
        return loss


def _pair(labels: Operand, predictions: Operand, loss: str, dtype: Any = dtypes.float32) -> Any:
    """Both as tensors of one shape and dtype. With a `dtype` of None, that of the predictions."""
    for role, value in (("labels", labels), ("predictions", predictions)):
        if value is None:
            raise ValueError(f"{role} must not be None.")
    predictions = convert_to_tensor(predictions if dtype is None else cast(predictions, dtype))
    labels = convert_to_tensor(cast(labels, predictions.dtype))
    check_alike(predictions, labels, loss)
    return labels, predictions


def absolute_difference(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "absolute_difference", [labels, predictions, weights]) as scope:
        labels, predictions = _pair(labels, predictions, "absolute_difference")
        losses = math.abs(math.subtract(predictions, labels))
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    """Average `weights * (predictions - labels) ** 2`, and add it to the `LOSSES` collection.

    The two shapes must match. By default, the average is over the weights that are not zero.
    """
    with name_scope(scope, "mean_squared_error", [labels, predictions, weights]) as scope:
        labels, predictions = _pair(labels, predictions, "mean_squared_error")
        losses = math.squared_difference(predictions, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
) -> Any:
    """How far the differences within each example are from the labels', summed over the batch."""
    with name_scope(scope, "mean_pairwise_squared_error", [labels, predictions, weights]):
        labels, predictions = _pair(labels, predictions, "mean_pairwise_squared_error")
        weights, errors = convert_to_tensor(cast(weights, dtypes.float32)), predictions - labels
        within = apply("Range", 1, apply("Rank", errors), 1)
        present = cast(math.not_equal(spread(weights, errors), 0.0), dtypes.float32)
        count = reduce_sum(present, within, True)
        squares = div_no_nan(
            reduce_sum(math.square(errors), within, True), math.maximum(count - 1, 0)
        )
        drift = div_no_nan(math.square(reduce_sum(errors, within, True)), count * (count - 1))
        loss = reduce_sum(2.0 * (squares - drift) * weights, name="value")
        add_loss(loss, loss_collection)
        return loss


def cosine_distance(
    labels: Operand,
    predictions: Operand,
    axis: int | None = None,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
    dim: int | None = None,
) -> Any:
    """Both must already have unit length along `axis`."""
    axis = renamed("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("You must specify 'axis'.")
    with name_scope(scope, "cosine_distance_loss", [labels, predictions, weights]) as scope:
        labels, predictions = _pair(labels, predictions, "cosine_distance")
        losses = 1 - reduce_sum(predictions * labels, [axis], True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "hinge_loss", [labels, logits, weights]) as scope:
        labels, logits = _pair(labels, logits, "hinge_loss")
        losses = apply("Relu", 1 - (2 * labels - 1) * logits)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    delta: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "huber_loss", [labels, predictions, weights]) as scope:
        labels, predictions = _pair(labels, predictions, "huber_loss")
        error = math.abs(predictions - labels)
        near = math.minimum(error, delta)
        losses = 0.5 * near * near + (error - near) * delta
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def log_loss(
    labels: Operand,
    predictions: Operand,
    weights: Operand = 1.0,
    epsilon: Operand = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "log_loss", [labels, predictions, weights]) as scope:
        labels, predictions = _pair(labels, predictions, "log_loss")
        if_true, if_false = math.log(predictions + epsilon), math.log(1 - predictions + epsilon)
        losses = -(labels * if_true) - (1 - labels) * if_false
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "sigmoid_cross_entropy_loss", [multi_class_labels, logits]) as scope:
        labels, logits = _pair(multi_class_labels, logits, "sigmoid_cross_entropy", None)
        if label_smoothing > 0:
            labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = nn_losses.sigmoid_cross_entropy_with_logits(
            labels=labels, logits=logits, name="xentropy"
        )
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "softmax_cross_entropy_loss", [onehot_labels, logits]) as scope:
        labels, logits = _pair(onehot_labels, logits, "softmax_cross_entropy", None)
        if label_smoothing > 0:
            share = label_smoothing / cast(shape(labels)[-1], logits.dtype)
            labels = labels * (1 - label_smoothing) + share
        labels = apply("StopGradient", labels, name="labels_stop_gradient")
        losses = nn_losses.softmax_cross_entropy_with_logits_v2(labels, logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Operand,
    logits: Operand,
    weights: Operand = 1.0,
    scope: str | None = None,
    loss_collection: str | None = _LOSSES,
    reduction: str = _USUAL,
) -> Any:
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [labels, logits]) as scope:
        logits = convert_to_tensor(logits)
        labels = without_spare_axis(convert_to_tensor(labels), logits, -1)
        weights = without_spare_axis(convert_to_tensor(weights), labels)
        losses = nn_losses.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits, name="xentropy"
        )
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)
