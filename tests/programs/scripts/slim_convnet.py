"""A slim convnet with batch norm and weight decay, saved, then restored into a fresh graph."""

import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim

np.random.seed(2)
labels = np.random.randint(3, size=32)
images = np.random.randn(3, 8, 8, 2)[labels] + np.random.randn(32, 8, 8, 2)


def from_numpy(shape, dtype=None, partition_info=None):
    return np.random.normal(0, 0.2, shape).astype(np.float32)


def network(inputs, is_training):
    with slim.arg_scope(
        [slim.conv2d, slim.fully_connected],
        weights_initializer=from_numpy,
        weights_regularizer=slim.l2_regularizer(0.01),
        normalizer_fn=slim.batch_norm,
        normalizer_params={"is_training": is_training, "decay": 0.5, "scale": True},
    ):
        net = slim.repeat(inputs, 2, slim.conv2d, 4, [3, 3], scope="block")
        net = slim.max_pool2d(net, [2, 2])
        net += slim.conv2d(net, 4, 1, activation_fn=None, scope="residual")
        net = slim.fully_connected(slim.flatten(net), 8)
        return slim.fully_connected(net, 3, activation_fn=None, normalizer_fn=None, scope="logits")


with tf.Graph().as_default(), tf.Session() as sess:
    x = tf.placeholder(tf.float32, [None, 8, 8, 2])
    training = tf.placeholder_with_default(False, [])
    tf.losses.softmax_cross_entropy(slim.one_hot_encoding(labels, 3), network(x, training))
    rate = tf.train.exponential_decay(0.05, tf.train.get_or_create_global_step(), 4, 0.5, True)
    optimizer = tf.train.MomentumOptimizer(rate, 0.9)
    train_op = slim.learning.create_train_op(tf.losses.get_total_loss(), optimizer)
    print(*[variable.op.name for variable in slim.get_model_variables()], sep="\n")
    sess.run(tf.global_variables_initializer())
    for _ in range(8):
        print(f"loss {sess.run(train_op, {x: images, training: True}):.5f}")
    print(tf.train.Saver().save(sess, "./model.ckpt", tf.train.get_global_step()))

with tf.Graph().as_default(), tf.Session() as sess:
    logits = network(tf.to_float(images), False)
    _, accuracy = tf.metrics.accuracy(labels, tf.argmax(logits, 1))
    restore = slim.assign_from_checkpoint_fn(
        tf.train.latest_checkpoint("."), slim.get_variables_to_restore()
    )
    restore(sess)
    sess.run(tf.local_variables_initializer())
    print(f"accuracy {accuracy.eval():.5f} first logit {logits[0, 0].eval():.5f}")
