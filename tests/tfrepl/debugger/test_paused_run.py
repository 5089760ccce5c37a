"""The debugger's Python API, with no terminal."""

import random

import numpy as np
import pytest
from random_graphs import RandomProgram

import engine as tf
import tfrepl
from tfrepl.debugger import breakpoints
from tfrepl.debugger.history import HistoryError, history, journal_of


@pytest.mark.parametrize("seed", range(60))
def test_a_random_walk_ends_as_a_plain_run_does(seed):
    program, walk = RandomProgram(seed), random.Random(seed)
    plain, stepped = program.session(), program.session()
    expected = plain.run(program.fetches, program.feed)
    calls_in_one_run = program.calls

    paused = tfrepl.debug(stepped, program.fetches, program.feed)
    for _ in range(80):
        move = walk.choice([paused.step, paused.step, paused.back])
        move(walk.choice([1, 1, 2, 7, 30]))
    np.testing.assert_equal(paused.finish(), expected)
    assert program.calls == 2 * calls_in_one_run
    # A further run shows that the random streams stand at the same place too.
    np.testing.assert_equal(*(s.run(program.fetches, program.feed) for s in (plain, stepped)))
    np.testing.assert_equal(program.state(stepped), program.state(plain))


@pytest.mark.parametrize("seed", range(10))
def test_abort_leaves_no_trace(seed):
    program = RandomProgram(seed)
    untouched, aborted = program.session(), program.session()
    paused = tfrepl.debug(aborted, program.fetches, program.feed)
    paused.step(25)
    assert paused.abort()
    np.testing.assert_equal(program.state(aborted), program.state(untouched))


def counting_loop(trips):
    body = lambda i, x: (i + 1, tf.multiply(x, 2.0, name="double"))  # noqa: E731
    return tf.while_loop(lambda i, _: i < trips, body, [0, tf.ones([1000])], name="loop")[1]


def test_until_and_back_to_count_iterations():
    paused = tfrepl.debug(tf.Session(), counting_loop(4))
    for iteration in range(3):
        paused.until("loop/double")
        assert (paused.iteration, paused.operands()[0][0]) == ([iteration], 2**iteration)
    paused.back_to("loop/double")
    assert (paused.iteration, paused.operands()[0][0]) == ([1], 2)


def test_history_is_bounded_and_says_when_its_start_is_gone():
    session = tf.Session()
    journal_of(session).limit = 100_000
    paused = tfrepl.debug(session, counting_loop(100))
    paused.resume()
    assert session.state.journal.size <= 100_000
    assert paused.back(1000).reason == "history"
    assert 50 < paused.iteration[0] < 100
    assert paused.finish()[0] == 2.0**100


def test_set_goes_back_to_the_first_reader():
    x = tf.placeholder(tf.float32, [])
    a = x + 1.0
    b = tf.identity(a) * 10.0
    c = b + a
    paused = tfrepl.debug(tf.Session(), c, {x: 1})
    paused.until(c)
    assert paused.set(a, 5) == 1
    assert paused.op is b.op
    assert paused.finish() == 55


def test_a_changed_input_makes_a_py_func_run_again():
    x = tf.placeholder(tf.float32, [])
    paused = tfrepl.debug(tf.Session(), tf.py_func(lambda v: v + 1, [x], tf.float32), {x: 1})
    paused.step()
    paused.set(x, 10)
    assert paused.finish() == 11


def test_a_failed_op_can_be_given_another_input():
    index = tf.placeholder(tf.int32, [])
    paused = tfrepl.debug(tf.Session(), tf.gather([5.0, 6.0], index), {index: 7})
    with pytest.raises(tf.errors.InvalidArgumentError):
        paused.resume()
    paused.set(index, 1)
    assert paused.finish() == 6


def test_a_nan_breakpoint_stops_only_where_it_begins():
    logs = tf.log(tf.placeholder_with_default([1.0, 0.0], [2]))
    nans = tf.exp(-logs) * 0.0
    paused = tfrepl.debug(tf.Session(), tf.reduce_sum(nans))
    paused.breakpoints.add(breakpoints.at_nan())
    assert [paused.resume().stopped_by for _ in range(3)] == [logs.op, nans.op, None]


@history.recording()
def test_rewind_and_its_limits():
    weights = tf.Variable(tf.zeros([25_000]))
    update = weights.assign_add(tf.ones([25_000]))
    session = tf.Session()
    history.kept_bytes = 550_000
    session.run(weights.initializer)
    for _ in range(20):
        session.run(update)
    with pytest.raises(HistoryError, match="reaches back to run 16"):
        history.rewind(history.find(3))
    history.rewind(history.find(18))
    assert session.run(weights)[0] == 16
    with pytest.raises(HistoryError):
        history.rewind(history.find(20))
