"""V1 checkpoints, from before TensorFlow 0.12: one table a shard, with the values inside it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import DType
from engine.core.values import Array
from engine.formats import disk
from engine.formats.checkpoints import slices
from engine.formats.checkpoints.reader import Checkpoint, Saved, saved_dtype
from engine.formats.checkpoints.slices import Extent, SavedSlice
from engine.formats.checkpoints.sorted_table import Table, write_table
from engine.formats.protobuf import protos, tensors, wire

_FLOATS = (2, 3, 5)  # The fields down to a slice's `float_val`.


class TableCheckpoint(Checkpoint):
    version = 1

    def __init__(self, pattern: str, files: Sequence[str]) -> None:
        super().__init__(pattern)
        self.files = list(files)
        self._tables: dict[tuple[str, Extent], Table] = {}
        for path in files:
            with self.damage_reported("its list of tensors"):
                self._list(Table(path))
        self.saved = dict(sorted(self.saved.items()))

    def _list(self, table: Table) -> None:
        header = table.get(b"")
        if header is None:
            raise ValueError("the list is missing")
        for meta in protos.SavedTensorSlices.FromString(bytes(header)).meta.tensor:
            extents = tuple(map(slices.read_extent, meta.slice))
            self._tables.update({(meta.name, extent): table for extent in extents})
            earlier = self.saved[meta.name].extents if meta.name in self.saved else ()
            shape = tensors.concrete_shape(meta.shape)
            if not extents:
                raise ValueError(f"{meta.name} has no values")
            self.saved[meta.name] = Saved(saved_dtype(meta.type), shape, earlier + extents)

    def _read_stored(self, name: str, extent: Extent | None) -> Array:
        assert extent is not None
        saved = self.saved[name]
        try:
            record = self._tables[name, extent].get(slices.table_key(name, extent))
        except errors.DataLossError as error:
            raise ValueError(error.message) from None
        if record is None:
            raise ValueError("its values are missing")
        shape = slices.sizes(extent, saved.shape)
        items = _items(record, saved.dtype, math.prod(shape))
        if items.size != math.prod(shape):
            raise ValueError(f"it has {items.size} values, for the shape {list(shape)}")
        return items.reshape(shape).copy()


def _items(record: memoryview, dtype: DType, count: int) -> Array:
    if dtype is dtypes.float32:
        # Parsing would make two more copies, and one layer can take half a gigabyte.
        packed = wire.find(record, _FLOATS)
        if packed is not None and packed.stop - packed.start == 4 * count:
            return np.frombuffer(record[packed.start : packed.stop], np.float32)
    return tensors.read_items(protos.SavedTensorSlices.FromString(bytes(record)).data.data, dtype)


def write_table_checkpoint(path: str, pieces: Sequence[SavedSlice]) -> None:
    with disk.replacing(path) as file:
        write_table(file, _entries(pieces))


def _entries(pieces: Sequence[SavedSlice]) -> Iterator[tuple[bytes, bytes]]:
    header = protos.SavedTensorSlices()
    header.meta.versions.producer = 1
    metas, by_key = {}, {}
    for piece in pieces:
        if piece.name not in metas:
            metas[piece.name] = header.meta.tensor.add(name=piece.name, type=int(piece.dtype))
            tensors.write_shape(metas[piece.name].shape, piece.shape)
        extent = piece.extent or slices.whole(len(piece.shape))
        slices.write_extent(metas[piece.name].slice.add(), extent)
        by_key[slices.table_key(piece.name, extent)] = piece, extent
    yield b"", header.SerializeToString()
    for key in sorted(by_key):
        piece, extent = by_key[key]
        record = protos.SavedTensorSlices()
        record.data.name = piece.name
        slices.write_extent(record.data.slice, extent)
        if piece.dtype is dtypes.float32:
            packed = wire.delimited(_FLOATS[-1], np.asarray(piece.value).tobytes())
            record.data.data.MergeFromString(packed)
        else:
            tensors.write_items(record.data.data, piece.value, piece.dtype)
        yield key, record.SerializeToString()
