"""Static shapes for imported nodes. They may say less than TensorFlow's, and never too much."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.core import shapes
from engine.core.functions import Function
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape
from engine.core.tensor_shape import TensorShape

Hints = Mapping[Operation, Sequence[TensorShape]]  # From `_output_shapes`.

_ROUNDS = 6  # After this many, loop variables that still change are taken as unknown.
_CALL_DEPTH = 12
_entered: set[Function] = set()  # Those whose bodies are being built, since one may call itself.


def infer(op: Operation, hints: Hints) -> None:
    try:
        op.infer_shapes()
        if op.definition.calls and op not in hints and "f" in op.attrs:
            _take_result_shapes(op)
    except Exception:  # A file can hold any attrs. The op reports its fault when it is run.
        for tensor in op.outputs:
            tensor.sizes = None
    for tensor in op.outputs:  # Each Gather of a chain can double the rank.
        if tensor.sizes is not None and len(tensor.sizes) > shapes.MAX_RANK:
            tensor.sizes = None
    if op in hints:
        for tensor, hint in zip(op.outputs, hints[op]):
            if shapes.compatible(tensor.sizes, hint.sizes):
                tensor.sizes = shapes.merge(tensor.sizes, hint.sizes)


def _take_result_shapes(call: Operation) -> None:
    """A frozen graph notes no shapes for its calls, but their functions do for their arguments."""
    function = call.graph.functions[call.attrs["f"].name]
    if function in _entered or len(_entered) >= _CALL_DEPTH:
        return
    _entered.add(function)
    try:
        body = function.body
    finally:
        _entered.remove(function)
    # The noted shapes are those of tracing, which a graph that was edited since may not keep to.
    pairs = zip(call.inputs, body.inputs, strict=True)
    if all(shapes.relax(given.sizes, noted.sizes) == noted.sizes for given, noted in pairs):
        for tensor, result in zip(call.outputs, body.outputs, strict=True):
            tensor.sizes = result.sizes


def settle_loops(
    ordered: Sequence[Operation], back_edges: Sequence[tuple[Operation, Tensor]], hints: Hints
) -> None:
    """Loosen the shapes that hold only in a loop's first iteration.

    `ordered` was inferred as if each Merge had no back edge. Wherever the next iteration's shape
    differs, the Merge keeps what both agree on, and all that follows it is inferred again. The
    shapes that a file gives for a Merge are the loop's invariants, and stand.
    """
    back_edges = [(merge, tensor) for merge, tensor in back_edges if merge not in hints]
    loosened: dict[Operation, Shape] = {}
    for round_number in range(_ROUNDS + 1):
        changed = set()
        for merge, tensor in back_edges:
            before = merge.outputs[0].sizes
            after = shapes.relax(before, tensor.sizes) if round_number < _ROUNDS else None
            if after != before:
                loosened[merge] = after
                changed.add(merge)
        if not changed:
            return
        merges = {merge for merge, _ in back_edges}
        for op in ordered:
            if op in changed or any(tensor.op in changed for tensor in op.inputs):
                changed.add(op)
                _infer_again(op, hints, loosened, op in merges)


def _infer_again(
    op: Operation, hints: Hints, loosened: Mapping[Operation, Shape], is_loop_merge: bool
) -> None:
    for tensor in op.outputs:
        tensor.sizes = tensor.known = None
    infer(op, hints)
    if is_loop_merge and op in loosened:
        op.outputs[0].sizes = shapes.relax(op.outputs[0].sizes, loosened[op])
