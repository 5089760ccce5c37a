"""Element types, with TensorFlow's names and enum values."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

_REF_OFFSET = 100  # The enum of `float32_ref` is that of `float32` plus this.
_BY_ENUM: dict[int, DType] = {}
_BY_SPELLING: dict[Any, DType] = {}


class DType:
    """An element type. There is one instance of each, so `is` compares them."""

    __slots__ = ("_kind", "_numpy", "as_datatype_enum", "base_dtype", "name", "proto_name", "ref")

    def __init__(
        self, enum: int, name: str, proto_name: str, storage: str, kind: str, base: DType | None
    ) -> None:
        self.as_datatype_enum = enum
        self.name = name
        self.proto_name = proto_name  # As TensorFlow's runtime messages spell it: "float".
        self._kind = kind
        self._numpy: Any = storage if storage == "bfloat16" else np.dtype(storage)
        self.base_dtype: DType = self if base is None else base
        self.ref: DType = self
        if base is None:
            self.ref = DType(
                enum + _REF_OFFSET, f"{name}_ref", f"{proto_name}_ref", storage, kind, self
            )
        _BY_ENUM[enum] = _BY_SPELLING[name] = self

    @property
    def numpy(self) -> np.dtype[Any]:
        """How values are stored. Strings, resources and variants are object arrays."""
        if isinstance(self._numpy, str):
            import ml_dtypes  # Slow to import, and few graphs need it.

            self._numpy = np.dtype(ml_dtypes.bfloat16)
        return self._numpy  # type: ignore[no-any-return]

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.is_object else self.numpy.type

    @property
    def is_ref(self) -> builtins.bool:
        return self.base_dtype is not self

    _is_ref_dtype = is_ref

    @property
    def is_floating(self) -> builtins.bool:
        return self._kind == "float"

    @property
    def is_integer(self) -> builtins.bool:
        return self._kind == "int"

    @property
    def is_complex(self) -> builtins.bool:
        return self._kind == "complex"

    @property
    def is_bool(self) -> builtins.bool:
        return self._kind == "bool"

    @property
    def is_quantized(self) -> builtins.bool:
        return self._kind == "quantized"

    @property
    def is_object(self) -> builtins.bool:
        return self._kind == "object"

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.is_integer and self.numpy.kind == "u"

    @property
    def is_numpy_compatible(self) -> builtins.bool:
        return self.base_dtype not in (resource, variant)

    @property
    def real_dtype(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self.base_dtype, self)

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    @property
    def min(self) -> Any:
        return self._range().min

    @property
    def max(self) -> Any:
        return self._range().max

    @property
    def limits(self) -> tuple[Any, Any]:
        """The range of an image's intensities in this type."""
        return (0, self.max) if self.is_integer else (0, 1)

    def _range(self) -> Any:
        if self.base_dtype is bfloat16:
            import ml_dtypes

            finfo: Any = ml_dtypes.finfo
            return finfo(self.numpy)
        if self.is_floating:
            return np.finfo(self.numpy)
        if self.is_integer or self.is_quantized:
            return np.iinfo(self.numpy)
        raise TypeError(f"Cannot find minimum or maximum value of {self.name}.")

    def is_compatible_with(self, other: Any) -> builtins.bool:
        other = as_dtype(other)
        return self is other or self is other.base_dtype

    def __eq__(self, other: object) -> builtins.bool:
        if type(other) is DType:
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __int__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


def _declare(enum: int, name: str, kind: str, storage: str = "", proto_name: str = "") -> DType:
    return DType(enum, name, proto_name or name, storage or name, kind, None)


float16 = half = _declare(19, "float16", "float", proto_name="half")
float32 = _declare(1, "float32", "float", proto_name="float")
float64 = double = _declare(2, "float64", "float", proto_name="double")
bfloat16 = _declare(14, "bfloat16", "float")
int8 = _declare(6, "int8", "int")
int16 = _declare(5, "int16", "int")
int32 = _declare(3, "int32", "int")
int64 = _declare(9, "int64", "int")
uint8 = _declare(4, "uint8", "int")
uint16 = _declare(17, "uint16", "int")
uint32 = _declare(22, "uint32", "int")
uint64 = _declare(23, "uint64", "int")
complex64 = _declare(8, "complex64", "complex")
complex128 = _declare(18, "complex128", "complex")
bool_ = _declare(10, "bool", "bool")
qint8 = _declare(11, "qint8", "quantized", "int8")
quint8 = _declare(12, "quint8", "quantized", "uint8")
qint16 = _declare(15, "qint16", "quantized", "int16")
quint16 = _declare(16, "quint16", "quantized", "uint16")
qint32 = _declare(13, "qint32", "quantized", "int32")
string = _declare(7, "string", "object", "object")
resource = _declare(20, "resource", "object", "object")
variant = _declare(21, "variant", "object", "object")
# The outputs of an opaque node, where nothing in the file tells their type.
unknown = _declare(0, "unknown", "unknown", "object")

# Sets that op declarations accept. The first member is what an empty Python list becomes.
INDEX = (int32, int64)
FLOAT = (float32, float64, float16, bfloat16)
COMPLEX = (complex64, complex128)
INTEGER = (*INDEX, int8, int16, uint8, uint16, uint32, uint64)
QUANTIZED = (quint8, qint8, quint16, qint16, qint32)
INEXACT = (*FLOAT, *COMPLEX)
REAL = (*FLOAT, *INTEGER)
NUMBER = (*REAL, *COMPLEX)

for _dtype in (*NUMBER, bool_):
    if _dtype is not bfloat16:
        _BY_SPELLING[_dtype.numpy] = _BY_SPELLING[_dtype.numpy.type] = _dtype
_BY_SPELLING.update({"float": float32, "double": float64, "half": float16, float: float32})
_BY_SPELLING.update({bool: bool_, object: string, np.dtype(object): string})


def as_dtype(type_value: Any) -> DType:
    """Return the DType for a DType, an enum value, a name or a NumPy type."""
    if type(type_value) is DType:
        return type_value
    try:
        if isinstance(type_value, int):
            return _BY_ENUM[type_value]
        if type_value in _BY_SPELLING:
            return _BY_SPELLING[type_value]
        if isinstance(type_value, (np.dtype, type)):
            numpy = np.dtype(type_value)
            return string if numpy.kind in "SUT" else _BY_SPELLING[numpy.name]
    except (KeyError, TypeError):
        pass
    raise TypeError(f"Cannot convert value {type_value!r} to a TensorFlow DType.")
