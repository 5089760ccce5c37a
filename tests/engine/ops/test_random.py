"""Random ops have the right distributions, and repeat when they are seeded."""

import numpy as np
import pytest

import engine as tf
from engine.core.state import Journal
from engine.ops.random.philox import Words

MANY = [40_000]


def draws(tensor, count=1):
    with tf.Session() as session:
        values = [session.run(tensor) for _ in range(count)]
    assert values[0].dtype == tensor.dtype.numpy
    assert tensor.shape.is_compatible_with(values[0].shape)
    return np.array(values)


@pytest.mark.parametrize(
    ("make", "mean", "stddev"),
    [
        (lambda: tf.random_uniform(MANY, 1, 3), 2, 3**-0.5),
        (lambda: tf.random_uniform(MANY, dtype=tf.float16), 0.5, 12**-0.5),
        (lambda: tf.random_uniform(MANY, -1, 2, tf.int64), 0, (2 / 3) ** 0.5),
        (lambda: tf.random_normal(MANY, 3, 2, tf.float64), 3, 2),
        (lambda: tf.truncated_normal(MANY), 0, 0.8796),
        (lambda: tf.random_gamma(MANY, 4.0, 2.0), 2, 1),
        (lambda: tf.random_poisson(4.0, MANY), 4, 2),
        (lambda: tf.multinomial(tf.log([[0.2, 0.0, 0.8]]), MANY[0]), 1.6, 0.8),
        (lambda: tf.random.categorical([[0.0, 0.0]], MANY[0], tf.int32), 0.5, 0.5),
        (lambda: tf.random.stateless_uniform(MANY, [1, 2]), 0.5, 12**-0.5),
        (lambda: tf.random.stateless_uniform(MANY, [1, 2], 0, 2, tf.int32), 0.5, 0.5),
        (lambda: tf.random.stateless_normal(MANY, [1, 2]), 0, 1),
        (lambda: tf.random.stateless_truncated_normal(MANY, [1, 2]), 0, 0.8796),
        (lambda: tf.distributions.Normal(1.0, 2.0).sample(MANY), 1, 2),
        (lambda: tf.distributions.Uniform(1.0, 3.0).sample(MANY), 2, 3**-0.5),
        (lambda: tf.distributions.Beta(1.0, 3.0).sample(MANY), 0.25, 0.1936),
        (lambda: tf.distributions.Bernoulli(probs=0.2).sample(MANY), 0.2, 0.4),
        (
            lambda: tf.distributions.Categorical(probs=[[1, 0], [0.2, 0.8]]).sample(MANY)[:, 1],
            0.8,
            0.4,
        ),
    ],
)
def test_moments(make, mean, stddev):
    tf.set_random_seed(1)
    values = draws(make()).astype(float)
    assert values.mean() == pytest.approx(mean, abs=0.025 * stddev)
    assert values.std() == pytest.approx(stddev, rel=0.025)


def test_uniforms_are_coarse_enough_for_dropout():
    values = draws(tf.random_uniform(MANY, seed=1)) * 2**23
    assert (values == np.floor(values)).all()
    assert 0 <= values.min() <= values.max() < 2**23


def test_truncated_normals_lie_within_two_deviations():
    assert np.abs(draws(tf.truncated_normal(MANY, seed=1))).max() < 2
    assert draws(tf.truncated_normal([], seed=1), 100).shape == (100,)


def test_an_op_seed_repeats_the_stream_in_each_session():
    x = tf.random_normal([3], seed=7)
    first = draws(x, 2)
    np.testing.assert_array_equal(first, draws(x, 2))
    assert (first[0] != first[1]).all()


def test_a_graph_seed_gives_each_op_its_own_stream():
    def build():
        with tf.Graph().as_default():
            tf.set_random_seed(3)
            return draws(tf.stack([tf.random_normal([3]), tf.random_normal([3])]))[0]

    first = build()
    np.testing.assert_array_equal(first, build())
    assert (first[0] != first[1]).all()


def test_without_a_seed_sessions_differ():
    x = tf.random_normal([8])
    assert (draws(x) != draws(x)).any()


def test_shuffling_moves_whole_rows():
    rows = np.arange(40).reshape(20, 2)
    shuffled = draws(tf.random_shuffle(rows, seed=1))[0].tolist()
    assert shuffled != rows.tolist() == sorted(shuffled)


def test_a_crop_reaches_every_offset_and_must_fit():
    crops = draws(tf.random_crop(np.arange(4), [2], seed=1), 50)
    assert set(map(tuple, crops.tolist())) == {(0, 1), (1, 2), (2, 3)}
    with pytest.raises(tf.errors.InvalidArgumentError):
        draws(tf.random_crop(tf.placeholder_with_default(np.arange(4), [None]), [5]))


@pytest.mark.parametrize("seed", [None, 1])
def test_undone_draws_come_again(seed):
    queue = tf.RandomShuffleQueue(99, 0, tf.int32, [()], seed=seed)
    noisy = tf.data.Dataset.range(9).map(lambda x: tf.random_uniform([], seed=seed))
    iterator = tf.data.make_initializable_iterator(noisy.shuffle(5, seed))
    start = [queue.enqueue_many([tf.range(50)]), iterator.initializer]
    fetches = [
        tf.random_normal([], seed=seed),
        tf.random_gamma([], 2.0, seed=seed),
        tf.random_shuffle(tf.range(50), seed=seed)[0],
        tf.nn.log_uniform_candidate_sampler([[1]], 1, 1, True, 999, seed=seed)[0][0],
        queue.dequeue(),
        iterator.get_next(),
    ]
    with tf.Session() as session:
        journal = session.state.journal = Journal(2**30)

        def from_the_start():
            journal.roll_back(0)
            session.run(start)
            return [session.run(fetches) for _ in range(4)]

        assert from_the_start() == from_the_start()


def test_an_unseeded_dataset_has_new_draws_after_each_initialization():
    noisy = tf.data.Dataset.range(50).shuffle(50).map(lambda x: (x, tf.random_uniform([])))
    iterator = tf.data.make_initializable_iterator(noisy.batch(50))
    batch = iterator.get_next()
    with tf.Session() as session:
        _, first, _, second = map(session.run, [iterator.initializer, batch] * 2)
    assert all((a != b).any() for a, b in zip(first, second))


def test_words_that_would_bias_a_bounded_draw_are_passed_over():
    words = Words(lambda count, start: np.uint32([7, 0, 11, 8, 12, 0, 0][start:]))
    assert words.below(10, 2, width=2).tolist() == [[7, 1], [8, 2]]
