"""Activation functions, softmax, biases and the cross-entropy ops, with their gradient ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import FLOAT, INDEX, NUMBER, REAL
from engine.core.faults import IndexOutOfRange
from engine.core.operation import Operation
from engine.core.registry import Kernel
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import floats, shape_rules
from engine.ops.support.channels import channel_sums, per_channel, widened

_SELU_SCALE = 1.0507009873554804934193349852946
_SELU_SCALE_ALPHA = 1.7580993408473768599402175208123
_LEAKY = {"alpha": float(np.float32(0.2)), "T": dtypes.float32}
# The ufunc behind `np.clip`, whose Python wrapper costs more than the work on a small array.
_clip = np._core.umath.clip  # type: ignore[attr-defined]


def _activation(
    name: str, types: tuple[dtypes.DType, ...] = FLOAT, **options: Any
) -> Callable[[Kernel], Kernel]:
    options = {"types": {"T": types}, "shape": shape_rules.unchanged, "fresh": True, **options}
    return op(name, "features:T", "activations:T", **options)


def _backprop(
    name: str, second: str = "features", types: tuple[dtypes.DType, ...] = FLOAT, **options: Any
) -> Callable[[Kernel], Kernel]:
    options = {"types": {"T": types}, "shape": shape_rules.all_alike, "fresh": True, **options}
    return op(name, f"gradients:T {second}:T", "backprops:T", **options)


def _check_alike(gradients: Array, features: Array) -> None:
    if gradients.shape != features.shape:
        raise errors.invalid("Inputs must have the same size")


def _clipping(upper: float) -> Callable[[Operation], Kernel | None]:
    """Clipping between two bounds is vectorized, and `maximum` with a scalar is not."""

    def specialize(node: Operation) -> Kernel | None:
        dtype = node.outputs[0].dtype
        if dtype not in (dtypes.float32, dtypes.float64):
            return None
        low, high = np.zeros((), dtype.numpy), np.array(upper, dtype.numpy)
        return lambda features, out=None: _clip(features, low, high, out)

    return specialize


@_activation("Relu", (*REAL, dtypes.qint8), in_place=True, specialize=_clipping(np.inf))
def relu(features: Array, *, out: Array = None) -> Array:
    return np.maximum(features, features.dtype.type(0), out=out)


@_activation("Relu6", REAL, in_place=True, specialize=_clipping(6))
def relu6(features: Array, *, out: Array = None) -> Array:
    return np.minimum(relu(features), features.dtype.type(6), out=out)


@_backprop("ReluGrad", types=REAL, in_place=True)
def relu_grad(gradients: Array, features: Array, *, out: Array = None) -> Array:
    _check_alike(gradients, features)
    return np.multiply(gradients, features > 0, out=out)


@_backprop("Relu6Grad", types=REAL, in_place=True)
def relu6_grad(gradients: Array, features: Array, *, out: Array = None) -> Array:
    _check_alike(gradients, features)
    return np.multiply(gradients, (features > 0) & (features < 6), out=out)


@_activation("LeakyRelu", attrs=_LEAKY)
def leaky_relu(features: Array, *, alpha: float) -> Array:
    scaled = features * features.dtype.type(alpha)
    if 0 < alpha <= 1:
        return np.maximum(features, scaled)
    return np.where(features > 0, features, scaled)


@_backprop("LeakyReluGrad", attrs=_LEAKY)
def leaky_relu_grad(gradients: Array, features: Array, *, alpha: float) -> Array:
    _check_alike(gradients, features)
    return np.where(features > 0, gradients, gradients * gradients.dtype.type(alpha))


@_activation("Elu")
@widened
def elu(features: Array) -> Array:
    return np.maximum(features, 0) + np.expm1(np.minimum(features, 0))


@_backprop("EluGrad", "outputs")
@widened
def elu_grad(gradients: Array, outputs: Array) -> Array:
    _check_alike(gradients, outputs)
    return gradients * (np.fmin(outputs, 0) + 1)


@_activation("Selu")
@widened
def selu(features: Array) -> Array:
    negative = np.expm1(np.minimum(features, 0))
    return _SELU_SCALE * np.maximum(features, 0) + _SELU_SCALE_ALPHA * negative


@_backprop("SeluGrad", "outputs")
@widened
def selu_grad(gradients: Array, outputs: Array) -> Array:
    _check_alike(gradients, outputs)
    return gradients * np.where(outputs < 0, outputs + _SELU_SCALE_ALPHA, _SELU_SCALE)


@_activation("Softplus")
@widened
def softplus(features: Array) -> Array:
    return np.maximum(features, 0) + np.log1p(floats.exp(-np.abs(features)))


@_backprop("SoftplusGrad")
@widened
def softplus_grad(gradients: Array, features: Array) -> Array:
    _check_alike(gradients, features)
    return gradients / (np.exp(-features) + 1)


@_activation("Softsign")
@widened
def softsign(features: Array) -> Array:
    return features / (np.abs(features) + 1)


@_backprop("SoftsignGrad")
@widened
def softsign_grad(gradients: Array, features: Array) -> Array:
    _check_alike(gradients, features)
    return gradients / np.square(np.abs(features) + 1)


# Softmax and cross-entropy


def _softmax_shape(op: Operation) -> Shape:
    return shape_rules.ranked(op.inputs[0], 1)


def _shifted(logits: Array) -> Array:
    if not logits.ndim:
        raise errors.invalid("logits must have >= 1 dimension, got []")
    return logits - np.maximum.reduce(logits, -1, keepdims=True, initial=-np.inf)


@op("Softmax", "logits:T", "softmax:T", types={"T": FLOAT}, shape=_softmax_shape, fresh=True)
@widened
def softmax(logits: Array) -> Array:
    result = _shifted(logits)
    np.exp(result, result)
    result *= 1 / np.add.reduce(result, -1, keepdims=True)
    return floats.flushed(result)


@op("LogSoftmax", "logits:T", "logsoftmax:T", types={"T": FLOAT}, shape=_softmax_shape, fresh=True)
@widened
def log_softmax(logits: Array) -> Array:
    result = _shifted(logits)
    result -= np.log(np.add.reduce(np.exp(result), -1, keepdims=True))
    return result


def _cross_entropy_shape(op: Operation) -> list[Shape]:
    sizes = shapes.broadcast(op.inputs[0].sizes, op.inputs[1].sizes)
    if sizes is None:
        known = op.inputs[0].sizes or op.inputs[1].sizes or ()
        sizes = tuple(None if n == 1 else n for n in known) if len(known) == 2 else (None, None)
    if len(sizes) != 2:
        raise ShapeError(f"Shape must be broadcasted with rank 2, but is rank {len(sizes)}")
    return [sizes[:1], sizes]


@op(
    "SoftmaxCrossEntropyWithLogits",
    "features:T labels:T",
    "loss:T backprop:T",
    types={"T": FLOAT},
    shape=_cross_entropy_shape,
    fresh=True,
)
@widened
def softmax_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    if logits.shape != labels.shape:
        logits, labels = np.broadcast_arrays(logits, labels)
    if logits.ndim != 2:
        raise errors.invalid("logits and labels must be either 2-dimensional, or broadcasted")
    shifted = _shifted(logits)
    exponentials = np.exp(shifted)
    totals = np.add.reduce(exponentials, 1, keepdims=True)
    return np.add.reduce(labels * (np.log(totals) - shifted), 1), exponentials / totals - labels


def _sparse_cross_entropy_shape(op: Operation) -> list[Shape]:
    rows, classes = shape_rules.with_rank(op.inputs[0], 2)
    rows = shapes.merge_size(rows, shape_rules.with_rank(op.inputs[1], 1)[0], ((0, 0), (1, 0)))
    return [(rows,), (rows, classes)]


def _check_labels(labels: Array, classes: int) -> None:
    bad = (labels < 0) | (labels >= classes)
    if bad.any():
        row = int(bad.argmax())
        listed = " ".join(map(str, labels[:256].tolist()))
        error = errors.invalid(
            f"Received a label value of {labels[row]} which is outside the valid range of "
            f"[0, {classes}).  Label values: {listed}"
        )
        raise IndexOutOfRange(1, (row,), int(labels[row]), classes, 0).attach(error)


@op(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features:T labels:Tlabels",
    "loss:T backprop:T",
    attrs={"Tlabels": dtypes.int64},
    types={"T": FLOAT, "Tlabels": INDEX},
    shape=_sparse_cross_entropy_shape,
    fresh=True,
)
@widened
def sparse_softmax_cross_entropy(logits: Array, labels: Array) -> tuple[Array, Array]:
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ShapeError("logits and labels must have the same first dimension")
    if not logits.shape[1]:
        raise errors.invalid("Must have at least one class")
    _check_labels(labels, logits.shape[1])
    shifted = _shifted(logits)
    backprop = np.exp(shifted)
    totals = np.add.reduce(backprop, 1)
    backprop /= totals[:, None]
    chosen = (np.arange(len(labels)), labels)
    backprop[chosen] -= 1
    return np.log(totals) - shifted[chosen], backprop


@op("L2Loss", "t:T", "output:T", types={"T": FLOAT}, shape=shape_rules.scalar, fresh=True)
@widened
def l2_loss(t: Array) -> Array:
    flat = t.reshape(-1)
    return flat.dot(flat) / 2


# Biases


def _channel_axis(op: Operation) -> tuple[shapes.Sizes, int]:
    sizes = shape_rules.ranked(op.inputs[0], 2)
    return sizes, 1 if op.attrs.get("data_format") == "NCHW" else len(sizes) - 1


def _bias_add_shape(op: Operation) -> Shape:
    (length,) = shape_rules.with_rank(op.inputs[1], 1)
    sizes, axis = _channel_axis(op)
    channels = shapes.merge_size(sizes[axis], length, ((0, axis), (1, 0)))
    return (*sizes[:axis], channels, *sizes[axis + 1 :])


def _bias_add_grad_shape(op: Operation) -> Shape:
    if op.inputs[0].sizes is None:
        return (None,)
    sizes, axis = _channel_axis(op)
    return (sizes[axis],)


_BIAS: dict[str, Any] = {"types": {"T": NUMBER}, "shape": _bias_add_shape, "in_place": True}


@op("BiasAddV1", "value:T bias:T", "output:T", **_BIAS)
@op("BiasAdd", "value:T bias:T", "output:T", attrs={"data_format": "NHWC"}, **_BIAS)
def bias_add(value: Array, bias: Array, *, data_format: str = "NHWC", out: Array = None) -> Array:
    channels_first = data_format == "NCHW"
    if value.ndim < 2 or bias.shape != (value.shape[1 if channels_first else -1],):
        raise ShapeError("Must provide as many biases as the last dimension of the input tensor")
    if channels_first:
        return np.add(value, bias.reshape(-1, *[1] * (value.ndim - 2)), out)
    return per_channel(np.add, value, bias, out)


@op(
    "BiasAddGrad",
    "out_backprop:T",
    "output:T",
    attrs={"data_format": "NHWC"},
    types={"T": NUMBER},
    shape=_bias_add_grad_shape,
    fresh=True,
)
@widened
def bias_add_grad(grad: Array, *, data_format: str) -> Array:
    if grad.ndim < 2:
        raise ShapeError("Input tensor must be at least 2D")
    return channel_sums(np.moveaxis(grad, 1, -1) if data_format == "NCHW" else grad)
