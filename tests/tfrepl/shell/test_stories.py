"""The five stories, as plain programs and as `tfrepl demo` plays them in a real terminal."""

import json
import re
import runpy
import subprocess
import sys

import pytest
from terminal import CTRL_C, Terminal

from tfrepl.shell.demo import story_file

PRINTED = {
    1: r"validation accuracy (0\.9\d|1\.00)\n",
    2: r"loss 0\.[1-4]\n",
    3: r"cost 0\.14\n",
    4: r"(areas \[0\.074 0\.02  0\.037\]\n){2}",
    5: r"\['model/weights', 'model/offset', 'model/weights/Momentum'\]\ny \[\[3\.5\]\]\n"
    r"closed True trainable True\n",
}
# What each transcript must say, in this order.
TRANSCRIPTS = {
    1: ["loss 80 runs", "tfrepl> check", "placeholder_with_default", "accuracy f32[] 0.9"],
    2: ["error[duplicate-graph]", "merge", "warning[graph-growth]"],
    3: ["error[stale-placeholder]", "dtype is fine", "You must feed a value", "orphaned"],
    4: ["iteration 0", "iteration 1", "iteration 0", "agrees with", "No gradient flows"],
    5: ["trainable", "frozen", "optimizer f32[2,1] zeros unset", "y [[3.5]]"],
}


@pytest.mark.parametrize("number", PRINTED)
def test_a_story_is_an_ordinary_program(number, capsys):
    runpy.run_path(str(story_file(number)))
    assert re.fullmatch(PRINTED[number], capsys.readouterr().out)


@pytest.mark.parametrize("number", TRANSCRIPTS)
def test_a_story_in_a_terminal(number, tmp_path):
    with Terminal(tmp_path, "demo", str(number), lines=300) as terminal:
        terminal.wait_for("The shell is yours")
        text = " ".join(terminal.text.split())
        assert terminal.leave() == 0
    assert re.search(".*".join(map(re.escape, TRANSCRIPTS[number])), text), text
    assert "error:" not in text


def test_before_a_batch_the_story_plays_unseen():
    command = [sys.executable, "-m", "tfrepl", "demo", "--json", "-c", "placeholders"]
    listed = json.loads(subprocess.check_output(command))["placeholders"]
    assert listed[0]["status"] == "orphaned"


def test_ctrl_c_pauses_a_run_inside_its_loop(tmp_path):
    with Terminal(tmp_path, lines=60) as terminal:
        terminal.enter("import time")
        terminal.enter("nap = lambda i: (print('nap', i), time.sleep(0.02), i + 1)[2]")
        terminal.enter("body = lambda i: tf.reshape(tf.py_func(nap, [i], tf.int32), [])")
        terminal.enter("count = tf.while_loop(lambda i: i < 10000, body, [0])")
        terminal.send("print('result', sess.run(count))\r")
        terminal.wait_for("nap 3")
        terminal.send(CTRL_C)
        terminal.wait_for("stopped: interrupted")
        assert int(re.search(r"iteration (\d+)", terminal.text)[1]) >= 3
        assert terminal.text.count("nap 2\n") == 1  # Catching up does not call it again.
        terminal.enter("until while/Reshape")
        terminal.enter("set while/PyFunc = 10000")
        terminal.enter("continue")
        assert "result 10000" in terminal.text
