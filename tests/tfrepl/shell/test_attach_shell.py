"""`tfrepl.attach` on a session of the engine's."""

import io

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
