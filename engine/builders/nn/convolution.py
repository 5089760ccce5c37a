"""Convolutions: plain, transposed, dilated, depthwise and separable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope, renamed
from engine.builders.nn.activations import dimensions
from engine.core.faults import ShapeMismatch
from engine.core.operation import Tensor
from engine.ops.nn.convolution import UNGROUPED

_CHANNELS_LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}


def is_channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def for_all_axes(value: Any, count: int, data_format: str | None, name: str) -> list[int]:
    """A number, or one for each of `count` spatial axes, as a list for every axis of the input."""
    values = [int(item) for item in np.ravel(1 if value is None else value)]
    if len(values) == count + 2:
        return values
    if len(values) not in (1, count):
        raise ValueError(f"{name} should be of length 1, {count} or {count + 2}: {values}")
    values *= count // len(values)
    return [1, 1, *values] if is_channels_first(data_format) else [1, *values, 1]


def spatial_part(values: Sequence[int], data_format: str | None) -> list[int]:
    return list(values[2:] if is_channels_first(data_format) else values[1:-1])


def _attrs(
    count: int, strides: Any, padding: Any, data_format: str | None, dilations: Any
) -> dict[str, Any]:
    attrs = {
        "strides": for_all_axes(strides, count, data_format, "strides"),
        "dilations": for_all_axes(dilations, count, data_format, "dilations"),
        "padding": padding,
        "data_format": data_format,
    }
    if padding is None:
        raise TypeError('A convolution needs its padding: "SAME" or "VALID".')
    if isinstance(padding, (list, tuple)):
        attrs.update(padding="EXPLICIT", explicit_paddings=np.ravel(padding))
    return attrs


def through_2d(
    build: Callable[[Tensor, Callable[[Any], list[int]], str], Tensor],
    input: Operand,
    data_format: str | None,
) -> Tensor:
    """A one-dimensional op as a two-dimensional one, on an input of height 1.

    `build` is given that input, a function that widens a per-axis attr, and the data format.
    """
    axis = 2 if is_channels_first(data_format) else 1

    def widen(value: Any) -> list[int]:
        values = for_all_axes(value, 1, data_format, "A window attribute")
        return [*values[:axis], 1, *values[axis:]]

    result = build(arrays.expand_dims(input, axis), widen, "NCHW" if axis == 2 else "NHWC")
    return arrays.squeeze(result, [axis])


def conv1d(
    value: Operand = None,
    filters: Operand = None,
    stride: Any = None,
    padding: str | None = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Operand = None,
    dilations: Any = None,
) -> Tensor:
    """Slide `filters` [width, in, out] over `value` [batch, steps, in], as `conv2d` does."""
    value = renamed("input", input, "value", value)
    with name_scope(name, "conv1d", [value, filters]) as scope:

        def build(x: Tensor, widen: Callable[[Any], list[int]], layout: str) -> Tensor:
            kernel = arrays.expand_dims(filters, 0)
            return conv2d(x, kernel, widen(stride), padding, True, layout, widen(dilations), scope)

        return through_2d(build, value, data_format)


def conv2d(
    input: Operand,
    filter: Operand = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: Operand = None,
) -> Tensor:
    """Slide `filter` [height, width, in, out] over `input` [batch, height, width, in].

    `strides` is a number or [1, down, across, 1]. "SAME" pads with zeros and gives `ceil(size /
    stride)`; "VALID" gives `ceil((size - filter size + 1) / stride)`.
    """
    filter = renamed("filters", filters, "filter", filter)
    attrs = _attrs(2, strides, padding, data_format, dilations)
    output = apply("Conv2D", input, filter, name=name, use_cudnn_on_gpu=use_cudnn_on_gpu, **attrs)
    return _ungrouped(output)


def _ungrouped(output: Tensor) -> Tensor:
    """Refuse a filter with too few channels, which the op would read as a grouped one.

    Groups are for TensorFlow 2's files. On a CPU 1.15 refuses them or gives nonsense, and in a
    program they are nearly always a mistake in the filter's shape.
    """
    op, filter = output.op, output.op.inputs[1]
    is_transposed = "Backprop" in op.type
    images = output if is_transposed else op.inputs[0]
    axis = op.attrs["data_format"].index("C")
    depth = images.sizes[axis] if images.sizes else None
    wanted = filter.sizes[-2] if filter.sizes else None
    if depth is None or wanted is None:
        op.attrs[UNGROUPED] = True
    elif depth != wanted:
        message = (
            f"Dimensions must be equal, but the {'output' if is_transposed else 'input'} of "
            f"{op.name!r} has {depth} channels and its filter has {wanted}. Grouped convolutions "
            "are not supported."
        )
        clash = ((0, axis), (1, len(op.attrs["data_format"]) - 2))
        sizes = images.sizes, filter.sizes
        fault = ShapeMismatch(op.type, op.name, (images, filter), sizes, clash, message, op)
        raise fault.attach(ValueError(message))
    return output


def conv3d(
    input: Operand,
    filter: Operand = None,
    strides: Any = None,
    padding: str | None = None,
    data_format: str | None = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: Operand = None,
) -> Tensor:
    filter = renamed("filters", filters, "filter", filter)
    attrs = _attrs(3, strides, padding, data_format, dilations)
    return _ungrouped(apply("Conv3D", input, filter, name=name, **attrs))


def conv2d_backprop_input(
    input_sizes: Operand,
    filter: Operand = None,
    out_backprop: Operand = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: Operand = None,
) -> Tensor:
    filter = renamed("filters", filters, "filter", filter)
    attrs = _attrs(2, strides, padding, data_format, dilations)
    return apply("Conv2DBackpropInput", input_sizes, filter, out_backprop, name=name, **attrs)


def conv2d_backprop_filter(
    input: Operand,
    filter_sizes: Operand,
    out_backprop: Operand,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _attrs(2, strides, padding, data_format, dilations)
    return apply("Conv2DBackpropFilter", input, filter_sizes, out_backprop, name=name, **attrs)


def conv1d_transpose(
    input: Operand,
    filters: Operand,
    output_shape: Operand,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:

        def build(x: Tensor, widen: Callable[[Any], list[int]], layout: str) -> Tensor:
            sizes = [output_shape[axis] for axis in range(3)]
            sizes.insert(layout.index("H"), 1)
            attrs = _attrs(2, widen(strides), padding, layout, widen(dilations))
            kernel = arrays.expand_dims(filters, 0)
            return _ungrouped(apply("Conv2DBackpropInput", sizes, kernel, x, name=scope, **attrs))

        return through_2d(build, input, data_format)


def conv2d_transpose(
    value: Operand = None,
    filter: Operand = None,
    output_shape: Operand = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Operand = None,
    filters: Operand = None,
    dilations: Any = None,
) -> Tensor:
    """Spread images out to `output_shape`, as the gradient of `conv2d` does.

    The filter is [height, width, out, in], the reverse of `conv2d`'s. `output_shape` includes the
    batch size, and `conv2d` of that shape must give the input's.
    """
    value = renamed("input", input, "value", value)
    filter = renamed("filters", filters, "filter", filter)
    attrs = _attrs(2, strides, padding, data_format, dilations)
    name = name or "conv2d_transpose"
    return _ungrouped(apply("Conv2DBackpropInput", output_shape, filter, value, name=name, **attrs))


def conv3d_transpose(
    value: Operand,
    filter: Operand = None,
    output_shape: Operand = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: Operand = None,
    filters: Operand = None,
    dilations: Any = None,
) -> Tensor:
    value = renamed("input", input, "value", value)
    filter = renamed("filters", filters, "filter", filter)
    attrs = _attrs(3, strides, padding, data_format, dilations)
    name = name or "conv3d_transpose"
    return _ungrouped(
        apply("Conv3DBackpropInputV2", output_shape, filter, value, name=name, **attrs)
    )


def with_space_to_batch(
    input: Operand,
    dilation_rate: Sequence[int],
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Dilate `op(input, number of spatial axes, padding)`, by moving pixels into the batch."""
    x = convert_to_tensor(input, name="input")
    rates = [int(rate) for rate in dilation_rate]
    if min(rates) < 1:
        raise ValueError("dilation_rate must be positive")
    if max(rates) == 1:
        return op(x, len(rates), padding)
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"Invalid padding method {padding!r}")
    if padding == "SAME" and filter_shape is None:
        raise ValueError("filter_shape must be specified for SAME padding")
    start = 2 if is_channels_first(data_format) else 1
    axes = list(spatial_dims or range(start, start + len(rates)))
    sizes = dimensions(x, axes[-1] + 1)
    blocks = [1] * axes[-1]
    pads: list[Any] = [[0, 0]] * axes[-1]
    crops = list(pads)
    for position, (axis, rate) in enumerate(zip(axes, rates)):
        needed = (filter_shape[position] - 1) * rate if padding == "SAME" else 0
        extra = -(sizes[axis] + needed) % rate
        blocks[axis - 1], crops[axis - 1] = rate, [0, extra]
        pads[axis - 1] = [needed // 2, needed - needed // 2 + extra]
    result = op(apply("SpaceToBatchND", x, blocks, pads), len(rates), "VALID")
    return apply("BatchToSpaceND", result, blocks, crops)


def strides_and_rates(
    count: int, strides: Any, rates: Any, data_format: str | None
) -> tuple[list[int], list[int]]:
    strides = spatial_part(for_all_axes(strides, count, data_format, "strides"), data_format)
    rates = spatial_part(for_all_axes(rates, count, data_format, "dilations"), data_format)
    if max(strides) > 1 and max(rates) > 1:
        raise ValueError("Cannot use strides > 1 in conjunction with dilation_rate > 1")
    return strides, rates


def convolution(
    input: Operand,
    filter: Operand = None,
    padding: str = "VALID",
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Operand = None,
    dilations: Any = None,
) -> Tensor:
    """A convolution over one, two or three spatial axes."""
    filter = renamed("filters", filters, "filter", filter)
    rates = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, filter]) as scope:
        x, kernel = convert_to_tensor(input, name="input"), convert_to_tensor(filter, name="filter")
        count = (x.rank or kernel.rank or 0) - 2
        if count not in _CHANNELS_LAST:
            raise ValueError(f"The rank of the input must be 3, 4 or 5, but its shape is {x.shape}")
        strides, rates = strides_and_rates(count, strides, rates, data_format)
        plain: Any = (conv1d, conv2d, conv3d)[count - 1]
        layout = data_format or _CHANNELS_LAST[count]

        def undilated(x: Tensor, count: int, padding: str) -> Any:
            return plain(x, kernel, strides, padding, data_format=layout, name=scope)

        window = dimensions(kernel, count + 2)
        return with_space_to_batch(x, rates, padding, undilated, window, data_format=layout)


def atrous_conv2d(
    value: Operand, filters: Operand, rate: Any, padding: str, name: str | None = None
) -> Tensor:
    return convolution(value, filters, padding, dilation_rate=rate, name=name)


def atrous_conv2d_transpose(
    value: Operand,
    filters: Operand,
    output_shape: Operand,
    rate: int,
    padding: str,
    name: str | None = None,
) -> Tensor:
    name = name or "atrous_conv2d_transpose"
    return conv2d_transpose(value, filters, output_shape, 1, padding, name=name, dilations=rate)


def depthwise_conv2d_native(
    input: Operand,
    filter: Operand,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = _attrs(2, strides, padding, data_format, dilations)
    return apply("DepthwiseConv2dNative", input, filter, name=name, **attrs)


def depthwise_conv2d(
    input: Operand,
    filter: Operand,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    rates = for_all_axes(renamed("dilations", dilations, "rate", rate), 2, None, "rate")[1:3]
    with name_scope(name, "depthwise", [input, filter]) as scope:
        x = convert_to_tensor(input, name="tensor_in")
        kernel = convert_to_tensor(filter, name="filter_in")

        def undilated(x: Tensor, count: int, padding: str) -> Tensor:
            return depthwise_conv2d_native(x, kernel, strides, padding, data_format, name=scope)

        window = dimensions(kernel, 4)
        return with_space_to_batch(x, rates, padding, undilated, window, data_format=data_format)


def separable_conv2d(
    input: Operand,
    depthwise_filter: Operand,
    pointwise_filter: Operand,
    strides: Any,
    padding: str,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        pointwise = convert_to_tensor(pointwise_filter, name="pointwise_filter")
        pointwise.shape.assert_is_compatible_with([1, 1, None, None])
        spread = depthwise_conv2d(
            input, depthwise_filter, strides, padding, rate, None, data_format, dilations
        )
        return conv2d(spread, pointwise, 1, "VALID", data_format=data_format, name=scope)


def dilation2d(
    input: Operand,
    filter: Operand = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    filters: Operand = None,
    dilations: Any = None,
) -> Tensor:
    filter = renamed("filters", filters, "filter", filter)
    rates = renamed("dilations", dilations, "rates", rates)
    return apply(
        "Dilation2D", input, filter, name=name, strides=strides, rates=rates, padding=padding
    )


def erosion2d(
    value: Operand, kernel: Operand, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        mirrored = apply("ReverseV2", kernel, [0, 1])
        return apply(
            "Neg", dilation2d(apply("Neg", value), mirrored, strides, rates, padding, scope)
        )


def extract_image_patches(
    images: Operand,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """Flatten each window of [batch, height, width, channels] into the last axis.

    The result is [batch, rows, columns, window height * window width * channels].
    """
    ksizes = renamed("sizes", sizes, "ksizes", ksizes)
    attrs = {"ksizes": ksizes, "strides": strides, "rates": rates, "padding": padding}
    return apply("ExtractImagePatches", images, name=name, **attrs)


def extract_volume_patches(
    input: Operand, ksizes: Any, strides: Any, padding: str, name: str | None = None
) -> Tensor:
    attrs = {"ksizes": ksizes, "strides": strides, "padding": padding}
    return apply("ExtractVolumePatches", input, name=name, **attrs)
