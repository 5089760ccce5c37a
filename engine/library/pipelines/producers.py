"""Queues that give out the rows of a tensor, epoch after epoch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.builders.arrays.indexing import gather
from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.values import with_dependencies
from engine.builders.flow.cond import Assert
from engine.builders.random import random_shuffle
from engine.builders.variables.variable import Variable
from engine.core import dtypes
from engine.core.keys import GraphKeys
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library import summaries
from engine.library.pipelines.queues import FIFOQueue, QueueBase
from engine.library.pipelines.runners import QueueRunner, add_queue_runner


def _local_variable(value: Operand, name: str, *, validate_shape: bool = True) -> Variable:
    return Variable(
        value,
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES],
        validate_shape=validate_shape,
        name=name,
    )


def match_filenames_once(pattern: Operand, name: str | None = None) -> Variable:
    """A local variable that is initialized with the names of the files that match."""
    with name_scope(name, "matching_filenames", [pattern]) as scope:
        return _local_variable(apply("MatchingFiles", pattern), scope, validate_shape=False)


def limit_epochs(tensor: Operand, num_epochs: int | None = None, name: str | None = None) -> Any:
    """`tensor`, which raises OutOfRangeError once it has been evaluated `num_epochs` times."""
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")
    with name_scope(name, "limit_epochs", [tensor]) as scope:
        epochs = _local_variable(constant(0, dtypes.int64), "epochs")
        return with_dependencies([epochs.count_up_to(num_epochs)], tensor, scope)


def summarize_fullness(queue: QueueBase, tag: str, capacity: int, reserve: int = 0) -> None:
    size = queue.size()
    if reserve:
        size = apply("Maximum", size - reserve, 0)
    summaries.scalar(tag, apply("Cast", size, DstT=dtypes.float32) * (1 / (capacity - reserve)))


def input_producer(
    input_tensor: Operand,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    with name_scope(name, "input_producer", [input_tensor]) as scope:
        rows = convert_to_tensor(input_tensor, name="input_tensor")
        shape = rows.shape[1:].merge_with(TensorShape(element_shape))
        if not shape.is_fully_defined():
            raise ValueError(
                "Either `input_tensor` must have a fully defined shape or `element_shape` must be "
                "specified"
            )
        rows = limit_epochs(random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        queue = FIFOQueue(capacity, [rows.dtype], [shape], shared_name=shared_name, name=scope)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])], cancel_op=cancel_op))
        if summary_name is not None:
            summarize_fullness(queue, summary_name, capacity)
        return queue


def _producer(
    rows: Tensor,
    num_epochs: int | None,
    shuffle: bool,
    seed: int | None,
    capacity: int,
    shared_name: str | None,
    scope: str,
    cancel_op: Any = None,
) -> FIFOQueue:
    tag = f"fraction_of_{capacity}_full"
    return input_producer(
        rows, [], num_epochs, shuffle, seed, capacity, shared_name, tag, scope, cancel_op
    )


def string_input_producer(
    string_tensor: Operand,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """Make a queue of strings, such as file names, shuffled in each epoch by default.

    It needs `start_queue_runners`, and with `num_epochs` also `local_variables_initializer`.
    """
    complaint = "string_input_producer requires a non-null input tensor"
    if isinstance(string_tensor, (list, tuple)) and not string_tensor:
        raise ValueError(complaint)
    with name_scope(name, "input_producer", [string_tensor]) as scope:
        strings = convert_to_tensor(string_tensor, dtypes.string)
        check = Assert(apply("Size", strings) > 0, [complaint])
        strings = with_dependencies([check], strings, "Identity")
        return _producer(
            strings, num_epochs, shuffle, seed, capacity, shared_name, scope, cancel_op
        )


def range_input_producer(
    limit: Operand,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    with name_scope(name, "input_producer", [limit]) as scope:
        limit = convert_to_tensor(limit, name="limit")
        numbers = apply("Range", constant(0, limit.dtype), limit, 1, name="range")
        return _producer(numbers, num_epochs, shuffle, seed, capacity, shared_name, scope)


def slice_input_producer(
    tensor_list: Sequence[Operand],
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """One row of each tensor, the same row for all, and another at each run."""
    with name_scope(name, "input_producer", tensor_list):
        tensors = [convert_to_tensor(value) for value in tensor_list]
        if not tensors:
            raise ValueError("Expected at least one tensor in slice_input_producer().")
        count = apply("Shape", tensors[0])[0]
        rows = range_input_producer(count, num_epochs, shuffle, seed, capacity, shared_name)
        index = rows.dequeue()
        return [gather(tensor, index) for tensor in tensors]
