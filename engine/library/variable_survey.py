"""What each variable of a graph is for: from its collections, or else from its structure."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, NamedTuple

from engine.core import registry
from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.op_types import ASSIGNS, VARIABLES
from engine.core.operation import Operation, Tensor
from engine.ops.support.shape_rules import source_of

# The key in `Graph.stores` of what a file says of its variable ops: trainable, frozen or optimizer.
STATED_KINDS = "stated kinds of variables"
_UPDATE = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
_READS = ("ReadVariableOp", "Cast")
# Sparse Adam and SGD have no op of their own. Their scope tells them: `Adam/update_w/...`.
_UPDATE_SCOPE = re.compile(r"(?:^|/)update_(?=(.+))")
_COUNTER = re.compile(r"(.*/)?(global_step|beta[12]_power|iter|iterations)(_\d+)?")
_STATISTIC = re.compile(r"moving_(mean|variance)|ExponentialMovingAverage")


class Finding(NamedTuple):
    variable: Any  # The Variable that a collection holds, or else the op.
    is_optimizers: bool
    is_trainable: bool
    initializer: Operation | None


def survey(graph: Graph) -> dict[Operation, Finding]:
    """A finding for each variable op, in graph order."""
    variables = [op for op in graph.operations if op.type in VARIABLES]
    listed = _listed(graph, GraphKeys.GLOBAL_VARIABLES, GraphKeys.LOCAL_VARIABLES)
    trainable = _listed(graph, GraphKeys.TRAINABLE_VARIABLES)
    listed.update(trainable)
    writers = _writers(graph)
    trained, optimizers = _optimized(writers)
    optimizers.update(_listed(graph, GraphKeys.GLOBAL_STEP))
    stated = graph.stores.get(STATED_KINDS, {})
    optimizers.update(op for op in variables if _COUNTER.fullmatch(op.name))
    optimizers.update(op for op, kind in stated.items() if kind == "optimizer")

    def is_trainable(op: Operation) -> bool:
        if op in stated:
            return bool(stated[op] == "trainable")
        if op in listed:
            return op in trainable
        if trained:
            return op in trained
        return bool(op.attrs["dtype"].is_floating) and not _STATISTIC.search(op.name)

    return {
        op: Finding(
            listed.get(op, op),
            op in optimizers and op not in trained,
            is_trainable(op),
            getattr(listed.get(op), "initializer", None) or _first_assignment(op, writers[op]),
        )
        for op in variables
    }


def _listed(graph: Graph, *keys: str) -> dict[Operation, Any]:
    return {getattr(item, "op", item): item for key in keys for item in graph.get_collection(key)}


def _variable_behind(tensor: Tensor) -> Operation | None:
    op = source_of(tensor)
    for op_type in reversed(_READS):
        if op.type == op_type and op.inputs:
            op = source_of(op.inputs[0])
    return op if op.type in VARIABLES else None


def _writers(graph: Graph) -> defaultdict[Operation | None, list[Operation]]:
    writers = defaultdict(list)
    for op in graph.operations:
        if op.inputs and registry.Effect.WRITE in op.definition.effects:
            writers[_variable_behind(op.inputs[0])].append(op)
    return writers


def _optimized(
    writers: defaultdict[Operation | None, list[Operation]],
) -> tuple[set[Operation], set[Operation]]:
    """The variables that an optimizer trains, and those that it keeps for itself."""
    trained: set[Operation] = set()
    own: set[Operation | None] = set()
    for variable, ops in writers.items():
        if variable is None:
            continue
        parent = variable.name.rpartition("/")[0]
        for op in ops:
            scopes = _UPDATE_SCOPE.findall(op.name)
            if _UPDATE.match(op.type):
                trained.add(variable)
                operands = zip(op.definition.inputs[1:], op.inputs[1:])
                own.update(
                    _variable_behind(x) for arg, x in operands if arg.name not in ("grad", "delta")
                )
            elif any(rest.startswith(f"{variable.name}/") for rest in scopes):
                trained.add(variable)
            elif scopes and any(f"/{parent}".endswith(f"/{r.rpartition('/')[0]}") for r in scopes):
                own.add(variable)
    return trained, {op for op in own if op is not None}


def _first_assignment(variable: Operation, writers: list[Operation]) -> Operation | None:
    """The assignment in the variable's own scope, or else the first one of a constant."""
    assignments = [op for op in writers if op.type in ASSIGNS and len(op.inputs) == 2]
    scope = f"{variable.name}/"
    candidates = [op for op in assignments if op.name.startswith(scope)]
    candidates += [op for op in assignments if op.inputs[1].op.type == "Const"]
    return candidates[0] if candidates else None
