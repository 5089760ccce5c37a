"""Gradients of activations, losses, convolution, pooling and normalization."""

from __future__ import annotations

import functools
import operator
from typing import Any

from engine.autodiff.registry import Gradients, gradient, gradient_not_supported, no_gradient
from engine.builders.arrays import shapes as arrays
from engine.builders.base import add_op, apply
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_mean, reduce_sum
from engine.builders.nn.activations import dimensions
from engine.core import registry
from engine.core.operation import Operation, Tensor

gradient_not_supported(
    """LRNGrad Dilation2DBackpropInput Dilation2DBackpropFilter Conv3DBackpropInput
    Conv3DBackpropFilter BatchNormWithGlobalNormalizationGrad MaxPoolGradGradWithArgmax
    _FusedConv2D _FusedDepthwiseConv2dNative _FusedMatMul FusedPadConv2D FusedResizeAndPadConv2D"""
)
no_gradient(
    """UniformCandidateSampler LogUniformCandidateSampler FixedUnigramCandidateSampler
    LearnedUnigramCandidateSampler ThreadUnsafeUnigramCandidateSampler AllCandidateSampler
    ComputeAccidentalHits CTCGreedyDecoder CTCBeamSearchDecoder DataFormatDimMap
    DataFormatVecPermute"""
)


def sibling(op_type: str, op: Operation, *inputs: Any) -> Operation:
    """Add an op that has the same settings as `op`, as far as it knows them."""
    definition = registry.lookup(op_type)
    assert definition is not None
    implied = {arg.type_attr for arg in definition.inputs}
    shared = (definition.attrs.keys() & op.attrs.keys()) - implied
    return add_op(op_type, *inputs, **{name: op.attrs[name] for name in shared})


def like(op_type: str, op: Operation, *inputs: Any) -> Tensor:
    return sibling(op_type, op, *inputs).outputs[0]


def is_zero(grad: Tensor | None) -> bool:
    """Whether this is only the stand-in for an output that nothing differentiated."""
    if grad is None or grad.op.type == "ZerosLike":
        return True
    source = grad.op.inputs[1].op if grad.op.type == "Fill" else grad.op
    return source.type == "Const" and not source.attrs["value"].any()


# Activations


@gradient("Relu Relu6 Elu Selu")
def _by_output(op: Operation, grad: Tensor) -> Gradients:
    return apply(f"{op.type}Grad", grad, op.outputs[0])


@gradient("LeakyRelu Softsign")
def _by_input(op: Operation, grad: Tensor) -> Gradients:
    return like(f"{op.type}Grad", op, grad, op.inputs[0])


@gradient("Softplus")
def _softplus(op: Operation, grad: Tensor) -> Gradients:
    return grad * math.sigmoid(op.inputs[0])


@gradient("ReluGrad Relu6Grad LeakyReluGrad")
def _piecewise_linear_grad(op: Operation, grad: Tensor) -> Gradients:
    features = op.inputs[1]
    return like(op.type, op, grad, features), arrays.zeros_like(features)


@gradient("EluGrad SeluGrad")
def _exponential_grad(op: Operation, grad: Tensor) -> Gradients:
    upstream, y = op.inputs
    return apply(op.type, grad, y), apply("Select", y < 0, grad * upstream, arrays.zeros_like(y))


@gradient("SoftplusGrad")
def _softplus_grad(op: Operation, grad: Tensor) -> Gradients:
    upstream, x = op.inputs
    return apply(op.type, grad, x), grad * upstream * math.sigmoid(x) * math.sigmoid(-x)


@gradient("SoftsignGrad")
def _softsign_grad(op: Operation, grad: Tensor) -> Gradients:
    x = op.inputs[1]
    return apply(op.type, grad, x), -2 * grad * op.outputs[0] * math.sign(x) / (1 + abs(x))


def _through_softmax(grad: Tensor, softmax: Tensor) -> Gradients:
    return (grad - reduce_sum(grad * softmax, -1, keepdims=True)) * softmax


@gradient("Softmax")
def _softmax(op: Operation, grad: Tensor) -> Gradients:
    return _through_softmax(grad, op.outputs[0])


@gradient("LogSoftmax")
def _log_softmax(op: Operation, grad: Tensor) -> Gradients:
    return grad - reduce_sum(grad, -1, keepdims=True) * math.exp(op.outputs[0])


@gradient("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits")
def _cross_entropy(op: Operation, grad: Tensor | None, backprop_grad: Tensor | None) -> Gradients:
    logits = op.inputs[0]
    column = arrays.expand_dims(arrays.zeros_like(op.outputs[0]) if grad is None else grad, -1)
    to_logits = column * op.outputs[1]
    is_sparse = op.type.startswith("Sparse")
    to_labels = None if is_sparse else column * -apply("LogSoftmax", logits)
    if backprop_grad is not None and not is_zero(backprop_grad):
        to_logits += _through_softmax(backprop_grad, apply("Softmax", logits))
        to_labels = None if to_labels is None else to_labels - backprop_grad
    return to_logits, to_labels


@gradient("CTCLoss")
def _ctc_loss(op: Operation, grad: Tensor, unused: Tensor | None) -> Gradients:
    message = "The second derivative of CTCLoss is not supported."
    slope = apply("PreventGradient", op.outputs[1], message=message)
    return arrays.expand_dims(grad, -1) * slope, None, None, None


@gradient("L2Loss")
def _l2_loss(op: Operation, grad: Tensor) -> Gradients:
    return op.inputs[0] * grad


@gradient("BiasAdd BiasAddV1")
def _bias_add(op: Operation, grad: Tensor) -> Gradients:
    return grad, like("BiasAddGrad", op, grad)


@gradient("BiasAddGrad")
def _bias_add_grad(op: Operation, grad: Tensor) -> Gradients:
    return like("BiasAdd", op, arrays.zeros_like(op.inputs[0]), grad)


# Convolution. It is linear in each operand, so its three ops are each other's gradients.


def _convolution_family(op: Operation) -> tuple[str, str, str]:
    base = op.type.partition("Backprop")[0]
    version = "V2" if base == "Conv3D" else ""
    return base, f"{base}BackpropInput{version}", f"{base}BackpropFilter{version}"


@gradient("Conv2D Conv3D DepthwiseConv2dNative")
def _convolution(op: Operation, grad: Tensor) -> Gradients:
    _, to_input, to_filter = _convolution_family(op)
    x, filter = op.inputs
    return (
        like(to_input, op, arrays.shape(x), filter, grad),
        like(to_filter, op, x, arrays.shape(filter), grad),
    )


@gradient("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")
def _convolution_input(op: Operation, grad: Tensor) -> Gradients:
    forward, _, to_filter = _convolution_family(op)
    _, filter, upstream = op.inputs
    through_filter = like(to_filter, op, grad, arrays.shape(filter), upstream)
    return None, through_filter, like(forward, op, grad, filter)


@gradient("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter")
def _convolution_filter(op: Operation, grad: Tensor) -> Gradients:
    forward, to_input, _ = _convolution_family(op)
    x, _, upstream = op.inputs
    return like(to_input, op, arrays.shape(x), grad, upstream), None, like(forward, op, x, grad)


@gradient("Dilation2D")
def _dilation(op: Operation, grad: Tensor) -> Gradients:
    return [like(f"Dilation2DBackprop{to}", op, *op.inputs, grad) for to in ("Input", "Filter")]


@gradient("ExtractImagePatches ExtractVolumePatches")
def _extract_image_patches(op: Operation, grad: Tensor) -> Gradients:
    """Number the pixels from 1, leaving 0 for the padding, and see where each one went."""
    batch, *inner, depth = dimensions(op.inputs[0], len(op.attrs["ksizes"]))
    pixels = functools.reduce(operator.mul, inner)
    numbers = arrays.reshape(apply("Range", 1, pixels + 1, 1), [1, *inner, 1])
    sources = arrays.reshape(like(op.type, op, numbers), [-1])
    by_tap = arrays.transpose(arrays.reshape(grad, [batch, -1, depth]), [1, 0, 2])
    totals = apply("UnsortedSegmentSum", by_tap, sources, pixels + 1)[1:]
    return arrays.reshape(arrays.transpose(totals, [1, 0, 2]), [batch, *inner, depth])


# Pooling


def _derived(op: Operation, suffix: str) -> str:
    """The name of another op of the family: MaxPoolV2 and "Grad" give MaxPoolGradV2."""
    base = op.type.removesuffix("V2").partition("Grad")[0]
    return base + suffix + ("V2" if op.type.endswith("V2") else "")


gradient_not_supported("FractionalMaxPoolGrad FractionalAvgPoolGrad")


@gradient("FractionalMaxPool")
def _fractional_max_pool(op: Operation, grad: Tensor, *_: None) -> Gradients:
    pooled, rows, columns = op.outputs
    return like("FractionalMaxPoolGrad", op, op.inputs[0], pooled, grad, rows, columns)


@gradient("FractionalAvgPool")
def _fractional_avg_pool(op: Operation, grad: Tensor, *_: None) -> Gradients:
    sizes = arrays.shape(op.inputs[0], out_type=op.outputs[1].dtype)
    return like("FractionalAvgPoolGrad", op, sizes, grad, *op.outputs[1:])


@gradient("MaxPool MaxPoolV2 MaxPool3D")
def _max_pool(op: Operation, grad: Tensor) -> Gradients:
    x, *window = op.inputs
    return [like(_derived(op, "Grad"), op, x, op.outputs[0], grad, *window), *[None] * len(window)]


@gradient(
    """MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad
    MaxPoolGradGrad MaxPoolGradGradV2 MaxPool3DGradGrad"""
)
def _max_pool_grad(op: Operation, grad: Tensor) -> Gradients:
    x, y, _, *window = op.inputs
    adjoint = _derived(op, "Grad" if "GradGrad" in op.type else "GradGrad")
    onward = like(adjoint, op, x, y, grad, *window)
    return [arrays.zeros_like(x), arrays.zeros_like(y), onward, *[None] * len(window)]


@gradient("MaxPoolWithArgmax")
def _max_pool_with_argmax(op: Operation, grad: Tensor, unused: Tensor | None) -> Gradients:
    return like("MaxPoolGradWithArgmax", op, op.inputs[0], grad, op.outputs[1])


@gradient("MaxPoolGradWithArgmax")
def _max_pool_grad_with_argmax(op: Operation, grad: Tensor) -> Gradients:
    x, _, argmax = op.inputs
    return arrays.zeros_like(x), like("MaxPoolGradGradWithArgmax", op, x, grad, argmax), None


@gradient("AvgPool AvgPool3D")
def _avg_pool(op: Operation, grad: Tensor) -> Gradients:
    return like(f"{op.type}Grad", op, arrays.shape(op.inputs[0]), grad)


@gradient("AvgPoolGrad AvgPool3DGrad")
def _avg_pool_grad(op: Operation, grad: Tensor) -> Gradients:
    return None, like(op.type.removesuffix("Grad"), op, grad)


# Normalization


@gradient("LRN")
def _lrn(op: Operation, grad: Tensor) -> Gradients:
    return like("LRNGrad", op, grad, op.inputs[0], op.outputs[0])


@gradient("BatchNormWithGlobalNormalization")
def _global_batch_norm(op: Operation, grad: Tensor) -> Gradients:
    t, mean, variance, _, gamma = op.inputs
    return sibling(f"{op.type}Grad", op, t, mean, variance, gamma, grad).outputs


@gradient("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def _fused_batch_norm(op: Operation, grad: Tensor | None, *unused: Tensor | None) -> Gradients:
    # As in TensorFlow, nothing flows back from the statistics, or to the moving ones.
    x, scale, _, *moving = op.inputs
    statistics = op.outputs[3:5] if op.attrs["is_training"] else moving
    grad = arrays.zeros_like(x) if grad is None else grad
    op_type = op.type.replace("Norm", "NormGrad")
    backward = sibling(op_type, op, grad, x, scale, *statistics, *op.outputs[5:])
    return [*backward.outputs[:3], None, None]


@gradient("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3")
def _fused_batch_norm_grad(op: Operation, *grads: Tensor | None) -> Gradients:
    """With n the normalized input and r its inverse deviation, the op gives these.

    to_x = scale * r * project(dy), to_scale = sum(dy * n), to_offset = sum(dy).
    `project` removes the mean and the part along n while training, and otherwise does nothing.
    """
    layout, is_training = op.attrs["data_format"], op.attrs["is_training"]
    axes = [axis for axis, letter in enumerate(layout) if letter != "C"]
    dtype = op.inputs[2].dtype.base_dtype

    def full(value: Tensor) -> Any:
        sizes = [-1 if letter == "C" else 1 for letter in layout]
        return math.cast(arrays.reshape(value, sizes) if value.rank == 1 else value, dtype)

    def average(value: Tensor) -> Tensor:
        return reduce_mean(value, axes, keepdims=True)

    def project(value: Tensor) -> Any:
        return value - average(value) - n * average(value * n) if is_training else value

    dy, x, scale, mean, variance = map(full, op.inputs[:5])
    of_x, of_scale, of_offset = (
        full(arrays.zeros_like(output) if grad is None else grad)
        for grad, output in zip(grads[:3], op.outputs)
    )
    if is_training:
        mean = average(x)
        variance = average(math.square(x - mean))
    r = math.rsqrt(variance + op.attrs["epsilon"])
    n = (x - mean) * r
    to_dy = scale * r * project(of_x) + of_scale * n + of_offset
    to_n = of_scale * dy
    if is_training:
        to_n -= scale * r * (of_x * average(dy * n) + dy * average(of_x * n))
    to_x = r * project(to_n)
    if is_training:
        to_x -= scale * r * r * n * average(of_x * project(dy))  # Through r itself.
    to_scale = reduce_sum(r * of_x * project(dy), axes)
    own = op.inputs[1].dtype.base_dtype
    return [math.cast(to_dy, own), math.cast(to_x, own), to_scale, *[None] * len(op.inputs[3:])]
