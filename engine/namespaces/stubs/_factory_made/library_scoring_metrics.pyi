# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def accuracy(labels: Any, predictions: Any, weights: Any = None, metrics_collections: Any = None,
    updates_collections: Any = None, name: str | None = None) -> Any:
    """Track how often `predictions` equal `labels`. Pass classes, not scores.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def false_negatives(labels: Any, predictions: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count where the label is true and the prediction is not.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def false_negatives_at_thresholds(labels: Any, predictions: Any, thresholds: Any,
    weights: Any = None, metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count the true labels with a score up to each threshold.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def false_positives(labels: Any, predictions: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count where the prediction is true and the label is not.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def false_positives_at_thresholds(labels: Any, predictions: Any, thresholds: Any,
    weights: Any = None, metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count the false labels with a score above each threshold.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def mean_absolute_error(labels: Any, predictions: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Track the mean of `abs(predictions - labels)`.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def mean_squared_error(labels: Any, predictions: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Track the mean of `(predictions - labels) ** 2`.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def precision(labels: Any, predictions: Any, weights: Any = None, metrics_collections: Any = None,
    updates_collections: Any = None, name: str | None = None) -> Any:
    """Track the share of true predictions that are right. Any nonzero value is true.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def precision_at_thresholds(labels: Any, predictions: Any, thresholds: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Track the precision of `predictions > t`, for each threshold.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def recall(labels: Any, predictions: Any, weights: Any = None, metrics_collections: Any = None,
    updates_collections: Any = None, name: str | None = None) -> Any:
    """Track the share of true labels that are predicted. Any nonzero value is true.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def recall_at_thresholds(labels: Any, predictions: Any, thresholds: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Track the recall of `predictions > t`, for each threshold.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def true_negatives(labels: Any, predictions: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count where label and prediction are both false.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def true_negatives_at_thresholds(labels: Any, predictions: Any, thresholds: Any,
    weights: Any = None, metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count the false labels with a score up to each threshold.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def true_positives(labels: Any, predictions: Any, weights: Any = None,
    metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count where label and prediction are both true. Any nonzero value is.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
def true_positives_at_thresholds(labels: Any, predictions: Any, thresholds: Any,
    weights: Any = None, metrics_collections: Any = None, updates_collections: Any = None,
    name: str | None = None) -> Any:
    """Count the true labels with a score above each threshold.

    Returns `(value, update)`. Totals grow with each update, until local variables are reset. """
