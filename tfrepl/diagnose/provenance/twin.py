"""The graph's shapes as the failed run had them, and as they would be after a change."""

from __future__ import annotations

import contextlib
import heapq
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from engine.core import shapes
from engine.core.operation import Operation, Tensor
from engine.core.shapes import ShapeError
from engine.ops.support.constants import partial_value
from engine.ops.support.stand_ins import Known
from tfrepl.analysis import op_kinds
from tfrepl.analysis.roles import initializer_of, variable_behind
from tfrepl.diagnose import origins
from tfrepl.diagnose.provenance.shape_oracle import SMALL, Question, results, small
from tfrepl.diagnose.wording import shape_of

_MAX_DEPTH = 30
_STEPS_FOR_ONE = 1500
_STEPS_FOR_ALL = 20_000


class Change(NamedTuple):
    """An op with other operands or attrs, or with outputs that are simply given."""

    operands: Mapping[int, Known | Tensor] = {}
    attrs: Mapping[str, Any] = {}
    outputs: Mapping[int, Known] = {}


class Verdict(NamedTuple):
    mends: bool  # The failed op accepts what it then gets.
    breaks: Operation | None  # An op that was content, and would not be.

    @property
    def fits(self) -> bool:
        return self.mends and self.breaks is None


class Twin:
    """`reads_shape` says whether a node's call took a size from some tensor's static shape."""

    def __init__(
        self,
        real: Mapping[Tensor, Known],
        failed: Operation | None,
        reads_shape: Callable[[Operation], bool],
    ) -> None:
        self._reads_shape = reads_shape
        self._real = real
        self._unrun: dict[Tensor, Known] = {}
        self._depth = 0
        # Only an op whose shape rule objects can show whether a change mends anything.
        self.failed = (
            failed if failed and Question(failed, self.operands(failed), None).objects else None
        )
        self._steps_left = _STEPS_FOR_ALL

    @property
    def is_fresh(self) -> bool:
        """False once it has done all the work that it may, and so finds nothing more."""
        return self._steps_left > 0

    def known(self, tensor: Tensor) -> Known:
        if tensor.op.type == "VarHandleOp":
            return Known(shape_of(tensor.op))
        if tensor in self._real:
            return Known(self._real[tensor].shape, small(self._real[tensor].value))
        if self._real and not shapes.is_known(tensor.sizes) and tensor.op.index >= 0:
            return self._worked_out(tensor)
        count = shapes.element_count(tensor.sizes)
        is_small = count is not None and count <= SMALL
        return Known(tensor.sizes, small(partial_value(tensor)) if is_small else None)

    def _worked_out(self, tensor: Tensor) -> Known:
        """The shape that a tensor would have had, if the run had come to it."""
        if tensor not in self._unrun and self._depth < _MAX_DEPTH:
            self._unrun[tensor] = static = Known(tensor.sizes)  # Loops lead back to it.
            self._depth += 1
            with contextlib.suppress(ShapeError):
                new = results(tensor.op, self.operands(tensor.op))[tensor.value_index]
                self._unrun[tensor] = _filled(new, static)
            self._depth -= 1
        return self._unrun.get(tensor, Known(tensor.sizes))

    def operands(self, op: Operation) -> list[Known]:
        return [Known(()) if _is_handle(each) else self.known(each) for each in op.inputs]

    def what_if(self, changes: Mapping[Operation, Change]) -> Verdict:
        """Carry a change forward, as far as it alters any shape."""
        altered: dict[Tensor, Known] = {}
        queue = [(self._order(op), id(op), op) for op in changes]
        heapq.heapify(queue)
        seen, mends, breaks = set(changes), False, None
        failed = self.failed
        for _ in range(min(_STEPS_FOR_ONE, self._steps_left)):
            if not queue:
                break
            self._steps_left -= 1
            op = heapq.heappop(queue)[-1]
            try:
                outputs = self._outputs(op, changes.get(op, Change()), altered)
            except ShapeError:
                breaks = breaks or (None if op is failed else op)
                continue
            mends |= op is failed
            for tensor, known in zip(op.outputs, outputs):
                if op is not failed and not _is_same(known, self.known(tensor)):
                    altered[tensor] = known
                    for reader in self._readers(tensor):
                        if reader not in seen:
                            seen.add(reader)
                            heapq.heappush(queue, (self._order(reader), id(reader), reader))
        return Verdict(mends and not queue, breaks)

    def _flattens(self, reshape: Operation) -> bool:
        """Whether its target was worked out in Python, to hold one example of any size."""
        return (
            reshape is not self.failed
            and keeps_examples(self, reshape)
            and self._reads_shape(reshape)
        )

    @staticmethod
    def _order(op: Operation) -> float:
        return op.index if op.index >= 0 else float("inf")  # The graph never took a refused op.

    def _readers(self, tensor: Tensor) -> list[Operation]:
        failed = self.failed
        with_gradients = failed is not None and failed.forward is not None
        readers = [
            op
            for op in tensor.consumers()
            if (with_gradients or op.forward is None) and not _follows_its_variable(op)
        ]
        return [*readers, failed] if failed and tensor in failed.inputs else readers

    def _outputs(
        self, op: Operation, change: Change, altered: Mapping[Tensor, Known]
    ) -> list[Known]:
        old = list(map(self.known, op.outputs))
        if change.outputs:
            return [change.outputs.get(at, known) for at, known in enumerate(old)]
        given = [change.operands.get(at, tensor) for at, tensor in enumerate(op.inputs)]
        operands = [
            altered.get(each) or self.known(each) if isinstance(each, Tensor) else each
            for each in given
        ]
        if op.type in op_kinds.ALIASES or op.type in op_kinds.MERGES:
            return [operands[0]] * len(old)
        if op.type == "Reshape" and (shape := operands[0].shape):
            is_to_rows = len(shape) > 2 and len(old[0].shape or ()) == 2
            if is_to_rows and self._flattens(op):
                return [Known((shape[0], shapes.element_count(shape[1:])))]
        attrs = {**op.attrs, **change.attrs}
        try:
            new = results(op, operands, attrs)
        except ShapeError:
            # A library would have made its own weights to fit.
            own = [is_made_to_fit(tensor, op) for tensor in op.inputs]
            if not any(own) or op is self.failed:
                raise
            free = [Known(k.shape and (None,) * len(k.shape)) for k in operands]
            new = results(op, [b if o else a for a, b, o in zip(operands, free, own)], attrs)
        return list(map(_filled, new, old))


def keeps_examples(twin: Twin, reshape: Operation) -> bool:
    """Whether each row of a reshape's result is one whole row of its input."""
    before, after = (twin.known(each).shape for each in (reshape.inputs[0], reshape.outputs[0]))
    each = shapes.element_count(before[1:]) if before and after else None
    return (
        each is not None
        and len(before or ()) > 1
        and each == shapes.element_count((after or ())[1:])
    )


def is_made_to_fit(tensor: Tensor, reader: Operation) -> bool:
    """Whether the call that made `reader` made this operand too, as a layer does its weights."""
    source = tensor.op
    while source.type in op_kinds.ALIASES:
        source = source.inputs[0].op
    variable = variable_behind(source)
    return variable is not None and origins.same_call(variable, reader)


def _is_handle(tensor: Tensor) -> bool:
    return tensor.op.type == "VarHandleOp"


def _follows_its_variable(op: Operation) -> bool:
    """Initializers, savers and optimizers are built to the shape of whatever variable there is."""
    if op.type in op_kinds.OPTIMIZER_UPDATES or op.type in op_kinds.SAVER:
        return True
    variable = variable_behind(op.inputs[0].op) if op.type in op_kinds.ASSIGNS else None
    if variable is None:
        return False
    return initializer_of(variable) is op or op.inputs[1].op.type in op_kinds.RESTORES


def _filled(new: Known, old: Known) -> Known:
    """Where the rule knows less than the run showed, take it that nothing changes."""
    if new.shape is None:
        return Known(old.shape)
    if old.shape is None or len(old.shape) != len(new.shape):
        return new
    return new._replace(shape=tuple(b if a is None else a for a, b in zip(new.shape, old.shape)))


def _is_same(new: Known, old: Known) -> bool:
    if new.shape != old.shape or new.value is None or old.value is None:
        return new.shape == old.shape
    return bool(new.value.tolist() == old.value.tolist())
