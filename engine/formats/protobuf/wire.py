"""Protobuf's wire format, for when parsing a message would cost too much or say too little."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from engine.core.values import Array

Buffer = bytes | bytearray | memoryview

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5


class Field(NamedTuple):
    number: int
    kind: int
    head: int  # Where its tag starts.
    start: int  # Where its payload starts.
    stop: int  # This lies past the end of the message, if that is cut short.


def read_varint(data: Buffer, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    number = 0
    for shift in range(0, 70, 7):
        if position >= len(data):
            raise ValueError("the data ends in the middle of a number")
        byte = data[position]
        position += 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, position
    raise ValueError("a number is longer than 64 bits")


def read_varints(data: Buffer, count: int, position: int = 0) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        number, position = read_varint(data, position)
        numbers.append(number)
    return numbers, position


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def delimited(number: int, payload: Buffer) -> bytes:
    """One field that holds bytes, a string or a message."""
    return b"".join((varint(number << 3 | DELIMITED), varint(len(payload)), payload))


def fields(data: Buffer, position: int = 0, end: int | None = None) -> Iterator[Field]:
    """The fields of the message in `data[position:end]`. Raises ValueError if it is no message."""
    end = len(data) if end is None else min(end, len(data))
    while position < end:
        tag, start = read_varint(data, position)
        kind = tag & 7
        if kind == DELIMITED:
            length, start = read_varint(data, start)
            stop = start + length
        elif kind == VARINT:
            stop = read_varint(data, start)[1]
        elif kind in (FIXED32, FIXED64):
            stop = start + (4 if kind == FIXED32 else 8)
        else:
            raise ValueError(f"byte {position} starts no field")
        if tag < 8:
            raise ValueError(f"byte {position} starts no field")
        yield Field(tag >> 3, kind, position, start, stop)
        position = stop


def split_strings(data: Buffer, start: int, lengths: Sequence[int]) -> Array:
    """The strings that fill `data[start:]`, as a flat object array."""
    if start + sum(lengths) != len(data):
        raise ValueError("the lengths of a tensor's strings do not add up to its size")
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=start))
    return np.fromiter((bytes(data[a:b]) for a, b in bounds), object, len(lengths))


def find(data: Buffer, path: Sequence[int], start: int = 0, end: int | None = None) -> Field | None:
    """Descend through nested messages by field numbers, taking the first match at each level."""
    found = None
    for number in path:
        matches = (f for f in fields(data, start, end) if (f.number, f.kind) == (number, DELIMITED))
        found = next(matches, None)
        if found is None:
            return None
        start, end = found.start, found.stop
    return found
