"""Whatever is typed, and whatever a file holds, the shell answers with its own words."""

import io
import random

import numpy as np
import pytest
from PIL import Image
from transcripts import Transcript

ODD_GRAPH = """
empty = tf.zeros([0, 3])
text = tf.constant([['a', '\\x1b'], ['', 'é']])
imaginary = tf.constant([1j, 2, np.nan] * 3)
flags = tf.constant(np.arange(8) > 2)
half = tf.constant([np.inf, 1] * 4, tf.float16)
huge = tf.constant([-(2**63), 2**63 - 1] * 4, tf.int64)
unranked = tf.placeholder(tf.float32, name='unranked')
nothing = tf.no_op()
v = tf.Variable(np.ones((2, 2, 2, 2, 2)), use_resource=True)
queue = tf.FIFOQueue(2, [tf.int32]).queue_ref
sparse = tf.SparseTensor([[0]], [1], [2])
loop = tf.while_loop(lambda i: i < 2, lambda i: i + 1, [0])
"""
NAMES = "empty text imaginary flags half huge unranked nothing v Variable queue sparse while/add *"
LINES = [
    *("node {}", "nodes {} --tree", "inputs {}", "consumers {}", "source {}", "path {} loop"),
    *("show {}", "show {} --hist", "show {} --image", "show {}[0]", "run {}", "init {}"),
    *("save {} out.npy", "save {} out.csv", "save {} out.png", "save {} out.npz"),
    *("feed {} = random", "feed {} = zeros", "feed", "summary", "placeholders --for {}", "unfeed"),
    *("export out.pb --outputs {}", "export out.pb --inputs {} --outputs loop", "diff out.pb"),
]


def assert_answers(shell, line):
    """A failure may name TensorFlow's errors, but none of the shell's own code."""
    shown = shell.dialogue(line)
    slips = ("TypeError", "IndexError", "KeyError", "AttributeError", "ValueError", "Warning")
    assert not any(slip in shown for slip in slips), shown
    assert "warning: invalid" not in shown and "warning: overflow" not in shown, shown
    assert all(each.isprintable() for each in shown.splitlines()), shown


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("name", NAMES.split())
def test_every_command_on_odd_tensors(tmp_path, monkeypatch, name, as_json):
    monkeypatch.chdir(tmp_path)
    shell = Transcript(ODD_GRAPH + "init", width=40)
    shell.workspace.output.json = as_json
    for line in LINES:
        assert_answers(shell, line.format(name))


def sample_file(suffix):
    buffer, rows = io.BytesIO(), np.arange(12, dtype=np.uint8).reshape(4, 3)
    if suffix == ".png":
        Image.fromarray(rows).save(buffer, "PNG")
    elif suffix in (".npy", ".npz"):
        (np.save if suffix == ".npy" else np.savez_compressed)(buffer, rows)
    else:
        buffer.write(b'a;b;c\n1,5;"2";3\n4;5;6\n')
    return buffer.getvalue()


@pytest.mark.parametrize("suffix", [".png", ".npy", ".npz", ".csv"])
def test_damaged_data_files_are_read_or_refused(tmp_path, suffix):
    shell, generator = Transcript("x = tf.placeholder(tf.float32)"), random.Random(0)
    file = tmp_path / f"data{suffix}"
    for _ in range(150):
        data = bytearray(sample_file(suffix))
        data[generator.randrange(len(data))] = generator.randrange(256)
        file.write_bytes(data[: generator.choice([len(data), generator.randrange(len(data))])])
        shown = shell.dialogue(f"feed x = {file}").splitlines()
        assert any(line.startswith(("x  f32[", "error: Cannot feed `")) for line in shown), shown
