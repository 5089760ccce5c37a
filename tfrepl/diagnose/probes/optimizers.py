"""Is each optimizer run, and is it given the penalties and the gradients that were made for it?"""

from __future__ import annotations

from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.analysis.nodes import op_of, reach
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.roles import variable_behind
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence.training import losses_behind
from tfrepl.diagnose.probes.evidence.usage import Usage
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import warning
from tfrepl.diagnose.silent.registry import Findings, Rest, at_rest
from tfrepl.diagnose.variable_history import written_variable

_IDLE_RUNS = 5
_AVERAGING = "ExponentialMovingAverage.apply"


@at_rest
def training_ops_run(rest: Rest) -> Findings:
    steps = filter(None, map(node_of, rest.graph.get_collection(GraphKeys.TRAIN_OP)))
    usage = Usage(rest)
    for step in steps if rest.is_final else ():
        if step in usage.ran or not step.origin:
            continue
        writes = [op for op in usage.idle_part(step) if written_variable(op) in usage.trainable]
        weights = [each for each in map(written_variable, writes) if each]
        idle = [each for each in weights if each not in usage.changed and usage.is_used(each)]
        counts = (usage.training.runs_of(loss.op) for loss in losses_behind(writes))
        runs, site = max(counts, key=lambda pair: pair[0], default=(0, ()))
        # A loss that is looked at again and again is meant to be falling.
        is_watched = runs >= _IDLE_RUNS and idle == weights and not usage.past.restored
        if not idle or not (is_watched or usage.is_discarded(step)):
            continue
        context = rest.context
        sites = [*([site] if runs >= _IDLE_RUNS else []), *usage.training.busiest_sites()[:2]]
        runs_at = [location_of_origin(each, "runs without it") for each in sites]
        watched = f", while the loss was computed {plural(runs, 'time')}" if runs else ""
        yield warning(
            "train-op-not-run",
            f"the training op {context.ref(step)} never ran",
            locations=[*runs_at[:1], context.made(step, "never run"), *runs_at[1:]],
            explanation=[f"Nothing changed {context.refs(idle, 3)}{watched}."],
            fixes=[f"Fetch {context.ref(step)} in each step of the training loop."],
            nodes=[step, *idle],
        )


@at_rest
def averages_are_updated(rest: Rest) -> Findings:
    """Moving averages that are saved or used, and that no line can update."""
    usage, graph = Usage(rest), rest.graph
    if not rest.is_final or usage.training.steps < 2:
        return
    writes = (op for op in graph.operations if op.type in ("AssignSub", "AssignSubVariableOp"))
    for write in (op for op in writes if _AVERAGING in engine_calls.functions(op.origin)):
        average = written_variable(write)
        if average is None or average in usage.changed:
            continue
        is_saved = any(op.type in op_kinds.SAVES for op in usage.ran)
        if (is_saved or usage.is_used(average)) and usage.is_discarded(write):
            step = usage.training.objectives[0]
            wanted = map(op_of, step.latest.wanted if step.latest else ())
            joins = [op for op in wanted if op.type == "NoOp"]
            yield warning(
                "update-ops-not-run",
                "the op that updates the moving averages is built, and nothing runs it",
                locations=[
                    location_of_origin(write.origin, "its result is unused"),
                    *(e for op in joins for e in blame.mentions(op, "control_dependencies")),
                    *(rest.context.made(op, "does not depend on it") for op in joins),
                    location_of_origin(step.site, "trains without it"),
                ],
                explanation=[
                    f"After {plural(step.steps, 'training step')}, `{average.name}` is "
                    f"{'saved' if is_saved else 'used'} with its first value."
                ],
                fixes=["Run what `apply` returns in each step: `tf.group(train_op, averages_op)`."],
                nodes=[write, average],
            )
        return


@at_rest
def penalties_reach_a_loss(rest: Rest) -> Findings:
    usage, graph = Usage(rest), rest.graph
    if not rest.is_final or not usage.losses:
        return
    sizes = (op for op in graph.operations if op.type in op_kinds.PENALTIES and not op.forward)
    penalties = {op: variable_behind(op.inputs[0].op) for op in sizes if op.origin}
    covered = {variable for op, variable in penalties.items() if op in usage.trained_path}
    keys = [key for key in graph.get_all_collection_keys() if "loss" in key.lower()]
    listed = {node_of(item) for key in keys for item in graph.get_collection(key)}
    for op, variable in penalties.items():
        if variable not in usage.past.trained or variable in covered:
            continue
        later = list(reach([op], usage.users))
        # Another optimizer may be there for it.
        if any(_is_switched_off(each) or each.forward for each in later):
            continue
        total = next((each for each in later if _adds_to_loss(usage, each)), None)
        if total is not None or not listed.isdisjoint(later):
            yield _unused_penalty(usage, op, total)
            return


def _is_switched_off(op: Operation) -> bool:
    factors = [t.op.attrs["value"] for t in op.inputs if op.type == "Mul" and t.op.type == "Const"]
    return any(not factor.any() for factor in factors)


def _adds_to_loss(usage: Usage, op: Operation) -> bool:
    others = (t.op for t in op.inputs if not t.sizes and t.op.type != "Const")
    is_of_loss = any(each in usage.trained_path and each not in usage.hidden for each in others)
    return op.type in op_kinds.SUMS and is_of_loss


def _unused_penalty(usage: Usage, penalty: Operation, total: Operation | None) -> Diagnosis:
    context, update = usage.context, usage.training.objectives[0].update
    own = location_of_origin(penalty.origin, "makes the penalty")
    minimized = [
        location_of_origin(update.origin, "minimizes the loss"),
        context.made(usage.losses[0], "is minimized"),
    ]
    if total is None:
        places = [own, *minimized[::-1]]
        why = "The regularizer only puts its term in a collection, such as REGULARIZATION_LOSSES."
        advice = "Add the collection to the loss: `loss + tf.losses.get_regularization_loss()`."
    else:
        places = [*minimized, context.made(total, "is not"), own]
        why = f"It is a part of {context.ref(total)}, which no optimizer is given."
        advice = f"Minimize {context.ref(total)}."
    return warning(
        "unused-result",
        f"the penalty on {context.ref(penalty.inputs[0])} never reaches the loss that is trained",
        locations=places,
        explanation=[why],
        fixes=[advice],
        nodes=[penalty, usage.losses[0]],
    )


@at_rest
def clipped_gradients_are_applied(rest: Rest) -> Findings:
    usage = Usage(rest)
    if not rest.is_final or not usage.losses:
        return
    on_gradients = (
        op
        for op in rest.graph.operations
        if (op.type in op_kinds.CLIPS or op.type == "Mul") and op.forward is None
        if any(tensor.op.forward for tensor in op.inputs)
    )
    clip = next((e for e in on_gradients if origins.library_call(e.origin)[:7] == "clip_by"), None)
    if clip is None or any(map(written_variable, reach([clip], rest.graph.consumers_of))):
        return
    for objective in usage.training.objectives:
        if set(objective.losses).intersection(losses_behind([clip])):
            yield warning(
                "unused-result",
                "the gradients are clipped, but the optimizer is given the unclipped ones",
                locations=[
                    location_of_origin(objective.update.origin, "applies other gradients"),
                    location_of_origin(clip.origin, "its result is unused"),
                    *blame.arguments_of(rest.context, objective.update),
                ],
                explanation=[f"`{origins.maker(clip)}` returns new tensors, and changes none."],
                fixes=["Pass the clipped gradients to `apply_gradients`."],
                nodes=[clip, objective.update],
            )
