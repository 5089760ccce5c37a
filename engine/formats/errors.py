"""The error for a file that cannot be opened as a model."""

from __future__ import annotations


class ModelError(ValueError):
    """Names the path, the cause and the next step. `str()` gives all three."""

    def __init__(self, path: str, cause: str, advice: str) -> None:
        super().__init__(path, cause, advice)
        self.path = path
        self.cause = cause
        self.advice = advice

    def __str__(self) -> str:
        return f"Cannot open {self.path}: {self.cause.rstrip('.')}. {self.advice}"


COPY_AGAIN = "Download or copy it again."
WHAT_OPENS = "Give a GraphDef, a MetaGraph, a checkpoint, a SavedModel or an event file."
TOO_LARGE = "The limits are there to keep a damaged file from exhausting this machine."
