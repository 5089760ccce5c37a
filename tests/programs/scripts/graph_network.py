"""Graph convolution, then graph attention, on sparse features with a mask for the known labels."""

import numpy as np
import tensorflow as tf

flags = tf.app.flags
flags.DEFINE_float("weight_decay", 5e-3, "L2 penalty on the first layer")
FLAGS = flags.FLAGS

np.random.seed(9)
NODES = 30
groups = np.arange(NODES) % 3
linked = np.random.rand(NODES, NODES) < np.where(groups[:, None] == groups, 0.3, 0.03)
linked = linked | linked.T | np.eye(NODES, dtype=bool)
degrees = linked.sum(1)


def to_tuple(matrix):
    return np.argwhere(matrix), matrix[matrix != 0], matrix.shape


def glorot(*shape):
    limit = np.sqrt(6 / sum(shape))
    return tf.Variable(np.random.uniform(-limit, limit, shape).astype(np.float32))


inputs = {
    "support": tf.sparse_placeholder(tf.float32),
    "features": tf.sparse_placeholder(tf.float32, shape=tf.constant([NODES, 10], dtype=tf.int64)),
    "kept": tf.placeholder(tf.bool),
    "mask": tf.placeholder(tf.int32),
}
support = inputs["support"]
first = glorot(10, 8)
features = tf.sparse_retain(inputs["features"], inputs["kept"]) * (1 / 0.8)
hidden = tf.sparse_tensor_dense_matmul(features, first)
hidden = tf.nn.relu(tf.sparse_tensor_dense_matmul(support, hidden)) @ glorot(8, 3)
scores = tf.sparse_add(support * (hidden @ glorot(3, 1)), support * tf.transpose(hidden[:, :1]))
scores = tf.SparseTensor(scores.indices, tf.nn.leaky_relu(scores.values), scores.dense_shape)
logits = tf.sparse_tensor_dense_matmul(tf.sparse_softmax(scores), hidden)

mask = tf.cast(inputs["mask"], dtype=tf.float32)
mask /= tf.reduce_mean(mask)
losses = tf.nn.softmax_cross_entropy_with_logits(logits=logits, labels=np.eye(3)[groups])
loss = tf.reduce_mean(losses * mask) + FLAGS.weight_decay * tf.nn.l2_loss(first)
train = tf.train.AdamOptimizer(learning_rate=0.03).minimize(loss)

words = to_tuple(1.0 * (np.random.rand(NODES, 10) < 0.3))
feed = {support: to_tuple(linked / np.sqrt(np.outer(degrees, degrees))), inputs["features"]: words}
sess = tf.Session()
sess.run(tf.global_variables_initializer())
for epoch in range(10):
    feed[inputs["kept"]] = np.random.rand(len(words[1])) < 0.8
    _, known = sess.run([train, loss], {**feed, inputs["mask"]: np.arange(NODES) < 15})
    unknown = sess.run(loss, {**feed, inputs["mask"]: np.arange(NODES) >= 15})
    print(f"epoch {epoch} train {known:.5f} held out {unknown:.5f}")
