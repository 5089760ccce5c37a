"""Do two optimizers play against each other as a GAN's should?

A verdict is a one-unit output that a loss reads. Each is set to a few values in turn, to find
which of them each loss likes best.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.core.operation import Operation, Tensor
from tfrepl.analysis import op_kinds
from tfrepl.diagnose.context import location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence import losses
from tfrepl.diagnose.probes.evidence.lab import Lab
from tfrepl.diagnose.probes.evidence.sample import Layer, Sample
from tfrepl.diagnose.probes.evidence.sampling import step_probe
from tfrepl.diagnose.probes.evidence.training import Objective
from tfrepl.diagnose.probes.operands import RANGES, share_outside
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import span, warning
from tfrepl.diagnose.silent.registry import Findings, kept
from tfrepl.source import frames, syntax

_TRIED = (-6.0, -1.0, 0.0, 1.0, 6.0)
_MAX_VERDICTS = 6


class _Wish(NamedTuple):
    """What one loss wants of one verdict."""

    objective: Objective
    head: Layer
    behind: frozenset[Operation]  # The trainable variables that it was computed with.
    best: float
    terms: list[Operation]  # The user's calls between the verdict and the loss.
    is_by_verdict_alone: bool  # Whether the loss has no other data, as a critic's has rewards.


class Game:
    """One for each graph."""

    def __init__(self) -> None:
        self.wishes: list[_Wish] = []
        self.is_adversarial = False


@step_probe
def players_disagree(sample: Sample, objective: Objective) -> Findings:
    if objective.steps != 1 or not objective.losses:
        return
    game, wishes = kept(sample.graph, Game), list(_wishes(sample, objective))
    earlier, game.wishes = game.wishes, game.wishes + wishes
    for real, fake in itertools.permutations(wishes, 2):
        game.is_adversarial |= real.head.weight is fake.head.weight and real.behind != fake.behind
        if _is_real_and_fake(real, fake):
            yield _alike(sample, real, fake, "real and generated examples")
            yield _out_of_reach(sample, real, fake)
        elif len(wishes) == 2:
            yield _two_judges(sample, real, fake)
    for ours, theirs in itertools.product(wishes, earlier):
        if (ours.head.weight, ours.behind) == (theirs.head.weight, theirs.behind):
            yield _between_players(sample, game, ours, theirs)
        for real, fake in ((ours, theirs), (theirs, ours)):
            is_alone = sum(each.objective is real.objective for each in game.wishes) == 1
            if _is_real_and_fake(real, fake) and is_alone and real.is_by_verdict_alone:
                yield _one_sided(sample, real, fake)


def _wishes(sample: Sample, objective: Objective) -> Iterator[_Wish]:
    tail = sample.tail(objective.losses)
    heads = [sample.layers[op] for op in tail if op in sample.layers]
    heads = [head for head in heads if sample.shape(head.output)[-1:] == (1,)]
    # A regression's output is compared with data, and is no verdict.
    compared = {
        sample.head(pair.prediction)
        for pair in losses.comparisons(sample, objective)
        if _varies(sample, pair.target)
    }
    for head in [each for each in heads if each not in compared][:_MAX_VERDICTS]:
        value = sample.numbers(head.output)
        if value is None or Lab.of(sample).is_in_loop(head.op):
            continue
        totals = [
            Lab.of(sample).total(objective.losses, {head.output: np.full_like(value, each)})
            for each in _TRIED
        ]
        known = [np.inf if each is None else each for each in totals]
        if None not in totals and max(known) - min(known) > 1e-3:
            after = sample.downstream([head.output])
            terms = [op for op in tail if op is not head.op and after.intersection(op.outputs)]
            behind = frozenset(sample.trainable.intersection(sample.upstream([head.output])))
            is_alone = sample.inputs_of(objective.losses[0]) == sample.inputs_of(head.output)
            best = _TRIED[int(np.argmin(known))]
            yield _Wish(objective, head, behind, best, _terms(terms), is_alone and len(heads) == 1)


def _varies(sample: Sample, target: Tensor) -> bool:
    value = sample.numbers(target)
    return value is None or bool(np.ptp(value.astype(float)) > 0.5)


def _terms(ops: list[Operation]) -> list[Operation]:
    """One op for each of the user's lines, those that say what is wanted first."""
    said = [op for op in ops if op.type not in op_kinds.TOTALS and op.type not in op_kinds.SQUASHES]
    lines: dict[object, Operation] = {}
    for op in [*said, *ops[:1]]:
        lines.setdefault(blame.call_key(op), op)
    return list(lines.values())[:2]


def _is_real_and_fake(real: _Wish, fake: _Wish) -> bool:
    is_judge = real.head.weight is fake.head.weight and real.head.weight in real.objective.weights
    return is_judge and real.behind < fake.behind


def _alike(sample: Sample, first: _Wish, second: _Wish, what: str) -> Diagnosis | None:
    if first.best != second.best:
        return None
    context, way = sample.context, "high" if first.best > 0 else "low"
    names = context.refs({each.objective.losses[0].op: None for each in (first, second)})
    suspects = [*second.terms, *first.terms]
    return warning(
        "no-contest",
        f"the verdict on {what} is pushed the same way by {names}",
        locations=[
            *(context.made(op, f"wants it {way}") for op in suspects),
            *(
                location_of_origin(each.objective.update.origin, "minimizes the loss")
                for each in (second, first)
            ),
        ],
        explanation=[
            f"The output of {context.ref(first.head.weight)} was set to values from "
            f"{_TRIED[0]:g} to {_TRIED[-1]:g}, and in both cases the loss was lowest at "
            f"{first.best:g}. A GAN learns only from the contest between the two."
        ],
        fixes=[
            "The discriminator's labels are 1 for real examples and 0 for generated ones. The "
            "generator's are 1 for generated ones. Check the signs too."
        ],
        nodes=suspects,
    )


def _two_judges(sample: Sample, real: _Wish, fake: _Wish) -> Diagnosis | None:
    """Whether real and generated examples each go to their own build of one discriminator."""
    ours, theirs = fake.head.weight, real.head.weight
    is_twin = ours is not theirs and blame.call_key(ours)[:1] == blame.call_key(theirs)[:1] != ()
    is_judged = theirs in real.objective.weights and real.best * fake.best < 0
    lines = [{blame.call_key(op)[:1] for op in each.behind} for each in (real, fake)]
    is_generated = len(fake.behind) > len(real.behind) and lines[0] <= lines[1]
    if not (is_twin and is_judged and is_generated and real.behind.isdisjoint(fake.behind)):
        return None
    context, builds = sample.context, frames.first_differing_call(theirs.origin, ours.origin)
    return warning(
        "unshared-weights",
        "real and generated examples are judged by separate copies of the discriminator",
        locations=[
            builds and syntax.location_of(builds[1], "this build made new variables"),
            *blame.apart(*map(blame.scopes_around, (ours, theirs)))[0][:2],
            context.made(ours, "sees only generated examples"),
            *blame.scopes_around(ours)[-1:],
        ],
        explanation=[
            f"`{theirs.name}` only has to say yes and `{ours.name}` no, so neither learns to "
            "tell them apart."
        ],
        fixes=["Build the second copy in the same variable scope, with `reuse=True`."],
        nodes=[ours, theirs],
    )


def _one_sided(sample: Sample, real: _Wish, fake: _Wish) -> Diagnosis | None:
    if fake.head.weight in fake.objective.weights:
        return None
    context, loss = sample.context, real.objective.losses[0]
    return warning(
        "no-contest",
        f"{context.ref(loss)} trains the discriminator on real examples only",
        locations=[
            context.made(loss, "has no term for generated examples"),
            *blame.arguments_of(context, real.objective.update),
            *map(context.made, real.terms),
        ],
        explanation=[f"{context.ref(fake.objective.losses[0])} relies on its verdict on them."],
        fixes=["Add the term that wants a low verdict on generated examples."],
        nodes=[loss.op],
    )


def _between_players(sample: Sample, game: Game, ours: _Wish, theirs: _Wish) -> Diagnosis | None:
    def real_of(fake: _Wish) -> _Wish | None:
        own = (each for each in game.wishes if each.objective is fake.objective)
        return next((each for each in own if _is_real_and_fake(each, fake)), None)

    judge, maker = (ours, theirs) if real_of(ours) else (theirs, ours)
    real = real_of(judge)
    if real is None or real_of(maker) or real.best == judge.best:
        return None
    if judge.best == maker.best:
        return _alike(sample, judge, maker, "generated examples")
    # The judge's own variables are those behind its verdict on real examples.
    makers = judge.behind - real.behind
    strays = [
        (maker, [each for each in maker.objective.weights if each in real.behind]),
        (judge, [each for each in judge.objective.weights if each in makers]),
    ]
    # An embedding of the condition may serve both players.
    strays = [
        (wish, own) for wish, own in strays if own and (wish is judge or real.head.weight in own)
    ]
    if not strays:
        return None
    context, (wish, variables) = sample.context, strays[0]
    return warning(
        "opposing-optimizers",
        f"the optimizer of {context.ref(wish.objective.losses[0])} also trains its opponent's "
        f"variables, {context.refs(variables, 3)}",
        locations=[
            *(
                location_of_origin(each.objective.update.origin, "trains the other player")
                for each, _ in strays
            ),
            *blame.arguments_of(context, wish.objective.update, "var_list"),
        ],
        explanation=[
            f"{context.ref(judge.objective.losses[0])} and "
            f"{context.ref(maker.objective.losses[0])} "
            "want opposite verdicts on generated examples. Each step undoes the other player's."
        ],
        fixes=["Give each optimizer a `var_list` with its own player's variables only."],
        nodes=[wish.objective.update, *variables],
    )


def _out_of_reach(sample: Sample, real: _Wish, fake: _Wish) -> Diagnosis | None:
    """Whether the generator's last activation can give what real examples hold."""
    theirs = sample.upstream([fake.head.output])
    made = [
        op for op in theirs if op in sample.layers and sample.layers[op].weight not in real.behind
    ]
    last = max(made, key=lambda op: op.index, default=None)
    after = sample.downstream(last.outputs) if last else set()
    firsts = [op for op in theirs if op in sample.layers and sample.layers[op].input in after]
    given = sample.inputs_of(real.head.output)[:1]
    if not firsts or not given:
        return None
    output = sample.source(sample.layers[min(firsts, key=lambda op: op.index)].input)
    entries = [layer for layer in sample.layers.values() if layer.input not in sample.learned]
    entry = next((each for each in entries if each.weight in real.behind), None)
    data = sample.source(entry.input) if entry else given[0]
    values = sample.numbers(data)
    if (
        output.op.type not in RANGES
        or values is None
        or np.size(sample.value(output)) != values.size
    ):
        return None
    low, high = RANGES[output.op.type]
    if share_outside(values, low, high) <= 0.05:
        return None
    context = sample.context
    return warning(
        "unreachable-targets",
        f"the generator ends in a {output.op.type.lower()}, but real examples are {span(values)}",
        locations=[*blame.made(context, output), *blame.behind(context, data)],
        explanation=["The discriminator can tell them apart by their range alone."],
        fixes=["Scale the data to the range of the generator's last activation."],
        nodes=[output.op, data.op],
    )
