"""The facts that the engine attaches to an exception, gathered in one typed value."""

from __future__ import annotations

from dataclasses import dataclass
from types import FrameType
from typing import Any

from engine.core.errors import OpError
from engine.core.faults import Fault, fault_of
from engine.core.operation import Operation
from engine.runtime.failures import Place, place_of
from engine.runtime.session import Run, run_of


@dataclass(frozen=True)
class Failure:
    """What is known of an exception. An ordinary Python error has only its frames."""

    run: Run | None = None  # The `Session.run` that it came out of.
    fault: Fault | None = None
    op: Operation | None = None  # The node that failed, which may be inside a function.
    operands: tuple[Any, ...] = ()  # The values that this node was given.
    place: Place | None = None  # Where the run's own plan had got to.
    frames: tuple[tuple[FrameType, int], ...] = ()  # Innermost first, each with its instruction.

    @classmethod
    def of(cls, error: BaseException | None) -> Failure:
        """Gather the facts of `error`. With None, there are none."""
        if error is None:
            return cls()
        frames = []
        entry = error.__traceback__
        while entry is not None:
            frames.append((entry.tb_frame, entry.tb_lasti))
            entry = entry.tb_next
        # A script may raise TensorFlow's errors itself, with anything for the op.
        op = error.op if isinstance(error, OpError) and isinstance(error.op, Operation) else None
        operands = tuple(error.operands) if isinstance(error, OpError) else ()
        return cls(run_of(error), fault_of(error), op, operands, place_of(error), (*frames[::-1],))
