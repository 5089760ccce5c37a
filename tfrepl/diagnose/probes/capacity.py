"""Can each layer add something: does it bend, and does its input leave it any slope?"""

from __future__ import annotations

import math

import numpy as np

from engine.core.operation import Tensor
from tfrepl.analysis import op_kinds
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence import losses
from tfrepl.diagnose.probes.evidence.sample import Layer, Sample
from tfrepl.diagnose.probes.evidence.sampling import defer, step_probe
from tfrepl.diagnose.probes.evidence.training import Objective, activation_of
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import span, warning
from tfrepl.diagnose.silent.registry import Findings

_RAW = 100.0  # Inputs of this size are in their own units, such as pixels or dollars.
_LOOKS = op_kinds.OpKind(op_kinds.SUMMARIES, op_kinds.SHAPE_READERS)
_MOSTLY = 0.8
_TIMES_CHANCE = 10.0


@step_probe
def layers_bend(sample: Sample, objective: Objective) -> Findings:
    for second in sample.layers.values() if objective.steps == 1 else ():
        first = _linear_before(sample, second)
        if first is None or not {first.weight, second.weight} <= objective.weights.keys():
            continue
        given, width = sample.shape(first.input)[-1], sample.shape(first.output)[-1]
        # A narrow layer between two wide ones is a factorization, or a code.
        if first.weight is not second.weight and width >= max(
            min(given, sample.shape(second.output)[-1]), 3
        ):
            defer(sample, _missing_activation(sample, first, second))
            break
    return ()


def _missing_activation(sample: Sample, first: Layer, second: Layer) -> Diagnosis:
    context = sample.context
    return warning(
        "missing-activation",
        f"there is no activation between the layers of {context.ref(first.weight)} and "
        f"{context.ref(second.weight)}",
        locations=[
            *blame.made(context, second.input, "goes on with no activation"),
            *blame.made(context, first.op),
            *blame.keywords_of(first.op, "activation", "activation_fn"),
            *blame.arguments_of(context, second.op),
            context.made(second.op, "the next layer"),
        ],
        explanation=["Two linear layers in a row can do no more than one of them."],
        fixes=["Put an activation, such as `tf.nn.relu`, between them."],
        nodes=[first.op, second.op],
    )


def _linear_trail(sample: Sample, tensor: Tensor) -> list[Tensor]:
    """A tensor, and what it came from by no more than the adding of a bias."""
    found = [tensor]
    while found[-1] not in sample.fed:
        op = found[-1].op
        others = [each for each in op.inputs if not sample.variable_of(each)]
        if len(others) != 1 or not (op.type in op_kinds.SUMS or op.type == "Identity"):
            break
        found.append(others[0])
    return found


def _has_bent_layer(sample: Sample) -> bool:
    dense = (each for each in sample.layers.values() if each.op.type == "MatMul")
    return any(activation_of(sample, each) in sample.hidden for each in dense)


def _linear_before(sample: Sample, layer: Layer) -> Layer | None:
    if layer.op.type != "MatMul" or layer.op.inputs[0] is not layer.input:
        return None
    trail = _linear_trail(sample, layer.input)
    # Dropout is no activation, but a model whose only hidden layer is so may be meant that way.
    if trail[-1].op in sample.dropouts and _has_bent_layer(sample):
        trail = _linear_trail(sample, sample.dropouts[trail[-1].op].input)
    first = sample.layers.get(trail[-1].op)
    if first is None or first.op.type != "MatMul" or trail[-1] in sample.fed:
        return None
    # An output that is also used elsewhere has a meaning of its own.
    uses = (op for tensor in trail for op in tensor.consumers() if op.forward is None)
    if sum(op.type not in _LOOKS for op in uses) > len(trail):
        return None
    rows = sample.numbers(first.input)
    is_embedding = rows is not None and bool(np.all(np.count_nonzero(rows, axis=-1) <= 1))
    return None if is_embedding and sample.shape(first.input)[-1] > 1 else first


@step_probe
def inputs_leave_a_slope(sample: Sample, objective: Objective) -> Findings:
    if objective.steps != 1:
        return
    for layer, given, values in sample.entries():
        if layer.weight not in objective.weights or np.abs(values).max() < _RAW:
            continue
        if effect := _saturation(sample, objective, layer):
            context = sample.context
            yield warning(
                "input-scale",
                f"{context.ref(given)} is {span(values)}, far too large for the first weights",
                locations=[*blame.behind(context, given, 5), context.made(layer.op, "takes it")],
                explanation=[effect],
                fixes=["Scale the inputs to about 1, for training and for prediction alike."],
                nodes=[given.op, layer.op],
            )
            return


def _saturation(sample: Sample, objective: Objective, layer: Layer) -> str:
    squashes = [
        op for op in sample.of_type(("Sigmoid", "Tanh")) if sample.head(op.inputs[0]) == layer
    ]
    for op in squashes[:1]:
        before = sample.numbers(op.inputs[0])
        share = 0.0 if before is None else float(np.mean(np.abs(before) > 5))
        if share > _MOSTLY:
            return f"{share:.0%} of the layer's {op.type.lower()} outputs are where it is flat."
    for pair in losses.comparisons(sample, objective):
        if pair.op.type in op_kinds.SOFTMAX_LOSSES:
            errors = sample.numbers(pair.op.outputs[0])
            chance = math.log(max(sample.shape(pair.prediction)[-1], 2))
            if errors is not None and errors.mean() > _TIMES_CHANCE * chance:
                return (
                    f"Before any training the cross-entropy is {errors.mean():.3g}. That of a "
                    f"model which only guesses is {chance:.2g}."
                )
    return ""
