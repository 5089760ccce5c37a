"""Ask an op's shape rule about other operands than its own, which leaves the graph as it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.core import dtypes, registry
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape, ShapeError


class Known(NamedTuple):
    """What is known of an operand. In an object array, None marks an unknown element."""

    shape: Shape
    value: Any = None

    @classmethod
    def of(cls, value: Any) -> Known:
        is_array = isinstance(value, np.ndarray | np.generic)
        return cls(value.shape, np.asarray(value)) if is_array else cls(None)


def infer_with(
    op: Operation, operands: Sequence[Known], attrs: dict[str, Any] | None = None
) -> list[Tensor]:
    """Stand-ins for the outputs, with their shapes. Raises ShapeError if the rule objects."""
    placeholder = registry.lookup("Placeholder")
    assert placeholder is not None
    # A rule may look at what made an operand: at a handle's maker, but never at a real constant.
    unknown = Operation(op.graph, placeholder, op.name, (), {}, ())
    inputs = []
    for tensor, known in zip(op.inputs, operands):
        is_handle = tensor.dtype.is_ref or tensor.dtype in (dtypes.resource, dtypes.variant)
        maker = tensor.op if is_handle else unknown
        inputs.append(Tensor(maker, tensor.value_index, tensor.dtype))
        inputs[-1].sizes, inputs[-1].known = known
    results = [tensor.dtype for tensor in op.outputs]
    trial = Operation(op.graph, op.definition, op.name, tuple(inputs), attrs or op.attrs, results)
    try:
        trial.infer_shapes()
    except ShapeError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError):
        pass  # The rule cannot work with what is unknown, so it says nothing.
    return trial.outputs
