"""What a trial may spend, and how it ended."""

from __future__ import annotations

import enum
import os
from dataclasses import dataclass, field
from typing import Any


def _half_of_memory() -> int:
    if not hasattr(os, "sysconf"):
        return 4 << 30
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


@dataclass(frozen=True)
class Limits:
    """`seconds` are CPU time, and `memory_bytes` come on top of what the parent holds."""

    seconds: float = 60.0
    memory_bytes: int = field(default_factory=_half_of_memory)

    @property
    def wall_seconds(self) -> float:
        """When a trial that only waits is ended. Loose, since the machine may be busy."""
        return 5 * self.seconds + 2


class Ending(enum.StrEnum):
    FINISHED = "finished"
    TIMED_OUT = "timed out"
    OUT_OF_MEMORY = "out of memory"
    CRASHED = "crashed"  # The job raised, or its process died.
    REFUSED = "refused"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Outcome:
    """The result of a trial."""

    ending: Ending
    value: Any = None  # What the job returned, or gave to `finish`.
    posted: tuple[Any, ...] = ()
    reason: str = ""  # Why it did not finish, as a clause: "it starts a process (`ls`) at a.py:3".
    output: str = ""  # The end of stdout and stderr together.
    seconds: float = 0.0  # CPU time.
