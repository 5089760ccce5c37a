"""Variables that do not hold what the user believes: overwritten, untrained or never updated."""

from __future__ import annotations

from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import twins
from tfrepl.analysis.nodes import needed_ops, op_of
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.roles import initializer_of
from tfrepl.debugger.weight_guard import is_restore
from tfrepl.diagnose import engine_calls
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, Rest, at_rest, each_run
from tfrepl.diagnose.variable_history import (
    Effects,
    SessionWrites,
    VariableHistory,
    collected,
    is_training,
    written_variable,
)
from tfrepl.diagnose.wording import agree, quoted, shape_of
from tfrepl.source import frames, syntax


@each_run
def reinitialized_variables(watch: PlanWatch, first: Run) -> Look | None:
    effects, part = watch.effects, watch.part

    def look(run: Run, values: list[Array]) -> Findings | None:
        return [_reinitialized(run, effects, part, watch.context(run))] if part.unread else None

    return look if effects.initialized else None


@at_rest
def forgotten_variables(rest: Rest) -> Findings:
    yield unshared_weights(rest.graph, rest.context, is_final=rest.is_final)


def _reinitialized(
    run: Run, effects: Effects, part: SessionWrites, context: Context
) -> Diagnosis | None:
    lost = sorted(part.unread.keys() & effects.initialized.keys(), key=lambda op: op.index)
    fetched = [op_of(each) for each in run.wanted]
    is_global = any(engine_calls.by_initializer_of_all(op.origin) for op in fetched)
    # A model that was restored and evaluated leaves only its optimizer's state unread.
    trainable = set(collected(run.session.graph, GraphKeys.TRAINABLE_VARIABLES))
    if not lost or (trainable and trainable.isdisjoint(lost)):
        return None
    # Picking out some of the restored variables, such as a last layer, is done on purpose. Taking
    # all the weights is not, nor is taking some along with a new layer's.
    weights = trainable & part.given_values
    takes_all = len(lost) == len(part.unread) or (bool(weights) and weights <= set(lost))
    takes_new = not (trainable - weights).isdisjoint(effects.initialized)
    if not (is_global or takes_all or takes_new):
        return None
    return Diagnosis(
        "reinitialized-variables",
        f"this initializer overwrites the restored values of {context.refs(lost, 4)}",
        locations=[
            context.here("puts back the initial values"),
            location_of_origin(part.unread[lost[0]], f"restored {plural(len(lost), 'variable')}"),
        ],
        explanation=[
            "A restore gives variables their values, so they need no initializer. No run had "
            "used the restored values, and the model is now untrained."
        ],
        fixes=[
            "Initialize first, then restore.",
            "Or initialize only the new variables: `tf.variables_initializer([...])`.",
        ],
        nodes=lost,
        severity="warning",
    )


def unshared_weights(graph: Graph, context: Context, *, is_final: bool) -> Diagnosis | None:
    past = VariableHistory.of(graph)
    fresh = past.used_untrained.keys() - past.trained - past.assigned - past.restored
    if not fresh:
        return None
    fresh &= set(collected(graph, GraphKeys.TRAINABLE_VARIABLES))
    pairs = {
        op: twin
        for op in sorted(fresh, key=lambda op: op.index)[:200]
        if op.origin and (twin := _trained_twin(op, past))
    }
    if pairs:
        updates = [op for effects in past.training for op in effects.trained.values()]
        in_training = set(needed_ops(updates))
        pairs = {op: t for op, t in pairs.items() if _is_forgotten(op, op in in_training, is_final)}
    if not pairs:
        return None
    untrained, trained = next(iter(pairs.items()))
    use, fetches = past.used_untrained[untrained]
    builds = frames.first_differing_call(trained.origin, untrained.origin)
    why = "This line ran again with no `reuse`, under another name or scope."
    if not engine_calls.by_get_variable(untrained.origin):
        why = "`tf.Variable` makes a new variable on every call, whatever `reuse` says."
    return Diagnosis(
        "unshared-weights",
        f"{context.refs(fetches, 2)} {agree(len(fetches), 'uses its', 'use their')} own, "
        "untrained copy of the weights",
        locations=[
            *(context.made(op, "copies the other way") for op in _copies(untrained, trained)),
            builds and syntax.location_of(builds[1], "this build made new variables"),
            *blame.apart(*map(blame.scopes_around, (untrained, trained)))[0][:1],
            context.made(untrained, "never trained"),
            *blame.scopes_around(untrained)[-1:],
            builds and syntax.location_of(builds[0], "this build was trained"),
            location_of_origin(use, "used here"),
        ],
        explanation=[
            f"Still at their initial values: {quoted((op.name for op in pairs), 4)}. "
            f"Trained: {quoted((op.name for op in pairs.values()), 4)}.",
            why,
        ],
        fixes=[
            "Make them with `tf.get_variable` or named layers, and build the second copy with "
            "`reuse=True`.",
            "Or build the model once, and feed it the other data.",
        ],
        nodes=[*pairs, *pairs.values()],
        severity="warning",
    )


def _copies(source: Operation, target: Operation) -> list[Operation]:
    writers = (op for op in target.graph.consumers_of(target) if op.type in op_kinds.ASSIGNS)
    return [op for op in writers if source in needed_ops([op.inputs[1].op])]


def _trained_twin(variable: Operation, past: VariableHistory) -> Operation | None:
    trained = (twin for twin in twins(variable) if twin in past.trained)
    return next((twin for twin in trained if shape_of(twin) == shape_of(variable)), None)


def _is_forgotten(variable: Operation, is_in_training: bool, is_final: bool) -> bool:
    """Whether nothing explains why a variable has not changed."""
    writers = [op for op in variable.graph.consumers_of(variable) if written_variable(op)]
    writers = [op for op in writers if op is not initializer_of(variable) and not is_restore(op)]
    if writers and not is_final:
        return False  # They may yet be run.
    # A frozen layer or a fixed random network takes part in training. A target network has an
    # assignment that copies the weights, which a longer run may reach.
    return not is_in_training and all(map(is_training, writers))
