"""What the shell and `tfrepl run` tell each other about the script."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from engine.core.values import Array
from tfrepl.debugger.kept_weights import WeightHolders


class Phase(enum.Enum):
    READY = enum.auto()
    RUNNING = enum.auto()
    ENDED = enum.auto()


@dataclass
class Restart:
    """A request to run the script again, with these values for its variables."""

    weights: dict[str, Array] | None = None


@dataclass
class Script:
    name: str
    phase: Phase = Phase.READY
    holders: WeightHolders = field(default_factory=WeightHolders)
    restart: Restart | None = None
    leaving: SystemExit | None = None  # The user has quit, or a line of a batch has failed.
    is_attended: bool = True  # Until the input ends.
    is_given_up: bool = False  # The input ended after `abort`, so the script ends too.
