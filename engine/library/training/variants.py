"""The variants of Adam and momentum in `contrib.opt`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from engine.builders.arrays.indexing import gather, unique
from engine.builders.basic.values import group
from engine.builders.math import elementwise as math
from engine.builders.sparse.indexed_slices import IndexedSlices
from engine.builders.variables.assignments import assign_sub, scatter_sub, scatter_update
from engine.core.operation import Operation
from engine.library.training.optimizer import Optimizer
from engine.library.training.optimizers import AdamOptimizer, MomentumOptimizer


def _corrected_rate(given: Mapping[str, Any]) -> Any:
    return given["lr"] * math.sqrt(1 - given["beta2_power"]) / (1 - given["beta1_power"])


class NadamOptimizer(AdamOptimizer):
    """Adam with Nesterov momentum."""

    def _attrs(self) -> Mapping[str, Any]:
        return {"use_nesterov": True}

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        given, rows, values = self._operands(var), grad.indices, grad.values
        m = self._averaged(self.get_slot(var, "m"), rows, values, given["beta1"])
        v = self._averaged(self.get_slot(var, "v"), rows, values * values, given["beta2"])
        ahead = given["beta1"] * gather(m, rows) + (1 - given["beta1"]) * values
        step = _corrected_rate(given) * ahead / (math.sqrt(gather(v, rows)) + given["epsilon"])
        return group(scatter_sub(var, rows, step, self._use_locking), m, v)


class LazyAdamOptimizer(AdamOptimizer):
    """Adam that leaves alone the rows that have no gradient, and their averages."""

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        given, rows = self._operands(var), grad.indices

        def averaged(name: str, values: Any, beta: Any) -> Any:
            slot = self.get_slot(var, name)
            mean = beta * gather(slot, rows) + (1 - beta) * values
            return gather(scatter_update(slot, rows, mean, self._use_locking), rows)

        m = averaged("m", grad.values, given["beta1"])
        v = averaged("v", math.square(grad.values), given["beta2"])
        step = _corrected_rate(given) * m / (math.sqrt(v) + given["epsilon"])
        return scatter_sub(var, rows, step, self._use_locking)


class _WeightDecay(Optimizer):
    """Shrinks each variable, or those of `decay_var_list`, just before its update."""

    _weight_decay: Any
    _decayed: Any = None

    def minimize(self, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> Operation:
        # TensorFlow 1.15 loses the list here, and decays every variable.
        return super().minimize(*args, **kwargs)

    def apply_gradients(self, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> Operation:
        self._decayed = decay_var_list
        return super().apply_gradients(*args, **kwargs)

    def _update(self, grad: Any, variable: Any) -> Any:
        if self._decayed and variable not in self._decayed:
            return super()._update(grad, variable)
        decay = math.cast(self._call_if_callable(self._weight_decay), variable.dtype.base_dtype)
        # The gradient is that of the weights as they were.
        with variable.graph.control_dependencies([grad]):
            if isinstance(grad, IndexedSlices):
                rows = unique(grad.indices)[0]
                shrunk = scatter_sub(variable, rows, decay * gather(variable, rows))
            else:
                shrunk = assign_sub(variable, decay * variable)
        with variable.graph.control_dependencies([shrunk]):
            return super()._update(grad, variable)


class AdamWOptimizer(_WeightDecay, AdamOptimizer):
    def __init__(self, weight_decay: Any, *args: Any, name: str = "AdamW", **kwargs: Any) -> None:
        AdamOptimizer.__init__(self, *args, **kwargs)
        self._weight_decay, self._name = weight_decay, name


class MomentumWOptimizer(_WeightDecay, MomentumOptimizer):
    def __init__(
        self, weight_decay: Any, *args: Any, name: str = "MomentumW", **kwargs: Any
    ) -> None:
        MomentumOptimizer.__init__(self, *args, **kwargs)
        self._weight_decay, self._name = weight_decay, name
