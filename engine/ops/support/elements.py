"""Elements, the tuples of arrays that pass through queues and datasets, and batches of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.faults import UnevenBatch
from engine.core.shapes import Sizes
from engine.core.values import Array

Element = tuple[Array, ...]


def slices(components: Sequence[Array]) -> Iterator[Element]:
    """The elements of a batch."""
    return zip(*map(rows_of, components))


def rows_of(array: Array) -> Iterable[Array]:
    if array.dtype == object and array.ndim == 1:  # Iterating would give bare bytes.
        return (array[row, ...] for row in range(len(array)))
    return array  # type: ignore[no-any-return]


def stacked(column: Sequence[Array], component: int = 0) -> Array:
    """One component of some elements, along a new first axis."""
    first = column[0]
    try:
        return np.stack(column) if first.dtype == object else np.array(column, first.dtype)
    except ValueError:
        at = next(at for at, value in enumerate(column) if value.shape != first.shape)
        error = errors.invalid(
            f"Cannot batch tensors with different shapes in component {component}. First element "
            f"had shape {shapes.as_brackets(first.shape)} and element {at} had shape "
            f"{shapes.as_brackets(column[at].shape)}."
        )
        raise UnevenBatch(first.shape, column[at].shape).attach(error) from None


def padded(column: Sequence[Array], sizes: Sizes, padding: Array) -> Array:
    """As `stacked`, padding each value to `sizes`, where None stands for the largest."""
    if any(np.ndim(value) != len(sizes) for value in column):
        raise errors.invalid(
            "All elements in a batch must have the same rank as the padded shape: expected rank "
            f"{len(sizes)}."
        )
    largest = [
        max((value.shape[axis] for value in column), default=0) for axis in range(len(sizes))
    ]
    full = [most if size is None else size for size, most in zip(sizes, largest)]
    if any(most > size for size, most in zip(full, largest)):
        raise errors.DataLossError(
            message="Attempted to pad to a smaller size than the input element."
        )
    batch = np.full((len(column), *full), padding, padding.dtype)
    for row, value in enumerate(column):
        place: Any = (row, *map(slice, value.shape), ...)
        batch[place] = value
    return batch
