"""A convolutional GAN: two optimizers, shared discriminator weights, and a gradient penalty."""

import numpy as np
import tensorflow as tf

np.random.seed(3)
BATCH = 8


def lrelu(x, leak=0.2):
    return tf.maximum(x, leak * x)


def generator(z, training):
    with tf.variable_scope("generator", reuse=tf.AUTO_REUSE):
        h = tf.reshape(tf.layers.dense(z, 2 * 2 * 4, use_bias=False), [-1, 2, 2, 4])
        h = tf.nn.relu(tf.layers.batch_normalization(h, momentum=0.8, training=training))
        return tf.tanh(tf.layers.conv2d_transpose(h, 1, 3, strides=2, padding="same"))


def discriminator(image, reuse=False):
    with tf.variable_scope("discriminator") as scope:
        if reuse:
            scope.reuse_variables()
        w = tf.get_variable("w", [3, 3, image.get_shape()[-1], 4])
        h = lrelu(tf.nn.conv2d(image, w, strides=[1, 2, 2, 1], padding="SAME"))
        return tf.layers.dense(tf.reshape(h, [-1, np.prod(h.shape[1:])]), 1, name="score")


def cross_entropy(logits, like):
    return tf.reduce_mean(
        tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=like(logits))
    )


z = tf.placeholder(tf.float32, [None, 3], name="z")
real = tf.placeholder(tf.float32, [None, 4, 4, 1], name="real")
fake = generator(z, True)
sample = generator(z, False)
real_score, fake_score = discriminator(real), discriminator(fake, reuse=True)
between = 0.3 * real + 0.7 * fake
slope = tf.gradients(discriminator(between, reuse=True), [between])[0]
penalty = tf.reduce_mean((tf.sqrt(tf.reduce_sum(slope**2, axis=[1, 2, 3])) - 1) ** 2)
d_loss = cross_entropy(real_score, tf.ones_like) + cross_entropy(fake_score, tf.zeros_like)
d_loss += penalty
g_loss = cross_entropy(fake_score, tf.ones_like)

d_vars = [v for v in tf.trainable_variables() if v.name.startswith("discriminator")]
g_vars = tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES, scope="generator")
d_step = tf.train.RMSPropOptimizer(0.02).minimize(d_loss, var_list=d_vars)
with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
    g_step = tf.train.AdamOptimizer(0.01, beta1=0.5).minimize(g_loss, var_list=g_vars)
print(*[v.name for v in tf.global_variables()], sep="\n")

config = tf.ConfigProto(allow_soft_placement=True)
config.gpu_options.allow_growth = True
with tf.Session(config=config) as sess:
    sess.run(tf.global_variables_initializer())
    for v in d_vars + g_vars:
        sess.run(v.assign(np.random.normal(0, 0.3, v.shape)))
    for _ in range(10):
        noise = np.random.uniform(-1, 1, [BATCH, 3])
        feed = {z: noise, real: np.random.normal(0.5, 0.1, [BATCH, 4, 4, 1])}
        sess.run(d_step, feed)
        sess.run(g_step, {z: noise})
        print("D {:.5f} G {:.5f}".format(*sess.run([d_loss, g_loss], feed)))
    print(f"mean sample {sample.eval({z: noise}).mean():.5f}")
