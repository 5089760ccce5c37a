# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scoring.metrics import (auc as auc, mean as mean, mean_iou as mean_iou,
    mean_per_class_accuracy as mean_per_class_accuracy, percentage_below as percentage_below,
    root_mean_squared_error as root_mean_squared_error)
from engine.namespaces.stubs._factory_made.library_scoring_metrics import (accuracy as accuracy,
    false_negatives as false_negatives,
    false_negatives_at_thresholds as false_negatives_at_thresholds,
    false_positives as false_positives,
    false_positives_at_thresholds as false_positives_at_thresholds,
    mean_absolute_error as mean_absolute_error, mean_squared_error as mean_squared_error,
    precision as precision, precision_at_thresholds as precision_at_thresholds, recall as recall,
    recall_at_thresholds as recall_at_thresholds, true_negatives as true_negatives,
    true_negatives_at_thresholds as true_negatives_at_thresholds, true_positives as true_positives,
    true_positives_at_thresholds as true_positives_at_thresholds)
__all__ = ["accuracy", "auc", "false_negatives", "false_negatives_at_thresholds", "false_positives",
    "false_positives_at_thresholds", "mean", "mean_absolute_error", "mean_iou",
    "mean_per_class_accuracy", "mean_squared_error", "percentage_below", "precision",
    "precision_at_thresholds", "recall", "recall_at_thresholds", "root_mean_squared_error",
    "true_negatives", "true_negatives_at_thresholds", "true_positives",
    "true_positives_at_thresholds"]
