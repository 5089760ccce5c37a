"""Slim's batch, layer, instance and group normalization, and its bias layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor
from engine.builders.basic.values import identity, with_dependencies
from engine.builders.flow.cond import smart_cond
from engine.builders.nn import activations as nn
from engine.builders.nn import normalization
from engine.builders.variables.scopes import VariableScope, variable_scope
from engine.core import dtypes
from engine.core.keys import GraphKeys
from engine.core.operation import Tensor
from engine.library.layers.batch_norm import ONES, BatchNormalization
from engine.library.layers.dense import ZEROS
from engine.library.slim import utils
from engine.library.slim.arg_scope import add_arg_scope
from engine.library.slim.variables import add_once, model_variable
from engine.library.slim.weighted import Arguments, model_getter
from engine.library.training.moving_averages import assign_moving_average

_ROLES = ("moving_mean", "moving_variance", "beta", "gamma")


def _finished(outputs: Any, given: Arguments, scope: VariableScope) -> Any:
    if given["activation_fn"] is not None:
        outputs = given["activation_fn"](outputs)
    return utils.collect_named_outputs(given["outputs_collections"], scope.name, outputs)


def _statistics_getter(getter: Any, name: str, **request: Any) -> Any:
    if name.rpartition("/")[2] in _ROLES:
        return model_getter(getter, name, **request)
    return getter(name, **request)  # What corrects for the zero start is no model variable.


class _OlderBatchNorm(BatchNormalization):
    """What TensorFlow 1.15 builds for the options that `tf.layers` lacks."""

    _parameter_order = ("beta", "gamma")
    updates_collections: Any  # None makes the outputs wait for the updates.
    zero_debias: bool

    def _track(self, outputs: Tensor, mean: Tensor, variance: Tensor, training: Any) -> Any:
        def moved() -> list[Tensor]:
            updates = [
                assign_moving_average(self.moving_mean, mean, self.momentum, self.zero_debias),
                assign_moving_average(self.moving_variance, variance, self.momentum, False),
            ]
            return [*map(convert_to_tensor, updates)]

        updates = smart_cond(training, moved, lambda: [*map(identity, self._moving())])
        if self.updates_collections is None:
            return with_dependencies(updates, outputs, "Identity")
        for update in updates:
            outputs.graph.add_to_collections(self.updates_collections, update)
        return outputs


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Mapping[str, Any] | None = None,
    param_regularizers: Mapping[str, Any] | None = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: float = 0.99,
    adjustment: Any = None,
) -> Any:
    """Normalize each channel by the batch's statistics if `is_training`, else by moving averages.

    The averages move only when the ops in `updates_collections` are run, or in place if that is
    None. With the default `decay` of 0.999 they need thousands of steps. `scale` is off by default.
    """
    given = dict(locals())
    if batch_weights is not None:
        raise NotImplementedError("batch_norm with batch_weights is not supported.")
    inputs = convert_to_tensor(inputs)
    # A matrix goes through the fused op too, whose moving variance has Bessel's correction.
    as_image = inputs.rank == 2 and fused is not False
    is_older = as_image or zero_debias_moving_mean or updates_collections != GraphKeys.UPDATE_OPS
    options = {f"{name}_initializer": x for name, x in (param_initializers or {}).items()}
    # TensorFlow 1.15 drops the regularizers where neither `tf.layers` nor the fused op serves.
    if not is_older or (inputs.rank in (2, 4) and fused is not False):
        options |= {f"{name}_regularizer": x for name, x in (param_regularizers or {}).items()}
    with variable_scope(
        scope, "BatchNorm", [inputs], custom_getter=_statistics_getter, reuse=reuse
    ) as own_scope:
        axis = 1 if utils.is_channels_first(data_format) and not as_image else -1
        layer = (_OlderBatchNorm if is_older else BatchNormalization)(
            *(axis, decay, epsilon, center, scale),
            renorm=renorm,
            adjustment=adjustment,
            fused=fused,
            trainable=trainable,
            name=own_scope.name,
            _scope=own_scope,
            _reuse=reuse,
            **options,
        )
        if isinstance(layer, _OlderBatchNorm):
            layer.updates_collections = updates_collections
            layer.zero_debias = zero_debias_moving_mean
        if as_image:
            width = utils.last_dimension(inputs.shape)
            image = layer(arrays.reshape(inputs, [-1, 1, 1, width]), training=is_training)
            outputs = arrays.reshape(image, arrays.shape(inputs))
        else:
            outputs = layer(inputs, training=is_training)
        for role in _ROLES:
            if (var := getattr(layer, role)) is not None:
                add_once(var, utils.get_variable_collections(variables_collections, role))
        return _finished(outputs, given, own_scope)


def _shift_and_scale(given: Arguments, shape: Any, dtype: dtypes.DType) -> list[Any]:
    """The variables `beta` and `gamma`, or None for one that is not wanted."""
    initializers = {"beta": ZEROS, "gamma": ONES, **(given.get("param_initializers") or {})}
    return [
        model_variable(
            name,
            shape,
            dtype.base_dtype,
            initializers[name],
            trainable=given["trainable"],
            collections=utils.get_variable_collections(given["variables_collections"], name),
        )
        if given[switch]
        else None
        for name, switch in (("beta", "center"), ("gamma", "scale"))
    ]


def _standardized(
    inputs: Tensor, axes: Sequence[int], parameters: Sequence[Any], epsilon: float
) -> Tensor:
    mean, variance = normalization.moments(inputs, list(axes), keep_dims=True)
    beta, gamma = parameters
    outputs = normalization.batch_normalization(inputs, mean, variance, beta, gamma, epsilon)
    outputs.set_shape(inputs.shape)
    return outputs


def _reshaped(parameters: Sequence[Any], shape: Sequence[int]) -> list[Any]:
    return [None if x is None else arrays.reshape(x, shape) for x in parameters]


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Any:
    """Normalize each example over all axes but the first, then scale and shift along the last."""
    given = dict(locals())
    with variable_scope(scope, "LayerNorm", [inputs], reuse=reuse) as own_scope:
        inputs = convert_to_tensor(inputs)
        rank = len(inputs.shape)
        if max(begin_norm_axis, begin_params_axis) >= rank:
            raise ValueError(
                f"begin_params_axis ({begin_params_axis}) and begin_norm_axis ({begin_norm_axis}) "
                f"must be < rank(inputs) ({rank})"
            )
        parameters = _shift_and_scale(given, inputs.shape[begin_params_axis:], inputs.dtype)
        epsilon = 1e-3 if inputs.dtype.size == 2 else 1e-12
        outputs = _standardized(inputs, range(rank)[begin_norm_axis:], parameters, epsilon)
        return _finished(outputs, given, own_scope)


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-06,
    activation_fn: Any = None,
    param_initializers: Mapping[str, Any] | None = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    given = dict(locals())
    with variable_scope(scope, "InstanceNorm", [inputs], reuse=reuse) as own_scope:
        inputs = convert_to_tensor(inputs)
        rank, channels = len(inputs.shape), utils.channel_dimension(inputs.shape, data_format)
        parameters = _shift_and_scale(given, [channels], inputs.dtype)
        axes = range(1, rank - 1)
        if utils.is_channels_first(data_format):
            axes, parameters = range(2, rank), _reshaped(parameters, [-1] + [1] * (rank - 2))
        return _finished(_standardized(inputs, axes, parameters, epsilon), given, own_scope)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-06,
    activation_fn: Any = None,
    param_initializers: Mapping[str, Any] | None = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Any:
    """`mean_close_to_zero` only chooses a quicker way to the same moments, and has no effect."""
    given = dict(locals())
    with variable_scope(scope, "GroupNorm", [inputs], reuse=reuse) as own_scope:
        inputs = convert_to_tensor(inputs)
        rank = len(inputs.shape)
        axis, channels = channels_axis % rank, inputs.shape[channels_axis].value
        if channels is None or channels % groups:
            raise ValueError(f"{channels} channels is not commensurate with {groups} groups.")
        sizes, split = nn.dimensions(inputs), [groups, channels // groups]
        grouped = arrays.reshape(inputs, [*sizes[:axis], *split, *sizes[axis + 1 :]])
        others = [other % rank + (other % rank > axis) for other in reduction_axes]
        parameters = _shift_and_scale(given, [channels], inputs.dtype)
        parameters = _reshaped(parameters, split + [1] * (rank - axis - 1))
        outputs = _standardized(grouped, [axis + 1, *others], parameters, epsilon)
        return _finished(arrays.reshape(outputs, sizes), given, own_scope)


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Any:
    given = dict(locals())
    with variable_scope(scope, "BiasAdd", [inputs], reuse=reuse) as own_scope:
        inputs = convert_to_tensor(inputs)
        shape = [utils.channel_dimension(inputs.shape, data_format)]
        keys = utils.get_variable_collections(variables_collections, "biases")
        dtype = inputs.dtype.base_dtype
        bias = model_variable("biases", shape, dtype, initializer, regularizer, trainable, keys)
        return _finished(nn.bias_add(inputs, bias, data_format), given, own_scope)
