# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.arrays.shapes import (matrix_transpose as matrix_transpose,
    matrix_transpose as transpose)
from engine.builders.linalg.contractions import (einsum as einsum, tensordot as tensordot)
from engine.builders.linalg.matrices import (LinearOperatorLowerTriangular as LinearOperatorLowerTriangular,
    adjoint as adjoint, matrix_band_part as band_part, cholesky as cholesky,
    cholesky_solve as cholesky_solve, matrix_determinant as det, matrix_diag as diag,
    matrix_diag_part as diag_part, self_adjoint_eig as eigh, self_adjoint_eigvals as eigvalsh,
    eye as eye, matrix_inverse as inv, logdet as logdet, matrix_solve_ls as lstsq, lu as lu,
    matvec as matvec, norm as norm, qr as qr, matrix_set_diag as set_diag, slogdet as slogdet,
    matrix_solve as solve, matrix_square_root as sqrtm, svd as svd, diag as tensor_diag,
    diag_part as tensor_diag_part, trace as trace, matrix_triangular_solve as triangular_solve,
    tridiagonal_matmul as tridiagonal_matmul, tridiagonal_solve as tridiagonal_solve)
from engine.builders.linalg.products import (cross as cross, matmul as matmul)
from engine.builders.math.clipping import (global_norm as global_norm)
from engine.builders.nn.normalization import (l2_normalize as l2_normalize)
__all__ = ["LinearOperatorLowerTriangular", "adjoint", "band_part", "cholesky", "cholesky_solve",
    "cross", "det", "diag", "diag_part", "eigh", "eigvalsh", "einsum", "eye", "global_norm", "inv",
    "l2_normalize", "logdet", "lstsq", "lu", "matmul", "matrix_transpose", "matvec", "norm", "qr",
    "set_diag", "slogdet", "solve", "sqrtm", "svd", "tensor_diag", "tensor_diag_part", "tensordot",
    "trace", "transpose", "triangular_solve", "tridiagonal_matmul", "tridiagonal_solve"]
