"""The control flow of a backward pass, which mirrors that of the forward pass.

Each forward branch has a branch on the same predicate, and each forward loop has a reverse loop
that runs as often. A value that the reverse loop needs is pushed on a stack in every forward
iteration. Nothing in the forward graph is changed: nodes are only added to it.

TensorFlow runs iterations in parallel, so order is spelled out. Every push and pop comes after its
loop's counter and before the next count, and so does every inner loop's counter.
"""

from __future__ import annotations

from engine.autodiff.flow_positions import FlowPosition, Places, is_constant_enter
from engine.builders.base import apply, constant
from engine.builders.flow.contexts import (
    Branch,
    Context,
    Loop,
    LoopVariable,
    add_unrouted,
    bring_into,
    current_context,
    inside,
    open_branches,
)
from engine.core.graph import Graph
from engine.core.op_types import SWITCH
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.ops.support.shape_rules import source_of


class Mirror:
    """The contexts of one call of `gradients`. It is their `History` too."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.places = Places()
        self._forward_count = len(graph.operations)
        self._adopted: set[Operation] = set()
        base = current_context()
        self.base = self.places.of_op(base.pivot) if base else self.places.root
        # The places around the call itself are still open: gradients pass them by unchanged.
        self.open = frozenset(self.base.outward())
        self._backward: dict[FlowPosition, Context | None] = dict.fromkeys(self.open, base)
        self._forward: dict[FlowPosition, Context | None] = {}  # For adding to the forward graph.
        self._stack_homes: dict[FlowPosition, Context | None] = {}
        self._finish_lines: dict[Context, Operation] = {}
        self._recalled: dict[Tensor, Tensor] = {}

    def backward(self, place: FlowPosition) -> Context | None:
        """The context for the gradients of what lies at `place`."""
        if place not in self._backward:
            assert place.parent is not None and place.pred is not None
            outer = self.backward(place.parent)
            pred = bring_into(outer, self.recall(place.pred))
            for branch in open_branches(outer, pred, history=self):
                self._backward[place.parent.branch(place.pred, branch.side)] = branch
        return self._backward[place]

    def holds(self, op: Operation) -> bool:
        is_forward = op.index < self._forward_count or op in self._adopted
        return is_forward and self.places.of_op(op).frame not in self.open

    def adopt(self, op: Operation) -> None:
        """Count a new op as a part of the forward graph."""
        self._adopted.add(op)

    def recall(self, tensor: Tensor) -> Tensor:
        if self.holds(tensor.op):
            self._refuse_if_overwritten(tensor)
        while self.holds(tensor.op) and _only_passes_on(tensor):
            tensor = tensor.op.inputs[0]
        if not self.holds(tensor.op):
            return tensor
        if tensor not in self._recalled:
            place = self.places.of(tensor)
            if tensor.op.type == "Const":
                with inside(self.graph, self.backward(place)):
                    self._recalled[tensor] = constant(tensor.op.attrs["value"], tensor.dtype)
            else:
                self._recalled[tensor] = self._through_stack(tensor, place)
        return self._recalled[tensor]

    def _refuse_if_overwritten(self, tensor: Tensor) -> None:
        """A ref variable is an alias, so the reverse loop would see only its final value."""
        variable = source_of(tensor)
        if not variable.definition.has_refs:
            return
        loops = {place for place in self.places.of(tensor).outward() if place not in self.open}
        refs = [variable]
        for ref in refs:
            for op in self.graph.consumers_of(ref):
                if not op.definition.has_refs or op.inputs[0].op is not ref:
                    continue
                refs.append(op)
                writes = Effect.WRITE in op.definition.effects
                if writes and any(
                    place.frame in loops for place in self.places.of_op(op).outward()
                ):
                    raise LookupError(
                        f"A gradient through a loop that both reads and assigns the ref variable "
                        f"{variable.name!r} is not supported. Make it with use_resource=True."
                    )

    def reverse(self, place: FlowPosition, exit: Operation) -> Loop:
        """Count the trips of the forward loop that `exit` leaves, and open its reverse loop."""
        assert place.parent is not None
        is_nested = place.parent.frame not in self.open
        if not is_nested and place.parent.frame is not self.base.frame:
            raise LookupError(
                f"A gradient, taken inside one loop, through another loop that lies outside it "
                f"(at {exit.name!r}) is not supported."
            )
        home = self._forward_context(place.parent) if is_nested else exit.flow
        self._stack_homes[place] = self._stack_homes[place.parent.frame] if is_nested else home
        trips = self._count_trips(place, home, exit.inputs[0].op)
        if is_nested:
            trips = self._through_stack(trips, place.parent)

        outer = self.backward(place.parent)
        loop = Loop(outer, self.graph.unique_name("b_count_context"), history=self)
        counter = LoopVariable(loop, trips, ())
        loop.pivot = counter.tested.op
        with inside(self.graph, loop):
            loop.stop_unless(apply("Greater", counter.tested, 0))
        self._run_counter(counter, -1)
        if is_nested:
            self._finish_first(outer, counter.final.op)
        self._backward[place] = loop
        return loop

    def _count_trips(self, place: FlowPosition, home: Context | None, switch: Operation) -> Tensor:
        merge = switch.inputs[0].op
        enter = next(tensor.op for tensor in merge.inputs if "frame_name" in tensor.op.attrs)
        loop = Loop(home, enter.attrs["frame_name"], enter.attrs["parallel_iterations"])
        loop.condition = switch.inputs[1]
        with inside(self.graph, home):
            counter = LoopVariable(loop, constant(0, name="f_count"), ())
        self._run_counter(counter, 1)
        self._forward[place] = loop
        return counter.final

    def _run_counter(self, counter: LoopVariable, step: int) -> None:
        loop = counter.loop
        loop.pivot = counter.open().current.op
        with inside(self.graph, loop):
            self._finish_lines[loop] = counter.close(apply("Add", counter.current, step))

    def _forward_context(self, place: FlowPosition) -> Context | None:
        if place not in self._forward:
            assert place.parent is not None and place.pred is not None
            for branch in open_branches(self._forward_context(place.parent), place.pred):
                self._forward[place.parent.branch(place.pred, branch.side)] = branch
        return self._forward[place]

    def _through_stack(self, tensor: Tensor, place: FlowPosition) -> Tensor:
        dtype = tensor.dtype.base_dtype
        with inside(self.graph, self._stack_homes[place.frame]):
            stack = apply("StackV2", -1, elem_type=dtype, name="f_acc")
        forward, backward = self._forward_context(place), self.backward(place)
        assert forward is not None
        push = add_unrouted(
            forward, "StackPushV2", forward.bring(stack), tensor, controls=[forward.pivot]
        )
        self._finish_first(forward, push)
        with inside(self.graph, backward):
            popped = apply("StackPopV2", stack, elem_type=dtype)
        popped.sizes = tensor.sizes
        self._finish_first(backward, popped.op)
        return popped

    def _finish_first(self, context: Context | None, op: Operation) -> None:
        """Make the loop around `context` wait for `op`, if that runs, before it counts on."""
        assert context is not None
        if context not in self._finish_lines:
            # A dead control edge would kill the counter, so the wait is merged out of the cond.
            assert isinstance(context, Branch)
            tokens = []
            for branch in (context, context.sibling):
                with inside(self.graph, branch):
                    tokens.append(constant(0, name="sync"))
                self._finish_lines[branch] = tokens[-1].op
            self._finish_first(context.outer, add_unrouted(context.outer, "Merge", tokens))
        self._finish_lines[context].add_control_inputs([op])


def _only_passes_on(tensor: Tensor) -> bool:
    """Whether the tensor's input can be recalled in its stead, which often needs no stack."""
    op = tensor.op
    if op.type in SWITCH or is_constant_enter(op):
        return True
    source = op.inputs[0] if op.type == "Identity" else None
    return source is not None and source.sizes == tensor.sizes and not source.dtype.is_ref
