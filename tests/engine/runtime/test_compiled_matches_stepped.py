"""A compiled plan and an interpreted one must give the same bits."""

import numpy as np
import pytest
from random_graphs import RandomProgram

import engine as tf
from engine.builders.base import add_op
from engine.runtime.session import Run


def op_by_op(session, fetches, feed):
    run = Run(session, fetches, feed).prepare()
    stepper = run.stepper()
    while not stepper.finished:
        stepper.step()
    return run.results(stepper.results())


@pytest.mark.parametrize("seed", range(60))
def test_compiled_and_stepped_runs_agree(seed):
    program = RandomProgram(seed)
    # With every value fetched nothing can be overwritten, so most seeds fetch a few.
    fetches = program.fetches[:: -(seed % 4 * 2 + 1)]
    compiled, stepped = program.session(), program.session()
    for _ in range(3):  # The first may interpret the plan. The later ones run generated code.
        expected = op_by_op(stepped, fetches, program.feed)
        np.testing.assert_equal(compiled.run(fetches, program.feed), expected)
    np.testing.assert_equal(program.state(compiled), program.state(stepped))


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


def agreed(fetches, feed):
    """The results, once walking, generated code and stepping have all given the same bits."""
    session = tf.Session()
    expected = op_by_op(session, fetches, feed)
    for _ in range(3):
        for got, wanted in zip(session.run(fetches, feed), expected, strict=True):
            assert np.asarray(got).dtype == np.asarray(wanted).dtype
            np.testing.assert_array_equal(got, wanted, strict=True)
    return expected


@pytest.mark.parametrize("sizes", [(37,), (2000,), (3, 5), (70, 60), (4, 0, 3)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int32])
@pytest.mark.parametrize("is_known", [False, True])
def test_kernels_chosen_from_constants_give_the_same_bits(sizes, dtype, is_known):
    x = tf.placeholder(dtype, sizes if is_known else [None] * len(sizes))
    fetches = [
        reduce(x, axis, keepdims=keep)
        for reduce in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max)
        for axis in (None, 0, -1, [])
        for keep in (False, True)
    ]
    fetches += [x[1], x[::-2], x[..., None, 1:], tf.as_string(x)[1]]
    agreed(fetches, {x: (np.random.default_rng(0).normal(size=sizes) * 9).astype(dtype)})


def test_a_kernel_chosen_from_constants_fails_as_the_usual_one_does():
    x = tf.placeholder(tf.float32, [None])
    third = x[2]
    with tf.Session() as session:
        assert [session.run(third, {x: [1, 2, 3]}) for _ in range(3)] == [3, 3, 3]
        with pytest.raises(tf.errors.InvalidArgumentError, match="index 2 of dimension 0"):
            session.run(third, {x: [1, 2]})


def test_a_loop_that_only_some_of_its_variables_enter():
    x, go = tf.placeholder(tf.float32, []), tf.placeholder(tf.bool, [])
    gated = add_op("Switch", x, go).outputs[1]
    count, doubled = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), [0, gated])
    either = add_op("Merge", [doubled, add_op("Switch", x, go).outputs[0]]).outputs[0]
    assert agreed([count, either], {x: 1, go: True}) == [3, 8]
    assert agreed([count, either], {x: 1, go: False}) == [3, 1]


def test_a_variable_that_steers_two_switches_is_read_at_each():
    flag = tf.Variable(False, use_resource=False)

    def branch_taken(predicate):
        return add_op("Merge", add_op("Switch", 0.0, predicate).outputs).outputs[1]

    with tf.control_dependencies([tf.assign(flag, False)]):
        first = branch_taken(flag.op.outputs[0])
    with tf.control_dependencies([first]):
        raised = tf.assign(flag, True)
    with tf.control_dependencies([raised]):
        second = branch_taken(flag.op.outputs[0])
    assert agreed([first, second], {}) == [0, 1]


@pytest.mark.parametrize(("index", "expected"), [(0, 11), (1, 20), (2, -10), (7, -10), (-1, -10)])
def test_a_switch_by_index_takes_one_branch(index, expected):
    which = tf.placeholder(tf.int32, [])
    a, b, c = add_op("_SwitchN", 10.0, which, num_outs=3, name="case").outputs
    merged = add_op("Merge", [a + 1, b * 2, -c]).outputs[0]
    assert agreed([merged], {which: index}) == [expected]
