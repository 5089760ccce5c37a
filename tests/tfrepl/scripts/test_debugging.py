"""Debugging a script as pdb would: stop, look, go back, try a change, edit, and go on."""

import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from terminal import CTRL_C, CTRL_D, Terminal

pytestmark = pytest.mark.usefixtures("in_empty_folder")

PAGE = (Path(__file__).parents[3] / "docs" / "debugging.md").read_text("utf-8")
FILES = dict(re.findall(r"^```py\n# (\w+\.py)\n(.*?)^```", PAGE, re.S | re.M))


def write(**files):
    for name, text in files.items():
        Path(f"{name}.py").write_text(textwrap.dedent(text).lstrip("\n"))


@pytest.fixture(autouse=True)
def the_manuals_program(in_empty_folder):
    for name, text in FILES.items():
        Path(name).write_text(f"# {name}\n{text}")


def debug(*lines, flags=(), script="train.py", status=0, **streams):
    words = [word for line in lines for word in ("-c", line)]
    command = [sys.executable, "-u", "-m", "tfrepl", "run", *flags, *words, script]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "input": "", **streams}
    done = subprocess.run(command, text=True, timeout=120, **streams)
    assert done.returncode == status, (done.stdout, done.stderr)
    return done.stdout


def objects(*lines, **options):
    """What the commands print with `--json`."""
    shown = debug(*lines, flags=["--json"], stderr=subprocess.PIPE, **options)
    return [json.loads(line) for line in shown.splitlines()]


def test_the_round_in_the_manual():
    (dialogue,) = re.findall(r"^```console\n(.*?)^```", PAGE, re.S | re.M)
    typed = re.findall(r"^(?:\(\S+\) )?tfrepl> (.*)", dialogue, re.M)
    said = [line for line in dialogue.splitlines() if not re.match(r"\$|(\(\S+\) )?tfrepl>", line)]
    assert debug(*typed).split() == " ".join(said).split()


@pytest.mark.parametrize("last", ["rewind 4", "abort", "restart --keep-weights"])
def test_a_batch_gives_one_object_for_each_command(last):
    lines = ["break --nan", "continue", "up", "print(epoch)", "show p", last]
    _, stop, frame, shown, _ = objects(*lines)
    assert (stop["stopped_by"], frame["function"], shown["min"]) == ("Log", "main", 0)


def test_nothing_runs_before_continue_and_lines_may_be_piped():
    assert debug("break p").splitlines()[-1].endswith("`continue` starts it.")
    assert "before p" in debug(flags=["-i"], input="break p\ncontinue\nquit\n")
    assert "1234" in debug("a = 617", flags=["-i"], input="a * 2\n")


def test_breakpoints_on_what_does_not_exist_yet():
    lines = ["break model.py:7", "watch w if epoch == 2", "break nope", "continue", "delete 1"]
    *_, at_line, _, written, listed = objects(*lines, "continue", "breaks")
    assert at_line["node"] == "mul"
    assert written["stopped_by"].endswith("ApplyMomentum")
    assert [each["pending"] for each in listed["breakpoints"]] == [False, True]
    assert "never found its node" in debug("break nope", "continue")


def test_a_condition_on_the_result_of_a_line_that_is_yet_to_run():
    assert objects("break model.py:7 if p.min() == 0", "continue", "show x")[-1]["value"] == [2, 0]


def test_python_stops_at_a_line_that_makes_no_node_and_steps_by_statements():
    moves = ["continue", "next", "next", "step", "step", "step 99", "finish"]
    stops = objects("break train.py:20 if epoch == 1", *moves, "quit")[1:]
    places = [stop["node"] or stop["line"] for stop in stops]
    assert places == [20, 18, 19, 11, "mul", 12, 20]
    assert stops[-1]["values"][0]["name"] == "train_step"


@pytest.mark.parametrize("name", ["build", "net.build", "Net.build"])
def test_python_stops_in_a_function_that_is_named(name):
    write(
        net="""
        import tensorflow as tf
        class Net:
            def build(self, size):
                "Its first line makes nodes."
                return tf.ones([size]) * 2
        """,
        main="import net\nfor size in (1, 2):\n    net.Net().build(size)\n",
    )
    lines = [f"break {name} if size == 2", "display size", "continue", "quit"]
    stop = objects(*lines, script="main.py")[-1]
    assert (stop["line"], stop["displays"][0]["value"]) == (5, 2)


def test_a_function_that_begins_with_a_loop_stops_once_in_each_call():
    write(main="def train():\n    for i in range(3):\n        pass\ntrain()\ntrain()\n")
    found = objects("break train", "continue", "continue", "continue", script="main.py")
    assert [each["line"] for each in found if each.get("line")] == [2, 2]


def test_assignments_reach_the_chosen_frame():
    write(
        main="""
        import tensorflow as tf
        scale, _ = 1, "mine"
        def inner(sess, x):
            sess.run(tf.square(1.0))
            return x * scale
        def outer(x):
            return inner(tf.Session(), 10), x
        print("got", outer(1), _, "helper" in globals())
    """
    )
    typed = ["x = 20", "scale = 3", "helper = 4", "[x * helper for i in [0]]", "up", "x = x + 6"]
    shown = debug("break --op Square", "continue", *typed, "bt", "continue", script="main.py")
    assert "[80]" in shown
    assert re.search(r">\s+1\s+outer", shown)
    assert "got (60, 7) mine False" in shown


def test_displays_show_the_value_before_and_never_fail():
    lines = ["display epoch", "display 1 / 0", "break p", "continue", "continue", "quit"]
    epoch, failing = objects(*lines)[-1]["displays"]
    assert (epoch["value"], epoch["note"]) == (1, "was 0")
    assert "ZeroDivisionError" in failing["note"]


def test_between_runs_tensors_have_the_last_runs_values():
    shown = objects("break train.py:12", "display p", "continue", "show loss", "quit")
    assert shown[2]["displays"][0]["value"] == [2, 3]
    assert "note" not in shown[3]


def test_a_faulty_condition_or_lasting_set_stops_the_script_and_does_not_end_it():
    assert "NameError" in (shown := debug("break p if nope", "continue", "delete", "continue"))
    assert "epoch 5" in shown
    assert "has been deleted" in (shown := debug("set p = nope --always", "continue", "continue"))
    assert "epoch 5" in shown


def test_a_lasting_set_repairs_every_run_of_the_script():
    shown = debug("set p = np.clip(p, 0.5, 9) --always", "continue", "breaks")
    assert "nan" not in shown and "inf" not in shown
    assert re.search(r"always set p = np.clip\(p, 0.5, 9\)\s+6", shown)


@pytest.mark.parametrize("stop", ["break p if epoch == 3", "break train.py:20 if epoch == 3"])
def test_what_is_shown_agrees_with_the_lasting_sets(stop):
    sets = ["set x = x + 1 --always", "set p = p * 0 + x --always", "set p = p * 2 --always"]
    looks = ["show x", "show p", "show Log", "show p + 1", "breaks"]
    *_, x, p, log, unrun, listed = objects(*sets, stop, "continue", *looks, "quit")
    assert (x["value"], p["value"], unrun["value"]) == ([3, 1], [6, 2], [7, 3])
    assert log["value"] == pytest.approx([1.7917595, 0.6931472])
    assert max(each["hits"] for each in listed["breakpoints"]) == 4  # Looking is no hit.


def test_why_sees_the_run_that_a_lasting_set_repaired():
    lines = ["set p = np.maximum(p, 0.5) --always", "break train.py:20 if epoch == 3", "continue"]
    assert "holds no NaN or Inf" in debug(*lines, "why loss", "quit")


@pytest.mark.parametrize("epoch, p, finding", [(3, 2, "holds no NaN"), (1, 0, "where Log made")])
def test_why_sees_the_run_as_it_was_edited(epoch, p, finding):
    lines = [f"break Log if epoch == {epoch}", "continue", f"set p = {p}", "delete", "step 99"]
    assert finding in debug(*lines, "why loss", "quit")


def test_a_lasting_set_does_not_pass_to_another_node_when_an_edit_drops_its_name():
    edited = FILES["model.py"].replace("p = w * x", "q = 2 * x + w").replace("log(p)", "log(q)")
    lines = ["break loss", "continue", "set p = 9 --always", "delete 1"]
    shown = debug(*lines, f"open('model.py', 'w').write({edited!r});", "restart")
    assert "epoch 0 loss -3.555" in shown  # -log(5 * 7)
    assert "never found its node" in shown


def test_a_lasting_set_refuses_a_name_that_several_lines_assign():
    Path("model.py").write_text(FILES["model.py"].replace("w * x", "w * x\n    p = p + 1"))
    shown = debug("break loss", "continue", "set p = p * 2 --always", status=1)
    assert "model.py:6" in shown and "2 nodes where one is needed" in shown


def test_a_bare_line_number_is_the_scripts_before_it_starts():
    assert "def main():" in debug("list 15,16")


def test_abort_keeps_the_script_waiting_and_continue_goes_on_from_a_rewound_state():
    lines = ["break loss if epoch == 2", "continue", "abort", "bt", "rewind 2", "delete"]
    losses = re.findall(r"epoch \d loss (\S+)", debug(*lines, "continue"))
    assert losses[2] == "-0.693"  # -log(2 * 1), so `w` is 1 again.
    assert "epoch 2" not in debug(*lines[:3]).partition("Aborted")[2]


def test_after_a_failure_the_weights_the_stack_and_the_history_are_there():
    source = Path("train.py").read_text()
    Path("train.py").write_text(source.replace("print(", "print(1 / (2 - epoch), "))
    lines = ["continue", "show w", "bt", "rewind 2", "show w"]
    failure, end, trained, stack, _, first = objects(*lines, status=1)
    assert "ZeroDivisionError" in failure["diagnoses"][0]["summary"]
    assert (end["status"], stack["frames"][-1]["function"]) == (1, "main")
    assert trained["value"] > first["value"] == 1


RESTARTED = """
    import logging, os
    import tensorflow as tf
    from sizes import SIZE, NAME
    tf.flags.DEFINE_integer("steps", 2, "")
    tf.RegisterGradient("Mine")(lambda op, grad: grad)
    logging.getLogger("mine").addHandler(logging.StreamHandler())
    logging.getLogger("mine").warning("logged")
    os.chdir("work")
    a, b, c = tf.Variable(1.0, name="a"), tf.Variable(tf.ones(SIZE), name="b"), tf.Variable(1.0, name=NAME)
    train = tf.train.AdamOptimizer(1.0).minimize(a + c + tf.reduce_sum(b))
    saver, sess = tf.train.Saver([a]), tf.InteractiveSession()
    sess.run(tf.global_variables_initializer())
    saver.restore(sess, saver.save(sess, "./first") if SIZE == 2 else "./first")
    print("starts at", round(float(a.eval())), b.eval().tolist())
    for _ in range(tf.flags.FLAGS.steps):
        sess.run(train)
    saver.restore(sess, "./first")
    print("restored", a.eval())
"""  # noqa: E501


def test_restart_reads_every_file_anew_and_says_what_it_did_not_keep():
    Path("work").mkdir()
    write(main=RESTARTED, sizes="SIZE, NAME = 2, 'c'")
    edit = "open('../sizes.py', 'w').write(\"SIZE, NAME = 3, 'd'\");"
    lines = ["break main.py:17", "continue", edit, "delete", "restart --keep-weights"]
    again = debug(*lines, script="main.py").partition("Restarting")[2]
    assert "starts at -1 [1.0, 1.0, 1.0]" in again
    assert "Kept the values of 5 variables" in again  # With its two slots, and Adam's two powers.
    assert "`b`, float32[2] → float32[3]" in again
    assert re.search(r"New.*`d`", again) and re.search(r"none so named.*`c`", again)
    assert "restored 1.0" in again
    assert again.count("logged") == 1


def test_restart_of_a_monitored_session_with_a_queue_and_resource_variables():
    write(
        main="""
        import tensorflow as tf
        def main(_):
            x = tf.train.input_producer([1.0, 2.0, 3.0], num_epochs=2, shuffle=False).dequeue()
            w = tf.get_variable("w", initializer=0.0, use_resource=True)
            step = tf.train.get_or_create_global_step()
            train = tf.train.GradientDescentOptimizer(1.0).minimize(-w * x, step)
            with tf.train.MonitoredTrainingSession(checkpoint_dir="saved") as sess:
                while not sess.should_stop():
                    sess.run(train)
        tf.app.run()
    """
    )
    lines = ["watch w if value == 7", "continue", "delete", "restart --keep-weights"]
    *_, w, step = objects(*lines, "show w", "show step", script="main.py")
    assert (w["value"], step["value"]) == (6 + 12, 3 + 6)


def test_weights_outlast_restarts_that_fail():
    break_it = "open('model.py', 'a').write('\\nraise KeyError');"
    mend_it = f"open('model.py', 'w').write({FILES['model.py']!r});"
    lines = ["break --nan", "continue", "show w", break_it, "restart --keep-weights", mend_it]
    shown = objects(*lines, "break p", "restart --keep-weights", "show w", "quit")
    assert shown[-1]["value"] == shown[2]["value"] > 1


SEVERAL_SESSIONS = """
    import tensorflow as tf
    def evaluate():
        with tf.Graph().as_default(), tf.Session() as sess:
            sess.run(tf.Variable(-1.0, name="w").initializer)
            sess.run(tf.sqrt(4.0))
    def train():
        w = tf.Variable(0.0, name="w")
        step = tf.train.GradientDescentOptimizer(1.0).minimize(-w)
        with tf.Session() as sess:
            sess.run(w.initializer)
            print("starts at", sess.run(w))
            for _ in range(5):
                sess.run(step)
        print("closed")
    train()
    for _ in range(3):
        evaluate()
"""


@pytest.mark.parametrize("stop", ["break main.py:14", "break --op Sqrt", "breaks"])
def test_the_kept_weights_are_those_of_the_session_that_trained(stop):
    write(main=SEVERAL_SESSIONS)
    lines = [stop, "continue", "bt" if stop != "breaks" else stop, "delete"]
    assert "starts at 5.0" in debug(*lines, "restart --keep-weights", script="main.py")


def test_a_session_that_the_script_has_closed_can_still_be_looked_at():
    write(main=SEVERAL_SESSIONS)
    lines = ["break main.py:14", "continue", "bt", "show w", "show w + 1", "quit"]
    assert [each["value"] for each in objects(*lines, script="main.py")[-2:]] == [5, 6]


def test_copying_to_a_target_network_is_not_yet_training():
    write(
        main="""
        import tensorflow as tf
        w, target = tf.Variable(0.0, name="w"), tf.Variable(0.0, name="target")
        step = tf.train.GradientDescentOptimizer(1.0).minimize(-w, var_list=[w])
        sess = tf.Session()
        sess.run(w.initializer)
        sess.run(tf.assign(target, w))
        sess.run(tf.global_variables_initializer())
        print("starts at", sess.run(w))
        sess.run(step)
    """
    )
    assert "starts at 1.0" in debug("continue", "restart --keep-weights", script="main.py")


def test_restart_says_when_two_sessions_train_the_same_names():
    write(
        main="""
        import tensorflow as tf
        step = tf.train.GradientDescentOptimizer(1.0).minimize(tf.Variable(0.0, name="w"))
        for sess in (sessions := [tf.Session(), tf.Session()]):
            sess.run(tf.global_variables_initializer())
            sess.run(step)
    """
    )
    shown = debug("continue", "restart --keep-weights", script="main.py")
    assert "Several sessions train `w`" in shown


def test_restart_does_not_trade_the_history_for_spoiled_weights():
    shown = debug("continue", "restart --keep-weights", status=1)
    assert "NaN or Inf is in `w`" in shown and "Restarting" not in shown
    assert "epoch 0 loss -2." in debug("continue", "rewind 5", "restart --keep-weights")


def test_a_script_that_ctrl_c_has_ended_leaves_its_weights(tmp_path):
    write(main=textwrap.dedent(SEVERAL_SESSIONS) + "print('asleep'); import time; time.sleep(600)")
    with Terminal(tmp_path, "run", "main.py") as terminal:
        for sign in ("asleep", "Pausing at the next run"):
            terminal.wait_for(sign)
            terminal.send(CTRL_C)
        terminal.wait_for_prompt()
        terminal.send("restart --keep-weights\r")
        terminal.wait_for("starts at 5.0")


def test_restart_refuses_a_file_that_does_not_parse():
    lines = ["break p", "continue", "open('model.py', 'a').write('(');", "restart"]
    assert "Nothing has changed" in debug(*lines, status=1)


@pytest.mark.parametrize("line", ["restart", "quit"])
def test_a_script_that_catches_everything_still_ends(line):
    write(
        main="""
        import tensorflow as tf
        sess, y = tf.Session(), tf.square(2.0)
        try:
            while True:
                try:
                    sess.run(y)
                except:
                    pass
        finally:
            print("cleared up", sess.run(y))
    """
    )
    assert "cleared up 4.0" in debug("break y", "continue", line, "quit", script="main.py")


def test_at_a_terminal_a_nan_that_reaches_the_weights_pauses_each_time(tmp_path):
    with Terminal(tmp_path, "run", "train.py", lines=150) as terminal:
        terminal.wait_for("NaN or Inf goes from here into `w`")
        assert "warning[non-finite]" in terminal.text
        assert re.search(r"paused \S+  Log", terminal.text)
        terminal.enter("print('finite', np.isfinite(sess.run('w:0')))")
        terminal.wait_for("finite True")
        terminal.enter("rewind 2")
        terminal.send("c\r")
        terminal.wait_until(lambda: terminal.text.count("goes from here") == 2)
        terminal.enter("set p = 0")
        terminal.send("c\r")
        terminal.wait_until(lambda: terminal.text.count("goes from here") == 3)
        terminal.enter("set p = 1")
        terminal.send(CTRL_D)
        terminal.wait_for("epoch 5")
        assert "nan" not in terminal.text.rpartition("set p")[2]


def test_a_batch_warns_of_the_nan_and_goes_on():
    shown = debug()
    assert "warning[non-finite]" in shown and "epoch 5 loss nan" in shown
