"""`!cmd`, `name?` and pdb's letters."""

import pytest
from transcripts import Transcript


@pytest.fixture
def shell():
    return Transcript("x = tf.constant(2.0); y = tf.sqrt(tf.abs(tf.square(x))); n = 7")


def test_a_shell_command(shell):
    assert shell("!echo $((6 * 7))") == "42\n"
    assert "status 3" in shell.failure("!exit 3")


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("y?", "Sqrt"),
        ("?Abs", "consumers"),
        ("feed?", "feed "),
        ("tf.matmul?", "transpose_a"),
        ("n?", "= 7"),
    ],
)
def test_help_on_anything(shell, line, part):
    assert part in shell(line)


def test_letters_work_at_a_stop_and_give_way_to_python(shell):
    shell("debug y")
    assert shell.json("s")["node"] == "Abs"
    assert shell("n") == "7\nhint: `n` is your Python name; the command is `next`.\n"
    assert shell.json("p Square")["value"] == 4
    assert shell("Abs = 'mine'\np Abs") == "'mine'\n"
    shell("c = 1\ndel c\nc")
    assert shell["_"] == 2
