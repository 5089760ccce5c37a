"""Names and strings from a model stay text, whichever command shows or writes them."""

import csv
import re
from pathlib import Path

import pytest
from transcripts import Transcript

import engine as tf

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ODD = '\x1b]0;title\x07\x9b2J\u202e"><script>alert(1)</script>'
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def shell():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [2], name="x")
        tf.identity(tf.log(x - 5, name="odd"), name="y")
        tf.constant(ODD, name="text")
    proto = graph.as_graph_def()
    for node in proto.node:
        node.name = node.name.replace("odd", ODD)
        node.input[:] = [name.replace("odd", ODD) for name in node.input]
    proto.node.add(name="unknown", op=ODD, input=["x"], device=ODD).attr[ODD].s = ODD.encode()
    Path("odd.pb").write_bytes(proto.SerializeToString())
    return Transcript("load odd.pb\nfeed x = ones")


def test_in_the_terminal(shell):
    lines = ["summary", "nodes", "node unknown", "node y", "run text y", "why y", "path x y"]
    for line in [*lines, "graph", "sess.graph.get_operations()"]:
        assert not CONTROL.search(shell(line)), line
    assert not CONTROL.search(shell.failure("run unknown"))


def test_in_a_dot_file(shell):
    shell("graph -o odd.dot")
    text = Path("odd.dot").read_text("utf-8")
    assert "title" in text
    assert not CONTROL.search(text)
    assert "<script>" not in text


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_of_a_saved_table_is_a_formula(separator):
    Transcript("texts = tf.constant(['=1', ' =1', 'a;=1', 'a\\r=1'])\nsave texts t.csv")
    with open("t.csv", newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    assert rows == [["'=1"], ["' =1"], ["a;=1"], ["a\r=1"]]
