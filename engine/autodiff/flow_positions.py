"""Where each tensor lies: in which loops and cond branches.

This is read from the graph's edges alone, so it works alike on built and on imported graphs.
"""

from __future__ import annotations

from collections.abc import Iterator

from engine.core.op_types import ENTER, EXIT, MERGE, NEXT_ITERATION, SWITCH
from engine.core.operation import Operation, Tensor


class FlowPosition:
    """The root, the frame of a loop, or one side of a predicate."""

    def __init__(
        self, parent: FlowPosition | None = None, pred: Tensor | None = None, side: int = 0
    ) -> None:
        self.parent = parent
        self.pred = pred  # None unless it is a branch.
        self.side = side
        self.frame: FlowPosition = parent.frame if parent and pred is not None else self
        self.inner: dict[object, FlowPosition] = {}

    def outward(self) -> Iterator[FlowPosition]:
        place: FlowPosition | None = self
        while place is not None:
            yield place
            place = place.parent

    def branches(self) -> list[FlowPosition]:
        """The branches around it within its frame, outermost first."""
        around = []
        place = self
        while place.pred is not None and place.parent is not None:
            around.append(place)
            place = place.parent
        return around[::-1]

    def branch(self, pred: Tensor, side: int) -> FlowPosition:
        key = (_origin(pred), side)
        if key not in self.inner:
            self.inner[key] = FlowPosition(self, pred, side)
        return self.inner[key]


def _origin(pred: Tensor) -> Tensor:
    """The tensor of which a predicate is a copy."""
    while pred.op.type == "Identity" or is_cond_switch(pred.op) or is_constant_enter(pred.op):
        pred = pred.op.inputs[0]
    return pred


def is_constant_enter(op: Operation) -> bool:
    return op.type in ENTER and op.attrs["is_constant"]


def is_cond_switch(op: Operation) -> bool:
    return op.type in SWITCH and op.inputs[1].op.type != "LoopCond"


def is_loop_merge(op: Operation) -> bool:
    return op.type in MERGE and any(
        tensor.op.type in ENTER and not tensor.op.attrs["is_constant"] for tensor in op.inputs
    )


def common(first: FlowPosition, second: FlowPosition) -> FlowPosition:
    """The innermost place that holds both."""
    around = set(second.outward())
    return next(place for place in first.outward() if place in around)


class Places:
    def __init__(self) -> None:
        self.root = FlowPosition()
        self._of_op: dict[Operation, FlowPosition] = {}

    def of(self, tensor: Tensor) -> FlowPosition:
        op = tensor.op
        place = self.of_op(op)
        return place.branch(op.inputs[1], tensor.value_index) if is_cond_switch(op) else place

    def of_op(self, op: Operation) -> FlowPosition:
        """Where an op's outputs lie, or for a Switch its inputs."""
        known = self._of_op
        entered = set()
        stack = [op]
        while op not in known:
            top = stack[-1]
            unknown = [source for source in _sources(top) if source not in known]
            if not unknown:
                if top not in known:
                    known[top] = self._derive(top)
                stack.pop()
            elif top in entered:
                raise ValueError(f"The graph has a cycle that is not a loop, through {top.name!r}.")
            else:
                entered.add(top)
                stack += unknown
        return known[op]

    def _derive(self, op: Operation) -> FlowPosition:
        around = [self.of(tensor) for tensor in op.inputs if tensor.op.type not in NEXT_ITERATION]
        if op.type in MERGE and around:
            place = around[0]
            for other in around[1:]:
                place = common(place, other)
            return place
        around += [self._of_op[source] for source in op.control_inputs]
        place = around[0] if around else self.root
        for other in around[1:]:
            if other is not place:
                place = _within_both(place, other, op)
        if op.type in ENTER:
            return _loop_entered_from(place, op.attrs["frame_name"])
        if op.type in EXIT:
            return place.frame.parent or self.root
        return place


def _sources(op: Operation) -> list[Operation]:
    if op.type in MERGE:
        return [tensor.op for tensor in op.inputs if tensor.op.type not in NEXT_ITERATION]
    return op.dependencies()


def _within_both(first: FlowPosition, second: FlowPosition, op: Operation) -> FlowPosition:
    if first.frame is not second.frame:
        raise ValueError(f"Node {op.name!r} has inputs from different frames.")
    if first in second.outward():
        return second
    shared = first.branches()
    for branch in second.branches():
        if branch not in shared and branch.pred is not None:
            first = first.branch(branch.pred, branch.side)
    return first


def _loop_entered_from(place: FlowPosition, name: str) -> FlowPosition:
    loop = place.frame.inner.setdefault(name, FlowPosition(place))
    if loop.parent is not place and loop.parent in set(place.outward()):
        loop.parent = place  # A loop lies as deep as the deepest value that enters it.
    return loop
