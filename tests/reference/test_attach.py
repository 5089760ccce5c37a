"""`tfrepl.attach` on a session of real TensorFlow's."""

import io
import sys

import pytest

import tfrepl

tf = pytest.importorskip("tensorflow").compat.v1


def test_attach_copies_the_graph_the_variables_and_the_names(capsys, monkeypatch):
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [], name="input")
        a = tf.Variable(2.0, name="ref", use_resource=False)
        b = tf.Variable(3.0, name="resource", use_resource=True, trainable=False)
        tf.Variable(4.0, name="unset")
        layers = {"y": a * x + b}
        session.run([a.initializer, b.initializer])
        lines = ["variables", "feed x = 10", "run layers['y']", "run a.assign(0.0)"]
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(lines)))
        tfrepl.attach(session)
        assert session.run(layers["y"], {x: 10}) == 23

    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [(row[0], row[-1]) for row in rows[1:4]] == [
        ("ref", "set"),
        ("resource", "set"),
        ("unset", "unset"),
    ]
    assert "frozen" in rows[2]
    assert ["layers['y']", "f32[]", "23"] in rows
    assert rows[-1][-1] == "0"
