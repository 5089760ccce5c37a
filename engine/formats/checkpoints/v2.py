"""V2 checkpoints: `PREFIX.index`, a table that locates each tensor in a `PREFIX.data-*` shard."""

from __future__ import annotations

import glob
import itertools
import math
import os
import struct
from collections.abc import Mapping, Sequence
from typing import IO

import numpy as np

from engine.core import dtypes, errors, values
from engine.core.values import Array, text_of
from engine.formats import disk
from engine.formats.checkpoints import slices
from engine.formats.checkpoints.reader import Checkpoint, Saved, saved_dtype
from engine.formats.checkpoints.slices import Extent, SavedSlice
from engine.formats.checkpoints.sorted_table import Table, write_table
from engine.formats.checksum import masked_crc
from engine.formats.protobuf import protos, tensors, wire
from engine.formats.protobuf.protos import Message

_MAX_SHARDS = 99_999  # Their names have five digits.


def shard_path(prefix: str, shard: int, count: int) -> str:
    return f"{prefix}.data-{shard:05d}-of-{count:05d}"


def shards_on_disk(prefix: str) -> list[str]:
    return glob.glob(f"{glob.escape(prefix)}.data-{'[0-9]' * 5}-of-{'[0-9]' * 5}")


class BundleCheckpoint(Checkpoint):
    version = 2

    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self.entries: dict[bytes, Message] = {}
        with self.damage_reported("its index"):
            table = Table(f"{prefix}.index")
            header = protos.BundleHeaderProto.FromString(bytes(table.get(b"") or b""))
            if not 0 < header.num_shards <= _MAX_SHARDS:
                raise ValueError("the header is missing")
            if header.endianness != header.LITTLE:
                raise errors.unsupported(f"{prefix}, saved on a big-endian machine,")
            count = header.num_shards
            self.shards = [shard_path(prefix, shard, count) for shard in range(count)]
            for key, record in table:
                if key:
                    self._list(key, protos.BundleEntryProto.FromString(bytes(record)))
        self.files = [table.path, *self.shards]

    def _list(self, key: bytes, entry: Message) -> None:
        if not 0 <= entry.shard_id < len(self.shards) or min(entry.offset, entry.size) < 0:
            raise ValueError(f"{key!r} lies in no shard")
        self.entries[key] = entry
        if key[0]:  # The key of a slice starts with a zero.
            self.saved[text_of(key)] = Saved(
                saved_dtype(entry.dtype),
                tensors.concrete_shape(entry.shape),
                tuple(map(slices.read_extent, entry.slices)),
            )

    def check_files(self) -> None:
        ends: dict[str, int] = {}
        for entry in self.entries.values():
            path = self.shards[entry.shard_id]
            ends[path] = max(ends.get(path, 0), entry.offset + entry.size)
        for path, end in ends.items():
            _check_length(path, end)

    def _read_stored(self, name: str, extent: Extent | None) -> Array:
        dtype, shape, _ = self.saved[name]
        entry = self.entries.get(
            values.as_bytes(name) if extent is None else slices.table_key(name, extent)
        )
        if entry is None:
            raise ValueError("one of its slices is missing")
        shape = shape if extent is None else slices.sizes(extent, shape)
        if dtype is not dtypes.string and entry.size != math.prod(shape) * dtype.size:
            raise ValueError(f"it has {entry.size} bytes, for {dtype.name} {list(shape)}")
        path = self.shards[entry.shard_id]
        _check_length(path, entry.offset + entry.size)
        with disk.open_file(path, "rb") as file:
            file.seek(entry.offset)
            if dtype is dtypes.string:
                array, checksum = _read_strings(file.read(entry.size), shape)
            else:
                array = np.empty(shape, dtype.numpy)
                file.readinto(_bytes_of(array))  # type: ignore[attr-defined]
                checksum = masked_crc(_bytes_of(array))
        if checksum != entry.crc32c:
            raise errors.DataLossError(
                message=f"Checksum does not match: the values of {name} in {path} are damaged"
            )
        return array


def _check_length(path: str, needed: int) -> None:
    with disk.os_errors(path):
        size = os.path.getsize(path)
    if size < needed:
        raise errors.DataLossError(
            message=f"{path} is cut short: it has {size:,} bytes, and the index needs {needed:,}"
        )


def _bytes_of(array: Array) -> memoryview:
    return memoryview(array.reshape(-1).view(np.uint8))


def _read_strings(data: bytes, shape: tuple[int, ...]) -> tuple[Array, int]:
    """Strings are stored as their lengths, a checksum of those, and then their bytes."""
    lengths, start = wire.read_varints(data, math.prod(shape))
    array = wire.split_strings(data, start + 4, lengths).reshape(shape)
    return array, masked_crc(_fixed_lengths(lengths), data[start:])


def _fixed_lengths(lengths: Sequence[int]) -> bytes:
    """The checksums cover the lengths as 32-bit numbers, though they are stored as varints."""
    return struct.pack(f"<{len(lengths)}I", *lengths)


def write_bundle(prefix: str, pieces: Sequence[SavedSlice]) -> None:
    """Write a checkpoint of one shard. Whenever this stops, `prefix` is the old or the new one."""
    with disk.os_errors(prefix):
        os.makedirs(os.path.dirname(prefix) or ".", exist_ok=True)
    entries: dict[bytes, Message] = {}
    with disk.staged(shard_path(prefix, 0, 1)) as staging:
        with disk.synced(staging, like=shard_path(prefix, 0, 1)) as file:
            for piece in pieces:
                _write_piece(file, piece, entries)
        _commit(prefix, [staging], entries)


def _write_piece(file: IO[bytes], piece: SavedSlice, entries: dict[bytes, Message]) -> None:
    key = values.as_bytes(piece.name)
    if piece.extent is not None:
        full: Message = entries.setdefault(key, _new_entry(piece, piece.shape))
        slices.write_extent(full.slices.add(), piece.extent)
        key = slices.table_key(piece.name, piece.extent)
    if key in entries or not key:
        raise errors.invalid(f"Adding duplicate key: {piece.name}")
    array = np.asarray(piece.value, order="C")
    entry = entries[key] = _new_entry(piece, array.shape)
    entry.offset = file.tell()
    if piece.dtype is dtypes.string:
        lengths = [len(item) for item in array.flat]
        fixed = _fixed_lengths(lengths)
        rest = struct.pack("<I", masked_crc(fixed)) + b"".join(array.flat)
        file.write(b"".join(map(wire.varint, lengths)) + rest)
        entry.crc32c = masked_crc(fixed, rest)
    else:
        file.write(_bytes_of(array))
        entry.crc32c = masked_crc(_bytes_of(array))
    entry.size = file.tell() - entry.offset


def _new_entry(piece: SavedSlice, shape: tuple[int, ...]) -> Message:
    entry = protos.BundleEntryProto(dtype=int(piece.dtype))
    tensors.write_shape(entry.shape, shape)
    return entry


def merge_bundles(sources: Sequence[str], prefix: str) -> None:
    """Make one checkpoint of several, moving their shards."""
    entries: dict[bytes, Message] = {}
    shards: list[str] = []
    for source in sources:
        bundle = BundleCheckpoint(source)
        for key, entry in bundle.entries.items():
            entry.shard_id += len(shards)
            if entries.setdefault(key, entry) is not entry:
                if not entry.slices:
                    raise errors.invalid(f"Duplicate tensor keyed by {key!r} while merging")
                entries[key].slices.extend(entry.slices)
        shards += bundle.shards
    with disk.os_errors(prefix):
        _commit(prefix, shards, entries)
        for source in set(sources) - {prefix}:
            os.remove(f"{source}.index")


def _commit(prefix: str, shards: Sequence[str], entries: Mapping[bytes, Message]) -> None:
    """Give finished shards their names, and write their index.

    An index and its shards cannot be renamed in one step. So when older shards have those names,
    the new ones are first linked as part of a larger count, and an index points there meanwhile.
    """
    count = len(shards)
    final = [shard_path(prefix, shard, count) for shard in range(count)]
    with disk.staged(f"{prefix}.index") as index:
        _write_index(index, prefix, count, entries)
        if any(map(os.path.exists, final)):
            _detour(prefix, shards, entries)
        for shard, path in zip(shards, final):
            os.replace(shard, path)
        os.replace(index, f"{prefix}.index")
    for path in shards_on_disk(prefix):
        if not path.endswith(f"-of-{count:05d}"):
            os.remove(path)


def _detour(prefix: str, shards: Sequence[str], entries: Mapping[bytes, Message]) -> None:
    taken = {path[-5:] for path in shards_on_disk(prefix)}
    count = next(n for n in itertools.count(len(shards) + 1) if f"{n:05d}" not in taken)
    with disk.staged(f"{prefix}.index") as index:
        _write_index(index, prefix, count, entries)
        try:
            for shard, path in enumerate(shards):
                os.link(path, shard_path(prefix, shard, count))
        except OSError:
            return  # No hard links here, as on FAT: the instant between the renames stays unsafe.
        os.replace(index, f"{prefix}.index")


def _write_index(
    path: str, prefix: str, shard_count: int, entries: Mapping[bytes, Message]
) -> None:
    header = protos.BundleHeaderProto(num_shards=shard_count, version={"producer": 1})
    records = {b"": header, **entries}
    with disk.synced(path, like=f"{prefix}.index") as file:
        write_table(file, ((key, records[key].SerializeToString()) for key in sorted(records)))
