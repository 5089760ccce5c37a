"""Matrix and vector products."""

from __future__ import annotations

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.math.elementwise import conj
from engine.core.operation import Tensor


def matmul(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of matrices, or of batches of them. The `is_sparse` flags are only hints."""
    for side, both in (("a", transpose_a and adjoint_a), ("b", transpose_b and adjoint_b)):
        if both:
            raise ValueError(f"Only one of transpose_{side} and adjoint_{side} can be True.")
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = convert_to_tensor(a, name="a"), convert_to_tensor(b, name="b")
        flip_a, flip_b = transpose_a or adjoint_a, transpose_b or adjoint_b
        # MatMul can only transpose, and BatchMatMul only take adjoints.
        if any(rank is None or rank > 2 for rank in (a.rank, b.rank)):
            a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
            return apply("BatchMatMulV2", a, b, name=scope, adj_x=flip_a, adj_y=flip_b)
        a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
        return apply("MatMul", a, b, name=scope, transpose_a=flip_a, transpose_b=flip_b)


def batch_matmul(
    x: Operand, y: Operand, adj_x: bool = False, adj_y: bool = False, name: str | None = None
) -> Tensor:
    return apply("BatchMatMul", x, y, name=name, adj_x=adj_x, adj_y=adj_y)


def cross(a: Operand, b: Operand, name: str | None = None) -> Tensor:
    return apply("Cross", a, b, name=name)
