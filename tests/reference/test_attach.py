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


def values_after(lines, session, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
    tfrepl.attach(session)
    shown = capsys.readouterr()
    assert "error" not in shown.err
    return shown.out.split()


def test_attach_outside_the_graphs_context(capsys, monkeypatch):
    with tf.Graph().as_default() as graph:
        v = tf.Variable(2.0)
        tf.identity(v * 21, name="y")
    session = tf.Session(graph=graph)
    session.run(v.initializer)
    assert values_after("run y", session, capsys, monkeypatch)[-1] == "42"


def test_attach_to_a_wrapped_function_with_variables_and_captured_tensors(capsys, monkeypatch):
    outer, large = tf.Variable(5.0), tf.ones(300)

    def model(x):
        inner = tf.get_variable("inner", initializer=2.0)
        return tf.identity(x * inner + outer + tf.reduce_sum(large), name="y")

    wrapped = tf.wrap_function(model, [tf.TensorSpec([], tf.float32, name="x")])
    lines = "variables\ngraph\ncheck\nfeed x = 10\nrun y"
    shown = values_after(lines, tf.Session(graph=wrapped.graph), capsys, monkeypatch)
    assert float(shown[-1]) == wrapped(tf.constant(10.0)).numpy() == 325
