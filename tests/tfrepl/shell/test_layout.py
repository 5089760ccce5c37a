"""`layout`, in a real pseudo-terminal."""

import termios

import pytest
from terminal import Terminal
from transcripts import Transcript

LEFT, RIGHT, F2, F3, F5 = "\x1b[D", "\x1b[C", "\x1bOQ", "\x1bOR", "\x1b[15~"
ENTER_SCREEN, LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
SCRIPT = """\
import tensorflow as tf
x = tf.placeholder(tf.float32, [], name="x")
a = tf.square(x, name="first")
b = tf.sqrt(a, name="second")
c = tf.negative(b, name="third")
for turn in range(2):
    print("got \\x1b]0;title\\x07", tf.Session().run(c, {x: 3 + turn}))
"""


class Recording(list):
    write = list.append

    def flush(self):
        pass


def test_panes_keys_and_a_resize(tmp_path):
    (tmp_path / "main.py").write_text(SCRIPT)
    with Terminal(tmp_path, "run", "-i", "main.py", lines=24) as terminal:
        for line in ("break a", "display turn", "layout"):
            terminal.enter(line)
        terminal.wait_for("F2 leave")
        terminal.send(F5)
        terminal.wait_for("> first")
        terminal.send(RIGHT)
        terminal.wait_for("> second")
        terminal.wait_for("x  a  f32[]  9")
        assert '4> b = tf.sqrt(a, name="second")' in terminal.text
        assert "display turn  i64[]  0" in terminal.text
        terminal.send(LEFT)
        terminal.wait_for("> first")
        terminal.send(F3)
        terminal.wait_for("main.py:7, frame 0")

        terminal.resize(columns=120, lines=40)
        terminal.wait_until(lambda: "F2 leave" in terminal.screen.display[39])
        assert terminal.screen.display[0].endswith("─")
        terminal.send(F5)
        terminal.wait_for("was 0")
        terminal.wait_for("-3.0")


@pytest.mark.parametrize("keys", [F2 + "quit\r", "quit\r", "\x04"])
def test_the_terminal_is_given_back(tmp_path, keys):
    with Terminal(tmp_path, lines=24) as terminal:
        sent = terminal.process.logfile_read = Recording()
        terminal.enter("layout")
        terminal.wait_for("F2 leave")
        terminal.enter("nodes")
        terminal.wait_for("tfrepl> nodes")
        assert LEAVE_SCREEN not in "".join(sent)
        terminal.send(keys)
        terminal.wait_for_exit()
        said = "".join(sent)
        assert (said.count(ENTER_SCREEN), said.count(LEAVE_SCREEN)) == (1, 1)
        assert said.rindex("\x1b[?25h") > said.rindex("\x1b[?25l")  # The cursor is visible.
        modes = termios.tcgetattr(terminal.process.child_fd)[3]
        assert modes & termios.ICANON and modes & termios.ECHO


def test_it_needs_a_terminal():
    assert "at a terminal" in Transcript().failure("layout")
