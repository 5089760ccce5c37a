"""Losses and metrics."""

from engine.namespaces.table import export

OLD_LOSSES = ("contrib.losses", "contrib.slim.losses")
OLD_METRICS = ("contrib.metrics", "contrib.slim.metrics")

export(
    "library.scoring.losses",
    """Reduction absolute_difference add_loss compute_weighted_loss cosine_distance get_losses
    get_regularization_loss get_regularization_losses get_total_loss hinge_loss huber_loss log_loss
    mean_pairwise_squared_error mean_squared_error sigmoid_cross_entropy softmax_cross_entropy
    sparse_softmax_cross_entropy""",
    "losses",
    "python.ops.losses.losses",
)
export(
    "library.scoring.metrics",
    """accuracy auc false_negatives false_positives mean mean_absolute_error mean_iou
    mean_squared_error percentage_below precision precision_at_thresholds recall
    recall_at_thresholds root_mean_squared_error true_negatives true_positives
    mean_per_class_accuracy false_negatives_at_thresholds false_positives_at_thresholds
    true_negatives_at_thresholds true_positives_at_thresholds""",
    "metrics",
    "python.ops.metrics",
)
export(
    "library.scoring.losses",
    "add_loss get_losses get_regularization_losses get_total_loss",
    *OLD_LOSSES,
)
export(
    "library.scoring.contrib",
    """absolute_difference hinge_loss log_loss mean_squared_error sigmoid_cross_entropy
    softmax_cross_entropy sparse_softmax_cross_entropy""",
    *OLD_LOSSES,
)
export("library.scoring.metrics", "streaming_mean=mean", *OLD_METRICS)
export(
    "library.scoring.contrib",
    """accuracy aggregate_metric_map aggregate_metrics f1_score streaming_accuracy streaming_auc
    streaming_false_negatives streaming_false_positives streaming_mean_absolute_error
    streaming_mean_iou streaming_mean_squared_error streaming_precision streaming_recall
    streaming_recall_at_k streaming_root_mean_squared_error streaming_true_negatives
    streaming_true_positives""",
    *OLD_METRICS,
)
