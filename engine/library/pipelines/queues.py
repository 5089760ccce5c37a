"""The queue classes, which build the nodes of `engine.ops.inputs.queues`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.builders.random import seed_attrs
from engine.core import nest
from engine.core import shapes as static
from engine.core.dtypes import DType, as_dtype, int64
from engine.core.operation import Operation, Tensor
from engine.core.tensor_shape import Dimension, TensorShape
from engine.ops.support.constants import constant_int

Names = Sequence[str] | str | None


def _type_list(dtypes: Any) -> list[DType]:
    listed = nest.as_list(dtypes)
    return [as_dtype(dtype).base_dtype for dtype in listed]


def _shape_list(shapes: Any, *, partial: bool = False) -> list[TensorShape] | None:
    if shapes is None:
        return None
    if isinstance(shapes, TensorShape) or all(
        size is None or isinstance(size, (int, Dimension)) for size in shapes
    ):
        shapes = [shapes]
    listed = [TensorShape(shape) for shape in shapes]
    if any(shape.rank is None for shape in listed):
        raise ValueError(f"All shapes must have a defined rank: {listed}")
    if not partial and not all(shape.is_fully_defined() for shape in listed):
        raise ValueError(f"All shapes must be fully defined: {listed}")
    return listed


class QueueBase:
    def __init__(self, dtypes: Any, shapes: Any, names: Names, queue_ref: Tensor) -> None:
        self.dtypes = _type_list(dtypes)
        given = [None] * len(self.dtypes) if shapes is None else shapes
        self.shapes = [TensorShape(shape) for shape in given]
        self.names = [names] if isinstance(names, str) else None if names is None else list(names)
        for label, listed in (("shapes", self.shapes), ("names", self.names)):
            if listed is not None and len(listed) != len(self.dtypes):
                raise ValueError(f"Queue {label} must have the same length as dtypes")
        self.queue_ref = queue_ref
        self._name = queue_ref.op.name.rpartition("/")[2]

    @staticmethod
    def from_list(index: Operand, queues: Sequence[QueueBase]) -> QueueBase:
        """The queue that `index` picks when the graph runs."""
        if not queues or not all(isinstance(queue, QueueBase) for queue in queues):
            raise TypeError("A list of queues expected")
        first = queues[0]
        if any(queue.dtypes != first.dtypes for queue in queues):
            raise TypeError("Queues do not have matching component dtypes.")
        if any(queue.names != first.names for queue in queues):
            raise TypeError("Queues do not have matching component names.")
        shapes = [
            functools.reduce(static.relax, [shape.sizes for shape in column])
            for column in zip(*(queue.shapes for queue in queues))
        ]
        handles = apply("Pack", [queue.queue_ref for queue in queues], name="stack")
        return QueueBase(first.dtypes, shapes, first.names, apply("GatherV2", handles, index, 0))

    @property
    def name(self) -> str:
        return self.queue_ref.op.name

    def _add(self, op_type: str, *inputs: Any, name: str, **attrs: Any) -> Operation:
        generation = "" if self.queue_ref.dtype.is_ref else "V2"
        return add_op(op_type + generation, self.queue_ref, *inputs, name=name, **attrs)

    def _listed(self, vals: Any) -> list[Operand]:
        if isinstance(vals, dict) != bool(self.names):
            raise ValueError("A queue takes a dictionary if, and only if, it has names.")
        if self.names:
            if sorted(vals) != sorted(self.names):
                raise ValueError(
                    "Keys in dictionary to enqueue do not match names of Queue. "
                    f"Dictionary: ({sorted(vals)}), Queue: ({sorted(self.names)})"
                )
            return [vals[name] for name in self.names]
        return nest.as_list(vals)

    def _enqueue(self, op_type: str, vals: Any, name: str | None, suffix: str) -> Operation:
        values = self._listed(vals)
        with name_scope(name, self._name + suffix, [self.queue_ref, *values]) as scope:
            # As in TensorFlow, values beyond the number of components are dropped.
            components = [
                convert_to_tensor(value, dtype, f"component_{at}")
                for at, (value, dtype) in enumerate(zip(values, self.dtypes))
            ]
            count = TensorShape([None])
            for component, shape in zip(components, self.shapes):
                given = component.shape
                if "Many" in op_type:
                    count = count.merge_with(given.with_rank_at_least(1)[:1])
                    given = given[1:]
                given.assert_is_compatible_with(shape)
            return self._add(op_type, components, name=scope)

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """Make an op that adds one element, with a value for each dtype.

        It waits while there is no room.
        """
        return self._enqueue("QueueEnqueue", vals, name, "_enqueue")

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """Make an op that adds an element for each row of `vals`, which share their first size."""
        return self._enqueue("QueueEnqueueMany", vals, name, "_EnqueueMany")

    def _dequeue(self, action: str, name: str | None, *n: Operand) -> Any:
        name = name or f"{self._name}_{action}"
        op = self._add(f"Queue{action}", *n, name=name, component_types=self.dtypes)
        lead = [constant_int(op.inputs[1]) if action == "DequeueMany" else None] if n else []
        for tensor, shape in zip(op.outputs, self.shapes):
            tensor.set_shape(TensorShape(lead).concatenate(shape))
        if self.names:
            return dict(zip(self.names, op.outputs))
        return op.outputs[0] if len(op.outputs) == 1 else list(op.outputs)

    def dequeue(self, name: str | None = None) -> Any:
        """Make the tensors of one element.

        A run waits for one, or raises OutOfRangeError if closed.
        """
        return self._dequeue("Dequeue", name)

    def dequeue_many(self, n: Operand, name: str | None = None) -> Any:
        return self._dequeue("DequeueMany", name, n)

    def dequeue_up_to(self, n: Operand, name: str | None = None) -> Any:
        return self._dequeue("DequeueUpTo", name, n)

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        name = name or f"{self._name}_Close"
        return self._add("QueueClose", name=name, cancel_pending_enqueues=cancel_pending_enqueues)

    def is_closed(self, name: str | None = None) -> Tensor:
        return self._add("QueueIsClosed", name=name or f"{self._name}_Is_Closed").outputs[0]

    def size(self, name: str | None = None) -> Tensor:
        return self._add("QueueSize", name=name or f"{self._name}_Size").outputs[0]


class FIFOQueue(QueueBase):
    """A queue of at most `capacity` tuples of tensors, first in, first out.

    `dequeue_many` needs `shapes`.
    """

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "fifo_queue",
    ) -> None:
        shapes = _shape_list(shapes)
        ref = _queue("FIFOQueueV2", capacity, dtypes, shapes, shared_name, name)
        super().__init__(dtypes, shapes, names, ref)


class PaddingFIFOQueue(QueueBase):
    """A FIFOQueue whose batches are padded along the axes that `shapes` leaves unknown."""

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "padding_fifo_queue",
    ) -> None:
        shapes = _shape_list(shapes, partial=True)
        ref = _queue("PaddingFIFOQueueV2", capacity, dtypes, shapes, shared_name, name)
        super().__init__(dtypes, shapes, names, ref)


class RandomShuffleQueue(QueueBase):
    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Names = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str | None = "random_shuffle_queue",
    ) -> None:
        shapes = _shape_list(shapes)
        attrs = {**seed_attrs(seed), "min_after_dequeue": min_after_dequeue}
        ref = _queue("RandomShuffleQueueV2", capacity, dtypes, shapes, shared_name, name, **attrs)
        super().__init__(dtypes, shapes, names, ref)


class PriorityQueue(QueueBase):
    """Its elements start with an int64 priority, which `types` and `shapes` leave out."""

    def __init__(
        self,
        capacity: int,
        types: Any,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        name: str | None = "priority_queue",
    ) -> None:
        shapes = _shape_list(shapes)
        ref = _queue("PriorityQueueV2", capacity, types, shapes, shared_name, name)
        super().__init__([int64, *_type_list(types)], shapes and [(), *shapes], names, ref)


class StagingArea:
    """Holds values from one run to a later one. With one device, that is a plain queue."""

    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        if memory_limit:
            raise NotImplementedError("A StagingArea with a memory_limit is not supported.")
        ref = _queue("FIFOQueueV2", capacity or -1, dtypes, None, shared_name, "StagingArea")
        self._queue = QueueBase(dtypes, shapes, names, ref)

    def put(self, values: Any, name: str | None = None) -> Operation:
        return self._queue.enqueue(values, name)

    def get(self, name: str | None = None) -> Any:
        values = self._queue.dequeue(name)
        return [values] if isinstance(values, Tensor) else values

    def size(self, name: str | None = None) -> Tensor:
        return self._queue.size(name)


def _queue(
    op_type: str,
    capacity: int,
    dtypes: Any,
    shapes: list[TensorShape] | None,
    shared_name: str | None,
    name: str | None,
    **attrs: Any,
) -> Tensor:
    attrs.update(component_types=_type_list(dtypes), shapes=shapes or [], capacity=capacity)
    return apply(op_type, name=name, shared_name=shared_name, **attrs)
