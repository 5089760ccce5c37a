"""The losses and metrics of `contrib` and slim, which take predictions first and labels second."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from engine.builders.arrays.shapes import expand_dims, reshape
from engine.builders.base import Operand, convert_to_tensor, name_scope
from engine.builders.describing import describe
from engine.builders.math import elementwise as math
from engine.builders.math.ordering import in_top_k
from engine.builders.math.reductions import reduce_max, reduce_mean, reduce_sum
from engine.core import dtypes
from engine.core.operation import Tensor
from engine.library.scoring import losses, metrics
from engine.library.scoring.weighting import spread


def _by_example(weights: Operand, values: Operand) -> Tensor:
    """Here weights line up with the leading axes, where `tf.losses` wants them of equal rank."""
    tensor = convert_to_tensor(weights)
    for _ in range((convert_to_tensor(values).rank or 0) - tensor.rank if tensor.rank else 0):
        tensor = expand_dims(tensor, -1)
    return tensor


def _flat(weights: Operand) -> Tensor:
    tensor = convert_to_tensor(weights)
    return reshape(tensor, [-1]) if tensor.rank else tensor


def absolute_difference(
    predictions: Operand, labels: Operand = None, weights: Operand = 1.0, scope: str | None = None
) -> Any:
    return losses.absolute_difference(labels, predictions, _by_example(weights, predictions), scope)


def mean_squared_error(
    predictions: Operand, labels: Operand = None, weights: Operand = 1.0, scope: str | None = None
) -> Any:
    return losses.mean_squared_error(labels, predictions, _by_example(weights, predictions), scope)


def log_loss(
    predictions: Operand,
    labels: Operand = None,
    weights: Operand = 1.0,
    epsilon: Operand = 1e-7,
    scope: str | None = None,
) -> Any:
    return losses.log_loss(labels, predictions, _by_example(weights, predictions), epsilon, scope)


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
    weights = _by_example(weights, logits)
    return losses.sigmoid_cross_entropy(multi_class_labels, logits, weights, label_smoothing, scope)


def softmax_cross_entropy(
    logits: Operand,
    onehot_labels: Operand,
    weights: Operand = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
) -> Any:
    return losses.softmax_cross_entropy(
        onehot_labels, logits, _flat(weights), label_smoothing, scope
    )


def sparse_softmax_cross_entropy(
    logits: Operand, labels: Operand, weights: Operand = 1.0, scope: str | None = None
) -> Any:
    return losses.sparse_softmax_cross_entropy(reshape(labels, [-1]), logits, _flat(weights), scope)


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
        each = spread(convert_to_tensor(weights, dtypes.float32), hits)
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
