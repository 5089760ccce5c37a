"""The prompt, in a real pseudo-terminal."""

from terminal import CTRL_C, CTRL_R, UP, Terminal

PLACEHOLDER = "x = tf.placeholder(tf.float32, [None, 3], name='features')"


def cancel(terminal, typed):
    """Press Ctrl-C, and wait for the next prompt: a half-drawn old one looks the same."""
    terminal.send(CTRL_C)
    screen = terminal.screen
    terminal.wait_until(
        lambda: terminal.cursor_line == "tfrepl>" and typed in screen.display[screen.cursor.y - 1]
    )


def test_completion_highlighting_and_toolbar(tmp_path):
    (tmp_path / "my rows.csv").write_text("1,2,3\n")
    with Terminal(tmp_path) as terminal:
        terminal.enter(PLACEHOLDER)
        terminal.enter("y = tf.square(x, name='hidden/squared')")
        terminal.wait_for("2 nodes  │  waiting: x")

        terminal.send("node hsq")
        terminal.wait_for("hidden/squared  Square  f32[?,3]")
        assert terminal.colour_of("node hsq") == "green"
        terminal.send("\t\r")
        terminal.wait_for("consumers  none")
        assert terminal.colour_of("Square") == "magenta"

        terminal.wait_for_prompt()
        terminal.send("feed x = my\t\r")
        terminal.wait_for("x  f32[1,3]  [[1, 2, 3]]")
        terminal.wait_for("2 nodes  │  1 fed")
        terminal.send("show y --hi\t")
        terminal.wait_for("show y --hist")
        cancel(terminal, "show y --hi")
        assert terminal.leave() == 0


def test_blocks_of_python_interrupts_and_lasting_history(tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.wait_for_prompt()
        terminal.send("def triple(n):\rm = 3 * n\rreturn m\r\r")
        terminal.enter("triple(1111)")
        terminal.wait_for("3333")

        # Short sleeps, since Python misses a signal that comes just before one until it ends.
        terminal.enter("import time; naps = (time.sleep(0.05) for _ in range(10**6))")
        terminal.send("print('asl' + 'eep'); any(naps)\r")
        terminal.wait_for("asleep")
        terminal.send(CTRL_C)
        terminal.wait_for("Interrupted.")
        terminal.enter("triple(2222)")
        terminal.wait_for("6666")
        assert "Traceback" not in terminal.text
        assert terminal.leave() == 0
    assert [path.stat().st_mode & 0o777 for path in tmp_path.rglob("history")] == [0o600]

    with Terminal(tmp_path) as terminal:
        terminal.wait_for_prompt()
        terminal.send("tri")
        terminal.wait_for("triple(2222)")  # Suggested, so the history has been read.
        cancel(terminal, "tfrepl> tri")
        terminal.send(UP)
        terminal.wait_until(lambda: terminal.cursor_line == "tfrepl> triple(2222)")
        terminal.send(CTRL_R + "111")
        terminal.wait_for("triple(1111)")


def test_pager_width_and_no_color(tmp_path):
    with Terminal(tmp_path, lines=12, NO_COLOR="1", PAGER="tail -n 3") as terminal:
        terminal.enter("made = [tf.constant(i, name='s/' * 50 + f'c{i}') for i in range(40)]")
        terminal.enter("nodes")
        terminal.wait_for("40 nodes")
        rows = [line for line in terminal.text.splitlines() if "Const" in line]
        assert len(rows) == 2
        assert all(part in rows[-1] for part in ("…", "/c39", "made[39]", "i32[]"))
        cells = (cell for row in terminal.screen.buffer.values() for cell in row.values())
        assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}


def test_enter_repeats_a_step(tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.enter("y = tf.sqrt(tf.abs(tf.negative(tf.square(tf.constant(2.0)))))")
        terminal.enter("debug y")
        terminal.enter("step")
        terminal.wait_for("(2/4) tfrepl>")
        terminal.send("\r")
        terminal.wait_for("paused at 3/4")
