"""Decompositions of matrices, and linear systems. Each op takes a batch of matrices."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import INDEX, INEXACT, DType, int32
from engine.core.operation import Operation, Tensor
from engine.core.registry import Kernel, ShapeRule
from engine.core.shapes import Shape, ShapeError, Size, Sizes
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.linalg.matmul import adjoint as adjoint_of
from engine.ops.support import shape_rules

_NOT_INVERTIBLE = "Input matrix is not invertible."


def _matrix_op(
    name: str,
    inputs: str,
    outputs: str,
    shape: ShapeRule,
    failure: str = _NOT_INVERTIBLE,
    **attrs: Any,
) -> Callable[[Kernel], Kernel]:
    """Declare an op whose function works in double precision, and takes the attrs by name."""

    def declare(function: Kernel) -> Kernel:
        def kernel(*operands: Array, op: Operation) -> Any:
            dtype = operands[0].dtype
            wide = [x.astype(complex if x.dtype.kind == "c" else float) for x in operands]
            if operands[0].ndim < 2:
                raise ShapeError("Input tensor must have rank >= 2")
            try:
                result = function(*wide, **{attr: op.attrs[attr] for attr in attrs})
            except np.linalg.LinAlgError:
                raise errors.invalid(failure) from None
            if isinstance(result, tuple):
                return [part.astype(dtype) for part in result]
            return result.astype(dtype)

        op(name, inputs, outputs, attrs=attrs, types={"T": INEXACT}, shape=shape, fresh=True)(
            kernel
        )
        return function

    return declare


def _square(tensor: Tensor) -> Sizes:
    *batch, rows, columns = shape_rules.ranked(tensor, 2)
    size = shapes.merge_size(rows, columns, ((0, len(batch)), (0, len(batch) + 1)))
    return (*batch, size, size)


def _square_shape(op: Operation) -> Shape:
    return _square(op.inputs[0])


def _batch_shape(op: Operation) -> Shape:
    return _square(op.inputs[0])[:-2]


def _check_square(x: Array) -> None:
    if x.shape[-1] != x.shape[-2]:
        raise ShapeError("Input matrices must be square")


@_matrix_op(
    "Cholesky BatchCholesky",
    "input:T",
    "output:T",
    _square_shape,
    "Cholesky decomposition was not successful. The input might not be valid.",
)
def cholesky(x: Array) -> Array:
    _check_square(x)
    return np.linalg.cholesky(x)


@_matrix_op("MatrixDeterminant BatchMatrixDeterminant", "input:T", "output:T", _batch_shape)
def determinant(x: Array) -> Array:
    _check_square(x)
    return np.linalg.det(x)


@_matrix_op("LogMatrixDeterminant", "input:T", "sign:T log_abs_determinant:T", _batch_shape)
def log_determinant(x: Array) -> tuple[Array, ...]:
    _check_square(x)
    return tuple(np.linalg.slogdet(x))


@_matrix_op(
    "MatrixInverse BatchMatrixInverse",
    "input:T",
    "output:T",
    _square_shape,
    "Input is not invertible.",
    adjoint=False,
)
def inverse(x: Array, adjoint: bool) -> Array:
    _check_square(x)
    return np.linalg.inv(adjoint_of(x) if adjoint else x)


def _solution_shape(op: Operation) -> Shape:
    is_square = not op.type.endswith("Ls")
    matrix = _square(op.inputs[0]) if is_square else shape_rules.ranked(op.inputs[0], 2)
    rhs = shape_rules.ranked(op.inputs[1], 2)
    rows = shapes.merge_size(matrix[-2], rhs[-2], ((0, len(matrix) - 2), (1, len(rhs) - 2)))
    combine = shapes.broadcast if "Triangular" in op.type else shapes.merge
    return (*(combine(matrix[:-2], rhs[:-2]) or ()), rows if is_square else matrix[-1], rhs[-1])


def _check_system(matrix: Array, rhs: Array) -> None:
    if matrix.shape[:-1] != rhs.shape[:-1]:
        raise ShapeError("Input matrix and rhs are incompatible")


@_matrix_op(
    "MatrixSolve BatchMatrixSolve", "matrix:T rhs:T", "output:T", _solution_shape, adjoint=False
)
def solve(matrix: Array, rhs: Array, adjoint: bool) -> Array:
    _check_square(matrix)
    _check_system(matrix, rhs)
    return np.linalg.solve(adjoint_of(matrix) if adjoint else matrix, rhs) if rhs.size else rhs


@_matrix_op(
    "MatrixTriangularSolve BatchMatrixTriangularSolve",
    "matrix:T rhs:T",
    "output:T",
    _solution_shape,
    lower=True,
    adjoint=False,
)
def triangular_solve(matrix: Array, rhs: Array, lower: bool, adjoint: bool) -> Array:
    _check_square(matrix)
    if rhs.ndim < 2 or rhs.shape[-2] != matrix.shape[-1]:
        raise ShapeError("Input matrix and rhs are incompatible")
    if not rhs.size and matrix.shape[:-2] == rhs.shape[:-2]:
        return rhs
    matrix = np.tril(matrix) if lower else np.triu(matrix)
    matrix = adjoint_of(matrix) if adjoint else matrix
    if lower == adjoint:
        return np.linalg.solve(matrix, rhs)
    # Reversed, the matrix is upper triangular, so that elimination never swaps rows.
    return np.linalg.solve(matrix[..., ::-1, ::-1], rhs[..., ::-1, :])[..., ::-1, :]


@_matrix_op(
    "MatrixSolveLs BatchMatrixSolveLs",
    "matrix:T rhs:T l2_regularizer:float64",
    "output:T",
    _solution_shape,
    "Input matrix was rank deficient or ill-conditioned. Try setting fast=False or provide a "
    "larger l2_regularizer > 0.",
    fast=True,
)
def least_squares(matrix: Array, rhs: Array, l2: Array, fast: bool) -> Array:
    _check_system(matrix, rhs)
    if not fast or not matrix.size:  # The slow way has no regularizer.
        return np.linalg.pinv(matrix) @ rhs
    rows, columns = matrix.shape[-2:]
    flipped, ridge = adjoint_of(matrix), l2 * np.eye(min(rows, columns))
    if rows >= columns:
        return np.linalg.solve(flipped @ matrix + ridge, flipped @ rhs)
    return flipped @ np.linalg.solve(matrix @ flipped + ridge, rhs)


@_matrix_op("MatrixSquareRoot", "input:T", "output:T", _square_shape)
def square_root(x: Array) -> Array:
    """Find the principal square roots. A matrix that has none of its own dtype gives NaN."""
    from scipy import linalg

    _check_square(x)
    roots = np.full_like(x, np.nan)
    with warnings.catch_warnings(action="ignore"):  # SciPy warns of singular matrices.
        for at in np.ndindex(x.shape[:-2]):
            if x.size and np.isfinite(x[at]).all():
                root = linalg.sqrtm(x[at])
                if x.dtype.kind == "c":
                    roots[at] = root
                elif np.abs(root.imag).max() <= 1e-7 * np.abs(root).max():
                    roots[at] = root.real
    return roots


def _factor_sizes(op: Operation) -> tuple[Sizes, Size, Size, Size]:
    """The batch, the rows, the columns, and the smaller of those two."""
    sizes = shape_rules.ranked(op.inputs[0], 2)
    rows, columns = sizes[-2:]
    return (
        sizes[:-2],
        rows,
        columns,
        None if rows is None or columns is None else min(rows, columns),
    )


def _qr_shape(op: Operation) -> list[Shape]:
    batch, rows, columns, least = _factor_sizes(op)
    inner = rows if op.attrs["full_matrices"] else least
    return [(*batch, rows, inner), (*batch, inner, columns)]


@_matrix_op("Qr", "input:T", "q:T r:T", _qr_shape, full_matrices=False)
def qr(x: Array, full_matrices: bool) -> tuple[Array, ...]:
    return tuple(np.linalg.qr(x, "complete" if full_matrices else "reduced"))


def _svd_shape(op: Operation) -> list[Shape]:
    batch, rows, columns, least = _factor_sizes(op)
    if not op.attrs["compute_uv"]:
        return [(*batch, least), (0,), (0,)]
    full = op.attrs["full_matrices"]
    return [(*batch, least), *((*batch, n, n if full else least) for n in (rows, columns))]


@_matrix_op(
    "Svd BatchSvd",
    "input:T",
    "s:T u:T v:T",
    _svd_shape,
    "SVD did not converge. The input might not be valid.",
    compute_uv=True,
    full_matrices=False,
)
def svd(x: Array, compute_uv: bool, full_matrices: bool) -> tuple[Array, ...]:
    if not compute_uv:
        return np.linalg.svd(x, compute_uv=False), np.zeros(0), np.zeros(0)
    u, s, v = np.linalg.svd(x, full_matrices)
    return s, u, adjoint_of(v)


def _eig_shape(op: Operation) -> list[Shape]:
    sizes = _square(op.inputs[0])
    return [sizes[:-1], sizes if op.attrs["compute_v"] else (0,)]


@_matrix_op(
    "SelfAdjointEigV2 BatchSelfAdjointEigV2",
    "input:T",
    "e:T v:T",
    _eig_shape,
    "Self-adjoint eigen decomposition was not successful. The input might not be valid.",
    compute_v=True,
)
def self_adjoint_eig(x: Array, compute_v: bool) -> tuple[Array, ...]:
    _check_square(x)
    return tuple(np.linalg.eigh(x)) if compute_v else (np.linalg.eigvalsh(x), np.zeros(0))


def _lu_shape(op: Operation) -> list[Shape]:
    sizes = _square(op.inputs[0])
    return [sizes, sizes[:-1]]


@op(
    "Lu",
    "input:T",
    "lu:T p:output_idx_type",
    attrs={"output_idx_type": int32},
    types={"T": INEXACT, "output_idx_type": INDEX},
    shape=_lu_shape,
    fresh=True,
)
def lu(x: Array, *, output_idx_type: DType) -> tuple[Array, Array]:
    """Factor with partial pivoting. Row i of L @ U is row p[i] of the input."""
    from scipy import linalg

    if x.ndim < 2:
        raise ShapeError("Input tensor must have rank >= 2")
    _check_square(x)
    if not x.size:
        return x.copy(), np.zeros(x.shape[:-1], output_idx_type.numpy)
    places, lower, upper = linalg.lu(x, p_indices=True, check_finite=False)
    if not (np.abs(np.diagonal(upper, axis1=-2, axis2=-1)) > 0).all():
        raise errors.invalid("Input is not invertible.")
    packed = (np.tril(lower, -1) + upper).astype(x.dtype)
    return packed, np.argsort(places).reshape(x.shape[:-1]).astype(output_idx_type.numpy)


def _tridiagonal_shape(op: Operation) -> Shape:
    diagonals, rhs = (shape_rules.ranked(tensor, 2) for tensor in op.inputs)
    shapes.merge_size(diagonals[-2], 3)
    return shapes.merge(rhs, (*diagonals[:-2], diagonals[-1], None))


@_matrix_op(
    "TridiagonalSolve",
    "diagonals:T rhs:T",
    "output:T",
    _tridiagonal_shape,
    partial_pivoting=True,
)
def tridiagonal_solve(diagonals: Array, rhs: Array, partial_pivoting: bool) -> Array:
    """In time linear in the size. It always pivots, which is never less exact."""
    size = diagonals.shape[-1]
    if diagonals.shape[-2] != 3 or rhs.shape[:-1] != (*diagonals.shape[:-2], size):
        raise ShapeError("Expected three diagonals, each with an entry for every row of rhs")
    if not rhs.size:
        return rhs
    above, main, below = np.moveaxis(diagonals, -2, 0)
    above[..., -1] = 0
    # A row is three entries, from its leftmost one that may not be zero, then its right side.
    given = np.concatenate([np.stack([below, main, above], -1), rhs], -1)
    rows = list(np.moveaxis(given, -2, 0))
    rows[0] = _without_first_entry(rows[0])
    for at in range(size - 1):
        upper, lower = rows[at : at + 2]
        swap = np.abs(lower[..., :1]) > np.abs(upper[..., :1])
        rows[at], other = np.where(swap, lower, upper), np.where(swap, upper, lower)
        rows[at + 1] = _without_first_entry(other - other[..., :1] / rows[at][..., :1] * rows[at])
    solved = [np.zeros_like(rhs[..., 0, :])] * 2
    for row in reversed(rows):
        if not row[..., 0].all():
            raise errors.invalid(_NOT_INVERTIBLE)
        known = row[..., 1:2] * solved[-1] + row[..., 2:3] * solved[-2]
        solved.append((row[..., 3:] - known) / row[..., :1])
    return np.stack(solved[:1:-1], -2)


def _without_first_entry(row: Array) -> Array:
    return np.concatenate([row[..., 1:3], np.zeros_like(row[..., :1]), row[..., 3:]], -1)
