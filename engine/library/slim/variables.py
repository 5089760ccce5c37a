"""Making model variables, finding variables by name, and loading values into them."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from engine.builders.basic.values import group, placeholder
from engine.builders.describing import describe
from engine.builders.variables.assignments import assign
from engine.builders.variables.scopes import VariableScope, get_variable, get_variable_scope
from engine.builders.variables.variable import (
    Variable,
    VariableAggregation,
    VariableSynchronization,
)
from engine.core import dtypes
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.library.saving.checkpoint_utils import load_checkpoint
from engine.library.slim.arg_scope import add_arg_scope

_log = logging.getLogger("tensorflow")


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: bool | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    request = {k: v for k, v in locals().items() if k not in ("device", "custom_getter")}
    if custom_getter is not None:
        request["reuse"] = get_variable_scope().reuse
    with get_default_graph().device(device or ""):
        return (custom_getter or get_variable)(**request)


@add_arg_scope
def model_variable(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: bool | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    collections = [*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    return variable(**locals())


def _untrained(key: str) -> Callable[..., Variable]:
    def make(
        initial_value: Any,
        validate_shape: bool = True,
        name: str | None = None,
        use_resource: bool | None = None,
    ) -> Variable:
        return Variable(
            initial_value, False, [key], validate_shape, name=name, use_resource=use_resource
        )

    return make


local_variable = _untrained(GraphKeys.LOCAL_VARIABLES)
global_variable = _untrained(GraphKeys.GLOBAL_VARIABLES)

describe(
    globals(),
    local_variable="Make a variable that is neither trained nor saved.",
    global_variable="Make a variable that is saved, but not trained.",
)


def add_once(var: Any, keys: Iterable[str] | None) -> None:
    for key in keys or ():
        if var not in var.graph.get_collection_ref(key):
            var.graph.add_to_collection(key, var)


def add_model_variable(var: Any) -> None:
    add_once(var, [GraphKeys.MODEL_VARIABLES])


# Finding


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Any]:
    pattern = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return get_default_graph().get_collection(collection, pattern)


def get_model_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: Any = None, suffix: str | None = None) -> list[Any]:
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_unique_variable(var_op_name: str) -> Any:
    for candidate in get_variables(re.escape(var_op_name)):
        if candidate.op.name == var_op_name:
            return candidate
    raise ValueError(f"Couldn't find variable {var_op_name}")


def get_variables_to_restore(
    include: Sequence[Any] | None = None, exclude: Sequence[Any] | None = None
) -> list[Any]:
    if any(not isinstance(scopes, (list, tuple, type(None))) for scopes in (include, exclude)):
        raise TypeError("include and exclude must be lists or tuples of scopes.")
    scopes = [None] if include is None else include
    unwanted = {var for scope in exclude or () for var in get_variables(scope)}
    return [var for scope in scopes for var in get_variables(scope) if var not in unwanted]


def filter_variables(
    var_list: Iterable[Any],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[Any]:
    def matches(var: Any, patterns: Sequence[str]) -> bool:
        return any((re.search if reg_search else re.match)(x, var.name) for x in patterns)

    included = [
        var for var in var_list if include_patterns is None or matches(var, include_patterns)
    ]
    return [var for var in included if not matches(var, exclude_patterns or ())]


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """How many numbers the variables hold, and how many bytes."""
    lines = ["---------", "Variables: name (type shape) [size]", "---------"]
    total_size = total_bytes = 0
    for var in variables:
        size = var.shape.num_elements() or 0
        total_size, total_bytes = total_size + size, total_bytes + size * var.dtype.size
        kind = f"({var.dtype.name} {'x'.join(map(str, var.shape))})"
        lines.append(f"{var.name} {kind} [{size}, bytes: {size * var.dtype.size}]")
    lines += [f"Total size of variables: {total_size}", f"Total bytes of variables: {total_bytes}"]
    if print_info:
        print("\n".join(lines))
    return total_size, total_bytes


# Loading


def _assignment(pairs: Iterable[tuple[Any, Any]]) -> tuple[Operation, dict[Any, Any]]:
    writes, feeds = [], {}
    for var, value in pairs:
        slot = placeholder(var.dtype.base_dtype, var.shape, f"placeholder/{var.op.name}")
        feeds[slot] = np.reshape(value, var.shape.as_list())
        writes.append(assign(var, slot))
    return group(*writes), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> tuple[Operation, dict[Any, Any]]:
    """An op, and the feeds with which it sets the variables."""
    return _assignment(
        (get_unique_variable(name.removesuffix(":0")), value)
        for name, value in var_names_to_values.items()
    )


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    op, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feeds)


def assign_from_checkpoint(
    model_path: str, var_list: Any, ignore_missing_vars: bool = False
) -> tuple[Operation, dict[Any, Any]]:
    checkpoint = load_checkpoint(model_path)
    pairs = []
    named = var_list if isinstance(var_list, dict) else {var.op.name: var for var in var_list}
    for name, var in named.items():
        if not checkpoint.has_tensor(name):
            if ignore_missing_vars:
                _log.warning("Checkpoint is missing variable [%s]", name)
                continue
            raise ValueError(f"Checkpoint is missing variable [{name}]")
        value = checkpoint.get_tensor(name)
        if not var.shape.is_compatible_with(np.shape(value)):
            raise ValueError(
                f"Total size of new array must be unchanged for {name} "
                f"lh_shape: [{np.shape(value)}], rh_shape: [{var.shape}]"
            )
        pairs.append((var, value))
    return _assignment(pairs)
