"""Slim's other layers: pooling, dropout, reshaping, embedding, and layers made of layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor, name_scope
from engine.builders.describing import describe
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_max, reduce_sum
from engine.builders.nn import activations as nn
from engine.builders.nn.embedding import embedding_lookup
from engine.builders.variables.scopes import variable_scope
from engine.core import nest
from engine.library.layers import convolutional, dense
from engine.library.slim.arg_scope import add_arg_scope
from engine.library.slim.utils import collect_named_outputs, is_channels_first, last_dimension
from engine.library.slim.variables import model_variable


def _pool(kind: Any, default_name: str) -> Callable[..., Any]:
    def pool(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str | None = None,
        outputs_collections: Any = None,
        scope: str | None = None,
    ) -> Any:
        channels = "first" if is_channels_first(data_format) else "last"
        with name_scope(scope, default_name, [inputs]) as own_scope:
            layer = kind(kernel_size, stride, padding, f"channels_{channels}")
            return collect_named_outputs(outputs_collections, own_scope, layer.call(inputs))

    return add_arg_scope(pool)


max_pool2d = _pool(convolutional.MaxPooling2D, "MaxPool2D")
max_pool3d = _pool(convolutional.MaxPooling3D, "MaxPool3D")
avg_pool2d = _pool(convolutional.AveragePooling2D, "AvgPool2D")
avg_pool3d = _pool(convolutional.AveragePooling3D, "AvgPool3D")

describe(
    globals(),
    'By default, `stride` is 2 whatever the `kernel_size`, and `padding` is "VALID".',
    max_pool2d="Take the maximum of each window of [batch, height, width, channels].",
    max_pool3d="Take the maximum of each window of [batch, depth, height, width, channels].",
    avg_pool2d="Average each window of [batch, height, width, channels].",
    avg_pool3d="Average each window of [batch, depth, height, width, channels].",
)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: int | None = None,
) -> Any:
    """Keep a share `keep_prob` of the elements, scaled up, if `is_training` (the default)."""
    with variable_scope(scope, "Dropout", [inputs]) as own_scope:
        layer = dense.Dropout(1 - keep_prob, noise_shape, seed, own_scope.name, _scope=own_scope)
        outputs = layer(convert_to_tensor(inputs), training=is_training)
        return collect_named_outputs(outputs_collections, own_scope.name, outputs)


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Any:
    """Reshape [batch, ...] to [batch, features]."""
    with name_scope(scope, "Flatten", [inputs]) as own_scope:
        return collect_named_outputs(outputs_collections, own_scope, dense.flatten(inputs))


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Any:
    """Turn `logits` into probabilities along the last axis."""
    with variable_scope(scope, "softmax", [logits]):
        logits = convert_to_tensor(logits)
        rows = arrays.reshape(logits, [-1, last_dimension(logits.shape, min_rank=2)])
        outputs = arrays.reshape(nn.softmax(rows), arrays.shape(logits))
        outputs.set_shape(logits.shape)
        return outputs


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: Any,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Any:
    with name_scope(scope, "OneHotEncoding", [labels, num_classes]) as own_scope:
        outputs = indexing.one_hot(labels, num_classes, on_value, off_value)
        return collect_named_outputs(outputs_collections, own_scope, outputs)


def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-07, scope: Any = None) -> Any:
    with variable_scope(scope, "UnitNorm", [inputs]):
        squares = reduce_sum(math.square(inputs), dim, keepdims=True)
        return math.div(inputs, math.sqrt(epsilon + squares))


def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> Any:
    with variable_scope(scope, "MaxOut", [inputs]):
        inputs = convert_to_tensor(inputs)
        channels = inputs.shape[axis].value
        if channels % num_units:
            raise ValueError(
                f"number of features({channels}) is not a multiple of num_units({num_units})"
            )
        sizes = nn.dimensions(inputs)
        sizes[axis] = num_units
        return reduce_max(arrays.reshape(inputs, [*sizes, channels // num_units]), -1)


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    """`unique` only saves traffic between machines, and has no effect."""
    if not reuse and not (vocab_size and embed_dim):
        raise ValueError("Must specify vocab size and embedding dimension when not reusing.")
    with variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = model_variable(
            "embeddings",
            [vocab_size, embed_dim],
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        return embedding_lookup(table, ids)


def _chained(
    default_name: str, inputs: Any, layer: Any, each_args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    scope = kwargs.pop("scope", None)
    label = scope or getattr(getattr(layer, "func", layer), "__name__", default_name.lower())
    with variable_scope(scope, default_name, [inputs]):
        outputs = convert_to_tensor(inputs)
        for number, args in enumerate(each_args, 1):
            outputs = layer(outputs, *args, scope=f"{label}_{number}", **kwargs)
        return outputs


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Apply a layer several times, in the scopes `conv/conv_1`, `conv/conv_2`..."""
    return _chained("Repeat", inputs, layer, [args] * repetitions, kwargs)


def stack(inputs: Any, layer: Any, stack_args: Sequence[Any], **kwargs: Any) -> Any:
    """As `repeat`, with other arguments each time."""
    if not isinstance(stack_args, (list, tuple)):
        raise ValueError("stack_args need to be a list or tuple")
    each_args = [nest.as_list(args) for args in stack_args]
    return _chained("Stack", inputs, layer, each_args, kwargs)
