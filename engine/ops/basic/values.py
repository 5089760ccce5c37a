"""Constants, placeholders, and the ops that only pass a value on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import DType
from engine.core.faults import MissingFeeds
from engine.core.op_types import PADDED_CONST
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.tensor_shape import TensorShape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules


def _const_shape(op: Operation) -> Shape:
    return tuple(op.attrs["value"].shape)


@op("Const", "", "output:dtype", attrs={"value": np.ndarray, "dtype": DType}, shape=_const_shape)
def const(*, value: Array) -> Array:
    return value


@op(
    PADDED_CONST,
    "",
    "output:dtype",
    attrs={"first": np.ndarray, "shape": TensorShape, "dtype": DType},
    shape=lambda op: op.attrs["shape"].sizes,
)
def padded_const(*, first: Array, shape: TensorShape) -> Array:
    value = np.full(shapes.element_count(shape.sizes) or 0, first[-1:], first.dtype)
    value[: len(first)] = first
    return value.reshape([size or 0 for size in shape.sizes or ()])


def missing_feeds(placeholders: Sequence[Operation]) -> errors.OpError:
    first = placeholders[0]
    tensor = first.outputs[0]
    message = (
        f"You must feed a value for placeholder tensor {first.name!r} "
        f"with dtype {tensor.dtype.proto_name}"
    )
    if tensor.sizes:
        message += f" and shape {shapes.as_brackets(tensor.sizes)}"
    if len(placeholders) > 1:
        message += f"\nAlso missing: {', '.join(repr(op.name) for op in placeholders[1:])}"
    return MissingFeeds(tuple(placeholders)).attach(
        errors.InvalidArgumentError(None, first, message)
    )


@op(
    "PlaceholderV2",
    "",
    "output:dtype",
    attrs={"dtype": DType, "shape": TensorShape},
    shape=shape_rules.from_attr,
)
@op(
    "Placeholder",
    "",
    "output:dtype",
    attrs={"dtype": DType, "shape": TensorShape(None)},
    shape=shape_rules.from_attr,
)
def placeholder(*, op: Operation) -> Array:
    raise missing_feeds([op])


def _default_shape(op: Operation) -> Shape:
    declared = shape_rules.from_attr(op)
    shapes.merge(op.inputs[0].sizes, declared)
    return declared


@op(
    "PlaceholderWithDefault",
    "input:dtype",
    "output:dtype",
    attrs={"shape": TensorShape},
    shape=_default_shape,
)
@op("PreventGradient", "input:T", "output:T", attrs={"message": ""}, shape=shape_rules.unchanged)
@op("RefIdentity", "input:&T", "output:&T", shape=shape_rules.unchanged)
@op(
    "Identity StopGradient Snapshot GuaranteeConst",
    "input:T",
    "output:T",
    shape=shape_rules.unchanged,
)
def identity(value: Array) -> Array:
    return value


@op("IdentityN", "input:[T]", "output:[T]", shape=shape_rules.each_unchanged)
def identity_n(*values: Array) -> Sequence[Array]:
    return values


@op("NoOp ControlTrigger", "", "", shape=None)
def no_op() -> None:
    pass
