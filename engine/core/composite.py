"""Values that are made of several tensors, such as SparseTensor and IndexedSlices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.core.graph import Graph
from engine.core.operation import Tensor


class Composite:
    """A session fetches and feeds these through their components."""

    def components(self) -> Sequence[Tensor]:
        """The tensors, in the order of the fields of a fetched or fed value."""
        raise NotImplementedError

    @property
    def graph(self) -> Graph:
        return self.components()[0].graph

    def value_from(self, arrays: Sequence[Any]) -> Any:
        """What a fetch gives, from the values of the components."""
        raise NotImplementedError
