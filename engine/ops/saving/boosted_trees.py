"""The ops with which an exported boosted-trees Estimator restores itself and predicts."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.state import Resource, State
from engine.core.values import Array, frozen
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.handles import SHARING, held


class TreeStore(Resource):
    """Holds an ensemble's stamp and bytes, or each feature's bucket boundaries."""

    contents: tuple[Array, ...] | None = None


def _contents(handle: Any) -> tuple[Array, ...]:
    store: TreeStore = held(handle, TreeStore)
    if store.contents is None:
        raise errors.NotFoundError(message=f"Resource {store.op.name} does not exist.")
    return store.contents


_reader = functools.partial(op, effects=Effect.READ)
_writer = functools.partial(op, outputs="", shape=None, effects=Effect.WRITE)
_TREES, _QUANTILES = "tree_ensemble_handle:resource", "quantile_stream_resource_handle:resource"
_SAVED = "stamp_token:int64 tree_ensemble_serialized:string"


@_reader(
    "BoostedTreesEnsembleResourceHandleOp BoostedTreesQuantileStreamResourceHandleOp",
    "",
    "resource:resource",
    attrs=SHARING,
    shape=shape_rules.scalar,
)
def handle(*, op: Operation, state: State) -> TreeStore:
    return state.resource(op, lambda: TreeStore(state, op))


_ASKS: dict[str, Any] = {"outputs": "is_initialized:bool", "shape": shape_rules.scalar}


@_reader("IsBoostedTreesEnsembleInitialized", _TREES, **_ASKS)
@_reader("IsBoostedTreesQuantileStreamResourceInitialized", _QUANTILES, **_ASKS)
def is_initialized(store: Any) -> Array:
    return np.bool_(held(store, TreeStore).contents is not None)


@_writer("BoostedTreesDeserializeEnsemble", f"{_TREES} {_SAVED}")
@_writer(
    "BoostedTreesQuantileStreamResourceDeserialize",
    f"{_QUANTILES} bucket_boundaries:num_streams*float32",
)
def fill(store: Any, *contents: Array) -> None:
    held(store, TreeStore).set(contents=tuple(map(frozen, contents)))


@_writer("BoostedTreesCreateEnsemble", f"{_TREES} {_SAVED}")
def create(store: Any, *contents: Array) -> None:
    if not is_initialized(store):
        fill(store, *contents)


@_writer(
    "BoostedTreesCreateQuantileStreamResource",
    f"{_QUANTILES} epsilon:float32 num_streams:int64",
    attrs={"max_elements": 2**40},
)
def create_quantiles(store: Any, epsilon: Array, count: Array) -> None:
    create(store, *np.empty((int(count), 0), np.float32))


_reader("BoostedTreesSerializeEnsemble", _TREES, _SAVED, shape=shape_rules.scalar)(_contents)
_reader(
    "BoostedTreesQuantileStreamResourceGetBucketBoundaries",
    _QUANTILES,
    "bucket_boundaries:num_features*float32",
    attrs={"num_features": int},
    shape=shape_rules.vector,
)(_contents)


def _leaf_value(leaf: Any) -> Any:
    if leaf.WhichOneof("leaf") == "sparse_vector":
        raise errors.unsupported("A tree with sparse leaves")
    return np.array(leaf.vector.value[:] or leaf.scalar, np.float32)


def _logits_shape(op: Operation) -> Shape:
    return shape_rules.ranked(op.inputs[1], 1)[0], op.attrs["logits_dimension"]


@_reader(
    "BoostedTreesPredict",
    f"{_TREES} bucketized_features:num_bucketized_features*int32",
    "logits:float32",
    attrs={"logits_dimension": int},
    shape=_logits_shape,
)
def predict(store: Any, *features: Array, logits_dimension: int) -> Array:
    from google.protobuf.message import DecodeError  # Any search for an op may load this module.

    from engine.formats.protobuf import protos

    try:
        ensemble = protos.TreeEnsemble.FromString(_contents(store)[1].item())
    except DecodeError:
        raise errors.invalid("Unable to parse tree ensemble proto.") from None
    columns = [each if each.ndim == 2 else each[:, None] for each in features]
    logits = np.zeros((len(features[0]), logits_dimension), np.float32)
    for tree, weight in zip(ensemble.trees, ensemble.tree_weights):
        places = np.zeros(len(logits), np.intp)
        for at, node in enumerate(tree.nodes):
            rows, kind = places == at, node.WhichOneof("node")
            if kind == "leaf":
                logits[rows] += weight * _leaf_value(node.leaf)
            elif kind is None:
                raise errors.unsupported("A tree that splits on raw values")
            else:
                split = getattr(node, kind)
                if not all(
                    at < child < len(tree.nodes) for child in (split.left_id, split.right_id)
                ):
                    raise errors.invalid(f"The children of a tree's node {at} do not follow it.")
                values = columns[split.feature_id][rows, split.dimension_id]
                is_ordered = kind == "bucketized_split"
                goes_left = values <= split.threshold if is_ordered else values == split.value
                places[rows] = np.where(goes_left, split.left_id, split.right_id)
    return logits
