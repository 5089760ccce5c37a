# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def streaming_accuracy(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track how often the predictions equal the labels.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_auc(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track the area under the ROC or precision-recall curve.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_false_negatives(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Count the true labels that are not predicted.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_false_positives(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Count the false labels that are predicted.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_mean_absolute_error(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track the mean absolute error.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_mean_iou(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track intersection over union, averaged over the classes.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_mean_squared_error(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track the mean squared error.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_precision(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track the share of true predictions that are right.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_recall(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Track the share of true labels that are predicted.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_root_mean_squared_error(predictions: Any, labels: Any, *args: Any,
    **kwargs: Any) -> Any:
    """Track the root of the mean squared error.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_true_negatives(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Count the false labels that are not predicted.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
def streaming_true_positives(predictions: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
    """Count the true labels that are predicted.

    It is its namesake in `tf.metrics`, but takes `predictions` before `labels`. """
