"""Ops that read and write whole files, and the readers of queue-based pipelines."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import string
from engine.core.interrupts import interrupted_at_safe_points
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.state import Resource, State
from engine.core.values import Array, string_array
from engine.formats import data_files, disk, records
from engine.ops.declare import op
from engine.ops.inputs.cursors import Cursor
from engine.ops.inputs.queues import Queue
from engine.ops.inputs.tables import Table
from engine.ops.support import shape_rules
from engine.ops.support.handles import SHARING, handle_op, handle_shape, handle_to, held


def _of_scalars(op: Operation) -> Shape:
    for tensor in op.inputs:
        shape_rules.with_rank(tensor, 0)
    return ()


def _path(filename: Array) -> str:
    if filename.ndim:
        shape = shapes.as_brackets(filename.shape)
        raise errors.invalid(f"Input filename tensor must be scalar, but had shape: {shape}")
    return os.fsdecode(filename.item())


@op("ReadFile", "filename:string", "contents:string", shape=_of_scalars, effects=Effect.FILES)
def read_file(filename: Array) -> bytes:
    return data_files.content(_path(filename))


@op("WriteFile", "filename:string contents:string", "", shape=_of_scalars, effects=Effect.FILES)
def write_file(filename: Array, contents: Array) -> None:
    path = _path(filename)
    with disk.os_errors(path):
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    disk.write_file(path, contents.item())


@op(
    "MatchingFiles",
    "pattern:string",
    "filenames:string",
    shape=shape_rules.vector,
    effects=Effect.FILES,
)
def matching_files(pattern: Array) -> Array:
    return string_array(sorted(name for one in pattern.flat for name in data_files.matching(one)))


# Readers. Each kind is a function from a file's name, and the reader's attrs, to keyed records.

KeyedRecords = Iterator[tuple[str, bytes]]


def _whole_file(path: str, attrs: dict[str, Any]) -> KeyedRecords:
    yield path, data_files.content(path)


def _identity(path: str, attrs: dict[str, Any]) -> KeyedRecords:
    yield path, os.fsencode(path)


def _text_lines(path: str, attrs: dict[str, Any]) -> KeyedRecords:
    numbered = enumerate(data_files.lines(path), start=1)
    for number, line in itertools.islice(numbered, attrs["skip_header_lines"], None):
        yield f"{path}:{number}", line


def _fixed_records(path: str, attrs: dict[str, Any]) -> KeyedRecords:
    size, header, footer, hop = (attrs[f"{p}_bytes"] for p in ("record", "header", "footer", "hop"))
    found = data_files.fixed_records(path, size, header, footer, hop, attrs.get("encoding", ""))
    for number, record in enumerate(found):
        if len(record) == size:
            yield f"{path}:{number}", record


def _tf_records(path: str, attrs: dict[str, Any]) -> KeyedRecords:
    offset = 0
    for record in records.read_records(path, attrs["compression_type"]):
        yield f"{path}:{offset}", record
        offset += len(record) + records.HEADER_BYTES + 4


class Reader(Resource):
    is_input = True
    file: Cursor | None = None
    produced = 0
    completed = 0

    def __init__(self, state: State, op: Operation, parse: Callable[..., KeyedRecords]) -> None:
        super().__init__(state, op)
        self._parse = parse

    @interrupted_at_safe_points
    def read(self, queue: Queue, count: int) -> list[tuple[str, bytes]]:
        """Up to `count` records. A short result never waits for another file."""
        if queue.types != [string]:
            raise errors.invalid("A reader needs a queue of single strings.")
        found: list[tuple[str, bytes]] = []
        while len(found) < count and (self.file is not None or not found):
            if self.file is None:
                path = _path(queue.take(1)[0][0])
                self.set(file=Cursor(self.state, self._parse(path, self.op.attrs)))
            assert self.file is not None
            record = self.file.next()
            if record is None:
                self.set(file=None, completed=self.completed + 1)
            else:
                found.append(record)
        self.set(produced=self.produced + len(found))
        return found


def _declare_reader(name: str, parse: Callable[..., KeyedRecords], **attrs: Any) -> None:
    attrs.update(SHARING)

    @handle_op(
        name, "", "reader_handle:resource", attrs=attrs, shape=handle_shape, effects=Effect.READ
    )
    def make(*, op: Operation, state: State) -> Any:
        return handle_to(op, state, functools.partial(Reader, parse=parse))


_declare_reader("WholeFileReader", _whole_file)
_declare_reader("IdentityReader", _identity)
_declare_reader("TextLineReader", _text_lines, skip_header_lines=0)
_declare_reader("TFRecordReader", _tf_records, compression_type="")
_declare_reader(
    "FixedLengthRecordReader",
    _fixed_records,
    record_bytes=int,
    header_bytes=0,
    footer_bytes=0,
    hop_bytes=0,
    encoding="",
)

_READS = Effect.FILES | Effect.WRITE | Effect.BLOCKING
_READER, _QUEUE = "reader_handle:resource", "queue_handle:resource"


@handle_op(
    "ReaderRead",
    f"{_READER} {_QUEUE}",
    "key:string value:string",
    shape=shape_rules.scalar,
    effects=_READS,
)
def read(reader: Any, queue: Any) -> tuple[bytes, bytes]:
    [(key, value)] = held(reader, Reader).read(held(queue, Queue), 1)
    return os.fsencode(key), value


@handle_op(
    "ReaderReadUpTo",
    f"{_READER} {_QUEUE} num_records:int64",
    "keys:string values:string",
    shape=shape_rules.vector,
    effects=_READS,
)
def read_up_to(reader: Any, queue: Any, count: Array) -> tuple[Array, Array]:
    found = held(reader, Reader).read(held(queue, Queue), int(count))
    return string_array([key for key, _ in found]), string_array([value for _, value in found])


_counter = functools.partial(handle_op, shape=shape_rules.scalar, effects=Effect.READ)


@_counter("ReaderNumRecordsProduced", _READER, "records_produced:int64")
def records_produced(reader: Any) -> Array:
    return np.int64(held(reader, Reader).produced)


@_counter("ReaderNumWorkUnitsCompleted", _READER, "units_completed:int64")
def units_completed(reader: Any) -> Array:
    return np.int64(held(reader, Reader).completed)


@handle_op("ReaderReset", _READER, "", shape=None, effects=Effect.WRITE)
def reset(reader: Any) -> None:
    held(reader, Reader).set(file=None, produced=0, completed=0)


WHOLE_LINE, LINE_NUMBER = -2, -1


@handle_op(
    "InitializeTableFromTextFile",
    "table_handle:resource filename:string",
    "",
    attrs={"key_index": int, "value_index": int, "vocab_size": -1, "delimiter": "\t"},
    shape=None,
    effects=Effect.FILES | Effect.WRITE,
)
def initialize_table_from_text(
    handle: Any,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int = 0,
) -> None:
    table, path = held(handle, Table), _path(filename)
    lines = list(itertools.islice(data_files.lines(path), None if vocab_size < 0 else vocab_size))
    if len(lines) < vocab_size:
        raise errors.invalid(
            f"Invalid vocab_size in {path}: expected {vocab_size} but got {len(lines)}"
        )
    if b"" in lines:
        raise errors.invalid(f"Invalid content in {path}: line {lines.index(b'') + 1} is empty")

    def column(index: int, dtype: Any) -> Array:
        if index == LINE_NUMBER:
            return np.arange(offset, offset + len(lines), dtype=dtype.numpy)
        fields = lines
        try:
            if index != WHOLE_LINE:
                fields = [line.split(delimiter.encode())[index] for line in lines]
            return string_array(fields) if dtype is string else np.array(fields).astype(dtype.numpy)
        except IndexError:
            raise errors.invalid(
                f"Invalid number of columns in {path}: expected at least {index + 1}"
            ) from None
        except ValueError as error:
            raise errors.invalid(
                f"A field in {path} is not a valid {dtype.name}: {error}"
            ) from None

    table.load(column(key_index, table.key_dtype), column(value_index, table.value_dtype))
