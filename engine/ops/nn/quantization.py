"""Eight-bit arithmetic. A quantized tensor travels with the real values of its two extremes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.core import dtypes, errors, registry
from engine.core.dtypes import QUANTIZED, DType
from engine.core.operation import Operation
from engine.core.registry import Kernel, ShapeRule
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.media.resizing import resize_bilinear
from engine.ops.nn import pooling
from engine.ops.nn.convolution import Convolution, forward_shape
from engine.ops.nn.fake_quantization import ROUNDINGS, along_axis, round_half_away
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int

Quantized = tuple[Array, Array, Array]


def _steps(dtype: Any) -> int:
    return (1 << 8 * int(dtype.itemsize)) - 1


def _saturated(levels: Array, dtype: Any) -> Array:
    limits = np.iinfo(dtype)
    return np.clip(np.asarray(levels, np.float64), limits.min, limits.max).astype(dtype)


def _level(real: Array, low: Array, high: Array, dtype: Any) -> Array:
    """The level of a real value, before saturation. Zero always falls exactly on one."""
    if np.all(low == high):
        return np.full(np.shape(real), np.iinfo(dtype).min)
    scale = _steps(dtype) / (np.float64(high) - low)
    return round_half_away(real * scale) - round_half_away(low * scale) + np.iinfo(dtype).min


def _real(levels: Array, low: Array, high: Array) -> Array:
    """The inverse of `_level`, in float64."""
    step = (np.float64(high) - low) / _steps(levels.dtype)
    if np.all(step == 0):
        return np.full(levels.shape, low, np.float64)
    return (
        levels.astype(np.float64) - np.iinfo(levels.dtype).min + round_half_away(low / step)
    ) * step


def _with_range(levels: Array, low: Any, high: Any) -> Quantized:
    return levels, np.float32(low).reshape(()), np.float32(high).reshape(())


def _ranged(rule: ShapeRule) -> ShapeRule:
    def shape(op: Operation) -> list[Shape]:
        op.outputs[1].sizes = op.outputs[2].sizes = ()  # Even if the rule gives up.
        first: Any = rule(op)
        return [first, (), ()]

    return shape


def _quantized(
    name: str, inputs: str, outputs: str, rule: ShapeRule, **attrs: Any
) -> Callable[[Kernel], Kernel]:
    """Declare an op with one quantized result. Arguments without a type are float32 limits."""
    inputs, outputs = (
        " ".join(arg if ":" in arg else f"{arg}:float32" for arg in args.split())
        for args in (inputs, outputs)
    )
    return op(name, inputs, outputs, attrs=attrs, shape=_ranged(rule))


def _result_type(op: Operation) -> Any:
    return op.outputs[0].dtype.numpy


# To and from real numbers

_MODES = {"mode": "MIN_COMBINED", "narrow_range": False, "axis": -1}


def _quantize_shape(op: Operation) -> list[Shape]:
    limits: Shape = () if op.attrs["axis"] == -1 else op.inputs[1].sizes
    return [op.inputs[0].sizes, limits, limits]


def _unknown_mode(mode: str) -> errors.OpError:
    return errors.invalid(f"Mode must be 'MIN_COMBINED', 'MIN_FIRST', or 'SCALED', is {mode!r}")


@op(
    "QuantizeV2",
    "input:float32 min_range:float32 max_range:float32",
    "output:T output_min:float32 output_max:float32",
    attrs={
        **_MODES,
        "T": DType,
        "round_mode": "HALF_AWAY_FROM_ZERO",
        "ensure_minimum_range": float(np.float32(0.01)),
    },
    types={"T": QUANTIZED},
    shape=_quantize_shape,
)
def quantize(
    x: Array, low: Array, high: Array, *, op: Operation, mode: str, axis: int
) -> Quantized:
    if np.any(high < low):
        raise errors.invalid("input_max_range must be larger than input_min_range.")
    dtype, attrs = _result_type(op), op.attrs
    limits = np.iinfo(dtype)
    low, high = (along_axis(limit, x, axis) for limit in (low, high))
    least = np.maximum(np.maximum(abs(low), abs(high)), 1) * attrs["ensure_minimum_range"]
    low = np.minimum(low, 0)
    high = np.maximum(np.maximum(high, low + least), 0)
    if mode == "MIN_FIRST":
        levels = _level(x, low, high, dtype)
    elif mode == "MIN_COMBINED":
        scale: Array = np.float32(_steps(dtype) / (np.float64(high) - low))
        levels = round_half_away((np.clip(x, low, high) - low) * scale + np.float32(limits.min))
    elif mode == "SCALED":
        bottom, top = np.float32(limits.min + attrs["narrow_range"]), np.float32(limits.max)
        from_low = np.where(bottom * low > 0, bottom / low, np.inf)
        scale = np.minimum(from_low, np.where(high > 0, top / high, np.inf))
        low, high = bottom / scale, top / scale
        levels = ROUNDINGS[attrs["round_mode"]](np.clip(x, low, high) * scale)
    else:
        raise _unknown_mode(mode)
    shape = () if axis == -1 else (-1,)
    return _saturated(levels, dtype), low.reshape(shape), high.reshape(shape)


@op(
    "Dequantize",
    "input:T min_range:float32 max_range:float32",
    "output:dtype",
    attrs={**_MODES, "dtype": dtypes.float32},
    types={"T": QUANTIZED},
    shape=shape_rules.unchanged,
    fresh=True,
)
def dequantize(
    levels: Array,
    low: Array,
    high: Array,
    *,
    mode: str,
    narrow_range: bool,
    axis: int,
    dtype: DType,
) -> Array:
    limits = np.iinfo(levels.dtype)
    low, high = (along_axis(limit, levels, axis) for limit in (low, high))
    if mode == "MIN_FIRST":
        real = _real(levels, low, high)
    elif mode == "MIN_COMBINED":
        real = (levels.astype(np.float32) - limits.min) * (
            (high - low) / _steps(levels.dtype)
        ) + low
    elif mode == "SCALED":
        step = high / limits.max
        real = levels * (
            np.maximum(low / (limits.min + narrow_range), step) if limits.min else step
        )
    else:
        raise _unknown_mode(mode)
    return real.astype(dtype.numpy)


@op(
    "RequantizationRange",
    "input:Tinput input_min:float32 input_max:float32",
    "output_min:float32 output_max:float32",
    shape=shape_rules.scalar,
)
def requantization_range(levels: Array, low: Array, high: Array) -> tuple[Array, Array]:
    least, most = _real(np.array([levels.min(), levels.max()]), low.item(), high.item())
    return np.float32(min(least, 0)), np.float32(most)


_NARROWED = "output:out_type output_min output_max"


@_quantized(
    "QuantizeDownAndShrinkRange",
    "input:Tinput input_min input_max",
    _NARROWED,
    shape_rules.unchanged,
    out_type=DType,
)
@_quantized(
    "Requantize",
    "input:Tinput input_min input_max requested_output_min requested_output_max",
    _NARROWED,
    shape_rules.unchanged,
    out_type=DType,
)
def requantize(levels: Array, low: Array, high: Array, *wanted: Array, op: Operation) -> Quantized:
    new_low, new_high = (x.item() for x in wanted or requantization_range(levels, low, high))
    if new_low > 0 or new_high < new_low:
        raise errors.invalid("requested_output_min must be <= 0 and <= requested_output_max")
    dtype = _result_type(op)
    scale = _steps(dtype) / (new_high - new_low) if new_high > new_low else 0
    # Unlike in `_level`, the offset is not rounded first.
    shifted = np.floor((_real(levels, low.item(), high.item()) - new_low) * scale + 0.5)
    return _with_range(_saturated(shifted + np.iinfo(dtype).min, dtype), new_low, new_high)


# Products, which are exact in float64


def _product(multiply: Any, a: Array, b: Array, limits: Sequence[Array], dtype: Any) -> Quantized:
    centred, step = [], np.float32(1)
    for levels, (low, high) in ((a, limits[:2]), (b, limits[2:])):
        if not high > low:
            raise errors.invalid("The maximum of a quantized operand must exceed its minimum.")
        centred.append(levels - np.float64(_level(0, low.item(), high.item(), levels.dtype)))
        step *= np.float32(high.item() - low.item()) / _steps(levels.dtype)
    extremes = np.iinfo(dtype)
    result = _saturated(multiply(*centred), dtype)
    return _with_range(result, step * extremes.min, step * extremes.max)


@_quantized(
    "QuantizedConv2D",
    "input:Tinput filter:Tfilter min_input max_input min_filter max_filter",
    "output:out_type min_output max_output",
    forward_shape,
    out_type=dtypes.qint32,
    strides=list,
    padding=str,
    dilations=[1, 1, 1, 1],
)
def quantized_conv2d(x: Array, filter: Array, *limits: Array, op: Operation) -> Quantized:
    return _product(Convolution(op).forward, x, filter, limits, _result_type(op))


def _shape_of(op_type: str) -> ShapeRule:
    """The rule of the op that does the same to real numbers."""

    def rule(op: Operation) -> Any:
        definition = registry.lookup(op_type)
        assert definition is not None and definition.shape is not None
        operands = op.inputs[: len(definition.inputs)]
        return definition.shape(Operation(op.graph, definition, op.name, operands, op.attrs, ()))

    return rule


@_quantized(
    "QuantizedMatMul",
    "a:T1 b:T2 min_a max_a min_b max_b",
    "out:Toutput min_out max_out",
    _shape_of("MatMul"),
    Toutput=dtypes.qint32,
    transpose_a=False,
    transpose_b=False,
    Tactivation=dtypes.quint8,
)
def quantized_matmul(
    a: Array, b: Array, *limits: Array, op: Operation, transpose_a: bool, transpose_b: bool
) -> Quantized:
    a, b = a.T if transpose_a else a, b.T if transpose_b else b
    return _product(np.matmul, a, b, limits, _result_type(op))


_BINARY = ("x:T1 y:T2 min_x max_x min_y max_y", "z:Toutput min_z max_z", shape_rules.broadcasting)


@_quantized("QuantizedMul", *_BINARY, Toutput=dtypes.qint32)
def quantized_mul(x: Array, y: Array, *limits: Array, op: Operation) -> Quantized:
    return _product(np.multiply, x, y, limits, _result_type(op))


@_quantized("QuantizedAdd", *_BINARY, Toutput=dtypes.qint32)
@_quantized(
    "QuantizedBiasAdd",
    "input:T1 bias:T2 min_input max_input min_bias max_bias",
    "output:out_type min_out max_out",
    shape_rules.broadcasting,
    out_type=DType,
)
def quantized_add(x: Array, y: Array, *limits: Array, op: Operation) -> Quantized:
    ends, dtype = [limit.item() for limit in limits], _result_type(op)
    headroom = 1 << (14 if op.type == "QuantizedAdd" else 17)
    high = max(map(abs, ends)) * headroom
    total = _real(x, *ends[:2]) + _real(y, *ends[2:])
    return _with_range(_saturated(_level(total, -high, high, dtype), dtype), -high, high)


# Ops that keep the range


@_quantized(
    "QuantizedRelu QuantizedRelu6",
    "features:Tinput min_features max_features",
    "activations:out_type min_activations max_activations",
    shape_rules.unchanged,
    out_type=dtypes.quint8,
)
def quantized_relu(levels: Array, low: Array, high: Array, *, op: Operation) -> Quantized:
    bounds = np.array([0, 6 if op.type == "QuantizedRelu6" else np.inf])
    dtype = _result_type(op)
    bottom, top = _saturated(_level(bounds, low.item(), high.item(), dtype), dtype)
    return _with_range(np.clip(levels, bottom, top).astype(dtype), low, high)


@_quantized(
    "QuantizedMaxPool QuantizedAvgPool",
    "input:T min_input max_input",
    "output:T min_output max_output",
    pooling.pooled_shape,
    ksize=list,
    strides=list,
    padding=str,
)
def quantized_pool(levels: Array, low: Array, high: Array, *, op: Operation) -> Quantized:
    pool = pooling.max_pool if op.type == "QuantizedMaxPool" else pooling.avg_pool
    return _with_range(pool(levels.astype(np.float64), op=op).astype(levels.dtype), low, high)


@_quantized(
    "QuantizedReshape",
    "tensor:T shape:Tshape input_min input_max",
    "output:T output_min output_max",
    _shape_of("Reshape"),
    Tshape=dtypes.int32,
)
def quantized_reshape(levels: Array, shape: Array, low: Array, high: Array) -> Quantized:
    return _with_range(levels.reshape(shape.reshape(-1).tolist()), low, high)


@_quantized(
    "QuantizedResizeBilinear",
    "images:T size:int32 min max",
    "resized_images:T out_min out_max",
    _shape_of("ResizeBilinear"),
    align_corners=False,
    half_pixel_centers=False,
)
def quantized_resize(
    levels: Array, size: Array, low: Array, high: Array, *, op: Operation
) -> Quantized:
    sampling = {name: op.attrs[name] for name in ("align_corners", "half_pixel_centers")}
    resized = round_half_away(resize_bilinear(levels, size, **sampling))
    return _with_range(_saturated(resized, levels.dtype), low, high)


def _concat_shape(op: Operation) -> Shape:
    sizes = [shape_rules.ranked(tensor) for tensor in op.inputs[1 : 1 + op.attrs["N"]]]
    axis = constant_int(op.inputs[0])
    if axis is None:
        return (None,) * len(sizes[0])
    axis = shape_rules.axis_in(axis, len(sizes[0]))
    lengths: list[Any] = [own[axis] for own in sizes]
    return (*sizes[0][:axis], None if None in lengths else sum(lengths), *sizes[0][axis + 1 :])


@_quantized(
    "QuantizedConcat",
    "concat_dim:int32 values:N*T input_mins:N*float32 input_maxes:N*float32",
    "output:T output_min output_max",
    _concat_shape,
)
def quantized_concat(
    axis: Array, values: Sequence[Array], lows: Sequence[Array], highs: Sequence[Array]
) -> Quantized:
    ranges = [(low.item(), high.item()) for low, high in zip(lows, highs)]
    low, high = min(np.min(ranges), 0), np.max(ranges)
    dtype = values[0].dtype
    if dtype.kind == "i":
        high = max(-low, high)
        low = -high
    parts = [
        part
        if own == (low, high)
        else _saturated(_level(_real(part, *own), low, high, dtype), dtype)
        for part, own in zip(values, ranges)
    ]
    return _with_range(np.concatenate(parts, int(axis)), low, high)
