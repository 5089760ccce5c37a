"""A small task for the programs here that import it, so that each shows only its own fault."""

import numpy as np

import engine as tf

data = np.random.RandomState(1).randn(32, 4)
classes = data[:, :3].argmax(1)
tf.set_random_seed(1)
x = tf.placeholder(tf.float32, [None, 4])
y = tf.placeholder(tf.int64, [None])
sgd = tf.train.GradientDescentOptimizer(0.1)


def entropy(logits):
    return tf.losses.sparse_softmax_cross_entropy(y, logits)


def started():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def train(fetches, feeds=(), sess=None):
    sess = sess or started()
    labels = {y: classes} if y.consumers() else {}
    for _ in range(8):
        sess.run(fetches, {x: data, **labels, **dict(feeds)})
    return sess


def fit(logits, feeds=()):
    return train(sgd.minimize(entropy(logits)), feeds)


def verdicts():
    """A GAN's verdicts on real and on generated examples."""
    made = tf.layers.dense(tf.random_normal([32, 2]), 4, name="maker")
    hidden, last = tf.layers.Dense(6, tf.tanh, name="judge_a"), tf.layers.Dense(1, name="judge_b")
    return last(hidden(x)), last(hidden(made))


def wanting(label, verdict):
    return tf.losses.sigmoid_cross_entropy(label * tf.ones_like(verdict), verdict)
