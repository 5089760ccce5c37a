"""Gradients of arithmetic, reductions, segments, matrices and spectra, against numeric ones."""

import numpy as np
import pytest
from helpers import check_gradients, evaluate

import engine as tf
from engine.builders.base import apply


def numbers(*shape, seed=0):
    return np.random.RandomState(seed).uniform(0.15, 0.85, shape)


X, ROW, CUBE = numbers(2, 3), numbers(3, seed=1), numbers(2, 3, 2, seed=2)
SQUARE = numbers(2, 3, 3, seed=3) + 2 * np.eye(3)


def vague(x):
    """The same value, with nothing known of its shape."""
    return tf.placeholder_with_default(x, None)


def slope(function):
    return lambda x: tf.gradients(tf.square(function(x)), x)[0]


UNARY = [
    "abs",
    "acos",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bessel_i0e",
    "bessel_i1e",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "expm1",
    "lgamma",
    "log",
    "log1p",
    "log_sigmoid",
    "ndtri",
    "negative",
    "reciprocal",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
]
BINARY = [
    "add",
    "atan2",
    "divide",
    "divide_no_nan",
    "floormod",
    "igamma",
    "igammac",
    "maximum",
    "minimum",
    "multiply",
    "multiply_no_nan",
    "pow",
    "squared_difference",
    "subtract",
    "xdivy",
    "xlog1py",
    "xlogy",
]
REDUCTIONS = ["euclidean_norm", "logsumexp", "max", "mean", "min", "prod", "std", "sum"]


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    check_gradients(getattr(tf.math, name), ROW)


@pytest.mark.parametrize("name", ["reciprocal", "rsqrt", "sigmoid", "sqrt", "tanh", "reduce_mean"])
def test_second_order(name):
    check_gradients(slope(getattr(tf, name)), ROW)


@pytest.mark.parametrize("name", BINARY)
def test_binary(name):
    check_gradients(getattr(tf.math, name), numbers(2, 1), ROW)


@pytest.mark.parametrize("other", [(), (3,), (2, 1), (2, 3), (2, 1, 1)])
@pytest.mark.parametrize("declared", [None, [None, 3], [None, None], [2, 3]])
def test_broadcasting_whatever_is_known_of_the_shapes(other, declared):
    def product(x, y):
        return tf.placeholder_with_default(x, declared) * y

    check_gradients(product, X, numbers(*other, seed=5))


def test_known_shapes_need_no_shape_nodes():
    x, bias = tf.placeholder(tf.float32, [None, 3]), tf.constant([1.0, 2.0, 3.0])
    tf.gradients(2.0 * x + bias, [x, bias], x)
    types = {op.type for op in x.graph.get_operations()}
    assert not types & {"BroadcastGradientArgs", "Reshape"}


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize(("axis", "keep"), [(None, False), ([0, -1], False), (1, True)])
def test_reductions(name, axis, keep):
    reduce = getattr(tf.math, f"reduce_{name}")
    check_gradients(lambda x: [reduce(x, axis, keep), reduce(vague(x), axis, keep)], CUBE)


def test_a_product_with_a_zero_factor():
    check_gradients(tf.reduce_prod, [0.0, 2.0, 3.0])
    check_gradients(lambda x: tf.unsorted_segment_prod(x, [0, 0, 1, 1], 2), [0.0, 2.0, 0.0, 0.0])


@pytest.mark.parametrize("flip_a", [False, True])
@pytest.mark.parametrize("flip_b", [False, True])
def test_matmul(flip_a, flip_b):
    def products(a, b):
        pairs = [(a[0], b), (a, b), (vague(a), vague(b))]
        batched = tf.batch_matmul(a, a, flip_a, flip_b)
        return [batched, *(tf.matmul(x, y, flip_a, flip_b) for x, y in pairs)]

    check_gradients(products, SQUARE, SQUARE[0].T)


def definite(x):
    return tf.matmul(x, x, transpose_b=True)


def squares(tensors):
    return [tf.square(x) for x in tensors]  # A decomposition's signs are arbitrary.


def through_complex(function):
    def parts(real, imag):
        result = function(tf.complex(real, imag))
        return [tf.real(result), tf.imag(result)] if result.dtype.is_complex else result

    return parts


def real_spectrum(op_type, lengths):
    def transform(x):
        return apply(op_type, x, lengths, Treal=tf.float64, Tcomplex=tf.complex128)

    return transform


IDS = [0, 0, 2]
CASES = {
    "acosh": (lambda x: tf.acosh(x + 1), X),
    "zeta": (lambda q: tf.zeta(np.float64(2.5), q), X),
    "polygamma": (lambda x: tf.polygamma(np.float64(1), x), X),
    "betainc": (lambda x: tf.betainc(np.float64(2), 3.0, x), X),
    "add_n": (lambda x, y: tf.add_n([x, y, x]) * tf.accumulate_n([x, y]), X, X + 1),
    "check_numerics": (lambda x: tf.check_numerics(x, "x"), X),
    "select": (lambda x, y: apply("Select", [True, False], x, y), X, X + 1),
    "select_v2": (lambda x, y: apply("SelectV2", X > 0.6, x, y), X, ROW),
    "clip": (lambda *x: apply("ClipByValue", *x), X, np.float64(0.5), np.float64(0.6)),
    "clip_by_norm": (lambda x: tf.clip_by_norm(x, 0.5), X),
    "cross": (tf.cross, X, X[::-1]),
    "scans": (lambda x: [tf.cumsum(x, 1, True), tf.cumprod(x, 1, reverse=True)], X),
    "top_k": (lambda x: [tf.nn.top_k(x, 2).values, tf.sort(x, 0)], X),
    "nth_element": (lambda x: tf.contrib.nn.nth_element(x, 1), X),
    **{
        name: (lambda x, name=name: getattr(tf, name)(x, IDS), X.T)
        for name in ("segment_sum", "segment_mean", "segment_max", "segment_min", "segment_prod")
    },
    **{
        f"unsorted_{how}": (
            lambda x, how=how: getattr(tf, f"unsorted_segment_{how}")(x, [1, -1, 1, 0], 2),
            numbers(4, 2),
        )
        for how in ("sum", "max", "min", "prod", "mean")
    },
    **{
        f"sparse_{how}": (
            lambda x, how=how: getattr(tf, f"sparse_segment_{how}")(x, [2, 0, 2], IDS),
            X.T,
        )
        for how in ("sum", "mean", "sqrt_n")
    },
    "diag": (lambda x: [tf.diag(x), tf.matrix_diag(x), tf.matrix_diag(x, k=(0, 1))], X),
    "diag_part": (lambda x: [tf.diag_part(x[0]), tf.trace(x), tf.matrix_diag_part(x, k=1)], SQUARE),
    "set_diag": (tf.matrix_set_diag, SQUARE, X),
    "set_band": (lambda x, band: tf.matrix_set_diag(x, band, k=(-1, 0)), SQUARE[0], X),
    "band_part": (lambda x: tf.matrix_band_part(x, 1, 0), SQUARE),
    "determinants": (lambda x: [tf.linalg.det(x), tf.linalg.slogdet(x)[1]], SQUARE),
    "inverse": (lambda x: [tf.linalg.inv(x), tf.linalg.inv(x, True)], SQUARE),
    "solve": (lambda a, b: [tf.linalg.solve(a, b), tf.linalg.solve(a, b, True)], SQUARE, CUBE),
    "triangular_solve": (
        lambda a, b: [tf.linalg.triangular_solve(a, b, flag, flag) for flag in (False, True)],
        SQUARE[0],
        CUBE,
    ),
    "tall_lstsq": (lambda a, b: tf.linalg.lstsq(a, b, 0.1), X.T, CUBE[0]),
    "wide_lstsq": (lambda a, b: tf.linalg.lstsq(a, b, 0.1), X, CUBE[:, 0]),
    "cholesky": (lambda x: tf.cholesky(definite(x)), SQUARE),
    "eigh": (lambda x: [*squares(tf.linalg.eigh(x)), tf.linalg.eigvalsh(x)], SQUARE),
    "qr": (lambda x: squares(tf.qr(x)), CUBE),
    "tall_svd": (lambda x: [*squares(tf.svd(x)), tf.svd(x, compute_uv=False)], CUBE),
    "wide_svd": (lambda x: squares(tf.svd(x)), X),
    "einsum": (lambda x, y: tf.einsum("ij,ijk->k", x, y), X, CUBE),
    "einsum_trace": (lambda x: tf.einsum("bii->i", x), SQUARE),
    "einsum_batched": (lambda x, y: tf.einsum("...ij,jk->...i", x, y), CUBE, X),
    "einsum_broadcast": (lambda x, y: tf.einsum("a...,...->a...", x, y), CUBE, numbers(3, 1)),
    "tensordot": (lambda x, y: [tf.tensordot(x, y, 2), tf.tensordot(vague(x), y, 2)], X, CUBE),
    **{
        f"complex_{name}": (through_complex(getattr(tf, name)), X, X[::-1])
        for name in ("abs", "angle", "conj", "exp", "tanh", "sigmoid", "rsqrt", "fft", "ifft2d")
    },
    "tridiagonal_matmul": (tf.linalg.tridiagonal_matmul, SQUARE, CUBE),
    "tridiagonal_of_matrix": (
        lambda a, b: tf.linalg.tridiagonal_matmul(a, b, "matrix"),
        SQUARE,
        CUBE,
    ),
    "complex_product": (through_complex(lambda z: tf.matmul(z * z, 1 / z, adjoint_b=True)), X, -X),
    "rfft": (lambda x: tf.abs(real_spectrum("RFFT2D", [2, 4])(x)), numbers(2, 5)),
    "irfft_even": (through_complex(real_spectrum("IRFFT", [4])), X, X[::-1]),
    "irfft_odd": (through_complex(real_spectrum("IRFFT2D", [2, 3])), X, X[::-1]),
}


@pytest.mark.parametrize("name", CASES)
def test_other_ops(name):
    check_gradients(*CASES[name])


def test_a_cast_passes_gradients_between_floats_only():
    x = tf.constant([1.0, 2.0])
    assert evaluate(tf.gradients(tf.cast(x, tf.float64) * 3, x)[0]).tolist() == [3, 3]
    assert tf.gradients(tf.cast(tf.cast(x, tf.int32), tf.float32), x) == [None]


def test_a_missing_gradient_is_refused_by_name():
    x = tf.constant(SQUARE)
    with pytest.raises(LookupError, match=r"Lu.*not supported"):
        tf.gradients(tf.linalg.lu(x).lu, x)
