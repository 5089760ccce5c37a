"""Finds what a NAME means.

It is a Python name that the user bound to a graph object, else a node or tensor name, else a glob
or a Python expression. It is never a builtin, since `input` is a common name for a node.
"""

from __future__ import annotations

import ast
import fnmatch
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from engine.core import nest
from engine.core.composite import Composite
from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis.nodes import all_nodes, element_name, find_node, node_name
from tfrepl.analysis.phrases import plural, some
from tfrepl.analysis.spelling import closest
from tfrepl.errors import CommandError, UnknownNameError

if TYPE_CHECKING:
    from tfrepl.workspace.state import Workspace

Element = Tensor | Operation

_TENSOR_NAME = re.compile(r"(.+):(\d+)")
_NODE_NAME = re.compile(r"[\w.\-/>:*?]+")


def resolve(workspace: Workspace, text: str) -> list[Element]:
    """Everything that `text` names: at least one. A node with outputs gives its first."""
    found = lookup(workspace, text) or _by_glob(workspace, text) or _by_python(workspace, text)
    if not found:
        raise _unknown(workspace, text)
    return found


def resolve_one(workspace: Workspace, text: str) -> Element:
    """The one tensor or node that `text` names."""
    found = resolve(workspace, text)
    if len(found) > 1:
        names = some([element_name(element) for element in found])
        raise CommandError(f"`{text}` gives {len(found):,} nodes where one is needed: {names}.")
    return found[0]


def as_tensor(element: Element) -> Tensor:
    """The tensor itself, or a node's first output."""
    if isinstance(element, Tensor):
        return element
    if not element.outputs:
        raise CommandError(f"`{node_name(element)}` is a {element.type}, which has no value.")
    return element.outputs[0]


def lookup(workspace: Workspace, text: str) -> list[Element]:
    """What `text` names exactly, if anything. No Python is evaluated."""
    if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"":
        return _by_graph_name(workspace, text[1:-1])
    bound = _graph_objects(workspace.namespace.get(text))
    if bound and all(map(workspace.owns, bound)):
        return bound
    return _by_graph_name(workspace, text) or bound


def operand_names(expression: ast.AST) -> set[str]:
    """The names in an expression that may stand for nodes: all but those that it calls."""
    called = {node.func for node in ast.walk(expression) if isinstance(node, ast.Call)}
    return {n.id for n in ast.walk(expression) if isinstance(n, ast.Name) and n not in called}


def matching_nodes(workspace: Workspace, glob: str) -> list[Operation]:
    """The nodes whose graph name fits a glob, in creation order."""
    graph = workspace.graph
    function = graph.functions.get(glob.partition("/")[0])
    nodes = function.body.graph.operations if function else all_nodes(graph)
    fits = re.compile(fnmatch.translate(glob)).match
    return [op for op in nodes if fits(op.name) or (op.graph.function and fits(node_name(op)))]


def _default_element(op: Operation) -> Element:
    return op.outputs[0] if op.outputs else op


def _by_graph_name(workspace: Workspace, text: str) -> list[Element]:
    name, index = match.groups() if (match := _TENSOR_NAME.fullmatch(text)) else (text, None)
    op = find_node(workspace.graph, name)
    if op is None:
        alias = workspace.loaded.aliases.get(text)
        return [alias] if alias is not None else _inside_functions(workspace, text)
    if index is None:
        return [_default_element(op)]
    if int(index) >= len(op.outputs):
        has = plural(len(op.outputs), "output")
        raise UnknownNameError(f"`{name}` has {has}, so there is no `{text}`.", [name])
    return [op.outputs[int(index)]]


def _inside_functions(workspace: Workspace, name: str) -> list[Element]:
    """Nodes inside functions also answer to their own names, without the function's."""
    if not workspace.graph.functions:
        return []
    return [_default_element(op) for op in all_nodes(workspace.graph) if op.name == name]


def _by_glob(workspace: Workspace, text: str) -> list[Element]:
    if " " in text or not any(char in text for char in "*?["):
        return []
    # `layers[0]` is Python if `layers` is bound, even though a node may be called `layers0`.
    if "*" not in text and text.partition("[")[0] in workspace.namespace:
        return []
    return [_default_element(op) for op in matching_nodes(workspace, text)]


def _by_python(workspace: Workspace, text: str) -> list[Element]:
    """Evaluate an expression, in which nodes with simple names may stand as Python names."""
    try:
        tree = ast.parse(text, mode="eval")
    except (SyntaxError, ValueError):
        return []
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if _NODE_NAME.fullmatch(text) and not names <= workspace.namespace.keys():
        return []  # A mistyped `scope/name`, rather than a division.
    value = workspace.evaluate(text)
    elements = _graph_objects(value)
    if not elements and not text.isidentifier():
        leaves = nest.flatten(value)
        if leaves and all(isinstance(leaf, str) for leaf in leaves):
            return [element for leaf in leaves for element in resolve(workspace, leaf)]
        raise CommandError(f"`{text}` gives {_kind_of(value)}, not a node or a tensor.")
    return elements


def _graph_objects(value: object) -> list[Element]:
    """The tensors and nodes in `value`, or nothing unless that is all that it holds."""
    elements: list[Element] = []
    for leaf in _leaves(value):
        if isinstance(leaf, TensorLike):
            elements.append(leaf.as_graph_element())
        elif isinstance(leaf, Composite):
            elements += leaf.components()
        elif isinstance(leaf, Operation):
            elements.append(leaf)
        else:
            return []
    return elements


def _leaves(value: object, depth: int = 8) -> Iterator[object]:
    if depth and isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item, depth - 1)
    else:
        yield value


def _kind_of(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _unknown(workspace: Workspace, text: str) -> UnknownNameError:
    nodes = all_nodes(workspace.graph)
    if not nodes:
        advice = "`load PATH` opens a model; or build one here, with `tf`."
        return UnknownNameError(f"There is no `{text}`: the graph is empty.", [], advice)
    if text in workspace.namespace:
        held = _kind_of(workspace.namespace[text])
        message = f"`{text}` holds {held}, not a node, and no node has that name."
    elif any(char in text for char in "*?"):
        message = f"No node matches `{text}`."
    else:
        message = f"No node or Python name is called `{text}`."
    if text in ("true", "false"):
        return UnknownNameError(message, [], f"Python spells it `{text.title()}`.")
    bound = [name for name, value in workspace.namespace.items() if _graph_objects(value)]
    names = dict.fromkeys([*bound, *workspace.loaded.aliases, *map(node_name, nodes)])
    return UnknownNameError(message, closest(text.removesuffix(":0").strip("*'\""), names))
