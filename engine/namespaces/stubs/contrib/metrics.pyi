# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.math.ordering import (confusion_matrix as confusion_matrix)
from engine.library.scoring.contrib import (accuracy as accuracy,
    aggregate_metric_map as aggregate_metric_map, aggregate_metrics as aggregate_metrics,
    f1_score as f1_score, streaming_recall_at_k as streaming_recall_at_k)
from engine.library.scoring.metrics import (mean as streaming_mean)
from engine.namespaces.stubs._factory_made.library_scoring_contrib import (streaming_accuracy as streaming_accuracy,
    streaming_auc as streaming_auc, streaming_false_negatives as streaming_false_negatives,
    streaming_false_positives as streaming_false_positives,
    streaming_mean_absolute_error as streaming_mean_absolute_error,
    streaming_mean_iou as streaming_mean_iou,
    streaming_mean_squared_error as streaming_mean_squared_error,
    streaming_precision as streaming_precision, streaming_recall as streaming_recall,
    streaming_root_mean_squared_error as streaming_root_mean_squared_error,
    streaming_true_negatives as streaming_true_negatives,
    streaming_true_positives as streaming_true_positives)
__all__ = ["accuracy", "aggregate_metric_map", "aggregate_metrics", "confusion_matrix", "f1_score",
    "streaming_accuracy", "streaming_auc", "streaming_false_negatives", "streaming_false_positives",
    "streaming_mean", "streaming_mean_absolute_error", "streaming_mean_iou",
    "streaming_mean_squared_error", "streaming_precision", "streaming_recall",
    "streaming_recall_at_k", "streaming_root_mean_squared_error", "streaming_true_negatives",
    "streaming_true_positives"]
