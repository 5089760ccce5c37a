# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def average_pooling1d(inputs: Any, pool_size: Any, strides: Any, padding: str = 'valid',
    data_format: str = 'channels_last', name: Any = None) -> Any:
    """Average each window of [batch, steps, channels].

    Padding is "valid" by default, which drops a partial window at the end. """
def average_pooling2d(inputs: Any, pool_size: Any, strides: Any, padding: str = 'valid',
    data_format: str = 'channels_last', name: Any = None) -> Any:
    """Average each window of [batch, height, width, channels].

    Padding is "valid" by default, which drops a partial window at the end. """
def average_pooling3d(inputs: Any, pool_size: Any, strides: Any, padding: str = 'valid',
    data_format: str = 'channels_last', name: Any = None) -> Any:
    """Average each window of [batch, depth, height, width, channels].

    Padding is "valid" by default, which drops a partial window at the end. """
def conv1d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
    data_format: str = 'channels_last', dilation_rate: Any = 1, activation: Any = None,
    use_bias: bool = True, kernel_initializer: Any = None, bias_initializer: Any = ...,
    kernel_regularizer: Any = None, bias_regularizer: Any = None, activity_regularizer: Any = None,
    kernel_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Convolve [batch, steps, channels] with a new kernel, giving `filters` channels.

    By default, padding is "valid", which shrinks the input, and there is no activation. """
def conv2d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
    data_format: str = 'channels_last', dilation_rate: Any = 1, activation: Any = None,
    use_bias: bool = True, kernel_initializer: Any = None, bias_initializer: Any = ...,
    kernel_regularizer: Any = None, bias_regularizer: Any = None, activity_regularizer: Any = None,
    kernel_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Convolve [batch, height, width, channels] with a new kernel of `filters` outputs.

    By default, padding is "valid", which shrinks the input, and there is no activation. """
def conv2d_transpose(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1,
    padding: str = 'valid', data_format: str = 'channels_last', activation: Any = None,
    use_bias: bool = True, kernel_initializer: Any = None, bias_initializer: Any = ...,
    kernel_regularizer: Any = None, bias_regularizer: Any = None, activity_regularizer: Any = None,
    kernel_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Enlarge [batch, height, width, channels] with a new kernel.

    With "same" padding, each size is multiplied by its stride. There is no default activation. """
def conv3d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1, padding: str = 'valid',
    data_format: str = 'channels_last', dilation_rate: Any = 1, activation: Any = None,
    use_bias: bool = True, kernel_initializer: Any = None, bias_initializer: Any = ...,
    kernel_regularizer: Any = None, bias_regularizer: Any = None, activity_regularizer: Any = None,
    kernel_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Convolve [batch, depth, height, width, channels] with a new kernel.

    By default, padding is "valid", which shrinks the input, and there is no activation. """
def conv3d_transpose(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1,
    padding: str = 'valid', data_format: str = 'channels_last', activation: Any = None,
    use_bias: bool = True, kernel_initializer: Any = None, bias_initializer: Any = ...,
    kernel_regularizer: Any = None, bias_regularizer: Any = None, activity_regularizer: Any = None,
    kernel_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Enlarge [batch, depth, height, width, channels] with a new kernel.

    With "same" padding, each size is multiplied by its stride. There is no default activation. """
def max_pooling1d(inputs: Any, pool_size: Any, strides: Any, padding: str = 'valid',
    data_format: str = 'channels_last', name: Any = None) -> Any:
    """Take the maximum of each window of [batch, steps, channels].

    Padding is "valid" by default, which drops a partial window at the end. """
def max_pooling2d(inputs: Any, pool_size: Any, strides: Any, padding: str = 'valid',
    data_format: str = 'channels_last', name: Any = None) -> Any:
    """Take the maximum of each window of [batch, height, width, channels].

    Padding is "valid" by default, which drops a partial window at the end. """
def max_pooling3d(inputs: Any, pool_size: Any, strides: Any, padding: str = 'valid',
    data_format: str = 'channels_last', name: Any = None) -> Any:
    """Take the maximum of each window of [batch, depth, height, width, channels].

    Padding is "valid" by default, which drops a partial window at the end. """
def separable_conv1d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1,
    padding: str = 'valid', data_format: str = 'channels_last', dilation_rate: Any = 1,
    depth_multiplier: int = 1, activation: Any = None, use_bias: bool = True,
    depthwise_initializer: Any = None, pointwise_initializer: Any = None,
    bias_initializer: Any = ..., depthwise_regularizer: Any = None,
    pointwise_regularizer: Any = None, bias_regularizer: Any = None,
    activity_regularizer: Any = None, depthwise_constraint: Any = None,
    pointwise_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Filter each channel of a sequence by itself, then mix the channels.

    By default, padding is "valid", which shrinks the input, and there is no activation. """
def separable_conv2d(inputs: Any, filters: int, kernel_size: Any, strides: Any = 1,
    padding: str = 'valid', data_format: str = 'channels_last', dilation_rate: Any = 1,
    depth_multiplier: int = 1, activation: Any = None, use_bias: bool = True,
    depthwise_initializer: Any = None, pointwise_initializer: Any = None,
    bias_initializer: Any = ..., depthwise_regularizer: Any = None,
    pointwise_regularizer: Any = None, bias_regularizer: Any = None,
    activity_regularizer: Any = None, depthwise_constraint: Any = None,
    pointwise_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True,
    name: Any = None, reuse: Any = None) -> Any:
    """Filter each channel of an image by itself, then mix the channels.

    By default, padding is "valid", which shrinks the input, and there is no activation. """
