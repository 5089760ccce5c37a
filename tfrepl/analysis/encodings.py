"""What a string input is expected to hold, going by the op that decodes it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from engine.core.dtypes import DType, string
from engine.core.functions import called_by
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from engine.core.values import as_str
from engine.ops.support.constants import constant_value
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import has_body

_MAX_STEPS = 256


@dataclass(frozen=True)
class Feature:
    name: str
    dtype: DType
    shape: Shape  # Of one example. A list of any length has the shape (None,).
    required: bool


@dataclass(frozen=True)
class Encoding:
    kind: Literal["picture", "sound", "example"]
    decoder: Operation
    features: tuple[Feature, ...] = ()


def encoding_of(tensor: Tensor) -> Encoding | None:
    """How the nearest decoder reads the tensor's strings, if they reach one unchanged."""
    if tensor.dtype is not string:
        return None
    queue = [tensor]
    for source in itertools.islice(queue, _MAX_STEPS):
        for op in source.consumers():
            if op.definition.kernel is None:
                continue
            if op.inputs[0] is source and (found := _decoded_by(op)):
                return found
            queue += [each for each in _passed_to(op, source) if each not in queue]
    return None


def _passed_to(op: Operation, source: Tensor) -> Iterator[Tensor]:
    if op.type in op_kinds.KEEPS_STRINGS:
        yield from op.outputs
    for function in filter(has_body, called_by(op) if op.definition.calls else ()):
        # A function takes the last of the node's inputs: those before choose a branch.
        pairs = zip(reversed(op.inputs), reversed(function.body.inputs))
        yield from (parameter for given, parameter in pairs if given is source)


def _decoded_by(op: Operation) -> Encoding | None:
    if op.type in op_kinds.PICTURE_DECODERS:
        return Encoding("picture", op)
    if op.type == "DecodeWav":
        return Encoding("sound", op)
    if op.type in op_kinds.EXAMPLE_PARSERS:
        features = _features(op)
        return Encoding("example", op, features) if features else None
    return None


def _features(op: Operation) -> tuple[Feature, ...]:
    attrs = op.attrs
    dense_count = len(attrs["Tdense"])
    first_default = len(op.inputs) - dense_count
    # The keys are in the order sparse, dense, ragged, whether they are attrs or inputs.
    names = [*attrs.get("sparse_keys", ()), *attrs.get("dense_keys", ())]
    for tensor in op.inputs[2:first_default]:
        if (keys := constant_value(tensor)) is None:
            return ()
        names += keys.flat
    dense = zip(attrs["Tdense"], attrs["dense_shapes"], op.inputs[first_default:])
    forms = [
        *((dtype, (None,), False) for dtype in attrs["sparse_types"]),
        *((dtype, shape.sizes, 0 in (default.sizes or ())) for dtype, shape, default in dense),
        *((dtype, (None,), False) for dtype in attrs.get("ragged_value_types", ())),
    ]
    features = (Feature(as_str(name), *form) for name, form in zip(names, forms))
    return tuple(sorted(features, key=lambda feature: feature.name))
