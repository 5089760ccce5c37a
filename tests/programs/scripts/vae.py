"""A variational autoencoder as a class, with TensorFlow's own noise and initializers."""

import os

import numpy as np
import tensorflow as tf
from tensorflow.contrib import layers

np.random.seed(4)
tf.set_random_seed(int(os.environ["GRAPH_SEED"]))
patterns = np.random.rand(4, 16) > 0.5
data = patterns[np.random.randint(4, size=256)] ^ (np.random.rand(256, 16) < 0.03)


class Autoencoder:
    def __init__(self, width, latent):
        self.x = tf.placeholder(tf.float32, [None, width])
        hidden = layers.fully_connected(self.x, 24, activation_fn=tf.nn.softplus)
        mean, log_var = tf.split(layers.linear(hidden, 2 * latent), 2, axis=1)
        noise = tf.random_normal(tf.stack([tf.shape(self.x)[0], latent]), 0, 1, dtype=tf.float32)
        self.z = mean + tf.exp(log_var / 2) * noise
        logits = layers.linear(layers.fully_connected(self.z, 24, tf.nn.tanh), width)
        pixels = tf.distributions.Bernoulli(logits=logits)
        self.picture = pixels.mean()
        self.error = -tf.reduce_mean(tf.reduce_sum(pixels.log_prob(self.x), 1))
        self.kl = tf.reduce_mean(-0.5 * tf.reduce_sum(1 + log_var - mean**2 - tf.exp(log_var), 1))
        self.step = tf.train.AdamOptimizer(0.02).minimize(self.error + self.kl)
        self.sess = tf.Session()
        self.sess.run(tf.global_variables_initializer())

    def fit(self, batch):
        return self.sess.run((self.step, self.error, self.kl), {self.x: batch})[1:]

    def generate(self, codes):
        return self.sess.run(self.picture, feed_dict={self.z: codes})


model = Autoencoder(16, 2)
history = np.array([model.fit(data) for _ in range(300)])
print(f"first bound {history[0].sum():.5f}")
print("last error {:.5f} divergence {:.5f}".format(*history[-20:].mean(axis=0)))
print(f"generated brightness {model.generate(np.random.randn(500, 2)).mean():.5f}")
