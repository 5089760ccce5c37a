"""Finding checkpoints by their files, and the `checkpoint` file that lists a folder's latest."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Sequence

from engine.core import errors
from engine.core.faults import CheckpointNotFound
from engine.formats import disk
from engine.formats.checkpoints import sorted_table
from engine.formats.checkpoints.reader import Checkpoint
from engine.formats.checkpoints.v1 import TableCheckpoint
from engine.formats.checkpoints.v2 import BundleCheckpoint, shards_on_disk
from engine.formats.graphs import graph_file
from engine.formats.protobuf import protos
from engine.formats.protobuf.protos import Message

STATE_FILE = "checkpoint"
_V2_SUFFIX = re.compile(r"\.(index|data-\d{5}-of-\d{5})$")
_V1_SHARD = re.compile(r"-\d{5}-of-(\d{5})$")


def prefix_of(path: str) -> str:
    """The name by which a checkpoint is opened, from that of any one of its files."""
    if _V2_SUFFIX.search(path):
        return _V2_SUFFIX.sub("", path)
    return _V1_SHARD.sub(r"-?????-of-\1", path)


def v1_files(pattern: str) -> list[str]:
    """A V1 checkpoint is named by its file, or by a pattern for its shards."""
    if os.path.isfile(pattern):
        return [pattern]
    return sorted(filter(os.path.isfile, glob.glob(pattern))) if glob.has_magic(pattern) else []


def checkpoint_exists(checkpoint_prefix: disk.PathLike) -> bool:
    """Tell whether a checkpoint has this prefix, which is its path without ".index" or ".data"."""
    prefix = os.fsdecode(checkpoint_prefix)
    return os.path.isfile(f"{prefix}.index") or bool(v1_files(prefix))


def open_checkpoint(filepattern: disk.PathLike | bytes) -> Checkpoint:
    """A reader for the checkpoint with this prefix, in either format."""
    prefix = os.fsdecode(filepattern)
    if os.path.isfile(f"{prefix}.index"):
        return BundleCheckpoint(prefix)
    files = v1_files(prefix)
    if not files:
        message = (
            "Unsuccessful TensorSliceReader constructor: "
            f"Failed to find any matching files for {prefix}"
        )
        raise CheckpointNotFound(prefix).attach(errors.NotFoundError(message=message))
    meant = prefix_of(prefix.removesuffix(".meta"))
    if meant != prefix and os.path.isfile(f"{meant}.index"):
        message = (
            f"Unable to open table file {prefix}: it is one file of a checkpoint, "
            f"which is opened by its prefix, {meant}"
        )
        raise CheckpointNotFound(prefix).attach(errors.DataLossError(message=message))
    return TableCheckpoint(prefix, files)


def checkpoints_in(folder: str) -> list[str]:
    """The prefixes in a folder, latest first: by the step in the name, then by time."""
    times: dict[str, float] = {}
    with contextlib.suppress(OSError):
        for name in os.listdir(folder or "."):
            path = os.path.join(folder, name)
            if name.endswith(".index") or (not _V2_SUFFIX.search(name) and _is_table(path)):
                times[prefix_of(path)] = os.path.getmtime(path)
    return sorted(times, key=lambda prefix: (_step(prefix), times[prefix], prefix), reverse=True)


def _is_table(path: str) -> bool:
    if disk.TEMPORARY_MARK in os.path.basename(path) or not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError), open(path, "rb") as file:
        file.seek(-len(sorted_table.MAGIC), os.SEEK_END)
        return file.read() == sorted_table.MAGIC
    return False


def _step(prefix: str) -> int:
    found = re.search(r"-(\d+)(\.ckpt)?(-\?{5}-of-\d{5})?$", prefix)
    return int(found[1]) if found else -1


def remove_checkpoint(
    checkpoint_prefix: str, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    prefix = checkpoint_prefix
    is_v2 = checkpoint_format_version == protos.SaverDef.V2
    files = [f"{prefix}.index", *shards_on_disk(prefix)] if is_v2 else v1_files(prefix)
    for path in (*files, meta_graph_path(prefix, meta_graph_suffix)):
        with disk.os_errors(path), contextlib.suppress(FileNotFoundError):
            os.remove(path)


def meta_graph_path(prefix: str, suffix: str = "meta") -> str:
    return f"{re.sub(r'-[0-9?]{5}-of-[0-9]{5}$', '', prefix)}.{suffix}"


def get_checkpoint_state(
    checkpoint_dir: disk.PathLike, latest_filename: str | None = None
) -> Message | None:
    """The folder's CheckpointState with its paths completed, or None if it has none."""
    from engine.formats.protobuf import text

    folder = os.fsdecode(checkpoint_dir)
    state = protos.CheckpointState()
    try:
        with open(os.path.join(folder, latest_filename or STATE_FILE), "rb") as file:
            text.parse(file.read(), state)
    except (OSError, ValueError):
        return None
    if not state.model_checkpoint_path:
        return None
    state.model_checkpoint_path = os.path.join(folder, state.model_checkpoint_path)
    paths = state.all_model_checkpoint_paths
    paths[:] = [os.path.join(folder, path) for path in paths]
    return state


def latest_checkpoint(
    checkpoint_dir: disk.PathLike, latest_filename: str | None = None
) -> str | None:
    """Return the prefix that a folder's `checkpoint` file names as the newest, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None or not checkpoint_exists(state.model_checkpoint_path):
        return None
    return str(state.model_checkpoint_path)


def generate_checkpoint_state_proto(
    save_dir: str,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Sequence[str] | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> Message:
    """Paths that are relative to the working directory become relative to `save_dir`."""
    paths = list(all_model_checkpoint_paths or ())
    if paths[-1:] != [model_checkpoint_path]:
        paths.append(model_checkpoint_path)
    if not os.path.isabs(save_dir):
        paths = [p if os.path.isabs(p) else os.path.relpath(p, save_dir or ".") for p in paths]
    return protos.CheckpointState(
        model_checkpoint_path=paths[-1],
        all_model_checkpoint_paths=paths,
        all_model_checkpoint_timestamps=all_model_checkpoint_timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )


def update_checkpoint_state(
    save_dir: str,
    model_checkpoint_path: str,
    all_model_checkpoint_paths: Sequence[str] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Sequence[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    state = generate_checkpoint_state_proto(
        os.fsdecode(save_dir),
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    write_state(save_dir, latest_filename, state)


def write_state(folder: str, name: str | None, state: Message) -> None:
    graph_file.write_message(os.path.join(folder, name or STATE_FILE), state, as_text=True)


def get_checkpoint_mtimes(checkpoint_prefixes: Sequence[str]) -> list[float]:
    """When each checkpoint was written. Those that do not exist are left out."""
    files = (v1_files(f"{prefix}.index") or v1_files(prefix) for prefix in checkpoint_prefixes)
    return [os.path.getmtime(found[0]) for found in files if found]
