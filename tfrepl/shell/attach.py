"""Opens the shell from inside a program, on a session of ours or of real TensorFlow's."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

import engine
from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.runtime.session import Session
from tfrepl.analysis import op_kinds
from tfrepl.render.output import Output
from tfrepl.shell.start import run_shell
from tfrepl.workspace.state import Workspace

_VARIABLE_COLLECTIONS = (
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.TRAINABLE_VARIABLES,
)


def attach(session: Any) -> None:
    """Open the shell on `session`, with the caller's Python names. Returns when the shell is left.

    On a session of the engine's, the shell works on the session itself. On one of real
    TensorFlow's, it works on a copy of the graph and of the variables' values.
    """
    if not (hasattr(session, "graph") and hasattr(session, "run")):
        raise TypeError(f"attach() takes a session, not a {type(session).__name__}.")
    caller = sys._getframe(1)
    namespace = {**caller.f_globals, **caller.f_locals}
    output = Output()
    session = _unwrapped(session)
    if getattr(session, "_closed", False):
        raise RuntimeError("Attempted to attach to a closed Session.")
    if not isinstance(session, Session):
        original, session = session, Session(graph=Graph())
        for warning in _copy_graph(original, session):
            output.warn(warning)
        _copy_values(original, session)
        namespace = {
            name: _translated(value, original, session) for name, value in namespace.items()
        }
        namespace["tf"] = engine
        output.warn(
            "This is a copy of the graph and its variables. Tables and queues start empty.", "note"
        )
    namespace["sess"] = session
    # Leaving the shell, or a failure in piped lines, must not end the caller's program.
    with (
        session.graph.as_default(),
        Workspace(output, namespace=namespace, session=session) as workspace,
        contextlib.suppress(SystemExit),
    ):
        run_shell(workspace, first_screen="%summary")


def _unwrapped(session: Any) -> Any:
    """The plain session inside a MonitoredSession, whose hooks must not see our runs."""
    while getattr(session, "_sess", None) is not None:
        session = session._sess
    return session


def _copy_graph(original: Any, copy: Session) -> list[str]:
    """Copy the nodes and the collections of variables, and return any warnings."""
    from engine.formats.graphs.import_graph import import_graph
    from engine.formats.protobuf import protos
    from engine.library.saving.meta_graph import import_collections

    meta = protos.MetaGraphDef()
    meta.graph_def.ParseFromString(original.graph.as_graph_def(add_shapes=True).SerializeToString())
    for key in _VARIABLE_COLLECTIONS:
        for variable in original.graph.get_collection(key):
            meta.collection_def[key].bytes_list.value.append(
                variable.to_proto().SerializeToString()
            )
    import_graph(copy.graph, meta.graph_def)
    with copy.graph.as_default():
        return list(import_collections(meta, ""))


def _copy_values(original: Any, copy: Session) -> None:
    reads = {op: name for op in copy.graph.operations if (name := _read_of(op))}
    for variable, value in zip(reads, _fetch_each(original, list(reads.values()))):
        if value is not None:
            copy.state.variable(variable).assign(value)


def _read_of(op: Operation) -> str | None:
    """The name of a tensor that gives a variable's value, and needs nothing else."""
    if op.type not in op_kinds.VARIABLES:
        return None
    if op.type != "VarHandleOp":
        return op.outputs[0].name
    reads = (each for each in op.outputs[0].consumers() if each.type == "ReadVariableOp")
    return next((each.outputs[0].name for each in reads if not each.control_inputs), None)


def _fetch_each(original: Any, names: Sequence[str]) -> list[Any]:
    """The values of `names`, with None for each variable that has not been initialized."""
    try:
        return list(original.run(list(names))) if names else []
    except Exception as error:
        if type(error).__name__ not in ("FailedPreconditionError", "NotFoundError"):
            raise
    if len(names) == 1:
        return [None]
    half = len(names) // 2
    return _fetch_each(original, names[:half]) + _fetch_each(original, names[half:])


def _translated(value: Any, original: Any, copy: Session, depth: int = 3) -> Any:
    """`value`, with our nodes in the place of TensorFlow's."""
    if value is original:
        return copy
    if depth and type(value) in (list, tuple):
        return type(value)(_translated(item, original, copy, depth - 1) for item in value)
    if depth and type(value) is dict:
        return {
            _translated(key, original, copy, 0): _translated(item, original, copy, depth - 1)
            for key, item in value.items()
        }
    if not str(type(value).__module__).startswith("tensorflow."):
        return value
    with contextlib.suppress(AttributeError, KeyError, ValueError):
        if value is original.graph:
            return copy.graph
        if value.graph is original.graph:
            element = copy.graph.as_graph_element(value.name)
            variables = copy.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
            return next((each for each in variables if each.name == value.name), element)
    return value
