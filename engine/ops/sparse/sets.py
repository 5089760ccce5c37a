"""Ops that treat the last axis of a tensor as a set or as a sequence."""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

import numpy as np

from engine.core import dtypes, errors
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.sparse.layout import Sparse, check_bounds, check_form, check_order
from engine.ops.support.constants import constant_ints

# The elements of each row that has any, and the sizes of all axes but the last.
_Rows = tuple[dict[tuple[int, ...], list[Any]], tuple[int, ...]]
_MEMBERS = {"T": (*dtypes.INTEGER, dtypes.string)}
_OPERATIONS = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}


def _check_rank(rank: int | None) -> None:
    if rank is not None and rank < 2:
        raise ShapeError(f"Shape must be at least rank 2 but is rank {rank}")


def _dense_rows(values: Array) -> _Rows:
    _check_rank(values.ndim)
    return {row: values[row].tolist() for row in np.ndindex(values.shape[:-1])}, values.shape[:-1]


def _sparse_rows(indices: Array, values: Array, sizes: Array, validate: bool) -> _Rows:
    check_form(indices, values, sizes)
    _check_rank(len(sizes))
    if validate:
        check_bounds(indices, sizes)
        check_order(indices)
    rows = defaultdict(list)
    for index, value in zip(indices[:, :-1].tolist(), values.tolist()):
        rows[tuple(index)].append(value)
    return rows, tuple(sizes[:-1].tolist())


@op(
    "SetSize",
    "set_indices:int64 set_values:T set_shape:int64",
    "size:int32",
    attrs={"validate_indices": True},
    types=_MEMBERS,
    shape=None,
)
def set_size(indices: Array, values: Array, sizes: Array, *, validate_indices: bool) -> Array:
    rows, outer = _sparse_rows(indices, values, sizes, validate_indices)
    counts = np.zeros(outer, np.int32)
    for row, members in rows.items():
        counts[row] = len(set(members))
    return counts


def _set_shapes(op: Operation) -> list[Shape]:
    rank = op.inputs[0].rank if op.type.startswith("Dense") else None
    _check_rank(rank)
    return [(None, rank), (None,), (rank,)]


def _combine_sets(
    *operands: Array, set_operation: str, validate_indices: bool, op: Operation
) -> Sparse:
    split = 1 if op.type.startswith("Dense") else 3
    (left, outer), (right, other) = (
        _dense_rows(parts[0]) if len(parts) == 1 else _sparse_rows(*parts, validate_indices)  # type: ignore[call-arg]
        for parts in (operands[:split], operands[split:])
    )
    if outer != other:
        raise errors.invalid(f"Mismatched shapes {list(outer)} vs {list(other)}.")
    combine = _OPERATIONS.get(set_operation.lower())
    if combine is None:
        raise errors.invalid(f"Invalid set_operation {set_operation}.")
    indices, values, width = [], [], 0
    for row in sorted({*left, *right}):
        members = sorted(combine(set(left.get(row, ())), set(right.get(row, ()))))
        indices += [(*row, column) for column in range(len(members))]
        values += members
        width = max(width, len(members))
    return (
        np.array(indices, np.int64).reshape(-1, len(outer) + 1),
        np.array(values, op.attrs["T"].numpy),
        np.array([*outer, width], np.int64),
    )


def _sparse_input(name: str) -> str:
    return f"{name}_indices:int64 {name}_values:T {name}_shape:int64"


for _kind, _inputs in {
    "DenseToDense": "set1:T set2:T",
    "DenseToSparse": f"set1:T {_sparse_input('set2')}",
    "SparseToSparse": f"{_sparse_input('set1')} {_sparse_input('set2')}",
}.items():
    op(
        f"{_kind}SetOperation",
        _inputs,
        _sparse_input("result"),
        attrs={"set_operation": str, "validate_indices": True},
        types=_MEMBERS,
        shape=_set_shapes,
    )(_combine_sets)


def _edit_distance_shape(op: Operation) -> Shape:
    hypothesis, truth = constant_ints(op.inputs[2]), constant_ints(op.inputs[5])
    if hypothesis is None or truth is None:
        return None
    if len(hypothesis) != len(truth):
        raise ShapeError(f"hypothesis and truth have ranks {len(hypothesis)} and {len(truth)}")
    return tuple(map(max, hypothesis[:-1], truth[:-1]))


@op(
    "EditDistance",
    f"{_sparse_input('hypothesis')} {_sparse_input('truth')}",
    "output:float32",
    attrs={"normalize": True},
    shape=_edit_distance_shape,
)
def edit_distance(*operands: Array, normalize: bool) -> Array:
    from rapidfuzz.distance import Levenshtein  # Slow to import.

    guesses, outer = _sparse_rows(operands[0], operands[1], operands[2], validate=False)
    truths, other = _sparse_rows(operands[3], operands[4], operands[5], validate=False)
    if len(outer) != len(other):
        raise errors.invalid("Expected hypothesis and truth to have the same rank")
    distances = np.zeros(tuple(map(max, outer, other)), np.float32)
    numbers: dict[Any, int] = {}  # The library compares hashes, and -1 and -2 share one.
    for row in {*guesses, *truths}:
        guess, truth = (
            [numbers.setdefault(item, len(numbers)) for item in rows.get(row, ())]
            for rows in (guesses, truths)
        )
        distance = np.float32(Levenshtein.distance(guess, truth))
        distances[row] = distance / len(truth) if normalize else distance
    return distances
