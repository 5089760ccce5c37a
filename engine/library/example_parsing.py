"""Descriptions of the features of an Example, and the nodes that parse them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from engine.builders.base import Operand, add_op, apply, constant, convert_to_tensor, name_scope
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.core import dtypes
from engine.core.dtypes import DType, as_dtype
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape


class VarLenFeature(NamedTuple):
    dtype: Any


class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class SparseFeature(NamedTuple):
    index_key: Any
    value_key: str
    dtype: Any
    size: Any
    already_sorted: bool = False


Features = Mapping[str, Any]


def _feature_type(key: str, feature: Any) -> DType:
    dtype = as_dtype(feature.dtype)
    if dtype not in (dtypes.float32, dtypes.int64, dtypes.string):
        raise TypeError(
            f"Feature {key!r} has DataType {dtype.name} not in list of allowed values: "
            "float32, int64, string"
        )
    return dtype


def _index_keys(feature: SparseFeature) -> list[str]:
    return [feature.index_key] if isinstance(feature.index_key, str) else list(feature.index_key)


class _Request:
    """Features sorted into the parallel lists that the parsing ops take."""

    def __init__(self, features: Features | None, *, steps: bool = False) -> None:
        """`steps`: these are the feature lists of a SequenceExample."""
        self.features = features = features or {}
        self.sparse: dict[str, DType] = {}
        self.dense: dict[str, Any] = {}
        for key in sorted(features):
            feature = features[key]
            if isinstance(feature, VarLenFeature):
                self.sparse[key] = _feature_type(key, feature)
            elif isinstance(feature, SparseFeature) and not steps:
                self.sparse.update(dict.fromkeys(_index_keys(feature), dtypes.int64))
                self.sparse[feature.value_key] = _feature_type(key, feature)
            elif isinstance(feature, FixedLenSequenceFeature) or (
                isinstance(feature, FixedLenFeature) and not steps
            ):
                self.dense[key] = feature
            else:
                raise ValueError(f"Invalid feature {key}:{feature}.")
        self.dense_types = [_feature_type(*item) for item in self.dense.items()]
        self.dense_shapes = [self._shape(*item, steps) for item in self.dense.items()]

    @staticmethod
    def _shape(key: str, feature: Any, steps: bool) -> TensorShape:
        shape = TensorShape(feature.shape)
        if not shape.is_fully_defined():
            raise ValueError(
                f"All dimensions of shape for feature {key} need to be known but received "
                f"{feature.shape}."
            )
        if steps or isinstance(feature, FixedLenFeature):
            return shape
        if not feature.allow_missing:
            raise ValueError("FixedLenSequenceFeature requires allow_missing to be True here.")
        return TensorShape([None]).concatenate(shape)

    def defaults(self) -> list[Tensor]:
        return list(map(_default, self.dense, self.dense.values(), self.dense_shapes))

    def attrs(self, prefix: str = "") -> dict[str, Any]:
        return {
            f"{prefix}sparse_types": list(self.sparse.values()),
            f"{prefix}dense_shapes": self.dense_shapes,
        }

    def key_attrs(self, prefix: str = "") -> dict[str, Any]:
        return {f"{prefix}sparse_keys": list(self.sparse), f"{prefix}dense_keys": list(self.dense)}

    def results(self, outputs: Iterator[Tensor]) -> dict[str, Any]:
        """The parsed features, from as many of the op's outputs as belong to them."""
        parts = [[next(outputs) for _ in self.sparse] for _ in range(3)]
        found: dict[str, Any] = dict(zip(self.sparse, map(SparseTensor, *parts)))
        found.update((key, next(outputs)) for key in self.dense)
        return {
            key: _merged(feature, found) if isinstance(feature, SparseFeature) else found[key]
            for key, feature in self.features.items()
        }


def _default(key: str, feature: Any, shape: TensorShape) -> Tensor:
    value, dtype = feature.default_value, as_dtype(feature.dtype)
    is_padding = not shape.is_fully_defined()
    if value is None:
        blank = b"" if dtype is dtypes.string else 0
        return constant(blank if is_padding else [], dtype)
    tensor = convert_to_tensor(value, dtype, "key_" + re.sub(r"[^A-Za-z0-9_.\-/]", "_", key))
    return apply("Reshape", tensor, constant([] if is_padding else shape, dtypes.int32))


def _merged(feature: SparseFeature, found: Mapping[str, SparseTensor]) -> SparseTensor:
    """The sparse tensor whose last coordinates are themselves features."""
    values = found[feature.value_key]
    ids = [found[key].values[:, None] for key in _index_keys(feature)]
    sizes = feature.size if isinstance(feature.size, Sequence) else [feature.size]
    shape = apply("ConcatV2", [values.dense_shape[:-1], constant(sizes, dtypes.int64)], 0)
    parts: Sequence[Tensor] = apply("ConcatV2", [values.indices[:, :-1], *ids], 1), values.values
    if not feature.already_sorted:
        parts = add_op("SparseReorder", *parts, shape).outputs
    return SparseTensor(parts[0], parts[1], shape)


def _names(names: Operand) -> Operand:
    return constant([], dtypes.string) if names is None else names


def parse_example(
    serialized: Operand, features: Features, name: str | None = None, example_names: Operand = None
) -> dict[str, Any]:
    if not features:
        raise ValueError(f"Missing: features was {features}.")
    request = _Request(features)
    with name_scope(name, "ParseExample", [serialized, example_names]):
        keys = list(request.sparse), list(request.dense)
        inputs = serialized, _names(example_names), *keys, request.defaults()
        op = add_op("ParseExample", *inputs, **request.attrs())
        return request.results(iter(op.outputs))


def parse_single_example(
    serialized: Operand, features: Features, name: str | None = None, example_names: Operand = None
) -> dict[str, Any]:
    """`example_names` only labels TensorFlow's error messages, so it goes unused."""
    if not features:
        raise ValueError("Missing features.")
    request = _Request(features)
    with name_scope(name, "ParseSingleExample", [serialized]):
        attrs = {**request.attrs(), **request.key_attrs(), "num_sparse": len(request.sparse)}
        op = add_op("ParseSingleExample", serialized, request.defaults(), **attrs)
        return request.results(iter(op.outputs))


def _sequence_requests(
    context_features: Features | None, sequence_features: Features | None
) -> tuple[_Request, _Request, list[str], dict[str, Any]]:
    """The two requests, the feature lists that may be missing, and the attrs of both ops."""
    if not (context_features or sequence_features):
        raise ValueError("Missing features.")
    context, lists = _Request(context_features), _Request(sequence_features, steps=True)
    if any(feature.default_value is not None for feature in lists.dense.values()):
        raise NotImplementedError("A default_value for a feature list is not supported.")
    optional = [key for key, feature in lists.dense.items() if feature.allow_missing]
    attrs = {**context.attrs("context_"), **lists.attrs("feature_list_")}
    return context, lists, optional, {**attrs, "feature_list_dense_types": lists.dense_types}


def parse_single_sequence_example(
    serialized: Operand,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Operand = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    context, lists, optional, attrs = _sequence_requests(context_features, sequence_features)
    with name_scope(name, "ParseSingleSequenceExample", [serialized]):
        keys = map(list, (context.sparse, context.dense, lists.sparse, lists.dense))
        label = "" if example_name is None else example_name
        inputs = serialized, optional, *keys, context.defaults(), label
        outputs = iter(add_op("ParseSingleSequenceExample", *inputs, **attrs).outputs)
        return context.results(outputs), lists.results(outputs)


def parse_sequence_example(
    serialized: Operand,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Operand = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Tensor]]:
    """The context, the feature lists, and the lengths of the dense lists, for a batch."""
    context, lists, optional, attrs = _sequence_requests(context_features, sequence_features)
    for prefix, request in (("context_", context), ("feature_list_", lists)):
        attrs.update(request.key_attrs(prefix))
        attrs.update(
            {f"N{prefix}sparse": len(request.sparse), f"N{prefix}dense": len(request.dense)}
        )
    attrs["feature_list_dense_missing_assumed_empty"] = optional
    with name_scope(name, "ParseSequenceExample", [serialized]):
        inputs = serialized, _names(example_names), context.defaults()
        outputs = iter(add_op("ParseSequenceExample", *inputs, **attrs).outputs)
        return context.results(outputs), lists.results(outputs), dict(zip(lists.dense, outputs))


def decode_json_example(json_examples: Operand, name: str | None = None) -> Tensor:
    return apply("DecodeJSONExample", json_examples, name=name)
