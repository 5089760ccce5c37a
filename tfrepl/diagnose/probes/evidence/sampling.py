"""Choose the runs to record, and hand each sample to the probes.

    @probe
    def squashed_logits(sample: Sample) -> Findings: ...

    @step_probe
    def dead_gradients(sample: Sample, objective: Objective) -> Findings: ...

An optimizer's steps 1, 2, 4, 8… are recorded, and so is the first run of a plan from each place in
the user's code. A `probe` sees all of them, and a `step_probe` only the former.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np

from engine.core import provenance
from engine.core.heap import collector_paused
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.diagnose.containment import contained
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence.lab import Lab
from tfrepl.diagnose.probes.evidence.sample import Sample
from tfrepl.diagnose.probes.evidence.training import Objective, Training
from tfrepl.diagnose.silent.registry import (
    Before,
    Findings,
    Look,
    PlanWatch,
    Rest,
    at_rest,
    before_run,
    kept,
)
from tfrepl.diagnose.variable_history import SessionWrites

_MAX_PLACES = 24  # For each graph.
_MAX_PLACES_OF_A_PLAN = 4
_MAX_OBJECTIVES = 8  # A program that makes an optimizer for each step has no end of them.
_SMALL_PLAN = 1000
_RUNS_WITH_PLACES = 2000  # After so many runs of a plan, it is no longer asked who makes them.

_PROBES: list[Callable[[Sample], Findings]] = []
_STEP_PROBES: list[Callable[[Sample, Objective], Findings]] = []


def probe(check: Callable[[Sample], Findings]) -> Callable[[Sample], Findings]:
    _PROBES.append(check)
    return check


def step_probe(check: Callable[[Sample, Objective], Findings]) -> Callable[..., Findings]:
    _STEP_PROBES.append(check)
    return check


class _Deferred:
    def __init__(self) -> None:
        self.diagnoses: list[tuple[SessionWrites, Diagnosis, Callable[[], bool]]] = []


def defer(sample: Sample, diagnosis: Diagnosis, unless: Callable[[], bool] = lambda: False) -> None:
    """Hold a finding back until the checks rest. A NaN may have told of its line by then."""
    kept(sample.graph, _Deferred).diagnoses.append((sample.watch.part, diagnosis, unless))


@at_rest
def deferred_findings(rest: Rest) -> Findings:
    for session, diagnosis, unless in kept(rest.graph, _Deferred).diagnoses:
        told = {each[:2] for each in session.non_finite.locations} if session.non_finite else set()
        if told.isdisjoint(each[:2] for each in diagnosis.locations[:2]) and not unless():
            yield diagnosis


class _Budget:
    def __init__(self) -> None:
        self.places = _MAX_PLACES
        self.objectives: set[Objective] = set()


@before_run
def record_samples(watch: PlanWatch, first: Run) -> Before | None:
    plan, effects = first.plan, watch.effects
    training, budget = Training.of(watch.graph), kept(watch.graph, _Budget)
    training.note_plan(first)
    if effects.sets_up or effects.saves:
        return None
    training.plans.append((effects, provenance.capture()))
    objectives = training.objectives_in(effects)
    # What has no weights is no model, and is recorded only if that costs next to nothing.
    is_small = not plan.loops and len(plan.steps) <= _SMALL_PLAN
    is_built = bool(effects.read or is_small) and any(op.origin for op in plan.needs)
    if not objectives and not is_built:
        return None
    budget.objectives.update(objectives[: max(_MAX_OBJECTIVES - len(budget.objectives), 0)])
    measured = [each for each in objectives if each in budget.objectives]
    places: set[object] = set()

    def is_new_place() -> bool:
        if effects.runs > _RUNS_WITH_PLACES or len(places) == _MAX_PLACES_OF_A_PLAN:
            return False
        place = provenance.call_key(provenance.capture())
        if place in places or not budget.places:
            return False
        places.add(place)
        budget.places -= 1
        return True

    def before(run: Run) -> Look | None:
        for each in objectives:
            each.steps += 1
            each.latest, each.site = run, each.site or provenance.capture()
        due = [each for each in measured if each.steps.bit_count() == 1]
        is_new = is_new_place()
        if not is_new and not due:
            return None
        sample = Sample(run, watch, is_first_here=is_new)
        run.see = sample.see
        return functools.partial(_examine, sample, due)

    return before


def _examine(sample: Sample, due: list[Objective], run: Run, values: list[Array]) -> Findings:
    sample.finish()
    if not sample.is_whole:
        return []  # The run was paused, or it had a timeout.
    try:
        with np.errstate(all="ignore"), collector_paused():
            return list(_findings(sample, due))
    finally:
        sample.release()


def _findings(sample: Sample, due: list[Objective]) -> Iterator[Diagnosis | None]:
    objectives = Training.of(sample.graph).objectives_in(sample.watch.effects)
    if objectives:
        Lab.of(sample).complete([loss for each in objectives for loss in each.losses])
    for objective in due:
        objective.readings.append(objective.read(sample))
    for check in _PROBES:
        with contained(f"probe {check.__name__}"):
            yield from check(sample)
    for objective in due:
        for step_check in _STEP_PROBES:
            with contained(f"probe {step_check.__name__}"):
                yield from step_check(sample, objective)
