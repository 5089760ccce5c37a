"""Attrs: AttrValue messages to plain Python values, and back."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.core.dtypes import DType
from engine.core.functions import FunctionRef
from engine.core.tensor_shape import TensorShape
from engine.core.values import as_bytes, text_of
from engine.formats.protobuf import tensors
from engine.formats.protobuf.protos import Message


def _read_shape(proto: Message) -> TensorShape:
    return TensorShape(tensors.read_shape(proto))


def _read_function(proto: Message) -> FunctionRef:
    return FunctionRef(proto.name, {key: read_attr(proto.attr[key]) for key in proto.attr})


def _read_list(proto: Message) -> list[Any]:
    for field, items in proto.ListFields():
        read = _READERS.get(field.name)
        return items[:] if read is None else list(map(read, items))
    return []


def _read_placeholder(name: str) -> None:
    raise ValueError(f"it stands for the attr ${name} of a generic function")


# Numbers and booleans need no reader.
_READERS: dict[str, Callable[[Any], Any]] = {
    "s": text_of,
    "type": tensors.read_dtype,
    "shape": _read_shape,
    "tensor": functools.partial(tensors.read_tensor, frugal=True),
    "func": _read_function,
    "list": _read_list,
    "placeholder": _read_placeholder,
}


def read_attr(proto: Message) -> Any:
    """Raises ValueError for a value that the engine cannot hold."""
    kind = proto.WhichOneof("value")
    if kind is None:
        return []  # Old files leave an empty list unset.
    read = _READERS.get(kind)
    return getattr(proto, kind) if read is None else read(getattr(proto, kind))


def write_attr(proto: Message, value: Any, declared: Any = None, dtype: Any = None) -> None:
    """Fill an AttrValue.

    `declared` is the attr's default or type in the op's declaration: it tells that a 1 is meant
    as a float. `dtype` is the type of a tensor value.
    """
    if type(value) in (list, tuple):
        proto.list.SetInParent()
        for item in value:
            kind = _kind(item, None)
            items = getattr(proto.list, kind)
            if kind in ("shape", "tensor", "func"):
                _write_message(items.add(), item, None)
            else:
                items.append(_scalar(kind, item))
        return
    kind = _kind(value, declared)
    if kind in ("shape", "tensor", "func"):
        _write_message(getattr(proto, kind), value, dtype)
    else:
        setattr(proto, kind, _scalar(kind, value))


_KINDS: tuple[tuple[Any, str], ...] = (
    (DType, "type"),
    ((str, bytes), "s"),
    ((bool, np.bool_), "b"),
    (np.ndarray, "tensor"),
    (TensorShape, "shape"),
    (FunctionRef, "func"),
    (numbers.Integral, "i"),
    (numbers.Real, "f"),
)


def _kind(value: Any, declared: Any) -> str:
    for classes, kind in _KINDS:
        if isinstance(value, classes):
            if kind in "bi" and (declared is float or type(declared) is float):
                return "f"
            return "b" if kind == "i" and (declared is bool or type(declared) is bool) else kind
    raise TypeError(f"A {type(value).__name__} cannot be written to a file.")


def _scalar(kind: str, value: Any) -> Any:
    convert: Any = {"s": as_bytes, "b": bool, "f": float}.get(kind, int)
    return convert(value)


def _write_message(proto: Message, value: Any, dtype: DType | None) -> None:
    if isinstance(value, TensorShape):
        tensors.write_shape(proto, value.sizes)
    elif isinstance(value, FunctionRef):
        proto.name = value.name
        for key, item in value.attrs.items():
            write_attr(proto.attr[key], item)
    else:
        tensors.write_tensor(proto, value, dtype)
