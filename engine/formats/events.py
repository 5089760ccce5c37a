"""TensorBoard's event files: records that each hold an Event."""

from __future__ import annotations

import os
import platform
import time
from collections.abc import Iterator

from engine.formats import records
from engine.formats.disk import PathLike
from engine.formats.protobuf import protos
from engine.formats.protobuf.protos import Message


def summary_iterator(path: PathLike) -> Iterator[Message]:
    """The events of a file. A last record that is still being written ends it quietly."""
    try:
        for record in records.read_records(path):
            yield protos.Event.FromString(record)
    except records.TruncatedRecordError:
        return


class EventsWriter:
    """Writes events to a new file whose name starts with `file_prefix`.

    The methods have the names that they have in `pywrap_tensorflow`.
    """

    def __init__(self, file_prefix: PathLike | bytes, suffix: str = "") -> None:
        now = time.time()
        stem = f"{os.fsdecode(file_prefix)}.out.tfevents.{int(now):010d}.{platform.node()}"
        self.path = stem + suffix
        copies = 0
        while os.path.exists(self.path):  # Two writers in one second must not share a file.
            copies += 1
            self.path = f"{stem}.{copies}{suffix}"
        self._records = records.RecordWriter(self.path)
        self.WriteEvent(protos.Event(wall_time=now, file_version="brain.Event:2"))
        self.Flush()

    def FileName(self) -> bytes:
        return os.fsencode(self.path)

    def WriteEvent(self, event: Message) -> None:
        self._records.write(protos.adopt(event, protos.Event).SerializeToString())

    def Flush(self) -> None:
        self._records.flush()

    def Close(self) -> None:
        self._records.close()
