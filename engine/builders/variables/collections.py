"""The standard collections of variables, and the ops that initialize or check them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from engine.builders.base import apply, constant, name_scope
from engine.builders.basic.values import group
from engine.builders.variables.assignments import is_variable_initialized
from engine.core import dtypes
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor


def global_variables(scope: str | None = None) -> list[Any]:
    """List the variables that a Saver keeps by default: weights, statistics and optimizer slots."""
    return get_default_graph().get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Any]:
    """List the variables that optimizers change by default. `scope` matches the start of a name."""
    return get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Any], name: str = "init") -> Operation:
    """Make an op that sets each variable of `var_list` to its initial value."""
    return group(*[variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """Make an op that sets each global variable that exists now to its initial value.

    Call it after `minimize`, which makes variables too. Running it after a restore wipes the
    weights.
    """
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """Make an op that resets the local variables: the totals of metrics, and epoch counters."""
    return variables_initializer(local_variables())


def report_uninitialized_variables(
    var_list: Iterable[Any] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """A vector of the names of those variables that have no value."""
    variables = global_variables() + local_variables() if var_list is None else list(var_list)
    with name_scope(name, values=variables):
        names = constant([variable.op.name for variable in variables], dtypes.string)
        if not variables:
            return names
        are_set = apply("Pack", [is_variable_initialized(v) for v in variables], name="stack")
        positions = apply("Squeeze", apply("Where", apply("LogicalNot", are_set)), squeeze_dims=[1])
        return apply("GatherV2", names, positions, 0)


def assert_variables_initialized(var_list: Iterable[Any] | None = None) -> Tensor | None:
    """A tensor whose run raises FailedPreconditionError if any of the variables has no value."""
    variables = global_variables() + local_variables() if var_list is None else var_list
    ranks = [apply("Rank", variable) for variable in variables]
    return apply("Pack", ranks, name="stack") if ranks else None


def shared_resources() -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    return get_default_graph().get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Iterable[Any], name: str = "init") -> Operation:
    return group(*[resource.create for resource in resource_list], name=name)
