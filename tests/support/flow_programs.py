"""Random nestings of conds and loops, written against any module with TensorFlow's API."""

import random

import numpy as np

ARRAYS = [np.array([0.3, -0.7, 0.5]), np.array([0.9, 0.2, -0.4])]


def random_program(tf, seed, x, w):
    """A tensor of three floats that depends on `x` and `w`, which are such tensors too."""
    rng = random.Random(seed)

    def predicate(values, counters):
        if counters and rng.random() < 0.6:
            return tf.equal(rng.choice(counters) % 2, rng.randrange(2))
        return tf.reduce_sum(rng.choice(values)) > rng.uniform(-0.5, 0.5)

    def arithmetic(depth, values, counters):
        other = rng.choice(values)
        return tf.sin(build(depth - 1, values, counters)) * other + 0.5 * values[-1]

    def branch(depth, values, counters):
        def side():
            return build(depth - 1, values, counters) if rng.random() < 0.8 else rng.choice(values)

        return tf.cond(predicate(values, counters), side, side)

    def loop(depth, values, counters):
        trips = rng.choice([*counters, 0, 1, 2, 3, 3])

        def body(i, a, b):
            inner = build(depth - 1, [*values, b, a], [*counters, i])
            return i + 1, inner, rng.choice([a, b, tf.cos(a) * b, rng.choice(values)])

        start = (0, values[-1], rng.choice(values))
        loose = (tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape([None]))
        _, a, b = tf.while_loop(lambda i, *_: i < trips, body, start, shape_invariants=loose)
        return tf.reshape(rng.choice([a, a + b]), [3])

    def scanned(depth, values, counters):
        def step(so_far, row):
            return tf.reshape(build(depth - 1, [*values, row, so_far], counters), [3])

        rows = tf.reshape(tf.stack([values[-1], rng.choice(values)]), [2, 3])
        results = tf.scan(step, rows, tf.reshape(rng.choice(values), [3]))
        return rng.choice([results[0], tf.reduce_sum(results, 0)])

    def build(depth, values, counters):
        if depth == 0:
            return tf.atan(values[-1] * rng.choice(values) + 0.1)
        return rng.choice([arithmetic, branch, branch, loop, loop, scanned])(
            depth, values, counters
        )

    return build(3, [w, x], []) + 0.1 * x * w
