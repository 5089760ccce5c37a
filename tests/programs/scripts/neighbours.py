"""Nearest neighbours by voting, and k-means by assignment, with no optimizer."""

import numpy as np
import tensorflow as tf

rng = np.random.RandomState(1)
classes = rng.randint(3, size=120)
points = (rng.randn(3, 4)[classes] * 1.5 + rng.randn(120, 4)).astype("float32")

known = tf.placeholder(tf.float32, [None, 4])
query = tf.placeholder(tf.float32, [4])
distance = tf.reduce_sum(tf.abs(tf.add(known, tf.negative(query))), reduction_indices=1)
nearest = tf.arg_min(distance, 0)
_, five = tf.nn.top_k(-distance, k=5)
voted, _, votes = tf.unique_with_counts(tf.gather(classes[:100], five))
winner = voted[tf.argmax(votes, output_type=tf.int32)]

centres = tf.Variable(tf.slice(points, [0, 0], [3, -1]))
squared = tf.reduce_sum(tf.square(tf.expand_dims(points, 0) - tf.expand_dims(centres, 1)), 2)
cluster = tf.argmin(squared, 0)
totals = tf.unsorted_segment_sum(points, cluster, 3)
move = centres.assign(totals / tf.unsorted_segment_sum(tf.ones_like(points), cluster, 3))

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    answers = [sess.run([nearest, winner], {known: points[:100], query: p}) for p in points[100:]]
    print("nearest", *[index for index, _ in answers])
    print("voted", *[label for _, label in answers])
    for _ in range(4):
        sess.run(move)
        print(f"inertia {tf.reduce_mean(tf.reduce_min(squared, 0)).eval():.5f}")
    print("sizes", np.bincount(cluster.eval()))
