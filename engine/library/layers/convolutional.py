"""Convolution and pooling layers, over one, two or three spatial axes."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor
from engine.builders.describing import describe
from engine.builders.nn import activations as nn
from engine.builders.nn import convolution, pooling
from engine.core.operation import Tensor
from engine.library.layers.base import Layer, as_function
from engine.library.layers.dense import ZEROS, Weighted


def _whole(size: Any) -> int:
    if int(size) != size:
        raise ValueError(f"Ambiguous dimension: {size}")
    return int(size)


def per_axis(value: Any, rank: int, name: str) -> tuple[int, ...]:
    try:
        given = value if hasattr(value, "__iter__") else (operator.index(value),) * rank
        sizes = tuple(map(_whole, given))
    except (TypeError, ValueError):
        sizes = ()
    if len(sizes) != rank:
        raise ValueError(
            f"The `{name}` argument must be a tuple of {rank} integers. Received: {value}"
        )
    return sizes


def _one_of(value: str, name: str, *choices: str) -> str:
    if value.lower() not in choices:
        raise ValueError(f"The `{name}` argument must be one of {choices}. Received: {value}")
    return value.lower()


class _Windowed(Layer):
    """What convolutions and pools share: strides, padding, and where the channels lie."""

    rank: int
    _paddings: tuple[str, ...] = ("valid", "same")

    def _set_window(self, strides: Any, padding: str, data_format: str | None) -> None:
        self.strides = per_axis(strides, self.rank, "strides")
        self.padding = _one_of(padding, "padding", *self._paddings)
        formats = ("channels_last", "channels_first")
        self.data_format = _one_of(data_format or formats[0], "data_format", *formats)
        self._channels_first = self.data_format == "channels_first"

    @property
    def _layout(self) -> str:
        spatial = "DHW"[-self.rank :]
        return f"NC{spatial}" if self._channels_first else f"N{spatial}C"

    @property
    def _image_layout(self) -> str:
        return "NCHW" if self._channels_first else "NHWC"

    def _as_image(self, line: Any, apply: Callable[[Tensor], Any]) -> Tensor:
        """Apply a two-dimensional layer to a sequence, taken as an image of one row."""
        axis = 2 if self._channels_first else 1
        return arrays.squeeze(apply(arrays.expand_dims(line, axis)), [axis])

    def _arranged(self, batch: Any, spatial: Any, channels: Any) -> list[Any]:
        return [batch, channels, *spatial] if self._channels_first else [batch, *spatial, channels]


class _Convolution(_Windowed, Weighted):
    def _configure(self, arguments: dict[str, Any]) -> None:
        self._keep(arguments)
        self._set_window(arguments["strides"], arguments["padding"], arguments["data_format"])
        self.filters = _whole(arguments["filters"])
        self.kernel_size = per_axis(arguments["kernel_size"], self.rank, "kernel_size")
        self.dilation_rate = per_axis(arguments.get("dilation_rate", 1), self.rank, "dilation_rate")

    def build(self, input_shape: Any) -> None:
        channels = self._checked(input_shape, self.rank + 2)[1 if self._channels_first else -1]
        if channels is None:
            raise ValueError("The channel dimension of the inputs should be defined. Found `None`.")
        self._add_kernels(channels)
        self._add_bias(self.filters)
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        outputs = self._convolved(convert_to_tensor(inputs))
        return self._finished(outputs, self._image_layout)

    def _add_kernels(self, channels: int) -> None:
        raise NotImplementedError

    def _convolved(self, inputs: Tensor) -> Tensor:
        raise NotImplementedError


class Conv2D(_Convolution):
    rank = 2

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(dict(locals()))

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._add("kernel", [*self.kernel_size, channels, self.filters])

    def _convolved(self, inputs: Tensor) -> Tensor:
        name = ("conv1d", "Conv2D", "Conv3D")[self.rank - 1]
        padding = self.padding.upper()
        if padding == "CAUSAL":
            past = (self.kernel_size[0] - 1) * self.dilation_rate[0]
            inputs = arrays.pad(inputs, self._arranged([0, 0], [[past, 0]], [0, 0]))
            padding = "VALID"
        window = (padding, self.strides, self.dilation_rate)
        return convolution.convolution(inputs, self.kernel, *window, name, self._layout)


class Conv1D(Conv2D):
    rank = 1
    _paddings = ("valid", "same", "causal")


class Conv3D(Conv2D):
    rank = 3


class Conv2DTranspose(_Convolution):
    rank = 2

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(dict(locals()))

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._add("kernel", [*self.kernel_size, self.filters, channels])

    def _output_sizes(self, sizes: Any) -> list[Any]:
        spatial = sizes[2:] if self._channels_first else sizes[1:-1]
        overhangs = [
            max(window - stride, 0) if self.padding == "valid" else 0
            for window, stride in zip(self.kernel_size, self.strides)
        ]
        grown = [
            None if size is None else size * stride + overhang
            for size, stride, overhang in zip(spatial, self.strides, overhangs)
        ]
        return self._arranged(sizes[0], grown, self.filters)

    def _convolved(self, inputs: Tensor) -> Tensor:
        transpose = convolution.conv2d_transpose if self.rank == 2 else convolution.conv3d_transpose
        sizes = arrays.stack(self._output_sizes(nn.dimensions(inputs)))
        strides = self._arranged(1, self.strides, 1)
        outputs = transpose(inputs, self.kernel, sizes, strides, self.padding.upper(), self._layout)
        outputs.set_shape(self._output_sizes(inputs.sizes))
        return outputs


class Conv3DTranspose(Conv2DTranspose):
    rank = 3


class SeparableConv2D(_Convolution):
    rank = 2

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        self._configure(dict(locals()))
        self.depth_multiplier = depth_multiplier

    def _add_kernels(self, channels: int) -> None:
        depthwise = [*self.kernel_size, channels, self.depth_multiplier]
        pointwise = [*[1] * self.rank, channels * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._add("depthwise_kernel", depthwise)
        self.pointwise_kernel = self._add("pointwise_kernel", pointwise)

    def _convolved(self, inputs: Tensor) -> Tensor:
        kernels = [self.depthwise_kernel, self.pointwise_kernel]
        strides, rate = self.strides, self.dilation_rate
        if self.rank == 1:
            kernels = [arrays.expand_dims(kernel, 0) for kernel in kernels]
            strides, rate = strides * 2, (1, *rate)
        return convolution.separable_conv2d(
            inputs,
            kernels[0],
            kernels[1],
            self._arranged(1, strides, 1),
            self.padding.upper(),
            rate,
            data_format=self._image_layout,
        )


class SeparableConv1D(SeparableConv2D):
    rank = 1

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self._as_image(inputs, super().call)


class _Pooling(_Windowed):
    _kind: str

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        if strides is None:
            raise ValueError("Argument `strides` must not be None.")
        super().__init__(name=name, **kwargs)
        self._set_window(strides, padding, data_format)
        self.pool_size = per_axis(pool_size, self.rank, "pool_size")

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        inputs = convert_to_tensor(inputs)
        self._checked(inputs.shape, self.rank + 2)
        return self._as_image(inputs, self._pooled) if self.rank == 1 else self._pooled(inputs)

    def _pooled(self, inputs: Tensor) -> Any:
        pool = getattr(pooling, f"{self._kind}_pool{'3d' if self.rank == 3 else ''}")
        height = (1,) if self.rank == 1 else ()
        window, strides = (self._arranged(1, height + x, 1) for x in (self.pool_size, self.strides))
        layout = self._layout if self.rank == 3 else self._image_layout
        return pool(inputs, window, strides, self.padding.upper(), layout)


class MaxPooling1D(_Pooling):
    _kind, rank = "max", 1


class MaxPooling2D(_Pooling):
    _kind, rank = "max", 2


class MaxPooling3D(_Pooling):
    _kind, rank = "max", 3


class AveragePooling1D(_Pooling):
    _kind, rank = "avg", 1


class AveragePooling2D(_Pooling):
    _kind, rank = "avg", 2


class AveragePooling3D(_Pooling):
    _kind, rank = "avg", 3


conv1d = as_function(Conv1D)
conv2d = as_function(Conv2D)
conv3d = as_function(Conv3D)
conv2d_transpose = as_function(Conv2DTranspose)
conv3d_transpose = as_function(Conv3DTranspose)
separable_conv1d = as_function(SeparableConv1D)
separable_conv2d = as_function(SeparableConv2D)
max_pooling1d = as_function(MaxPooling1D, shares=False)
max_pooling2d = as_function(MaxPooling2D, shares=False)
max_pooling3d = as_function(MaxPooling3D, shares=False)
average_pooling1d = as_function(AveragePooling1D, shares=False)
average_pooling2d = as_function(AveragePooling2D, shares=False)
average_pooling3d = as_function(AveragePooling3D, shares=False)

describe(
    globals(),
    'By default, padding is "valid", which shrinks the input, and there is no activation.',
    conv1d="Convolve [batch, steps, channels] with a new kernel, giving `filters` channels.",
    conv2d="Convolve [batch, height, width, channels] with a new kernel of `filters` outputs.",
    conv3d="Convolve [batch, depth, height, width, channels] with a new kernel.",
    separable_conv1d="Filter each channel of a sequence by itself, then mix the channels.",
    separable_conv2d="Filter each channel of an image by itself, then mix the channels.",
)
describe(
    globals(),
    'With "same" padding, each size is multiplied by its stride. There is no default activation.',
    conv2d_transpose="Enlarge [batch, height, width, channels] with a new kernel.",
    conv3d_transpose="Enlarge [batch, depth, height, width, channels] with a new kernel.",
)
describe(
    globals(),
    'Padding is "valid" by default, which drops a partial window at the end.',
    max_pooling1d="Take the maximum of each window of [batch, steps, channels].",
    max_pooling2d="Take the maximum of each window of [batch, height, width, channels].",
    max_pooling3d="Take the maximum of each window of [batch, depth, height, width, channels].",
    average_pooling1d="Average each window of [batch, steps, channels].",
    average_pooling2d="Average each window of [batch, height, width, channels].",
    average_pooling3d="Average each window of [batch, depth, height, width, channels].",
)
