"""What a graph says about its variables."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.core.dtypes import DType
from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.state import State
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.analysis.nodes import reach, value_type
from tfrepl.analysis.roles import initializer_of, roles, variable_behind, variable_survey

Kind = Literal["trainable", "frozen", "optimizer"]

_REGULARIZER_SCOPE = re.compile(r"/Regularizer(_\d+)?/")


@dataclass(frozen=True)
class VariableFacts:
    """A variable's op, with how it starts and what pulls it towards zero, in a few words each."""

    op: Operation
    kind: Kind
    dtype: DType
    shape: Shape
    initializer: str | None
    regularizer: str | None


def variable_facts(graph: Graph) -> list[VariableFacts]:
    """Describe every variable, in creation order."""
    handles = [op for op in graph.operations if op.type in op_kinds.VARIABLES]
    firsts = {State.key_of(op): op for op in reversed(handles)}  # Several may share one storage.
    variables = [op for op in handles if firsts[State.key_of(op)] is op]
    if not variables:
        return []
    regularizers = _regularizers(graph)
    return [
        VariableFacts(
            op, _kind(op), *value_type(op.outputs[0]), _initializer(op), regularizers.get(op)
        )
        for op in variables
    ]


def _kind(variable: Operation) -> Kind:
    finding = variable_survey(variable.graph)[variable]
    if finding.is_optimizers or roles(variable.graph)[variable] == "slot":
        return "optimizer"
    return "trainable" if finding.is_trainable else "frozen"


def _initializer(variable: Operation) -> str | None:
    assignment = initializer_of(variable)
    if assignment is None or len(assignment.inputs) < 2:
        return None
    value = assignment.inputs[1].op
    if value.type in op_kinds.FILLED:
        return _constant_text(value)

    def sources(op: Operation) -> list[Operation]:
        return [] if op.type in op_kinds.VARIABLES else [tensor.op for tensor in op.inputs]

    for op in reach([value], sources):
        if op.type in op_kinds.DISTRIBUTIONS:
            return op_kinds.DISTRIBUTIONS[op.type]
        if op.type in op_kinds.VARIABLES or op.type in op_kinds.PLACEHOLDERS:
            return f"from {op.name}"
    return value.type


def _constant_text(op: Operation) -> str:
    if op.type == "Fill":
        op = op.inputs[1].op
    if op.type != "Const":
        return {"ZerosLike": "zeros", "OnesLike": "ones"}.get(op.type, "filled")
    array = np.asarray(op.attrs["value"])
    array = array if any(array.strides) else array.flat[:1]  # One value may stand for billions.
    if not array.size or array.dtype.kind not in "biuf" or (array != array.flat[0]).any():
        return "constant"
    number = float(array.flat[0])
    return {0.0: "zeros", 1.0: "ones"}.get(number, f"constant {number:.3g}")


def _regularizers(graph: Graph) -> dict[Operation, str]:
    """Name the penalty on each variable that a regularization loss reads directly."""
    collected = map(node_of, graph.get_collection(GraphKeys.REGULARIZATION_LOSSES))
    scoped = (op for op in graph.operations if _REGULARIZER_SCOPE.search(op.name))
    role = roles(graph)

    def sources(op: Operation) -> list[Operation]:
        return [tensor.op for tensor in op.inputs if role[tensor.op] == "compute"]

    penalties: dict[Operation, set[str]] = {}
    losses = [op for op in (*collected, *scoped) if op is not None and role[op] == "compute"]
    for op in reach(losses, sources):
        if len(op.inputs) == 1 and (variable := variable_behind(op.inputs[0].op)):
            penalties.setdefault(variable, set()).add(op_kinds.PENALTIES.get(op.type, op.type))
    return {variable: " + ".join(sorted(kinds)) for variable, kinds in penalties.items()}
