"""Commands that list and describe nodes."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from engine.core.operation import Operation
from tfrepl.analysis import paths
from tfrepl.analysis.nodes import all_nodes, find_node, node_name, op_of
from tfrepl.analysis.placeholders import placeholder_states
from tfrepl.analysis.roles import Role
from tfrepl.analysis.roles import role as role_of
from tfrepl.analysis.spelling import closest
from tfrepl.analysis.variables import variable_facts
from tfrepl.commands.arguments import ArgumentKind, Fetch, Node, OpName, Text, unquote, verbatim
from tfrepl.commands.declare import command
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.details import LineNodes, NodeDetails, NodeSource
from tfrepl.render.nodes import NodeList, NodePath, NodeTree
from tfrepl.render.placeholders import PlaceholderList
from tfrepl.render.variables import VariableList
from tfrepl.source.frames import SourceLine, call_stack, made_at
from tfrepl.workspace.resolve import lookup, matching_nodes, resolve_one
from tfrepl.workspace.state import Workspace

Glob = Annotated[str, ArgumentKind(verbatim, complete="node")]

_FILE_AND_LINE = re.compile(r"(.+\.\w+|<.+>):(\d+)|(<.+>)")


@command("Look", paged=True)
def nodes(
    workspace: Workspace,
    glob: Glob = "",
    *,
    op: OpName = "",
    role: Role | None = None,
    tree: bool = False,
) -> NodeList:
    """List nodes, with their Python names, ops, dtypes, shapes and source lines.

    A GLOB with no wildcard lists that node and that scope, or else every name that contains it.
    The nodes of the functions that the graph calls come last, as `FUNCTION/NODE`.

    --op: Only ops of this type, in any letter case. Commas separate several, and globs work.
    --role: Only nodes with this role: input, pipeline, compute, constant, variable, slot,
      initializer, gradient, optimizer, saver, summary or assertion.
    --tree: Group by scope.
    > nodes conv*
    > nodes --op Conv2D,MatMul --role compute
    """
    everything = all_nodes(workspace.graph)
    found = _matching(workspace, unquote(glob)) if glob else everything
    remark = f"No node matches `{glob}`." + _guess(glob, everything) if not found else ""
    if op:
        types = {each.type for each in everything}
        wanted = _matching_types(types, op)
        found = [each for each in found if each.type in wanted]
        if not wanted:
            guesses = "".join(f" Did you mean `{guess}`?" for guess in closest(op, types, 1))
            remark = f"No node is a `{op}`.{guesses}"
    if role:
        found = [each for each in found if role_of(each) == role]
    if not everything:
        remark = "The graph is empty. `load PATH` opens a model; or build one here, with `tf`."
    return NodeList(found, workspace.names(), tree, "" if found else remark or "No node matches.")


def _matching(workspace: Workspace, glob: str) -> list[Operation]:
    if re.search(r"[*?\[]", glob):
        return matching_nodes(workspace, glob)
    named = [op_of(element) for element in lookup(workspace, glob)]
    found = list(dict.fromkeys(named + matching_nodes(workspace, glob.rstrip("/") + "/*")))
    if found:
        return sorted(found, key=lambda op: op.index) if not workspace.graph.functions else found
    return [op for op in all_nodes(workspace.graph) if glob.lower() in node_name(op).lower()]


def _guess(glob: str, everything: Sequence[Operation]) -> str:
    guesses = closest(glob.strip("*"), map(node_name, everything))
    return " Closest names: " + ", ".join(f"`{name}`" for name in guesses) if guesses else ""


def _matching_types(types: set[str], globs: str) -> set[str]:
    patterns = globs.lower().split(",")
    return {name for name in types if any(fnmatchcase(name.lower(), each) for each in patterns)}


@command("Look", paged=True)
def node(workspace: Workspace, name: Node) -> NodeDetails:
    """Describe a node: its attributes, inputs, consumers, source line and latest value.

    > node conv1/Conv2D
    """
    known = {tensor: workspace.known_value(tensor) for tensor in name.outputs}
    values = {tensor: value for tensor, value in known.items() if value is not None}
    return NodeDetails(
        name, workspace.names(), role_of(name), {} if name.type == "Const" else values
    )


@command("Look", paged=True)
def placeholders(workspace: Workspace, *, for_: Sequence[Fetch] = ()) -> PlaceholderList:
    """Show whether each placeholder is fed, waiting, has a default, or is orphaned.

    An orphan is one that nothing reads, that no Python name holds, or that a newer twin replaced.
    It is dangerous if a live fetch still needs it: a likely output of a loaded model, or a node
    that a Python name holds.

    --for: List only those that these fetches need.
    > placeholders --for loss accuracy
    """
    names, fetches = workspace.names(), [op_of(fetch) for fetch in for_] or None
    return PlaceholderList(
        placeholder_states(workspace.graph, names, workspace.fed, fetches), names
    )


@command("Look", paged=True)
def inputs(workspace: Workspace, name: Node, *, depth: int = 3) -> NodeTree:
    """Show the tree of what a node reads.

    `+2` marks a node with two inputs that are not shown, and `again` one that is opened elsewhere.

    --depth: How many levels to show; 3 by default.
    > inputs loss --depth 5
    """
    return NodeTree(paths.tree(name, paths.input_edges, _checked(depth)), workspace.names())


@command("Look", paged=True)
def consumers(workspace: Workspace, name: Node, *, depth: int = 3) -> NodeTree:
    """Show the tree of what reads a node.

    --depth: How many levels to show; 3 by default.
    > consumers x
    """
    return NodeTree(paths.tree(name, paths.consumer_edges, _checked(depth)), workspace.names())


def _checked(depth: int) -> int:
    if depth < 1:
        raise UsageError("`--depth` must be at least 1.")
    return depth


@command("Look", paged=True)
def path(workspace: Workspace, a: Node, b: Node) -> NodePath:
    """Show the shortest path between two nodes, in the direction that data flows.

    > path x loss
    """
    in_functions = a.graph.function or b.graph.function
    dependencies = paths.through_calls(workspace.graph) if in_functions else Operation.dependencies
    found = paths.shortest_path(a, b, dependencies) or paths.shortest_path(b, a, dependencies)
    if found is None:
        neither = f"neither of `{node_name(a)}` and `{node_name(b)}` depends on the other"
        raise CommandError(f"There is no path: {neither}.", code="no-path")
    return NodePath(found, workspace.names())


@command("Look", paged=True)
def variables(workspace: Workspace, glob: Glob = "") -> VariableList:
    """List variables: trainable, frozen or the optimizer's, and whether they have a value.

    The initializer and the regularizer are read from the graph. A bare GraphDef does not say
    which variables are trainable: they are those that its optimizer updates or, if it has none,
    the floating-point ones other than moving averages.

    > variables conv*
    """
    facts = variable_facts(workspace.graph)
    if glob:
        wanted = set(_matching(workspace, unquote(glob)))
        facts = [each for each in facts if each.op in wanted]
    initialized = {each.op for each in facts if workspace.is_initialized(each.op)}
    return VariableList(facts, initialized, workspace.names())


@command("Look", usage="source [NAME|FILE:LINE]", paged=True)
def source(workspace: Workspace, what: Text = "") -> NodeSource | LineNodes:
    """Show the line that made a node, or the nodes that a line made.

    With no argument, it counts the nodes of every line.

    > source loss
    > source train.py:12
    """
    place = _FILE_AND_LINE.fullmatch(what)
    if what and (not place or find_node(workspace.graph, place[1] or "")):
        op = op_of(resolve_one(workspace, what))
        if made_at(op) is None:
            raise CommandError(f"`{node_name(op)}` came from a file, so it has no source line.")
        return NodeSource(op)

    lines: dict[SourceLine, list[Operation]] = {}
    for op in workspace.graph.operations:
        for line in dict.fromkeys(call_stack(op)) if place else filter(None, [made_at(op)]):
            lines.setdefault(line, []).append(op)
    if not lines:
        raise CommandError("No node of this graph was made by Python code of yours.")
    if not place:
        return LineNodes(dict(sorted(lines.items(), key=_reading_order)), workspace.names(), False)
    file, number = place[1] or place[3], int(place[2] or 1)
    in_file = {line: ops for line, ops in lines.items() if _is_file(line.file, file)}
    chosen = {line: ops for line, ops in in_file.items() if line.line == number}
    if not chosen:
        near = sorted(in_file or lines, key=lambda line: abs(line.line - number))[:3]
        places = ", ".join(f"`{line.place}`" for line in sorted(near))
        raise CommandError(f"`{what}` made no nodes.", f"Lines that did: {places}")
    return LineNodes(chosen, workspace.names(), True)


def _reading_order(entry: tuple[SourceLine, list[Operation]]) -> tuple[str, int]:
    line, ops = entry
    return ("", ops[0].index) if line.file.startswith("<") else line


def _is_file(path: str, typed: str) -> bool:
    return path.endswith(os.sep + typed) or os.path.abspath(path) == os.path.abspath(typed)
