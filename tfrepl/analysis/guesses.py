"""Guesses at what a file does not say: the shape of an input, and a trained model's predictions."""

from __future__ import annotations

import itertools

from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from engine.ops.support.constants import constant_value
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import reach
from tfrepl.analysis.roles import roles

_MAX_STEPS = 64


def likely_shape(tensor: Tensor) -> Shape:
    """The tensor's shape or, if even its rank is unknown, what its first layer implies."""
    if tensor.sizes is not None:
        return tensor.sizes
    queue = [(tensor, 0)]  # With the number of leading axes that have been added on the way.
    for source, added in itertools.islice(queue, _MAX_STEPS):
        for op in source.consumers():
            if op.definition.kernel is None:
                continue
            if shape := _shape_noted_for(op):
                return shape[added:]
            if op.inputs[0] is not source:
                continue
            if shape := _shape_taken_by(op):
                return shape[added:]
            if op.type in op_kinds.KEEPS_SHAPE or op.type in op_kinds.KEEPS_CHANNELS:
                queue.append((op.outputs[0], added))
            elif op.type == "ExpandDims" and constant_value(op.inputs[1]) == 0:
                queue.append((op.outputs[0], added + 1))
    return None


def _shape_noted_for(op: Operation) -> Shape:
    """What follows for an input of unknown rank from the shape of the node's output."""
    sizes = op.outputs[0].sizes if op.outputs else None
    if sizes and op.type == "ConcatV2" and (axis := constant_value(op.inputs[-1])) is not None:
        at = axis.item() % len(sizes)
        own = 1 if sizes[at] == len(op.inputs) - 1 else None
        return (*sizes[:at], own, *sizes[at + 1 :])
    return sizes if op.type in op_kinds.COPIES else None


def _shape_taken_by(op: Operation) -> Shape:
    weights = op.inputs[1].sizes if len(op.inputs) > 1 else None
    if weights and len(weights) > 2 and op.type in op_kinds.FORWARD_CONVOLUTIONS:
        space = (None,) * (len(weights) - 2)
        channels_first = op.attrs.get("data_format", "").startswith("NC")
        return (None, weights[-2], *space) if channels_first else (None, *space, weights[-2])
    if weights and op.type in op_kinds.PLAIN_PRODUCTS and not op.attrs.get("transpose_a"):
        return (None, weights[-1 if op.attrs.get("transpose_b") else 0])
    if op.type == "Reshape" and len(op.outputs[0].sizes or ()) > 1:
        return op.outputs[0].sizes
    return None


def likely_predictions(graph: Graph, inputs: list[Tensor]) -> list[Tensor]:
    """In a graph that ends in a loss: what the layers give, just before it meets the labels.

    Labels are the inputs that never pass through a layer.
    """
    role = roles(graph)

    def readers(op: Operation) -> list[Operation]:
        return computing(graph.consumers_of(op))

    def computing(ops: list[Operation]) -> list[Operation]:
        return [op for op in ops if role[op] == "compute" and op.type not in op_kinds.SHAPE_READERS]

    def sources(op: Operation) -> list[Operation]:
        return [tensor.op for tensor in op.inputs if role[tensor.op] == "compute"]

    def weighted_readers(op: Operation) -> list[Operation]:
        return [each for each in graph.consumers_of(op) if role[each] == "variable"] + readers(op)

    weights = [op for op in graph.operations if op.type in op_kinds.VARIABLES]
    weighted = set(reach(weights, weighted_readers))
    layers = [
        op
        for op in graph.operations
        if role[op] == "compute" and op in weighted and op.type in op_kinds.WEIGHTED_LAYERS
    ]
    before_layers = set(reach(layers, sources))
    data = [computing(tensor.consumers()) for tensor in inputs if tensor.sizes != ()]
    labelled = set(
        reach((op for ops in data if before_layers.isdisjoint(ops) for op in ops), readers)
    )
    after_layers = set(reach(layers, readers)) - labelled

    found: dict[Tensor, None] = {}
    for op in sorted(labelled, key=lambda op: op.index):
        for tensor in op.inputs:
            if tensor.op in after_layers:
                found[_unprepared(tensor)] = None
    # What is computed from one prediction, on the way to the loss, is not another.
    derived = set(reach((op for tensor in found for op in readers(tensor.op)), readers))
    return [tensor for tensor in found if tensor.op not in derived and tensor.sizes != ()]


def _unprepared(tensor: Tensor) -> Tensor:
    for _ in range(_MAX_STEPS):
        if tensor.op.type not in op_kinds.PREPARES_FOR_LOSS or not tensor.op.inputs:
            break
        tensor = tensor.op.inputs[0]
    return tensor
