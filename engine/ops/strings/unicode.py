"""Ops between encoded strings and code points."""

from __future__ import annotations

import codecs
import functools
import itertools
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import DType, int64
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array, string_array
from engine.ops.declare import op
from engine.ops.sparse.ragged import row_lengths, splits_of
from engine.ops.support import shape_rules

_POLICY = {"errors": "replace", "replacement_char": 0xFFFD}
_READING = {**_POLICY, "input_encoding": str, "replace_control_characters": False}


def _codec(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise errors.invalid(f"Could not create converter for encoding: {name}") from None


def _read(data: bytes, codec: str) -> Iterator[tuple[int | None, int]]:
    """Each code point, or None for a malformed sequence, with the offset at which it starts."""
    decoder, start, at = codecs.getincrementaldecoder(codec)(), 0, 0
    while at < len(data):
        at += 1
        try:
            text = decoder.decode(data[at - 1 : at], at == len(data))
        except UnicodeDecodeError as error:
            decoder.reset()
            yield None, start
            start = at = at - len(error.object) + error.end
        else:
            for character in text:
                yield ord(character), start
                start = at


def _decoded(data: bytes, attrs: Mapping[str, Any]) -> Iterator[tuple[int, int]]:
    for point, start in _read(data, _codec(attrs["input_encoding"])):
        if point is None and attrs["errors"] == "strict":
            raise errors.invalid("Invalid formatting on input string")
        if point is not None and not (attrs["replace_control_characters"] and point < 0x20):
            yield point, start
        elif attrs["errors"] != "ignore":
            yield attrs["replacement_char"], start


def _decoded_shapes(op: Operation) -> list[Shape]:
    count = shapes.element_count(op.inputs[0].sizes)
    flat: list[Shape] = [(None,)] * (len(op.outputs) - 1)
    return [(None if count is None else count + 1,), *flat]


_DECODE: dict[str, Any] = {"attrs": {**_READING, "Tsplits": int64}, "shape": _decoded_shapes}
_POINTS = "row_splits:Tsplits char_values:int32"


@op("UnicodeDecodeWithOffsets", "input:string", f"{_POINTS} char_to_byte_starts:int64", **_DECODE)
@op("UnicodeDecode", "input:string", _POINTS, **_DECODE)
def decode(strings: Array, *, op: Operation, Tsplits: DType) -> list[Array]:
    rows = [list(_decoded(data, op.attrs)) for data in strings.flat]
    points, starts = np.array([*itertools.chain.from_iterable(rows)], np.int64).reshape(-1, 2).T
    outputs = [splits_of([len(row) for row in rows], Tsplits), points.astype(np.int32), starts]
    return outputs[: len(op.outputs)]


def _encoded_shape(op: Operation) -> Shape:
    [length] = shape_rules.with_rank(op.inputs[1], 1)
    return (None if length is None else length - 1,)


def _is_character(point: int) -> bool:
    return 0 <= point < 0xD800 or 0xE000 <= point <= 0x10FFFF


@op(
    "UnicodeEncode",
    "input_values:int32 input_splits:Tsplits",
    "output:string",
    attrs={**_POLICY, "output_encoding": str, "Tsplits": int64},
    shape=_encoded_shape,
)
def encode(points: Array, splits: Array, *, op: Operation, output_encoding: str) -> Array:
    row_lengths(splits, len(points))
    numbers, policy = points.tolist(), op.attrs["errors"]
    if policy == "strict" and not all(map(_is_character, numbers)):
        raise errors.invalid("Code point is out of range for Unicode, or a noncharacter.")
    substitute = chr(op.attrs["replacement_char"]) if policy == "replace" else ""
    characters = [chr(point) if _is_character(point) else substitute for point in numbers]
    rows = ("".join(characters[start:stop]) for start, stop in itertools.pairwise(splits))
    return string_array([row.encode(_codec(output_encoding)) for row in rows])


@op(
    "UnicodeTranscode",
    "input:string",
    "output:string",
    attrs={**_READING, "output_encoding": str},
    shape=shape_rules.unchanged,
)
def transcode(strings: Array, *, op: Operation, output_encoding: str) -> Array:
    texts = ("".join(chr(point) for point, _ in _decoded(data, op.attrs)) for data in strings.flat)
    encoded = [text.encode(_codec(output_encoding)) for text in texts]
    return string_array(encoded).reshape(strings.shape)


# In the order of ICU's script codes, which go on to scripts that are rare or historic.
_SCRIPTS = """Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret
    Devanagari Ethiopic Georgian Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada
    Katakana Khmer Lao Latin Malayalam Mongolian Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac
    Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog Hanunoo Buhid Tagbanwa
    Braille"""
_NO_SCRIPT = 103


@functools.cache
def _script_pattern() -> Any:
    import re2  # It knows each character's script, which the standard library does not.

    return re2.compile("|".join(rf"(\p{{{name}}})" for name in _SCRIPTS.split()))


@functools.lru_cache(maxsize=1 << 14)
def _script(point: int) -> int:
    if not 0 <= point <= 0x10FFFF:
        return -1
    if _is_character(point) and (match := _script_pattern().match(chr(point))):
        return int(match.lastindex) - 1
    if unicodedata.category(chr(point)) in ("Cn", "Co", "Cs"):
        return _NO_SCRIPT
    raise errors.unsupported(f"The script of U+{point:04X}")


@op("UnicodeScript", "input:int32", "output:int32", shape=shape_rules.unchanged)
def script(points: Array) -> Array:
    return np.array(list(map(_script, points.ravel().tolist())), np.int32).reshape(points.shape)
