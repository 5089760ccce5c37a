"""Own code in a YOLO loss: step through your function, and see if its gradient survives."""

import numpy as np

import engine as tf

# Each box is (centre x, centre y, root of width, root of height).
truth = tf.constant([0.5, 0.5, 0.6, 0.6])
boxes = tf.Variable([[0.4, 0.55, 0.5, 0.7], [0.7, 0.3, 0.65, 0.5], [0.45, 0.6, 0.4, 0.55]])


def corners(box):
    size = tf.pow(box[2:4], 2)
    return box[0:2] - size / 2, box[0:2] + size / 2


def overlap(box):
    (low, high), (true_low, true_high) = corners(box), corners(truth)
    side = tf.maximum(tf.minimum(high, true_high) - tf.maximum(low, true_low), 0.0)
    return tf.multiply(side[0], side[1], name="area")


areas = tf.map_fn(overlap, boxes)
loss = tf.reduce_sum(1.0 - areas)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
print("areas", sess.run(areas).round(3))

# `map_fn` is a loop in the graph, so the debugger can go through it box by box.
# > debug loss
# > until map/while/area
# > until map/while/area
# > back map/while/area
# > continue
# > gradcheck loss boxes


# The same in NumPy gives the same numbers, but no gradient passes through a `py_func`.
def overlaps_in_numpy(boxes, truth):
    size, true_size = boxes[:, 2:] ** 2, truth[2:] ** 2
    low = np.maximum(boxes[:, :2] - size / 2, truth[:2] - true_size / 2)
    high = np.minimum(boxes[:, :2] + size / 2, truth[:2] + true_size / 2)
    return np.maximum(high - low, 0).prod(axis=1)


numpy_areas = tf.py_func(overlaps_in_numpy, [boxes, truth], tf.float32)
numpy_loss = tf.reduce_sum(1.0 - numpy_areas)
print("areas", sess.run(numpy_areas).round(3))
# > gradcheck numpy_loss boxes
