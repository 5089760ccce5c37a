"""Looks inside a run that has just ended, by making it again op by op."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from engine.core.operation import Tensor
from engine.ops.support.stand_ins import Known
from engine.runtime.session import Run
from tfrepl.debugger.history import history
from tfrepl.debugger.stepping import Executed
from tfrepl.debugger.tracing import replayed, steps_of


def replay(run: Run | None, see: Callable[[Executed], object]) -> bool:
    """Show `see` every op of the run. False if the history does not allow that."""
    record = history.record_of(run) if run else None
    if run is None or record is None or not history.can_replay(record):
        return False
    with run.session.reopened(), replayed(record) as paused:
        for executed in steps_of(paused):
            see(executed)
    return True


def real_shapes(run: Run | None) -> dict[Tensor, tuple[int, ...]]:
    """The shape that each tensor had in the run, as far as it got."""
    found: dict[Tensor, tuple[int, ...]] = {}

    def see(executed: Executed) -> None:
        for tensor, value in zip(executed.op.inputs, executed.operands):
            if isinstance(value, np.ndarray | np.generic):
                found[tensor] = value.shape

    replay(run, see)
    return found


def real_operands(run: Run | None) -> dict[Tensor, Known]:
    """What each tensor was in the run, as far as it got. Only small values are kept."""
    found: dict[Tensor, Known] = {}

    def note(tensors: Iterable[Tensor], values: Iterable[object]) -> None:
        for tensor, value in zip(tensors, values):
            if isinstance(value, np.ndarray | np.generic):
                found[tensor] = Known(value.shape, np.array(value) if value.size <= 64 else None)

    def see(executed: Executed) -> None:
        note(executed.op.inputs, executed.operands)
        note(executed.op.outputs, executed.outputs)

    if run is not None:
        note(run.given, run.feeds)
    replay(run, see)
    return found
