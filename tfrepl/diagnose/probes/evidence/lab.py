"""Experiments on a sample, in a state of their own, so that the user's session is never touched."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from engine.core import dtypes, errors, op_types
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.core.state import Draws
from engine.core.values import Array
from engine.runtime.executor import Executor
from engine.runtime.plan import Plan, Step, StepKind
from engine.runtime.stepper import See
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import reach
from tfrepl.diagnose.probes.evidence.sample import Sample


class Lab:
    """Only what depends on a change is computed again. Random ops draw what they drew before."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._executor = Executor(sample.graph)
        self._executor.state.muted = True
        self._executor.state.guards.append(_refuse)
        self._plans: dict[object, Plan | None] = {}
        self._in_loops = _ops_in_loops(sample.run.plan)

    @staticmethod
    def of(sample: Sample) -> Lab:
        if Lab not in sample.stores:
            sample.stores[Lab] = Lab(sample)
        lab: Lab = sample.stores[Lab]
        return lab

    def is_in_loop(self, op: Operation) -> bool:
        return op in self._in_loops

    def compute(
        self,
        fetches: Sequence[Tensor],
        tensors: Mapping[Tensor, Array] | None = None,
        variables: Mapping[Operation, Array] | None = None,
        see: See | None = None,
    ) -> list[Array] | None:
        """The fetches, had these tensors and variables held these values. None if that fails."""
        sample, state = self._sample, self._executor.state
        tensors, variables = tensors or {}, variables or {}
        key = tuple(fetches), tuple(tensors), tuple(variables)
        try:
            if key not in self._plans:
                self._plans[key] = self._plan(*key)
            if (plan := self._plans[key]) is None:
                return None
            for variable, value in {**sample.before, **variables}.items():
                state.variable(variable).value = value
            state.thread.draws = Draws(sample.draws.entropy)
            state.thread.draws.counters = dict(sample.draws.counters)
            feeds = [tensors[t] if t in tensors else sample.value(t) for t in plan.fed]
            return self._executor.run_seen(plan, feeds, see or _ignore)
        except errors.OpError:
            return None

    def complete(self, losses: Sequence[Tensor]) -> None:
        """Add the losses to the sample. A step needs their gradients, and not their values."""
        missing = tuple(loss for loss in losses if loss not in self._sample.shapes)
        if missing and self.compute(missing, see=self._sample.see) is not None:
            plan = self._plans[missing, (), ()]
            assert plan is not None
            self._sample.take_in(plan)
            self._in_loops |= _ops_in_loops(plan)

    def total(
        self,
        losses: Sequence[Tensor],
        tensors: Mapping[Tensor, Array] | None = None,
        variables: Mapping[Operation, Array] | None = None,
    ) -> float | None:
        """The sum of the losses after a change, if it is a number."""
        values = self.compute(losses, tensors, variables)
        with np.errstate(all="ignore"):
            total = sum(float(np.sum(value, dtype=np.float64)) for value in values or [np.nan])
        return total if np.isfinite(total) else None

    def _plan(
        self, fetches: Sequence[Tensor], changed: Sequence[Tensor], variables: Collection[Operation]
    ) -> Plan | None:
        sample = self._sample
        starts = [*changed, *(variable.outputs[0] for variable in variables)]
        moved = sample.downstream(starts) if starts else set()
        fed = dict.fromkeys(changed)

        def computed(tensors: Sequence[Tensor]) -> list[Operation]:
            for tensor in tensors:
                is_fixed = tensor not in moved or sample.is_outside(tensor.op)
                if tensor in sample.fed or (is_fixed and self._can_stand_in(tensor)):
                    fed[tensor] = None
            return [tensor.op for tensor in tensors if tensor not in fed]

        def needs(op: Operation) -> list[Operation]:
            return computed(op.inputs) + [e for e in op.control_inputs if not self._is_aside(e)]

        needed = set(reach(computed(fetches), needs))
        if any(map(sample.is_outside, needed)):
            return None
        skipped = {each for op in needed for each in op.control_inputs} - needed
        return Plan(self._executor.state, fetches, [], list(fed), skipped)

    def _can_stand_in(self, tensor: Tensor) -> bool:
        """Whether feeding the recorded value does all that computing it would."""
        op, value = tensor.op, self._sample.value(tensor)
        if value is None or op.type == "Const" or op.flow is not None or op in self._in_loops:
            return False
        if tensor.dtype.is_ref or tensor.dtype in (dtypes.resource, dtypes.variant):
            return False
        if op.type in op_types.SWITCH or op.type in op_types.ENTER:
            return False
        # A TensorArray's flow is a scalar that stands for the writes before it.
        return bool(np.ndim(value)) or op.type not in op_kinds.CARRIES

    def _is_aside(self, op: Operation) -> bool:
        """Whether an op is waited for only for what it does, which has been done."""
        is_for_effect = op.type == "NoOp" or op.definition.effects is not Effect.PURE
        return is_for_effect and op.type not in op_kinds.SCRATCH and op not in self._in_loops


def _ops_in_loops(plan: Plan) -> set[Operation]:
    inside, depth = set(), 0
    for step in plan.steps if plan.loops else ():
        depth += (step.kind is StepKind.LOOP_START) - (step.kind is StepKind.LOOP_END)
        if depth and step.outputs:
            inside.add(step.op)
    return inside


def _refuse(op: Operation, operands: Sequence[Any]) -> None:
    """Stop an op inside a function from calling Python or touching a file."""
    if op.definition.effects & (Effect.PYTHON | Effect.FILES):
        raise errors.PermissionDeniedError(None, op, "An experiment stays inside its session.")


def _ignore(step: Step, slots: list[Any]) -> None:
    pass
