"""Does a metric measure what the loss trains? It is shown perfect predictions, and wrong ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from engine.core.operation import Operation, Tensor
from engine.core.values import Array
from tfrepl.analysis import op_kinds
from tfrepl.diagnose import origins
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence import losses
from tfrepl.diagnose.probes.evidence.lab import Lab
from tfrepl.diagnose.probes.evidence.losses import Comparison, Kind
from tfrepl.diagnose.probes.evidence.sample import Sample
from tfrepl.diagnose.probes.evidence.sampling import probe
from tfrepl.diagnose.probes.evidence.training import Training
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import warning
from tfrepl.diagnose.silent.registry import Findings, kept
from tfrepl.diagnose.wording import shape_text

_SURE = 6.3  # A logit that leaves no doubt, and that no rounding turns into a label.
# What turns scores into an answer. Anything else, such as a search, is not second-guessed.
_DECIDES = op_kinds.OpKind(
    op_kinds.RESHAPES,
    op_kinds.CHOICES,
    op_kinds.SOFTMAXES,
    op_kinds.COMPARISONS,
    "Sigmoid Round Floor Ceil Sign",
)


class _Trained:
    """What a graph's losses compare."""

    def __init__(self) -> None:
        self.pairs: dict[Operation, Comparison] = {}


@probe
def accuracies(sample: Sample) -> Findings:
    trained = kept(sample.graph, _Trained)
    for objective in Training.of(sample.graph).objectives_in(sample.watch.effects):
        trained.pairs |= {each.op: each for each in losses.comparisons(sample, objective)}
    across = list(_choices_on_wrong_axes(sample, trained))
    yield from across
    for op in sample.of_type(("Equal",)):
        if across or np.prod(sample.shape(op.outputs[0])) < 2 or op in sample.hidden:
            continue
        if _are_one(sample, *op.inputs):
            yield _with_itself(sample, op)
        else:
            found = (_disagreement(sample, op, pair) for pair in trained.pairs.values())
            yield next(filter(None, found), None)


def _choices_on_wrong_axes(sample: Sample, trained: _Trained) -> Iterator[Diagnosis]:
    """An argmax or a softmax of a model's scores has to go along the axis of the classes."""
    softmax_kinds = (Kind.CLASS_IDS, Kind.CLASS_ROWS)
    pairs = [pair for pair in trained.pairs.values() if pair.kind in softmax_kinds]
    logits = {each for pair in pairs for each in _same_values(pair.prediction)}
    for op in sample.of_type(op_kinds.OpKind(op_kinds.CHOICES, op_kinds.SOFTMAXES)):
        scores, axis = _along(sample, op)
        shape = sample.shape(scores)
        if op in sample.hidden or axis is None or len(shape) < 2 or min(shape[axis], shape[-1]) < 2:
            continue
        is_classes = any(
            sample.shape(t) == shape for t in logits.intersection(sample.trail(scores, _SAME_ORDER))
        )
        is_classes &= any(
            pair.prediction.sizes and pair.prediction.sizes[-1] == shape[-1] for pair in pairs
        )
        if axis % len(shape) == len(shape) - 1 or not (
            is_classes or _has_a_row_each(sample, scores)
        ):
            continue
        context, call = sample.context, origins.maker(op)
        yield warning(
            "wrong-metric",
            f"`{call}` goes along axis {axis}, which is not the axis of the classes",
            locations=blame.made(context, op, f"sets {shape[axis]} examples against each other"),
            explanation=[f"{context.ref(scores)} is {shape_text(shape)}, with the classes last."],
            fixes=["Pass `axis=-1`."],
            nodes=[op],
        )


def _along(sample: Sample, op: Operation) -> tuple[Tensor, int | None]:
    """What an op works on, and along which axis. A softmax swaps its axis with the last."""
    given = op.inputs[0]
    if op.type in op_kinds.CHOICES:
        axis = sample.scalar(op.inputs[1])
        return given, None if axis is None else int(axis)
    if given.op.type != "Transpose" or not origins.same_call(given.op, op):
        return given, -1
    order = sample.numbers(given.op.inputs[1])
    return given.op.inputs[0], None if order is None else int(order[-1])


def _has_a_row_each(sample: Sample, scores: Tensor) -> bool:
    """Whether scores are a last layer's, with one row for each example of the batch."""
    head, shape = sample.head(scores), sample.shape(scores)
    if head is None or len(shape) != 2 or sample.source(scores, _FROM_LAYER) is not head.output:
        return False
    inputs = sample.inputs_of(scores)
    is_by_row = head.op.inputs[0] is head.input and not head.op.attrs.get("transpose_a")
    is_batch = bool(inputs) and sample.shape(inputs[0])[0] == shape[0]
    return is_by_row and is_batch and sample.shape(head.output) == shape


_SAME_ORDER = op_kinds.OpKind(op_kinds.ALIASES, op_kinds.SOFTMAXES)
_FROM_LAYER = op_kinds.OpKind(op_kinds.ALIASES, op_kinds.SUMS, op_kinds.ACTIVATIONS, "LogSoftmax")


def _are_one(sample: Sample, first: Tensor, second: Tensor) -> bool:
    """Whether both are the classes that one tensor chooses."""
    choices = [sample.source(each, op_kinds.RESHAPES) for each in (first, second)]
    if any(each.op.type != "ArgMax" or each in sample.fed for each in choices):
        return False
    keeps_order = op_kinds.OpKind(op_kinds.RESHAPES, op_kinds.SOFTMAXES)
    scores = [sample.source(each.op.inputs[0], keeps_order) for each in choices]
    return scores[0] is scores[1] and np.array_equal(sample.value(first), sample.value(second))


def _with_itself(sample: Sample, op: Operation) -> Diagnosis:
    context = sample.context
    choices = [sample.source(each, op_kinds.RESHAPES).op for each in op.inputs]
    return warning(
        "wrong-metric",
        f"{context.ref(op)} compares {context.ref(choices[0].inputs[0])} with itself",
        locations=[*blame.made(context, op, "always true"), *map(context.made, choices)],
        explanation=["It is true for every example, whatever the model has learned."],
        fixes=["Compare the predictions with the labels."],
        nodes=[op],
    )


def _disagreement(sample: Sample, op: Operation, pair: Comparison) -> Diagnosis | None:
    guess, truth = sorted(op.inputs, key=lambda tensor: tensor not in sample.learned)
    trail = sample.trail(guess, _DECIDES)
    scores = next((each for each in trail if each in _same_values(pair.prediction)), None)
    if scores is None or truth in sample.learned or truth not in sample.from_data:
        return None
    if sample.source(truth, _DECIDES) not in _same_values(pair.target, _MAKES_LABELS):
        return None
    lab, shape = Lab.of(sample), sample.shape(scores)
    targets = lab.compute([pair.target])
    ideal = targets and _ideal(pair.kind, np.asarray(targets[0]), shape)
    if ideal is None or isinstance(ideal, list):
        return None
    dtype = scores.dtype.base_dtype.as_numpy_dtype
    verdicts = lab.compute([op.outputs[0]], {scores: ideal.astype(dtype)})
    if verdicts is None or np.mean(verdicts[0]) > 0.9:
        return None
    context = sample.context
    steps = [
        each.op for each in trail[: trail.index(scores)] if each.op.type not in op_kinds.RESHAPES
    ]
    steps += [t.op for t in sample.trail(truth, _DECIDES)[:-1] if t.op.type in op_kinds.CHOICES]
    return warning(
        "wrong-metric",
        f"{context.ref(op)} would count only {np.mean(verdicts[0]):.0%} of perfect predictions "
        "as right",
        locations=[
            *map(context.made, steps),
            *blame.made(context, op),
            context.made(pair.op, "the loss"),
        ],
        explanation=[
            f"{context.ref(scores)} was set to what the loss asks for, and the comparison made "
            f"again. It sets {context.ref(guess)} {shape_text(sample.shape(guess))} against "
            f"{context.ref(truth)} {shape_text(sample.shape(truth))}."
        ],
        fixes=[
            "Turn the scores into answers as the loss reads them: `argmax` over the classes, or "
            "`sigmoid(logits) > 0.5`."
        ],
        nodes=[op, *steps],
    )


_MAKES_LABELS = op_kinds.OpKind(op_kinds.RESHAPES, "OneHot Pack")
_GUARDED = op_kinds.OpKind("Identity Reshape Squeeze Cast ClipByValue", op_kinds.CLIPS)


def _same_values(tensor: Tensor, through: op_kinds.OpKind = _GUARDED) -> list[Tensor]:
    """A tensor of the loss, which may not have run now, and those that it only lays out anew."""
    found = [tensor]
    while found[-1].op.type in through and found[-1].op.inputs and len(found) < 16:
        found.append(found[-1].op.inputs[0])
    return found


def _ideal(kind: Kind, target: Array, shape: tuple[int, ...]) -> Array | None:
    """The scores that the loss would be content with."""
    if kind is Kind.CLASS_IDS and shape:
        target = target[..., None] == np.arange(shape[-1])
    if (
        kind is Kind.DIFFERENCE
        or target.size != np.prod(shape)
        or not np.isin(target, (0, 1)).all()
    ):
        return None
    target = target.reshape(shape).astype(float)
    if kind is Kind.LIKELIHOOD:
        return np.clip(target, 0.002, 0.998)
    return (2 * target - 1) * _SURE
