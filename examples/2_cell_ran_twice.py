"""The cell that ran twice: a placeholder that you did feed is reported as missing."""

import numpy as np

import engine as tf

pixels = np.random.RandomState(2).rand(64, 20)


def autoencoder():
    x = tf.placeholder(tf.float32, [None, 20])
    keep_prob = tf.placeholder(tf.float32)
    code = tf.nn.dropout(tf.layers.dense(x, 6, tf.nn.softsign), keep_prob)
    loss = tf.reduce_mean(tf.square(tf.layers.dense(code, 20) - x))
    tf.summary.scalar("loss", loss)
    return x, keep_prob, tf.train.AdamOptimizer(0.01).minimize(loss)


# In a notebook, running a cell again builds the model again, in the same graph.
x, keep_prob, train = autoencoder()
x, keep_prob, train = autoencoder()
sess = tf.Session()
sess.run(tf.global_variables_initializer())
# > sess.run(tf.merge_all_summaries(), {x: pixels, keep_prob: 1.0})

# With one graph for each build it runs. But now the merge is made anew in every pass.
tf.reset_default_graph()
x, keep_prob, train = autoencoder()
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for _ in range(20):
    sess.run(train, {x: pixels, keep_prob: 0.5})
    record = sess.run(tf.merge_all_summaries(), {x: pixels, keep_prob: 1.0})
print(f"loss {tf.Summary.FromString(record).value[0].simple_value:.1f}")
