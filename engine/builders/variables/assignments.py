"""Writing to variables. Each function takes a variable or a ref tensor, and gives its new value."""

from __future__ import annotations

from typing import Any

from engine.builders.base import Operand, add_op, apply, convert_to_tensor
from engine.builders.describing import describe
from engine.core.operation import Operation, Tensor


def is_resource_variable(ref: Any) -> bool:
    return bool(getattr(ref, "is_resource", False))


def _mutable(ref: Any) -> Any:
    """TensorFlow 1.15 looks for an `assign` method here, and this is the error that users know."""
    if isinstance(ref, Tensor) and not ref.dtype.is_ref:
        raise AttributeError(
            f"'Tensor' object has no attribute 'assign'. Only a variable can be written, and "
            f"{ref.name!r} is the output of a {ref.op.type} op."
        )
    return ref


def _write_resource(
    op_type: str, variable: Any, operands: list[Operand], name: str | None, **attrs: Any
) -> Any:
    """Add an op whose inputs are the handle and `operands`, of which the last is the new data."""
    with variable.graph.as_default():
        data = convert_to_tensor(operands[-1], variable.dtype)
    write = add_op(op_type, variable.handle, *operands[:-1], data, name=name, **attrs)
    return variable.after(write)


def assign(
    ref: Any,
    value: Operand,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Any:
    """Make a node that sets the variable `ref` to `value`, and gives the new value.

    Nothing changes until the node is run. Each call adds a node, so call it outside of loops.
    """
    if is_resource_variable(ref):
        return _write_resource("AssignVariableOp", ref, [value], name)
    if isinstance(ref, Tensor) and hasattr(ref, "assign"):  # A slice of a variable.
        return ref.assign(value, name)
    attrs = {"validate_shape": validate_shape, "use_locking": use_locking}
    return apply("Assign", _mutable(ref), value, name=name, **attrs)


def assign_add(
    ref: Any, value: Operand, use_locking: bool | None = None, name: str | None = None
) -> Any:
    """Make a node that adds `value`, of the same shape and dtype, to `ref` each time it is run."""
    if is_resource_variable(ref):
        return _write_resource("AssignAddVariableOp", ref, [value], name)
    return apply("AssignAdd", _mutable(ref), value, name=name, use_locking=use_locking)


def assign_sub(
    ref: Any, value: Operand, use_locking: bool | None = None, name: str | None = None
) -> Any:
    if is_resource_variable(ref):
        return _write_resource("AssignSubVariableOp", ref, [value], name)
    return apply("AssignSub", _mutable(ref), value, name=name, use_locking=use_locking)


def assign_slice(variable: Any, part: Operation, val: Operand, name: str | None = None) -> Any:
    """Write to the elements of a variable that a StridedSlice node reads."""
    masks = {key: mask for key, mask in part.attrs.items() if key.endswith("_mask")}
    operands = [*part.inputs[1:], val]
    name = name or f"{part.name}/_assign"
    if is_resource_variable(variable):
        return _write_resource("ResourceStridedSliceAssign", variable, operands, name, **masks)
    return apply("StridedSliceAssign", variable, *operands, name=name, **masks)


def scatter(
    op_type: str, ref: Any, indices: Operand, updates: Operand, use_locking: bool, name: str | None
) -> Any:
    if is_resource_variable(ref):
        return _write_resource(f"Resource{op_type}", ref, [indices, updates], name)
    return apply(op_type, _mutable(ref), indices, updates, name=name, use_locking=use_locking)


def _scatter_builder(op_type: str, locks: bool = False) -> Any:
    def builder(
        ref: Any,
        indices: Operand,
        updates: Operand,
        use_locking: bool = locks,
        name: str | None = None,
    ) -> Any:
        return scatter(op_type, ref, indices, updates, use_locking, name)

    return builder


scatter_update = _scatter_builder("ScatterUpdate", locks=True)
scatter_add = _scatter_builder("ScatterAdd")
scatter_sub = _scatter_builder("ScatterSub")
scatter_mul = _scatter_builder("ScatterMul")
scatter_div = _scatter_builder("ScatterDiv")
scatter_min = _scatter_builder("ScatterMin")
scatter_max = _scatter_builder("ScatterMax")
scatter_nd_update = _scatter_builder("ScatterNdUpdate", locks=True)
scatter_nd_add = _scatter_builder("ScatterNdAdd")
scatter_nd_sub = _scatter_builder("ScatterNdSub")

describe(
    globals(),
    "It changes the variable `ref` when it is run, and gives its new value.",
    scatter_update="Replace the rows `indices` by `updates`.",
    scatter_add="Add `updates` to the rows `indices`. A repeated index adds each time.",
    scatter_sub="Subtract `updates` from the rows `indices`.",
    scatter_mul="Multiply the rows `indices` by `updates`.",
    scatter_div="Divide the rows `indices` by `updates`.",
    scatter_min="Lower the rows `indices` to `updates`, where those are smaller.",
    scatter_max="Raise the rows `indices` to `updates`, where those are larger.",
    scatter_nd_update="Replace the elements or slices at the coordinates `indices` by `updates`.",
    scatter_nd_add="Add `updates` at the coordinates `indices`.",
    scatter_nd_sub="Subtract `updates` at the coordinates `indices`.",
)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Add one, and give the value before that. At `limit` a run raises OutOfRangeError."""
    if is_resource_variable(ref):
        return apply("ResourceCountUpTo", ref.handle, name=name, limit=limit, T=ref.dtype)
    return apply("CountUpTo", ref, name=name, limit=limit)


def is_variable_initialized(variable: Any, name: str | None = None) -> Tensor:
    if is_resource_variable(variable):
        return apply("VarIsInitializedOp", variable.handle, name=name)
    return apply("IsVariableInitialized", variable, name=name)
