"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from engine.builders.base import Operand, convert_to_tensor, name_scope
from engine.builders.basic.values import group
from engine.builders.math import elementwise as math
from engine.builders.variables.assignments import assign, assign_add, assign_sub
from engine.builders.variables.collections import (
    global_variables,
    moving_average_variables,
    trainable_variables,
)
from engine.builders.variables.initializers import Zeros
from engine.builders.variables.scopes import get_variable, unused_variable_name, variable_scope
from engine.builders.variables.variable import Variable
from engine.core import dtypes
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.library.training.slots import create_slot, create_zeros_slot


def assign_moving_average(
    variable: Any,
    value: Operand,
    decay: Operand,
    zero_debias: bool = True,
    name: str | None = None,
) -> Any:
    """Move `variable` towards `value`. `zero_debias` corrects for its having started at zero."""
    with name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        weight = math.cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype.base_dtype)
        if not zero_debias:
            return assign_sub(variable, (variable - value) * weight, name=scope)
        with variable_scope(variable.op.name, auxiliary_name_scope=False):
            biased = _zeros("biased", variable.shape, variable.dtype)
            steps = _zeros("local_step", (), variable.dtype)
        average = assign_sub(biased, (biased - value) * weight)
        return assign(variable, average / (1 - (1 - weight) ** assign_add(steps, 1)), name=scope)


def _zeros(name: str, shape: Any, dtype: dtypes.DType) -> Any:
    return get_variable(unused_variable_name(name), shape, dtype, Zeros(), trainable=False)


class ExponentialMovingAverage:
    """Keeps a shadow variable for each variable or tensor that it is applied to."""

    def __init__(
        self,
        decay: Operand,
        num_updates: Operand = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self.name = name
        self._averages: dict[Any, Any] = {}

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """The op that moves each average one step."""
        tracked = trainable_variables() if var_list is None else list(var_list)
        for var in tracked:
            if not var.dtype.is_floating:
                raise TypeError(f"The variables must be half, float, or double: {var.name}")
            if var not in self._averages:
                self._averages[var] = self._shadow(var)
        with name_scope(self.name, values=tracked) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                count = math.cast(self._num_updates, dtypes.float32, "num_updates")
                decay = math.minimum(decay, (1.0 + count) / (10.0 + count))
            updates = [
                assign_moving_average(
                    self._averages[var],
                    var,
                    decay,
                    self._zero_debias and not isinstance(var, Variable),
                )
                for var in tracked
            ]
            return group(*updates, name=scope)

    def _shadow(self, var: Any) -> Any:
        with var.graph.control_dependencies(None):
            if not isinstance(var, Variable):
                return create_zeros_slot(var, self.name)
            var.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, var)
            return create_slot(var, var.initialized_value(), self.name)

    def average(self, var: Any) -> Any:
        """Return the variable that holds the average of `var`, or None before `apply`."""
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        if var in self._averages:
            return self._averages[var].op.name  # type: ignore[no-any-return]
        return var.graph.unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)  # type: ignore[no-any-return]

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Any] | None = None
    ) -> dict[str, Any]:
        """A Saver's `var_list` that loads each variable from its saved average, if it has one."""
        if moving_avg_variables is None:
            moving_avg_variables = trainable_variables() + moving_average_variables()
        names = {self.average_name(var): var for var in moving_avg_variables}
        averaged = set(names.values())
        for var in global_variables():
            if var not in averaged:
                names.setdefault(var.op.name, var)
        return names
