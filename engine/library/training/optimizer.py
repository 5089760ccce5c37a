"""The base class of optimizers. Its underscored methods are TensorFlow's, for users' subclasses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from engine.autodiff.api import gradients
from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.base import apply, convert_to_tensor, name_scope
from engine.builders.basic.values import group, identity
from engine.builders.sparse.indexed_slices import IndexedSlices, map_values
from engine.builders.variables.assignments import assign_add, is_resource_variable
from engine.builders.variables.variable import Variable
from engine.core import dtypes, nest
from engine.core.faults import DTypeNotAllowed, NoGradient
from engine.core.graph import Graph, get_default_graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor
from engine.library.training import slots

Pairs = list[tuple[Any, Any]]


class Optimizer:
    GATE_NONE, GATE_OP, GATE_GRAPH = range(3)

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Operation, Any]] = {}
        self._non_slot_dict: dict[tuple[str, Graph], Any] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Any,
        global_step: Any = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Any = None,
    ) -> Operation:
        """Make an op that takes one step down the gradient of `loss`, counted in `global_step`.

        It changes `var_list`, or every trainable variable. A loss that is no scalar is summed. Make
        the initializer afterwards, since most optimizers add variables.
        """
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        if all(grad is None for grad, _ in pairs):
            variables = tuple(variable for _, variable in pairs)
            message = (
                "No gradients provided for any variable, check your graph for ops that do not "
                f"support gradients, between variables {[*map(str, variables)]} and loss {loss}."
            )
            raise NoGradient(loss, variables).attach(ValueError(message))
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: Any = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Any = None,
    ) -> Pairs:
        """(gradient, variable) pairs. The gradient is None where the loss does not depend on it."""
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(
                "gate_gradients must be one of: Optimizer.GATE_NONE, Optimizer.GATE_OP, "
                f"Optimizer.GATE_GRAPH.  Not {gate_gradients}"
            )
        loss = loss() if callable(loss) else loss
        self._assert_valid_dtypes([loss])
        if var_list is None:
            var_list = get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES)
        variables = nest.flatten(var_list)
        if not variables:
            raise NoGradient(loss, ()).attach(ValueError("No variables to optimize."))
        grads = gradients(
            loss,
            [getattr(variable, "handle", variable) for variable in variables],
            grad_loss,
            gate_gradients=gate_gradients == self.GATE_OP,
        )
        if gate_gradients == self.GATE_GRAPH:
            grads = _all_at_once(grads)
        return list(zip(grads, variables))

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """Make an op that takes one step from `(gradient, variable)` pairs.

        A pair whose gradient is None is skipped.
        """
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided.")
        pairs = [(_as_gradient(grad), _updatable(var)) for grad, var in given if grad is not None]
        if not pairs:
            variables = tuple(variable for _, variable in given)
            message = f"No gradients provided for any variable: {[*map(str, variables)]}."
            raise NoGradient(None, variables).attach(ValueError(message))
        graph = pairs[0][1].graph
        with graph.as_default(), graph.control_dependencies(None):
            self._create_slots([variable for _, variable in pairs])
        with graph.as_default(), name_scope(name, self._name) as scope:
            self._prepare()
            updates = []
            for grad, variable in pairs:
                with name_scope(f"update_{variable.op.name}"):
                    updates.append(self._update(grad, variable))
            step = self._finish(updates, scope if global_step is None else "update")
            if global_step is not None:
                with graph.control_dependencies([step]):
                    step = assign_add(global_step, 1, name=scope).op
        step = step.op if isinstance(step, Tensor) else step
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def _update(self, grad: Any, variable: Any) -> Any:
        constraint = getattr(variable, "constraint", None)
        is_resource = is_resource_variable(variable)
        if isinstance(grad, IndexedSlices):
            if constraint is not None:
                raise RuntimeError("Cannot use a constraint function on a sparse variable.")
            if is_resource:
                return self._resource_apply_sparse_duplicate_indices(
                    grad.values, variable, grad.indices
                )
            return self._apply_sparse_duplicate_indices(grad, variable)
        update = (self._resource_apply_dense if is_resource else self._apply_dense)(grad, variable)
        if constraint is None:
            return update
        with variable.graph.control_dependencies([update]):
            return variable.assign(constraint(variable))

    def get_slot(self, var: Any, name: str) -> Any:
        return self._slots.get(name, {}).get(var.op)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Any]:
        """The optimizer's own variables in the default graph, by name."""
        own = [slot for named in self._slots.values() for slot in named.values()]
        own += self._non_slot_dict.values()
        return sorted((v for v in own if v.graph is get_default_graph()), key=lambda v: v.name)

    # What subclasses override

    def _create_slots(self, var_list: Sequence[Any]) -> None:
        pass

    def _prepare(self) -> None:
        pass

    def _apply_dense(self, grad: Tensor, var: Any) -> Any:
        raise NotImplementedError

    def _resource_apply_dense(self, grad: Tensor, handle: Any) -> Any:
        return self._apply_dense(grad, handle)

    def _apply_sparse(self, grad: IndexedSlices, var: Any) -> Any:
        raise NotImplementedError

    def _resource_apply_sparse(self, grad: Tensor, handle: Any, indices: Tensor) -> Any:
        return self._apply_sparse(IndexedSlices(grad, indices), handle)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Any) -> Any:
        values, indices = _summed(grad.values, grad.indices)
        return self._apply_sparse(IndexedSlices(values, indices, grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(
        self, grad: Tensor, handle: Any, indices: Tensor
    ) -> Any:
        values, indices = _summed(grad, indices)
        return self._resource_apply_sparse(values, handle, indices)

    def _finish(self, update_ops: list[Any], name_scope: str) -> Any:
        return group(*update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[dtypes.DType]:
        return set(dtypes.FLOAT)

    # What subclasses call

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        valid = self._valid_dtypes()
        for tensor in tensors:
            if tensor.dtype.base_dtype not in valid:
                error = ValueError(
                    f"Invalid type {tensor.dtype.base_dtype!r} for {tensor.name}, "
                    f"expected: {list(valid)}."
                )
                allowed = tuple(sorted(valid, key=lambda dtype: dtype.name))
                fault = DTypeNotAllowed(type(self).__name__, "", "input", tensor, allowed)
                raise fault.attach(error)

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param

    def _slot_dict(self, slot_name: str) -> dict[Operation, Any]:
        return self._slots.setdefault(slot_name, {})

    def _slot_made_once(self, var: Any, slot_name: str, make: Any, *arguments: Any) -> Any:
        named = self._slot_dict(slot_name)
        if var.op not in named:
            named[var.op] = make(var, *arguments)
        return named[var.op]

    def _zeros_slot(self, var: Any, slot_name: str, op_name: str) -> Any:
        return self._slot_made_once(var, slot_name, slots.create_zeros_slot, op_name)

    def _get_or_make_slot(self, var: Any, val: Any, slot_name: str, op_name: str) -> Any:
        return self._slot_made_once(var, slot_name, slots.create_slot, val, op_name)

    def _get_or_make_slot_with_initializer(
        self, var: Any, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Any:
        make = slots.create_slot_with_initializer
        return self._slot_made_once(var, slot_name, make, initializer, shape, dtype, op_name)

    def _create_non_slot_variable(self, initial_value: Any, name: str, colocate_with: Any) -> Any:
        key = (name, colocate_with.graph)
        if key not in self._non_slot_dict:
            self._non_slot_dict[key] = Variable(
                initial_value, False, name=name, use_resource=is_resource_variable(colocate_with)
            )
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph or get_default_graph()))


def _as_gradient(grad: Any) -> Any:
    return grad if isinstance(grad, IndexedSlices) else convert_to_tensor(grad)


def _updatable(variable: Any) -> Any:
    if isinstance(variable, Variable) or (isinstance(variable, Tensor) and variable.dtype.is_ref):
        return variable
    raise NotImplementedError(f"Trying to update a Tensor {variable!r}: it is not a variable.")


def _summed(values: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """The same slices, with each row mentioned once."""
    rows, positions = indexing.unique(indices)
    return apply("UnsortedSegmentSum", values, positions, arrays.shape(rows)[0]), rows


def _all_at_once(grads: Sequence[Any]) -> list[Any]:
    """The gradients, of which none is available before all are computed."""
    present = [grad for grad in grads if grad is not None]
    with name_scope("tuple", values=present):
        gate = group(*present)
        with gate.graph.control_dependencies([gate]):
            return [map_values(identity, grad) for grad in grads]
