"""Graphs and node names for the tests of pictures."""

import engine as tf

HOSTILE = [
    'a"];b[label="c',
    "<b>&amp;</b></script>",
    "back\\N\\G\\",
    "\x1b[2J\n",
    "{x|y}:z",
    "$data",
]


def dense(x, width=8):
    return tf.nn.relu(tf.matmul(x, tf.Variable(tf.zeros([int(x.shape[1]), width]))))


def residual_network(blocks, scoped=True):
    x = dense(tf.placeholder(tf.float32, [None, 3], name="image"))
    for number in range(blocks):
        with tf.name_scope(f"block{number}" if scoped else None):
            x = x + dense(dense(x, 4))
    return tf.identity(dense(x, 2), name="scores")
