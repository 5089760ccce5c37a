"""Linear algebra."""

from engine.namespaces.table import TOP, export
from engine.namespaces.tables.math import MATH_OPS

export(
    "builders.linalg.matrices",
    """cholesky cholesky_solve eye matrix_determinant matrix_inverse matrix_solve matrix_solve_ls
    matrix_square_root matrix_triangular_solve norm qr self_adjoint_eig self_adjoint_eigvals svd""",
    TOP,
    "python.ops.linalg_ops",
)
export(
    "builders.linalg.matrices",
    "diag diag_part matrix_band_part matrix_diag matrix_diag_part matrix_set_diag",
    TOP,
    "python.ops.array_ops",
)
export("builders.linalg.matrices", "trace", TOP, "linalg", *MATH_OPS)
export("builders.linalg.contractions", "einsum tensordot", TOP, "linalg", *MATH_OPS)
export(
    "builders.linalg.matrices",
    """LinearOperatorLowerTriangular adjoint band_part=matrix_band_part cholesky cholesky_solve
    det=matrix_determinant diag=matrix_diag diag_part=matrix_diag_part eigh=self_adjoint_eig
    eigvalsh=self_adjoint_eigvals eye inv=matrix_inverse logdet lstsq=matrix_solve_ls matvec norm
    qr set_diag=matrix_set_diag slogdet solve=matrix_solve sqrtm=matrix_square_root svd
    tensor_diag=diag tensor_diag_part=diag_part triangular_solve=matrix_triangular_solve
    lu tridiagonal_matmul tridiagonal_solve""",
    "linalg",
)
export("builders.linalg.products", "cross matmul", "linalg", TOP, *MATH_OPS)
export("builders.linalg.products", "batch_matmul", TOP, *MATH_OPS)  # From TensorFlow 0.x.
# In TensorFlow 0.x, only these spellings took batches.
export(
    "builders.linalg.matrices",
    """batch_cholesky=cholesky batch_matrix_band_part=matrix_band_part
    batch_matrix_determinant=matrix_determinant batch_matrix_diag=matrix_diag
    batch_matrix_diag_part=matrix_diag_part batch_matrix_inverse=matrix_inverse
    batch_matrix_solve=matrix_solve batch_matrix_triangular_solve=matrix_triangular_solve
    batch_svd""",
)
