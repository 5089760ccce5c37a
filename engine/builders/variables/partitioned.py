"""Variables that are split along one axis into parts, and saved as one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from engine.builders.base import apply, name_scope
from engine.builders.variables.initializers import PartitionInfo
from engine.builders.variables.variable import Variable
from engine.core.dtypes import DType
from engine.core.graph import Graph
from engine.core.operation import Tensor, TensorLike
from engine.core.tensor_shape import TensorShape

# From a variable's shape and dtype, the number of parts along each axis.
Partitioner = Callable[..., Sequence[int]]


class PartitionedVariable(TensorLike):
    """Reads as the whole, and iterates over its parts."""

    def __init__(self, name: str, shape: TensorShape, parts: list[Variable], axis: int) -> None:
        self.name = name
        self.shape = shape
        self.dtype = parts[0].dtype
        self._variable_list = parts
        self._axis = axis

    @property
    def graph(self) -> Graph:
        return self._variable_list[0].graph

    def get_shape(self) -> TensorShape:
        return self.shape

    def as_tensor(self) -> Tensor:
        if len(self) == 1:
            return apply("Identity", self._variable_list[0], name=self.name)
        with name_scope(f"{self.name}/ConcatPartitions/", values=self._variable_list):
            whole = apply("ConcatV2", self._variable_list, self._axis, name="concat")
        with name_scope(None, values=[whole]):
            return apply("Identity", whole, name=self.name)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)


def split_variable(
    name: str,
    shape: TensorShape,
    dtype: DType,
    initializer: Any,
    partitioner: Partitioner,
    make_part: Callable[[str, Any], Variable],
) -> PartitionedVariable:
    """`make_part` takes a part's name, and a function that builds its first value.

    An initializer that is a tensor is sliced. One that is callable is called for each part.
    """
    from engine.formats.protobuf import protos

    sizes: list[Any] = shape.as_list()
    counts = list(partitioner(shape=shape, dtype=dtype))
    if len(counts) != len(sizes) or min(counts) < 1 or sum(count > 1 for count in counts) > 1:
        raise ValueError(f"Can only partition {name} along one of its axes, not into {counts}.")
    count = max(counts)
    axis = counts.index(count)
    length, longer = divmod(sizes[axis], count)
    parts = []
    for at in range(count):
        offsets, lengths = [0] * len(sizes), list(sizes)
        offsets[axis], lengths[axis] = at * length + min(at, longer), length + (at < longer)
        if callable(initializer):
            place = PartitionInfo(sizes, offsets)
            first_value = functools.partial(initializer, lengths, dtype=dtype, partition_info=place)
        else:
            first_value = functools.partial(apply, "Slice", initializer, offsets, lengths)
        part = make_part(f"{name}/part_{at}", first_value)
        part._save_slice_info = protos.SaveSliceInfoDef(
            full_name=name, full_shape=sizes, var_offset=offsets, var_shape=lengths
        )
        parts.append(part)
    return PartitionedVariable(name, shape, parts, axis)


def _along(axis: int, count: Callable[[int, int], int]) -> Partitioner:
    """`count` is given the axis's length and the whole variable's bytes."""

    def partitioner(shape: TensorShape, dtype: DType) -> list[int]:
        sizes: list[Any] = shape.as_list()
        counts = [1] * len(sizes)
        counts[axis] = max(1, min(sizes[axis], count(sizes[axis], math.prod(sizes) * dtype.size)))
        return counts

    return partitioner


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    return _along(axis, lambda length, size: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, *, max_shards: int | None = None
) -> Partitioner:
    def count(length: int, size: int) -> int:
        rows_in_each = max(1, max_shard_bytes * length // size)
        return min(math.ceil(length / rows_in_each), max_shards or length)

    return _along(axis, count)


def min_max_variable_partitioner(
    max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10
) -> Partitioner:
    return _along(axis, lambda length, size: min(max_partitions, math.ceil(size / min_slice_size)))
