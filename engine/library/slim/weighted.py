"""Slim's dense and convolutional layers.

Each wraps a layer of `tf.layers`, renames its variables (`kernel` to `weights`), makes them model
variables, and follows it with a normalizer and an activation.
"""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor
from engine.builders.describing import describe
from engine.builders.nn import activations as nn
from engine.builders.nn import convolution as nn_conv
from engine.builders.variables.initializers import xavier_initializer
from engine.builders.variables.scopes import VariableScope, variable_scope
from engine.core.operation import TensorLike
from engine.library.layers import convolutional
from engine.library.layers.dense import ZEROS, Dense, Weighted
from engine.library.slim import utils
from engine.library.slim.arg_scope import add_arg_scope
from engine.library.slim.variables import add_once, model_variable

Arguments = Mapping[str, Any]  # All those of a layer function, by name.

XAVIER = xavier_initializer()
_RENAMED = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}
_PASSED_ON = ("shape", "dtype", "initializer", "regularizer", "trainable", "collections")


def model_getter(getter: Any, name: str, **request: Any) -> Any:
    """The custom getter under which a layer's variables become slim's."""
    scope, slash, short = name.rpartition("/")
    kept = {key: request[key] for key in (*_PASSED_ON, "partitioner", "use_resource")}
    return model_variable(scope + slash + _RENAMED.get(short, short), custom_getter=getter, **kept)


def _scope(given: Arguments, default_name: str) -> variable_scope:
    return variable_scope(
        given["scope"],
        default_name,
        [given["inputs"]],
        custom_getter=model_getter,
        reuse=given["reuse"],
    )


def _has_bias(given: Arguments) -> bool:
    return given["normalizer_fn"] is None and given["biases_initializer"] is not None


def _finished(outputs: Any, given: Arguments, scope: VariableScope) -> Any:
    if given["normalizer_fn"] is not None:
        outputs = given["normalizer_fn"](outputs, **(given["normalizer_params"] or {}))
    if given["activation_fn"] is not None:
        outputs = given["activation_fn"](outputs)
    return utils.collect_named_outputs(given["outputs_collections"], scope.name, outputs)


def _wrapped(
    kind: Callable[..., Weighted], default_name: str, given: Arguments, *args: Any, **options: Any
) -> Any:
    if "depthwise_initializer" not in options:
        options["kernel_initializer"] = given["weights_initializer"]
        options["kernel_regularizer"] = given["weights_regularizer"]
    with _scope(given, default_name) as scope:
        layer = kind(
            *args,
            **options,
            use_bias=_has_bias(given),
            bias_initializer=given["biases_initializer"],
            bias_regularizer=given["biases_regularizer"],
            trainable=given["trainable"],
            name=scope.name,
            _scope=scope,
            _reuse=given["reuse"],
        )
        outputs = layer(convert_to_tensor(given["inputs"]))
        for var in layer.weights:
            role = (
                "biases"
                if var in getattr(layer.bias, "_variable_list", [layer.bias])
                else "weights"
            )
            add_once(var, utils.get_variable_collections(given["variables_collections"], role))
        return _finished(outputs, given, scope)


def _window(given: Arguments) -> tuple[Any, ...]:
    """The first arguments of any convolution in `tf.layers`."""
    channels = "first" if utils.is_channels_first(given["data_format"]) else "last"
    names = ("num_outputs", "kernel_size", "stride", "padding")
    return *(given[name] for name in names), f"channels_{channels}"


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: int,
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """Make `weights` and `biases`, and map the last axis of `inputs` to `num_outputs`.

    The default activation is ReLU: for logits, pass `activation_fn=None`.
    """
    if not isinstance(num_outputs, numbers.Integral):
        raise ValueError(f"num_outputs type should be int, got {type(num_outputs)}.")
    return _wrapped(Dense, "fully_connected", locals(), num_outputs)


def _with_activation(activation: Any) -> Callable[..., Any]:
    return functools.partial(fully_connected, activation_fn=activation)


linear, relu, relu6 = map(_with_activation, (None, nn.relu, nn.relu6))

_CONVOLUTIONS = {3: convolutional.Conv1D, 4: convolutional.Conv2D, 5: convolutional.Conv3D}


def _convolution(*ranks: int) -> Callable[..., Any]:
    def convolution(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str | None = None,
        rate: Any = 1,
        activation_fn: Any = nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
    ) -> Any:
        given = dict(locals())
        rank = inputs.shape.rank if isinstance(inputs, TensorLike) else np.ndim(inputs)  # type: ignore[attr-defined]
        if rank not in ranks:
            expected = " or ".join(map(str, ranks))
            raise ValueError(f"Convolution expects input with rank {expected}, got {rank}")
        return _wrapped(_CONVOLUTIONS[rank], "Conv", given, *_window(given), rate)

    return add_arg_scope(convolution)


convolution = _convolution(3, 4, 5)
convolution1d = _convolution(3)
convolution2d = _convolution(4)
convolution3d = _convolution(5)


def _transposed(kind: Callable[..., Weighted], default_name: str) -> Callable[..., Any]:
    def transposed(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str | None = None,
        activation_fn: Any = nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
    ) -> Any:
        given = dict(locals())
        return _wrapped(kind, default_name, given, *_window(given))

    return add_arg_scope(transposed)


convolution2d_transpose = _transposed(convolutional.Conv2DTranspose, "Conv2d_transpose")
convolution3d_transpose = _transposed(convolutional.Conv3DTranspose, "Conv3d_transpose")

describe(
    globals(),
    'The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases.',
    convolution="Convolve one to three spatial axes with new weights.",
    convolution1d="Convolve [batch, steps, channels] with new weights.",
    convolution2d="Convolve [batch, height, width, channels], giving `num_outputs` channels.",
    convolution3d="Convolve [batch, depth, height, width, channels] with new weights.",
    convolution2d_transpose="Enlarge [batch, height, width, channels] by `stride`.",
    convolution3d_transpose="Enlarge volumes by `stride`.",
)


def _own_variable(name: str, shape: Any, role: str, given: Arguments, dtype: Any) -> Any:
    return model_variable(
        name,
        shape,
        dtype,
        given[f"{role}_initializer"],
        given[f"{role}_regularizer"],
        given["trainable"],
        utils.get_variable_collections(given["variables_collections"], role),
    )


def _depthwise(given: Arguments, default_name: str, multiplier: int | None) -> Any:
    """Filter each channel alone. Without a multiplier, all channels share one filter."""
    layout = given.get("data_format", "NHWC")
    with _scope(given, default_name) as scope:
        inputs = convert_to_tensor(given["inputs"])
        dtype, window = inputs.dtype.base_dtype, utils.two_element_tuple(given["kernel_size"])
        channels = utils.channel_dimension(inputs.shape, layout, min_rank=4)
        if multiplier is None:
            shared = _own_variable("weights", [*window, 1, 1], "weights", given, dtype)
            kernel = arrays.tile(shared, [1, 1, channels, 1])
        else:
            shape = [*window, channels, multiplier]
            kernel = _own_variable("depthwise_weights", shape, "weights", given, dtype)
        steps = utils.two_element_tuple(given["stride"])
        strides = [1, 1, *steps] if utils.is_channels_first(layout) else [1, *steps, 1]
        rate = utils.two_element_tuple(given.get("rate", 1))
        outputs = nn_conv.depthwise_conv2d(
            inputs, kernel, strides, given["padding"], rate, data_format=layout
        )
        if _has_bias(given):
            bias = _own_variable("biases", [channels * (multiplier or 1)], "biases", given, dtype)
            outputs = nn.bias_add(outputs, bias, layout)
        return _finished(outputs, given, scope)


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    """Without `num_outputs`, the pointwise half is left out."""
    given = dict(locals())
    if num_outputs is None:
        return _depthwise(given, "SeparableConv2d", int(depth_multiplier))
    return _wrapped(
        convolutional.SeparableConv2D,
        "SeparableConv2d",
        given,
        *_window(given),
        rate,
        int(depth_multiplier),
        depthwise_initializer=weights_initializer,
        pointwise_initializer=pointwise_initializer or weights_initializer,
        depthwise_regularizer=weights_regularizer,
        pointwise_regularizer=weights_regularizer,
    )


@add_arg_scope
def convolution2d_in_plane(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Any:
    return _depthwise(locals(), "ConvInPlane", None)
