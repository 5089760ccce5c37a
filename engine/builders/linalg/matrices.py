"""Linear algebra: diagonals, decompositions, systems and norms."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from engine.builders.arrays.shapes import (
    concat,
    expand_dims,
    matrix_transpose,
    ones,
    unstack,
    zeros,
    zeros_like,
)
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope, renamed
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.math.reductions import reduce_max, reduce_sum
from engine.core import dtypes
from engine.core.operation import Tensor, TensorLike

# Diagonals


def diag(diagonal: Operand, name: str | None = None) -> Tensor:
    """Turn a vector [n] into a diagonal matrix [n, n]. For a batch, use `matrix_diag`."""
    return apply("Diag", diagonal, name=name)


def diag_part(input: Operand, name: str | None = None) -> Tensor:
    return apply("DiagPart", input, name=name)


def _are(*pairs: tuple[Any, int]) -> bool:
    """Whether each argument is the Python number beside it."""
    return all(isinstance(given, (int, float)) and given == usual for given, usual in pairs)


def matrix_diag(
    diagonal: Operand,
    name: str | None = "diag",
    k: Operand = 0,
    num_rows: Operand = -1,
    num_cols: Operand = -1,
    padding_value: Operand = 0,
) -> Tensor:
    if _are((k, 0), (num_rows, -1), (num_cols, -1), (padding_value, 0)):
        return apply("MatrixDiag", diagonal, name=name)
    return apply("MatrixDiagV2", diagonal, k, num_rows, num_cols, padding_value, name=name)


def matrix_diag_part(
    input: Operand, name: str | None = "diag_part", k: Operand = 0, padding_value: Operand = 0
) -> Tensor:
    if _are((k, 0)):
        return apply("MatrixDiagPart", input, name=name)
    return apply("MatrixDiagPartV2", input, k, padding_value, name=name)


def matrix_set_diag(
    input: Operand, diagonal: Operand, name: str | None = "set_diag", k: Operand = 0
) -> Tensor:
    if _are((k, 0)):
        return apply("MatrixSetDiag", input, diagonal, name=name)
    return apply("MatrixSetDiagV2", input, diagonal, k, name=name)


def matrix_band_part(
    input: Operand, num_lower: Operand, num_upper: Operand, name: str | None = None
) -> Tensor:
    limits = [x for x in (num_lower, num_upper) if isinstance(x, TensorLike)]
    kind = limits[0].as_tensor().dtype if limits else dtypes.int64
    return apply("MatrixBandPart", input, num_lower, num_upper, name=name, Tindex=kind)


def trace(x: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "Trace", [x]) as scope:
        return reduce_sum(matrix_diag_part(x), [-1], name=scope)


def eye(
    num_rows: Operand,
    num_columns: Operand = None,
    batch_shape: Operand = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        batch = convert_to_tensor([] if batch_shape is None else batch_shape, dtypes.int32, "batch")
        if num_columns is None:
            return matrix_diag(ones(concat([batch, [num_rows]], 0), dtype))
        diagonal = ones(concat([batch, [math.minimum(num_rows, num_columns)]], 0), dtype)
        return matrix_set_diag(zeros(concat([batch, [num_rows, num_columns]], 0), dtype), diagonal)


def adjoint(matrix: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "adjoint", [matrix]):
        return math.conj(matrix_transpose(matrix))


def _three_diagonals(diagonals: Any, diagonals_format: str) -> list[Tensor]:
    """From the upper to the lower. What lies outside the matrix is ignored."""
    if diagonals_format not in ("compact", "sequence", "matrix"):
        raise ValueError(f"Unrecognized diagonals_format: {diagonals_format}")
    if diagonals_format == "matrix":
        packed = apply("MatrixDiagPartV3", diagonals, [-1, 1], 0, align="LEFT_RIGHT")
        diagonals = unstack(packed, 3, -2)
    elif diagonals_format == "compact":
        diagonals = unstack(diagonals, 3, -2)
    return [expand_dims(diagonal, -2) for diagonal in diagonals]


def tridiagonal_matmul(
    diagonals: Any, rhs: Operand, diagonals_format: str = "compact", name: str | None = None
) -> Tensor:
    above, main, below = _three_diagonals(diagonals, diagonals_format)
    return apply("TridiagonalMatMul", above, main, below, rhs, name=name)


def tridiagonal_solve(
    diagonals: Any,
    rhs: Operand,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """In a sequence, the outer diagonals may be one shorter than the main one."""
    above, main, below = _three_diagonals(diagonals, diagonals_format)
    blank, size = zeros_like(main[..., :1]), main.shape[-1].value
    if size is not None and above.shape[-1].value == size - 1:
        above = concat([above, blank], -1)
    if size is not None and below.shape[-1].value == size - 1:
        below = concat([blank, below], -1)
    packed = concat([above, main, below], -2)
    sides = convert_to_tensor(rhs, packed.dtype)
    sides = math.conj(sides) if conjugate_rhs else sides
    is_vector = packed.rank is not None and sides.rank == packed.rank - 1
    if is_vector:
        sides = expand_dims(sides, -1)
    elif transpose_rhs:
        sides = matrix_transpose(sides)
    result = apply("TridiagonalSolve", packed, sides, name=name, partial_pivoting=partial_pivoting)
    if is_vector:
        return apply("Squeeze", result, squeeze_dims=[-1])
    return matrix_transpose(result) if transpose_rhs else result


# Decompositions and systems


class Factors(NamedTuple):
    lu: Tensor
    p: Tensor


def cholesky(input: Operand, name: str | None = None) -> Tensor:
    return apply("Cholesky", input, name=name)


def cholesky_solve(chol: Operand, rhs: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def lu(input: Operand, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Factors:
    return Factors(*add_op("Lu", input, name=name, output_idx_type=output_idx_type).outputs)


def matrix_determinant(input: Operand, name: str | None = None) -> Tensor:
    return apply("MatrixDeterminant", input, name=name)


def slogdet(input: Operand, name: str | None = None) -> tuple[Tensor, ...]:
    return add_op("LogMatrixDeterminant", input, name=name).values()


def logdet(matrix: Operand, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of a positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        halves = math.log(math.real(matrix_diag_part(cholesky(matrix))))
        return math.multiply(reduce_sum(halves, [-1]), 2)


def matrix_inverse(input: Operand, adjoint: bool = False, name: str | None = None) -> Tensor:
    """Invert square float or complex matrices [..., n, n]. A singular one fails the run."""
    return apply("MatrixInverse", input, name=name, adjoint=adjoint)


def matrix_square_root(input: Operand, name: str | None = None) -> Tensor:
    return apply("MatrixSquareRoot", input, name=name)


def matrix_solve(
    matrix: Operand, rhs: Operand, adjoint: bool = False, name: str | None = None
) -> Tensor:
    return apply("MatrixSolve", matrix, rhs, name=name, adjoint=adjoint)


def matrix_triangular_solve(
    matrix: Operand,
    rhs: Operand,
    lower: bool = True,
    adjoint: bool = False,
    name: str | None = None,
) -> Tensor:
    return apply("MatrixTriangularSolve", matrix, rhs, name=name, lower=lower, adjoint=adjoint)


def matrix_solve_ls(
    matrix: Operand,
    rhs: Operand,
    l2_regularizer: Operand = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    return apply("MatrixSolveLs", matrix, rhs, l2_regularizer, name=name, fast=fast)


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


def qr(input: Operand, full_matrices: bool = False, name: str | None = None) -> Qr:
    return Qr(*add_op("Qr", input, name=name, full_matrices=full_matrices).outputs)


def svd(
    tensor: Operand, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None
) -> Any:
    """`s, u, v`, or `s` alone. Unlike NumPy's, `v` is not transposed."""
    op = add_op("Svd", tensor, name=name, compute_uv=compute_uv, full_matrices=full_matrices)
    s, u, v = op.outputs
    return (math.real(s), u, v) if compute_uv else math.real(s)


def batch_svd(
    tensor: Operand, compute_uv: bool = True, full_matrices: bool = False, name: str | None = None
) -> Any:
    return svd(tensor, full_matrices, compute_uv, name)


def self_adjoint_eig(tensor: Operand, name: str | None = None) -> tuple[Tensor, ...]:
    return add_op("SelfAdjointEigV2", tensor, name=name).values()


def self_adjoint_eigvals(tensor: Operand, name: str | None = None) -> Tensor:
    return apply("SelfAdjointEigV2", tensor, name=name, compute_v=False)


class LinearOperatorLowerTriangular:
    """The lower triangle of a matrix. The `is_*` arguments are only hints."""

    def __init__(
        self,
        tril: Operand,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        with name_scope(name, values=[tril]):
            self._matrix = matrix_band_part(tril, -1, 0)
        self.name, self.dtype, self.shape = name, self._matrix.dtype, self._matrix.shape

    def to_dense(self, name: str = "to_dense") -> Tensor:
        return apply("Identity", self._matrix, name=name)

    def diag_part(self, name: str = "diag_part") -> Tensor:
        return matrix_diag_part(self._matrix, name)

    def determinant(self, name: str = "det") -> Tensor:
        return reductions.reduce_prod(self.diag_part(), -1, name=name)

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        return reduce_sum(math.log(math.abs(self.diag_part())), -1, name=name)

    def matmul(
        self, x: Operand, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul"
    ) -> Tensor:
        return products.matmul(self._matrix, x, adjoint_a=adjoint, adjoint_b=adjoint_arg, name=name)

    def solve(
        self, rhs: Operand, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve"
    ) -> Tensor:
        rhs = math.conj(matrix_transpose(rhs)) if adjoint_arg else rhs
        return matrix_triangular_solve(self._matrix, rhs, adjoint=adjoint, name=name)


# Norms and contractions


def _vector_norm(x: Tensor, order: Any, axis: Any) -> Tensor:
    if order in ("euclidean", 2):
        return math.sqrt(reduce_sum(x * math.conj(x), axis, True))
    if order == 1:
        return reduce_sum(math.abs(x), axis, True)
    if order == np.inf:
        return reduce_max(math.abs(x), axis, True)
    return math.pow(reduce_sum(math.pow(math.abs(x), order), axis, True), 1.0 / order)


def _matrix_norm(x: Tensor, order: Any, axes: tuple[int, int]) -> Tensor:
    if order in ("euclidean", "fro"):
        return _vector_norm(x, 2, axes)
    if order != 2:
        summed, largest = axes if order == 1 else axes[::-1]
        return reduce_max(reduce_sum(math.abs(x), summed, True), largest, True)
    if x.rank is None:
        raise NotImplementedError("The 2-norm of matrices of unknown rank is not supported.")
    pair = sorted(axis % x.rank for axis in axes)
    moved = apply("Transpose", x, [*(axis for axis in range(x.rank) if axis not in pair), *pair])
    top = reduce_max(svd(moved, compute_uv=False), -1)
    return expand_dims(expand_dims(top, pair[0]), pair[1])


def norm(
    tensor: Operand,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """A vector norm, or a matrix norm if `axis` is a pair."""
    is_matrix = isinstance(axis, (tuple, list)) and len(axis) == 2
    if is_matrix and (axis[0] == axis[1] or ord not in ("euclidean", "fro", 1, 2, np.inf)):
        raise ValueError(
            f"A matrix norm needs two axes and an 'ord' of 'euclidean', 'fro', 1, 2 or inf, "
            f"got {axis} and {ord!r}"
        )
    if (
        not is_matrix
        and ord != "euclidean"
        and not (isinstance(ord, numbers.Real) and float(ord) > 0)
    ):
        raise ValueError(f"'ord' must be 'euclidean' or a positive number, got {ord!r}")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        result = _matrix_norm(x, ord, tuple(axis)) if is_matrix else _vector_norm(x, ord, axis)
        if renamed("keepdims", keepdims, "keep_dims", keep_dims):
            return result
        return apply("Squeeze", result, squeeze_dims=None if axis is None else np.ravel(axis))


def matvec(
    a: Operand,
    b: Operand,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "MatVec", [a, b]):
        column = products.matmul(
            a, expand_dims(b, -1), transpose_a=transpose_a, adjoint_a=adjoint_a
        )
        return apply("Squeeze", column, squeeze_dims=[-1])
