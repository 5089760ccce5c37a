"""Ops that turn values into strings and back: numbers, CSV records, raw bytes and base64."""

from __future__ import annotations

import base64
import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import DType
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array, as_bytes, text_of
from engine.ops.declare import op
from engine.ops.strings.text import collected, mapped
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int

# Writing


def _printf_format(dtype: DType, attrs: dict[str, Any]) -> bytes:
    precision, fill, width = attrs["precision"], attrs["fill"], attrs["width"]
    scientific, shortest = attrs["scientific"], attrs["shortest"]
    is_inexact = dtype.is_floating or dtype.is_complex
    if not is_inexact and (scientific or shortest or precision >= 0):
        raise errors.invalid(
            f"scientific, shortest and precision need a floating type, not {dtype.name}"
        )
    if scientific and shortest:
        raise errors.invalid("Cannot select both scientific and shortest notation")
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise errors.invalid(f"Fill string must be one of ' +-0#' or empty, not {fill!r}")
    letter = "g" if shortest else "e" if scientific else "f" if is_inexact else "d"
    digits = f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}"
    return f"%{fill}{digits}{'s' if dtype is dtypes.string else letter}".encode()


@op(
    "AsString",
    "input:T",
    "output:string",
    attrs={"precision": -1, "scientific": False, "shortest": False, "width": -1, "fill": ""},
    types={"T": (*dtypes.NUMBER, dtypes.bool_, dtypes.string)},
    shape=shape_rules.unchanged,
)
def as_string(values: Array, *, op: Operation) -> Array:
    dtype = op.attrs["T"]
    form, items = _printf_format(dtype, op.attrs), values.ravel().tolist()
    if dtype.is_bool:
        return collected((b"true" if item else b"false" for item in items), values.shape)
    if dtype.is_complex:
        return collected((b"(%s,%s)" % (form % z.real, form % z.imag) for z in items), values.shape)
    if dtype.is_floating and op.attrs["fill"] == "0":  # C pads NaN and Inf with spaces.
        texts = ((form % x if np.isfinite(x) else (form % x).replace(b"0", b"")) for x in items)
        return collected((text.rjust(op.attrs["width"]) for text in texts), values.shape)
    return collected((form % item for item in items), values.shape)


_ESCAPES = {
    **{code: f"\\{code:03o}" for code in (*range(32), *range(127, 256))},
    **{ord(raw): f"\\{letter}" for raw, letter in zip("\n\r\t\"'\\", "nrt\"'\\")},
}


def _element_text(item: Any) -> str:
    if isinstance(item, bytes):
        return f'"{item.decode("latin-1").translate(_ESCAPES)}"'
    if not isinstance(item, (float, np.floating)):
        return str(int(item)) if isinstance(item, (np.bool_, np.integer)) else str(item)
    # The short form, unless it would read back as another number.
    short, exact = (15, 17) if isinstance(item, float) else (6, 9)
    text = f"{item:.{short}g}"
    return (
        text
        if (float if isinstance(item, float) else np.float32)(text) == item
        else f"{item:.{exact}g}"
    )


def _summary(value: Array, edge: int, depth: int = 0) -> str:
    """Nested brackets, with only the first and last `edge` entries of each axis."""
    if not value.ndim:
        return _element_text(value[()])
    is_cut = 0 <= 2 * edge < len(value)
    shown = [*range(edge), *range(len(value) - edge, len(value))] if is_cut else range(len(value))
    parts = [_summary(value[at, ...], edge, depth + 1) for at in shown]
    if is_cut:
        parts.insert(edge, "...")
    gap = " " if value.ndim == 1 else "\n" * (value.ndim - 1) + " " * (depth + 1)
    return f"[{gap.join(parts)}]"


def _format_shape(op: Operation) -> Shape:
    slots = op.attrs["template"].count(op.attrs["placeholder"])
    if slots != len(op.inputs):
        raise ShapeError(
            f"num placeholders in template and num inputs must match: {slots} vs. {len(op.inputs)}"
        )
    return ()


@op(
    "StringFormat",
    "inputs:[T]",
    "output:string",
    attrs={"template": "%s", "placeholder": "%s", "summarize": 3},
    shape=_format_shape,
)
def string_format(*values: Array, template: str, placeholder: str, summarize: int) -> bytes:
    first, *pieces = template.split(placeholder)
    filled = (_summary(value, summarize) + rest for value, rest in zip(values, pieces, strict=True))
    return as_bytes(first + "".join(filled))


@op(
    "EncodeBase64",
    "input:string",
    "output:string",
    attrs={"pad": False},
    shape=shape_rules.unchanged,
)
def encode_base64(strings: Array, *, pad: bool) -> Array:
    return mapped(lambda data: base64.urlsafe_b64encode(data).rstrip(b"" if pad else b"="), strings)


# Reading


def _from_base64(data: bytes) -> bytes:
    bare = data.removesuffix(b"=").removesuffix(b"=") if len(data) % 4 == 0 else data
    if not re.fullmatch(rb"[\w-]*", bare):
        raise errors.invalid("Invalid character found in base64.")
    if len(bare) % 4 == 1:
        raise errors.invalid("Base64 string length cannot be 1 modulo 4.")
    return base64.urlsafe_b64decode(bare + b"==")


@op("DecodeBase64", "input:string", "output:string", shape=shape_rules.unchanged)
def decode_base64(strings: Array) -> Array:
    return mapped(_from_base64, strings)


def _number(text: bytes, dtype: DType) -> float:
    """Raises ValueError for what TensorFlow does not read as a number of this type."""
    if b"_" in text:
        raise ValueError(text)
    if not dtype.is_integer:
        return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
    low, high = _limits(dtype)
    if b"+" in text or not low <= (number := int(text)) <= high:
        raise ValueError(text)
    return number


@functools.cache
def _limits(dtype: DType) -> tuple[int, int]:
    return dtype.min, dtype.max


@op(
    "StringToNumber",
    "string_tensor:string",
    "output:out_type",
    attrs={"out_type": dtypes.float32},
    shape=shape_rules.unchanged,
)
def string_to_number(strings: Array, *, out_type: DType) -> Array:
    def convert(text: bytes) -> float:
        try:
            return _number(text, out_type)
        except ValueError:
            message = f"StringToNumberOp could not correctly convert string: {text_of(text)}"
            raise errors.invalid(message) from None

    return mapped(convert, strings, out_type.numpy)


def _raw_shape(op: Operation) -> Shape:
    return (*shape_rules.ranked(op.inputs[0]), None)


@op(
    "DecodeRaw",
    "bytes:string",
    "output:out_type",
    attrs={"out_type": DType, "little_endian": True},
    shape=_raw_shape,
)
def decode_raw(strings: Array, *, out_type: DType, little_endian: bool) -> Array:
    records = strings.ravel().tolist()
    length = len(records[0]) if records else 0
    for position, record in enumerate(records):
        if len(record) != length:
            raise errors.invalid(
                f"DecodeRaw requires input strings to all be the same size, but element "
                f"{position} has size {length} != {len(record)}"
            )
    if length % out_type.size:
        raise errors.invalid(
            f"Input to DecodeRaw has length {length} that is not a multiple of {out_type.size}, "
            f"the size of {out_type.proto_name}"
        )
    values = np.frombuffer(b"".join(records), out_type.numpy)
    values = values if little_endian else values.byteswap()
    return values.reshape(*strings.shape, length // out_type.size)


def _padded_shape(op: Operation) -> Shape:
    length = constant_int(op.inputs[1])
    return (*shape_rules.ranked(op.inputs[0]), length and length // op.attrs["out_type"].size)


@op(
    "DecodePaddedRaw",
    "input_bytes:string fixed_length:int32",
    "output:out_type",
    attrs={"out_type": DType, "little_endian": True},
    shape=_padded_shape,
)
def decode_padded(strings: Array, length: Array, *, out_type: DType, little_endian: bool) -> Array:
    size = int(length)
    if size <= 0:
        raise errors.invalid(f"fixed_length ({size}) must be greater than zero.")
    padded = mapped(lambda record: record[:size].ljust(size, b"\0"), strings, object)
    values = decode_raw(padded, out_type=out_type, little_endian=little_endian)
    return values.reshape(*strings.shape, size // out_type.size)


def _fields(record: bytes, delimiter: bytes, use_quotes: bool) -> list[bytes]:
    """One record's fields, by TensorFlow's rules, which are stricter than the csv module's."""
    record = record.lstrip(b"\r\n")
    if not record:
        return []
    if not (b"\n" in record or b"\r" in record or (use_quotes and b'"' in record)):
        return record.split(delimiter)
    fields, at = [], 0
    while at <= len(record):
        if use_quotes and record.startswith(b'"', at):
            quoted = _QUOTED.match(record, at)
            if quoted is None:
                raise errors.invalid("Quoted field has to end with quote followed by delim or end")
            field, at = quoted[1].replace(b'""', b'"'), quoted.end()
            if record[at : at + 1] not in (b"", delimiter):
                raise errors.invalid("Quote inside a string has to be escaped by another quote")
        else:
            end = record.find(delimiter, at)
            field = record[at:] if end < 0 else record[at:end]
            if b"\n" in field or b"\r" in field or (use_quotes and b'"' in field):
                raise errors.invalid("Unquoted fields cannot have quotes/CRLFs inside")
            at += len(field)
        fields.append(field)
        at += 1
    return fields


_QUOTED = re.compile(rb'"((?:[^"]|"")*+)"')


def _csv_shape(op: Operation) -> Shape:
    for default in op.inputs[1:]:
        if (default.rank or 0) > 1 or (default.sizes and (default.sizes[0] or 0) > 1):
            raise ShapeError(
                "Shape of a default must be a length-0 or length-1 vector, or a scalar."
            )
    return op.inputs[0].sizes


def _cell(field: bytes, default: Array, dtype: DType, missing: bytes, column: int, row: int) -> Any:
    if field in (b"", missing):
        if not default.size:
            raise errors.invalid(f"Field {column} is required but missing in record {row}!")
        return default.flat[0]
    try:
        return field if dtype is dtypes.string else _number(field, dtype)
    except ValueError:
        message = (
            f"Field {column} in record {row} is not a valid {dtype.proto_name}: {text_of(field)}"
        )
        raise errors.invalid(message) from None


@op(
    "DecodeCSV",
    "records:string record_defaults:[OUT_TYPE]",
    "output:[OUT_TYPE]",
    attrs={"field_delim": ",", "use_quote_delim": True, "na_value": "", "select_cols": []},
    shape=_csv_shape,
)
def decode_csv(records: Array, defaults: Sequence[Array], *, op: Operation) -> list[Array]:
    attrs = op.attrs
    delimiter, missing = as_bytes(attrs["field_delim"]), as_bytes(attrs["na_value"])
    selected = attrs["select_cols"]
    if len(delimiter) != 1:
        raise errors.invalid("field_delim should be only 1 char")
    if selected and (len(selected) != len(defaults) or selected != sorted(set(selected))):
        raise errors.invalid("select_cols should be strictly increasing, one for each output")
    if min(selected, default=0) < 0:
        raise errors.invalid("select_cols should be non-negative")
    if any(default.size > 1 or default.ndim > 1 for default in defaults):
        raise errors.invalid("There should only be 1 default per field")
    columns: list[list[Any]] = [[] for _ in defaults]
    for row, record in enumerate(records.flat):
        fields = _fields(record, delimiter, attrs["use_quote_delim"])
        if selected:
            fields = [fields[at] for at in selected if at < len(fields)]
        if len(fields) != len(defaults):
            raise errors.invalid(
                f"Expect {len(defaults)} fields but have {len(fields)} in record {row}"
            )
        for at, (field, default, dtype) in enumerate(zip(fields, defaults, attrs["OUT_TYPE"])):
            columns[at].append(_cell(field, default, dtype, missing, at, row))
    return [
        collected(column, records.shape, dtype.numpy)
        for column, dtype in zip(columns, attrs["OUT_TYPE"])
    ]
