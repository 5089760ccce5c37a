import pytest

from tfrepl.shell.dispatch import Reading, read_line

COMMANDS = {"step", "run", "nodes", "feed", "continue", "break", "set", "next", "help", "load"}
PYTHON = Reading()


@pytest.mark.parametrize(
    ("line", "bound", "paused", "expected"),
    [
        ("nodes", "", False, Reading("nodes")),
        ("  nodes conv*  ", "", False, Reading("nodes", "conv*")),
        ("run -n", "", False, Reading("run", "-n")),
        ("run [a, b]", "", False, Reading("run", "[a, b]")),
        ("run (a + b)", "", False, Reading("run", "(a + b)")),
        ("load ./model.pb", "", False, Reading("load", "./model.pb")),
        ("feed x = 1", "", False, Reading("feed", "x = 1")),
        ("continue", "", False, Reading("continue")),
        ("break --nan", "", False, Reading("break", "--nan")),
        # A percent sign always means a command.
        ("%step", "step", False, Reading("step")),
        ("%step 3", "step", False, Reading("step", "3")),
        ("%nonsense", "", False, Reading("nonsense")),
        # Assignments, calls, indexing, attributes and several lines are Python.
        ("step = 3", "", False, PYTHON),
        ("step=3", "", True, PYTHON),
        ("step += 1", "step", True, PYTHON),
        ("step, other = 1, 2", "", False, PYTHON),
        ("step: int = 1", "", False, PYTHON),
        ("feed = {", "", False, PYTHON),
        ("set([1])", "", False, PYTHON),
        ("next(batches)", "", True, PYTHON),
        ("help(tf.add)", "", False, PYTHON),
        ("nodes[0]", "nodes", False, PYTHON),
        ("nodes.append(", "nodes", False, PYTHON),
        ("run\nrun", "", False, PYTHON),
        ("stepper", "", False, PYTHON),
        ("1 + 1", "", False, PYTHON),
        ("# run", "", False, PYTHON),
        ("", "", False, PYTHON),
        # A bound name wins if the line parses.
        ("step", "step", False, Reading(clash="step")),
        ("step + 1", "step", False, Reading(clash="step")),
        ("step == 1", "step", False, Reading(clash="step")),
        ("step 3", "step", False, Reading("step", "3")),
        ("feed x = 1", "feed", False, Reading("feed", "x = 1")),
        # While paused, only the stepping words win even then.
        ("step", "step", True, Reading("step")),
        ("nodes", "nodes", True, Reading(clash="nodes")),
    ],
)
def test_python_or_command(line, bound, paused, expected):
    def wins_now(word):
        return paused and word in {"step", "next", "continue"}

    assert read_line(line, COMMANDS, bound.split(), wins_now) == expected
