"""Variables, and the ops that read or write one whole.

A ref op and its resource twin share a kernel: either way the variable arrives as its cell.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import INDEX, NUMBER, DType
from engine.core.faults import ShapeMismatch
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.core.shapes import Shape, ShapeError
from engine.core.state import State, VariableCell
from engine.core.tensor_shape import TensorShape
from engine.core.values import Array, zeros
from engine.ops.declare import op
from engine.ops.support import shape_rules

READ, WRITE = Effect.READ, Effect.WRITE
LOCKING = {"use_locking": False}

_STORAGE = {"shape": TensorShape, "dtype": DType, "container": "", "shared_name": ""}


def held_shape(variable: Tensor) -> Shape:
    """The static shape of the value behind a ref or a resource handle."""
    if variable.dtype is not dtypes.resource:
        return variable.sizes
    source = shape_rules.source_of(variable)
    # The _Arg nodes of a graph that TensorFlow dumped while compiling it say what they hold.
    if source.type == "_Arg" and (held := source.attrs.get("_handle_shapes")):
        sizes: Shape = held[0].sizes
        return sizes
    return shape_rules.from_attr(source) if source.type == "VarHandleOp" else None


def shape_of_held(op: Operation) -> Shape:
    return held_shape(op.inputs[0])


def _legacy_shape(op: Operation) -> Shape:
    # The first Variable op wrote an unknown shape as it wrote a scalar's.
    return shape_rules.from_attr(op) or None


@op("Variable", "", "ref:&dtype", attrs=_STORAGE, shape=_legacy_shape, effects=READ)
@op("VariableV2", "", "ref:&dtype", attrs=_STORAGE, shape=shape_rules.from_attr, effects=READ)
@op("VarHandleOp", "", "resource:resource", attrs=_STORAGE, shape=shape_rules.scalar, effects=READ)
def variable(*, op: Operation, state: State) -> VariableCell:
    return state.variable(op)


@op(
    "TemporaryVariable",
    "",
    "ref:&dtype",
    attrs={"shape": TensorShape, "dtype": DType, "var_name": ""},
    shape=shape_rules.from_attr,
    effects=READ,
)
def temporary_variable(*, op: Operation, state: State, shape: TensorShape, dtype: DType) -> Any:
    cell = VariableCell(state, op)
    sizes = shape.sizes if shapes.is_known(shape.sizes) else (0,)
    cell.replace(zeros(sizes, dtype.numpy))
    return cell


@op(
    "DestroyTemporaryVariable",
    "ref:&T",
    "value:T",
    attrs={"var_name": str},
    shape=shape_rules.unchanged,
    effects=READ,
)
def destroy_temporary_variable(cell: VariableCell) -> Array:
    return cell.read()


def checked_read(cell: VariableCell, dtype: DType, verb: str = "read") -> Array:
    """A handle does not say what it holds, so an op may ask for another dtype."""
    value = cell.read()
    if value.dtype != dtype.numpy:
        raise _wrong_dtype(cell, dtype, verb)
    return value


def _wrong_dtype(cell: VariableCell, dtype: DType, verb: str) -> errors.OpError:
    held = cell.op.attrs["dtype"].proto_name
    return errors.invalid(
        f"Trying to {verb} variable with wrong dtype. Expected {held} got {dtype.proto_name}"
    )


@op(
    "ReadVariableOp",
    "resource:resource",
    "value:dtype",
    attrs={"dtype": DType},
    shape=shape_of_held,
    effects=READ,
)
def read_variable(cell: VariableCell, *, dtype: DType) -> Array:
    return checked_read(cell, dtype)


@op(
    "IsVariableInitialized",
    "ref:&dtype",
    "is_initialized:bool",
    shape=shape_rules.scalar,
    effects=READ,
)
@op(
    "VarIsInitializedOp",
    "resource:resource",
    "is_initialized:bool",
    shape=shape_rules.scalar,
    effects=READ,
)
def is_initialized(cell: VariableCell) -> Array:
    return np.bool_(cell.value is not None)


def _shape_vector(op: Operation) -> Shape:
    held = shape_of_held(op)
    return (None if held is None else len(held),)


@op(
    "VariableShape",
    "input:resource",
    "output:out_type",
    attrs={"out_type": dtypes.int32},
    types={"out_type": INDEX},
    shape=_shape_vector,
    effects=READ,
)
def variable_shape(cell: VariableCell, *, out_type: DType) -> Array:
    return np.array(cell.read().shape, out_type.numpy)


@op("DisableCopyOnRead", "resource:resource", "", shape=None, effects=READ)
def disable_copy_on_read(cell: VariableCell) -> None:
    """Reads never copy here."""


@op(
    "DestroyResourceOp",
    "resource:resource",
    "",
    attrs={"ignore_lookup_error": True},
    shape=None,
    effects=WRITE,
)
def destroy_resource(cell: Any, *, ignore_lookup_error: bool) -> None:
    if not isinstance(cell, VariableCell):
        raise errors.unsupported("Destroying a resource other than a variable")
    if cell.value is None and not ignore_lookup_error:
        raise errors.NotFoundError(message=f"Resource {cell.op.name} does not exist.")
    cell.set(value=None)


def _like_variable(op: Operation) -> Shape:
    held, given = shape_of_held(op), op.inputs[1].sizes
    if shapes.compatible(held, given):
        return shapes.merge(held, given)
    assert held is not None and given is not None
    if len(held) != len(given):
        raise ShapeError(f"Shapes must be equal rank, but are {len(held)} and {len(given)}")
    axis = next(at for at, (a, b) in enumerate(zip(held, given)) if None not in (a, b) and a != b)
    raise ShapeError(
        f"Dimension {axis} in both shapes must be equal, but are {held[axis]} and {given[axis]}. "
        f"Shapes are {shapes.as_brackets(held)} and {shapes.as_brackets(given)}.",
        ((0, axis), (1, axis)),
    )


def _assigned_shape(op: Operation) -> Shape:
    return _like_variable(op) if op.attrs["validate_shape"] else op.inputs[1].sizes


def _check_assignable(op: Operation, held: Shape, value: Array) -> None:
    if not shapes.compatible(held, value.shape):
        message = (
            "Assign requires shapes of both tensors to match. "
            f"lhs shape= {shapes.as_brackets(held)} rhs shape= {shapes.as_brackets(value.shape)}"
        )
        fault = ShapeMismatch(op.type, op.name, op.inputs, (held, value.shape), (), message)
        raise fault.attach(errors.invalid(message))


@op(
    "Assign",
    "ref:&T value:T",
    "output_ref:&T",
    attrs={"validate_shape": True, "use_locking": True},
    shape=_assigned_shape,
    effects=WRITE,
)
def assign(
    cell: VariableCell, value: Array, *, op: Operation, validate_shape: bool
) -> VariableCell:
    if validate_shape:
        held = cell.op.outputs[0].sizes if cell.value is None else cell.value.shape
        _check_assignable(op, held, value)
    cell.assign(value)
    return cell


@op("AssignVariableOp", "resource:resource value:dtype", "", shape=_like_variable, effects=WRITE)
def assign_variable(cell: VariableCell, value: Array, *, op: Operation, dtype: DType) -> None:
    if cell.value is not None:
        checked_read(cell, dtype, "assign")
        if op.attrs.get("validate_shape"):  # An attr that TensorFlow 1 would refuse to import.
            _check_assignable(op, cell.value.shape, value)
    cell.assign(value)


def _declare_update(name: str, combine: np.ufunc) -> None:
    def update(cell: VariableCell, value: Array) -> VariableCell:
        old = cell.read()
        if old.shape != value.shape:
            raise ShapeError("Parameters and update must be the same size")
        if old.dtype != value.dtype:
            raise _wrong_dtype(cell, dtypes.as_dtype(value.dtype), "update")
        cell.replace(combine(old, value))
        return cell

    common: dict[str, Any] = {"shape": _like_variable, "effects": WRITE}
    op(name, "ref:&T value:T", "output_ref:&T", attrs=LOCKING, types={"T": NUMBER}, **common)(
        update
    )
    op(f"{name}VariableOp", "resource:resource value:dtype", "", **common)(update)


_declare_update("AssignAdd", np.add)
_declare_update("AssignSub", np.subtract)


def _counter_shape(op: Operation) -> Shape:
    return shapes.merge(shape_of_held(op), ())


@op(
    "CountUpTo",
    "ref:&T",
    "output:T",
    attrs={"limit": int},
    types={"T": INDEX},
    shape=_counter_shape,
    effects=WRITE,
)
@op(
    "ResourceCountUpTo",
    "resource:resource",
    "output:T",
    attrs={"limit": int, "T": DType},
    types={"T": INDEX},
    shape=_counter_shape,
    effects=WRITE,
)
def count_up_to(cell: VariableCell, *, limit: int) -> Array:
    count = cell.read()
    if count.ndim:
        raise errors.invalid(f"input is not a scalar: {shapes.as_brackets(count.shape)}")
    if count >= limit:
        raise errors.OutOfRangeError(message=f"Reached limit of {limit}")
    cell.replace(count + 1)
    return count
