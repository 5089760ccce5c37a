"""Partly known shapes as plain tuples, which is how the engine holds them.

`None` is an unknown size, or in place of the tuple an unknown rank. `TensorShape` wraps
these for users.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeGuard

Size = int | None
Sizes = tuple[Size, ...]
Shape = Sizes | None

MAX_RANK = 254  # As in TensorFlow.


class ShapeError(ValueError):
    """Shapes do not fit. `clash` holds the (input position, axis) pairs that disagree, if known."""

    def __init__(self, message: str, clash: Iterable[tuple[int, int]] = ()) -> None:
        super().__init__(message)
        self.clash = tuple(clash)


def is_known(shape: Shape) -> TypeGuard[tuple[int, ...]]:
    return shape is not None and None not in shape


def element_count(shape: Shape) -> Size:
    return math.prod(shape) if is_known(shape) else None


def compatible(a: Shape, b: Shape) -> bool:
    """Whether some array fits both shapes."""
    if a is None or b is None or a == b:
        return True
    if len(a) != len(b):
        return False
    return all(x is None or y is None or x == y for x, y in zip(a, b))


def merge_size(a: Size, b: Size, clash: Iterable[tuple[int, int]] = ()) -> Size:
    if a is None:
        return b
    if b is not None and a != b:
        raise ShapeError(f"Dimensions must be equal, but are {a} and {b}", clash)
    return a


def merge(a: Shape, b: Shape) -> Shape:
    """Everything that either shape knows. Raises ShapeError if they disagree."""
    if a is None or a == b:
        return b
    if b is None:
        return a
    if len(a) != len(b):
        raise ShapeError(f"Shapes must be equal rank, but are {len(a)} and {len(b)}")
    return tuple(map(merge_size, a, b))


def relax(a: Shape, b: Shape) -> Shape:
    """Only what both shapes agree on."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b))


def broadcast(a: Shape, b: Shape) -> Shape:
    """The shape of an element-wise result. A clash counts `a` as input 0 and `b` as input 1."""
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    sizes = []
    for axis in range(-max(len(a), len(b)), 0):
        x = a[axis] if -axis <= len(a) else 1
        y = b[axis] if -axis <= len(b) else 1
        if x == 1 or y == 1:
            sizes.append(y if x == 1 else x)
        else:
            sizes.append(merge_size(x, y, ((0, len(a) + axis), (1, len(b) + axis))))
    return tuple(sizes)


def as_text(shape: Shape) -> str:
    """As Python prints it: `(?, 784)`."""
    if shape is None:
        return "<unknown>"
    sizes = ["?" if size is None else str(size) for size in shape]
    return f"({', '.join(sizes)}{',' if len(sizes) == 1 else ''})"


def as_brackets(shape: Shape) -> str:
    """As TensorFlow's runtime messages print it: `[?,784]`."""
    if shape is None:
        return "?"
    return f"[{','.join('?' if size is None else str(size) for size in shape)}]"
