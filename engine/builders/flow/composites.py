"""How a value that is more than one tensor passes through a cond or a loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.builders.base import convert_to_tensor
from engine.builders.flow.tensor_arrays import TensorArray
from engine.core.composite import Composite
from engine.core.operation import Tensor


def tensors_of(value: Any, dtype: Any = None) -> list[Tensor]:
    if isinstance(value, TensorArray):
        return [value.flow]
    if isinstance(value, Composite):
        return list(value.components())
    return [convert_to_tensor(value, dtype)]


def rebuilt(like: Any, tensors: Sequence[Tensor], other: Any = None) -> Any:
    """A value of the same kind as `like`, from new tensors. `other` may have made them too."""
    if isinstance(like, TensorArray):
        return like.with_flow(tensors[0], other if isinstance(other, TensorArray) else None)
    if isinstance(like, Composite):
        kind: Any = type(like)
        return kind(*tensors)
    return tensors[0]
