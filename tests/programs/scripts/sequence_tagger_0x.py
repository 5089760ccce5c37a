"""An unrolled GRU over rows of numbers, with the names and argument orders of TensorFlow 0.x."""

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import rnn, rnn_cell

np.random.seed(12)
rows = np.random.randn(16, 4, 3)
answers = np.eye(2)[(rows.sum((1, 2)) > 0).astype(int)]

x = tf.placeholder("float", [None, 4, 3])
y = tf.placeholder("float", [None, 2])
steps = tf.split(0, 4, tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 3]))
outputs, _ = rnn.rnn(rnn_cell.GRUCell(5), steps, dtype=tf.float32)
stacked = tf.transpose(tf.pack(outputs), [1, 0, 2])
products = tf.unpack(tf.batch_matmul(stacked, stacked, adj_y=True), axis=1)
features = tf.concat(1, [outputs[-1], tf.neg(products[0])])
features = tf.select(features > 0, features, tf.mul(features, 0.1))
logits = tf.matmul(features, tf.Variable(tf.zeros([9, 2])))
cost = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(logits, y))
cost += tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits, y))
error = tf.reduce_mean(tf.abs(tf.sub(tf.nn.softmax(logits), y)))
train = tf.train.AdamOptimizer(0.05).minimize(cost)
tf.scalar_summary("cost", cost)
tf.histogram_summary("logits", logits)
merged = tf.merge_all_summaries()

with tf.Session() as sess:
    writer = tf.train.SummaryWriter("logs", graph_def=sess.graph_def)
    sess.run(tf.initialize_all_variables())
    for v in tf.trainable_variables():
        sess.run(v.assign(np.random.uniform(-0.5, 0.5, v.get_shape().as_list())))
    for step in range(8):
        _, summary, *scores = sess.run([train, merged, cost, error], {x: rows, y: answers})
        writer.add_summary(summary, step)
        print("cost {:.5f} error {:.5f}".format(*scores))
    print([value.tag for value in tf.Summary.FromString(summary).value])
    writer.close()
