import numpy as np
import pytest
from transcripts import Transcript

from tfrepl.shell.batch import Batch

MODEL = """
x = tf.placeholder(tf.float32, [None, 2], name="x")
w = tf.Variable([[1.0, -1.0], [2.0, 0.5]], name="w")
with tf.name_scope("hidden"):
    p = tf.nn.relu(tf.matmul(x, w) + 0.0)
loss = tf.reduce_sum(tf.log(p), name="loss")
train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
init
feed x = [[0.0, 1.0]]
"""
LOOP = """
body = lambda i, y: (i + 1, tf.multiply(y, 3.0, name="triple"))
result = tf.while_loop(lambda i, y: i < 4, body, [0, 1.0])[1] + 0.5
"""


@pytest.fixture
def shell():
    return Transcript(MODEL, width=80)


def test_a_stop_shows_the_op_its_line_and_its_operands(shell):
    screen = shell("debug loss").splitlines()
    assert screen[0].startswith("paused 1/5  hidden/MatMul")
    assert "p = tf.nn.relu(tf.matmul(x, w) + 0.0)" in "".join(screen)
    assert screen[-2:] == ["  a  x  f32[1,2]  [[0, 1]]", "  b  w  f32[2,2]  [[1, -1], [2, 0.5]]"]


def test_moving_about(shell):
    lines = [
        "debug loss",
        "step",
        "back",
        "next",
        "until loss",
        "back hidden/Relu",
        "where",
        "step 9",
    ]
    assert [shell.json(line)["node"] for line in lines] == [
        *("hidden/MatMul", "hidden/add", "hidden/MatMul", "Log", "loss"),
        *("hidden/Relu", "hidden/Relu", None),
    ]
    assert shell["_"] == pytest.approx(0)
    assert shell.json("back")["node"] == "loss"
    assert "start of the run" in shell("back 99")


def test_find_a_nan_go_back_change_the_value_and_go_on(shell):
    shell("feed x = [[1.0, 0.0]]\nbreak --nan\ndebug loss")
    screen = shell("continue")
    assert "stopped: Log made 1 -inf from finite input" in screen
    assert "p[0,1] = 0" in screen
    assert shell.json("back")["node"] == "Log"
    shell("set p = np.clip(p, np.e, 9)")
    assert shell.json("continue")["stopped_by"] is None
    assert shell["_"] == pytest.approx(2)


def test_watch_then_back_undoes_the_update(shell):
    shell("watch w\ndebug train")
    stop = shell.json("continue")
    assert stop["stopped_by"].endswith("ApplyGradientDescent")
    assert shell.json("show w")["value"] != [[1, -1], [2, 0.5]]
    shell("back")
    assert shell.json("show w")["value"] == [[1, -1], [2, 0.5]]


def test_abort_and_rewind_restore_variables(shell):
    shell("watch w\ndebug train\ncontinue\nabort\ndelete\nrun train\nrun train\nrewind 2")
    assert shell.json("show w")["value"] == [[1, -1], [2, 0.5]]
    assert "no longer in the history" in shell.failure("rewind 3")
    assert "has been undone" in " ".join(shell.failure("rewind 3").split())


def test_conditions_before_and_after_the_op():
    shell = Transcript(LOOP)
    shell("break while/triple if iteration == 1\nbreak --op Mul if value > 20\ndebug result")
    stops = [shell.json("continue") for _ in range(2)]
    assert [stop["stopped_by"] for stop in stops] == ["while/triple"] * 2
    assert (stops[0]["node"], stops[0]["iteration"]) == ("while/triple", [1])
    assert shell.json("show while/triple")["value"] == 27
    assert [each["hits"] for each in shell.json("breaks")["breakpoints"]] == [1, 1]


def test_next_goes_over_a_loop():
    shell = Transcript(LOOP)
    assert shell.json("debug result")["iteration"] == [0]
    assert shell.json("next")["node"] == "add"


def test_a_breakpoint_stops_pythons_own_run_which_then_carries_on(shell):
    lines = ["break Log", "got = sess.run(loss, {x: [[0, 2]]}) + 1", "set p = 1", "continue"]
    Batch(shell.workspace, lines).interact()
    assert shell["got"] == 1


def test_debug_takes_a_call_or_an_earlier_run(shell):
    shell("debug sess.run({'it': p}, {x: [[0, 4]]})\ncontinue")
    np.testing.assert_equal(shell["_"], {"it": [[8, 2]]})
    shell("run train\nrun train")
    assert shell.json("debug --run 2")["operands"][1]["value"] == [[1, -1], [2, 0.5]]


def test_runs_and_plot(shell):
    shell(
        "for _ in range(30):\n    sess.run([train, loss], {x: [[0.0, 0.1]]}); w.load(w.eval() + 1)"
    )
    runs = shell.json("runs")["runs"]
    assert (runs[1]["fetches"], runs[1]["feeds"]) == (["train", "loss"], ["x"])
    assert len(shell.json("plot loss")["values"]) == 30
    assert max(map(len, shell("plot loss").splitlines())) <= 80
    assert "No run has fetched" in shell.failure("plot p")


def test_why_finds_the_origin_of_an_inf_and_leaves_the_variables(shell):
    shell("feed x = [[1.0, 0.0]]\nrun loss train")
    after = shell.json("show w")["value"]
    assert shell.json("why loss")["path"] == ["Log", "loss"]
    assert shell.json("why w")["forward"] == "Log"
    assert shell.json("show w")["value"] == after


def test_why_finds_a_dead_relu(shell):
    shell("g = tf.gradients(tf.reduce_sum(p), w)[0]\nfeed x = [[0.0, -1.0]]")
    assert shell.json("why g")["origin"] == "hidden/Relu"


def test_gradcheck_tells_right_from_wrong(shell):
    assert shell.json("gradcheck loss w")["agrees"]
    shell("bad = tf.reduce_sum(p * tf.stop_gradient(p))")
    assert "differs from the numeric one" in shell("gradcheck bad w")


def test_profile_counts_calls_and_changes_nothing(shell):
    assert shell.json("profile train")["by"]["op"]["MatMul"]["calls"] == 2
    assert shell.json("show w")["value"] == [[1, -1], [2, 0.5]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("step", "No run is paused"),
        ("break", "needs one of"),
        ("break x", "never runs"),
        ("break --op Matmull", "Did you mean `MatMul`"),
        ("break loss if >", "not a Python expression"),
        ("watch loss", "not a variable"),
        ("delete 4", "no breakpoint 4"),
        ("rewind 99", "There is no run 99"),
    ],
)
def test_mistakes_are_named(shell, line, message):
    assert message in shell.failure(line)


def test_mistakes_while_paused_keep_the_position(shell):
    shell("debug loss")
    assert "do not need it" in shell.failure("until train")
    assert "has not been computed" in shell.failure("set p = 1")
    assert "does not fit" in shell.failure("set x = [1, 2, 3]")
    assert "has not run" in shell.failure("back Log")
    assert shell.json("where")["node"] == "hidden/MatMul"


def test_runs_gives_the_true_reach(shell):
    shell("for _ in range(5): sess.run(train, {x: [[0, 1]]})")
    assert "reach back to run 1." in shell("runs 2")
    shell("rewind 3\nrun train")
    assert "only these runs: 1-3, 7." in " ".join(shell("runs 2").split())
