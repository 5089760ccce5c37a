"""Concrete values: what kernels take and give, and how Python data becomes one."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import dtypes
from engine.core.dtypes import DType
from engine.core.tensor_shape import Dimension, TensorShape

# An array or a NumPy scalar: ufuncs give scalars for 0-d input, so kernels must take both.
Array = Any

_INT32 = np.iinfo(np.int32)


def boxed(item: object) -> Array:
    """A 0-d object array that holds `item`, whatever it is."""
    box = np.empty((), object)
    box[()] = item
    return box


def frozen(value: Array) -> Array:
    """`value` as an array that nobody can change, copied unless it is one already."""
    owner = value
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        # A view is safe only if its owner is frozen too. That of a feed is not.
        owner = owner.base
        if owner is None or isinstance(owner, bytes):
            return value
    return freeze(np.array(value, order="C"))


def freeze(array: Array) -> Array:
    """Mark as read-only an array that the caller has just made, and that nobody else holds."""
    array = np.asarray(array)
    array.flags.writeable = False
    return array


def as_bytes(bytes_or_text: Any, encoding: str = "utf-8") -> bytes:
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding, "surrogateescape")
    if isinstance(bytes_or_text, (bytes, bytearray)):
        return bytes(bytes_or_text)
    raise TypeError(f"Expected binary or unicode string, got {reprlib.repr(bytes_or_text)}")


def as_str(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    """Return text as it is, and decode bytes, such as the value of a string tensor."""
    return (
        bytes_or_text
        if isinstance(bytes_or_text, str)
        else as_bytes(bytes_or_text).decode(encoding)
    )


def text_of(data: bytes) -> str:
    """The bytes as text from which `as_bytes` gives them back, whatever they are."""
    return data.decode("utf-8", "surrogateescape")


def zeros(sizes: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """As `np.zeros`, but the zero of strings is the empty one."""
    return np.full(sizes, b"", object) if dtype.hasobject else np.zeros(sizes, dtype)


def lenient_array(value: Any, dtype: Any) -> Array:
    """Numbers as NumPy read them in TensorFlow 1's time, for what `np.asarray` now refuses.

    An array of one element may stand among numbers, and integers out of range wrap around.
    """

    def leveled(item: Any) -> Any:
        if not isinstance(item, (list, tuple)):
            return item
        if not any(isinstance(inner, (int, float, np.number)) for inner in item):
            return [leveled(inner) for inner in item]
        return [x.item() if isinstance(x, np.ndarray) and x.size == 1 else x for x in item]

    value = leveled(value)
    try:
        return np.asarray(value, dtype)
    except OverflowError:
        return np.asarray(value, np.int64).astype(dtype)


def string_array(value: Any) -> Array:
    """Text or bytes, nested in any way, as an object array of bytes."""
    items = np.asarray(value, dtype=object)
    flat = np.fromiter(map(as_bytes, items.flat), object, items.size)
    return flat.reshape(items.shape)


def to_array(value: Any, dtype: DType | None = None) -> Array:
    """A new array for a constant, by TensorFlow's rules.

    Python floats become float32 and Python ints int32, while NumPy values keep their type.
    Python values are never truncated to fit `dtype`: that is a TypeError.
    """
    if dtype is not None and dtype.base_dtype is dtypes.string:
        return string_array(value)
    if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind != "O":
        if value.dtype.kind in "SUT":
            return _python_array(np.asarray(value).tolist(), dtype)
        return np.array(value, (dtype or dtypes.as_dtype(value.dtype)).numpy, order="C")
    if type(value) is float and (dtype is None or dtype is dtypes.float32):
        return np.array(value, np.float32)
    return _python_array(value, dtype)


def _python_array(value: Any, dtype: DType | None) -> Array:
    if value is None:
        raise ValueError("None values not supported.")
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert a partially known TensorShape to a Tensor: {value}")
        return np.array(value.sizes, (dtype or dtypes.int32).numpy)
    try:
        array = np.array(value)
        if array.dtype.kind == "O":
            array = np.array([_plain(item) for item in array.flat]).reshape(array.shape)
    except ValueError:
        raise ValueError(f"Argument must be a dense tensor: {reprlib.repr(value)}") from None
    kind = array.dtype.kind
    if kind == "O":
        raise TypeError(
            f"Failed to convert object of type {type(value)} to Tensor. "
            f"Contents: {reprlib.repr(value)}. Consider casting elements to a supported type."
        )
    if dtype is None:
        return string_array(value) if kind in "SU" else _narrowed(array)
    accepted = "b" if dtype.is_bool else "biu" + ("f" if not dtype.is_integer else "")
    if array.size and kind not in accepted + ("c" if dtype.is_complex else ""):
        first = array.flat[0].item()
        raise TypeError(
            f"Expected {dtype.base_dtype.name}, got {first!r} of type "
            f"{type(first).__name__!r} instead."
        )
    return array.astype(dtype.numpy)


def _plain(item: Any) -> Any:
    return item.value if isinstance(item, Dimension) else item


def _narrowed(array: Array) -> Array:
    """NumPy reads Python numbers as 64 bits wide, and TensorFlow as 32."""
    if array.dtype == np.float64:
        return array.astype(np.float32)
    if array.dtype == np.int64 and (
        not array.size or (array.min() >= _INT32.min and array.max() <= _INT32.max)
    ):
        return array.astype(np.int32)
    return array
