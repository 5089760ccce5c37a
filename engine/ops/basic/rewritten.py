"""Ops that TensorFlow's own rewrites leave in a graph, which no script asks for by name."""

from __future__ import annotations

import functools

import numpy as np

from engine.core.dtypes import DType
from engine.core.operation import Operation
from engine.core.tensor_shape import TensorShape
from engine.core.values import Array
from engine.ops.basic.values import const, identity, placeholder
from engine.ops.declare import op
from engine.ops.support import shape_rules

# A function that has been turned into a graph takes its arguments as feeds.
op("_Arg _DeviceArg", "", "output:T", attrs={"T": DType, "index": int}, shape=None)(placeholder)


@op("_Retval _DeviceRetval", "input:T", "", attrs={"index": int}, shape=None)
def result(value: Array) -> None:
    pass


op(
    "HostConst",
    "",
    "output:dtype",
    attrs={"value": np.ndarray, "dtype": DType},
    shape=lambda op: op.attrs["value"].shape,
)(const)
op("DeepCopy", "x:T", "y:T", shape=shape_rules.unchanged)(identity)


@op("DeviceIndex", "", "index:int32", attrs={"device_names": list}, shape=shape_rules.scalar)
def device_index(*, device_names: list[str]) -> Array:
    """Which branch Keras has for this device. The one after those named is the default."""
    return np.int32([*device_names, "CPU"].index("CPU"))


@op(
    "ParallelConcat",
    "values:N*T",
    "output:T",
    attrs={"shape": TensorShape},
    shape=shape_rules.from_attr,
)
def parallel_concat(*values: Array) -> Array:
    return np.concatenate(values)


_in_place = functools.partial(
    op, inputs="x:T i:int32 v:T", outputs="y:T", shape=shape_rules.unchanged
)


@_in_place("InplaceUpdate InplaceAdd InplaceSub")
def change_rows(x: Array, rows: Array, values: Array, *, op: Operation) -> Array:
    """TensorFlow overwrites `x` too, but promises nothing of what its other readers then see."""
    changed, rows = x.copy(), rows % len(x)
    if op.type == "InplaceUpdate":
        changed[rows] = values
    else:
        (np.add if op.type == "InplaceAdd" else np.subtract).at(changed, rows, values)
    return changed
