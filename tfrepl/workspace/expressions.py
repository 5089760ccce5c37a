"""Evaluate Python in which the names of tensors stand for their values."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator
from typing import Any

from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import node_name
from tfrepl.analysis.roles import variable_behind
from tfrepl.debugger.stepping import PausedRun
from tfrepl.errors import CommandError
from tfrepl.workspace.looking import last_value
from tfrepl.workspace.resolve import ambiguous, as_tensor, lookup, operand_names, resolve_one
from tfrepl.workspace.state import Workspace


@functools.lru_cache(maxsize=256)
def names_in(expression: str) -> frozenset[str]:
    try:
        tree = ast.parse(expression, mode="eval")
    except SyntaxError as error:
        raise CommandError(f"`{expression}` is not a Python expression: {error.msg}.") from None
    return frozenset(operand_names(tree))


def tensors_called(workspace: Workspace, name: str) -> Iterator[Tensor]:
    """The tensors that a name in an expression may stand for. A plain Python value comes first."""
    if name not in workspace.namespace or isinstance(workspace.namespace[name], TensorLike):
        yield from (each for each in lookup(workspace, name) if not isinstance(each, Operation))


def evaluate_on_values(
    workspace: Workspace, paused: PausedRun | None, expression: str, **more: object
) -> Any:
    """Evaluate Python in which each tensor stands for its value at this point of the run.

    With no run, that is its latest value.
    """

    def value(name: Any) -> Any:
        element = resolve_one(workspace, name) if isinstance(name, str) else name.as_graph_element()
        tensor = as_tensor(element)
        variable = variable_behind(tensor.op)
        found = paused.value(tensor) if paused else last_value(workspace, tensor)
        if found is None and variable is not None:
            found = workspace.known_value(variable.outputs[0])
        if found is None and tensor.op.type == "Const":
            return tensor.op.attrs["value"]
        if found is None:
            is_variable = tensor.op.type in op_kinds.VARIABLES
            has = "is not initialized" if is_variable else "has no value yet"
            raise CommandError(f"`{node_name(tensor.op)}` {has}.")
        return found

    iteration = (paused.iteration or [0])[-1] if paused else 0
    values = {"value_of": value, **more}
    if "iteration" not in workspace.namespace or (paused and paused.iteration):
        values.setdefault("iteration", iteration)
    for name in names_in(expression) - values.keys():
        tensors = list(tensors_called(workspace, name))
        if len(tensors) > 1 and paused is not None:  # Each call of a function has made one.
            tensors = [each for each in tensors if each.op in paused.run.plan.needs] or tensors
        if len(tensors) > 1:
            raise ambiguous(name, tensors)
        values.update((name, value(tensor)) for tensor in tensors)
    result = workspace.evaluate(expression, **values)
    return value(result) if isinstance(result, TensorLike) else result
