"""Training ops that come with clipping, gradient multipliers and the pending UPDATE_OPS."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from engine.builders import random
from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor, name_scope
from engine.builders.basic.values import no_op, with_dependencies
from engine.builders.math import clipping
from engine.builders.math import elementwise as math
from engine.builders.sparse.indexed_slices import map_values, values_of
from engine.builders.variables.initializers import Constant
from engine.builders.variables.scopes import get_variable, variable_scope
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Tensor, TensorLike
from engine.library import summaries as summary
from engine.library.training import optimizers
from engine.library.training.global_step import (
    assert_global_step,
    get_global_step,
    get_or_create_global_step,
)
from engine.library.training.optimizer import Optimizer, Pairs

USE_DEFAULT = 0  # Slim's mark for an argument that was not given, where None means "none".
OPTIMIZER_CLS_NAMES = {
    "Adagrad": optimizers.AdagradOptimizer,
    "Adam": optimizers.AdamOptimizer,
    "Ftrl": optimizers.FtrlOptimizer,
    "Momentum": functools.partial(optimizers.MomentumOptimizer, momentum=0.9),
    "RMSProp": optimizers.RMSPropOptimizer,
    "SGD": optimizers.GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = [
    "learning_rate",
    "loss",
    "gradients",
    "gradient_norm",
    "global_gradient_norm",
]


def clip_gradient_norms(gradients_to_variables: Pairs, max_norm: Any) -> Pairs:
    clip = functools.partial(clipping.clip_by_norm, clip_norm=max_norm)
    return [(map_values(clip, grad), var) for grad, var in gradients_to_variables]


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[Any, Any]) -> Pairs:
    """Scale the gradients of the variables that are keys, as objects or by node name (`w`)."""
    if not gradient_multipliers:
        raise ValueError("`gradient_multipliers` is empty.")
    for grad, var in grads_and_vars:
        if grad is None and (var in gradient_multipliers or var.op.name in gradient_multipliers):
            raise ValueError(f"Requested multiple of `None` gradient, for {var.op.name}.")
    return _multiplied(grads_and_vars, gradient_multipliers, lambda var: var.op.name)


def _multiplied(given: Pairs, factors: Mapping[Any, Any], name_of: Callable[[Any], str]) -> Pairs:
    pairs = []
    for grad, var in given:
        factor = factors.get(var, factors.get(name_of(var)))
        if factor is not None:
            grad = map_values(functools.partial(math.multiply, y=factor), grad)
        pairs.append((grad, var))
    return pairs


def _after_updates(loss: Any, update_ops: Iterable[Any] | None) -> Any:
    if update_ops is None:
        update_ops = get_default_graph().get_collection(GraphKeys.UPDATE_OPS)
    if not update_ops:
        return loss
    with get_default_graph().control_dependencies(update_ops):
        barrier = no_op("update_barrier")
    return with_dependencies([barrier], loss)


def create_train_op(
    total_loss: Any,
    optimizer: Optimizer,
    global_step: Any = USE_DEFAULT,
    update_ops: Iterable[Any] | None = None,
    variables_to_train: Any = None,
    clip_gradient_norm: Any = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    check_numerics: bool = True,
) -> Tensor:
    """Slim's form of `create_transforming_train_op`."""

    def transform(pairs: Any) -> Any:
        if gradient_multipliers:
            with name_scope("multiply_grads"):
                pairs = multiply_gradients(pairs, gradient_multipliers)
        if clip_gradient_norm > 0:
            with name_scope("clip_grads"):
                pairs = clip_gradient_norms(pairs, clip_gradient_norm)
        return pairs

    return create_transforming_train_op(
        total_loss,
        optimizer,
        global_step,
        update_ops,
        variables_to_train,
        transform,
        summarize_gradients,
        gate_gradients,
        check_numerics=check_numerics,
    )


def create_transforming_train_op(
    total_loss: Any,
    optimizer: Optimizer,
    global_step: Any = USE_DEFAULT,
    update_ops: Iterable[Any] | None = None,
    variables_to_train: Any = None,
    transform_grads_fn: Callable[[Any], Any] | None = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """A tensor whose run takes one step, and gives the loss before it."""
    if global_step is USE_DEFAULT:
        global_step = get_or_create_global_step()
    trainable = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
    for var in variables_to_train or ():
        if var not in trainable:
            raise AssertionError(f"{var} is in `variables_to_train`, but is not trainable.")
    loss = _after_updates(total_loss, update_ops)
    pairs = optimizer.compute_gradients(loss, variables_to_train, gate_gradients=gate_gradients)
    if transform_grads_fn is not None:
        pairs = transform_grads_fn(pairs)
    if summarize_gradients:
        with name_scope("summarize_grads"):
            for grad, var in pairs:
                if grad is not None:
                    summary.histogram(f"{var.op.name}_gradient", values_of(grad))
                    summary.scalar(f"{var.op.name}_gradient_norm", clipping.global_norm([grad]))
    update = optimizer.apply_gradients(pairs, global_step=global_step)
    with name_scope("train_op"):
        if check_numerics:
            loss = math.check_numerics(loss, "LossTensor is inf or nan")
        step = with_dependencies([update], loss)
    step.graph.add_to_collection(GraphKeys.TRAIN_OP, step)
    return step


def _rate(learning_rate: Any) -> Any:
    if learning_rate is None or isinstance(learning_rate, TensorLike):
        return learning_rate
    if not isinstance(learning_rate, float) or learning_rate < 0:
        raise ValueError(f"Learning rate should be 0d Tensor or float. Got {learning_rate!r}")
    return get_variable("learning_rate", [], trainable=False, initializer=Constant(learning_rate))


def _optimizer(given: Any, rate: Any) -> Optimizer:
    if isinstance(given, str):
        if given not in OPTIMIZER_CLS_NAMES:
            names = ", ".join(OPTIMIZER_CLS_NAMES)
            raise ValueError(f"Optimizer name should be one of [{names}], you provided {given}.")
        if rate is None:
            raise ValueError(f"Learning rate is None, but the optimizer {given} needs one.")
        given = OPTIMIZER_CLS_NAMES[given]
    if callable(given):
        given = given() if rate is None else given(rate)
    if not isinstance(given, Optimizer):
        raise ValueError(f"Unrecognized optimizer: {given!r}")
    return given


def _noisy(grad: Tensor, scale: Any) -> Tensor:
    return grad + scale * random.truncated_normal(arrays.shape(grad), dtype=grad.dtype)  # type: ignore[no-any-return]


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Mapping[Any, Any] | None = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Callable[[Any, Any], Any] | None = None,
    update_ops: Iterable[Any] | None = None,
    variables: Any = None,
    name: str | None = None,
    summaries: Iterable[str] | None = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """A tensor whose run takes one step, and gives the loss before it."""
    wanted = (
        {"loss", "learning_rate", "global_gradient_norm"} if summaries is None else {*summaries}
    )
    if not wanted <= {*OPTIMIZER_SUMMARIES}:
        raise ValueError(f"Summaries should be among {OPTIMIZER_SUMMARIES}, not {summaries}.")
    global_step = get_global_step() if global_step is None else global_step
    if global_step is not None:
        assert_global_step(global_step)
    elif learning_rate is not None and learning_rate_decay_fn is not None:
        raise ValueError("global_step is required for learning_rate_decay_fn.")
    with variable_scope(name, "OptimizeLoss", [loss, global_step]):
        loss = convert_to_tensor(loss)
        if loss.rank:
            raise ValueError(f"Expected scalar shape for {loss.name}, saw shape: {loss.shape}.")
        loss, rate = _after_updates(loss, update_ops), _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            rate = learning_rate_decay_fn(rate, global_step)
            if "learning_rate" in wanted:
                summary.scalar("learning_rate", rate)
        optimizer = _optimizer(optimizer, rate)
        pairs = optimizer.compute_gradients(loss, variables)
        if gradient_noise_scale is not None:
            noisy = functools.partial(_noisy, scale=gradient_noise_scale)
            pairs = [(g if g is None else noisy(convert_to_tensor(g)), v) for g, v in pairs]
        # Unlike slim, this knows a variable by its tensor's name (`w:0`).
        pairs = _multiplied(pairs, gradient_multipliers or {}, lambda var: var.name)
        _summarize_norm("gradient_norm", pairs, wanted)
        if clip_gradients is not None:
            pairs = _clipped(pairs, clip_gradients)
        if "loss" in wanted:
            summary.scalar("loss", loss)
        for grad, var in pairs:
            label = var.name.replace(":", "_")
            if grad is not None and "gradients" in wanted:
                summary.histogram(f"gradients/{label}", values_of(grad))
            if grad is not None and "gradient_norm" in wanted:
                summary.scalar(f"gradient_norm/{label}", clipping.global_norm([grad]))
        if clip_gradients is not None:
            _summarize_norm("clipped_gradient_norm", pairs, wanted)
        counter = global_step if increment_global_step else None
        return with_dependencies([optimizer.apply_gradients(pairs, counter, "train")], loss)


def _clipped(pairs: Pairs, limit: Any) -> Pairs:
    if callable(limit):
        return list(limit(pairs))
    if not isinstance(limit, float):
        raise ValueError(f"Unknown type {type(limit)} for clip_gradients: give a float.")
    grads, variables = zip(*pairs)
    return list(zip(clipping.clip_by_global_norm(grads, limit)[0], variables))


def _summarize_norm(label: str, pairs: Pairs, wanted: set[str]) -> None:
    if wanted & {"global_gradient_norm", "gradient_norm"}:
        summary.scalar(f"global_norm/{label}", clipping.global_norm([grad for grad, _ in pairs]))
