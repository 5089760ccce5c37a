"""Skip-gram embeddings with NCE. Words of one topic must end up nearer than those of two."""

import math
import os

import numpy as np
import tensorflow as tf

WORDS, TOPICS, SIZE, BATCH = 40, 4, 8, 64
np.random.seed(6)

graph = tf.Graph()
with graph.as_default():
    tf.set_random_seed(int(os.environ["GRAPH_SEED"]))
    centre = tf.placeholder(tf.int32, shape=[BATCH])
    context = tf.placeholder(tf.int32, shape=[BATCH, 1])
    embeddings = tf.Variable(tf.random_uniform([WORDS, SIZE], -1.0, 1.0))
    loss = tf.reduce_mean(
        tf.nn.nce_loss(
            weights=tf.Variable(tf.truncated_normal([WORDS, SIZE], stddev=1 / math.sqrt(SIZE))),
            biases=tf.Variable(tf.zeros([WORDS])),
            labels=context,
            inputs=tf.nn.embedding_lookup(embeddings, centre),
            num_sampled=8,
            num_classes=WORDS,
        )
    )
    optimizer = tf.train.AdagradOptimizer(1.0).minimize(loss)
    unit = embeddings / tf.sqrt(tf.reduce_sum(tf.square(embeddings), 1, keep_dims=True))
    similarity = tf.matmul(unit, unit, transpose_b=True)
    init = tf.global_variables_initializer()

with tf.Session(graph=graph) as session:
    init.run()
    losses = []
    for _ in range(600):
        words = np.random.randint(WORDS, size=BATCH)
        near = words % TOPICS + TOPICS * np.random.randint(WORDS // TOPICS, size=BATCH)
        losses.append(session.run([optimizer, loss], {centre: words, context: near[:, None]})[1])
    cosines = similarity.eval()

topic = np.arange(WORDS) % TOPICS
same = topic[:, None] == topic
print(f"loss first {np.mean(losses[:20]):.5f} last {np.mean(losses[-200:]):.5f}")
print(f"within topics less across {cosines[same].mean() - cosines[~same].mean():.5f}")
