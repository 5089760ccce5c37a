"""What a user is told about a name that the engine does not have."""

from __future__ import annotations

from collections.abc import Sequence

OUT_OF_SCOPE = {
    "Keras": ("keras",),
    "Estimator": ("estimator", "feature_column", "Estimator", "DNNClassifier", "DNNRegressor"),
    "Eager execution": (
        *("enable_eager_execution", "eager", "GradientTape", "function", "py_function"),
        *("enable_v2_behavior", "v2", "Module"),
    ),
    "Distributed and TPU training": (
        *("distribute", "tpu", "Server", "ClusterSpec", "SyncReplicasOptimizer"),
        "create_local_cluster",
    ),
}


class UnsupportedNameError(AttributeError):
    """TensorFlow may have this name, but the engine does not."""


def explain(namespace: str, name: str, known: Sequence[str]) -> AttributeError:
    prefix = f"tf.{namespace}." if namespace else "tf."
    if name.startswith("__"):
        return AttributeError(f"{prefix}{name}")
    for feature, names in OUT_OF_SCOPE.items():
        if name in names:
            return UnsupportedNameError(
                f"{feature} is not supported ({prefix}{name}). This engine runs TensorFlow 1 "
                "graphs and sessions. A model that was saved with it opens with `tfrepl load`."
            )
    if namespace == "python.debug":
        return UnsupportedNameError(
            f"tfdbg is not supported ({prefix}{name}). Use the plain session, and step through "
            "its runs with `tfrepl run --stop-at-run 1`."
        )
    from rapidfuzz import fuzz, process

    nearest = process.extract(name, known, scorer=fuzz.ratio, limit=3, score_cutoff=60)
    hint = f" Nearest: {', '.join(prefix + match for match, _, _ in nearest)}." if nearest else ""
    return UnsupportedNameError(f"{prefix}{name} is not supported.{hint}")
