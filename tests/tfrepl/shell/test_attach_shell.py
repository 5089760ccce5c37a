"""`tfrepl.attach` on a session of the engine's."""

import io

import pytest

import engine as tf
import tfrepl


def test_breakpoints_end_when_attach_returns(monkeypatch, capsys):
    doubled = tf.placeholder_with_default(2.0, []) * 2
    session = tf.Session()
    monkeypatch.setattr("sys.stdin", io.StringIO("break doubled\n"))
    tfrepl.attach(session)
    capsys.readouterr()
    assert session.run(doubled) == 4
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "typed", ["debug train\nuntil second\n", "break second\nsess.run(train)\nquit\n"]
)
def test_leaving_undoes_a_paused_run(monkeypatch, typed):
    a, b = tf.Variable(0), tf.Variable(0)
    with tf.control_dependencies([a.assign_add(1)]):
        train = tf.assign_add(b, 1, name="second")  # noqa: F841
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    tfrepl.attach(session)
    assert session.run([a, b]) == [0, 0]
