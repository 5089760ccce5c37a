"""The ops that save and restore. They are declared here since `ops` lies below the formats."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

import numpy as np

from engine.core import errors
from engine.core.dtypes import DType
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.values import Array, as_str, text_of
from engine.formats.checkpoints import slices
from engine.formats.checkpoints.files import open_checkpoint
from engine.formats.checkpoints.reader import Checkpoint
from engine.formats.checkpoints.slices import Extent, SavedSlice
from engine.formats.checkpoints.v1 import write_table_checkpoint
from engine.formats.checkpoints.v2 import merge_bundles, write_bundle
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_value

RESTORE_OPS = frozenset({"Restore", "RestoreSlice", "RestoreV2"})


def _path(value: Array) -> str:
    if value.size != 1:
        raise errors.invalid(f"A file name must be one string, but there are {value.size}")
    return os.fsdecode(value.item())


def _strings(value: Array, count: int) -> list[str]:
    if value.size != count:
        raise errors.invalid(f"Expected {count} tensor names and slices, got {value.size}")
    return [text_of(item) for item in value.flat]


def _parsed(spec: str) -> tuple[tuple[int, ...], Extent]:
    try:
        return slices.parse_spec(spec)
    except ValueError as error:
        raise errors.invalid(str(error)) from None


def _pieces(
    names: Array, specs: Array, data: Sequence[Array], dtypes: Sequence[DType]
) -> list[SavedSlice]:
    pieces = []
    count = len(data)
    for name, spec, value, dtype in zip(
        _strings(names, count), _strings(specs, count), data, dtypes
    ):
        if dtype.is_object and dtype.name != "string":
            raise errors.unsupported(f"Saving {name}, of dtype {dtype.name},")
        shape, extent = _parsed(spec) if spec else (np.shape(value), None)
        if extent is not None and slices.sizes(extent, shape) != np.shape(value):
            raise errors.invalid(f"The slice {spec!r} does not match the shape of {name}")
        pieces.append(SavedSlice(name, value, dtype, shape, extent))
    return pieces


@op(
    "SaveV2",
    "prefix:string tensor_names:string shape_and_slices:string tensors:[dtypes]",
    "",
    shape=None,
    effects=Effect.FILES,
)
def save_v2(
    prefix: Array, names: Array, specs: Array, data: Sequence[Array], *, dtypes: list[DType]
) -> None:
    write_bundle(_path(prefix), _pieces(names, specs, data, dtypes))


@op(
    "SaveSlices",
    "filename:string tensor_names:string shapes_and_slices:string data:[T]",
    "",
    shape=None,
    effects=Effect.FILES,
)
def save_slices(
    filename: Array, names: Array, specs: Array, data: Sequence[Array], *, T: list[DType]
) -> None:
    write_table_checkpoint(_path(filename), _pieces(names, specs, data, T))


@op("Save", "filename:string tensor_names:string data:[T]", "", shape=None, effects=Effect.FILES)
def save(filename: Array, names: Array, data: Sequence[Array], *, T: list[DType]) -> None:
    save_slices(filename, names, np.full(len(data), b"", object), data, T=T)


def _restored(checkpoint: Checkpoint, name: str, spec: str, dtype: DType) -> Array:
    if name not in checkpoint.saved:
        if checkpoint.version == 1:
            message = f'Tensor name "{name}" not found in checkpoint files {checkpoint.prefix}'
            raise errors.NotFoundError(message=message)
        return checkpoint.read(name)
    saved = checkpoint.saved[name]
    if saved.dtype is not dtype.base_dtype:
        raise errors.invalid(
            f"tensor_name = {name}; expected dtype {dtype.proto_name} does not equal "
            f"original dtype {saved.dtype.proto_name}"
        )
    shape, extent = _parsed(spec) if spec else (saved.shape, None)
    if shape != saved.shape:
        raise errors.invalid(
            f"tensor_name = {name}; shape in shape_and_slice spec {list(shape)} does not match "
            f"the shape stored in checkpoint: {list(saved.shape)}"
        )
    return checkpoint.read(name, extent)


def _restored_shapes(op: Operation) -> list[Shape]:
    specs = constant_value(op.inputs[2])
    found: list[Shape] = [None] * len(op.outputs)
    if specs is not None and specs.size == len(found):
        for position, spec in enumerate(specs.flat):
            with contextlib.suppress(ValueError):
                shape, extent = slices.parse_spec(as_str(spec))
                found[position] = slices.sizes(extent, shape)
    return found


@op(
    "RestoreV2",
    "prefix:string tensor_names:string shape_and_slices:string",
    "tensors:[dtypes]",
    attrs={"dtypes": list},
    shape=_restored_shapes,
    effects=Effect.FILES,
)
def restore_v2(prefix: Array, names: Array, specs: Array, *, dtypes: list[DType]) -> list[Array]:
    checkpoint = open_checkpoint(_path(prefix))
    wanted = zip(_strings(names, len(dtypes)), _strings(specs, len(dtypes)), dtypes)
    return [_restored(checkpoint, *request) for request in wanted]


_RESTORE_ATTRS = {"dt": DType, "preferred_shard": -1}


@op(
    "RestoreSlice",
    "file_pattern:string tensor_name:string shape_and_slice:string",
    "tensor:dt",
    attrs=_RESTORE_ATTRS,
    shape=_restored_shapes,
    effects=Effect.FILES,
)
def restore_slice(pattern: Array, name: Array, spec: Array, *, dt: DType) -> Array:
    return restore_v2(pattern, name, spec, dtypes=[dt])[0]


@op(
    "Restore",
    "file_pattern:string tensor_name:string",
    "tensor:dt",
    attrs=_RESTORE_ATTRS,
    shape=None,
    effects=Effect.FILES,
)
def restore(pattern: Array, name: Array, *, dt: DType) -> Array:
    return restore_slice(pattern, name, np.array(b"", object), dt=dt)


@op(
    "MergeV2Checkpoints",
    "checkpoint_prefixes:string destination_prefix:string",
    "",
    attrs={"delete_old_dirs": True},
    shape=None,
    effects=Effect.FILES,
)
def merge_v2_checkpoints(prefixes: Array, destination: Array, *, delete_old_dirs: bool) -> None:
    sources = [os.fsdecode(prefix) for prefix in prefixes.flat]
    merge_bundles(sources, _path(destination))
    if delete_old_dirs:
        for source in sources:
            with contextlib.suppress(OSError):  # Only an empty folder goes.
                os.rmdir(os.path.dirname(source))


@op(
    "ShardedFilename",
    "basename:string shard:int32 num_shards:int32",
    "filename:string",
    shape=shape_rules.scalar,
)
def sharded_filename(basename: Array, shard: Array, num_shards: Array) -> bytes:
    return b"%s-%05d-of-%05d" % (basename.item(), shard, num_shards)


@op(
    "ShardedFilespec",
    "basename:string num_shards:int32",
    "filename:string",
    shape=shape_rules.scalar,
)
def sharded_filespec(basename: Array, num_shards: Array) -> bytes:
    return b"%s-?????-of-%05d" % (basename.item(), num_shards)
