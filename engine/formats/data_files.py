"""The files that input pipelines read: lines, fixed-length records, and names that match."""

from __future__ import annotations

import contextlib
import glob
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from typing import Any

from engine.core import errors
from engine.formats import disk

_COMPRESSIONS = ("", "GZIP", "ZLIB")


def check_compression(compression: str) -> str:
    if compression not in _COMPRESSIONS:
        raise errors.invalid(f"Not a valid compression_type: {compression!r}")
    return compression


@contextlib.contextmanager
def opened(path: str, compression: str = "") -> Iterator[Any]:
    """The file's content as a binary stream."""
    with disk.open_file(path, "rb") as file:
        try:
            if check_compression(compression) == "ZLIB":
                yield io.BytesIO(zlib.decompress(file.read()))
            else:
                yield gzip.GzipFile(fileobj=file) if compression else file
        except (zlib.error, gzip.BadGzipFile, EOFError) as error:
            raise errors.DataLossError(message=f"{path}; cannot decompress: {error}") from None


def content(path: str, compression: str = "") -> bytes:
    with opened(path, compression) as stream:
        return stream.read()  # type: ignore[no-any-return]


def lines(path: str, compression: str = "") -> Iterator[bytes]:
    with opened(path, compression) as stream:
        for line in stream:
            yield line.translate(None, b"\r\n")  # TensorFlow drops a CR wherever it stands.


def fixed_records(
    path: str, size: int, header: int, footer: int, hop: int = 0, compression: str = ""
) -> Iterator[bytes]:
    """Whole records, and last any bytes that are too few for one."""
    if size <= 0 or min(header, footer, hop) < 0:
        raise errors.invalid("record_bytes must be positive, and no other length negative")
    with opened(path, compression) as stream:
        stream.read(header)
        # The footer's length is always read ahead, since a stream does not say where it ends.
        window = stream.read(size + footer)
        step = hop or size
        while len(window) == size + footer:
            yield window[:size]
            window = (window + stream.read(step))[step:]
        if len(window) > footer:
            yield window[: len(window) - footer]


def matching(pattern: Any) -> list[str]:
    return sorted(glob.glob(os.fsdecode(pattern), include_hidden=True))
