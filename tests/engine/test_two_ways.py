"""The straight way through a plan and the op-by-op way must give the same bits."""

import numpy as np
import pytest
from random_graphs import RandomProgram

import engine as tf
from engine.runtime.session import Run


def op_by_op(session, fetches, feed):
    run = Run(session, fetches, feed).prepare()
    stepper = run.stepper()
    while not stepper.finished:
        stepper.step()
    return run.results(stepper.results())


@pytest.mark.parametrize("seed", range(60))
def test_straight_and_stepped_runs_agree(seed):
    program = RandomProgram(seed)
    # With every value fetched nothing can be overwritten, so most seeds fetch a few.
    fetches = program.fetches[:: -(seed % 4 * 2 + 1)]
    straight, stepped = program.session(), program.session()
    for _ in range(3):  # The first may walk the plan. The later ones run generated code.
        expected = op_by_op(stepped, fetches, program.feed)
        np.testing.assert_equal(straight.run(fetches, program.feed), expected)
    np.testing.assert_equal(program.state(straight), program.state(stepped))


def test_a_value_that_is_overwritten_in_place_can_still_be_fetched():
    x = tf.placeholder(tf.float32, [None])
    doubled = x * 2.0
    result = tf.nn.relu(doubled - 3.0)
    feed = np.float32([1, 2])
    with tf.Session() as session:
        for _ in range(3):
            assert session.run(result, {x: feed}).tolist() == [0, 1]
        for _ in range(3):
            assert session.run([result, doubled], {x: feed})[1].tolist() == [2, 4]
    assert feed.tolist() == [1, 2]


def test_in_place_arithmetic_still_broadcasts():
    a, b = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.float32, [None, 2])
    total = a * 2.0 + b
    with tf.Session() as session:
        for _ in range(3):
            assert session.run(total, {a: np.ones((1, 2)), b: np.ones((3, 2))}).shape == (3, 2)


def test_a_folded_constant_can_still_be_fed():
    inner = tf.constant(2.0) * 3.0
    result = inner + 1.0
    with tf.Session() as session:
        assert [session.run(result) for _ in range(3)] == [7, 7, 7]
        assert [session.run(result, {inner: n}) for n in range(3)] == [1, 2, 3]


def test_loops_nested_deeper_than_python_allows():
    def nested(depth, x):
        if not depth:
            return x + 1
        return tf.while_loop(
            lambda i, y: i < 1, lambda i, y: (i + 1, nested(depth - 1, y)), [0, x]
        )[1]

    assert tf.Session().run(nested(22, tf.constant(0))) == 1
