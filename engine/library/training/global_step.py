"""The variable that counts training steps."""

from __future__ import annotations

from typing import Any

from engine.builders.variables.initializers import Zeros
from engine.builders.variables.scopes import get_variable
from engine.core import dtypes
from engine.core.graph import Graph, get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import TensorLike


def global_step(sess: Any, global_step_tensor: Any) -> int:
    return int(sess.run(global_step_tensor))


def assert_global_step(global_step_tensor: Any) -> None:
    step: Any = global_step_tensor
    if not isinstance(global_step_tensor, TensorLike):
        raise TypeError(f'Existing "global_step" must be a Variable or Tensor: {step}.')
    if not step.dtype.is_integer:
        raise TypeError(f'Existing "global_step" does not have integer type: {step.dtype}')
    if step.shape.rank and step.shape.is_fully_defined():
        raise TypeError(f'Existing "global_step" is not scalar: {step.shape}')


def get_global_step(graph: Graph | None = None) -> Any:
    """The collection's one member, or else the tensor named `global_step:0`, or None."""
    graph = graph or get_default_graph()
    steps = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if not steps and GraphKeys.GLOBAL_STEP in graph.by_name:
        steps = graph.by_name[GraphKeys.GLOBAL_STEP].outputs
    if len(steps) != 1:
        return None
    assert_global_step(steps[0])
    return steps[0]


def create_global_step(graph: Graph | None = None) -> Any:
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    with graph.as_default():
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            (),
            dtypes.int64,
            Zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """Return the graph's int64 step counter, made if need be. Pass it to `minimize` to count."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step
