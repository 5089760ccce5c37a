"""Minimizing a graph's loss with `scipy.optimize.minimize`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from engine.autodiff.api import gradients
from engine.builders.arrays import shapes as arrays
from engine.builders.base import convert_to_tensor
from engine.builders.basic.values import placeholder
from engine.builders.variables.collections import trainable_variables
from engine.core import defaults
from engine.core.operation import Tensor
from engine.core.values import Array


class ScipyOptimizerInterface:
    """SciPy sees all the variables as one float64 vector. Each trial of it is fed, not assigned."""

    def __init__(
        self,
        loss: Tensor,
        var_list: Sequence[Any] | None = None,
        equalities: Sequence[Tensor] | None = None,
        inequalities: Sequence[Tensor] | None = None,
        var_to_bounds: Mapping[Any, Any] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._vars = trainable_variables() if var_list is None else list(var_list)
        self._shapes = [var.shape.as_list() for var in self._vars]
        self._bounds = var_to_bounds
        self._objective = self._with_gradient(loss)
        self._constraints = [
            (kind, self._with_gradient(tensor))
            for kind, tensors in (("eq", equalities), ("ineq", inequalities))
            for tensor in tensors or ()
        ]
        self._slots = [placeholder(var.dtype.base_dtype) for var in self._vars]
        self._writes = [var.assign(slot).op for var, slot in zip(self._vars, self._slots)]

    def _with_gradient(self, tensor: Tensor) -> list[Tensor]:
        grads = [
            arrays.zeros_like(var) if grad is None else convert_to_tensor(grad)
            for grad, var in zip(gradients(tensor, self._vars), self._vars)
        ]
        return [tensor, *grads]

    def _parts(self, vector: Array) -> list[Array]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes])
        return [x.reshape(shape) for x, shape in zip(np.split(vector, ends[:-1]), self._shapes)]

    def _packed_bounds(self) -> list[tuple[float, float]] | None:
        if self._bounds is None:
            return None
        pairs = [self._bounds.get(var, (-np.inf, np.inf)) for var in self._vars]
        lower, upper = (
            _packed([np.broadcast_to(x, shape) for x, shape in zip(side, self._shapes)])
            for side in zip(*pairs)
        )
        return list(zip(lower, upper))

    def minimize(
        self,
        session: Any = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[Array], Any] | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Run SciPy's whole search now, in `session`, and leave the result in the variables."""
        from scipy.optimize import minimize

        session = defaults.session_for(self._objective[0], session)

        def evaluate(tensors: list[Tensor], vector: Array, report: Any = None) -> Any:
            parts = self._parts(vector)
            feeds = {**(feed_dict or {})}
            for var, slot, write, part in zip(self._vars, self._slots, self._writes, parts):
                if var.is_resource:  # Its reads do not pass through any one tensor.
                    session.run(write, {slot: part})
                else:
                    feeds[var] = part
            (value, *grads), extras = session.run([tensors, list(fetches or ())], feeds)
            if report is not None:
                report(*extras)
            return np.asarray(value, np.float64), _packed(grads)

        options = {"method": "L-BFGS-B", **self.optimizer_kwargs}
        constraints = [
            {
                "type": kind,
                "fun": lambda vector, tensors=tensors: evaluate(tensors, vector)[0],
                "jac": lambda vector, tensors=tensors: evaluate(tensors, vector)[1],
            }
            for kind, tensors in self._constraints
        ]
        result = minimize(
            lambda vector: evaluate(self._objective, vector, loss_callback),
            _packed(session.run(self._vars)),
            jac=True,
            bounds=self._packed_bounds(),
            constraints=constraints,
            callback=step_callback and (lambda vector, *_: step_callback(vector)),
            **options,
        )
        session.run(self._writes, dict(zip(self._slots, self._parts(result.x))), **run_kwargs)


def _packed(parts: Sequence[Array]) -> Array:
    return np.concatenate([np.ravel(part) for part in parts]).astype(np.float64)
