"""An unrolled GRU over rows of numbers: the 1.15 translation of sequence_tagger_0x.py."""

import numpy as np
import tensorflow as tf

np.random.seed(12)
rows = np.random.randn(16, 4, 3)
answers = np.eye(2)[(rows.sum((1, 2)) > 0).astype(int)]

x = tf.placeholder("float", [None, 4, 3])
y = tf.placeholder("float", [None, 2])
steps = tf.split(tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 3]), 4, 0)
outputs, _ = tf.nn.static_rnn(tf.nn.rnn_cell.GRUCell(5), steps, dtype=tf.float32)
stacked = tf.transpose(tf.stack(outputs), [1, 0, 2])
products = tf.unstack(tf.matmul(stacked, stacked, adjoint_b=True), axis=1)
features = tf.concat([outputs[-1], tf.negative(products[0])], 1)
features = tf.where(features > 0, features, tf.multiply(features, 0.1))
logits = tf.matmul(features, tf.Variable(tf.zeros([9, 2])))
cost = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(logits=logits, labels=y))
cost += tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=y))
error = tf.reduce_mean(tf.abs(tf.subtract(tf.nn.softmax(logits), y)))
train = tf.train.AdamOptimizer(0.05).minimize(cost)
tf.summary.scalar("cost", cost)
tf.summary.histogram("logits", logits)
merged = tf.summary.merge_all()

with tf.Session() as sess:
    writer = tf.summary.FileWriter("logs", graph_def=sess.graph_def)
    sess.run(tf.global_variables_initializer())
    for v in tf.trainable_variables():
        sess.run(v.assign(np.random.uniform(-0.5, 0.5, v.get_shape().as_list())))
    for step in range(8):
        _, summary, *scores = sess.run([train, merged, cost, error], {x: rows, y: answers})
        writer.add_summary(summary, step)
        print("cost {:.5f} error {:.5f}".format(*scores))
    print([value.tag for value in tf.Summary.FromString(summary).value])
    writer.close()
