"""Guesses which tensors a graph is meant to give, when nothing says so."""

from __future__ import annotations

from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from tfrepl.analysis.nodes import cached, reach
from tfrepl.analysis.roles import MACHINERY, roles

_PLUMBING = frozenset(
    {"Switch", "RefSwitch", "Enter", "RefEnter", "NextIteration", "RefNextIteration", "LoopCond"}
)
SHAPE_READERS = frozenset({"Shape", "ShapeN", "Size", "Rank", "TensorArraySizeV3", "ZerosLike"})


def likely_outputs(graph: Graph) -> list[Tensor]:
    """The results that nothing else in the model reads, in creation order."""
    return cached(graph, _likely_outputs)


def _likely_outputs(graph: Graph) -> list[Tensor]:
    role = roles(graph)

    def model_readers(op: Operation) -> list[Operation]:
        readers = graph.consumers_of(op)
        return [each for each in readers if role[each] not in MACHINERY and not _is_update(each)]

    def data_readers(op: Operation) -> list[Operation]:
        return [reader for reader in model_readers(op) if reader.type not in SHAPE_READERS]

    ends = [
        op
        for op in graph.operations
        if role[op] == "compute" and _gives_result(op) and not model_readers(op)
    ]
    fed, piped, weighted = (
        set(reach((op for op in graph.operations if role[op] == kind), data_readers))
        for kind in ("input", "pipeline", "variable")
    )
    # Builders and queues leave dead ends behind, which count only if there is nothing better.
    for wanted in (fed | (piped & weighted), weighted, piped):
        if chosen := [op for op in ends if op in wanted]:
            return [op.outputs[0] for op in chosen]
    return [op.outputs[0] for op in ends]


def _is_update(op: Operation) -> bool:
    return op.type.startswith(("Assign", "Scatter", "ResourceScatter")) and bool(
        op.definition.effects & Effect.WRITE
    )


def _gives_result(op: Operation) -> bool:
    if not op.outputs or op.type in _PLUMBING or _is_update(op):
        return False
    if op.type == "Identity" and op.inputs[0].op.type in _PLUMBING:
        return False  # The pivot of a branch.
    return op.outputs[0].dtype.is_numpy_compatible
