"""What the recorded comparisons cannot show of RNNs: random masks, gradients and spellings."""

import importlib

import numpy as np
import pytest
from helpers import check_gradients

import engine as tf

rnn = tf.contrib.rnn


class Echo(rnn.RNNCell):
    """Outputs its input, and keeps a state of ones."""

    output_size = 50
    state_size = rnn.LSTMStateTuple(50, 50)

    def call(self, inputs, state):
        return inputs, rnn.LSTMStateTuple(tf.ones_like(inputs), tf.ones_like(inputs))


def dropped(**options):
    cell = rnn.DropoutWrapper(Echo(), seed=1, **options)
    with tf.Session() as session:
        return session.run(tf.nn.dynamic_rnn(cell, tf.ones([1, 2, 50]), dtype=tf.float32))


def test_dropout_draws_a_new_mask_at_each_step():
    (outputs,), state = dropped(input_keep_prob=0.5, output_keep_prob=0.5)
    assert set(outputs.flat) == {0, 4}
    assert (outputs[0] != outputs[1]).any()
    assert state.h.all()


def test_variational_dropout_keeps_its_mask():
    (outputs,), _ = dropped(output_keep_prob=0.5, variational_recurrent=True, dtype=tf.float32)
    assert set(outputs.flat) == {0, 2}
    assert (outputs[0] == outputs[1]).all()


def test_state_dropout_spares_the_memory():
    _, state = dropped(state_keep_prob=0.5)
    assert (set(state.c.flat), set(state.h.flat)) == ({1}, {0, 2})


def test_gradients_reach_the_inputs_and_the_first_state():
    def run(inputs, state):
        return tf.nn.dynamic_rnn(rnn.GRUCell(2), inputs, [2, 0], state)

    rng = np.random.RandomState(0)
    check_gradients(run, rng.randn(2, 3, 2), rng.randn(2, 2))


def test_scheduled_sampling_feeds_its_own_samples():
    table = tf.eye(50) * 100
    helper = tf.contrib.seq2seq.ScheduledEmbeddingTrainingHelper(
        tf.gather(table, [[7, 8, 9]]), [3], table, 1.0
    )
    decoder = tf.contrib.seq2seq.BasicDecoder(Echo(), helper, Echo().zero_state(1, tf.float32))
    with tf.Session() as session:
        outputs, _, _ = session.run(tf.contrib.seq2seq.dynamic_decode(decoder))
    assert outputs.sample_id.tolist() == [[7, 7, 7]]


def test_buckets_may_share_one_cell_object():
    cell, ids = rnn.GRUCell(2), [tf.constant([0])] * 2

    def model(source, target):
        return tf.nn.seq2seq.embedding_rnn_seq2seq(source, target, cell, 3, 3, 4)

    weights = [tf.ones([1])] * 2
    _, losses = tf.nn.seq2seq.model_with_buckets(ids, ids, ids, weights, [(1, 1), (2, 2)], model)
    # The second bucket's encoder must use the encoder's weights, not those that `cell` now has.
    assert None not in tf.gradients(losses[1], tf.trainable_variables())


@pytest.mark.parametrize(
    ("module", "name", "same"),
    [
        ("python.ops.rnn", "rnn", "static_rnn"),
        ("python.ops.rnn_cell", "GRUCell", "GRUCell"),
        ("nn", "bidirectional_rnn", "static_bidirectional_rnn"),
    ],
)
def test_older_spellings(module, name, same):
    assert getattr(importlib.import_module(f"engine.{module}"), name) is getattr(rnn, same)


@pytest.mark.parametrize(
    "loss",
    [
        lambda labels, logits: logits - labels,
        lambda inputs, labels: inputs - labels,
        lambda labels, inputs: inputs - labels,
    ],
)
def test_a_loss_function_of_any_age(loss):
    total = tf.nn.seq2seq.sequence_loss_by_example([5.0], [2.0], [tf.ones([])], False, loss)
    with tf.Session() as session:
        assert session.run(total) == 3
