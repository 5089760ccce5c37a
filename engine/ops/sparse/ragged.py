"""Ragged tensors: flat values, and for each ragged axis the splits at which its rows start."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.core import errors
from engine.core.dtypes import INDEX, DType, int32, int64
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array, frozen
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_shape


def splits_of(lengths: Any, dtype: DType) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(dtype.numpy)


def row_lengths(splits: Array, total: int) -> Array:
    if splits.ndim != 1 or not splits.size or splits[0] or splits[-1] != total:
        raise errors.invalid(f"Ragged splits must run from 0 to the number of values, {total}.")
    lengths = np.diff(splits)
    if (lengths < 0).any():
        raise errors.invalid("Ragged splits must be sorted")
    return lengths


def columns_of(lengths: Array) -> Array:
    """Each value's position within its row."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)


class Ragged(NamedTuple):
    splits: tuple[Array, ...]  # Outermost first. With none, the values are a plain tensor.
    values: Array

    @property
    def row_count(self) -> int:
        return len(self.splits[0]) - 1 if self.splits else len(self.values)

    def checked(self) -> Ragged:
        for axis, splits in enumerate(self.splits):
            row_lengths(splits, Ragged(self.splits[axis + 1 :], self.values).row_count)
        return self

    def take(self, rows: Array, dtype: DType) -> Ragged:
        taken = []
        for splits in self.splits:
            lengths = splits[rows + 1] - splits[rows]
            taken.append(splits_of(lengths, dtype))
            rows = splits[rows].repeat(lengths) + columns_of(lengths)
        return Ragged(tuple(taken), self.values[rows])


def _uniform_splits(sizes: Sequence[int], dtype: DType) -> list[Array]:
    """The splits of every axis of a plain tensor but the first."""
    counts = np.cumprod(sizes[:-1], dtype=np.int64)
    return [splits_of(np.full(count, size), dtype) for count, size in zip(counts, sizes[1:])]


_SPLITS: dict[str, Any] = {"types": {"Tsplits": INDEX}}
_RAGGED_OUTPUT = "output_nested_splits:{}*Tsplits output_dense_values:Tvalues"


def _range_shapes(op: Operation) -> list[Shape]:
    sizes = [tensor.sizes for tensor in op.inputs]
    known = [shape[0] for shape in sizes if shape and shape[0] is not None]
    rows = known[0] + 1 if known else 2 if sizes == [()] * 3 else None
    return [(rows,), (None,)]


@op(
    "RaggedRange",
    "starts:T limits:T deltas:T",
    "rt_nested_splits:Tsplits rt_dense_values:T",
    attrs={"T": int32, "Tsplits": int64},
    shape=_range_shapes,
    **_SPLITS,
)
def ragged_range(*bounds: Array, Tsplits: DType) -> tuple[Array, Array]:
    if max(bound.ndim for bound in bounds) > 1:
        raise errors.invalid("starts, limits and deltas must be scalars or vectors")
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(*bounds))
    if not deltas.all():
        raise errors.invalid("Requires delta != 0")
    lengths = np.maximum(np.ceil(np.true_divide(limits - starts, deltas)), 0).astype(np.int64)
    values = starts.repeat(lengths) + columns_of(lengths) * deltas.repeat(lengths)
    return splits_of(lengths, Tsplits), values.astype(starts.dtype)


def _gathered_shapes(op: Operation) -> list[Shape]:
    values = op.inputs[-2].sizes
    splits: list[Shape] = [(None,)] * (len(op.outputs) - 1)
    return [*splits, values and (None, *values[1:])]


@op(
    "RaggedGather",
    "params_nested_splits:PARAMS_RAGGED_RANK*Tsplits params_dense_values:Tvalues indices:Tindices",
    _RAGGED_OUTPUT.format("OUTPUT_RAGGED_RANK"),
    attrs={"Tsplits": int64, "OUTPUT_RAGGED_RANK": int},
    shape=_gathered_shapes,
    **_SPLITS,
)
def gather(splits: Any, values: Array, indices: Array, *, Tsplits: DType) -> list[Array]:
    source = Ragged(splits, values).checked()
    shape_rules.check_indices(indices, source.row_count, len(splits) + 1)
    taken = source.take(indices.reshape(-1), Tsplits)
    outer = _uniform_splits(indices.shape, Tsplits)
    return [*outer, *taken.splits[0 if indices.ndim else 1 :], taken.values]


def _dense_shape(op: Operation) -> Shape:
    axes = sum(kind != "FIRST_DIM_SIZE" for kind in op.attrs["row_partition_types"])
    inner = shape_rules.ranked(op.inputs[1], 1)[1:]
    natural, asked = (*[None] * (axes + 1), *inner), constant_shape(op.inputs[0])
    if asked is None or len(asked) != len(natural):
        return natural
    return tuple(own if size is None else size for size, own in zip(asked, natural))


@op(
    "RaggedTensorToTensor",
    "shape:Tshape values:T default_value:T row_partition_tensors:num_row_partition_tensors*Tindex",
    "result:T",
    attrs={"row_partition_types": list},
    types={"Tindex": INDEX, "Tshape": INDEX},
    shape=_dense_shape,
)
def to_tensor(
    shape: Array, values: Array, default: Array, partitions: Any, *, row_partition_types: list[str]
) -> Array:
    is_counted = row_partition_types[0] == "FIRST_DIM_SIZE"
    sizes = [int(partitions[0]) if is_counted else len(partitions[0]) - 1]
    places = np.arange(sizes[0])[:, None]
    for kind, partition in list(zip(row_partition_types, partitions, strict=True))[is_counted:]:
        if kind == "VALUE_ROWIDS":
            lengths = np.bincount(partition, minlength=len(places))
        elif kind == "ROW_SPLITS":
            lengths = row_lengths(partition, partition[-1])
        else:
            raise errors.invalid(f"Unknown row partition type {kind}")
        places = np.column_stack([places.repeat(lengths, 0), columns_of(lengths)])
        sizes.append(lengths.max(initial=0))
    sizes += values.shape[1:]
    if shape.ndim:
        sizes = [own if size < 0 else size for size, own in zip(shape, sizes, strict=True)]
    axes = places.shape[1]
    inner = [slice(min(pair)) for pair in zip(values.shape[1:], sizes[axes:])]
    kept = (places < sizes[:axes]).all(1)
    result = np.full(sizes, default, values.dtype)
    result[(*places[kept].T, *inner)] = values[(kept, *inner)]
    return result


def _encoded_shape(op: Operation) -> Shape:
    if not op.attrs["batched_input"]:
        return ()
    length = shape_rules.ranked(op.inputs[0], 1)[0]
    return (None if length is None else length - (len(op.inputs) > 1),)


@op(
    "RaggedTensorToVariant",
    "rt_nested_splits:RAGGED_RANK*Tsplits rt_dense_values:Tvalues",
    "encoded_ragged:variant",
    attrs={"Tsplits": int64, "batched_input": bool},
    shape=_encoded_shape,
    **_SPLITS,
)
def to_variant(splits: Any, values: Array, *, Tsplits: DType, batched_input: bool) -> Array:
    whole = Ragged(tuple(map(frozen, splits)), frozen(values)).checked()
    if not batched_input:
        return np.fromiter([whole], object).reshape(())
    rows = (whole.take(np.array([row]), Tsplits) for row in range(whole.row_count))
    items = (Ragged(row.splits[1:], row.values if splits else row.values[0, ...]) for row in rows)
    return np.fromiter(items, object)


def _decoded_shapes(op: Operation) -> list[Shape]:
    splits: list[Shape] = [(None,)] * (len(op.outputs) - 1)
    return [*splits, None]


@op(
    "RaggedTensorFromVariant",
    "encoded_ragged:variant",
    _RAGGED_OUTPUT.format("output_ragged_rank"),
    attrs={"input_ragged_rank": int, "output_ragged_rank": int, "Tvalues": DType, "Tsplits": int64},
    shape=_decoded_shapes,
    **_SPLITS,
)
def from_variant(encoded: Any, *, op: Operation, Tvalues: DType, Tsplits: DType) -> list[Array]:
    if isinstance(encoded, Ragged):
        return [*encoded.splits, encoded.values]
    if not isinstance(encoded, np.ndarray) or not all(isinstance(e, Ragged) for e in encoded.flat):
        raise errors.invalid("The variant does not hold a ragged tensor")
    items, rank = list(encoded.flat), len(op.outputs) - 1
    if not rank:
        return [np.stack([item.values for item in items])]
    lengths: list[Any] = [[item.row_count for item in items]]
    for axis in range(rank - encoded.ndim):
        lengths.append([*itertools.chain.from_iterable(np.diff(e.splits[axis]) for e in items)])
    filled = [item.values for item in items if len(item.values)] or [e.values for e in items]
    values = np.concatenate(filled) if filled else np.empty(0, Tvalues.numpy)
    inner = [splits_of(axis, Tsplits) for axis in lengths]
    return [*_uniform_splits(encoded.shape, Tsplits), *inner, values]


@op(
    "RaggedFillEmptyRows",
    "value_rowids:int64 values:T nrows:int64 default_value:T",
    "output_value_rowids:int64 output_values:T empty_row_indicator:bool reverse_index_map:int64",
    shape=shape_rules.vector,
)
def fill_empty_rows(rows: Array, values: Array, count: Array, default: Array) -> list[Array]:
    shape_rules.check_indices(rows, int(count), 0, name="value_rowids")
    empty = np.bincount(rows, minlength=int(count)) == 0
    all_rows = np.concatenate([rows, np.flatnonzero(empty)])
    order = all_rows.argsort(kind="stable")
    filled = np.concatenate([values, np.full(empty.sum(), default, values.dtype)])
    return [all_rows[order], filled[order], empty, order.argsort()[: len(rows)]]
