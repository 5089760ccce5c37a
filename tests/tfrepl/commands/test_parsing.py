import pytest
from transcripts import Transcript

from tfrepl.commands.declare import all_commands, command_modules
from tfrepl.commands.parsing import split_words
from tfrepl.shell.batch import join_python


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a  b", ["a", "b"]),
        ("x[0, :] --hist", ["x[0, :]", "--hist"]),
        ("sess.run(a, {x: [1, 2]})", ["sess.run(a, {x: [1, 2]})"]),
        ("'my file.npy' b", ["'my file.npy'", "b"]),
        ("my\\ file.npy", ["my\\ file.npy"]),
        ("f(')') b", ["f(')')", "b"]),
        ("a  # a comment", ["a"]),
        ("it's", ["it's"]),
    ],
)
def test_words_break_only_outside_brackets_and_quotes(text, words):
    assert split_words(text) == words


def test_every_command_is_indexed_and_documented():
    commands = all_commands()
    assert {command.name for command in commands} == set(command_modules())
    for command in commands:
        assert command.summary.endswith("."), command.name
        undocumented = [each.flag for each in command.parameters if each.flag and not each.help]
        assert not undocumented, command.name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nodes --tre", "Did you mean `--tree`?"),
        ("nodes --op", "`--op` needs TYPE"),
        ("nodes --tree=1", "takes no value"),
        ("nodes --role boss", "`boss` is not one of: input,"),
        ("nodes a b", "did not expect `b`"),
        ("node", "`node` needs NAME"),
        ("inputs x --depth deep", "`deep` is not a whole number"),
        ("varaibles", "Did you mean `variables`"),
        ("placeholder --for x", "Did you mean `placeholders`"),
        ("%frobnicate", "There is no command `frobnicate`"),
    ],
)
def test_wrong_usage_names_the_cause(line, message):
    shell = Transcript("x = tf.constant(1.0)")
    assert message in shell.failure(line)


def test_piped_lines_are_joined_into_statements():
    lines = [
        "def f():",
        "    a = 1",
        "",
        "    return a",
        "nodes",
        "x = (1,",
        "2)",
        "# note",
        "if x:",
    ]
    lines += ["    pass", "else:", "    pass"]
    joined = list(join_python(lines, lambda line: line != "nodes"))
    assert joined == ["\n".join(lines[:4]), "nodes", "x = (1,\n2)", "\n".join(lines[8:])]
