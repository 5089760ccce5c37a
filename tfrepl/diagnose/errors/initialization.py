"""Variables, tables and iterators that are used before they have a value."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence

from engine.core.faults import UninitializedResource, UninitializedVariable
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.runtime.session import Session
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.analysis.nodes import needed_ops
from tfrepl.analysis.roles import initializer_of
from tfrepl.debugger.history import history
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, call_of, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.variable_history import SessionWrites, VariableHistory, collected
from tfrepl.diagnose.wording import agree
from tfrepl.source import syntax
from tfrepl.source.syntax import Location


def _session(variable: Operation, context: Context) -> Session | None:
    """The failed run's session. A coordinator raises a queue thread's error after its run."""
    runs = (context.run, *(record.run for record in reversed(history.records)))
    return next((run.session for run in runs if run and run.session.graph is variable.graph), None)


def _without_value(first: Operation, session: Session | None, context: Context) -> list[Operation]:
    if session is None or context.run is None:
        return [first]
    needed = sorted(
        (op for op in context.run.plan.needs if op.type in op_kinds.VARIABLES),
        key=lambda op: op.index,
    )
    empty = [op for op in needed if session.state.variable(op).value is None]
    return empty if first in empty else [first, *empty]


def _running(ops: Sequence[Operation | None]) -> Remedy | None:
    if not ops or None in ops:
        return None
    return Remedy(prepare=lambda session: session.run_unobserved(list(ops)))


@rule(UninitializedVariable)
def initializer_too_early(fault: UninitializedVariable, context: Context) -> Diagnosis | None:
    session = _session(fault.variable, context)
    if session is None:
        return None
    variables = _without_value(fault.variable, session, context)
    ran = VariableHistory.of(session.graph).part(session).initializers
    for key in (GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES):
        members = collected(session.graph, key)
        groups = [op for op in needed_ops(ran) if op.type == "NoOp"]
        early = [op for op in groups if _was_meant_for_all(op, members, key)]
        initializer = max(early, key=lambda op: op.index, default=None)
        late = [
            op
            for op in set(members) & set(variables)
            if initializer and op.index > initializer.index
        ]
        if initializer and late:
            return _too_early(
                initializer, sorted(late, key=lambda op: op.index), variables, context
            )
    return None


def _was_meant_for_all(group: Operation, members: list[Operation], key: str) -> bool:
    """Whether a group initializes all of a collection, as that was when the group was made."""
    if engine_calls.by_initializer_of_all(group.origin, local=key == GraphKeys.LOCAL_VARIABLES):
        return True
    earlier = {initializer_of(op) for op in members if op.index < group.index}
    is_listed = engine_calls.by_variables_initializer(group.origin)
    return is_listed and bool(earlier) and earlier <= set(group.control_inputs)


def _too_early(
    initializer: Operation, late: list[Operation], variables: list[Operation], context: Context
) -> Diagnosis:
    call = f"`{origins.maker(initializer)}()`"
    optimizer = engine_calls.optimizer_of(late[0])
    return Diagnosis(
        "initializer-too-early",
        f"{context.ref(initializer)} was made before {context.refs(late, 3)}, and so leaves "
        f"{agree(len(late), 'it', 'them')} out",
        locations=[
            context.made(initializer, "covers only the variables made so far"),
            context.made(late[0], f"made later, by `{origins.maker(late[0])}`"),
            context.here(),
        ],
        explanation=[
            f"{call} lists the variables that exist when it is called, not when it is run.",
            optimizer and f"{optimizer} keeps its own state in variables, which `minimize` makes.",
            f"Without a value: {context.refs(variables, 8)}." if len(variables) > 4 else "",
        ],
        fixes=[
            f"Call {call} after {context.line(late[-1].origin)}, when the whole graph is built.",
            Fix(
                "Initialize just these, with `tf.variables_initializer([...])`.",
                remedy=_running(list(map(initializer_of, variables))),
            ),
        ],
        nodes=[*variables, initializer],
    )


@rule(UninitializedVariable)
def uninitialized_variable(fault: UninitializedVariable, context: Context) -> Diagnosis:
    session = _session(fault.variable, context)
    variables = _without_value(fault.variable, session, context)
    first, past = variables[0], VariableHistory.of(fault.variable.graph)
    own = past.part(session) if session else None
    others = [part for part in past.sessions if part is not own and first in part.given_values]
    local = set(collected(first.graph, GraphKeys.LOCAL_VARIABLES))
    locations = [*_omission(first, own, context), context.made(first, "has no value")]
    advice = "Run `tf.global_variables_initializer()` first"
    if own and others and not own.given_values:
        why = "Values belong to a session, not to the graph. These were set in another session."
        locations.insert(
            0, location_of_origin(own.origin, "a new session, in which no variable has a value")
        )
        locations.append(location_of_origin(others[-1].origin, "the session that had the values"))
    elif first in local:
        why = (
            f"`{origins.maker(first)}` keeps its state in local variables, which "
            "`global_variables_initializer` and checkpoints leave out."
        )
    else:
        why = _why_left_out(first, own, context)
        if own and own.given_values:
            advice = "Initialize just these, with `tf.variables_initializer([...])`"
    if local.issuperset(variables):
        advice = "Run `tf.local_variables_initializer()` first"
    elif not local.isdisjoint(variables):
        advice += ", and `tf.local_variables_initializer()` too"
    initializers = list(map(initializer_of, variables))
    is_loaded = origins.was_imported(first)
    return Diagnosis(
        "uninitialized-variable",
        f"{context.refs(variables, 4)} {agree(len(variables), 'has', 'have')} no value in this "
        "session",
        locations=[
            *locations,
            location_of_origin(own.origin, "no initializer has run in this session")
            if own and not own.given_values
            else None,
            context.here(),
        ],
        explanation=[why],
        fixes=[
            "To keep trained values, use one session throughout, or save them and "
            "`saver.restore` here."
            if others
            else "",
            "Restore the trained values from the model's checkpoint." if is_loaded else "",
            Fix(f"{advice if context.site else 'Run `init`'}.", remedy=_running(initializers))
            if any(initializers)
            else "Assign a value first: the graph has no initializer for it.",
        ],
        nodes=variables,
        path=context.path_to_fetch(first),
        is_certain=False,
    )


def _omission(
    variable: Operation, own: SessionWrites | None, context: Context
) -> Iterator[Location | None]:
    """The lines that should have given the variable a value."""
    initializer = initializer_of(variable)
    groups = variable.graph.consumers_of(initializer) if initializer else ()
    idle = [op for op in groups if op.type == "NoOp" and not (own and op in own.initializers)]
    for op in idle[-1:]:
        call = call_of(op)
        if call and isinstance(syntax.module_of(call.file).parents[call.node], ast.Expr):
            yield call.location("makes an initializer, which is never run")
    for op, ran in list(own.initializers.items())[-1:] if own else ():
        yield location_of_origin(op.origin if op.type == "NoOp" else ran, "this leaves it out")
    if own and own.restore:
        restores = (op for op in variable.graph.operations[::-1] if op.type in op_kinds.RESTORES)
        for op in itertools.islice(restores, 1):
            yield location_of_origin(op.origin, "this Saver leaves it out")


def _why_left_out(variable: Operation, own: SessionWrites | None, context: Context) -> str:
    if own and own.initializers:
        initializer = list(own.initializers)[-1]
        is_global = variable in collected(variable.graph, GraphKeys.GLOBAL_VARIABLES)
        return (
            f"The initializer that ran, {context.ref(initializer)} "
            f"({context.line(own.initializers[initializer])}), does not list it."
        ) + (" Its `collections` keep it out of the global variables." if not is_global else "")
    if own and own.restore:
        return f"The restore ({context.line(own.restore)}) set only the variables of its Saver."
    return (
        "A variable gets its initial value only when its initializer is run in the session. "
        "Making the initializer is not enough."
    )


@rule(UninitializedResource)
def uninitialized_resource(fault: UninitializedResource, context: Context) -> Diagnosis:
    op, kind = fault.resource, fault.kind
    name = context.python_name(op)
    readers = op.graph.consumers_of(op)
    if kind == "iterator":
        initializers: Sequence[Operation | None] = [r for r in readers if r.type == "MakeIterator"][
            :1
        ]
        is_named = name and origins.maker(op).endswith(("iterator", "from_structure"))
        call = f"{name if is_named else 'iterator'}.initializer"
        if origins.maker(op) == "from_structure":
            call = call.replace(".initializer", ".make_initializer(dataset)")
    else:
        initializers = list(map(node_of, op.graph.get_collection(GraphKeys.TABLE_INITIALIZERS)))
        call = "tf.tables_initializer()"
    apart = [e for e in initializers if e and kind == "iterator" and not origins.same_call(e, op)]
    return Diagnosis(
        "uninitialized-resource",
        f"the {kind} {context.ref(op)} is used before its initializer has run",
        locations=[
            *(context.made(each, "makes an initializer, which has not run") for each in apart),
            context.made(op, "not initialized"),
            context.here(),
        ],
        explanation=[
            f"Each {kind} has an initializer of its own, to be run in every new session. "
            "`global_variables_initializer` covers only variables."
        ],
        fixes=[Fix(f"Run `sess.run({call})` first.", remedy=_running(initializers))],
        nodes=[op],
        path=context.path_to_fetch(op),
        is_certain=False,
    )
