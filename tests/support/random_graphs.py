"""Seeded random programs with loops, conds, variables, queues and random ops."""

import random

import numpy as np

import engine as tf


class RandomProgram:
    """Every value is a float32 vector of three. `fetches` reaches all that has an effect."""

    def __init__(self, seed, size=10):
        self._random = random.Random(seed)
        self.graph = tf.Graph()
        self.calls = 0
        with self.graph.as_default():
            x = tf.placeholder(tf.float32, [3], name="x")
            self.feed = {x: np.float32([0.3, -1.2, 2.0]) * (seed % 5 + 1)}
            self.variables = [
                tf.Variable([1.0, 2.0, 3.0], use_resource=False),
                tf.Variable([0.5, 0.0, -1.0], use_resource=True),
            ]
            self.queue = tf.FIFOQueue(10_000, [tf.float32], [[3]])
            self._setup = [
                tf.global_variables_initializer(),
                self.queue.enqueue_many([np.float32(np.arange(12).reshape(4, 3))]),
            ]
            self._size = self.queue.size()
            self._front = self.queue.dequeue_many(4)
            self.fetches = self._block([x, tf.constant([0.1, 0.2, 0.3])], size, depth=0)[2:]

    def session(self):
        session = tf.Session(graph=self.graph)
        session.run(self._setup)
        return session

    def state(self, session):
        """The variables, and the queue's length and contents."""
        return session.run([self.variables, self._size, self._front])

    def _block(self, values, size, depth):
        values = list(values)
        makers = [self._arithmetic] * 4 + [self._assign, self._scatter, self._queued, self._noise]
        makers += [self._python, self._view] + [self._cond, self._loop, self._map] * (depth < 2)
        for _ in range(size):
            a, b = self._random.choice(values[-3:]), self._random.choice(values)
            values.append(self._random.choice(makers)(a, b, depth))
        return values

    def _inner(self, values, depth):
        return self._block(values, self._random.randint(0, 3), depth + 1)[-1]

    def _arithmetic(self, a, b, depth):
        function = self._random.choice([tf.add, tf.subtract, tf.multiply, tf.maximum])
        return self._random.choice([tf.tanh, tf.nn.relu6, tf.sin])(function(a, b))

    def _view(self, a, b, depth):
        return tf.reshape(tf.reshape(a * 1.5, [3, 1]), [3]) if depth else tf.identity(a)[::-1]

    def _assign(self, a, b, depth):
        return tf.tanh(tf.assign_add(self._random.choice(self.variables), a))

    def _scatter(self, a, b, depth):
        return tf.tanh(tf.scatter_add(self._random.choice(self.variables), [0, 2], a[:2]))

    def _queued(self, a, b, depth):
        with tf.control_dependencies([self.queue.enqueue([a])]):
            return self.queue.dequeue()

    def _noise(self, a, b, depth):
        return a + tf.random_uniform([3], seed=self._random.randint(1, 99))

    def _python(self, a, b, depth):
        def halve(value):
            self.calls += 1
            return value / 2

        return tf.reshape(tf.py_func(halve, [a], tf.float32), [3])

    def _cond(self, a, b, depth):
        branches = [lambda: self._inner([a, b], depth), lambda: self._inner([b, a], depth)]
        return tf.cond(a[0] > b[1], *branches)

    def _loop(self, a, b, depth):
        trips = self._random.randint(0, 3)

        def body(i, p, q):
            return i + 1, q, self._inner([b, p, q], depth)

        return tf.while_loop(lambda i, p, q: i < trips, body, [0, a, b])[self._random.randint(1, 2)]

    def _map(self, a, b, depth):
        rows = tf.map_fn(lambda row: self._inner([b, row], depth), tf.stack([a, b]))
        return tf.reduce_sum(rows, 0)
