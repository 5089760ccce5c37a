"""A two-layer character LSTM that carries its state between batches, then writes greedily."""

import numpy as np
import tensorflow as tf
from tensorflow.contrib import legacy_seq2seq, rnn

TEXT = "a graph runs in a session and a session runs a graph " * 8
chars = sorted(set(TEXT))
codes = np.array([chars.index(char) for char in TEXT]).reshape(4, -1)
UNITS, STEPS = 16, 7


class Model:
    def __init__(self, batch, steps):
        self.inputs = tf.placeholder(tf.int32, [batch, steps])
        self.targets = tf.placeholder(tf.int32, [batch, steps])
        cell = rnn.MultiRNNCell([rnn.BasicLSTMCell(UNITS) for _ in range(2)])
        self.initial_state = cell.zero_state(batch, tf.float32)
        with tf.device("/cpu:0"):
            embedding = tf.get_variable("embedding", [len(chars), UNITS])
            embedded = tf.nn.embedding_lookup(embedding, self.inputs)
        outputs, self.final_state = tf.nn.dynamic_rnn(cell, embedded, None, self.initial_state)
        self.logits = tf.nn.xw_plus_b(
            tf.reshape(outputs, [-1, UNITS]),
            tf.get_variable("softmax_w", [UNITS, len(chars)]),
            tf.get_variable("softmax_b", [len(chars)]),
        )
        losses = legacy_seq2seq.sequence_loss_by_example(
            [self.logits], [tf.reshape(self.targets, [-1])], [tf.ones([batch * steps])]
        )
        self.cost = tf.reduce_sum(losses) / batch / steps


with tf.variable_scope("model"):
    trainer = Model(4, STEPS)
with tf.variable_scope("model", reuse=True):
    writer = Model(1, 1)
rate = tf.Variable(0.0, trainable=False)
weights = tf.trainable_variables()
grads, _ = tf.clip_by_global_norm(tf.gradients(trainer.cost, weights), 0.5)
train_op = tf.train.AdamOptimizer(rate).apply_gradients(zip(grads, weights))

np.random.seed(5)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for v in weights:
        print(v.name, v.shape)
        v.load(np.random.uniform(-0.5, 0.5, v.shape.as_list()))
    for epoch in range(4):
        sess.run(tf.assign(rate, 0.02 * 0.9**epoch))
        state = sess.run(trainer.initial_state)
        for at in range(0, codes.shape[1] - STEPS, STEPS):
            window = codes[:, at : at + STEPS + 1]
            feed = {trainer.inputs: window[:, :-1], trainer.targets: window[:, 1:]}
            for layer, (c, h) in enumerate(trainer.initial_state):
                feed[c], feed[h] = state[layer].c, state[layer].h
            cost, state, _ = sess.run([trainer.cost, trainer.final_state, train_op], feed)
        print(f"epoch {epoch} cost {cost:.5f}")

    text, state = "a", sess.run(writer.initial_state)
    for _ in range(30):
        feed = {writer.inputs: [[chars.index(text[-1])]], writer.initial_state: state}
        logits, state = sess.run([writer.logits, writer.final_state], feed)
        text += chars[logits.argmax()]
    print(repr(text))
