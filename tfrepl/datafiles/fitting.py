"""Makes up data for a tensor, and makes the small changes of shape that data plainly needs."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import numpy as np

from engine.core.dtypes import DType, string
from engine.core.operation import Tensor
from engine.core.shapes import Shape, as_brackets, compatible, element_count
from tfrepl.analysis.guesses import likely_shape
from tfrepl.analysis.sizing import workable_sizes
from tfrepl.analysis.values import Array
from tfrepl.datafiles.reading import check_size
from tfrepl.errors import DataError


def fit(array: Array, shape: Shape, notes: list[str], *, is_table: bool = False) -> Array:
    """Return `array` with a missing batch axis added, or unchanged if that would not make it fit.

    A table always has two axes, so it may also lose them, or have its rows reshaped.
    """
    if shape is None or compatible(array.shape, shape):
        return array
    options = [((1, *array.shape), "added a batch axis")]
    if is_table:
        rows, columns = array.shape
        options += [((), ""), ((columns,), "")] if rows == 1 else []
        options += [((rows,), "")] if columns == 1 else []
        options += [((1, rows), "took its one column as a row")] if columns == 1 else []
        if len(shape) > 2 and element_count(shape[1:]) == columns:
            sizes = tuple(size or 0 for size in shape[1:])
            options.append(((rows, *sizes), f"reshaped each row to {as_brackets(sizes)}"))
    if len(shape) == 4 and shape[-1] == 1 and array.ndim == 2:
        options.append(((1, *array.shape, 1), "added a batch axis and a channel axis"))
    for new_shape, note in options:
        if math.prod(new_shape) == array.size and compatible(new_shape, shape):
            notes += [note] if note else []
            return array.reshape(new_shape)
    return array


def table_fits(rows: Array, shape: Shape) -> bool:
    """Whether `fit` can give a table this shape."""
    return compatible(fit(rows, shape, [], is_table=True).shape, shape)


def parse_sizes(text: str) -> list[int] | None:
    """Read `4x784`, `(4, 784)`, `[4,784]` or `4 784`. Returns None for anything else."""
    if not re.fullmatch(r"[\d\s,x×()\[\]]*", text):
        return None
    return [int(size) for size in re.findall(r"\d+", text)]


def made_up(kind: str, full: Sequence[int], dtype: DType, generator: np.random.Generator) -> Array:
    """An array of `random` values, `zeros` or `ones`."""
    if not dtype.is_numpy_compatible or dtype.name == "unknown":
        raise DataError(f"there are no {kind} values of type {dtype.name}.")
    check_size(math.prod(full) * dtype.size)
    if dtype is string:
        if kind != "zeros":
            raise DataError("it takes strings.", "Give some in quotes, or `zeros` for empty ones.")
        return np.full(full, b"", object)
    if kind != "random":
        return np.full(full, kind == "ones", dtype.numpy)
    if dtype.is_floating or dtype.is_complex:
        return np.asarray(generator.random(full, np.float32), dtype.numpy)
    # Integers may be indices, of which only 0 and 1 are sure to be in range. Bytes are pixels.
    limit = 256 if dtype.numpy == np.uint8 else 2
    return np.asarray(generator.integers(limit, size=full, dtype=np.uint8), dtype.numpy)


def full_shape(sizes: Sequence[int] | None, tensor: Tensor, notes: list[str]) -> tuple[int, ...]:
    """The shape of made-up data. `sizes` gives all of its sizes, or those that are unknown."""
    shape = likely_shape(tensor)
    if sizes is not None:
        if shape is None or len(sizes) != shape.count(None):
            return tuple(sizes)
        given = iter(sizes)
        return tuple(next(given) if size is None else size for size in shape)
    if shape is None:
        notes.append("made it a scalar, since its shape is not known; `random 2x3` gives a shape")
        return ()
    chosen = workable_sizes(tensor, shape)
    if None in shape[1:] or (shape[:1] == (None,) and chosen[0] != 1):
        notes.append(f"chose the sizes that {as_brackets(shape)} leaves open")
    return chosen
