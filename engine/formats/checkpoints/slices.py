"""Slices of a saved tensor. A partitioned variable is saved as one slice for each part."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from engine.core.dtypes import DType
from engine.core.values import Array, as_bytes
from engine.formats.protobuf.protos import Message

WHOLE = -1  # As a length: all of the axis.
Extent = tuple[tuple[int, int], ...]  # The start and length along each axis.


class SavedSlice(NamedTuple):
    """A tensor to save, or with an `extent`, a slice of one whose full shape is `shape`."""

    name: str
    value: Array
    dtype: DType
    shape: tuple[int, ...]
    extent: Extent | None = None


def parse_spec(spec: str) -> tuple[tuple[int, ...], Extent]:
    """Read the `shape_and_slices` of a save op: `4 6 0,2:-` is the first 2 rows of a 4 by 6."""
    try:
        *sizes, axes = spec.split()
        pairs = [(0, WHOLE) if axis == "-" else axis.split(",") for axis in axes.split(":")]
        shape = tuple(map(int, sizes))
        extent = tuple((int(start), int(length)) for start, length in pairs)
        bounds(extent, shape)
    except ValueError:
        raise ValueError(f"Not a valid shape and slice: {spec!r}") from None
    return shape, extent


def format_spec(shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int]) -> str:
    axes = ":".join(f"{offset},{size}" for offset, size in zip(offsets, sizes))
    return f"{' '.join(map(str, shape))} {axes}"


def whole(rank: int) -> Extent:
    return ((0, WHOLE),) * rank


def bounds(extent: Extent, shape: tuple[int, ...]) -> list[range]:
    """The indices that a slice covers along each axis."""
    ranges = [
        range(size) if length == WHOLE else range(start, start + length)
        for (start, length), size in zip(extent, shape)
    ]
    if len(extent) != len(shape) or any(
        not 0 <= axis.start <= axis.stop <= size for axis, size in zip(ranges, shape)
    ):
        raise ValueError("a slice lies outside its tensor")
    return ranges


def sizes(extent: Extent, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(len, bounds(extent, shape)))


def read_extent(proto: Message) -> Extent:
    return tuple(
        (axis.start, axis.length) if axis.HasField("length") else (0, WHOLE)
        for axis in proto.extent
    )


def write_extent(proto: Message, extent: Extent) -> None:
    proto.SetInParent()
    for start, length in extent:
        proto.extent.add(**({} if length == WHOLE else {"start": start, "length": length}))


def table_key(name: str, extent: Extent) -> bytes:
    """The key of a slice, in an encoding that sorts as its parts do."""
    escapes = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}
    text = b"".join(escapes.get(byte, bytes([byte])) for byte in as_bytes(name))
    rank = bytes([1, len(extent)]) if extent else b"\0"
    numbers = b"".join(_ordered(number) for axis in extent for number in axis)
    return b"\0" + text + b"\0\1" + rank + numbers


def _ordered(number: int) -> bytes:
    """Two's complement, big-endian, with as many leading bits flipped as it has bytes."""
    length = max(number, ~number).bit_length() // 7 + 1
    flipped = number % 256**length ^ (2**length - 1) << 7 * length
    return int(flipped).to_bytes(length, "big")
