"""Turns whatever a kernel raised into TensorFlow's error, with the op and its operands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.core import errors, shapes
from engine.core.faults import ShapeMismatch
from engine.core.operation import Operation
from engine.core.shapes import ShapeError
from engine.core.state import VariableCell
from engine.ops.support.stand_ins import Known, infer_with


class Place(NamedTuple):
    """Where a compiled run was when an exception, or Ctrl-C, ended it."""

    op: Operation
    iteration: list[int]  # Of each loop around the op, outermost first.


def mark_place(error: BaseException, place: Place) -> None:
    # Each plan on the way out marks it again, so the place is in the run's own plan.
    error.place = place  # type: ignore[attr-defined]


def place_of(error: BaseException) -> Place | None:
    place = getattr(error, "place", None)
    return place if isinstance(place, Place) else None


def as_op_error(error: Exception, op: Operation, operands: Sequence[Any]) -> errors.OpError:
    values = tuple(v.value if isinstance(v, VariableCell) else v for v in operands)
    failure = error if isinstance(error, errors.OpError) else _converted(error, op, values)
    if failure.op is None:
        failure.op = op
    if failure.op is op:  # Otherwise it failed further in, in a function or a queue runner.
        failure.operands = values
    return failure


def _converted(error: Exception, op: Operation, values: tuple[Any, ...]) -> errors.OpError:
    failure: errors.OpError
    if isinstance(error, (MemoryError, RecursionError)) or "array is too big" in str(error):
        failure = errors.ResourceExhaustedError(message=f"OOM when running {op.name}: {error}")
    elif isinstance(error, (ValueError, IndexError, TypeError, ArithmeticError)):
        misfit = _shape_error(op, values) or error
        failure = errors.invalid(f"{op.type}: {error}")
        if isinstance(misfit, ShapeError):
            sizes = tuple(np.shape(value) for value in values)
            listed = " vs. ".join(map(shapes.as_brackets, sizes))
            failure = errors.invalid(f"Incompatible shapes: {listed}\n{misfit} in {op.type}.")
            fault = ShapeMismatch(op.type, op.name, op.inputs, sizes, misfit.clash, str(misfit))
            return fault.attach(failure)
    else:
        failure = errors.InternalError(message=f"{op.type}: {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure


def _shape_error(op: Operation, values: tuple[Any, ...]) -> ShapeError | None:
    """What the op's shape rule says of the real operands, if it objects to them."""
    try:
        infer_with(op, list(map(Known.of, values)))
    except ShapeError as error:
        return error
    return None
