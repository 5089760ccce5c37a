"""Observers of `Session.run`."""

import pytest

import engine as tf
from engine.runtime.observers import observe


def test_priority_decides_the_order_and_a_closed_observer_sees_nothing():
    seen = []

    def noting(name):
        return lambda run, proceed: seen.append(name) or proceed()

    session, one = tf.Session(), tf.constant(1)
    with observe(noting("middle"), 1), observe(noting("outer"), 2), observe(noting("inner"), 0):
        assert session.run(one) == 1
    session.run(one)
    assert seen == ["outer", "middle", "inner"]


def test_a_reopened_session_closes_again():
    with tf.Session() as session:
        one = tf.constant(1)
    with session.reopened():
        assert session.run(one) == 1
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(one)
