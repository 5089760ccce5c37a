"""Stacks, on which a loop keeps the values that its gradient needs. Each lives for one run."""

from __future__ import annotations

import functools
from typing import Any

from engine.core import errors
from engine.core.dtypes import DType
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.state import Resource, State
from engine.core.values import Array, boxed
from engine.ops.declare import op
from engine.ops.flow.tensor_arrays import handle_shapes, spellings
from engine.ops.support import shape_rules


class Stack(Resource):
    closed = False

    def __init__(self, state: State, op: Operation, limit: int) -> None:
        super().__init__(state, op)
        self.limit = limit  # Negative for none.
        self.items: list[Array] = []

    def restore(self, depth: int, *above: Array) -> None:
        self.items[depth:] = above

    def refusal(self, why: str) -> errors.OpError:
        why = "has already been closed." if self.closed else why
        return errors.invalid(f"Stack[{self.op.name}] {why}")


_STACK: dict[str, Any] = {
    "shape": handle_shapes,
    "attrs": {"elem_type": DType, "stack_name": ""},
    "effects": Effect.READ,
}


@op("Stack", "", "handle:&string", **_STACK)
@op("StackV2", "max_size:int32", "handle:resource", **_STACK)
def new_stack(max_size: Array = -1, *, op: Operation, state: State) -> Array:
    return boxed(Stack(state, op, int(max_size)))


@spellings(
    {"StackPush": "&string", "StackPushV2": "resource"},
    "elem:T",
    "output:T",
    shape_rules.like_input(1),
    swap_memory=False,
)
def push(stack: Stack, value: Array, *, op: Operation) -> Array:
    items = stack.items
    if stack.closed or len(items) == stack.limit:
        raise stack.refusal(f"overflowed its max_size ({stack.limit})")
    if op.attrs["T"] is not stack.op.attrs["elem_type"]:
        raise stack.refusal(f"holds {stack.op.attrs['elem_type'].name}, not {op.attrs['T'].name}.")
    if stack.state.journal is not None:
        stack.state.on_undo(functools.partial(stack.restore, len(items)), value.nbytes)
    items.append(value)
    return value


@spellings(
    {"StackPop": "&string", "StackPopV2": "resource"}, "", "elem:elem_type", None, elem_type=DType
)
def pop(stack: Stack, *, op: Operation) -> Array:
    if stack.closed or not stack.items:
        raise stack.refusal("is empty when calling Pop().")
    if stack.state.journal is not None:
        stack.state.on_undo(functools.partial(stack.restore, len(stack.items) - 1, stack.items[-1]))
    return stack.items.pop()


@spellings({"StackClose": "&string", "StackCloseV2": "resource"}, "", "", None)
def close(stack: Stack, *, op: Operation) -> None:
    stack.set(closed=True)
