# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.formats.protobuf.protos import (Event as Event, SessionLog as SessionLog,
    Summary as Summary, SummaryDescription as SummaryDescription,
    TaggedRunMetadata as TaggedRunMetadata)
from engine.library.summaries import (FileWriter as FileWriter, FileWriterCache as FileWriterCache,
    audio as audio, histogram as histogram, image as image, merge as merge, merge_all as merge_all,
    scalar as scalar, tensor_summary as tensor_summary, text as text)
__all__ = ["Event", "FileWriter", "FileWriterCache", "SessionLog", "Summary", "SummaryDescription",
    "TaggedRunMetadata", "audio", "histogram", "image", "merge", "merge_all", "scalar",
    "tensor_summary", "text"]
