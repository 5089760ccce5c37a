"""What the readers of both checkpoint formats share."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from engine.core import dtypes, errors, shapes, values
from engine.core.dtypes import DType
from engine.core.values import Array
from engine.formats.checkpoints import slices
from engine.formats.checkpoints.slices import Extent
from engine.formats.protobuf import tensors


class Saved(NamedTuple):
    """What a checkpoint says of one tensor. Its values are read only when they are asked for."""

    dtype: DType
    shape: tuple[int, ...]
    extents: tuple[Extent, ...] = ()  # The slices that it is stored as, if it is.


class Checkpoint:
    """An open checkpoint, with the methods of TensorFlow's CheckpointReader."""

    version: int

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.saved: dict[str, Saved] = {}
        self.files: list[str] = []

    def check_files(self) -> None:
        """Raise what reading would raise for a file that is missing or too short."""

    def _read_stored(self, name: str, extent: Extent | None) -> Array:
        """A tensor that is stored whole, or one stored slice."""
        raise NotImplementedError

    def read(self, name: str, extent: Extent | None = None) -> Array:
        """A tensor or a slice of it, as a read-only array whose checksum has been verified."""
        if name not in self.saved:
            raise errors.NotFoundError(message=f"Key {name} not found in checkpoint")
        saved = self.saved[name]
        if saved.dtype in (dtypes.variant, dtypes.resource, dtypes.unknown):
            raise errors.unsupported(f"Reading {name}, of dtype {saved.dtype.name},")
        with self.damage_reported(name):
            if extent is None and not saved.extents:
                return values.freeze(self._read_stored(name, None))
            wanted = slices.bounds(extent or slices.whole(len(saved.shape)), saved.shape)
            if not saved.extents:
                return values.frozen(self._read_stored(name, None)[_window(wanted)])
            return values.freeze(self._assemble(name, saved, wanted))

    def _assemble(self, name: str, saved: Saved, wanted: list[range]) -> Array:
        overlaps = []
        for extent in saved.extents:
            stored = slices.bounds(extent, saved.shape)
            if stored == wanted:
                return self._read_stored(name, extent)
            common = [
                range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(stored, wanted)
            ]
            if all(common):
                overlaps.append((extent, stored, common))
        shape = tuple(map(len, wanted))
        if sum(math.prod(map(len, common)) for *_, common in overlaps) != math.prod(shape):
            raise ValueError("its saved slices do not cover it")
        result = np.empty((0,) * len(shape) if overlaps else shape, saved.dtype.numpy)
        for extent, stored, common in overlaps:
            part = self._read_stored(name, extent)
            if not result.size:  # Only now, when a slice has proved that its size is real.
                result = np.empty(shape, saved.dtype.numpy)
            result[_window(common, wanted)] = part[_window(common, stored)]
        return result

    @contextlib.contextmanager
    def damage_reported(self, what: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, DecodeError) as error:
            message = f"The checkpoint {self.prefix} is damaged at {what}: {error}"
            raise errors.DataLossError(message=message) from None

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        return values.as_str(tensor_str) in self.saved

    def get_tensor(self, tensor_str: str | bytes) -> Array:
        array = self.read(values.as_str(tensor_str))
        return array.copy() if array.ndim else array[()]

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {name: list(saved.shape) for name, saved in self.saved.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {name: saved.dtype for name, saved in self.saved.items()}

    def debug_string(self) -> bytes:
        return "".join(
            f"{name} (DT_{saved.dtype.proto_name.upper()}) {shapes.as_brackets(saved.shape)}\n"
            for name, saved in self.saved.items()
        ).encode(errors="surrogateescape")


def saved_dtype(enum: int) -> DType:
    """One tensor of a type that we lack must not keep the others from being read."""
    try:
        return tensors.read_dtype(enum).base_dtype
    except ValueError:
        return dtypes.unknown


def _window(axes: list[range], within: list[range] | None = None) -> tuple[slice, ...]:
    origins = [0] * len(axes) if within is None else [axis.start for axis in within]
    return tuple(slice(axis.start - at, axis.stop - at) for axis, at in zip(axes, origins))
