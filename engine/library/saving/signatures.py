"""A SavedModel's signatures: which tensors are its inputs and outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from engine.core import dtypes
from engine.core.composite import Composite
from engine.core.graph import Graph, get_default_graph
from engine.core.operation import Tensor, TensorLike
from engine.formats.protobuf import protos, tensors
from engine.formats.protobuf.protos import Message
from engine.library.saving import saved_model_constants

_SPARSE_FIELDS = ("indices_tensor_name", "values_tensor_name", "dense_shape_tensor_name")


def build_tensor_info(tensor: Any) -> Message:
    info = protos.TensorInfo(dtype=int(tensor.dtype))
    tensors.write_shape(info.tensor_shape, tensor.get_shape().sizes)
    if isinstance(tensor, Composite):
        for field, component in zip(_SPARSE_FIELDS, tensor.components(), strict=True):
            setattr(info.coo_sparse, field, component.name)
    else:
        info.name = tensor.name
    return info


def tensor_names(info: Message) -> dict[str, str]:
    """The tensors behind a TensorInfo: one under the key "", or each part of a composite."""
    if info.HasField("coo_sparse"):
        fields = _SPARSE_FIELDS
        return {f.removesuffix("_tensor_name"): getattr(info.coo_sparse, f) for f in fields}
    if info.HasField("composite_tensor"):
        return {str(i): part.name for i, part in enumerate(info.composite_tensor.components)}
    return {"": info.name}


def get_tensor_from_tensor_info(
    tensor_info: Message, graph: Graph | None = None, import_scope: str | None = None
) -> Tensor:
    if not tensor_info.name:
        raise NotImplementedError("A TensorInfo that names no single tensor is not supported.")
    prefix = f"{import_scope}/" if import_scope else ""
    return (graph or get_default_graph()).get_tensor_by_name(prefix + tensor_info.name)


def build_signature_def(
    inputs: Mapping[str, Message] | None = None,
    outputs: Mapping[str, Message] | None = None,
    method_name: str | None = None,
) -> Message:
    return protos.SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def _signature(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str) -> Message:
    return build_signature_def(
        {key: build_tensor_info(tensor) for key, tensor in inputs.items()},
        {key: build_tensor_info(tensor) for key, tensor in outputs.items() if tensor is not None},
        method,
    )


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Message:
    for kind, given in (("inputs", inputs), ("outputs", outputs)):
        if not given:
            raise ValueError(f"Prediction {kind} cannot be None or empty.")
    return _signature(inputs, outputs, saved_model_constants.PREDICT_METHOD_NAME)


def _check_dtype(what: str, value: Any, dtype: dtypes.DType) -> None:
    if not isinstance(value, TensorLike) or value.as_tensor().dtype.base_dtype is not dtype:
        raise ValueError(f"{what} must be a {dtype.proto_name} Tensor.")


def classification_signature_def(examples: Any, classes: Any, scores: Any) -> Message:
    _check_dtype("Classification examples", examples, dtypes.string)
    if classes is None and scores is None:
        raise ValueError("Classification classes and scores cannot both be None.")
    if classes is not None:
        _check_dtype("Classification classes", classes, dtypes.string)
    if scores is not None:
        _check_dtype("Classification scores", scores, dtypes.float32)
    outputs = {
        saved_model_constants.CLASSIFY_OUTPUT_CLASSES: classes,
        saved_model_constants.CLASSIFY_OUTPUT_SCORES: scores,
    }
    return _signature(
        {saved_model_constants.CLASSIFY_INPUTS: examples},
        outputs,
        saved_model_constants.CLASSIFY_METHOD_NAME,
    )


def regression_signature_def(examples: Any, predictions: Any) -> Message:
    _check_dtype("Regression examples", examples, dtypes.string)
    _check_dtype("Regression predictions", predictions, dtypes.float32)
    outputs = {saved_model_constants.REGRESS_OUTPUTS: predictions}
    return _signature(
        {saved_model_constants.REGRESS_INPUTS: examples},
        outputs,
        saved_model_constants.REGRESS_METHOD_NAME,
    )
