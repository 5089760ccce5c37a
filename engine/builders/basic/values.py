"""Placeholders, identities and groups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from engine.builders.base import Operand, add_op, apply, graph_of, name_scope
from engine.core import nest
from engine.core.operation import Operation, Tensor
from engine.core.tensor_shape import TensorShape


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """Make an input, which must be fed in every run that needs it.

    None in `shape` allows any size, and `shape=None` any rank. Fed values are cast to `dtype`.
    """
    return apply("Placeholder", name=name, dtype=dtype, shape=TensorShape(shape))


def placeholder_with_default(input: Operand, shape: Any, name: str | None = None) -> Tensor:
    """Make an input of `shape` that has the value of `input` unless it is fed."""
    return apply("PlaceholderWithDefault", input, name=name, shape=TensorShape(shape))


def identity(input: Operand, name: str | None = None) -> Tensor:
    """Pass `input` on through a new node, to give it a name or control dependencies."""
    return apply("Identity", input, name=name)


def identity_n(input: Sequence[Operand], name: str | None = None) -> list[Tensor]:
    return list(add_op("IdentityN", input, name=name).outputs)


def stop_gradient(input: Operand, name: str | None = None) -> Tensor:
    """Pass `input` on, but as a constant to `gradients`: nothing flows back through it."""
    return apply("StopGradient", input, name=name)


def no_op(name: str | None = None) -> Operation:
    """Make a node that does nothing but wait for its control dependencies.

    Fetching it gives None.
    """
    return add_op("NoOp", name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An op that does nothing itself, once all of `inputs` have run."""
    members = nest.flatten(inputs)
    with (
        name_scope(name, "group_deps", members) as scope,
        graph_of(members).control_dependencies(members),
    ):
        return no_op(scope)


def with_dependencies(
    dependencies: Iterable[Any], output_tensor: Operand, name: str | None = None
) -> Tensor:
    """The value of `output_tensor`, once `dependencies` have run."""
    values = [*dependencies, output_tensor]
    with (
        name_scope(name, "control_dependency", values) as scope,
        graph_of(values).control_dependencies(values[:-1]),
    ):
        return identity(output_tensor, scope)
