"""Feature crosses: for each example, every combination of one value from each column."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.dtypes import DType, int64
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array, string_array
from engine.ops.declare import K, op
from engine.ops.sparse.layout import Sparse, check_form
from engine.ops.sparse.ragged import columns_of, row_lengths, splits_of
from engine.ops.strings import hashing
from engine.ops.support import shape_rules

Column = list[list[Any]]  # The values of each example: bytes or ints.
_MASK = 2**64 - 1


def _sparse_column(indices: Array, values: Array, sizes: Array) -> Column:
    check_form(indices, values, sizes)
    shape_rules.check_indices(indices[:, 0], sizes[0], 0)
    rows: Column = [[] for _ in range(sizes[0])]
    for row, value in zip(indices[:, 0].tolist(), values.tolist()):
        rows[row].append(value)
    return rows


def _dense_column(values: Array) -> Column:
    if values.ndim != 2:
        raise errors.invalid(f"Dense inputs should be a matrix but received {list(values.shape)}")
    return list(values.tolist())


def _ragged_column(values: Array, splits: Array) -> Column:
    row_lengths(splits, len(values))
    return [values[start:stop].tolist() for start, stop in itertools.pairwise(splits)]


def _columns(indices: Any, values: Any, sizes: Any, dense: Any) -> list[Column]:
    return [*map(_sparse_column, indices, values, sizes), *map(_dense_column, dense)]


def _mapped(columns: Sequence[Column], convert: Callable[[Any], Any]) -> list[Column]:
    return [[list(map(convert, row)) for row in column] for column in columns]


def _crossed(columns: Sequence[Column], join: Callable[[Any], Any]) -> tuple[Array, list[Any]]:
    """How many crosses each example has, and all of them."""
    if len(sizes := sorted(set(map(len, columns)))) > 1:
        raise errors.invalid(f"Expected batch size {sizes[0]} got {sizes[1]}")
    rows = [list(map(join, itertools.product(*example))) for example in zip(*columns)]
    return np.array(list(map(len, rows)), np.int64), [*itertools.chain.from_iterable(rows)]


def _as_text(columns: Sequence[Column], separator: bytes = b"_X_") -> tuple[Array, Array]:
    texts = _mapped(columns, lambda value: value if isinstance(value, bytes) else b"%d" % value)
    lengths, crosses = _crossed(texts, separator.join)
    return lengths, string_array(crosses)


def _as_buckets(
    hashes: Sequence[Column],
    buckets: int,
    *start: int,
    combine: Callable[[int, int], int] = hashing.joined_fingerprints,
) -> tuple[Array, Array]:
    lengths, crosses = _crossed(hashes, lambda parts: functools.reduce(combine, parts, *start))
    count = buckets if buckets > 0 else 2**63 - 1
    return lengths, np.array([cross % count for cross in crosses], np.int64)


def _fingerprint(value: bytes | int) -> int:
    return hashing.fingerprint64(value) if isinstance(value, bytes) else value & _MASK


def _first_combination(a: int, b: int) -> int:
    return (a ^ b + 0x9E3779B97F4A7800 + (a << 10) + (a >> 4)) & _MASK


def _as_declared(columns: Sequence[Column], op: Operation) -> tuple[Array, Array]:
    if not op.attrs["hashed_output"]:
        return _as_text(columns)
    hashes, buckets = _mapped(columns, _fingerprint), op.attrs["num_buckets"]
    if op.type == "SparseFeatureCross":
        return _as_buckets(hashes, buckets, 0xDECAFCAFFE, combine=_first_combination)
    return _as_buckets(hashes, buckets, op.attrs["hash_key"] & _MASK)


def _sparse(lengths: Array, values: Array) -> Sparse:
    indices = np.column_stack([np.arange(len(lengths)).repeat(lengths), columns_of(lengths)])
    return indices, values, np.array([len(lengths), lengths.max(initial=0)], np.int64)


def _sparse_shapes(op: Operation) -> list[Shape]:
    return [(None, 2), (None,), (2,)]


def _cross_op(names: str, extra: str, out_type: str, /, **attrs: Any) -> Callable[[K], K]:
    return op(
        names,
        f"indices:N*int64 values:[sparse_types] shapes:N*int64 dense_inputs:[dense_types] {extra}",
        f"output_indices:int64 output_values:{out_type} output_shape:int64",
        attrs=attrs,
        shape=_sparse_shapes,
    )


_HASHING = {"hashed_output": bool, "num_buckets": int}
_TYPED = {**_HASHING, "out_type": DType, "internal_type": DType}


@_cross_op("SparseFeatureCross", "", "out_type", **_TYPED)  # These two are from tf.contrib.
@_cross_op("SparseFeatureCrossV2 SparseCross", "", "out_type", hash_key=int, **_TYPED)
def sparse_cross(indices: Any, values: Any, sizes: Any, dense: Any, *, op: Operation) -> Sparse:
    return _sparse(*_as_declared(_columns(indices, values, sizes, dense), op))


@_cross_op("SparseCrossV2", "sep:string", "string")
def text_cross(indices: Any, values: Any, sizes: Any, dense: Any, separator: Array) -> Sparse:
    return _sparse(*_as_text(_columns(indices, values, sizes, dense), separator.item()))


@_cross_op("SparseCrossHashed", "num_buckets:int64 strong_hash:bool salt:int64", "int64")
def hashed_cross(
    indices: Any, values: Any, sizes: Any, dense: Any, buckets: Array, strong: Array, salt: Array
) -> Sparse:
    if salt.shape != (2,):
        raise errors.invalid(f'Input "salt" must have length 2 but has length {salt.size}')
    first, second = (part & _MASK for part in salt.tolist())

    def of_bytes(value: bytes | int) -> int:
        # TensorFlow 2.22 hashes only the low four bytes of an integer.
        data = value if isinstance(value, bytes) else (value & _MASK).to_bytes(8, "little")[:4]
        return hashing.siphash24(first, second, data) if strong else hashing.fingerprint64(data)

    columns = _columns(indices, values, sizes, dense)
    hashes = _mapped(columns[: len(values)], of_bytes)
    hashes += _mapped(columns[len(values) :], of_bytes if strong else _fingerprint)
    return _sparse(*_as_buckets(hashes, int(buckets)))


@op(
    "RaggedCross",
    "ragged_values:[ragged_values_types] ragged_row_splits:[ragged_splits_types] "
    "sparse_indices:Nsparse*int64 sparse_values:[sparse_values_types] sparse_shape:Nsparse*int64 "
    "dense_inputs:[dense_types]",
    "output_values:out_values_type output_row_splits:out_row_splits_type",
    attrs={
        **_HASHING,
        "hash_key": int,
        "input_order": str,
        "out_values_type": DType,
        "out_row_splits_type": int64,
    },
    shape=shape_rules.vector,
)
def ragged_cross(
    ragged: Any, splits: Any, indices: Any, values: Any, sizes: Any, dense: Any, *, op: Operation
) -> tuple[Array, Array]:
    kinds = {
        "R": map(_ragged_column, ragged, splits),
        "S": map(_sparse_column, indices, values, sizes),
        "D": map(_dense_column, dense),
    }
    order = op.attrs["input_order"]
    if sorted(order) != [*"D" * len(dense), *"R" * len(ragged), *"S" * len(values)]:
        raise errors.invalid(f"input_order {order!r} does not match the inputs")
    lengths, crosses = _as_declared([next(kinds[kind]) for kind in order], op)
    return crosses, splits_of(lengths, op.outputs[1].dtype)
