import pytest
from transcripts import Transcript

from tfrepl.shell.completion import complete, fuzzy

GRAPH = """
tf.constant(1, name='conv1/weights');
tf.constant(1, name='block/conv2/weights');
images = tf.placeholder(tf.float32, [None, 3], name='input')
feed images = ones
"""


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("placeh", "placeholders"),
        ("%summ", "%summary"),
        ("imag", "images"),
        ("y = tf.placeholder_w", "y = tf.placeholder_with_default"),
        ("tf.nn.relu(ima", "tf.nn.relu(images"),
        ("sess.run('c2w", "sess.run('block/conv2/weights"),
        ("node c1w", "node conv1/weights"),
        ("path input conv2", "path input block/conv2/weights"),
        ("nodes --t", "nodes --tree"),
        ("nodes --op Const,pl", "nodes --op Const,Placeholder"),
        ("nodes --role gra", "nodes --role gradient"),
        ("placeholders --for input c1", "placeholders --for input conv1/weights"),
        ("feed ", "feed images"),
        ("feed images = ran", "feed images = random"),
        ("feed images=da", "feed images=data/"),
        ("unfeed ", "unfeed input"),
        ("load data/m", "load data/my\\ model.pb"),
        ("save images d", "save images data/"),
        ("help expo", "help export"),
    ],
)
def test_the_best_completion(tmp_path, monkeypatch, text, first):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "my model.pb").touch()
    match = complete(Transcript(GRAPH).workspace, text)[0]
    assert text[: len(text) - match.replaces] + match.text == first


def test_nodes_come_with_their_op_dtype_and_shape():
    assert complete(Transcript(GRAPH).workspace, "show inp")[0].about == "Placeholder  f32[?,3]"


def test_completing_runs_no_property():
    shell = Transcript("class Trap:\n    boom = property(lambda self: 1 / 0)\ntrap = Trap()")
    assert [match.text for match in complete(shell.workspace, "trap.b")] == ["boom"]
    assert complete(shell.workspace, "trap.boom.") == []


def test_fuzzy_order():
    names = ["l/o/s/s", "total_loss", "tower/loss", "loss_1", "gain"]
    assert fuzzy("LOSS", names) == ["loss_1", "tower/loss", "total_loss", "l/o/s/s"]
    assert fuzzy("]^\\", names) == []
