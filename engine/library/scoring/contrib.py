"""The losses and metrics of `contrib` and slim, which take predictions first and labels second."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from engine.builders.arrays.shapes import ones_like, rank, reshape, shape, squeeze
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.describing import describe
from engine.builders.math import elementwise as math
from engine.builders.math.ordering import in_top_k
from engine.builders.math.reductions import reduce_max, reduce_mean, reduce_prod, reduce_sum
from engine.core import dtypes
from engine.core.graph import get_default_graph
from engine.core.operation import Tensor
from engine.library.scoring import losses, metrics

_UNREDUCED: dict[str, Any] = {"loss_collection": None, "reduction": losses.Reduction.NONE}


def _weighted_mean(values: Tensor, weights: Operand) -> Tensor:
    """Weights line up with the leading axes, where `tf.losses` wants them of equal rank."""
    weights = math.cast(convert_to_tensor(weights), dtypes.float32)
    if weights.rank is None:
        raise ValueError("The rank of `weights` must be known.")
    if weights.rank == 0:
        return losses.compute_weighted_loss(values, weights, get_default_graph().name_prefix)  # type: ignore[no-any-return]
    if weights.rank > 1 and weights.sizes[-1] in (1, None):
        weights = squeeze(weights, [-1])
    singles = math.cast(values, dtypes.float32)
    trailing = apply("Range", weights.rank, rank(singles), 1)
    total = reduce_sum(reduce_sum(singles, trailing) * weights)
    # As in TensorFlow, a weight counts once however far it is spread along its own axes.
    present = reduce_sum(math.cast(math.not_equal(weights, 0.0), dtypes.float32))
    each = math.cast(reduce_prod(shape(singles)[weights.rank :]), dtypes.float32)
    loss: Tensor = math.cast(math.div_no_nan(total, present * each, name="value"), values.dtype)
    losses.add_loss(loss)
    return loss


def absolute_difference(
    predictions: Operand, labels: Operand = None, weights: Operand = 1.0, scope: str | None = None
) -> Any:
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]):
        return _weighted_mean(
            losses.absolute_difference(labels, predictions, **_UNREDUCED), weights
        )


def mean_squared_error(
    predictions: Operand, labels: Operand = None, weights: Operand = 1.0, scope: str | None = None
) -> Any:
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]):
        return _weighted_mean(losses.mean_squared_error(labels, predictions, **_UNREDUCED), weights)


def log_loss(
    predictions: Operand,
    labels: Operand = None,
    weights: Operand = 1.0,
    epsilon: Operand = 1e-7,
    scope: str | None = None,
) -> Any:
    with name_scope(scope, "log_loss", [predictions, labels, weights]):
        return _weighted_mean(
            losses.log_loss(labels, predictions, epsilon=epsilon, **_UNREDUCED), weights
        )


def hinge_loss(logits: Operand, labels: Operand = None, scope: str | None = None) -> Any:
    """Unlike the others, this is neither reduced nor collected."""
    return losses.hinge_loss(labels, logits, 1.0, scope, None, losses.Reduction.NONE)


def sigmoid_cross_entropy(
    logits: Operand,
    multi_class_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Any:
    with name_scope(scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]):
        each = losses.sigmoid_cross_entropy(
            multi_class_labels, logits, 1.0, label_smoothing, **_UNREDUCED
        )
        return _weighted_mean(each, weights)


def softmax_cross_entropy(
    logits: Operand,
    onehot_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Any:
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]):
        logits = convert_to_tensor(logits)
        labels = math.cast(onehot_labels, logits.dtype)
        if label_smoothing > 0:
            # TensorFlow 1.15 counts the classes on axis 1, whatever the rank.
            classes = math.cast(shape(labels)[1], logits.dtype)
            labels = labels * (1 - label_smoothing) + label_smoothing / classes
        return _weighted_mean(losses.softmax_cross_entropy(labels, logits, **_UNREDUCED), weights)


def sparse_softmax_cross_entropy(
    logits: Operand, labels: Operand, weights: Operand = 1.0, scope: str | None = None
) -> Any:
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]):
        return _weighted_mean(
            losses.sparse_softmax_cross_entropy(reshape(labels, [-1]), logits, **_UNREDUCED),
            weights,
        )


def accuracy(
    predictions: Operand, labels: Operand, weights: Operand = None, name: str | None = None
) -> Tensor:
    """The share of right answers in one batch. It has no state."""
    with name_scope(name, "accuracy", [predictions, labels]):
        labels = convert_to_tensor(labels)
        if labels.dtype.is_floating:
            raise ValueError(
                f"Labels should have bool, integer, or string dtype, not {labels.dtype!r}"
            )
        hits = math.cast(math.equal(predictions, labels), dtypes.float32)
        if weights is None:
            return reduce_mean(hits)
        each = convert_to_tensor(weights, dtypes.float32) * ones_like(hits)
        return math.truediv(reduce_sum(hits * each), reduce_sum(each))


def f1_score(
    labels: Operand,
    predictions: Operand,
    weights: Operand = None,
    num_thresholds: int = 200,
    metrics_collections: metrics.Keys = None,
    updates_collections: metrics.Keys = None,
    name: str | None = None,
) -> metrics.Metric:
    """The best F1 score over evenly spaced thresholds."""

    def best(tp: Tensor, fn: Tensor, fp: Tensor) -> Tensor:
        return reduce_max(math.div_no_nan(2 * tp, 2 * tp + fp + fn))

    with name_scope(name, "f1", [labels, predictions, weights]):
        thresholds = metrics.even_thresholds(num_thresholds)
        kinds = ("true_positives", "false_negatives", "false_positives")
        counts = metrics.outcomes_at(labels, predictions, thresholds, weights, kinds)
        return metrics.derived(best, counts, metrics_collections, updates_collections)


def _streaming(metric: Callable[..., metrics.Metric]) -> Callable[..., metrics.Metric]:
    def streaming(predictions: Operand, labels: Operand, *args: Any, **kwargs: Any) -> Any:
        return metric(labels, predictions, *args, **kwargs)

    return streaming


streaming_accuracy = _streaming(metrics.accuracy)
streaming_auc = _streaming(metrics.auc)
streaming_false_negatives = _streaming(metrics.false_negatives)
streaming_false_positives = _streaming(metrics.false_positives)
streaming_mean_absolute_error = _streaming(metrics.mean_absolute_error)
streaming_mean_iou = _streaming(metrics.mean_iou)
streaming_mean_squared_error = _streaming(metrics.mean_squared_error)
streaming_precision = _streaming(metrics.precision)
streaming_recall = _streaming(metrics.recall)
streaming_root_mean_squared_error = _streaming(metrics.root_mean_squared_error)
streaming_true_negatives = _streaming(metrics.true_negatives)
streaming_true_positives = _streaming(metrics.true_positives)

describe(
    globals(),
    "It is its namesake in `tf.metrics`, but takes `predictions` before `labels`.",
    streaming_accuracy="Track how often the predictions equal the labels.",
    streaming_auc="Track the area under the ROC or precision-recall curve.",
    streaming_false_negatives="Count the true labels that are not predicted.",
    streaming_false_positives="Count the false labels that are predicted.",
    streaming_mean_absolute_error="Track the mean absolute error.",
    streaming_mean_iou="Track intersection over union, averaged over the classes.",
    streaming_mean_squared_error="Track the mean squared error.",
    streaming_precision="Track the share of true predictions that are right.",
    streaming_recall="Track the share of true labels that are predicted.",
    streaming_root_mean_squared_error="Track the root of the mean squared error.",
    streaming_true_negatives="Count the false labels that are not predicted.",
    streaming_true_positives="Count the true labels that are predicted.",
)


def streaming_recall_at_k(
    predictions: Operand,
    labels: Operand,
    k: int,
    weights: Operand = None,
    metrics_collections: metrics.Keys = None,
    updates_collections: metrics.Keys = None,
    name: str | None = None,
) -> metrics.Metric:
    hits = math.cast(in_top_k(predictions, labels, k), dtypes.float32)
    name = name or f"recall_at_{k}"
    return metrics.mean(hits, weights, metrics_collections, updates_collections, name)


def aggregate_metrics(*value_update_tuples: metrics.Metric) -> tuple[list[Any], list[Any]]:
    if not value_update_tuples:
        raise ValueError("Expected at least one value_tensor/update_op pair")
    values, updates = zip(*value_update_tuples, strict=True)
    return list(values), list(updates)


def aggregate_metric_map(names_to_tuples: Mapping[str, metrics.Metric]) -> tuple[Any, Any]:
    values = {name: pair[0] for name, pair in names_to_tuples.items()}
    return values, {name: pair[1] for name, pair in names_to_tuples.items()}
