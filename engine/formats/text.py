"""Messages in protobuf's text format."""

from __future__ import annotations

from typing import Any

from google.protobuf import empty_pb2, text_format

from engine.formats import limits, protos
from engine.formats.protos import Message


class _AnyTypes:
    """Stands in for a descriptor pool, so that an Any of a type that we lack is read as empty."""

    def FindMessageTypeByName(self, name: str) -> Any:
        found = getattr(protos, name.removeprefix("tensorflow."), None)
        known: Any = found if isinstance(found, type) else empty_pb2.Empty
        return known.DESCRIPTOR


def parse(data: bytes, message: Message) -> None:
    """Fill `message`, skipping the fields that we do not know. A ValueError names the line."""
    text = data.decode("utf-8-sig", "replace")
    try:
        text_format.Merge(text, message, allow_unknown_field=True, descriptor_pool=_AnyTypes())  # type: ignore[arg-type]
    except RecursionError:
        raise limits.LimitError("its messages are nested too deeply") from None
    except (text_format.ParseError, ValueError, IndexError) as error:
        raise ValueError(_complaint(error, text)) from None


def _complaint(error: Exception, text: str) -> str:
    last = text.rstrip().count("\n") + 1
    line = error.GetLine() if isinstance(error, text_format.ParseError) else None
    # The library's message starts with the position and a copy of the line, which may be huge.
    reason = str(error).rpartition("': ")[2].rpartition(" : ")[2][:200]
    if line is None:
        return f"its text cannot be read: {reason}"
    if line >= last and text.count("{") > text.count("}"):
        return f"the text is cut short: it ends at line {last}, inside an unfinished block"
    return f"line {line} cannot be read: {reason}"


def render(message: Message) -> bytes:
    return text_format.MessageToString(message, descriptor_pool=protos.POOL).encode()
