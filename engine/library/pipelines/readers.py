"""Readers, which turn a queue of file names into records, and the files that hold records."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.builders.base import Operand, add_op, apply
from engine.core.operation import Operation, Tensor
from engine.core.values import as_bytes
from engine.formats import records


class TFRecordCompressionType:
    NONE = 0
    ZLIB = 1
    GZIP = 2


_COMPRESSIONS = {None: "", 0: "", 1: "ZLIB", 2: "GZIP", "": "", "ZLIB": "ZLIB", "GZIP": "GZIP"}


class TFRecordOptions:
    """Only `compression_type` matters here: the rest tune zlib, and change no record."""

    def __init__(
        self,
        compression_type: int | str | None = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type = compression_type

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        kind = options.compression_type if isinstance(options, cls) else options
        if kind not in _COMPRESSIONS:
            raise ValueError(f'Not a valid compression_type: "{kind}"')
        return _COMPRESSIONS[kind]


class TFRecordWriter(records.RecordWriter):
    """Writes byte strings to a TFRecord file. Close it, or the last ones may be missing."""

    def __init__(self, path: Any, options: Any = None) -> None:
        super().__init__(os.fsdecode(path), TFRecordOptions.get_compression_type_string(options))

    def write(self, record: bytes | str) -> None:
        """Append one record of bytes, such as `example.SerializeToString()`."""
        super().write(as_bytes(record))

    def __del__(self) -> None:
        # Many scripts never close their writer.
        if hasattr(self, "_deflater"):
            self.close()


def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    compression = TFRecordOptions.get_compression_type_string(options)
    return records.read_records(os.fsdecode(path), compression)


def read_file(filename: Operand, name: str | None = None) -> Tensor:
    """Make a scalar string of a file's bytes, read anew in every run."""
    return apply("ReadFile", filename, name=name)


def write_file(filename: Operand, contents: Operand, name: str | None = None) -> Operation:
    return add_op("WriteFile", filename, contents, name=name)


def matching_files(pattern: Operand, name: str | None = None) -> Tensor:
    return apply("MatchingFiles", pattern, name=name)


class Record(NamedTuple):
    key: Tensor
    value: Tensor


class Records(NamedTuple):
    keys: Tensor
    values: Tensor


class ReaderBase:
    supports_serialize = False

    def __init__(self, reader_ref: Tensor) -> None:
        self.reader_ref = reader_ref

    def read(self, queue: Any, name: str | None = None) -> Record:
        """Make the scalar strings `(key, value)` of the next record in `queue`'s files."""
        handle = getattr(queue, "queue_ref", queue)
        return Record(*add_op("ReaderReadV2", self.reader_ref, handle, name=name).outputs)

    def read_up_to(self, queue: Any, num_records: Operand, name: str | None = None) -> Records:
        handle = getattr(queue, "queue_ref", queue)
        op = add_op("ReaderReadUpToV2", self.reader_ref, handle, num_records, name=name)
        return Records(*op.outputs)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return apply("ReaderNumRecordsProducedV2", self.reader_ref, name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return apply("ReaderNumWorkUnitsCompletedV2", self.reader_ref, name=name)

    def reset(self, name: str | None = None) -> Operation:
        return add_op("ReaderResetV2", self.reader_ref, name=name)


class WholeFileReader(ReaderBase):
    """A reader whose key is a file's name, and whose value is all of its bytes."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(apply("WholeFileReaderV2", name=name))


class IdentityReader(ReaderBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(apply("IdentityReaderV2", name=name))


class TextLineReader(ReaderBase):
    """A reader of lines without their endings, after `skip_header_lines` in each file."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(apply("TextLineReaderV2", skip_header_lines=skip_header_lines, name=name))


class FixedLengthRecordReader(ReaderBase):
    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        ref = apply(
            "FixedLengthRecordReaderV2",
            record_bytes=record_bytes,
            header_bytes=header_bytes,
            footer_bytes=footer_bytes,
            hop_bytes=hop_bytes,
            encoding=encoding,
            name=name,
        )
        super().__init__(ref)


class TFRecordReader(ReaderBase):
    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(apply("TFRecordReaderV2", compression_type=compression, name=name))
