"""The resized placeholder: "You must feed a value", although you did."""

import numpy as np

import engine as tf

rng = np.random.RandomState(3)
n_input, m_input = 6, 9

x = tf.placeholder("float", [None, n_input])
y = tf.placeholder("float", [None, 2])
W = tf.Variable(tf.zeros([n_input, 2]))
cost = tf.reduce_mean(tf.square(tf.matmul(x, W) - y))
optimizer = tf.train.GradientDescentOptimizer(0.05).minimize(cost)

sess = tf.Session()
sess.run(tf.global_variables_initializer())
batch_x, batch_y = rng.rand(16, n_input), rng.rand(16, 2)
for _ in range(10):
    sess.run(optimizer, feed_dict={x: batch_x, y: batch_y})
print(f"cost {sess.run(cost, feed_dict={x: batch_x, y: batch_y}):.2f}")

# Now the data has more columns, so `x` is made wider, and training goes on.
x = tf.placeholder("float", [None, m_input])
batch_x = rng.rand(16, m_input)
# > sess.run(optimizer, feed_dict={x: batch_x, y: batch_y})

# The old placeholder is still in the graph, although no name holds it.
# > placeholders
