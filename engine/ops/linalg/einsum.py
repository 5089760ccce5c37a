"""Einsum: sums of products, written in index notation."""

from __future__ import annotations

import numpy as np

from engine.core import shapes
from engine.core.dtypes import NUMBER
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError, Size
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules

_WORTH_BLAS = 4096  # Elements. Below this, planning the product costs more than it saves.


def parse(equation: str) -> tuple[list[str], str]:
    """The labels of each input and of the output, with `*` for an ellipsis."""
    inputs, arrow, output = "".join(equation.split()).replace("...", "*").partition("->")
    terms = inputs.split(",")
    for term in (*terms, output):
        letters = term.replace("*", "", 1)
        if letters and not (letters.isascii() and letters.isalpha()):
            raise ShapeError(f"Indices have incorrect format: {equation}")
    if not arrow:
        once = sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1)
        output = ("*" if "*" in inputs else "") + "".join(once)
    if unknown := set(output) - set(inputs) - {"*"}:
        raise ShapeError(f"Unknown output axes: {''.join(sorted(unknown))}")
    return terms, output


def spell(terms: list[str], output: str) -> str:
    return f"{','.join(terms)}->{output}".replace("*", "...")


def _output_sizes(equation: str, operands: list[shapes.Sizes]) -> shapes.Sizes:
    terms, output = parse(equation)
    if len(terms) != len(operands):
        raise ShapeError(f"Expected {len(terms)} inputs for {equation}, got {len(operands)}")
    found: dict[str, tuple[Size, tuple[int, int]]] = {}
    batch: Shape = ()
    for position, (term, sizes) in enumerate(zip(terms, operands, strict=True)):
        before, star, after = term.partition("*")
        spare = len(sizes) - len(before + after)
        if spare < 0 or (spare and not star):
            raise ShapeError(f"Input {position} has rank {len(sizes)}, against {equation}")
        batch = shapes.broadcast(batch, sizes[len(before) : len(before) + spare])
        for axis, label in enumerate(before + "*" * spare + after):
            size, place = found.get(label, (None, (position, axis)))
            if label != "*":
                found[label] = (
                    shapes.merge_size(size, sizes[axis], (place, (position, axis))),
                    place,
                )
    if batch and "*" not in output:
        raise ShapeError(f"The output of {equation} needs an ellipsis")
    parts = ((batch or ()) if label == "*" else found[label][:1] for label in output)
    return tuple(size for part in parts for size in part)


def _einsum_shape(op: Operation) -> Shape:
    return _output_sizes(op.attrs["equation"], [shape_rules.ranked(tensor) for tensor in op.inputs])


@op(
    "Einsum",
    "inputs:N*T",
    "output:T",
    attrs={"equation": str},
    types={"T": NUMBER},
    shape=_einsum_shape,
)
def einsum(*operands: Array, equation: str) -> Array:
    sizes: Array = _output_sizes(equation, [x.shape for x in operands])
    terms, output = parse(equation)
    dtype, distinct = operands[0].dtype, "".join(dict.fromkeys(output))
    if dtype.itemsize == 2 and dtype.kind not in "iu":
        operands = tuple(x.astype(np.float32) for x in operands)
    is_large = max(x.size for x in operands) > _WORTH_BLAS
    result = np.einsum(spell(terms, distinct), *operands, optimize=is_large)
    if distinct == output:
        return result.astype(dtype, copy=False)
    # A label that the output repeats puts the values on a diagonal, which einsum gives as a view.
    inflated = np.zeros(sizes, dtype)
    np.einsum(spell([output], distinct), inflated)[...] = result
    return inflated
