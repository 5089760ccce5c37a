"""IndexedSlices: some rows of a tensor that is zero elsewhere, as a lookup's gradient is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from engine.builders.base import apply, name_scope
from engine.core.composite import Composite
from engine.core.dtypes import DType
from engine.core.operation import Operation, Tensor, TensorLike


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices(Composite, TensorLike):
    """`dense[indices[i]] += values[i]`. An op that reads it gets the dense tensor."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = values
        self.indices = indices
        self.dense_shape = dense_shape

    def components(self) -> list[Tensor]:
        parts = (self.values, self.indices, self.dense_shape)
        return [part for part in parts if part is not None]

    def value_from(self, arrays: Any) -> IndexedSlicesValue:
        return IndexedSlicesValue(arrays[0], arrays[1], arrays[2] if len(arrays) > 2 else None)

    def as_tensor(self) -> Tensor:
        if self.dense_shape is None:
            raise ValueError(
                "Tensor conversion requested for IndexedSlices without dense_shape: " + str(self)
            )
        with name_scope(None, "UnsortedSegmentSum", self.components()) as scope:
            rows = self.dense_shape[0]
            return apply("UnsortedSegmentSum", self.values, self.indices, rows, name=scope)

    def as_graph_element(self) -> Tensor:
        return self.values.as_graph_element()  # type: ignore[no-any-return]

    @property
    def name(self) -> str:
        return self.as_graph_element().name

    @property
    def op(self) -> Operation:
        return self.as_graph_element().op

    @property
    def dtype(self) -> DType:
        return self.as_graph_element().dtype

    @property
    def device(self) -> str:
        return self.op.device

    def __neg__(self) -> IndexedSlices:  # type: ignore[override]
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __repr__(self) -> str:
        dense = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{dense})"


def values_of(grad: Any) -> Any:
    """The numbers in a gradient, dense or sparse."""
    return grad.values if isinstance(grad, IndexedSlices) else grad


def map_values(change: Callable[[Tensor], Tensor], grad: Any) -> Any:
    """A gradient of the same kind (dense, sparse or None), with its numbers changed."""
    if isinstance(grad, IndexedSlices):
        return IndexedSlices(change(grad.values), grad.indices, grad.dense_shape)
    return None if grad is None else change(grad)
