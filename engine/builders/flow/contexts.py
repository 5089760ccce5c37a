"""Cond branches and loops under construction, which route values in as nodes are added.

A value from outside reaches a branch through a Switch, and a loop through a constant Enter. A
node that no such value ties to its context waits for the context's pivot instead.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from engine.builders.base import add_op, constant
from engine.core.graph import Graph, get_default_graph
from engine.core.op_types import ENTER
from engine.core.operation import Operation, Tensor
from engine.core.registry import OpType
from engine.core.shapes import Shape

# The key, in `Graph.stores`, of the branches and loops that `cond` and `while_loop` have finished.
FINISHED = "finished contexts"


class History(Protocol):
    """What a reverse loop knows of the forward loop that it differentiates."""

    def holds(self, op: Operation) -> bool:
        """Whether the op lies in a forward loop, which is over when the reverse one runs."""

    def recall(self, tensor: Tensor) -> Tensor:
        """A tensor that has the value that `tensor` had in the matching forward iteration."""


class Context:
    """What branches and loops share. It is the graph's `Flow`."""

    pivot: Operation  # Alive exactly when the nodes inside should run.

    def __init__(self, outer: Context | None, history: History | None = None) -> None:
        self.outer = outer
        self.history: History | None = history or (outer.history if outer else None)
        self.captured: dict[Tensor, Tensor] = {}  # For each tensor from outside, its stand-in.

    def route(
        self, definition: OpType, inputs: tuple[Tensor, ...], controls: list[Operation]
    ) -> tuple[tuple[Tensor, ...], list[Operation]]:
        inputs, controls = self.admit(inputs, controls)
        return inputs, [*controls, self.pivot] if self._needs_pivot(inputs) else controls

    def admit(
        self, inputs: Sequence[Tensor], controls: list[Operation]
    ) -> tuple[tuple[Tensor, ...], list[Operation]]:
        """Stand-ins, inside, for tensors and control inputs that may lie anywhere."""
        if self.history is not None:
            inputs = [self.history.recall(tensor) for tensor in inputs]
            controls = [op for op in controls if not self.history.holds(op)]
        return tuple(map(self.bring, inputs)), [self.bring_control(op) for op in controls]

    def bring(self, tensor: Tensor) -> Tensor:
        """The tensor as the nodes inside must read it."""
        if tensor.op.flow is self:
            return tensor
        if tensor not in self.captured:
            if _is_visible(tensor.op, self):
                return tensor
            self.captured[tensor] = self._capture(bring_into(self.outer, tensor))
        return self.captured[tensor]

    def bring_control(self, op: Operation) -> Operation:
        """An op in this frame that finishes after `op`."""
        return op if self.outer is None else self.outer.bring_control(op)

    def _capture(self, tensor: Tensor) -> Tensor:
        raise NotImplementedError

    def _needs_pivot(self, inputs: Sequence[Tensor]) -> bool:
        return not inputs


def current_context() -> Context | None:
    flow = get_default_graph().flow
    return flow if isinstance(flow, Context) else None


def enclosing(context: Context | None) -> Iterator[Context]:
    """A context and those around it, innermost first."""
    while context is not None:
        yield context
        context = context.outer


def inside(graph: Graph, context: Context | None) -> contextlib.AbstractContextManager[None]:
    """Build in a context. Control dependencies are left out: its pivot has waited for them."""
    return graph.scoped(flow=context, controls=[])


def bring_into(context: Context | None, tensor: Tensor) -> Tensor:
    if context is not None:
        return context.bring(tensor)
    _is_visible(tensor.op, None)
    return tensor


def _is_visible(op: Operation, context: Context | None) -> bool:
    """Whether the op was built in `context` or beneath it. Raises if a loop lies in between."""
    loop = None
    for home in (*enclosing(op.flow), None):
        if home is context:
            if loop is not None:
                raise ValueError(
                    f"Cannot use {op.name!r} as input to a node outside {loop.name!r} because "
                    f"{op.name!r} is in a while loop. Return it from the loop instead."
                )
            return True
        if isinstance(home, Loop):
            loop = home
    return False


def add_unrouted(
    context: Context | None,
    op_type: str,
    *inputs: Any,
    controls: Sequence[Operation] = (),
    **attrs: Any,
) -> Operation:
    """Add a node with exactly these inputs, whose outputs count as lying in `context`."""
    with get_default_graph().scoped(flow=None, controls=list(controls)):
        op = add_op(op_type, *inputs, **attrs)
    op.flow = context
    return op


def _keeping_ref(op_type: str, tensor: Tensor) -> str:
    return f"Ref{op_type}" if tensor.dtype.is_ref else op_type


class Branch(Context):
    """One side of a cond."""

    sibling: Branch

    def __init__(
        self, outer: Context | None, pred: Tensor, side: int, history: History | None
    ) -> None:
        super().__init__(outer, history)
        self.pred = pred
        self.side = side  # The output of a Switch that feeds it: 1 if `pred` is true.

    def _capture(self, tensor: Tensor) -> Tensor:
        switch = add_unrouted(self, _keeping_ref("Switch", tensor), tensor, self.pred)
        return switch.outputs[self.side]


def open_branches(
    outer: Context | None,
    pred: Tensor,
    controls: Sequence[Operation] = (),
    history: History | None = None,
) -> tuple[Branch, Branch]:
    """The false and the true branch of a predicate that is already inside `outer`."""
    if outer is not None:
        controls = [*controls, outer.pivot]
    switch = add_unrouted(outer, "Switch", pred, pred, controls=controls)
    if_true = add_unrouted(outer, "Identity", switch.outputs[1], name="switch_t")
    if_false = add_unrouted(outer, "Identity", switch.outputs[0], name="switch_f")
    pred = add_unrouted(outer, "Identity", pred, name="pred_id", controls=controls).outputs[0]
    false, true = (Branch(outer, pred, side, history) for side in (0, 1))
    false.pivot, false.sibling, if_false.flow = if_false, true, false
    true.pivot, true.sibling, if_true.flow = if_true, false, true
    return false, true


class Loop(Context):
    """A while loop's frame. Variables may be added to it at any time."""

    condition: Tensor  # The output of its LoopCond.

    def __init__(
        self,
        outer: Context | None,
        name: str,
        parallel_iterations: int = 10,
        history: History | None = None,
    ) -> None:
        super().__init__(outer, history)
        self.name = name
        self.parallel_iterations = parallel_iterations
        self._awaited: dict[Operation, Operation] = {}

    def enter(
        self, tensor: Tensor, is_constant: bool, controls: Sequence[Operation] = ()
    ) -> Tensor:
        """Carry in a tensor that is already inside the outer context."""
        if isinstance(self.outer, Loop) and _is_invariant(tensor):
            # Otherwise this loop would start once more, as the outer one tests its condition.
            controls = [*controls, self.outer.pivot]
        return add_unrouted(
            self,
            _keeping_ref("Enter", tensor) if is_constant else "Enter",
            tensor,
            controls=controls,
            frame_name=self.name,
            is_constant=is_constant,
            parallel_iterations=self.parallel_iterations,
        ).outputs[0]

    def bring_control(self, op: Operation) -> Operation:
        if _is_visible(op, self):
            return op
        if op not in self._awaited:
            # A control edge cannot cross into a frame, so a constant carries it.
            with op.graph.scoped(flow=self.outer, controls=[op]):
                self._awaited[op] = self.bring(constant(True, name="control")).op
        return self._awaited[op]

    def stop_unless(self, pred: Tensor) -> None:
        with inside(pred.graph, self):
            self.condition = add_op("LoopCond", pred).outputs[0]

    def _capture(self, tensor: Tensor) -> Tensor:
        return self.enter(tensor, is_constant=True)

    def _needs_pivot(self, inputs: Sequence[Tensor]) -> bool:
        return all(map(_is_invariant, inputs))


def _is_invariant(tensor: Tensor) -> bool:
    op = tensor.op
    return op.type in ENTER and op.attrs["is_constant"]


class LoopVariable:
    """A value that a loop carries from one iteration to the next."""

    current: Tensor  # Its value in the body.
    final: Tensor  # Its value after the loop.

    def __init__(
        self, loop: Loop, initial: Tensor, shape: Shape, controls: Sequence[Operation] = ()
    ) -> None:
        self.loop = loop
        entered = loop.enter(bring_into(loop.outer, initial), False, controls)
        entered.sizes = shape
        # Its value in the condition. The second input becomes the back edge.
        self.tested = add_unrouted(loop, "Merge", [entered, entered]).outputs[0]

    def open(self) -> LoopVariable:
        """Give it its ways into the body and out of the loop, once the condition is built."""
        loop = self.loop
        leaving, staying = add_unrouted(loop, "Switch", self.tested, loop.condition).outputs
        self.current = add_unrouted(loop, "Identity", staying).outputs[0]
        self.final = add_unrouted(loop.outer, "Exit", leaving).outputs[0]
        return self

    def close(self, following: Tensor) -> Operation:
        """Say what it is in the next iteration. Returns the NextIteration."""
        loop = self.loop
        with inside(following.graph, loop):
            carrier = add_op("NextIteration", following)
        if carrier.inputs[0].op.index < loop.condition.op.index:
            # A value from the condition is alive in the last test too.
            carrier.add_control_inputs([loop.pivot])
        self.tested.op.replace_input(1, carrier.outputs[0])
        return carrier
