"""Nodes of another graph, names that name nothing, and sessions that are gone."""

from __future__ import annotations

import ast
import threading

from engine.core import provenance
from engine.core.faults import NoSession, OpNameForTensor, UnknownName, WrongGraph
from engine.core.graph import Graph, get_default_graph
from engine.core.operation import Operation
from engine.runtime.session import Session
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.spelling import closest
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.variable_history import VariableHistory, written_variable
from tfrepl.diagnose.wording import quoted
from tfrepl.source import frames, syntax
from tfrepl.source.edits import Edit
from tfrepl.source.syntax import Location


@rule(WrongGraph)
def wrong_graph(fault: WrongGraph, context: Context) -> Diagnosis:
    stray = node_of(fault.stray) or fault.stray.op
    name = context.ref(stray)
    other = "the session" if fault.beside is None else context.ref(node_of(fault.beside) or stray)
    if _is_in_thread(node_of(fault.beside) or stray) and not _is_in_thread(stray):
        return wrong_graph(WrongGraph(fault.beside, stray.graph, fault.stray), context)
    was_reset = _was_reset(fault.graph) and (_is_implicit(stray.graph) or _was_reset(stray.graph))
    # A graph that was made on purpose is likelier the one that is meant.
    is_chosen = not _is_implicit(stray.graph) and not _was_reset(stray.graph)
    is_left = fault.beside is None and is_chosen and _is_implicit(fault.graph)
    session = context.run.session if is_left and context.run else None
    return Diagnosis(
        "wrong-graph",
        f"{name} belongs to another graph than {other}",
        locations=[
            location_of_origin(session.origin, "takes the default graph") if session else None,
            context.made(stray, "in the other graph"),
            _graph_location(fault.graph, f"the graph of {other}"),
            _graph_location(stray.graph, f"the graph of {name}"),
            context.here(),
        ],
        explanation=[
            f"{name} is in {_graph_text(stray.graph, context)}, and {other} uses "
            f"{_graph_text(fault.graph, context)}. A node stays in the graph that was the default "
            f"when `{origins.maker(stray)}` made it.",
            "It was made in a thread. `as_default()` holds only in the thread that enters it."
            if _is_in_thread(stray)
            else "",
        ],
        fixes=[
            f"Make {name} after the call of `reset_default_graph()`, or leave that call out."
            if was_reset
            else f"Make {name} inside `with graph.as_default():`, for the graph of {other}.",
            "Or open the session on its graph: `tf.Session(graph=...)`."
            if fault.beside is None
            else "",
        ],
        nodes=[stray],
        is_certain=_is_in_thread(stray),
    )


def _is_in_thread(op: Operation) -> bool:
    return any(site.file == threading.__file__ for site in provenance.sites(op.origin))


def _was_reset(graph: Graph) -> bool:
    return engine_calls.by_reset_default_graph(graph.origin)


def _is_implicit(graph: Graph) -> bool:
    return engine_calls.by_get_default_graph(graph.origin)


def _graph_location(graph: Graph, label: str) -> Location | None:
    return None if _is_implicit(graph) else location_of_origin(graph.origin, f"{label} starts here")


def _graph_text(graph: Graph, context: Context) -> str:
    if _is_implicit(graph):
        return "the first default graph"
    if frames.own_site(graph.origin) is None:
        return "a graph that the shell made"
    call = "reset_default_graph()" if _was_reset(graph) else "tf.Graph()"
    names = [name for name, value in context.names.holders.items() if value is graph]
    held = f"`{names[0]}`, " if names else ""
    return f"{held}the graph from `{call}` ({context.line(graph.origin)})"


@rule(OpNameForTensor)
def op_name_for_tensor(fault: OpNameForTensor, context: Context) -> Diagnosis:
    op = fault.op
    if not op.outputs:
        return Diagnosis(
            "op-name-for-tensor",
            f"{context.ref(op)} is an operation with no output, but a tensor is needed",
            locations=[context.here("needs a tensor"), context.made(op)],
            fixes=[
                "Use the tensor that you meant. To run this op first, use `control_dependencies`."
            ],
            nodes=[op],
        )
    tensor = op.outputs[0]
    feeds = (context.run and context.run.feed_dict) or {}
    keys = {key: found for key in feeds if (found := _operation_meant(key, op.graph))}
    corrected = {found.outputs[0]: feeds[key] for key, found in keys.items()}
    return Diagnosis(
        "op-name-for-tensor",
        f"`{op.name}` names an operation; its tensor is `{tensor.name}`",
        locations=[_look_up(op, context), context.here("needs a tensor"), context.made(op)],
        explanation=["A tensor's name is its operation's name, a colon, and the output's number."],
        fixes=[
            Fix(
                f'Write `"{tensor.name}"`; to look it up, use `get_tensor_by_name`.',
                _renamed(op.name, tensor.name, context),
                Remedy(corrected, without=list(keys)) if keys else None,
            ),
            "From an operation that you hold, take `.outputs[0]`.",
        ],
        nodes=[op],
    )


def _operation_meant(key: object, graph: Graph) -> Operation | None:
    op = graph.by_name.get(key) if isinstance(key, str) else key
    return op if isinstance(op, Operation) and op.outputs else None


def _look_up(op: Operation, context: Context) -> Location | None:
    """Where the operation itself was put in a Python name."""
    for name in context.names.bound(op):
        if context.names.holders[name] is op and (stores := Inquiry(context).stores_of(name)):
            given = getattr(stores[0].statement, "value", stores[0].node)
            return stores[0].at(given).location(f"`{name}` is an Operation")
    return None


def _renamed(old: str, new: str, context: Context) -> Edit | None:
    failing = syntax.expression_at(context.site)
    if failing:
        for node in ast.walk(failing.node):
            if failing and isinstance(node, ast.Constant) and node.value == old:
                return syntax.SourceExpr(failing.file, node).replaced(f'"{new}"')
    return None


@rule(UnknownName)
def saver_of_another_graph(fault: UnknownName, context: Context) -> Diagnosis | None:
    """A Saver fetches its ops by name, so a session on another graph does not find them."""
    op = _in_another_graph(fault, context) if engine_calls.saver_at_work(context.error) else None
    return wrong_graph(WrongGraph(op, fault.graph), context) if op else None


def _in_another_graph(fault: UnknownName, context: Context) -> Operation | None:
    held = context.names.holders.values()
    graphs = [get_default_graph(), *(each for each in held if type(each) is Graph)]
    graphs += [op.graph for op in map(node_of, held) if op]
    name = fault.name.partition(":")[0]
    others = (graph for graph in dict.fromkeys(graphs) if graph is not fault.graph)
    return next((graph.by_name[name] for graph in others if name in graph.by_name), None)


@rule(UnknownName)
def unknown_name_in_file(fault: UnknownName, context: Context) -> Diagnosis | None:
    if fault.names is None:
        return None
    name, colon, index = fault.name.partition(":")
    near = [each + colon + index for each in closest(name, sorted(fault.names))]
    if name in fault.names:
        # If even its first output is refused, then a node's name was asked for.
        near = [name if index == "0" else f"{name}:0"]
    return Diagnosis(
        "unknown-name",
        f"the GraphDef has no `{fault.name}`",
        locations=[context.here("looked up here")],
        explanation=[f"Closest names: {quoted(near)}." if near else ""],
        fixes=[
            Fix(f'Use `"{near[0]}"`.', _renamed(fault.name, near[0], context))
            if near
            else "Use the names in the file, without the import's prefix: `tfrepl load` lists them."
        ],
    )


@rule(UnknownName)
def unknown_name(fault: UnknownName, context: Context) -> Diagnosis:
    graph = fault.graph
    name, colon, index = fault.name.partition(":")
    suffix = colon and (f":{index}" if index.isdecimal() else ":0")
    scoped = [op for op in graph.operations if op.name.endswith(f"/{name}")]
    held = filter(None, [node_of(context.names.holders.get(name))])
    likely = scoped or _result_of_scope(name, graph) or [op for op in held if op.graph is graph]
    near = likely[:3] or [graph.by_name[each] for each in closest(name, graph.by_name)]
    if name in graph.by_name:
        near, suffix = [graph.by_name[name]], ":0"
    best, stray = near[0] if near else None, None if likely else _in_another_graph(fault, context)
    fixes: list[Fix | str] = ["List the real names: `nodes`, or `graph.get_operations()`."]
    if best is not None:
        real = best.name + suffix
        fixes = [Fix(f'Use `"{real}"`.', _renamed(fault.name, real, context))]
        if scoped and origins.was_imported(best):
            call = _import_call(best)
            fixes.append(Fix('Import with `name=""`.', call and call.with_keyword("name", '""')))
    session = context.run.session if stray and context.run else None
    if session is not None:
        fixes[:0] = ["Open the session on that graph: `tf.Session(graph=...)`."]
    return Diagnosis(
        "unknown-name",
        f"the graph has no `{fault.name}`"
        + (f"; it is called `{best.name}{suffix}`" if best and likely else ""),
        locations=[
            location_of_origin(session.origin, "opens the session on another graph")
            if session
            else None,
            context.here("looked up here"),
            location_of_origin(origins.origin_of(best), f"makes {best.name}") if best else None,
        ],
        explanation=[
            _why_unknown(name, graph, best if likely else None),
            f"It is in {_graph_text(stray.graph, context)}, not in this one." if stray else "",
            f"Closest names: {quoted(op.name + suffix for op in near)}."
            if len(near) > len(likely[:1])
            else "",
        ],
        fixes=fixes,
        nodes=near,
        is_certain=stray is None and best is not None,
    )


def _result_of_scope(name: str, graph: Graph) -> list[Operation]:
    """A layer's `name=` names a scope. What is meant is the last thing computed in it."""
    inside = [op for op in graph.operations if op.name.startswith(f"{name}/") and not op.forward]
    of_variables = tuple(f"{op.name}/" for op in inside if op.type in op_kinds.VARIABLES)
    computed = {op for op in inside if not f"{op.name}/".startswith(of_variables)}
    results = [
        op
        for op in inside
        if op in computed
        and op.outputs
        and not written_variable(op)
        and computed.isdisjoint(graph.consumers_of(op))
    ]
    return results[-1:]


def _import_call(op: Operation) -> syntax.SourceExpr | None:
    call = syntax.expression_at(frames.own_site(origins.origin_of(op)))
    return call if call and call.callee == "import_graph_def" else None


def _why_unknown(name: str, graph: Graph, meant: Operation | None) -> str:
    if not graph.operations:
        return "This graph is empty. The model was built in, or imported into, another one."
    if name in graph.by_name:
        return f"`{name}` has {plural(len(graph.by_name[name].outputs), 'output')}, counted from 0."
    if meant is None:
        return ""
    if meant.name.startswith(f"{name}/"):
        return f"`{name}` is a scope, such as a layer's `name=` makes, and not a node."
    if not meant.name.endswith(f"/{name}"):
        return f"`{name}` is a Python name. The graph knows only the names given with `name=`."
    prefix = meant.name.removesuffix(name)
    cause = "The import" if origins.was_imported(meant) else "A scope"
    return f"{cause} put `{prefix}` in front of the name."


@rule(NoSession)
def no_session(fault: NoSession, context: Context) -> Diagnosis:
    element = node_of(fault.element)
    name, session = _session_meant(fault, element, context)
    subject = context.ref(element) if element else "this"
    if session is not None and session.state.closed:
        by_with = engine_calls.by_leaving_with(session.close_origin)
        ending = "the end of this `with` block" if by_with else "this call"
        return Diagnosis(
            "no-session",
            f"the session {name}was closed at {context.line(session.close_origin)}, "
            "before this run",
            locations=[
                location_of_origin(session.close_origin, f"closed by {ending}"),
                context.here("used afterwards" if fault.closed else "finds no default session"),
            ],
            explanation=[
                "A `with` block closes its session when it is left, even by `return`."
                if by_with
                else "",
                "The values of the variables go with the session.",
            ],
            fixes=[
                "Move this run inside the block, or open the session with `sess = tf.Session()` "
                "and close it when all is done."
                if by_with
                else "Call `close()` after the last run."
            ],
        )
    call = syntax.expression_at(context.site)
    holder = name.strip("` ") or "sess"
    return Diagnosis(
        "no-session",
        f"there is no default session in which to run {subject}",
        locations=[
            location_of_origin(session.origin, f"{name}is not the default session")
            if session
            else None,
            context.here("needs a default session"),
        ],
        explanation=[
            "`eval()` and `run()` on a node use the default session. A session is the default "
            "only inside `with sess:` or `with sess.as_default():`, and only in that thread."
        ],
        fixes=[
            Fix(f"Pass it: `session={holder}`.", call and call.with_keyword("session", holder))
            if session
            else "Open one first: `with tf.Session() as sess:`.",
            "Use `tf.InteractiveSession()`, which makes itself the default.",
        ],
        nodes=[element] if element else [],
    )


def _session_meant(
    fault: NoSession, element: Operation | None, context: Context
) -> tuple[str, Session | None]:
    """The session, after its Python name in backticks and a space if it has one."""
    for name, value in context.names.holders.items():
        if issubclass(type(value), Session):
            session: Session = value  # type: ignore[assignment]
            if session is fault.closed or (element and session.graph is element.graph):
                return f"`{name}` ", session
    parts = VariableHistory.of(element.graph).sessions if element else ()
    return "", fault.closed or next(filter(None, (p.session() for p in reversed(parts))), None)
