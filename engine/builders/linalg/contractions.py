"""`tensordot` and `einsum`.

TensorFlow 1.15 has no gradient for the Einsum op, and could not train a graph that held one. So
both are built from matrix products wherever those can express them.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.builders.arrays.shapes import concat, reshape, transpose
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.core import dtypes
from engine.core.operation import Tensor, TensorLike
from engine.ops.linalg.einsum import parse, spell
from engine.ops.support.constants import constant_value


def _static_sizes(operands: Sequence[Tensor], terms: Sequence[str]) -> dict[str, int] | None:
    """The known size of each label. None if sizes clash, or a label is not exactly one axis."""
    sizes: dict[str, int] = {}
    for operand, term in zip(operands, terms):
        if operand.sizes is None or "*" in term or not len(set(term)) == len(term) == operand.rank:
            return None
        for label, size in zip(term, operand.sizes):
            if size is not None and sizes.setdefault(label, size) != size:
                return None
    return sizes


def _arranged(x: Tensor, term: str, order: str) -> Tensor:
    """`x` with its axes in this order, summed over the others."""
    if dropped := [axis for axis, label in enumerate(term) if label not in order]:
        x = reductions.reduce_sum(x, dropped)
    kept = [label for label in term if label in order]
    return x if kept == list(order) else transpose(x, [kept.index(label) for label in order])


def _contract(
    operands: Sequence[Tensor], terms: Sequence[str], output: str, name: str | None
) -> Tensor:
    """The einsum of one or two operands."""
    known = _static_sizes(operands, terms)
    if known is None or "*" in output or len(set(output)) < len(output):
        return apply("Einsum", list(operands), name=name, equation=spell(list(terms), output))
    if len(operands) == 1:
        return apply("Identity", _arranged(operands[0], terms[0], output), name=name)
    (a, b), (in_a, in_b) = operands, terms
    batch = "".join(label for label in output if label in in_a and label in in_b)
    inner = "".join(label for label in in_a if label in in_b and label not in output)
    rows, columns = ("".join(x for x in term if x in output and x not in batch) for term in terms)

    def size_of(label: str) -> Any:
        if label in known:
            return known[label]
        operand, term = (a, in_a) if label in in_a else (b, in_b)
        return apply("Shape", operand)[term.index(label)]

    def as_matrices(x: Tensor, term: str, first: str, second: str) -> Tensor:
        x = _arranged(x, term, batch + first + second)
        if len(first) == len(second) == 1:
            return x
        merged = [functools.reduce(operator.mul, map(size_of, part), 1) for part in (first, second)]
        return reshape(x, [*map(size_of, batch), *merged])

    product = products.matmul(
        as_matrices(a, in_a, rows, inner), as_matrices(b, in_b, inner, columns)
    )
    order = batch + rows + columns
    sizes = convert_to_tensor([*map(size_of, order)], dtypes.int32)
    if order == output:
        return reshape(product, sizes, name)
    return transpose(reshape(product, sizes), [order.index(label) for label in output], name)


def _contracted_axes(a: Tensor, axes: Any) -> tuple[list[int], list[int]]:
    if isinstance(axes, TensorLike):
        axes = constant_value(axes.as_tensor())
        if axes is None:
            raise NotImplementedError("tensordot with axes that are not constant is not supported.")
    if isinstance(axes, (list, tuple)) or np.ndim(axes):
        if len(axes) != 2:
            raise ValueError("'axes' must be an integer or have length 2.")
        of_a, of_b = (np.ravel(part).astype(int).tolist() for part in axes)
        if len(of_a) != len(of_b):
            raise ValueError(f"Different number of contraction axes: {len(of_a)} != {len(of_b)}.")
        return of_a, of_b
    if axes < 0 or (a.rank is not None and axes > a.rank):
        raise ValueError(f"'axes' must lie between 0 and the rank of {a}.")
    return list(range(-axes, 0)), list(range(axes))


def _as_matrix(x: Tensor, axes: list[int], inner_first: bool) -> tuple[Tensor, Tensor]:
    """`x` with its contracted axes as one and its free axes as another, and the free sizes."""
    sizes, rank = apply("Shape", x), apply("Rank", x)
    inner = convert_to_tensor(axes, dtypes.int32, "axes")
    inner = inner + math.cast(inner < 0, dtypes.int32) * rank
    free = apply("ListDiff", reductions.range(rank), inner)
    groups = [inner, free] if inner_first else [free, inner]
    counts = [reductions.reduce_prod(apply("GatherV2", sizes, group, 0)) for group in groups]
    matrix = apply("Reshape", apply("Transpose", x, concat(groups, 0)), counts)
    return matrix, apply("GatherV2", sizes, free, 0)


def tensordot(a: Operand, b: Operand, axes: Any, name: str | None = None) -> Tensor:
    """Multiply `a` by `b` and sum over pairs of axes. The other axes of `a`, then of `b`, remain.

    `axes` is a count (the last of `a` with the first of `b`), or a list of axes for each.
    """
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        of_a, of_b = _contracted_axes(a, axes)
        if a.rank is None or b.rank is None:
            (left, rows), (right, columns) = _as_matrix(a, of_a, False), _as_matrix(b, of_b, True)
            return apply(
                "Reshape", products.matmul(left, right), concat([rows, columns], 0), name=scope
            )
        labels = [chr(ord("a") + axis) for axis in range(a.rank + b.rank)]
        in_a, in_b = labels[: a.rank], labels[a.rank :]
        try:
            for axis_a, axis_b in zip(of_a, of_b, strict=True):
                in_b[axis_b] = in_a[axis_a]
        except IndexError:
            raise ValueError(
                f"The axes {axes} do not fit shapes {a.shape} and {b.shape}."
            ) from None
        output = "".join(label for label in in_a + in_b if (label in in_a) != (label in in_b))
        return _contract([a, b], ["".join(in_a), "".join(in_b)], output, scope)


def einsum(equation: str, *inputs: Operand, name: str | None = None) -> Tensor:
    """Multiply and sum as `equation` says: "ij,jk->ik" is a matrix product."""
    terms, output = parse(equation)
    if len(terms) != len(inputs):
        raise ValueError(f"Got {len(inputs)} arguments for equation {equation!r}")
    with name_scope(name, "einsum", inputs):
        typed: list[Any] = [x for x in inputs if isinstance(x, TensorLike)]
        hint = typed[0].dtype if typed else None
        operands = [convert_to_tensor(x, dtype_hint=hint) for x in inputs]
        while len(terms) > 2:
            needed = "*" + "".join(terms[2:]) + output
            kept = "".join(label for label in dict.fromkeys("".join(terms[:2])) if label in needed)
            operands[:2] = [_contract(operands[:2], terms[:2], kept, None)]
            terms[:2] = [kept]
        return _contract(operands, terms, output, None)
