"""Small pieces of the sentences that rules write."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from engine.core import shapes
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from tfrepl.analysis.nodes import value_type


def listing(items: Iterable[str], limit: int = 6, last: str = "and") -> str:
    """Return "a, b and c", or "a, b and 12 more"."""
    words = list(dict.fromkeys(items))
    if len(words) > limit + 1:
        words[limit:] = [f"{len(words) - limit:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(items: Iterable[str], limit: int = 6, last: str = "and") -> str:
    return listing((f"`{item}`" for item in items), limit, last)


def agree(count: int, one: str, many: str) -> str:
    return one if count == 1 else many


def shape_of(op: Operation) -> Shape:
    """The static shape of a node's value, which for a resource variable is not its handle's."""
    return value_type(op.outputs[0])[1] if op.outputs else None


def shape_text(shape: Shape) -> str:
    return "of any shape" if shape is None else shapes.as_text(shape)


def dtype_name(tensor: Tensor) -> str:
    return tensor.dtype.base_dtype.name


def index_text(position: Iterable[Any]) -> str:
    """Return "[2, 0]", or nothing for a scalar."""
    inside = ", ".join(str(int(index)) for index in position)
    return inside and f"[{inside}]"


def value_text(value: Any) -> str:
    """What a Python value is, in a few words."""
    if isinstance(value, np.ndarray):
        return f"a NumPy array ({value.dtype}, shape {value.shape})"
    if isinstance(value, np.floating):
        return f"the {value.dtype} number {value:.4g}"
    if isinstance(value, np.generic):
        return f"the {value.dtype} value {value}"
    if value is None:
        return "None"
    if type(value) is bytes:
        return f"a string of {len(value):,} bytes"
    if type(value) in (int, float, bool, str, list, tuple):
        return f"the {type(value).__name__} {reprlib.repr(value)}"
    return f"an object of type {type(value).__name__}"
