"""while_loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.values import with_dependencies
from engine.builders.flow.composites import rebuilt, tensors_of
from engine.builders.flow.contexts import FINISHED, Loop, LoopVariable, current_context, inside
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.sparse.indexed_slices import IndexedSlices
from engine.core import nest, shapes
from engine.core.composite import Composite
from engine.core.faults import DTypeMismatch, LoopShapeInvariant
from engine.core.graph import get_default_graph
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from engine.core.tensor_shape import as_sizes


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Operand = None,
    return_same_structure: bool = False,
) -> Any:
    """Replace `loop_vars` with `body(*loop_vars)` for as long as `cond(*loop_vars)` is true."""
    if not callable(cond) or not callable(body):
        raise TypeError(f"{'body' if callable(cond) else 'cond'} must be callable.")
    if not isinstance(parallel_iterations, int) or parallel_iterations < 1:
        raise TypeError("parallel_iterations must be a positive integer.")
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"loop_vars must be a list or a tuple, not {loop_vars!r}.")
    if not loop_vars:
        raise ValueError("No loop variables provided")
    with name_scope(name, "while", nest.flatten(loop_vars)):
        frame_name = get_default_graph().unique_name("while_context")
        loop = Loop(current_context(), frame_name, parallel_iterations)
        builder = _Builder(loop, loop_vars, shape_invariants, maximum_iterations)
        builder.add_condition(cond)
        result = builder.add_body(body)
    builder.graph.stores.setdefault(FINISHED, []).append(loop)
    if not back_prop:
        for variable in builder.variables:
            variable.final.op.attrs["_no_back_prop"] = True
    if len(builder.leaves) == 1 and not return_same_structure:
        return nest.flatten(result)[0]
    return result


class _Builder:
    def __init__(self, loop: Loop, loop_vars: Any, invariants: Any, limit: Operand) -> None:
        self.loop = loop
        self.graph = get_default_graph()
        self.structure = loop_vars
        self.leaves = nest.flatten(loop_vars)
        self.limit = None if limit is None else convert_to_tensor(limit, None, "maximum_iterations")
        self.variables: list[LoopVariable] = []
        self.counter = None
        if self.limit is not None:
            if self.limit.rank not in (0, None):
                raise ValueError(
                    f"maximum_iterations must be a scalar, saw shape: {self.limit.shape}"
                )
            zero = constant(0, self.limit.dtype, name="iteration_counter")
            (self.counter,) = self._add([zero], [()])
        self.groups = []  # For each leaf, the variables that carry its tensors.
        for leaf, invariant in zip(self.leaves, _leaf_invariants(loop_vars, invariants)):
            tensors = tensors_of(leaf)
            self.groups.append(self._add(tensors, _tensor_invariants(leaf, tensors, invariant)))

    def _add(self, tensors: Sequence[Tensor], invariants: Sequence[Shape]) -> list[LoopVariable]:
        controls = self.graph.controls
        if self.loop.outer is not None:
            tensors, controls = self.loop.outer.admit(tensors, controls)
        added = []
        for tensor, invariant in zip(tensors, invariants, strict=True):
            if not _conforms(tensor.sizes, invariant):
                raise ValueError(
                    f"The shape invariant specified for {tensor.name} is not compatible with the "
                    "initial shape of the loop variable. It enters the loop with shape "
                    f"{tensor.shape}, but the specified shape invariant is "
                    f"{shapes.as_text(invariant)}."
                )
            added.append(LoopVariable(self.loop, tensor, invariant, controls))
        self.variables += added
        return added

    def _values(self, stage: str, structure: Any, others: Sequence[Any] | None = None) -> Any:
        """The loop's variables, as the user gave them, made of their tensors at one stage."""
        leaves = [
            rebuilt(leaf, [getattr(variable, stage) for variable in group], other)
            for leaf, group, other in zip(self.leaves, self.groups, others or self.leaves)
        ]
        return nest.pack_sequence_as(structure, leaves)

    def add_condition(self, cond: Callable[..., Any]) -> None:
        self.loop.pivot = self.variables[0].tested.op
        with inside(self.graph, self.loop):
            within_limit = None if self.counter is None else self.counter.tested < self.limit
            pred = convert_to_tensor(cond(*self._values("tested", self.structure)))
            if within_limit is not None:
                pred = apply("LogicalAnd", within_limit, pred)
        self.loop.stop_unless(pred)

    def add_body(self, body: Callable[..., Any]) -> Any:
        """Build the body, close the loop, and return its results."""
        for variable in self.variables:
            variable.open()
        self.loop.pivot = self.variables[0].current.op
        with inside(self.graph, self.loop):
            if self.counter is not None:
                self.counter.close(self.counter.current + 1)
            returned = body(*self._values("current", self.structure))
            if not nest.is_sequence(returned) or (
                len(self.structure) == 1
                and nest.is_sequence(self.structure[0])
                and not _has_structure(returned, self.structure)
            ):
                returned = [returned]
            nest.assert_same_structure(list(self.structure), list(returned), check_types=False)
            leaves = nest.flatten(returned)
            for group, leaf in zip(self.groups, leaves):
                if isinstance(leaf, Operation):
                    leaf = with_dependencies([leaf], group[0].current)
                for variable, tensor in zip(group, tensors_of(leaf), strict=True):
                    _check_fit(variable, tensor)
                    variable.close(tensor)
        return self._values("final", returned, leaves)


def _has_structure(value: Any, structure: Any) -> bool:
    try:
        nest.assert_same_structure(value, structure, check_types=False)
    except ValueError:
        return False
    return True


def _leaf_invariants(loop_vars: Any, invariants: Any) -> list[Any]:
    """For each leaf of the loop's variables, the shape that it keeps, or `...` if none is given."""
    if invariants is None:
        return [...] * len(nest.flatten(loop_vars))
    nest.assert_same_structure(loop_vars, invariants, check_types=False)
    return nest.flatten(invariants)


def _tensor_invariants(leaf: Any, tensors: list[Tensor], invariant: Any) -> list[Shape]:
    if invariant is ... or isinstance(leaf, TensorArray):
        if isinstance(leaf, Composite) and not isinstance(leaf, IndexedSlices):
            indices, _, dense_shape = (tensor.sizes for tensor in tensors)
            return [indices and (None, *indices[1:]), (None,), dense_shape]
        return [tensor.sizes for tensor in tensors]
    sizes = as_sizes(invariant)
    if isinstance(leaf, IndexedSlices):
        parts: list[Shape] = [sizes, sizes and sizes[:1], sizes and (len(sizes),)]
        return parts[: len(tensors)]
    if isinstance(leaf, Composite):  # A SparseTensor's invariant is the shape of its dense_shape.
        return [(None, sizes[0] if sizes else None), (None,), sizes]
    return [sizes]


def _conforms(sizes: Shape, invariant: Shape) -> bool:
    """Whether `sizes` knows all that the invariant promises."""
    return shapes.relax(sizes, invariant) == invariant


def _check_fit(variable: LoopVariable, after: Tensor) -> None:
    merge = variable.tested.op
    entered = merge.inputs[0]
    before = entered.op.inputs[0]
    if after.dtype.base_dtype is not entered.dtype:
        error = TypeError(
            f"The loop variable {before.name!r} enters the loop as {entered.dtype.name}, but is "
            f"{after.dtype.base_dtype.name} after one iteration."
        )
        raise DTypeMismatch("while_loop", merge.name, (before, after), entered.dtype).attach(error)
    if not _conforms(after.sizes, entered.sizes):
        message = (
            f"Input tensor {before.name!r} enters the loop with shape {before.shape}, but has "
            f"shape {after.shape} after one iteration. To allow the shape to vary across "
            "iterations, use the `shape_invariants` argument of tf.while_loop to specify a "
            "less-specific shape."
        )
        raise LoopShapeInvariant(before, after, entered.sizes).attach(ValueError(message))
