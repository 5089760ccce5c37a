"""Residual networks with post-activation units, under the names of slim's checkpoints."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from engine.builders.arrays import shapes as arrays
from engine.builders.describing import describe
from engine.builders.math.reductions import reduce_mean
from engine.builders.nn import activations as nn
from engine.builders.variables.initializers import variance_scaling_initializer
from engine.builders.variables.regularizers import l2_regularizer
from engine.builders.variables.scopes import variable_scope
from engine.core.keys import GraphKeys
from engine.library.slim import utils
from engine.library.slim.arg_scope import Defaults, add_arg_scope, arg_scope
from engine.library.slim.layers import max_pool2d, softmax
from engine.library.slim.normalizers import batch_norm
from engine.library.slim.weighted import convolution2d as conv2d


class Block(NamedTuple):
    scope: str
    unit_fn: Callable[..., Any]
    args: Sequence[dict[str, Any]]  # The keyword arguments of each unit.


def subsample(inputs: Any, factor: int, scope: str | None = None) -> Any:
    return inputs if factor == 1 else max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: Any, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: Any = None
) -> Any:
    """A convolution whose padding, unlike a strided SAME's, ignores the input's size."""
    padding = "SAME"
    if stride != 1:
        reach = (kernel_size - 1) * rate
        margins = [reach // 2, reach - reach // 2]
        inputs, padding = arrays.pad(inputs, [[0, 0], margins, margins, [0, 0]]), "VALID"
    return conv2d(
        inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope
    )


@add_arg_scope
def stack_blocks_dense(
    net: Any,
    blocks: Sequence[Block],
    output_stride: int | None = None,
    outputs_collections: Any = None,
) -> Any:
    """Apply all units. Once `output_stride` is reached, further strides turn into dilation."""
    reached, rate = 1, 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as scope:
            for number, unit in enumerate(block.args, 1):
                stride = unit.get("stride", 1)
                with variable_scope(f"unit_{number}"):
                    if reached == output_stride:
                        net = block.unit_fn(net, rate=rate, **{**unit, "stride": 1})
                        rate *= stride
                    else:
                        net = block.unit_fn(net, rate=1, **unit)
                        reached *= stride
            net = utils.collect_named_outputs(outputs_collections, scope.name, net)
    if output_stride not in (None, reached):
        raise ValueError("The target output_stride cannot be reached.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-05,
    batch_norm_scale: bool = True,
) -> Defaults:
    normalization = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": GraphKeys.UPDATE_OPS,
    }
    convolution = {
        "weights_regularizer": l2_regularizer(weight_decay),
        "weights_initializer": variance_scaling_initializer(),
        "activation_fn": nn.relu,
        "normalizer_fn": batch_norm,
        "normalizer_params": normalization,
    }
    with (
        arg_scope([conv2d], **convolution),
        arg_scope([batch_norm], **normalization),
        arg_scope([max_pool2d], padding="SAME") as defaults,
    ):
        return defaults


@add_arg_scope
def bottleneck(
    inputs: Any,
    depth: int,
    depth_bottleneck: int,
    stride: int,
    rate: int = 1,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Any:
    with variable_scope(scope, "bottleneck_v1", [inputs]) as own_scope:
        if utils.last_dimension(inputs.shape, min_rank=4) == depth:
            shortcut = subsample(inputs, stride, "shortcut")
        else:
            shortcut = conv2d(inputs, depth, 1, stride=stride, activation_fn=None, scope="shortcut")
        narrow = conv2d(inputs, depth_bottleneck, 1, stride=1, scope="conv1")
        narrow = conv2d_same(narrow, depth_bottleneck, 3, stride, rate, "conv2")
        residual = conv2d(narrow, depth, 1, stride=1, activation_fn=None, scope="conv3")
        outputs = nn.relu(shortcut + residual)
        return utils.collect_named_outputs(outputs_collections, own_scope.name, outputs)


def resnet_v1_block(scope: str, base_depth: int, num_units: int, stride: int) -> Block:
    """A block whose last unit takes the stride."""
    depths = {"depth": base_depth * 4, "depth_bottleneck": base_depth}
    strides = [1] * (num_units - 1) + [stride]
    return Block(scope, bottleneck, [{**depths, "stride": each} for each in strides])


def resnet_v1(
    inputs: Any,
    blocks: Sequence[Block],
    num_classes: int | None = None,
    is_training: Any = True,
    global_pool: bool = True,
    output_stride: int | None = None,
    include_root_block: bool = True,
    reuse: Any = None,
    scope: Any = None,
) -> tuple[Any, dict[str, Any]]:
    """The network's output, and its end points by name."""
    with variable_scope(scope, "resnet_v1", [inputs], reuse=reuse) as own_scope:
        key = f"{own_scope.original_name_scope}_end_points"
        with (
            arg_scope([conv2d, bottleneck, stack_blocks_dense], outputs_collections=key),
            arg_scope([batch_norm], is_training=is_training),
        ):
            net = inputs
            if include_root_block:
                if output_stride is not None and output_stride % 4:
                    raise ValueError("The output_stride needs to be a multiple of 4.")
                output_stride = output_stride and output_stride // 4
                net = max_pool2d(conv2d_same(net, 64, 7, 2, scope="conv1"), 3, 2, scope="pool1")
            net = stack_blocks_dense(net, blocks, output_stride)
            if global_pool:
                net = reduce_mean(net, [1, 2], keepdims=True, name="pool5")
            if num_classes is not None:
                plain = {"activation_fn": None, "normalizer_fn": None}
                net = conv2d(net, num_classes, 1, scope="logits", **plain)
        end_points = utils.convert_collection_to_dict(key)
        if num_classes is not None:
            end_points["predictions"] = softmax(net, scope="predictions")
        return net, end_points


def _standard(name: str, *unit_counts: int) -> Callable[..., Any]:
    def network(
        inputs: Any,
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        reuse: Any = None,
        scope: Any = name,
    ) -> tuple[Any, dict[str, Any]]:
        blocks = [
            resnet_v1_block(f"block{at + 1}", 64 << at, count, 1 if at == 3 else 2)
            for at, count in enumerate(unit_counts)
        ]
        options = (num_classes, is_training, global_pool, output_stride)
        return resnet_v1(inputs, blocks, *options, reuse=reuse, scope=scope)

    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


resnet_v1_50 = _standard("resnet_v1_50", 3, 4, 6, 3)
resnet_v1_101 = _standard("resnet_v1_101", 3, 4, 23, 3)
resnet_v1_152 = _standard("resnet_v1_152", 3, 8, 36, 3)
resnet_v1_200 = _standard("resnet_v1_200", 3, 24, 36, 3)

describe(
    globals(),
    "Returns the output, and a dict of inner tensors. Use it inside `resnet_arg_scope`.",
    resnet_v1_50="Build a ResNet of 50 layers.",
    resnet_v1_101="Build a ResNet of 101 layers.",
    resnet_v1_152="Build a ResNet of 152 layers.",
    resnet_v1_200="Build a ResNet of 200 layers.",
)
