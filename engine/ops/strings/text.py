"""Ops that join, split, cut and match strings. A string tensor is an object array of bytes."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import INDEX, int64
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array, as_bytes, text_of
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_ints


def collected(items: Iterable[Any], sizes: Sequence[int], dtype: Any = object) -> Array:
    return np.fromiter(items, dtype, math.prod(sizes)).reshape(sizes)


def mapped(function: Callable[[bytes], Any], strings: Array, dtype: Any = object) -> Array:
    return collected(map(function, strings.flat), strings.shape, dtype)


def _one(value: Array, name: str) -> bytes:
    if value.ndim:
        raise errors.invalid(f"{name} must be scalar, but received {list(value.shape)}")
    return as_bytes(value[()])


# Joining


def _join_shape(op: Operation) -> Shape:
    wide = [tensor.sizes for tensor in op.inputs if tensor.sizes != ()]
    return functools.reduce(shapes.merge, wide) if wide else ()


@op("StringJoin", "inputs:N*string", "output:string", attrs={"separator": ""}, shape=_join_shape)
def string_join(*parts: Array, separator: str) -> Array:
    if len({part.shape for part in parts if part.ndim}) > 1:
        raise ShapeError("Input shapes do not match")
    together = np.broadcast_arrays(*parts)
    joined = map(as_bytes(separator).join, zip(*(part.flat for part in together)))
    return collected(joined, together[0].shape)


def _joined_axes(axes: Iterable[int], rank: int) -> list[int]:
    try:
        found = [shape_rules.axis_in(axis, rank) for axis in axes]
    except ShapeError as error:  # Other reductions give InvalidArgumentError.
        raise errors.OutOfRangeError(message=f"Invalid reduction dimension. {error}") from None
    if len(set(found)) < len(found):
        raise ShapeError("Duplicate reduction dimension")
    return found


def _without(sizes: Sequence[Any], axes: list[int], keep_dims: bool) -> tuple[Any, ...]:
    kept = (axis for axis in range(len(sizes)) if keep_dims or axis not in axes)
    return tuple(1 if axis in axes else sizes[axis] for axis in kept)


def _reduce_join_shape(op: Operation) -> Shape:
    sizes, axes = shape_rules.ranked(op.inputs[0]), constant_ints(op.inputs[1])
    if axes is None:
        return (None,) * len(sizes) if op.attrs["keep_dims"] else None
    return _without(
        sizes, [shape_rules.axis_in(a, len(sizes)) for a in axes], op.attrs["keep_dims"]
    )


@op(
    "ReduceJoin",
    "inputs:string reduction_indices:int32",
    "output:string",
    attrs={"keep_dims": False, "separator": ""},
    shape=_reduce_join_shape,
)
def reduce_join(strings: Array, axes: Array, *, keep_dims: bool, separator: str) -> Array:
    # The axis that is named first varies fastest.
    joined = _joined_axes(axes.flat, strings.ndim)[::-1]
    sizes = _without(strings.shape, joined, keep_dims)
    width = math.prod(strings.shape[axis] for axis in joined)
    rows = np.moveaxis(strings, joined, range(-len(joined), 0)).reshape(math.prod(sizes), width)
    return collected(map(as_bytes(separator).join, rows), sizes)


def _ngrams_shape(op: Operation) -> list[Shape]:
    shape_rules.with_rank(op.inputs[0], 1)
    return [(None,), shape_rules.with_rank(op.inputs[1], 1)]


@op(
    "StringNGrams",
    "data:string data_splits:Tsplits",
    "ngrams:string ngrams_splits:Tsplits",
    attrs={
        "separator": str,
        "ngram_widths": list,
        "left_pad": str,
        "right_pad": str,
        "pad_width": int,
        "preserve_short_sequences": bool,
        "Tsplits": int64,
    },
    types={"Tsplits": INDEX},
    shape=_ngrams_shape,
)
def string_ngrams(data: Array, splits: Array, *, op: Operation) -> tuple[Array, Array]:
    if not splits.size or splits[0] or splits[-1] != len(data) or (np.diff(splits) < 0).any():
        raise errors.invalid(f"Splits must rise from 0 to the size of the data, {len(data)}")
    ngrams: list[bytes] = []
    ends = [0]
    for start, stop in itertools.pairwise(splits.tolist()):
        ngrams += _ngrams_of(data[start:stop].tolist(), op.attrs)
        ends.append(len(ngrams))
    return np.array(ngrams, object), np.array(ends, splits.dtype)


def _ngrams_of(words: list[bytes], attrs: dict[str, Any]) -> list[bytes]:
    separator, left, right = (as_bytes(attrs[k]) for k in ("separator", "left_pad", "right_pad"))
    pad_width, found = attrs["pad_width"], []
    for width in attrs["ngram_widths"]:
        count = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        padded = [left] * count + words + [right] * count
        found += [separator.join(padded[at : at + width]) for at in range(len(padded) - width + 1)]
    if words and not found and attrs["preserve_short_sequences"]:
        return [separator.join([left] * pad_width + words + [right] * pad_width)]
    return found


# Splitting and cutting


def _split_shapes(op: Operation) -> list[Shape]:
    shape_rules.with_rank(op.inputs[0], 1)
    shape_rules.with_rank(op.inputs[1], 0)
    return [(None, 2), (None,), (2,)]


def _split_each(strings: Array, split: Callable[[bytes], list[bytes]]) -> list[Array]:
    """The pieces of each string, as one row of a sparse tensor."""
    if strings.ndim != 1:
        raise errors.invalid(f"input must be a vector, got shape: {list(strings.shape)}")
    rows = [split(text) for text in strings]
    indices = [(row, column) for row, pieces in enumerate(rows) for column in range(len(pieces))]
    return [
        np.array(indices, np.int64).reshape(-1, 2),
        collected(itertools.chain.from_iterable(rows), [len(indices)]),
        np.array([len(rows), max(map(len, rows), default=0)], np.int64),
    ]


_PIECES = "indices:int64 values:string shape:int64"


@op(
    "StringSplit",
    "input:string delimiter:string",
    _PIECES,
    attrs={"skip_empty": True},
    shape=_split_shapes,
)
def string_split(strings: Array, delimiter: Array, *, skip_empty: bool) -> list[Array]:
    """Each byte of the delimiter splits. An empty one splits between all bytes."""
    marks = _one(delimiter, "delimiter")
    unified = bytes.maketrans(marks, marks[:1] * len(marks))

    def split(text: bytes) -> list[bytes]:
        if not marks or not text:
            return [text[at : at + 1] for at in range(len(text))]
        return [part for part in text.translate(unified).split(marks[:1]) if part or not skip_empty]

    return _split_each(strings, split)


@op(
    "StringSplitV2", "input:string sep:string", _PIECES, attrs={"maxsplit": -1}, shape=_split_shapes
)
def string_split_v2(strings: Array, sep: Array, *, maxsplit: int) -> list[Array]:
    separator = _one(sep, "sep") or None

    def split(text: bytes) -> list[bytes]:
        if not maxsplit:
            return [text]
        parts = text.split(separator, maxsplit)
        # Unlike Python, TensorFlow keeps what follows the last split even if it is empty.
        return [*parts, b""] if len(parts) == maxsplit and not separator else parts

    return _split_each(strings, split)


def _counts_characters(unit: str) -> bool:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise errors.invalid(f'Invalid unit "{unit}": Should be one of: BYTE, UTF8_CHAR')
    return unit == "UTF8_CHAR"


def _substr_shape(op: Operation) -> Shape:
    return shapes.broadcast(
        op.inputs[0].sizes, shapes.merge(op.inputs[1].sizes, op.inputs[2].sizes)
    )


@op(
    "Substr",
    "input:string pos:T len:T",
    "output:string",
    attrs={"unit": "BYTE"},
    types={"T": INDEX},
    shape=_substr_shape,
)
def substr(strings: Array, starts: Array, lengths: Array, *, unit: str) -> Array:
    if starts.shape != lengths.shape:
        raise ShapeError("pos and len should have the same shape")
    by_character = _counts_characters(unit)

    def cut(data: bytes, start: Any, length: Any) -> bytes:
        text = text_of(data) if by_character else data
        if not -len(text) <= start <= len(text):
            raise errors.invalid(f"pos {start} out of range for string {data!r}")
        rest = text[start:]
        return as_bytes(rest if length < 0 else rest[:length])

    together = np.broadcast_arrays(strings, starts, lengths)
    return collected(map(cut, *(part.flat for part in together)), together[0].shape)


@op(
    "StringLength",
    "input:string",
    "output:int32",
    attrs={"unit": "BYTE"},
    shape=shape_rules.unchanged,
)
def string_length(strings: Array, *, unit: str) -> Array:
    if _counts_characters(unit):
        return mapped(lambda data: sum(byte & 0xC0 != 0x80 for byte in data), strings, np.int32)
    return mapped(len, strings, np.int32)


@op("StringStrip", "input:string", "output:string", shape=shape_rules.unchanged)
def string_strip(strings: Array) -> Array:
    return mapped(bytes.strip, strings)


@op(
    "StringLower StringUpper",
    "input:string",
    "output:string",
    attrs={"encoding": ""},
    shape=shape_rules.unchanged,
)
def change_case(strings: Array, *, encoding: str, op: Operation) -> Array:
    if encoding not in ("", "utf-8"):
        raise errors.invalid(f"encoding must be utf-8 or '' (none), but is {encoding}")
    is_lower = op.type == "StringLower"
    if not encoding:
        return mapped(bytes.lower if is_lower else bytes.upper, strings)
    change = str.lower if is_lower else str.upper
    return mapped(lambda data: as_bytes(change(text_of(data))), strings)


# Regular expressions


@functools.lru_cache(maxsize=256)
def _compiled(pattern: bytes) -> Any:
    import re2  # TensorFlow's own dialect, and one that no pattern can make take for ever.

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        reason = text_of(as_bytes(error.args[0]))
        raise errors.invalid(f"Invalid pattern: {text_of(pattern)}, error: {reason}") from None


@op(
    "StaticRegexFullMatch",
    "input:string",
    "output:bool",
    attrs={"pattern": str},
    shape=shape_rules.unchanged,
)
def static_regex_full_match(strings: Array, *, pattern: str | bytes) -> Array:
    matches = _compiled(as_bytes(pattern)).fullmatch
    return mapped(lambda data: matches(data) is not None, strings, bool)


@op("RegexFullMatch", "input:string pattern:string", "output:bool", shape=shape_rules.unchanged)
def regex_full_match(strings: Array, pattern: Array) -> Array:
    return static_regex_full_match(strings, pattern=_one(pattern, "Pattern"))


def _replaced(data: bytes, regex: Any, rewrite: bytes, everywhere: bool) -> bytes:
    def expand(escape: re.Match[bytes]) -> bytes:
        return (match.group(int(escape[1])) or b"") if escape[1].isdigit() else escape[1]

    parts, done, previous_end = [], 0, None
    for match in itertools.islice(regex.finditer(data), None if everywhere else 1):
        start, end = match.span()
        is_inside_character = start < len(data) and data[start] & 0xC0 == 0x80
        # Unlike Python, RE2 takes no empty match straight after another match.
        if start < end or not (start == previous_end or is_inside_character):
            parts += [data[done:start], re.sub(rb"\\([0-9\\])", expand, rewrite)]
            done = previous_end = end
    return b"".join([*parts, data[done:]])


@op(
    "StaticRegexReplace",
    "input:string",
    "output:string",
    attrs={"pattern": str, "rewrite": str, "replace_global": True},
    shape=shape_rules.unchanged,
)
def static_regex_replace(
    strings: Array, *, pattern: str | bytes, rewrite: str | bytes, replace_global: bool
) -> Array:
    regex, template = _compiled(as_bytes(pattern)), as_bytes(rewrite)
    if any(int(group or 0) > regex.groups for group in re.findall(rb"\\(?:(\d)|\\)", template)):
        return strings  # RE2 replaces nothing when a group is missing.
    return mapped(lambda data: _replaced(data, regex, template, replace_global), strings)


@op(
    "RegexReplace",
    "input:string pattern:string rewrite:string",
    "output:string",
    attrs={"replace_global": True},
    shape=shape_rules.unchanged,
)
def regex_replace(strings: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    return static_regex_replace(
        strings,
        pattern=_one(pattern, "Pattern"),
        rewrite=_one(rewrite, "Rewrite"),
        replace_global=replace_global,
    )
