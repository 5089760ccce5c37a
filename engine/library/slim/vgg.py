"""The VGG networks, under the names of slim's checkpoints."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.describing import describe
from engine.builders.nn import activations as nn
from engine.builders.variables.initializers import Zeros
from engine.builders.variables.regularizers import l2_regularizer
from engine.builders.variables.scopes import variable_scope
from engine.library.slim import utils
from engine.library.slim.arg_scope import Defaults, arg_scope
from engine.library.slim.layers import dropout, max_pool2d, repeat
from engine.library.slim.weighted import convolution2d as conv2d
from engine.library.slim.weighted import fully_connected


def vgg_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    with (
        arg_scope(
            [conv2d, fully_connected],
            activation_fn=nn.relu,
            weights_regularizer=l2_regularizer(weight_decay),
            biases_initializer=Zeros(),
        ),
        arg_scope([conv2d], padding="SAME") as defaults,
    ):
        return defaults


def _standard(name: str, *layer_counts: int) -> Callable[..., Any]:
    def network(
        inputs: Any,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: float = 0.5,
        spatial_squeeze: bool = True,
        scope: Any = name,
    ) -> tuple[Any, dict[str, Any]]:
        with variable_scope(scope, name, [inputs]) as own_scope:
            key = f"{own_scope.original_name_scope}_end_points"
            with arg_scope([conv2d, max_pool2d], outputs_collections=key):
                net = inputs
                for at, count in enumerate(layer_counts, 1):
                    net = repeat(net, count, conv2d, min(32 << at, 512), 3, scope=f"conv{at}")
                    net = max_pool2d(net, 2, scope=f"pool{at}")
                net = conv2d(net, 4096, 7, padding="VALID", scope="fc6")
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout6")
                net = conv2d(net, 4096, 1, scope="fc7")
                net = dropout(net, dropout_keep_prob, is_training=is_training, scope="dropout7")
                net = conv2d(
                    net, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8"
                )
            end_points = utils.convert_collection_to_dict(key)
            if spatial_squeeze:
                net = arrays.squeeze(net, [1, 2], "fc8/squeezed")
                end_points[f"{own_scope.name}/fc8"] = net
            return net, end_points

    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


vgg_a = _standard("vgg_a", 1, 1, 2, 2, 2)
vgg_16 = _standard("vgg_16", 2, 2, 3, 3, 3)
vgg_19 = _standard("vgg_19", 2, 2, 4, 4, 4)

describe(
    globals(),
    "It takes [batch, 224, 224, 3], and returns the logits and a dict of inner tensors.",
    vgg_a="Build a VGG network of 11 layers.",
    vgg_16="Build a VGG network of 16 layers.",
    vgg_19="Build a VGG network of 19 layers.",
)
