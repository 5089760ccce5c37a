"""Chooses the sizes that an input leaves open, so that the layers after it accept them."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping

from engine.core import shapes
from engine.core.functions import called_by
from engine.core.op_types import NEXT_ITERATION
from engine.core.operation import Operation, Tensor
from engine.core.shapes import ShapeError, Sizes
from engine.ops.support.shape_rules import source_of
from tfrepl.analysis.nodes import has_body, reach
from tfrepl.analysis.roles import MACHINERY, role

# Pictures must survive a few poolings, and a model may be made for one of the usual sizes.
_PIXELS = (64, 224, 256, 300, 299, 128, 32, 28, 48, 96, 112, 160, 227, 320, 384, 416, 512, 513)
_ITEMS = (8, 1, 2, 3, 16, 32, 64, 100, 128, 256, 512, 1024, 4096, 16000)
_MAX_CHECKS = 100_000  # Of one node against one set of shapes.
_MAX_CALL_DEPTH = 8


def workable_sizes(tensor: Tensor, shape: Sizes) -> tuple[int, ...]:
    """The first usual sizes that no shape rule refuses, or else just the first."""
    trials = _Trials()
    options = list(dict.fromkeys(_candidates(tensor, shape)))
    if len(options) == 1:
        return options[0]
    return next((sizes for sizes in options if trials.accepts(tensor, sizes)), options[0])


def _candidates(tensor: Tensor, shape: Sizes) -> Iterator[tuple[int, ...]]:
    is_picture = len(shape) >= 3 and shape[-1] in (1, 3, 4)
    is_unbatched = is_picture and len(shape) == 3 and shape[1] is None
    for batch in _batch_sizes(tensor) if shape[:1] == (None,) else [1]:
        for inner in (
            _PIXELS if is_picture or shape[1:] in ((1, None, None), (3, None, None)) else _ITEMS
        ):
            first = inner if is_unbatched else batch
            yield tuple(
                (inner if axis else first) if n is None else n for axis, n in enumerate(shape)
            )


def _batch_sizes(tensor: Tensor) -> list[int]:
    """One, and then the sizes that the model has been built around, as for an RNN's state."""
    leading = collections.Counter(
        output.sizes[0]
        for op in _downstream([tensor])
        for output in op.outputs
        if output.dtype.is_floating and len(output.sizes or ()) > 1 and output.sizes
    )
    return [1, *(size for size, _ in leading.most_common(4) if size)]


def _readers(op: Operation) -> list[Operation]:
    if op.type in NEXT_ITERATION:
        return []
    return [each for each in op.graph.consumers_of(op) if role(each) not in MACHINERY]


def _downstream(tensors: list[Tensor]) -> list[Operation]:
    """What reads the tensors, each node after its inputs. Loops are cut at their back edges."""
    starts = dict.fromkeys(op for tensor in tensors for op in tensor.consumers())
    found = set(reach((op for op in starts if role(op) not in MACHINERY), _readers))
    waiting = collections.Counter(reader for op in found for reader in _readers(op))
    ordered = sorted((op for op in found if not waiting[op]), key=lambda op: op.index)
    for op in ordered:
        for reader in _readers(op):
            waiting[reader] -= 1
            if not waiting[reader]:
                ordered.append(reader)
    return ordered


class _Trials:
    """Runs the shape rules on stand-ins for the nodes, which leaves the graph as it is."""

    def __init__(self) -> None:
        self._checks_left = _MAX_CHECKS

    def accepts(self, tensor: Tensor, sizes: Sizes) -> bool:
        try:
            self._propagate({tensor: sizes}, _MAX_CALL_DEPTH)
        except ShapeError:
            return False
        return True

    def _propagate(self, given: Mapping[Tensor, shapes.Shape], depth: int) -> dict[Tensor, Tensor]:
        copies = {}
        for tensor, sizes in given.items():
            copies[tensor] = Tensor(tensor.op, tensor.value_index, tensor.dtype)
            copies[tensor].sizes = sizes
        if self._checks_left > 0:
            for op in _downstream(list(given)):
                self._checks_left -= 1
                inputs = tuple(copies.get(tensor, tensor) for tensor in op.inputs)
                dtypes = [tensor.dtype for tensor in op.outputs]
                copy = Operation(op.graph, op.definition, op.name, inputs, op.attrs, dtypes)
                self._infer(copy, depth)
                for own, tried in zip(op.outputs, copy.outputs):
                    tried.sizes = shapes.merge(tried.sizes, own.sizes)
                    copies[own] = tried
        if self._checks_left <= 0:
            raise ShapeError("The graph is too large to try every size.")
        return copies

    def _infer(self, op: Operation, depth: int) -> None:
        functions = called_by(op) if op.definition.calls and "f" in op.attrs else []
        if functions and depth and has_body(functions[0]):
            body = functions[0].body
            given = {own: each.sizes for own, each in zip(body.inputs, op.inputs) if each.sizes}
            inner = self._propagate(given, depth - 1)
            for tensor, result in zip(op.outputs, body.outputs):
                tensor.sizes = inner.get(result, result).sizes
            return
        if op.type == "TensorArrayReadV3" and op.definition.kernel:
            # This is how a sequence gets into an RNN's loop, and the rule does not follow it.
            writer = source_of(op.inputs[2])
            if writer.type == "TensorArrayScatterV3" and (steps := writer.inputs[2].sizes):
                op.outputs[0].sizes = steps[1:]
                return
        try:
            op.infer_shapes()
        except ShapeError:
            raise
        except Exception:  # A file can hold any attrs, and that is no fault of these sizes.
            return
