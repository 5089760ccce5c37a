"""The tutorial loader feeding a small convnet, on IDX files of made-up digits."""

import gzip
import os
import struct

import numpy as np
import tensorflow as tf
from tensorflow.examples.tutorials.mnist import input_data

np.random.seed(11)
shapes = np.random.randint(128, size=(10, 28, 28))
os.mkdir("MNIST_data")
for part, count in (("train", 120), ("t10k", 40)):
    digits = np.random.randint(10, size=count).astype(np.uint8)
    pictures = (shapes[digits] + np.random.randint(128, size=(count, 28, 28))).astype(np.uint8)
    with gzip.open(f"MNIST_data/{part}-images-idx3-ubyte.gz", "wb") as file:
        file.write(struct.pack(">4I", 2051, count, 28, 28) + pictures.tobytes())
    with gzip.open(f"MNIST_data/{part}-labels-idx1-ubyte.gz", "wb") as file:
        file.write(struct.pack(">2I", 2049, count) + digits.tobytes())

# With no `seed`, TensorFlow's loader seeds NumPy afresh from the system.
mnist = input_data.read_data_sets("MNIST_data/", one_hot=True, validation_size=20, seed=3)
print(mnist.train.num_examples, mnist.validation.images.shape, mnist.test.labels.dtype)


def weight_variable(shape):
    return tf.Variable(np.random.normal(0, 0.1, shape).astype(np.float32))


x = tf.placeholder(tf.float32, [None, 784])
y_ = tf.placeholder(tf.float32, [None, 10])
image = tf.reshape(x, [-1, 28, 28, 1])
conv = tf.nn.conv2d(image, weight_variable([5, 5, 1, 4]), [1, 1, 1, 1], padding="SAME")
h = tf.nn.relu(conv + weight_variable([4]))
h = tf.nn.lrn(tf.nn.avg_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"), 2, alpha=0.01, beta=0.75)
y = tf.nn.softmax(tf.matmul(tf.reshape(h, [-1, 14 * 14 * 4]), weight_variable([784, 10])))
cross_entropy = tf.reduce_mean(-tf.reduce_sum(y_ * tf.log(y), reduction_indices=[1]))
train_step = tf.train.GradientDescentOptimizer(0.05).minimize(cross_entropy)
accuracy = tf.reduce_mean(tf.cast(tf.equal(tf.argmax(y, 1), tf.argmax(y_, 1)), "float"))

sess = tf.InteractiveSession()
tf.global_variables_initializer().run()
for _ in range(12):
    batch = mnist.train.next_batch(30)
    train_step.run(feed_dict={x: batch[0], y_: batch[1]})
    loss = cross_entropy.eval({x: mnist.validation.images, y_: mnist.validation.labels})
    print(f"epoch {mnist.train.epochs_completed} first {batch[1][0].argmax()} loss {loss:.5f}")
print(f"test accuracy {accuracy.eval({x: mnist.test.images, y_: mnist.test.labels}):.5f}")
