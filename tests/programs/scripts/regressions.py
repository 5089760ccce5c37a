"""A line fitted one point at a time, then ridge and logistic regression, as in a first lesson."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import ops

np.random.seed(0)
hours = np.linspace(1, 9, 15)
marks = 0.7 * hours + 1.5 + np.random.randn(15) * 0.2

X = tf.placeholder("float")
Y = tf.placeholder("float")
W = tf.Variable(np.random.randn(), name="weight")
b = tf.Variable(np.random.randn(), name="bias")
cost = tf.reduce_sum(tf.pow(tf.add(tf.multiply(X, W), b) - Y, 2)) / (2 * len(hours))
step = tf.train.GradientDescentOptimizer(0.05).minimize(cost)
print(W, cost, cost.get_shape())

with tf.Session() as sess:
    tf.global_variables_initializer().run()
    for epoch in range(30):
        for x, y in zip(hours, marks):
            sess.run(step, feed_dict={X: x, Y: y})
        if epoch % 10 == 9:
            loss = cost.eval({X: hours, Y: marks})
            print(f"epoch {epoch} cost {loss:.5f} W {W.eval():.5f} b {b.eval():.5f}")

    design = tf.constant(np.column_stack([hours, np.ones(15)]))
    gram = tf.matmul(tf.transpose(design), design) + 0.1 * np.eye(2)
    ridge = tf.matrix_inverse(gram) @ tf.matmul(design, marks[:, None], transpose_a=True)
    print("ridge {:.5f} {:.5f}".format(*sess.run(ridge).ravel()))

ops.reset_default_graph()
sess = tf.InteractiveSession()
points = np.random.randn(200, 3)
labels = (points.dot([2, -1, 0.5]) + np.random.randn(200) > 0).reshape(-1, 1)

x_data = tf.placeholder(shape=[None, 3], dtype=tf.float32)
y_target = tf.placeholder(shape=[None, 1], dtype=tf.float32)
A = tf.Variable(tf.zeros([3, 1]))
logits = tf.matmul(x_data, A) + tf.Variable([0.0])
loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=y_target))
accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.round(tf.sigmoid(logits)), y_target)))
step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss)
sess.run(tf.global_variables_initializer())
for _ in range(50):
    rows = np.random.choice(200, size=20)
    step.run({x_data: points[rows], y_target: labels[rows]})
scores = sess.run([loss, accuracy], {x_data: points, y_target: labels})
print("logistic loss {:.5f} accuracy {:.5f}".format(*scores))
sess.close()
