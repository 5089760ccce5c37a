"""Does a step help? The loss is computed again on the step's own batch, with the new weights."""

from __future__ import annotations

import math

import numpy as np

from engine.core.keys import GraphKeys
from tfrepl.analysis import op_kinds
from tfrepl.diagnose import origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence import losses
from tfrepl.diagnose.probes.evidence.lab import Lab
from tfrepl.diagnose.probes.evidence.losses import Kind, Term
from tfrepl.diagnose.probes.evidence.sample import Sample
from tfrepl.diagnose.probes.evidence.sampling import defer, step_probe
from tfrepl.diagnose.probes.evidence.training import Objective, Reading, Training
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import warning
from tfrepl.diagnose.silent.registry import Findings, Rest, at_rest
from tfrepl.diagnose.wording import shape_of

_UPHILL_STEPS = 3  # So many measured steps in a row must go the wrong way.
_BLOWN_UP = 5.0  # How many times its first value a loss must reach.
_RECOVERED = 0.75  # Of its first value.
_NOTHING = 1e-6  # A relative change that is hardly more than rounding.
_COLLAPSED = 1e-3
_LEVEL = 1e-3  # A step that changes the loss by a smaller share of it hardly helps.
_SWAMPS = 300.0  # How many times one size must be another to leave it no say.


@step_probe
def loss_has_a_floor(sample: Sample, objective: Objective) -> Findings:
    if objective.steps != 1:
        return
    terms = losses.terms(sample, objective)
    for term in sorted(terms, key=lambda each: each.sign):
        if (why := _falls_for_ever(sample, objective, term, terms)) and _is_own(
            sample, objective, term
        ):
            yield _unbounded(sample, objective, term, why)
            return


@step_probe
def errors_do_not_cancel(sample: Sample, objective: Objective) -> Findings:
    for pair in losses.comparisons(sample, objective) if objective.steps == 1 else ():
        readers = sample.readers(pair.op.outputs[0])
        readers = [op for op in readers if op.type not in op_kinds.SHAPE_READERS]
        if pair.op.type != "Sub" or len(readers) != 1 or readers[0].type not in ("Sum", "Mean"):
            continue
        total = readers[0].outputs[0]
        is_squared = any(
            op.type in op_kinds.MAGNITUDES or op.type == "Pow" for op in sample.readers(total)
        )
        if is_squared and np.prod(sample.shape(total)) == 1 < np.prod(sample.shape(pair.target)):
            yield warning(
                "errors-cancel",
                "the loss adds up the errors before it squares them",
                locations=[sample.context.made(readers[0]), sample.context.made(pair.op)],
                explanation=["Errors of opposite signs cancel, so only the mean has to be right."],
                fixes=["Square each error, then take the mean."],
                nodes=[readers[0], pair.op],
            )


def _is_own(sample: Sample, objective: Objective, term: Term) -> bool:
    """Whether a term is no move in a game, where one player raises what another lowers."""
    head = sample.head(term.tensor)
    if head is not None and head.weight not in objective.weights:
        return False
    others = sample.trainable.intersection(sample.upstream([term.tensor])) - set(objective.weights)
    return not others or len(sample.graph.get_collection(GraphKeys.TRAIN_OP)) < 2


def _falls_for_ever(sample: Sample, objective: Objective, term: Term, terms: list[Term]) -> str:
    """What is wrong with a term, if the optimizer can drive it down without end."""
    op = term.tensor.op
    pairs = losses.comparisons(sample, objective)
    if op.type == "Sub" and any(each.op is op for each in pairs):
        return "is a plain difference, neither squared nor made positive"
    if term.sign > 0:
        if op.type == "LogSoftmax" or (
            op.type == "Log" and losses.is_probability(sample, op.inputs[0])
        ):
            return "is the log of a probability, and is added"
        exponents = [each.tensor.op.inputs[0] for each in terms if each.tensor.op.type == "Exp"]
        on_path = {term.tensor, *(each.outputs[0] for each in term.path)}
        is_plain = (
            len(terms) > 2 and term.tensor.op.type != "Exp" and sample.head(term.tensor) is not None
        )
        return "is added beside its own `exp`" if is_plain and on_path & set(exponents) else ""
    if losses.is_cross_entropy(op):
        is_error = any(origins.same_call(each.op, op) for each in pairs)
        return "is an error, and is subtracted" if is_error else ""
    is_square = op.type == "Pow" and sample.scalar(op.inputs[1]) == 2
    if op.type in op_kinds.MAGNITUDES or is_square:
        inner = sample.source(op.inputs[0]).op
        between = op if op.type == "SquaredDifference" else inner
        # A spread, a distance between two outputs or a density may well be subtracted.
        is_relation = len(between.inputs) == 2 and set(between.inputs) <= sample.learned
        if is_relation and between.type not in op_kinds.SUMS and between not in sample.layers:
            return ""
        return "" if inner.type in op_kinds.REDUCTIONS else "is never negative, and is subtracted"
    return ""


def _unbounded(sample: Sample, objective: Objective, term: Term, why: str) -> Diagnosis:
    context, reading = sample.context, objective.readings[-1]
    # The sign is wrong at a minus that is there, or at a sum where one is missing.
    joins = [op for op in reversed(term.path) if op.type not in op_kinds.RESHAPES]
    suspects = [*term.turns[::-1], *joins, term.tensor.op]
    calls = {blame.call_key(op): op for op in reversed(suspects)}
    ordered = sorted(calls.values(), key=suspects.index)
    return warning(
        "unbounded-loss",
        f"the loss {context.ref(objective.losses[0])} falls as the model gets worse: "
        f"{context.ref(term.tensor)} {why}",
        locations=[
            *(context.made(op, "turns its sign" if op in term.turns else "") for op in ordered[:4]),
            location_of_origin(objective.update.origin, "minimizes it"),
        ],
        explanation=[
            "It has no lowest value, so the optimizer can go on lowering it for ever.",
            _on_own_batch(reading),
        ],
        fixes=["Make it an error that is smallest for a right answer. Check each minus sign."],
        nodes=[*ordered, objective.losses[0].op],
    )


def _on_own_batch(reading: Reading) -> str:
    if reading.loss is None or reading.loss_after is None:
        return ""
    return (
        f"Step {reading.step} took the loss on its own batch from {reading.loss:.4g} to "
        f"{reading.loss_after:.4g}."
    )


def _is_an_error(sample: Sample, objective: Objective) -> bool:
    """Whether the loss is one that is plainly meant to fall, from wherever it starts."""
    terms = losses.terms(sample, objective)
    is_supervised = bool(losses.comparisons(sample, objective)) or len(terms) == 1
    return is_supervised and bool(terms) and all(_is_own(sample, objective, e) for e in terms)


@step_probe
def steps_go_downhill(sample: Sample, objective: Objective) -> Findings:
    readings = list(objective.readings)
    if len(readings) != _UPHILL_STEPS or not all(map(_rose, readings)):
        return
    if not losses.comparisons(sample, objective) or not _is_an_error(sample, objective):
        return
    if any("_gradient_op_type" in op.attrs for op in sample.ops):
        return  # A gradient may be reversed on purpose.

    def loss_at(share: float) -> float | None:
        moved = {
            weight: old + (share * (sample.after[weight] - old)).astype(old.dtype)
            for weight in objective.weights
            if (old := sample.before[weight]) is not None
        }
        return Lab.of(sample).total(objective.losses, variables=moved)

    # A step that only overshoots starts out downhill.
    forwards, backwards, now = loss_at(0.05), loss_at(-0.05), readings[-1].loss
    if forwards is None or backwards is None or now is None or not backwards < now < forwards:
        return
    context = sample.context
    yield warning(
        "harmful-step",
        f"each training step raises {context.ref(objective.losses[0])}",
        locations=[*objective.rate_lines(context), *_changed_gradients(sample, objective)],
        explanation=[
            _on_own_batch(readings[-1]),
            "A small part of the step raises it too, and the opposite step lowers it.",
        ],
        fixes=["Check the sign of the learning rate, and what is done to the gradients."],
        nodes=[objective.update],
    )


def _changed_gradients(sample: Sample, objective: Objective) -> list[blame.Place]:
    gradient = objective.gradient_of(next(iter(objective.weights)))
    is_users = gradient is not None and not origins.same_call(gradient.op, objective.update)
    return blame.made(sample.context, gradient, "the gradient")[:1] if is_users else []


def _rose(reading: Reading) -> bool:
    before, after = reading.loss, reading.loss_after
    return before is not None and after is not None and after > before + _NOTHING * abs(before)


@step_probe
def first_step_stays_finite(sample: Sample, objective: Objective) -> Findings:
    reading = objective.readings[-1]
    is_ruined = reading.loss is not None and reading.loss_after is None
    is_whole = len(reading.weights) == len(objective.weights)
    is_finite = all(math.isfinite(each.update) for each in reading.weights.values())
    if objective.steps == 1 and is_ruined and is_whole and is_finite and _replaces_weights(reading):
        after = {weight: sample.after[weight] for weight in objective.weights}
        if Lab.of(sample).compute(objective.losses, variables=after) is not None:
            found = warning(
                "harmful-step",
                "the first step is larger than the weights, and makes the loss NaN or Inf",
                locations=objective.rate_lines(sample.context),
                explanation=[f"Before it, the loss on the same batch was {reading.loss:.4g}."],
                fixes=["Lower the learning rate, by a factor of 10 at a time."],
                nodes=[objective.update],
            )
            defer(sample, found)
    return ()


@step_probe
def steps_stay_in_bounds(sample: Sample, objective: Objective) -> Findings:
    """A first step may overshoot a little, and a loss that has become small may jump."""
    readings = [each for each in objective.readings if each.loss and each.loss_after is not None]
    values = [each.loss or 0.0 for each in readings]
    if not 2 <= objective.steps <= 32 or len(values) < 2 or values[0] <= 0:
        return ()
    worst = max(readings, key=lambda each: (each.loss_after or 0.0) - (each.loss or 0.0))
    rise, limit = (worst.loss_after or 0.0) / (worst.loss or 1.0), _BLOWN_UP * values[0]
    # A regression's targets may grow as it learns, as Q-values do. Classes stay what they are.
    pairs = losses.comparisons(sample, objective)
    has_classes = any(
        each.kind is not Kind.DIFFERENCE and losses.is_unweighed(sample, objective, each)
        for each in pairs
    )
    has_stayed = objective.steps >= 8 and min(values[-2:]) > limit
    has_stayed &= rise >= (1.1 if has_classes else 2)
    has_leapt = rise >= 2 and max(*values, worst.loss_after or 0.0) > limit
    has_leapt = has_leapt and _replaces_weights(readings[0])
    if not (has_stayed or has_leapt) or not _is_an_error(sample, objective):
        return ()
    context, rate = sample.context, readings[0].rate
    features = sample.inputs_of(objective.losses[0])[:1]
    features = [t for t in features if t.dtype.is_floating and sample.numbers(t) is not None]
    large = [t for t in features if np.abs(sample.value(t)).max() > 30]
    found = warning(
        "harmful-step",
        f"training drives {context.ref(objective.losses[0])} up: the learning rate"
        f"{'' if rate is None else f' ({rate:.3g})'} is too high for this model and data",
        locations=[
            *objective.rate_lines(context),
            context.made(objective.losses[0], "the loss"),
            *(place for each in large for place in blame.behind(context, each)),
        ],
        explanation=[
            f"At steps {', '.join(str(each.step) for each in readings)} it was "
            f"{' → '.join(f'{value:.3g}' for value in values)}. {_on_own_batch(worst)}",
            *(f"{context.ref(t)} is {blame.span(sample.numbers(t))}." for t in large),
        ],
        fixes=[
            "Lower the learning rate, by a factor of 10 at a time.",
            "Scale the inputs and targets to about 1, and average the loss over the batch.",
        ],
        nodes=[objective.update],
    )
    defer(sample, found, unless=lambda: _has_recovered(objective.readings[-1], values[0]))
    return ()


def _has_recovered(latest: Reading, first: float) -> bool:
    """A leap that training goes on to make good is only a rough start."""
    return latest.loss is not None and latest.loss < _RECOVERED * first


def _replaces_weights(reading: Reading) -> bool:
    """Whether a step was larger than the weights themselves, in most of the layers."""
    weights = [each for op, each in reading.weights.items() if len(shape_of(op) or ()) > 1]
    return 2 * sum(each.update > 0.8 * each.scale > 0 for each in weights) > len(weights)


@step_probe
def clips_leave_a_step(sample: Sample, objective: Objective) -> Findings:
    def helps() -> bool:
        pairs = ((each.loss, each.loss_after) for each in objective.readings)
        return any(a is None or b is None or abs(a - b) > _LEVEL * abs(a) for a, b in pairs)

    gradients = [t for t in map(objective.gradient_of, objective.weights) if t is not None]
    if objective.steps != 2 or not gradients or helps():
        return ()
    clipped = raw = gradients[-1]
    while origins.library_call(raw.op.origin).startswith("clip_by") and raw.op.inputs:
        raw = raw.op.inputs[0]
    if raw is clipped or not (both := Lab.of(sample).compute([raw, clipped], {}, sample.before)):
        return ()
    before, after = (float(np.linalg.norm(each)) for each in both)
    # Adam and its like take the same step whatever the gradient's scale.
    if before > _SWAMPS * after and objective.update.type in op_kinds.PROPORTIONAL_UPDATES:
        context, limits = sample.context, ("clip_norm", "clip_value_max")
        found = warning(
            "useless-step",
            f"`{origins.maker(clipped.op)}` leaves next to nothing of the gradients",
            locations=[
                *blame.arguments_of(context, clipped.op, *limits),
                *blame.operands_of(context, clipped.op, skip=1),
                context.made(clipped, "clips them"),
            ],
            explanation=[
                f"It took the norm of one from {before:.3g} to {after:.3g}.",
                _on_own_batch(objective.readings[-1]),
            ],
            fixes=["Raise the limit, so that only the rare large gradients are clipped."],
            nodes=[clipped.op],
        )
        defer(sample, found, unless=helps)
    return ()


@step_probe
def penalties_leave_a_say(sample: Sample, objective: Objective) -> Findings:
    """The first step is measured again with the terms that no data goes into set to zero."""
    reading, lab = objective.readings[-1], Lab.of(sample)
    if objective.steps != 1 or sample.watch.variables.restored or reading.loss_after is None:
        return
    terms = losses.terms(sample, objective)
    penalties = [e for e in terms if e.tensor not in sample.from_data and e.sign > 0]
    values = {e.tensor: sample.numbers(e.tensor) for e in penalties}
    zeros = {tensor: np.zeros_like(value) for tensor, value in values.items() if value is not None}
    if not zeros or not reading.loss or not losses.comparisons(sample, objective):
        return
    error = lab.total(objective.losses, zeros)
    if error is None or not 0 < _SWAMPS * error < reading.loss:
        return
    after = lab.total(objective.losses, zeros, sample.after)
    if after is None or reading.loss - reading.loss_after < _SWAMPS / 10 * abs(error - after):
        return
    context = sample.context
    largest = max(penalties, key=lambda each: float(np.sum(sample.value(each.tensor))))
    factors = [op for op in largest.path if op.type == "Mul"] or [largest.tensor.op]
    yield warning(
        "useless-step",
        f"the penalty on the weights is {reading.loss / error:,.0f} times the rest of the loss",
        locations=[
            *(place for op in factors[:2] for place in blame.constants_of(context, op)),
            *(context.made(op, "weighs the penalty") for op in factors[:2]),
            context.made(objective.losses[0], "the loss"),
        ],
        explanation=[
            _on_own_batch(reading),
            f"Without the penalty, that is from {error:.4g} to {after:.4g}. Training shrinks the "
            "weights, and the data has next to no say.",
        ],
        fixes=["Make the penalty's factor smaller."],
        nodes=[largest.tensor.op, objective.losses[0].op],
    )


@at_rest
def steps_move_the_weights(rest: Rest) -> Findings:
    for objective in Training.of(rest.graph).objectives:
        # The end of a schedule may well be 0.
        readings = list(objective.readings)
        early = [each for each in readings if 2 * each.step <= objective.steps]
        if len(early) < 2 or (first := early[0].rate) is None or (last := early[-1].rate) is None:
            continue
        rates = [each.rate or 0.0 for each in readings]
        if all(map(_moves_nothing, readings)) and max(rates) <= first <= _NOTHING:
            yield _stuck(rest.context, objective, f"is {first:.3g}", readings[-1])
        elif 0 <= last < _COLLAPSED * first and early[-1].step <= 64:
            fall = f"fell from {first:.3g} to {last:.3g} within {early[-1].step} steps"
            yield _stuck(rest.context, objective, fall, early[-1])


def _moves_nothing(reading: Reading) -> bool:
    weights = reading.weights.values()
    has_gradient = any(each.gradient for each in weights)
    largest = max((each.scale for each in weights), default=0.0)
    is_level = reading.loss is None or reading.loss_after is None
    is_level = is_level or math.isclose(reading.loss or 0, reading.loss_after or 0, rel_tol=1e-5)
    return has_gradient and is_level and all(e.update <= _NOTHING * largest for e in weights)


def _stuck(context: Context, objective: Objective, rate: str, reading: Reading) -> Diagnosis:
    return warning(
        "useless-step",
        f"the training steps leave the weights as they are: the learning rate {rate}",
        locations=objective.rate_lines(context),
        explanation=[
            f"Step {reading.step} moved no variable by more than "
            f"{max((each.update for each in reading.weights.values()), default=0):.1g}.",
            _on_own_batch(reading),
        ],
        fixes=["Raise the learning rate. For a schedule, check `decay_steps` and `decay_rate`."],
        nodes=[objective.update],
    )
