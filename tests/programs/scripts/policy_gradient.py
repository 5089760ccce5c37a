"""REINFORCE in a corridor, with gradients buffered in NumPy and a slowly following baseline."""

import numpy as np
import tensorflow as tf

np.random.seed(8)
CELLS = 6


def layer(name, inputs, units, activation=None):
    initial = np.random.normal(0, 0.3, (int(inputs.shape[1]), units))
    initializer = tf.constant_initializer(initial)
    return tf.layers.dense(inputs, units, activation, kernel_initializer=initializer, name=name)


cells = tf.placeholder(tf.int32, [None])
actions = tf.placeholder(tf.int32, [None])
returns = tf.placeholder(tf.float32, [None])
observed = tf.one_hot(cells, CELLS)
with tf.variable_scope("actor"):
    policy = layer("out", layer("hidden", observed, 8, tf.nn.tanh), 2, tf.nn.softmax)
with tf.variable_scope("critic"):
    value = tf.squeeze(layer("value", observed, 1), axis=1)
with tf.variable_scope("target"):
    baseline = tf.squeeze(layer("value", observed, 1), axis=1)

chosen = tf.gather_nd(policy, tf.stack([tf.range(tf.shape(actions)[0]), actions], axis=1))
actor_loss = -tf.reduce_mean(tf.log(chosen) * tf.stop_gradient(returns - baseline))
actor_vars = tf.trainable_variables("actor")
gradients = tf.gradients(actor_loss, actor_vars)
holders = [tf.placeholder(tf.float32, name=f"{at}_holder") for at in range(len(actor_vars))]
improve = tf.train.AdamOptimizer(0.03).apply_gradients(zip(holders, actor_vars))
fit = tf.train.GradientDescentOptimizer(0.5).minimize(tf.losses.huber_loss(returns, value))
pairs = zip(tf.global_variables("target"), tf.trainable_variables("critic"))
follow = [tf.assign(slow, 0.7 * slow + 0.3 * fast) for slow, fast in pairs]


def episode(sess):
    cell, visited, taken = 2, [], []
    while 0 < cell < CELLS - 1 and len(taken) < 12:
        visited.append(cell)
        taken.append(int(np.random.rand() < sess.run(policy, {cells: [cell]})[0, 1]))
        cell += 2 * taken[-1] - 1
    rewards = (cell == CELLS - 1) * 0.9 ** np.arange(len(taken))[::-1]
    return {cells: visited, actions: taken, returns: rewards}


sess = tf.Session()
sess.run(tf.global_variables_initializer())
for _ in range(10):
    buffer = sess.run(actor_vars)
    for total in buffer:
        total *= 0
    for _ in range(5):
        feed = episode(sess)
        for total, gradient in zip(buffer, sess.run(gradients, feed)):
            total += gradient
        sess.run(fit, feed)
    sess.run(improve, feed_dict=dict(zip(holders, buffer)))
    sess.run(follow)
    odds, worth = sess.run([policy, baseline], {cells: [2]})
    print(f"right {odds[0, 1]:.5f} baseline {worth[0]:.5f}")
