"""Does a result depend on luck, or on how fetches are split between runs?"""

from __future__ import annotations

import numpy as np

from engine.core import provenance
from engine.core.operation import Operation, Tensor
from engine.core.provenance import Origin
from engine.core.values import Array
from engine.ops.support.shape_rules import source_of
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import needed_ops, op_of
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence.lab import Lab
from tfrepl.diagnose.probes.evidence.sample import Sample
from tfrepl.diagnose.probes.evidence.sampling import probe
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import warning
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, each_run, kept

_TURNS = 3  # One look at each part of a batch is only debugging.


def _race(context: Context, write: Operation, reader: Operation, seen: str) -> Diagnosis:
    return warning(
        "racing-fetches",
        f"this run has {context.ref(write)} and {context.ref(reader)} with no order between them",
        locations=[
            context.here("fetches both"),
            context.made(write, "writes"),
            context.made(reader, "reads"),
        ],
        explanation=[
            f"{seen} A list of fetches is not run from left to right, "
            "and in TensorFlow either may come first."
        ],
        fixes=[f"Run {context.ref(write)} in a separate run, or use `tf.control_dependencies`."],
        nodes=[write, reader],
    )


@each_run
def iterator_races(watch: PlanWatch, first: Run) -> Look | None:
    ops = first.plan.needs
    for start in (op for op in ops if op.type == "MakeIterator"):
        iterator = source_of(start.inputs[1])
        for read in (op for op in ops if op.type in op_kinds.ITERATOR_READS):
            if source_of(read.inputs[0]) is iterator and start not in needed_ops([read]):
                seen = "The batch may come from before the iterator is initialized, or from after."
                found = [_race(watch.context(first), start, read, seen)]
                return lambda run, values: found
    return None


@probe
def assignment_races(sample: Sample) -> Findings:
    """The run is made again with the assignment first. Steps and counters race harmlessly."""
    effects = sample.watch.effects
    if effects.trained or not sample.is_first_here:
        return
    asked = set(sample.fetched_ops())
    for variable, write in list(effects.assigned.items())[:8]:
        new = sample.value(write.inputs[1]) if write.type in op_kinds.ASSIGNS else None
        if write not in asked or new is None or variable in sample.upstream(write.inputs[1:]):
            continue
        readers = [t for t in sample.fetched if variable in sample.upstream([t])]
        readers = [t for t in readers if write not in needed_ops([t.op], sample.fed)]
        other = Lab.of(sample).compute(readers, variables={variable: new}) if readers else None
        for tensor, value in zip(readers, other or ()):
            old = sample.numbers(tensor)
            if old is not None and not np.array_equal(old, value, equal_nan=old.dtype.kind == "f"):
                seen = (
                    f"{sample.context.ref(tensor)} is {_brief(old)} if it is computed first, and "
                    f"{_brief(value)} if the assignment is."
                )
                yield _race(sample.context, write, tensor.op, seen)
                return


def _brief(value: Array) -> str:
    return f"{float(np.mean(value)):.4g}" + (" on average" if np.size(value) > 1 else "")


class _Reads:
    def __init__(self) -> None:
        # For each read of a pipeline: the parts that the last run used, and where that run was.
        self.latest: dict[Operation, tuple[frozenset[Tensor], Origin]] = {}
        self.turns: dict[Operation, int] = {}


@each_run
def batches_fetched_apart(watch: PlanWatch, first: Run) -> Look | None:
    plan, state = first.plan, kept(watch.graph, _Reads)
    reads = [op for op in plan.needs if op.type in op_kinds.BATCH_READS and len(op.outputs) > 1]
    if not reads:
        return None
    used = {t for op in plan.needs if op.type not in op_kinds.SHAPE_READERS for t in op.inputs}
    used.update(plan.fetches)
    parts = {op: frozenset(used.intersection(op.outputs)) for op in reads}
    is_part = any(len(parts[op]) < len(op.outputs) for op in reads)
    is_prediction = bool(watch.effects.read) and not watch.effects.trained

    def look(run: Run, values: list[Array]) -> Findings | None:
        for read, own in parts.items():
            others, origin = state.latest.get(read, (own, ()))
            state.latest[read] = own, provenance.capture() if is_part else ()
            if not own or not others or not own.isdisjoint(others):
                continue
            state.turns[read] = state.turns.get(read, 0) + (2 if is_prediction else 1)
            if state.turns[read] >= _TURNS:
                state.turns[read] = -(1 << 60)
                return [_fetched_apart(watch.context(run), run, read, origin)]
        return None

    return look


def _fetched_apart(context: Context, run: Run, read: Operation, earlier: Origin) -> Diagnosis:
    return warning(
        "mismatched-batch",
        f"the parts of a batch of {context.ref(read)} are fetched in separate runs",
        locations=[
            context.here(f"fetches {context.refs(map(op_of, run.wanted), 2)}"),
            *blame.ran_at(earlier, "fetches the other part")[:1],
            location_of_origin(read.origin, "gives a new batch in every run"),
        ],
        explanation=[
            "Each run takes the next batch, so the features and the labels are from different ones."
        ],
        fixes=["Fetch both in one run: `sess.run([features, labels])`."],
        nodes=[read],
    )
