"""What TensorFlow 1.15 cannot vouch for: old spellings, facts on errors, NumPy as the oracle."""

import numpy as np
import pytest
from helpers import evaluate

import engine as tf
from engine.builders.base import add_op
from engine.core.faults import IndexOutOfRange, ShapeMismatch

GRID = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_spellings_from_before_1_0():
    x = tf.constant(GRID)
    pairs = [
        (tf.concat(1, [x, x]), np.hstack([GRID, GRID])),
        (tf.concat(concat_dim=0, values=[x, x]), np.vstack([GRID, GRID])),
        (tf.concat_v2([x, x], 0), np.vstack([GRID, GRID])),
        (tf.split(1, 2, x)[1], GRID[:, 2:]),
        (tf.split(split_dim=0, num_split=3, value=x)[2], GRID[2:]),
        (tf.pack(tf.unpack(x)[::-1]), GRID[::-1]),
        (tf.reverse(x, [False, True]), GRID[:, ::-1]),
        (tf.select(x > 5, x, -x), np.where(GRID > 5, GRID, -GRID)),
        (tf.sparse_tensor_to_dense(tf.SparseTensor([[1]], [2], shape=[2])), [0, 2]),
    ]
    for tensor, expected in pairs:
        np.testing.assert_array_equal(evaluate(tensor), expected)


def test_random_keys_index_as_numpy_does():
    rng = np.random.RandomState(0)
    array = rng.randn(3, 4, 5)
    x = tf.constant(array)
    bounds = [None, *range(-6, 7)]

    def entry():
        if rng.rand() < 0.3:
            return rng.randint(-3, 3)
        return slice(rng.choice(bounds), rng.choice(bounds), rng.choice([None, 2, -1, -3]))

    keys = []
    for _ in range(100):
        key = [entry() for _ in range(rng.randint(4))]
        key.insert(rng.randint(len(key) + 1), rng.choice([None, ...]))
        keys.append(tuple(key))
    slices = [x[key] for key in keys]
    for key, tensor, value in zip(keys, slices, evaluate(slices), strict=True):
        assert tensor.shape == array[key].shape
        np.testing.assert_array_equal(value, array[key])


def test_partly_known_sizes_pass_through_shape_arithmetic():
    sizes = tf.shape(tf.placeholder(tf.float32, [None, 3, 4]))
    assert tf.zeros(tf.concat([sizes[:2], [7]], 0)).shape.as_list() == [None, 3, 7]
    assert tf.zeros(tf.unstack(sizes)[::-1]).shape.as_list() == [4, 3, None]
    assert tf.zeros(tf.gather(sizes, [2, 0])).shape.as_list() == [4, None]


@pytest.mark.parametrize(
    ("build", "position", "value", "limit"),
    [
        (lambda x: tf.gather(x, [[0, 3]]), (0, 1), 3, 3),
        (lambda x: tf.gather(x, -1, axis=1), (), -1, 4),
        (lambda x: tf.gather_nd(x, [[0, 0], [2, 4]]), (1, 1), 4, 4),
        (lambda x: x[..., 9], (1,), 9, 4),
    ],
)
def test_an_index_out_of_range_says_which(build, position, value, limit):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        evaluate(build(tf.placeholder_with_default(GRID, None)))
    fault = caught.value.fault
    assert isinstance(fault, IndexOutOfRange)
    assert (fault.position, fault.value, fault.limit, fault.table) == (position, value, limit, 0)


def test_a_bad_concat_names_the_axes_that_clash():
    free = tf.placeholder(tf.float32, [None, None])
    with pytest.raises(ValueError, match="must be equal") as caught:
        tf.concat([free, GRID, GRID.T], 0)
    assert isinstance(caught.value.fault, ShapeMismatch)
    assert caught.value.fault.clash == ((1, 1), (2, 1))


@pytest.mark.parametrize("count", [0, 30, 20_000])
def test_sparse_matmul_at_any_density_and_order(count):
    rng = np.random.RandomState(count)
    cells, values, b = rng.randint(200, size=(count, 2)), rng.randn(count), rng.randn(200, 5)
    a = np.zeros((200, 200))
    np.add.at(a, tuple(cells.T), values)
    product = tf.sparse.matmul(tf.SparseTensor(cells, values, a.shape), b)
    np.testing.assert_allclose(evaluate(product), a @ b, atol=1e-10)


def test_a_missing_element_does_not_meet_an_infinity():
    product = tf.sparse.matmul(tf.sparse.eye(2), [[np.inf, 1.0], [2.0, 3.0]])
    assert evaluate(product).tolist() == [[np.inf, 1], [2, 3]]


def test_ngrams():
    marks = {"separator": " ", "left_pad": "<", "right_pad": ">", "pad_width": -1}
    op = add_op(
        "StringNGrams",
        ["a", "b", "c"],
        np.int64([0, 2, 3]),
        ngram_widths=[2],
        preserve_short_sequences=False,
        **marks,
    )
    ngrams, splits = evaluate(op.outputs)
    assert ngrams.tolist() == [b"< a", b"a b", b"b >", b"< c", b"c >"]
    assert splits.tolist() == [0, 3, 5]
