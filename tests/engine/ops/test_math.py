"""Kernels' quick paths and edge cases, and the facts that their errors carry."""

import math

import numpy as np
import pytest
from helpers import evaluate

import engine as tf
from engine.builders.base import apply
from engine.core import faults

LARGE = np.random.RandomState(0).uniform(0.5, 1.5, (12, 20, 30)).astype(np.float32)


def fed(function, *arrays):
    """Evaluate with nothing known ahead, so that the kernel is what meets the values."""
    inputs = [tf.placeholder(np.asarray(array).dtype) for array in arrays]
    return evaluate(function(*inputs), dict(zip(inputs, arrays, strict=True)))


@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (0, 1), (1, 2), (0, 2), (0, 1, 2), ()])
@pytest.mark.parametrize("keep", [False, True])
def test_large_sums_and_means(axes, keep):
    total, mean = fed(lambda x: [f(x, axes, keep) for f in (tf.reduce_sum, tf.reduce_mean)], LARGE)
    np.testing.assert_allclose(total, LARGE.sum(axes, keepdims=keep), rtol=1e-5, strict=True)
    np.testing.assert_allclose(mean, LARGE.mean(axes, keepdims=keep), rtol=1e-5, strict=True)


@pytest.mark.parametrize("exponent", [2, 3, 4, 0.5, -1])
def test_powers_written_over_their_operand(exponent):
    got = evaluate((tf.placeholder_with_default(LARGE, LARGE.shape) + 1) ** exponent + 1)
    np.testing.assert_allclose(got, (LARGE + 1) ** exponent + 1, rtol=1e-5)


def test_sigmoid_saturates():
    assert fed(tf.sigmoid, np.float32([-200, 0, 200])).tolist() == [0, 0.5, 1]
    assert fed(tf.sigmoid, np.float16(0)) == 0.5


def test_single_precision_erf():
    x = np.concatenate([np.linspace(-6, 6, 4001), [1e-20, np.inf, np.nan]]).astype(np.float32)
    np.testing.assert_allclose(fed(tf.erf, x), [math.erf(value) for value in x], rtol=5e-7)


def test_special_functions_give_tensorflows_answers_at_the_poles():
    assert fed(tf.lgamma, [-np.inf, -2, 0]).tolist() == [np.inf] * 3
    assert fed(tf.polygamma, 0.0, [-2.0, 0]).tolist() == [np.inf] * 2
    np.testing.assert_equal(fed(tf.zeta, [1, 0.5, 2], [1.0, 1, -1]), [np.inf, np.nan, np.inf])
    np.testing.assert_equal(fed(tf.igamma, [0.0, 0, 1], [0.0, 1, -1]), [0, np.nan, np.nan])
    np.testing.assert_equal(fed(tf.igammac, 0.0, 1.0), np.nan)
    np.testing.assert_equal(fed(tf.betainc, 0.0, 1.0, 0.5), np.nan)


def test_square_roots_of_singular_and_negative_matrices():
    roots = fed(tf.linalg.sqrtm, [[[1.0, 1], [1, 1]], [[-1, 0], [0, 4]]])
    np.testing.assert_allclose(roots, [np.full((2, 2), 0.5**0.5), np.full((2, 2), np.nan)])


def test_special_functions_at_known_points():
    euler = 0.5772156649015329
    np.testing.assert_allclose(
        fed(tf.digamma, [1, 0.5, -0.5, 0]),
        [-euler, -euler - math.log(4), 2 - euler - math.log(4), np.inf],
    )
    np.testing.assert_allclose(fed(tf.zeta, [2.0, 4.0], 1.0), [np.pi**2 / 6, np.pi**4 / 90])
    x = np.array([0, 1e-9, 0.3, 5, 19.9, 20.1, 300])
    np.testing.assert_allclose(fed(tf.igammac, 1.0, x), np.exp(-x))
    np.testing.assert_allclose(fed(tf.math.bessel_i0e, x), np.i0(x) * np.exp(-x), rtol=1e-12)
    p = np.array([0, 1e-9, 0.3, 0.999, 1])
    np.testing.assert_allclose(fed(tf.betainc, 0.5, 0.5, p), 2 / np.pi * np.arcsin(np.sqrt(p)))
    np.testing.assert_allclose(fed(lambda y: tf.erf(tf.math.erfinv(y)), -p), -p)


def test_reductions_of_nothing():
    functions = (tf.reduce_sum, tf.reduce_prod, tf.reduce_max, tf.reduce_min, tf.reduce_mean)
    got = fed(lambda x: [f(x) for f in functions], np.zeros(0, np.float32))
    np.testing.assert_array_equal(got, [0, 1, -np.inf, np.inf, np.nan])


def test_bands_are_aligned_as_asked():
    matrix = np.arange(1, 10).reshape(3, 3)
    band = apply("MatrixDiagPartV3", matrix, [-1, 1], 0)
    assert evaluate(band).tolist() == [[0, 2, 6], [1, 5, 9], [4, 8, 0]]
    assert evaluate(tf.matrix_diag_part(matrix, k=(-1, 1)))[0].tolist() == [2, 6, 0]
    again = apply("MatrixDiagV3", band, [-1, 1], -1, -1, 0)
    assert evaluate(again).tolist() == [[1, 2, 0], [4, 5, 6], [0, 8, 9]]


def test_the_names_of_tensorflow_0():
    x = tf.constant([[[4.0]]])
    made = [tf.sub(x, 1), tf.mul(x, 2), tf.neg(x), tf.inv(x), tf.batch_matmul(x, x)]
    made += [tf.batch_cholesky(x), tf.batch_matrix_inverse(x), tf.batch_svd(x, False)]
    assert [value.item() for value in evaluate(made)] == [3, 8, -4, 0.25, 16, 2, 0.25, 4]


@pytest.mark.parametrize(
    "combine", [lambda x, y: x + y, lambda x, y: x / y, lambda x, y: x @ y, tf.multiply]
)
def test_a_dtype_error_names_both_operands(combine):
    x, y = tf.ones([1, 1]), tf.ones([1, 1], tf.float64)
    with pytest.raises(TypeError) as raised:
        combine(x, y)
    assert isinstance(raised.value.fault, faults.DTypeMismatch)
    assert raised.value.fault.operands == (x, y)


@pytest.mark.parametrize("combine", [lambda n: n * 0.5, lambda n: 0.5 * n, lambda n: 0.5 / n])
def test_a_fraction_beside_integers_names_both(combine):
    n = tf.constant(3)
    with pytest.raises(TypeError) as raised:
        combine(n)
    assert raised.value.fault.operands == (n, 0.5)


def test_matmul_says_which_axes_clash():
    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        fed(lambda a, b: tf.matmul(a, b, transpose_b=True), np.ones((2, 3)), np.ones((3, 4)))
    assert raised.value.fault.clash == ((0, 1), (1, 1))


def test_check_numerics_says_what_it_found():
    with pytest.raises(tf.errors.InvalidArgumentError, match="loss : Tensor had NaN") as raised:
        fed(lambda x: tf.check_numerics(x, "loss"), [1, np.nan])
    assert isinstance(raised.value.fault, faults.NonFinite)


def test_a_segment_id_out_of_range_is_located():
    with pytest.raises(tf.errors.InvalidArgumentError) as raised:
        evaluate(tf.unsorted_segment_sum([1, 2, 3], [-1, 5, 0], 2))
    assert (raised.value.fault.position, raised.value.fault.value) == ((1,), 5)


def test_checking_every_tensor_stops_at_the_first_bad_one():
    x = tf.placeholder(tf.float32)
    tf.exp(tf.log(x, name="culprit"))
    check = tf.add_check_numerics_ops()
    with tf.Session() as session:
        session.run(check, {x: 1})
        with pytest.raises(tf.errors.InvalidArgumentError, match="culprit:0 : Tensor had NaN"):
            session.run(check, {x: -1})


@pytest.mark.parametrize("other", [np.float32(-0.0), np.float32(np.nan), -LARGE[::-1]])
def test_large_selections_keep_every_bit(other):
    values = np.tile(LARGE, (2, 1, 1, 1))
    got = fed(lambda *x: apply("SelectV2", *x), values > 1, values, other)
    assert got.tobytes() == np.where(values > 1, values, other).tobytes()


def test_large_unsorted_segments():
    rows, ids = np.tile(LARGE, (6, 1, 1)), np.arange(72) * 7 % 5 - 1
    got = fed(lambda x, i: tf.unsorted_segment_sum(x, i, 5), rows, ids)
    np.testing.assert_allclose(got, [rows[ids == at].sum(0) for at in range(5)], rtol=1e-5)
