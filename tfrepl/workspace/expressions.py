"""Evaluate Python in which the names of tensors stand for their values."""

from __future__ import annotations

import ast
from typing import Any

from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import node_name
from tfrepl.debugger.stepping import PausedRun
from tfrepl.errors import CommandError
from tfrepl.workspace.resolve import as_tensor, lookup, operand_names, resolve_one
from tfrepl.workspace.state import Workspace


def names_in(expression: str) -> set[str]:
    try:
        tree = ast.parse(expression, mode="eval")
    except SyntaxError as error:
        raise CommandError(f"`{expression}` is not a Python expression: {error.msg}.") from None
    return operand_names(tree)


def tensor_called(workspace: Workspace, name: str) -> Tensor | None:
    """The tensor that a name in an expression stands for. A plain Python value comes first."""
    if name in workspace.namespace and not isinstance(workspace.namespace[name], TensorLike):
        return None
    found = lookup(workspace, name)
    return found[0] if len(found) == 1 and not isinstance(found[0], Operation) else None


def evaluate_on_values(
    workspace: Workspace, paused: PausedRun, expression: str, **more: object
) -> Any:
    """Evaluate Python in which each tensor's name stands for its value at this point of the run."""

    def value(name: Any) -> Any:
        tensor = as_tensor(resolve_one(workspace, name)) if isinstance(name, str) else name
        found = paused.value(tensor)
        if found is None and tensor.op.type == "Const":
            return tensor.op.attrs["value"]
        if found is None:
            has = (
                "is not initialized" if tensor.op.type in op_kinds.VARIABLES else "has no value yet"
            )
            raise CommandError(f"`{node_name(tensor.op)}` {has}.")
        return found

    values = {"iteration": (paused.iteration or [0])[-1], "value_of": value, **more}
    for name in names_in(expression) - values.keys():
        if (tensor := tensor_called(workspace, name)) is not None:
            values[name] = value(tensor)
    return workspace.evaluate(expression, **values)
