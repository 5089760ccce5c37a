"""Follows a NaN, an Inf or a zero back to the op that first made it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from engine.core import errors
from engine.core.interrupts import Hold
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.ops.support.shape_rules import source_of
from tfrepl.debugger.breakpoints import computes, has_nan, is_non_finite, repeating
from tfrepl.debugger.history import RunRecord, history
from tfrepl.debugger.stepping import Executed, PausedRun

Test = Callable[[Any], bool]


def is_all_zero(value: Any) -> bool:
    is_array = isinstance(value, (np.ndarray, np.generic))
    return is_array and value.dtype.kind in "fc" and bool(value.size) and not np.any(value)


class Link(NamedTuple):
    """One op on the way from a bad value back to its cause."""

    op: Operation
    cause: Link | None  # None at the origin,
    executed: Executed | None  # which has its values, unless it is a feed or a variable.

    def chain(self) -> list[Link]:
        """From the origin to here."""
        links = [self]
        while (cause := links[-1].cause) is not None:
            links.append(cause)
        return links[::-1]


class Tracer:
    """Watches ops run, and remembers where each bad value came from.

    Values are followed by identity, which survives loops, branches and function calls.
    """

    def __init__(self, is_bad: Test = is_non_finite) -> None:
        self._is_bad = is_bad
        self._links: dict[int, tuple[Any, Link]] = {}
        self._stored: dict[Operation, Link] = {}  # By the TensorArray, queue or variable.
        self.first: Link | None = None

    def watch(self, steps: Iterable[Executed]) -> Tracer:
        for executed in steps:
            self.see(executed)
        return self

    def link_of(self, value: Any) -> Link | None:
        return self._links.get(id(value), (None, None))[1]

    def written_to(self, resource: Operation) -> Link | None:
        """The first op that put a bad value into a variable, a queue or a TensorArray."""
        return self._stored.get(resource)

    def see(self, executed: Executed) -> None:
        op = executed.op
        writes = Effect.WRITE in op.definition.effects and bool(op.inputs)
        bad = [value for value in executed.outputs if self._is_bad(value)]
        if not computes(op):
            for value in bad:
                if self.link_of(value):
                    continue
                if not op.inputs:
                    self._note(value, Link(op, None, None))
                elif op.outputs and (written := self._stored.get(_holder(op.outputs[0]))):
                    self._note(value, written)  # A write may copy, which ends the identity.
            return
        if not bad and not writes:
            return
        cause = self._cause(executed, has_nan if any(map(has_nan, bad)) else self._is_bad)
        if not bad and cause is None:
            return
        # Operands are kept only where something began: the trouble itself, or a NaN from an Inf.
        begins = cause is None or (
            any(map(has_nan, bad)) and not any(map(has_nan, executed.operands))
        )
        link = Link(op, cause, executed if begins else None)
        if writes:
            self._stored.setdefault(source_of(op.inputs[0]), link)
        for value in bad:
            self._note(value, link)

    def _cause(self, executed: Executed, worst: Test) -> Link | None:
        """The operand to blame: one as bad as the result if there is one, and else any bad one."""
        op = executed.op
        operands = list(zip(op.inputs, executed.operands))
        for test in (worst, self._is_bad):
            suspects = [(tensor, value) for tensor, value in operands if test(value)]
            for tensor, value in suspects:
                if link := self.link_of(value) or self._stored.get(_holder(tensor)):
                    return link
            if suspects:
                return Link(_holder(suspects[0][0]), None, None)
        if op.inputs and op.definition.effects & (Effect.READ | Effect.WRITE):
            return self._stored.get(source_of(op.inputs[0]))
        return None

    def _note(self, value: Any, link: Link) -> None:
        self.first = self.first or link
        self._links[id(value)] = (value, link)  # Holding the value keeps its id from being reused.


def _holder(tensor: Tensor) -> Operation:
    """The placeholder, constant or variable behind a value that no op of the run computed."""
    op = source_of(tensor)
    return source_of(op.inputs[0]) if op.type == "ReadVariableOp" else op


def steps_of(paused: PausedRun) -> Iterator[Executed]:
    """Run to the end, or up to an op that fails, yielding every op."""
    with contextlib.suppress(errors.OpError):
        while not paused.finished:
            yield paused.execute()


@contextlib.contextmanager
def replayed(record: RunRecord) -> Iterator[PausedRun]:
    """A session's latest run, paused at its start. Afterwards the session is as it was before.

    External ops are not called again. `history.can_replay` must hold.
    """
    assert record.run is not None
    state = record.run.session.state
    with state.lock:
        run = history.rewind(record)
        paused = PausedRun(run, repeating(record.repairs))
        try:
            yield paused
        finally:
            with Hold():
                for _ in steps_of(paused):
                    pass
                paused.forget_steps()
                history.close(record)
