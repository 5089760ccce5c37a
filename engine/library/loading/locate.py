"""From whatever a user points at, to the file with the graph and the checkpoint for it."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from engine.formats import limits, sniff
from engine.formats.checkpoints import files
from engine.formats.checkpoints.v2 import shards_on_disk
from engine.formats.errors import TOO_LARGE, WHAT_OPENS, ModelError
from engine.formats.graphs.opaque import listing
from engine.formats.sniff import FileKind
from engine.library.loading.model import Report
from engine.library.saving import saved_model_constants

_MAX_FOLDERS = 200  # A search for a model gives up after this many.
_MAX_FILES = 500  # In each folder.
_MODEL_NAME = re.compile(r"\.(pb|pbtxt|meta|h5|hdf5|keras|tflite|onnx|pt|pth)$|\.ckpt|tfevents")
# Which graph file to open, when a folder has several.
_PREFERENCE = (
    FileKind.SAVED_MODEL,
    FileKind.META_GRAPH,
    FileKind.GRAPH,
    FileKind.EVENTS,
    FileKind.ARCHIVE,
)


class Sources(NamedTuple):
    graph: str | None
    kind: FileKind
    checkpoint: str | None = None  # Without one, any that lies beside the graph and fits it serves.


def locate(path: str, report: Report) -> Sources:
    if os.path.isdir(path):
        return _in_tree(path, report)
    if not os.path.exists(path):
        if has_checkpoint_files(path) or os.path.isfile(f"{path}.meta"):
            return _with_graph(path, report)
        raise _absent(path)
    if re.search(r"\.(index|data-\d{5}-of-\d{5})$", path):  # A shard's content has no mark.
        return _with_graph(files.prefix_of(path), report)
    kind = sniff.identify(path)
    if kind is FileKind.ARCHIVE:
        return _in_archive(path, report)
    if kind is FileKind.TABLE:
        return _with_graph(files.prefix_of(path), report)
    if kind is FileKind.STATE:
        prefix = latest_in(os.path.dirname(path), report, os.path.basename(path))
        if prefix is None:
            cause = "it only lists checkpoints, and none of them is in its folder"
            raise ModelError(path, cause, "Get the .index and .data files that belong beside it.")
        return _with_graph(prefix, report)
    return Sources(path, kind)


def has_checkpoint_files(prefix: str) -> bool:
    """Whether there is at least a part of a checkpoint."""
    return files.checkpoint_exists(prefix) or bool(shards_on_disk(prefix))


def _absent(path: str) -> ModelError:
    import difflib

    if re.match(r"\w{2,}://", path):
        return ModelError(path, "it is a URL", "Download it first, and give the path of the file.")
    folder, name = os.path.split(path)
    nearest = difflib.get_close_matches(name, _names_in(folder))
    hint = " or ".join(os.path.join(folder, near) for near in nearest)
    advice = f"Did you mean {hint}?" if hint else f"The working directory is {os.getcwd()}."
    return ModelError(path, "there is no such file, folder or checkpoint", advice)


def _names_in(folder: str) -> list[str]:
    try:
        found = os.listdir(folder or ".")
    except OSError:
        return []
    return sorted(name for name in found if not name.startswith((".", "__MACOSX")))


def _in_archive(path: str, report: Report) -> Sources:
    import tempfile

    from engine.formats import archives

    if len(report.unpacked) >= limits.ARCHIVE_DEPTH:
        raise ModelError(
            path, f"archives are nested more than {limits.ARCHIVE_DEPTH} deep", TOO_LARGE
        )
    folder = tempfile.mkdtemp(prefix="tfrepl-")
    report.unpacked[folder] = path
    archives.unpack(path, folder)
    members = _names_in(folder)
    if "model.weights.h5" in members:
        raise ModelError(path, *sniff.KERAS_ARCHIVE)
    if members and all(member.endswith(".npy") for member in members):
        raise ModelError(path, *sniff.NUMPY)
    if len(members) == 1 and os.path.isfile(os.path.join(folder, members[0], "data.pkl")):
        raise ModelError(path, *sniff.PYTORCH)
    return locate(os.path.join(folder, members[0]) if len(members) == 1 else folder, report)


def _in_tree(root: str, report: Report) -> Sources:
    """The model nearest to the top. Of numbered exports, the highest comes first."""
    folders, refusals = [root], list[ModelError]()
    for position, folder in enumerate(folders):
        if found := _in_folder(folder, report, refusals):
            if position:
                report.notes.append(_found_below(folder, folders[position + 1 :]))
            return found
        folders += _subfolders(folder)[: max(0, _MAX_FOLDERS - len(folders))]
    if refusals:
        raise refusals[0]
    held = listing(_names_in(root), 6)
    raise ModelError(root, f"it holds no model, only {held}" if held else "it is empty", WHAT_OPENS)


def _subfolders(folder: str) -> list[str]:
    ordered = sorted(_names_in(folder), key=lambda name: -int(name) if name.isdecimal() else 1)
    paths = (os.path.join(folder, name) for name in ordered)
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


def _found_below(folder: str, unsearched: list[str]) -> str:
    parent = os.path.dirname(folder)
    beside = [os.path.basename(other) for other in unsearched if os.path.dirname(other) == parent]
    rest = f" Beside it: {listing(beside)}. Give a folder's path to open it." if beside else ""
    return f"The model was found in {folder}.{rest}"


def _in_folder(folder: str, report: Report, refusals: list[ModelError]) -> Sources | None:
    for name in (
        saved_model_constants.SAVED_MODEL_FILENAME_PB,
        saved_model_constants.SAVED_MODEL_FILENAME_PBTXT,
    ):
        if os.path.isfile(path := os.path.join(folder, name)):
            return locate(path, report)
    graphs = _graphs_in(folder, refusals)
    search = Report()
    prefix = latest_in(folder, search)
    found = None if prefix is None else _with_graph(prefix, search)
    plain = [path for path, kind in graphs.items() if kind is not FileKind.ARCHIVE]
    if found is not None and (found.graph or not plain):
        report.notes += search.notes
        report.warnings += search.warnings
    elif graphs:
        found = locate(next(iter(graphs)), report)
        if prefix is not None:
            report.notes.append(f"To see the checkpoint beside it on its own, open {prefix}.")
    else:
        return None
    others = [
        os.path.basename(path)
        for path in plain
        if path != found.graph and (prefix is None or not path.endswith(".meta"))
    ]
    if others:
        report.notes.append(
            f"The folder also has {listing(others)}. Give a file's path to open it."
        )
    return found


def _graphs_in(folder: str, refusals: list[ModelError]) -> dict[str, FileKind]:
    """The files that hold a graph, or may, the likeliest first."""
    found = {}
    likeliest_first = sorted(_names_in(folder), key=lambda name: not _MODEL_NAME.search(name))
    for name in likeliest_first[:_MAX_FILES]:
        path = os.path.join(folder, name)
        if not os.path.isfile(path):
            continue
        try:
            kind = sniff.identify(path)
        except ModelError as refusal:
            if _MODEL_NAME.search(name):
                refusals.append(refusal)
            continue
        if kind.binary in _PREFERENCE and (kind is not FileKind.EVENTS or "tfevents" in name):
            found[path] = kind

    def rank(path: str) -> tuple[int, bool, float]:
        kind = found[path]
        is_newest_best = kind.binary in (FileKind.META_GRAPH, FileKind.EVENTS)
        merit = os.path.getmtime(path) if is_newest_best else os.path.getsize(path)
        return _PREFERENCE.index(kind.binary), kind.is_text, -merit

    return {path: found[path] for path in sorted(found, key=rank)}


def latest_in(folder: str, report: Report, state_name: str | None = None) -> str | None:
    """The checkpoint that a folder's state file names, or else the latest that is there."""
    present = files.checkpoints_in(folder)
    state = files.get_checkpoint_state(folder, state_name)
    chosen = present[0] if present else None
    if state is not None:
        listed = state.model_checkpoint_path
        # A folder that was moved or copied still lists its old place, perhaps with backslashes.
        local = os.path.join(folder, re.split(r"[/\\]", listed)[-1])
        if files.checkpoint_exists(local):
            chosen = local
        elif chosen is None and _is_within(listed, folder) and files.checkpoint_exists(listed):
            chosen = listed
        if chosen is not None and os.path.abspath(chosen) != os.path.abspath(listed):
            stale = listed.removeprefix(os.path.join(folder, ""))
            report.notes.append(f"The state file names {stale}, so {chosen} is used in its place.")
    if len(present) > 1:
        others = listing([os.path.basename(prefix) for prefix in present if prefix != chosen])
        report.notes.append(f"Other checkpoints: {others}. --checkpoint chooses one.")
    return chosen


def _is_within(path: str, folder: str) -> bool:
    return os.path.abspath(path).startswith(os.path.join(os.path.abspath(folder), ""))


def _with_graph(prefix: str, report: Report) -> Sources:
    """The graph that belongs to a checkpoint, if there is one."""
    folder, name = os.path.split(prefix)
    if (
        name
        == os.path.basename(os.path.abspath(folder))
        == saved_model_constants.VARIABLES_FILENAME
    ):
        for file in (
            saved_model_constants.SAVED_MODEL_FILENAME_PB,
            saved_model_constants.SAVED_MODEL_FILENAME_PBTXT,
        ):
            if os.path.isfile(path := os.path.normpath(os.path.join(folder, os.pardir, file))):
                return locate(path, report)
    own = files.meta_graph_path(prefix)
    stem = re.sub(r"-\d+$", "", os.path.basename(own).removesuffix(".meta"))
    # Scripts often write the meta graph once, and Estimator writes graph.pbtxt.
    kin = [n for n in _names_in(folder) if re.fullmatch(rf"{re.escape(stem)}(-\d+)?\.meta", n)]
    for path in (own, *(os.path.join(folder, n) for n in (*kin[-1:], "graph.pbtxt"))):
        if not os.path.isfile(path):
            continue
        try:
            kind = sniff.identify(path)
        except ModelError as refusal:
            if not has_checkpoint_files(prefix):
                raise
            report.warnings.append(str(refusal))
            continue
        if kind.binary in (FileKind.META_GRAPH, FileKind.GRAPH):
            return Sources(path, kind, prefix if has_checkpoint_files(prefix) else None)
    if others := [
        path for path, kind in _graphs_in(folder, []).items() if kind is not FileKind.ARCHIVE
    ]:
        report.notes.append(f"To use it with a graph: load {others[0]} --checkpoint {prefix}")
    return Sources(None, FileKind.TABLE, prefix)
