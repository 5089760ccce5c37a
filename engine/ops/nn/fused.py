"""Ops that do the work of several, which graph optimizers leave in frozen models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import FLOAT
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.math.elementwise import sigmoid
from engine.ops.media.resizing import resize_bilinear
from engine.ops.nn import activations
from engine.ops.nn.convolution import (
    CONV2D_ATTRS,
    DEPTHWISE_ATTRS,
    Convolution,
    checked_convolution,
    forward_shape,
)
from engine.ops.support import shape_rules
from engine.ops.support.channels import widened
from engine.ops.support.constants import constant_ints, constant_shape

_FLOAT: dict[str, Any] = {"types": {"T": FLOAT}}


_EPILOGUE = {
    "num_args": int,
    "fused_ops": [],
    "epsilon": float(np.float32(1e-4)),
    "leakyrelu_alpha": float(np.float32(0.2)),
}
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Relu": activations.relu,
    "Relu6": activations.relu6,
    "Elu": activations.elu,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
}


def _epilogue(y: Array, args: Sequence[Array], op: Operation) -> Array:
    """Apply the node's `fused_ops` in turn. Each takes its operands from the front of `args`."""
    if op.attrs.get("data_format") == "NCHW":
        args = [arg.reshape(-1, 1, 1) if arg.ndim == 1 else arg for arg in args]
    for name in op.attrs["fused_ops"]:
        if name in ("BiasAdd", "Add"):
            addend, *args = args
            y = y + addend
        elif name == "FusedBatchNorm":
            scale, offset, mean, variance, *args = args
            y = (y - mean) * (scale / np.sqrt(variance + op.attrs["epsilon"])) + offset
        elif name == "LeakyRelu":
            y = activations.leaky_relu(y, alpha=op.attrs["leakyrelu_alpha"])
        elif name in _ACTIVATIONS:
            y = _ACTIVATIONS[name](y)
        else:
            raise errors.unsupported(f"{name} within {op.type}")
    return y


_CONVOLVED: dict[str, Any] = {
    "inputs": "input:T filter:T args:num_args*T",
    "outputs": "output:T",
    "shape": forward_shape,
    **_FLOAT,
}


@op("_FusedDepthwiseConv2dNative", attrs={**DEPTHWISE_ATTRS, **_EPILOGUE}, **_CONVOLVED)
@op("_FusedConv2D", attrs={**CONV2D_ATTRS, **_EPILOGUE}, **_CONVOLVED)
@widened
def fused_convolution(x: Array, filter: Array, *args: Array, op: Operation) -> Array:
    return _epilogue(Convolution(op).forward(x, filter), args, op)


def _matmul_shape(op: Operation) -> Shape:
    a, b = (shape_rules.with_rank(tensor, 2) for tensor in op.inputs[:2])
    inner_a, inner_b = int(not op.attrs["transpose_a"]), int(op.attrs["transpose_b"])
    shapes.merge_size(a[inner_a], b[inner_b], ((0, inner_a), (1, inner_b)))
    return (a[1 - inner_a], b[1 - inner_b])


@op(
    "_FusedMatMul",
    "a:T b:T args:num_args*T",
    "product:T",
    attrs={"transpose_a": False, "transpose_b": False, **_EPILOGUE},
    shape=_matmul_shape,
    **_FLOAT,
)
@widened
def fused_matmul(
    a: Array, b: Array, *args: Array, op: Operation, transpose_a: bool, transpose_b: bool
) -> Array:
    return _epilogue((a.T if transpose_a else a) @ (b.T if transpose_b else b), args, op)


def _padded_convolution_shape(op: Operation) -> Shape:
    sizes = list(shape_rules.with_rank(op.inputs[0], 4))
    if op.type == "FusedResizeAndPadConv2D":
        sizes[1:3] = constant_shape(op.inputs[1]) or (None, None)
    amounts = constant_ints(op.inputs[-2])
    padded = tuple(
        None if size is None or amounts is None else size + sum(amounts[2 * axis : 2 * axis + 2])
        for axis, size in enumerate(sizes)
    )
    return checked_convolution(op).output_shape(padded, shape_rules.with_rank(op.inputs[-1], 4))


_MIRRORED = {"mode": str, "strides": list, "padding": str}


@op(
    "FusedResizeAndPadConv2D",
    "input:T size:int32 paddings:int32 filter:T",
    "output:T",
    attrs={**_MIRRORED, "resize_align_corners": False},
    shape=_padded_convolution_shape,
    **_FLOAT,
)
@op(
    "FusedPadConv2D",
    "input:T paddings:int32 filter:T",
    "output:T",
    attrs=_MIRRORED,
    shape=_padded_convolution_shape,
    **_FLOAT,
)
@widened
def padded_convolution(x: Array, *operands: Array, op: Operation, mode: Any) -> Array:
    *size, paddings, filter = operands
    if size:
        x = resize_bilinear(x, *size, align_corners=op.attrs["resize_align_corners"])
    padded = np.pad(x.astype(filter.dtype, copy=False), paddings, mode.lower())
    return Convolution(op).forward(padded, filter)
