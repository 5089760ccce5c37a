"""Files that hold graphs. Whatever its format, each graph is read as a MetaGraphDef."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from engine.core import errors
from engine.formats import disk, limits, records
from engine.formats.errors import COPY_AGAIN, TOO_LARGE, ModelError
from engine.formats.graphs import without_weights
from engine.formats.protobuf import protos, wire
from engine.formats.protobuf.protos import Message
from engine.formats.sniff import FileKind


class StoredGraph(NamedTuple):
    meta: Message  # Its large constants lack their values, which are in `contents`.
    contents: without_weights.Contents

    def whole(self) -> Message:
        """The MetaGraphDef as the file has it."""
        if self.contents:
            for node in self.meta.graph_def.node:
                if node.name in self.contents:
                    node.attr["value"].tensor.tensor_content = bytes(self.contents[node.name])
        return self.meta


def read_graphs(path: str, kind: FileKind) -> list[StoredGraph]:
    """The graphs of a file whose kind `sniff.identify` has told. Only a SavedModel has several."""
    try:
        with disk.os_errors(path):
            if kind is FileKind.EVENTS:
                return [_from_events(path)]
            limit = limits.TEXT_BYTES if kind.is_text else limits.MESSAGE_BYTES
            limits.check_size(f"this {kind.value}", os.path.getsize(path), limit)
            return _from_text(path, kind) if kind.is_text else _from_binary(path, kind)
    except limits.LimitError as error:
        raise ModelError(path, str(error), TOO_LARGE) from None
    except errors.OpError as error:
        raise ModelError(path, error.message, COPY_AGAIN) from None


def _from_text(path: str, kind: FileKind) -> list[StoredGraph]:
    from engine.formats.protobuf import text

    message = protos.SavedModel()
    target = message if kind is FileKind.TEXT_SAVED_MODEL else message.meta_graphs.add()
    try:
        with open(path, "rb") as file:
            text.parse(file.read(), target.graph_def if kind is FileKind.TEXT_GRAPH else target)
    except limits.LimitError:
        raise
    except ValueError as error:
        raise ModelError(path, str(error), "Get the file again, or mend it by hand.") from None
    return [StoredGraph(meta, {}) for meta in message.meta_graphs]


def _from_binary(path: str, kind: FileKind) -> list[StoredGraph]:
    data = np.fromfile(path, np.uint8).data
    try:
        if kind is not FileKind.SAVED_MODEL:
            return [_parse(data, kind)]
        return [_parse(part, FileKind.META_GRAPH) for part in _children(data, 2, [])]
    except (DecodeError, ValueError):
        raise ModelError(path, _damage(path, kind), COPY_AGAIN) from None


def _parse(data: memoryview, kind: FileKind) -> StoredGraph:
    meta = protos.MetaGraphDef()
    if kind is FileKind.GRAPH:
        return StoredGraph(meta, without_weights.parse_graph_def(meta.graph_def, data))
    contents: without_weights.Contents = {}
    others: list[memoryview] = []
    for graph in _children(data, 2, others):
        contents |= without_weights.parse_graph_def(meta.graph_def, graph)
    meta.MergeFromString(b"".join(others))
    return StoredGraph(meta, contents)


def _children(data: memoryview, number: int, others: list[memoryview]) -> Iterator[memoryview]:
    """The messages in one field. The other fields are added to `others`."""
    for field in wire.fields(data):
        if field.stop > len(data):
            raise ValueError("cut short")
        if (field.number, field.kind) == (number, wire.DELIMITED):
            yield data[field.start : field.stop]
        else:
            others.append(data[field.head : field.stop])


def _damage(path: str, kind: FileKind) -> str:
    data = np.fromfile(path, np.uint8).data  # Parsing has moved the first copy's bytes about.
    reached = 0
    with contextlib.suppress(ValueError):
        for field in wire.fields(data):
            reached = field.stop
    if reached > len(data):
        return (
            f"this {kind.value} is cut short: it has {len(data):,} bytes, "
            f"and its last part alone reaches {reached:,}"
        )
    if 0 < len(data) - reached < 8:  # It ends inside the tag and length of a part.
        return f"this {kind.value} is cut short, after {len(data):,} bytes"
    where = f" at byte {reached:,}" if reached < len(data) else ""
    return f"it starts as a {kind.value}, but is damaged{where}"


def _from_events(path: str) -> StoredGraph:
    """The last graph that was logged. A meta graph that follows a graph describes that one."""
    last, count, ending = None, 0, ""
    try:
        for record in records.read_records(path):
            event = protos.Event.FromString(record)
            count += 1
            if event.WhichOneof("what") in ("graph_def", "meta_graph_def"):
                last = event
    except records.TruncatedRecordError:
        ending = ", and is cut short"
    except DecodeError:
        pass
    if last is None:
        if count == 0 and ending:
            raise ModelError(path, "it is cut short in its first record", COPY_AGAIN)
        raise ModelError(
            path,
            f"it holds records (summaries or data), but no graph{ending}",
            "An event file has a graph if its FileWriter was given `sess.graph`.",
        )
    kind = FileKind.GRAPH if last.graph_def else FileKind.META_GRAPH
    try:
        return _parse(memoryview(bytearray(last.graph_def or last.meta_graph_def)), kind)
    except (DecodeError, ValueError):
        raise ModelError(path, "the graph in this event file is damaged", COPY_AGAIN) from None


def serialized(message: Message, as_text: bool) -> bytes:
    if as_text:
        from engine.formats.protobuf import text

        return text.render(message)
    return bytes(message.SerializeToString(deterministic=True))


def write_message(path: disk.PathLike, message: Message, as_text: bool) -> None:
    with disk.replacing(path) as file:
        file.write(serialized(message, as_text))
