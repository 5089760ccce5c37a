"""Commands that only look change nothing, and say when a value is not one that a run had."""

import os

import numpy as np
import pytest
from transcripts import Transcript

pytestmark = pytest.mark.usefixtures("in_empty_folder")

STATEFUL = """
tf.set_random_seed(1)
calls = []
batch = tf.data.Dataset.range(70, 99).make_one_shot_iterator().get_next()
queue = tf.FIFOQueue(9, tf.float32, [])
count = tf.Variable(0.0, name="count")
w = tf.Variable(2.0, name="w")
called = tf.py_func(lambda: calls.append(1) or np.float32(len(calls)), [], tf.float32)
with tf.control_dependencies([tf.write_file("out.txt", "written"), count.assign_add(1)]):
    inputs = tf.cast(batch, tf.float32) + queue.dequeue() + tf.random_uniform([]) + called
y = w * inputs
init
sess.run(queue.enqueue_many([[1.0, 2.0, 3.0]]))
"""


@pytest.mark.parametrize(
    "line",
    ["show y", "show y * 2", "save y y.npy", "profile y", "why y", "gradcheck y w", "node y + 1"],
)
def test_the_next_run_is_as_if_nobody_had_looked(line):
    untouched = Transcript(STATEFUL)
    expected = untouched.json("run y count")["values"][0]
    os.remove("out.txt")

    shell = Transcript(STATEFUL)
    graph_def = shell.workspace.graph.as_graph_def()
    shell(line)
    assert shell.workspace.graph.as_graph_def() == graph_def
    assert not os.path.exists("out.txt")
    assert shell["calls"] == []
    assert shell.json("show count")["value"] == 0
    assert shell.json("run y count")["values"][0] == expected


def test_a_savers_node_is_not_run():
    shell = Transcript("v = tf.Variable(1.0); saver = tf.train.Saver()\ninit")
    shell("show save/control_dependency\nprofile save/control_dependency")
    assert os.listdir() == []


def test_nodes_that_a_lazy_property_keeps_stay():
    shell = Transcript("""
import functools
class Model:
    twice = functools.cached_property(lambda self: tf.constant(4) * 2)
model = Model()
show (model.twice)
""")
    assert shell.json("run model.twice")["values"][0]["value"] == 8
    assert len(shell.json("nodes")["nodes"]) == 3


def test_an_expression_works_in_a_finalized_graph_and_a_failing_one_leaves_no_node():
    shell = Transcript("x = tf.placeholder(tf.float32, []); one = tf.constant(1)")
    shell("sess.graph.finalize()")
    assert shell.json("show one + 1")["value"] == 2
    assert "unfed-placeholder" in shell.failure("show x * 2")
    assert shell.workspace.graph.finalized
    assert shell.workspace.graph.version == 2


BATCHES = """
n = tf.data.Dataset.range(70, 79).make_one_shot_iterator().get_next()
y = tf.square(n * 10)
other = n + 1
"""


def test_show_gives_the_last_runs_batch_and_marks_the_next():
    shell = Transcript(BATCHES + "run y")
    assert shell.json("show n").items() >= {"value": 70}.items()
    assert "note" not in shell.json("show n")
    assert "the next batch" in shell.json("show other")["note"]
    assert shell.json("run n")["values"][0]["value"] == 71


def test_a_preview_in_a_paused_run_goes_on_from_its_batch():
    shell = Transcript(BATCHES + "debug y\nuntil mul")
    ahead = shell.json("show y")
    assert (ahead["value"], "has not computed" in ahead["note"]) == (700**2, True)
    shell("continue")
    assert "note" not in shell.json("show mul")


def test_why_keeps_what_was_set_or_run_during_the_pause():
    shell = Transcript("w = tf.Variable(1.0); y = tf.log(tf.abs(w * 0)) + w\ninit")
    shell("debug y\nstep\nset w = 5\nstep 2\nwhy Log")
    assert shell.json("show w")["value"] == 5
    shell("run w.assign(7.0)")
    assert "Another run has changed" in shell.failure("why Log")
    assert shell.json("show w")["value"] == 7


def test_runs_that_pass_a_breakpoint_keep_no_values():
    shell = Transcript(
        "w = tf.Variable(1.0); up = w.assign_add(tf.square(tf.abs(w)) * 0 + 1)\ninit"
    )
    shell("break --nan\nfor _ in range(3): sess.run(up)")
    assert shell.workspace.session.state.journal.position < 10
    shell("rewind 3")
    assert shell.json("show w")["value"] == 2


@pytest.mark.parametrize(
    "dropped",
    [
        "tf.nn.dropout(x, tf.placeholder(tf.float32))",
        "tf.nn.dropout(x, rate=tf.placeholder(tf.float32, [], name='keep_going'))",
        "tf.nn.dropout(x, 1 - tf.placeholder(tf.float32, []))",
        "tf.nn.dropout(x, tf.placeholder_with_default(0.5, []))",
        "x * tf.floor(tf.placeholder(tf.float32, []) + tf.random_uniform([64]))",
    ],
)
def test_suggested_feeds_turn_dropout_off(dropped):
    shell = Transcript(f"x = 1 + 0 * tf.placeholder(tf.float32, [64]); y = {dropped}")
    shell("\n".join(shell.json("summary")["try"]))
    np.testing.assert_equal(shell["_"], np.ones(64))


def test_show_after_a_run_that_failed():
    shell = Transcript("a = tf.square(2.0); x = tf.placeholder(tf.int32, []); y = tf.fill([x], a)")
    for line in ("run y", "sess.run(y, {x: -1})"):
        shell.failure(line)
        assert shell.json("show a")["value"] == 4


@pytest.mark.parametrize("target", ["x", "p", "w"])
@pytest.mark.parametrize("lines", ["", "debug z", "debug z\nuntil z"])
def test_a_preview_applies_a_lasting_set_once(target, lines):
    shell = Transcript(
        "x = tf.placeholder(tf.float32, []); w = tf.Variable(2.0); p = x * w\n"
        "q = p + 1; z = -p\ninit\nfeed x = 3"
    )
    shell(f"set {target} = {target} * 10 --always\n{lines}")
    assert [shell.json("show q")["value"] for _ in range(2)] == [61, 61]
