"""Gradients of diagonals, decompositions, linear systems, Einsum and Fourier transforms."""

from __future__ import annotations

from engine.autodiff.gradients.linalg.matmul import sum_to_batch_of
from engine.autodiff.registry import Gradients, gradient, gradient_not_supported, to_first_input
from engine.builders.arrays.rearrange import roll
from engine.builders.arrays.shapes import concat, expand_dims, ones_like, reshape, shape, zeros_like
from engine.builders.base import add_op, apply
from engine.builders.linalg import matrices as linalg
from engine.builders.linalg.matrices import (
    adjoint,
    matrix_band_part,
    matrix_diag,
    matrix_triangular_solve,
)
from engine.builders.linalg.products import matmul
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.math.elementwise import cast, conj
from engine.builders.math.spectral import padded_to
from engine.core import dtypes
from engine.core.operation import Operation, Tensor
from engine.ops.linalg.einsum import parse, spell

gradient_not_supported("Lu")  # TensorFlow has none either.


def _refuse(op: Operation, case: str) -> LookupError:
    return LookupError(f"The gradient of {op.type} (node {op.name!r}) is not supported {case}.")


# Diagonals


@gradient("Diag")
def _diag(op: Operation, grad: Tensor) -> Gradients:
    return linalg.diag_part(grad)


@gradient("DiagPart")
def _diag_part(op: Operation, grad: Tensor) -> Gradients:
    return linalg.diag(grad)


def _band_of(op: Operation, matrix: Tensor, k: tuple[Tensor, ...]) -> Tensor:
    """Read the band that `op` works on, packed as `op` packs it. Without `k` it is the diagonal."""
    if not k:
        return linalg.matrix_diag_part(matrix)
    return apply(f"MatrixDiagPart{op.type[-2:]}", matrix, *k, 0, align=op.attrs.get("align"))


def _with_band(op: Operation, matrix: Tensor, band: Tensor, k: tuple[Tensor, ...]) -> Tensor:
    version = op.type[-2:] if k else ""
    return apply(f"MatrixSetDiag{version}", matrix, band, *k, align=op.attrs.get("align"))


@gradient("MatrixDiag BatchMatrixDiag MatrixDiagV2 MatrixDiagV3")
def _matrix_diag(op: Operation, grad: Tensor) -> Gradients:
    return to_first_input(op, _band_of(op, grad, op.inputs[1:2]))


@gradient("MatrixDiagPart BatchMatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3")
def _matrix_diag_part(op: Operation, grad: Tensor) -> Gradients:
    spread = _with_band(op, zeros_like(op.inputs[0]), grad, op.inputs[1:2])
    return to_first_input(op, spread)


@gradient("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3")
def _matrix_set_diag(op: Operation, grad: Tensor) -> Gradients:
    k = op.inputs[2:]
    band = _band_of(op, grad, k)
    return [_with_band(op, grad, zeros_like(band), k), band] + [None] * len(k)


@gradient("MatrixBandPart")
def _matrix_band_part(op: Operation, grad: Tensor) -> Gradients:
    return matrix_band_part(grad, op.inputs[1], op.inputs[2]), None, None


def _to_diagonals(grad: Tensor, columns: Tensor) -> list[Tensor]:
    """The three diagonals of `grad` times the transpose of `columns`."""
    none = zeros_like(columns[..., :1, :])
    later = concat([columns[..., 1:, :], none], -2)
    earlier = concat([none, columns[..., :-1, :]], -2)
    return [expand_dims(reductions.reduce_sum(grad * x, -1), -2) for x in (later, columns, earlier)]


@gradient("TridiagonalMatMul")
def _tridiagonal_matmul(op: Operation, grad: Tensor) -> Gradients:
    above, main, below, rhs = map(conj, op.inputs)
    # In the transposed matrix, the outer diagonals trade places and move by one row.
    to_rhs = apply(op.type, roll(below, -1, -1), main, roll(above, 1, -1), grad)
    return *_to_diagonals(grad, rhs), to_rhs


@gradient("TridiagonalSolve")
def _tridiagonal_solve(op: Operation, grad: Tensor) -> Gradients:
    above, main, below = (conj(op.inputs[0][..., at : at + 1, :]) for at in range(3))
    to_rhs = apply(op.type, concat([roll(below, -1, -1), main, roll(above, 1, -1)], -2), grad)
    return -concat(_to_diagonals(to_rhs, conj(op.outputs[0])), -2), to_rhs


# Systems


@gradient("MatrixSquareRoot")
def _square_root(op: Operation, grad: Tensor) -> Gradients:
    """With R the root's adjoint, solve R X + X R = grad as one system in all the entries of X."""
    root = adjoint(op.outputs[0])
    batch, size = shape(root)[:-2], shape(root)[-1]
    unit = linalg.eye(size, dtype=root.dtype)
    from_left = root[..., :, None, :, None] * unit[:, None, :]
    from_right = unit[:, None, :, None] * conj(op.outputs[0])[..., None, :, None, :]
    system = reshape(from_left + from_right, concat([batch, [size * size, size * size]], 0))
    column = reshape(grad, concat([batch, [size * size, 1]], 0))
    return reshape(linalg.matrix_solve(system, column), shape(root))


def _scaled_inverse(scale: Tensor, matrix: Tensor) -> Tensor:
    each = expand_dims(expand_dims(scale, -1), -1)
    return math.multiply(each, linalg.matrix_inverse(matrix, adjoint=True))


@gradient("MatrixDeterminant BatchMatrixDeterminant")
def _determinant(op: Operation, grad: Tensor) -> Gradients:
    return _scaled_inverse(grad * conj(op.outputs[0]), op.inputs[0])


@gradient("LogMatrixDeterminant")
def _log_determinant(op: Operation, sign_grad: Tensor, grad: Tensor) -> Gradients:
    return _scaled_inverse(grad, op.inputs[0])


@gradient("MatrixInverse BatchMatrixInverse")
def _inverse(op: Operation, grad: Tensor) -> Gradients:
    inverse = op.outputs[0]
    result = -matmul(inverse, matmul(grad, inverse, adjoint_b=True), adjoint_a=True)
    return adjoint(result) if op.attrs["adjoint"] else result


@gradient("MatrixSolve BatchMatrixSolve MatrixTriangularSolve BatchMatrixTriangularSolve")
def _solve(op: Operation, grad: Tensor) -> Gradients:
    (matrix, rhs), solution = op.inputs, op.outputs[0]
    flipped, lower = op.attrs["adjoint"], op.attrs.get("lower")
    to_rhs = apply(op.type, matrix, grad, adjoint=not flipped, lower=lower)
    left, right = (solution, to_rhs) if flipped else (to_rhs, solution)
    to_matrix = -matmul(left, right, adjoint_b=True)
    if lower is None:
        return to_matrix, to_rhs
    to_matrix = matrix_band_part(to_matrix, *((-1, 0) if lower else (0, -1)))
    return sum_to_batch_of(to_matrix, matrix, rhs), sum_to_batch_of(to_rhs, rhs, matrix)


def _matrix_size(op: Operation) -> tuple[int, int]:
    rows, columns = (op.inputs[0].sizes or (None, None))[-2:]
    if rows is None or columns is None:
        raise _refuse(op, "for matrices of unknown size")
    return rows, columns


@gradient("MatrixSolveLs BatchMatrixSolveLs")
def _least_squares(op: Operation, grad: Tensor) -> Gradients:
    (a, b, l2), x, (rows, columns) = op.inputs, op.outputs[0], _matrix_size(op)
    if not op.attrs["fast"]:
        raise _refuse(op, "with fast=False")
    ridge = cast(l2, a.dtype) * linalg.eye(min(rows, columns), dtype=a.dtype)
    if rows >= columns:
        z = linalg.matrix_solve(matmul(a, a, adjoint_a=True) + ridge, grad)
        to_b = matmul(a, z)
        to_a = matmul(b - matmul(a, x), z, adjoint_b=True)
    else:
        gram = matmul(a, a, adjoint_b=True) + ridge
        to_b = linalg.matrix_solve(gram, matmul(a, grad))
        rest = grad - matmul(a, to_b, adjoint_a=True)
        to_a = matmul(linalg.matrix_solve(gram, b), rest, adjoint_b=True)
    return to_a - matmul(to_b, x, adjoint_b=True), to_b, None


# Decompositions


def _scale_diagonal(matrix: Tensor, factor: float) -> Tensor:
    return linalg.matrix_set_diag(matrix, linalg.matrix_diag_part(matrix) * factor)


def _sandwich(left: Tensor, middle: Tensor, right: Tensor) -> Tensor:
    return matmul(left, matmul(middle, right, adjoint_b=True))


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at (i, j), and zero on the diagonal."""
    gaps = expand_dims(values, -2) - expand_dims(values, -1)
    safe = linalg.matrix_set_diag(gaps, ones_like(values))
    return linalg.matrix_set_diag(math.reciprocal(safe), zeros_like(values))


@gradient("Cholesky BatchCholesky")
def _cholesky(op: Operation, grad: Tensor) -> Gradients:
    factor = op.outputs[0]
    middle = matrix_band_part(_scale_diagonal(matmul(factor, grad, adjoint_a=True), 0.5), -1, 0)
    half = matrix_triangular_solve(factor, middle, adjoint=True)
    whole = matrix_triangular_solve(factor, adjoint(half), adjoint=True)
    return (whole + adjoint(whole)) * 0.5


@gradient("SelfAdjointEigV2 BatchSelfAdjointEigV2")
def _self_adjoint_eig(op: Operation, values_grad: Tensor, vectors_grad: Tensor) -> Gradients:
    middle = matrix_diag(values_grad)
    if op.attrs["compute_v"]:
        values, vectors = op.outputs
        middle += _inverse_gaps(values) * matmul(vectors, vectors_grad, adjoint_a=True)
    else:
        vectors = linalg.self_adjoint_eig(op.inputs[0])[1]
    whole = _sandwich(vectors, middle, vectors)
    # The op reads only the lower triangle.
    return _scale_diagonal(matrix_band_part(whole + adjoint(whole), -1, 0), 0.5)


@gradient("Qr")
def _qr(op: Operation, q_grad: Tensor, r_grad: Tensor) -> Gradients:
    (q, r), (rows, columns) = op.outputs, _matrix_size(op)
    if q.dtype.is_complex or rows < columns or (op.attrs["full_matrices"] and rows != columns):
        raise _refuse(op, "for complex or wide matrices, or with full_matrices")
    m = matmul(r, r_grad, adjoint_b=True) - matmul(q_grad, q, adjoint_a=True)
    lower = matrix_band_part(m, -1, 0)
    symmetric = _scale_diagonal(lower + adjoint(lower), 0.5)
    return adjoint(matrix_triangular_solve(r, adjoint(q_grad + matmul(q, symmetric)), lower=False))


@gradient("Svd BatchSvd")
def _svd(op: Operation, s_grad: Tensor, u_grad: Tensor, v_grad: Tensor) -> Gradients:
    if not op.attrs["compute_uv"]:
        _, u, v = linalg.svd(op.inputs[0])
        return _sandwich(u, matrix_diag(s_grad), v)
    s, u, v = op.outputs
    if s.dtype.is_complex or (op.attrs["full_matrices"] and len(set(_matrix_size(op))) > 1):
        raise _refuse(op, "for complex matrices, or with full_matrices")
    gaps, row = _inverse_gaps(math.square(s)), expand_dims(s, -2)
    in_u, in_v = matmul(u, u_grad, adjoint_a=True), matmul(v, v_grad, adjoint_a=True)
    middle = matrix_diag(s_grad) + gaps * (in_u - adjoint(in_u)) * row
    middle += expand_dims(s, -1) * gaps * (in_v - adjoint(in_v))
    # The parts of the gradients that lie outside the spans of u and v.
    beyond_u = math.div_no_nan(u_grad - matmul(u, in_u), row)
    beyond_v = math.div_no_nan(v_grad - matmul(v, in_v), row)
    beyond = matmul(beyond_u, v, adjoint_b=True) + matmul(u, beyond_v, adjoint_b=True)
    return _sandwich(u, middle, v) + beyond


# Einsum


def _einsum_operand(op: Operation, grad: Tensor, position: int) -> Tensor:
    terms, output = parse(op.attrs["equation"])
    others = [conj(tensor) for at, tensor in enumerate(op.inputs) if at != position]
    x, own = op.inputs[position], terms.pop(position)
    sources = [output, *terms]
    batched = "*" in output
    target = f"*{own}" if batched and "*" not in own else own
    reached = "".join(label for label in dict.fromkeys(target) if label in "".join(sources))
    result = apply("Einsum", [grad, *others], equation=spell(sources, reached))
    if reached != target:  # Spread it over the labels that were summed away or repeated.
        result = apply("Einsum", [result, ones_like(x)], equation=spell([reached, own], target))
    if not batched:
        return result
    before, _, after = target.partition("*")
    span = slice(len(before), -len(after) or None)
    summed = add_op("BroadcastGradientArgs", shape(x)[span], shape(result)[span]).outputs[0]
    return reshape(reductions.reduce_sum(result, summed + len(before)), shape(x))


@gradient("Einsum")
def _einsum(op: Operation, grad: Tensor) -> Gradients:
    return [_einsum_operand(op, grad, position) for position in range(len(op.inputs))]


# Fourier transforms


def _axis_count(op: Operation) -> int:
    return int(op.type[-2]) if op.type.endswith("D") else 1


def _points(lengths: Tensor, like: Tensor) -> Tensor:
    return cast(reductions.reduce_prod(lengths), like.dtype)  # type: ignore[no-any-return]


@gradient("FFT FFT2D FFT3D")
def _fft(op: Operation, grad: Tensor) -> Gradients:
    return apply(f"I{op.type}", grad) * _points(shape(grad)[-_axis_count(op) :], grad)


@gradient("IFFT IFFT2D IFFT3D")
def _ifft(op: Operation, grad: Tensor) -> Gradients:
    return apply(op.type[1:], grad) / _points(shape(grad)[-_axis_count(op) :], grad)


def _uncropped(op: Operation, grad: Tensor) -> Gradients:
    """A transform ignores what lies beyond `fft_length`, so the gradient there is zero."""
    count = _axis_count(op)
    return padded_to(grad, shape(op.inputs[0])[-count:], count), None


@gradient("RFFT RFFT2D RFFT3D")
def _rfft(op: Operation, grad: Tensor) -> Gradients:
    lengths = op.inputs[1]
    signal = math.real(apply(f"I{op.type[1:]}", padded_to(grad, lengths, _axis_count(op))))
    return _uncropped(op, signal * _points(lengths, signal))


@gradient("IRFFT IRFFT2D IRFFT3D")
def _irfft(op: Operation, grad: Tensor) -> Gradients:
    lengths = op.inputs[1]
    spectrum = apply(op.type[1:], grad, lengths, Tcomplex=op.inputs[0].dtype)
    # A bin stands for its mirror image too, unless it is its own.
    bins = reductions.range(lengths[-1] // 2 + 1)
    copies = 1 + cast(math.not_equal(2 * bins % lengths[-1], 0), dtypes.int32)
    return _uncropped(op, spectrum * cast(copies, spectrum.dtype) / _points(lengths, spectrum))
