"""TFRecord framing: each record is a length, its checksum, the data, and the data's checksum."""

from __future__ import annotations

import gzip
import io
import os
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any, Self

from engine.core import errors
from engine.formats import limits
from engine.formats.checksum import masked_crc
from engine.formats.disk import open_file

HEADER_BYTES = 12
_FOOTER_BYTES = 4
_CHUNK = 1 << 20
_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": 16 + zlib.MAX_WBITS}


class TruncatedRecordError(errors.DataLossError):
    """The file ends inside a record, as one does while it is being written."""


def frame(data: bytes) -> bytes:
    length = struct.pack("<Q", len(data))
    return b"".join(
        (length, struct.pack("<I", masked_crc(length)), data, struct.pack("<I", masked_crc(data)))
    )


def is_header(data: bytes) -> bool:
    """Whether `data` starts as a record does."""
    return data[8:HEADER_BYTES] == struct.pack("<I", masked_crc(data[:8]))


def read_stream(stream: IO[bytes]) -> Iterator[bytes]:
    """The records of an open file. Raises DataLossError at the first that is damaged or cut."""
    offset = 0
    while header := _read(stream, HEADER_BYTES, offset):
        if len(header) < HEADER_BYTES:
            raise TruncatedRecordError(message=f"truncated record at {offset}")
        length = int.from_bytes(header[:8], "little")
        if not is_header(header) or length > limits.MESSAGE_BYTES:
            raise errors.DataLossError(message=f"corrupted record at {offset}")
        data, footer = _read(stream, length, offset), _read(stream, _FOOTER_BYTES, offset)
        if len(footer) < _FOOTER_BYTES:
            raise TruncatedRecordError(message=f"truncated record at {offset}")
        if masked_crc(data) != int.from_bytes(footer, "little"):
            raise errors.DataLossError(message=f"corrupted record at {offset}")
        yield data
        offset += HEADER_BYTES + length + _FOOTER_BYTES


def _read(stream: IO[bytes], count: int, offset: int) -> bytes:
    try:
        return stream.read(count)
    except EOFError:
        raise TruncatedRecordError(message=f"truncated record at {offset}") from None
    except (zlib.error, gzip.BadGzipFile) as error:
        raise errors.DataLossError(message=f"cannot decompress at {offset}: {error}") from None


def read_records(path: str | os.PathLike[str], compression: str = "") -> Iterator[bytes]:
    """The records of a file. `compression` is "", "GZIP" or "ZLIB"."""
    _check_compression(compression)
    with open_file(path, "rb") as file:
        stream: Any = file
        if compression == "GZIP":
            stream = gzip.GzipFile(fileobj=file)
        elif compression == "ZLIB":
            stream = io.BufferedReader(_Inflating(file))
        yield from read_stream(stream)


def _check_compression(compression: str) -> None:
    if compression and compression not in _WINDOW_BITS:
        raise ValueError(f"Not a valid compression_type: {compression!r}")


class _Inflating(io.RawIOBase):
    """A zlib stream as a file, which the standard library offers only for gzip."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._inflater = zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_CHUNK)
            data = self._inflater.decompress(packed, len(buffer))
            if data or not packed:
                buffer[: len(data)] = data
                return len(data)
        return 0


class RecordWriter:
    """Appends records to a new file."""

    def __init__(self, path: str | os.PathLike[str], compression: str = "") -> None:
        _check_compression(compression)
        self._file = open_file(path, "wb")
        self._deflater = zlib.compressobj(wbits=_WINDOW_BITS[compression]) if compression else None

    def write(self, record: bytes) -> None:
        self._check_open()
        framed = frame(record)
        self._file.write(self._deflater.compress(framed) if self._deflater else framed)

    def flush(self) -> None:
        self._check_open()
        if self._deflater:
            self._file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH))
        self._file.flush()

    def close(self) -> None:
        if self._deflater and not self._file.closed:
            self._file.write(self._deflater.flush())
        self._file.close()

    def _check_open(self) -> None:
        if self._file.closed:
            raise errors.FailedPreconditionError(message="Writer is closed.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
