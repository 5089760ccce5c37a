"""The sorted table (LevelDB's format) that holds a V1 checkpoint, or a V2 checkpoint's index.

A table is blocks of entries, a block that indexes them, and a footer that points to that one.
"""

from __future__ import annotations

import bisect
import os
import struct
from collections.abc import Iterable, Iterator
from typing import IO

from engine.core import errors
from engine.formats import limits
from engine.formats.checksum import masked_crc
from engine.formats.disk import open_file
from engine.formats.protobuf import wire

MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5  # After each block: how it is compressed, and its checksum.
_PLAIN, _SNAPPY = 0, 1
_SNAPPY_RATIO = 32  # Snappy cannot pack tighter than this.
_BLOCK_BYTES = 1 << 18
_KEY_BYTES = 1 << 14

Entry = tuple[bytes, memoryview]


class Table:
    """Reads blocks as they are needed. The file is not kept open."""

    def __init__(self, path: str) -> None:
        self.path = path
        with open_file(path, "rb") as file:
            self._size = file.seek(0, os.SEEK_END)
            file.seek(max(0, self._size - _FOOTER_BYTES))
            footer = file.read()
        if len(footer) < _FOOTER_BYTES or not footer.endswith(MAGIC):
            raise self._damage(
                "not an sstable (bad magic number): it is cut short, or another kind of file"
            )
        self._cached: tuple[bytes, dict[bytes, memoryview]] = (b"", {})
        try:
            index_handle = footer[wire.read_varints(footer, 2)[1] :]
        except ValueError as error:
            raise self._damage(str(error)) from None
        index = self._block(index_handle)
        self._last_keys = list(index)
        self._handles = [bytes(handle) for handle in index.values()]

    def __iter__(self) -> Iterator[Entry]:
        for handle in dict.fromkeys(self._handles):
            yield from self._block(handle).items()

    def get(self, key: bytes) -> memoryview | None:
        position = bisect.bisect_left(self._last_keys, key)
        if position == len(self._handles):
            return None
        handle = self._handles[position]
        if handle == self._cached[0]:
            return self._cached[1].get(key)
        block = self._block(handle)
        if sum(map(len, block.values())) < 4 * _BLOCK_BYTES:
            self._cached = handle, block
        return block.get(key)

    def _block(self, handle: bytes) -> dict[bytes, memoryview]:
        try:
            (offset, size), _ = wire.read_varints(handle, 2)
            if offset + size + _TRAILER_BYTES > self._size:
                raise ValueError("a block lies past the end of the file")
            with open_file(self.path, "rb") as file:
                file.seek(offset)
                data, trailer = file.read(size), file.read(_TRAILER_BYTES)
            if trailer[1:] != struct.pack("<I", masked_crc(data, trailer[:1])):
                raise ValueError("block checksum mismatch")
            return dict(_entries(memoryview(_unpacked(data, trailer[0]))))
        except ValueError as error:
            raise self._damage(str(error)) from None

    def _damage(self, reason: str) -> errors.DataLossError:
        return errors.DataLossError(message=f"Unable to open table file {self.path}: {reason}")


def _unpacked(data: bytes, compression: int) -> wire.Buffer:
    if compression == _PLAIN:
        return data
    if compression != _SNAPPY:
        raise ValueError(f"unknown compression {compression}")
    import cramjam  # Few checkpoints are compressed.

    size = wire.read_varint(data, 0)[0]
    limits.check_size("a block", size, min(limits.MESSAGE_BYTES, _SNAPPY_RATIO * len(data)))
    try:
        return memoryview(cramjam.snappy.decompress_raw(data))
    except cramjam.DecompressionError as error:
        raise ValueError(str(error)) from None


def _entries(block: memoryview) -> Iterator[Entry]:
    """Each key is stored as the length that it shares with the one before, and the rest."""
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    position, key = 0, b""
    while position < end:
        (shared, unshared, size), position = wire.read_varints(block, 3, position)
        start = position + unshared
        key = key[:shared] + block[position:start]
        position = start + size
        if position > end or len(key) > _KEY_BYTES:
            raise ValueError("bad entry in block")
        yield key, block[start:position]


def write_table(file: IO[bytes], entries: Iterable[tuple[bytes, bytes]]) -> None:
    """Write entries that are already in order of their keys, to an empty file."""
    index: list[tuple[bytes, bytes]] = []
    block: list[tuple[bytes, bytes]] = []
    size = 0
    for key, value in entries:
        block.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES or not key:  # With the header apart, listing reads no weights.
            index.append((key, _write_block(file, block)))
            block, size = [], 0
    if block:
        index.append((block[-1][0], _write_block(file, block)))
    handles = _write_block(file, []) + _write_block(file, index)
    file.write(handles.ljust(_FOOTER_BYTES - len(MAGIC), b"\0") + MAGIC)


def _write_block(file: IO[bytes], entries: list[tuple[bytes, bytes]]) -> bytes:
    """No key shares a prefix, so each is a point at which a search can start."""
    parts, starts, size = [], [], 0
    for key, value in entries:
        head = b"\0" + wire.varint(len(key)) + wire.varint(len(value)) + key
        parts += [head, value]
        starts.append(size)
        size += len(head) + len(value)
    starts = starts or [0]
    parts.append(struct.pack(f"<{len(starts) + 1}I", *starts, len(starts)))
    handle = wire.varint(file.tell()) + wire.varint(size + len(parts[-1]))
    parts.append(bytes([_PLAIN]))
    file.writelines([*parts, struct.pack("<I", masked_crc(*parts))])
    return handle
