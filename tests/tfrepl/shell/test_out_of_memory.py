"""A tensor too large for memory is an error like any other."""

import pytest
from transcripts import Transcript

MODEL = """
kept = tf.Variable([1.0, 2.0], name="kept")
side = tf.placeholder(tf.int32, [], name="side")
total = tf.reduce_sum(tf.random_uniform([side, side], name="huge")) * 0 + kept
init
feed side = 2**24
"""


@pytest.mark.parametrize("line", ["run total", "show total", "sess.run(total, {side: 2**24})"])
def test_the_error_names_the_op_and_the_shell_goes_on(line):
    shell = Transcript(MODEL)
    assert "huge" in shell.failure(line)
    shell("feed side = 2")
    shell("result = sess.run(total, {side: 2})")
    assert shell["result"].tolist() == [1, 2]
