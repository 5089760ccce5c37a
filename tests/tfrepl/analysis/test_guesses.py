"""What the shell works out about a model that does not say: sizes, outputs, what to export."""

from pathlib import Path

import pytest
from transcripts import Transcript

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_open_sizes_are_those_that_the_layers_accept():
    shell = Transcript("x = tf.placeholder(tf.float32, [None, None, None, 3])")
    shell("pooled = tf.nn.avg_pool(x, 32, 32, 'VALID')")
    shell("y = tf.reshape(pooled, [tf.shape(x)[0], -1]) @ tf.ones([7 * 7 * 3, 2])")
    shell("feed x = random\nrun x")
    assert shell["_"].shape == (1, 224, 224, 3)
    assert shell["pooled"].shape.as_list() == [None, None, None, 3]


def test_the_batch_is_that_of_a_fixed_state():
    shell = Transcript("x = tf.placeholder(tf.float32, [None, 4, 2])")
    shell("cell = tf.nn.rnn_cell.GRUCell(3)")
    shell("y, last = tf.nn.dynamic_rnn(cell, x, initial_state=tf.zeros([50, 3]))")
    shell("init\nfeed x = random\nrun y")
    assert shell["_"].shape == (50, 4, 3)


def test_a_frozen_model_keeps_its_vocabulary():
    Path("words.txt").write_text("a\nb\n")
    shell = Transcript("x = tf.placeholder(tf.string, [None], name='x')")
    shell("y = tf.identity(tf.contrib.lookup.index_table_from_file('words.txt').lookup(x), 'y')")
    shell("sess.run(tf.tables_initializer())")
    assert "init_all_tables" in shell("export frozen.pb --freeze --outputs y")
    shell("load frozen.pb\nfeed x = ['b', 'c']\nrun y")
    assert shell["_"].tolist() == [1, -1]


def test_a_training_op_that_returns_the_loss_is_no_output():
    shell = Transcript("x = tf.placeholder(tf.float32, [None, 2])")
    shell("training = tf.placeholder_with_default(False, [])")
    shell("loss = tf.reduce_sum(tf.contrib.layers.batch_norm(x, is_training=training, fused=True))")
    shell("step = tf.contrib.slim.learning.create_train_op(loss, tf.train.AdamOptimizer())")
    facts = shell.json("summary")
    assert facts["training_ops"] == [shell["step"].op.name]
    assert [each["label"] for each in facts["outputs"]] == ["loss"]


def test_what_a_loop_or_a_metric_leaves_over_is_no_output():
    shell = Transcript("x = tf.placeholder(tf.float32, [None, 4, 2])")
    shell("steps, last = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), x, [4], dtype=tf.float32)")
    shell("y = tf.nn.softmax(steps)\n_ = tf.metrics.mean(steps)")
    assert [each["label"] for each in shell.json("summary")["outputs"]] == ["y"]
