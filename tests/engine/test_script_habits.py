"""What scripts do around the API: threads, odd feeds, and imports of what is not here."""

import importlib
import threading

import numpy as np
import pytest

import engine as tf


def test_a_thread_does_not_see_the_scopes_of_another():
    graph, made = tf.get_default_graph(), []

    def build():
        with graph.as_default():
            made.extend([tf.constant(1), tf.get_variable("w", [])])
            with tf.variable_scope("main", reuse=True):
                made.append(tf.get_variable("shared"))

    with tf.variable_scope("main"), tf.control_dependencies([tf.no_op()]):
        shared = tf.get_variable("shared", [])
        thread = threading.Thread(target=build)
        thread.start()
        thread.join()
    assert [item.name for item in made[:2]] == ["Const:0", "w:0"]
    assert not made[0].op.control_inputs
    assert made[2] is shared


def test_threads_build_and_run_in_one_session():
    total = tf.Variable(0)
    session = tf.Session(None)
    session.run(total.initializer)

    def work():
        for _ in range(100):
            session.run(total.assign_add(tf.ones_like(total) * 2 - 1))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert session.run(total) == 400


@pytest.mark.parametrize(
    ("dtype", "fed", "seen"),
    [("float32", [[np.ones(1), 2]], [[1, 2]]), ("uint8", [-1, 300], [255, 44])],
)
def test_feeds_that_only_old_numpy_took(dtype, fed, seen):
    x = tf.placeholder(dtype)
    assert tf.Session().run(x, {x: fed}).tolist() == seen


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("import engine.keras", "Keras is not supported"),
        ("from engine import keras", "Keras is not supported"),
        ("from engine.python.keras.datasets import mnist", "Keras is not supported"),
        ("from engine.estimator import DNNClassifier", "Estimator is not supported"),
        ("import engine.contrib.slimm", "not supported. Nearest: tf.contrib.slim"),
        ("from engine.nn import reluu", "not supported. Nearest: tf.nn.relu"),
    ],
)
def test_a_missing_import_says_why(statement, message):
    with pytest.raises(ImportError, match=message):
        exec(statement)


def test_tfdbg_imports_but_its_names_are_refused():
    debug = importlib.import_module("engine.python.debug")
    with pytest.raises(AttributeError, match="tfrepl run --stop-at-run"):
        debug.LocalCLIDebugWrapperSession(None)


def test_a_star_import_loads_every_name():
    names = {}
    exec("from engine import *\nfrom engine.contrib.slim import *", names)
    assert names["Session"] is tf.Session
    assert names["conv2d"] is tf.contrib.layers.conv2d
