"""Queues. `blocking` says what happens when an op on one would block."""

from __future__ import annotations

import bisect
import functools
import sys
import threading
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import DType
from engine.core.faults import InputExhausted, QueueStarved
from engine.core.interrupts import interrupted_at_safe_points
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.state import Resource, State, byte_size
from engine.core.values import Array, frozen, zeros
from engine.ops.inputs.blocking import Traffic
from engine.ops.random.philox import Stream, Words
from engine.ops.random.streams import seeds_or_entropy
from engine.ops.support import elements, shape_rules
from engine.ops.support.constants import constant_int
from engine.ops.support.elements import Element
from engine.ops.support.handles import SHARING, handle_op, handle_shape, handle_to, held

# How far runners get ahead at once, where TensorFlow's threads would have been filling a queue.
_HEAD_START = 2048


def component_types(queue: Operation) -> list[DType]:
    priority = [dtypes.int64] if queue.type.startswith("Priority") else []
    return [*priority, *queue.attrs["component_types"]]


def component_shapes(queue: Operation) -> list[Shape]:
    """Empty if the queue declares none."""
    declared = [shape.sizes for shape in queue.attrs["shapes"]]
    return [(), *declared] if declared and queue.type.startswith("Priority") else declared


class _Enqueue:
    """One call that found the queue full."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()


class Queue(Resource):
    """A first-in, first-out queue, on which the other kinds build."""

    is_input = True
    closed = False
    cancelled = False  # Whether closing it also failed the enqueues that were waiting.
    cause: BaseException | None = None  # What made a queue runner close it.
    delivered = 0
    reserve = 0  # What a dequeue must leave behind, until the queue is closed.

    def __init__(self, state: State, op: Operation) -> None:
        super().__init__(state, op)
        self.types = component_types(op)
        self.shapes = component_shapes(op)
        if self.shapes and len(self.shapes) != len(self.types):
            raise errors.invalid("Different number of component types and shapes.")
        self.capacity = op.attrs["capacity"] if op.attrs["capacity"] >= 0 else sys.maxsize
        self.items: Any = deque()
        # What enqueues have handed over, but found no room for yet. Each entry names its enqueue.
        self.overflow: deque[tuple[_Enqueue, Element]] = deque()
        self.traffic = Traffic.of(state)

    # What differs between the kinds

    def _place(self, element: Element, *, first: bool) -> None:
        self.items.insert(0 if first else len(self.items), element)

    def _remove(self) -> Element:
        element: Element = self.items.popleft()
        if self.state.journal is not None:
            self.state.on_input_undo(lambda: self._place(element, first=True), byte_size(element))
        return element

    def _batched(self, column: Sequence[Array], component: int) -> Array:
        if column:
            return elements.stacked(column, component)
        sizes = [size or 0 for size in self.shapes[component] or ()]
        return np.empty((0, *sizes), self.types[component].numpy)

    # Enqueueing

    def _insert(self, element: Element, *, first: bool = False, thread: int | None = None) -> None:
        self._place(element, first=first)
        if self.state.journal is not None:
            self.state.on_input_undo(functools.partial(self._withdraw, element, first), 0, thread)

    def _withdraw(self, element: Element, first: bool) -> None:
        """By identity, since other threads may have moved it, or taken it."""
        items = self.items
        for distance, item in enumerate(items if first else reversed(items)):
            if item is element:
                del items[distance if first else ~distance]
                return

    @property
    def has_room(self) -> bool:
        return not self.overflow and len(self.items) < self.capacity

    def check(self, op: Operation, components: Sequence[Array], *, is_batch: bool) -> None:
        given = op.attrs["Tcomponents"]
        if given != self.types:
            raise errors.invalid(
                f"Type mismatch in tuple components. Expected {self.types}, got {given}"
            )
        if is_batch and not np.ndim(components[0]):
            raise errors.invalid("EnqueueMany needs components with a batch dimension.")
        lead = np.shape(components[0])[:1] if is_batch else ()
        for at, value in enumerate(components):
            sizes = self.shapes[at] if self.shapes else None
            wanted = (*lead, *(value.shape[len(lead) :] if sizes is None else sizes))
            if not shapes.compatible(wanted, value.shape):
                raise errors.invalid(
                    f"Shape mismatch in tuple component {at}. Expected "
                    f"{shapes.as_brackets(wanted)}, got {shapes.as_brackets(value.shape)}"
                )

    @interrupted_at_safe_points
    def put(self, new: Sequence[Element]) -> None:
        if self.closed:
            raise errors.CancelledError(message=f"{self.label} is closed.")
        room = 0 if self.overflow else max(0, self.capacity - len(self.items))
        for element in new[:room]:
            self._insert(element)
        self.traffic.wake()
        if len(new) <= room:
            return
        ticket = _Enqueue()
        self._replace_overflow([*self.overflow, *((ticket, element) for element in new[room:])])
        if self.traffic.thread.stepping:
            return  # A runner's thread would wait here, and the rest would trickle in.
        try:
            while any(owner is ticket for owner, _ in reversed(self.overflow)):
                if self.cancelled:
                    raise errors.CancelledError(message="Enqueue operation was cancelled")
                if not self.traffic.try_to_supply(lambda s: s.reads_queues and not s.fills(self)):
                    self.traffic.wait(self._full)
        except BaseException:
            self._replace_overflow([entry for entry in self.overflow if entry[0] is not ticket])
            raise

    def _replace_overflow(self, entries: list[tuple[_Enqueue, Element]]) -> None:
        self.set(overflow=deque(entries))

    def _admit(self) -> None:
        overflow = self.overflow
        while overflow and len(self.items) < self.capacity and not self.cancelled:
            entry = overflow.popleft()
            thread = entry[0].thread
            self.state.on_input_undo(functools.partial(overflow.appendleft, entry), 0, thread)
            self._insert(entry[1], thread=thread)

    def close(self, *, cancel: bool, cause: BaseException | None = None) -> None:
        self.set(closed=True, cancelled=self.cancelled or cancel, cause=self.cause or cause)
        self.traffic.wake()

    # Dequeueing

    @interrupted_at_safe_points
    def top_up(self, count: int = _HEAD_START) -> None:
        """Let the started runners add up to `count` elements, as far as they can at once."""
        goal = len(self.items) + count
        for _ in range(count):
            if len(self.items) >= goal or not self.traffic.try_to_supply(lambda s: s.fills(self)):
                return

    @interrupted_at_safe_points
    def take(self, count: int, *, or_fewer: bool = False) -> list[Element]:
        taken: list[Element] = []
        try:
            while len(taken) < count and self._has_next(announce=bool(taken)):
                taken.append(self._remove())
                if self.overflow:
                    self._admit()
            if len(taken) < count and not (or_fewer and taken):
                raise self._exhausted(count, len(taken))
        except BaseException:
            for element in reversed(taken):
                self._insert(element, first=True)
            raise
        self.set(delivered=self.delivered + 1)
        self.traffic.wake()
        return taken

    def _has_next(self, *, announce: bool) -> bool:
        """Wait until an element can be taken, or the queue is closed and empty."""
        while len(self.items) <= self.reserve and not self.closed:
            if self.traffic.supply(self):
                continue
            if announce:
                self.traffic.wake()  # What was taken so far has made room for others.
                announce = False
            self.traffic.wait(self._starved)
        return bool(self.items)

    def take_batch(self, count: Array, *, or_fewer: bool) -> list[Array]:
        if not self.shapes:
            raise errors.invalid(
                f"{self.kind}'s DequeueMany and DequeueUpTo require the components to have "
                "specified shapes."
            )
        if count < 0:
            raise errors.invalid(f"DequeueManyOp requested {count} < 0 elements")
        taken = self.take(int(count), or_fewer=or_fewer)
        columns = list(zip(*taken)) or [()] * len(self.types)
        return [self._batched(column, at) for at, column in enumerate(columns)]

    # Errors

    @property
    def kind(self) -> str:
        return self.op.type.removesuffix("V2")

    @property
    def label(self) -> str:
        return f"{self.kind} {self.op.name!r}"

    def _exhausted(self, requested: int, size: int) -> errors.OpError:
        message = (
            f"{self.label} is closed and has insufficient elements "
            f"(requested {requested}, current size {size})"
        )
        if self.cause is not None:
            message += f"\nIts queue runner stopped on {type(self.cause).__name__}: {self.cause}"
        fault = InputExhausted(self.op, self.delivered, self.cause)
        return fault.attach(errors.OutOfRangeError(message=message))

    def _starved(self) -> errors.OpError:
        runners = self.op.graph.get_collection(GraphKeys.QUEUE_RUNNERS)
        started = any(supplier.fills(self) for supplier in self.traffic.suppliers)
        idle = () if started else tuple(r for r in runners if r.name == self.op.name)
        advice = (
            "Call tf.train.start_queue_runners(sess) before the first read."
            if idle
            else "No running queue runner or other thread can fill it or close it."
        )
        problem = f"holds {len(self.items)} elements" if self.items else "is empty"
        message = f"This run would wait for ever: {self.label} {problem}. {advice}"
        return QueueStarved(self.op, idle).attach(errors.DeadlineExceededError(message=message))

    def _full(self) -> errors.OpError:
        message = (
            f"This run would wait for ever: {self.label} is full (capacity {self.capacity}), and "
            "no queue runner or other thread can take from it."
        )
        return QueueStarved(self.op, ()).attach(errors.DeadlineExceededError(message=message))


class PaddingQueue(Queue):
    def _batched(self, column: Sequence[Array], component: int) -> Array:
        sizes = self.shapes[component]
        if sizes is None:
            raise errors.invalid("A PaddingFIFOQueue needs the rank of each component.")
        return elements.padded(column, sizes, zeros((), self.types[component].numpy))


class PriorityQueue(Queue):
    """The element whose first component is smallest comes out first."""

    def check(self, op: Operation, components: Sequence[Array], *, is_batch: bool) -> None:
        super().check(op, components, is_batch=is_batch)
        if np.ndim(components[0]) != is_batch:
            raise errors.invalid("Expected the priority element to be a scalar.")

    def _place(self, element: Element, *, first: bool) -> None:
        search = bisect.bisect_left if first else bisect.bisect_right
        self.items.insert(search(self.items, element[0], key=lambda item: item[0]), element)


class ShufflingQueue(Queue):
    def __init__(self, state: State, op: Operation) -> None:
        super().__init__(state, op)
        self.items = []
        self.reserve = op.attrs["min_after_dequeue"]
        if not 0 <= self.reserve < self.capacity:
            raise errors.invalid(
                f"min_after_dequeue {self.reserve} must be in [0, capacity {self.capacity})"
            )
        seeds = seeds_or_entropy(state, op, op.attrs["seed"], op.attrs["seed2"])
        self._words = Words(Stream.of_seeds(*seeds).words, ahead=2048)

    def take(self, count: int, *, or_fewer: bool = False) -> list[Element]:
        # With only its reserve, the queue would mix less than one that threads keep nearly full.
        # So runners get a head start, and then stay twice as quick as the reader.
        self.top_up(2 * count if self.delivered else self.reserve + count + _HEAD_START)
        return super().take(count, or_fewer=or_fewer)

    def _remove(self) -> Element:
        items, position = self.items, self._words.position
        at = self._words.next() % len(items)
        items[at], items[-1] = items[-1], items[at]
        element: Element = items.pop()

        def put_back() -> None:
            self._words.position = position
            items.append(element)
            if at < len(items):  # Other threads may have taken some.
                items[at], items[-1] = items[-1], items[at]

        self.state.on_input_undo(put_back, byte_size(element))
        return element

    def _place(self, element: Element, *, first: bool) -> None:
        self.items.append(element)


def _declare_queue(name: str, kind: type[Queue], **attrs: Any) -> None:
    attrs = {"component_types": list, "shapes": [], "capacity": -1, **attrs, **SHARING}

    @handle_op(name, "", "handle:resource", attrs=attrs, shape=handle_shape, effects=Effect.READ)
    def make(*, op: Operation, state: State) -> Any:
        return handle_to(op, state, kind)


_declare_queue("FIFOQueue", Queue)
_declare_queue("PaddingFIFOQueue", PaddingQueue)
_declare_queue("PriorityQueue", PriorityQueue, component_types=[], shapes=list)
_declare_queue("RandomShuffleQueue", ShufflingQueue, min_after_dequeue=0, seed=0, seed2=0)


@handle_op(
    "QueueEnqueue QueueEnqueueMany",
    "handle:resource components:[Tcomponents]",
    "",
    attrs={"timeout_ms": -1},
    shape=None,
    effects=Effect.WRITE,
)
def enqueue(handle: Any, *components: Array, op: Operation) -> None:
    queue = held(handle, Queue)
    is_batch = "Many" in op.type
    queue.check(op, components, is_batch=is_batch)
    kept = tuple(map(frozen, components))
    queue.put(list(elements.slices(kept)) if is_batch else [kept])


def _dequeued_shapes(op: Operation) -> list[Shape]:
    source = shape_rules.source_of(op.inputs[0])
    declared = component_shapes(source) if "shapes" in source.attrs else []
    if len(declared) != len(op.outputs):
        return [None] * len(op.outputs)
    if len(op.inputs) == 1:
        return declared
    count = constant_int(op.inputs[1]) if "Many" in op.type else None
    if count is not None and count < 0:
        raise shapes.ShapeError(f"Input 'n' must be >= 0, but is {count}")
    return [None if sizes is None else (count, *sizes) for sizes in declared]


_dequeue_op = functools.partial(
    handle_op,
    outputs="components:[component_types]",
    attrs={"component_types": list, "timeout_ms": -1},
    shape=_dequeued_shapes,
    effects=Effect.BLOCKING | Effect.WRITE,
)


def _source(handle: Any, op: Operation) -> Queue:
    queue: Queue = held(handle, Queue)
    if op.attrs["component_types"] != queue.types:
        raise errors.invalid(
            f"{queue.label} holds {queue.types}, not {op.attrs['component_types']}"
        )
    return queue


@_dequeue_op("QueueDequeue", "handle:resource")
def dequeue(handle: Any, *, op: Operation) -> Sequence[Array]:
    return _source(handle, op).take(1)[0]


@_dequeue_op("QueueDequeueMany QueueDequeueUpTo", "handle:resource n:int32")
def dequeue_many(handle: Any, n: Array, *, op: Operation) -> Sequence[Array]:
    return _source(handle, op).take_batch(n, or_fewer="UpTo" in op.type)


@handle_op(
    "QueueClose",
    "handle:resource",
    "",
    attrs={"cancel_pending_enqueues": False},
    shape=None,
    effects=Effect.WRITE,
)
def close(handle: Any, *, cancel_pending_enqueues: bool) -> None:
    held(handle, Queue).close(cancel=cancel_pending_enqueues)


@handle_op(
    "QueueSize",
    "handle:resource",
    "size:int32",
    shape=shape_rules.scalar,
    effects=Effect.READ | Effect.WRITE,
)
def size(handle: Any) -> Array:
    queue = held(handle, Queue)
    queue.top_up()  # A script may poll this until the runners have filled the queue.
    return np.int32(len(queue.items))


@handle_op(
    "QueueIsClosed",
    "handle:resource",
    "is_closed:bool",
    shape=shape_rules.scalar,
    effects=Effect.READ,
)
def is_closed(handle: Any) -> Array:
    return np.bool_(held(handle, Queue).closed)
