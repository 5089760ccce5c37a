"""What `open_model` returns, and the account of its choices that is kept on the way."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.core.graph import Graph
    from engine.formats.checkpoints.reader import Checkpoint
    from engine.runtime.session import Session


@dataclass(frozen=True)
class Signature:
    """The names of the tensors behind each input and output key."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    method: str


@dataclass(frozen=True)
class Model:
    path: str
    format: str
    graph: Graph  # For a checkpoint alone: one variable for each saved tensor.
    session: Session  # With the weights restored.
    files: tuple[str, ...]
    real_paths: frozenset[str]  # Of all the files on the disk that belong to it, read or not.
    signatures: Mapping[str, Signature]
    signature: str | None  # The chosen one.
    tags: tuple[str, ...]
    checkpoint: Checkpoint | None
    notes: tuple[str, ...]  # What was found and chosen, and which flag chooses otherwise.
    warnings: tuple[str, ...]


@dataclass
class Report:
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The temporary folder of each archive that was unpacked, with the archive's own path.
    unpacked: dict[str, str] = field(default_factory=dict)

    def shown(self, text: str) -> str:
        """`text` with each unpacked file named by its archive: `model.zip/saved_model.pb`."""
        for folder, archive in reversed(self.unpacked.items()):
            text = text.replace(folder, archive)
        return text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
