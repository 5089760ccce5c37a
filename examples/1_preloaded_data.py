"""Preloaded data: must the model be copied to try it on the validation set?"""

import numpy as np

import engine as tf

rng = np.random.RandomState(1)
table = rng.randn(200, 8).astype(np.float32)
classes = (table[:, 0] + table[:, 1] > 0).astype(np.int64)
valid_images, valid_labels = table[160:], classes[160:]

# The training set sits in the graph as constants, and a queue deals it out in batches.
rows = tf.train.slice_input_producer([table[:160], classes[:160]], seed=1)
images, labels = tf.train.batch(rows, batch_size=20, allow_smaller_final_batch=True)


def layer(inputs, units, name):
    with tf.variable_scope(name):
        shape = [inputs.shape[1], units]
        start = tf.glorot_uniform_initializer(seed=1)
        weights = tf.get_variable("weights", shape, initializer=start)
        tf.add_to_collection("weights", weights)
        return tf.matmul(inputs, weights)


def tower(inputs, reuse=None):
    with tf.variable_scope("mlp", reuse=reuse):
        return layer(tf.nn.relu(layer(inputs, 16, "hidden")), 2, "out")


logits = tower(images)
decay = 1e-3 * tf.add_n([tf.nn.l2_loss(w) for w in tf.get_collection("weights")])
loss = tf.losses.sparse_softmax_cross_entropy(labels, logits) + decay
accuracy = tf.reduce_mean(tf.to_float(tf.equal(tf.argmax(logits, 1), labels)))
train = tf.train.AdamOptimizer(0.05).minimize(loss)

sess = tf.Session()
sess.run(tf.global_variables_initializer())
threads = tf.train.start_queue_runners(sess)
for _ in range(80):
    sess.run([train, loss])
# > plot loss

# The usual answer is a second tower that shares the weights. `check` knows of others.
valid_logits = tower(tf.constant(valid_images), reuse=True)
# > check

# No copy is needed: any tensor can be fed, so the same tower runs on other data.
# > feed images = valid_images
# > feed labels = valid_labels
# > run accuracy

# In a script, that is:
score = sess.run(accuracy, {images: valid_images, labels: valid_labels})
print(f"validation accuracy {score:.2f}")
