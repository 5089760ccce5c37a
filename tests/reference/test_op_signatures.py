"""Each declared op has the inputs, outputs, attrs and defaults that TensorFlow registers for it."""

import numpy as np
import pytest

tensorflow = pytest.importorskip("tensorflow")

from tensorflow.python.framework import op_def_registry  # noqa: E402

from engine.core import registry  # noqa: E402
from engine.core.dtypes import DType  # noqa: E402
from engine.core.tensor_shape import TensorShape  # noqa: E402
from engine.formats.protobuf import attrs, protos  # noqa: E402

# TensorFlow 2 dropped these with `contrib`, or has them only for GPUs.
CONTRIB_OPS = {
    "ImageProjectiveTransform",
    "SparseFeatureCross",
    "SparseFeatureCrossV2",
    "GatherTree",
    "TRTEngineOp",
    "MaxBytesInUse",
}


def ours(arg):
    dtype = arg.dtype.as_datatype_enum if arg.dtype else 0
    return arg.name, dtype, arg.type_attr, arg.count_attr, arg.is_type_list, arg.is_ref


def theirs(arg, fixed):
    type_attr = arg.type_attr or arg.type_list_attr
    dtype, type_attr = (fixed[type_attr], "") if type_attr in fixed else (arg.type, type_attr)
    return arg.name, dtype, type_attr, arg.number_attr, bool(arg.type_list_attr), arg.is_ref


def fixed_types(op_type, op_def):
    """Type attrs that TensorFlow 2 added. A declaration may keep to their defaults, as 1.15 did."""
    used = {arg.type_attr for arg in (*op_type.inputs, *op_type.outputs)}
    defaults = {attr.name: attr.default_value.type for attr in op_def.attr}
    return {name: dtype for name, dtype in defaults.items() if dtype and name not in used}


def comparable(value):
    if isinstance(value, DType):
        return value.name
    if isinstance(value, TensorShape):
        return ("shape", value.sizes)
    if isinstance(value, float):
        return float(np.float32(value))
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, (list, tuple)):
        return [comparable(item) for item in value]
    return value


def default_of(attr):
    message = protos.AttrValue.FromString(attr.default_value.SerializeToString())
    return comparable(attrs.read_attr(message))


def differences(op_type, op_def):
    fixed = fixed_types(op_type, op_def)
    for mine, real in ((op_type.inputs, op_def.input_arg), (op_type.outputs, op_def.output_arg)):
        got, wanted = [ours(arg) for arg in mine], [theirs(arg, fixed) for arg in real]
        if got != wanted:
            yield f"{got} should be {wanted}"
    real_attrs = {attr.name: attr for attr in op_def.attr}
    implied = {name for arg in op_type.inputs for name in (arg.type_attr, arg.count_attr)}
    for name in op_type.attrs.keys() - real_attrs.keys():
        yield f"there is no attr {name}"
    for name, attr in real_attrs.items():
        if not attr.HasField("default_value"):
            if name not in op_type.attrs and name not in implied:
                yield f"the required attr {name} is not declared"
        elif name in op_type.defaults:
            if comparable(op_type.defaults[name]) != default_of(attr):
                yield f"{name} defaults to {default_of(attr)!r}, not {op_type.defaults[name]!r}"
        elif name in op_type.attrs and name not in implied:
            yield f"{name} is optional, and defaults to {default_of(attr)!r}"


def test_declarations_match_the_registry():
    found = []
    for name, op_type in sorted(registry.all_types().items()):
        if name.startswith("_"):  # TensorFlow's internal ops change from release to release.
            continue
        op_def = op_def_registry.get(name)
        if op_def is not None:
            found += [f"{name}: {difference}" for difference in differences(op_type, op_def)]
        elif name not in CONTRIB_OPS:
            found.append(f"{name}: TensorFlow has no such op")
    assert not found, "\n".join(found)
