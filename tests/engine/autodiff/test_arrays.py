"""Gradients of array and sparse ops, and of those gradients, against numeric ones."""

import numpy as np
import pytest
from helpers import check_gradients, evaluate

import engine as tf
from engine.builders.base import apply

ROWS = np.int32([[2, 0], [1, 1]])
MARGINS = [[0, 1], [2, 0], [1, 2]]
CELLS = np.int64([[0, 0], [0, 2], [1, 1], [2, 0]])


def unranked(x):
    return tf.placeholder_with_default(x, None)


def sparse(x, cells=CELLS):
    return tf.SparseTensor(cells, x[0, 0], [3, 4])


def image(x):
    return tf.reshape(x, [1, 2, 2, 6])


FUNCTIONS = {
    "identity": lambda x: tf.identity_n([tf.identity(x), tf.ensure_shape(x, None)]),
    "fill": lambda x: tf.fill([2, 3], x[0, 0, 0]),
    "reshape": lambda x: tf.squeeze(tf.expand_dims(tf.reshape(x, [4, -1]), 1)),
    "transpose": lambda x: tf.transpose(x, [1, 2, 0]),
    "transpose_unranked": lambda x: tf.transpose(unranked(x)),
    "stack": lambda x: tf.stack([x, 2 * x], 1),
    "unstack": lambda x: tf.unstack(x, axis=1)[1],
    "concat": lambda x: tf.concat([x, unranked(x[:, :1])], -2),
    "concat_by_tensor": lambda x: tf.concat([x, x], tf.placeholder_with_default(1, [])),
    "split": lambda x: [tf.split(x, 2, 2)[0], tf.split(x, [1, -1], 1)[1]],
    "tile": lambda x: tf.tile(unranked(x), [2, 1, 2]),
    "broadcast_to": lambda x: tf.broadcast_to(x[:, :1], [2, 2, 3, 4]),
    "slice": lambda x: [tf.slice(x, [1, 0, 1], [1, -1, 2]), x[::-1, None, 1, 1:]],
    "pad": lambda x: [tf.pad(x, MARGINS, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")],
    "reverse": lambda x: [tf.reverse(x, [1]), tf.reverse_sequence(x, [2, 3], 1), tf.roll(x, 1, 2)],
    "space_to_batch": lambda x: tf.space_to_batch(image(x), [[1, 1], [0, 0]], 2),
    "space_to_depth": lambda x: tf.space_to_depth(image(x), 2),
    "gather": lambda x: [tf.gather(x, [[1, 1], [0, 1]]), tf.gather(x, 1)],
    "gather_axis": lambda x: [tf.gather(x, ROWS, axis=1), tf.gather(unranked(x), 2, axis=-1)],
    "gather_batch": lambda x: [tf.gather(x, ROWS, axis=axis, batch_dims=1) for axis in (1, 2)],
    "gather_nd": lambda x: [tf.gather_nd(x, [[1, 2], [1, 2]]), tf.gather_nd(x, [[1], [0]])],
    "scatter_nd": lambda x: tf.scatter_nd([[2], [2]], x, [3, 3, 4]),
    "tensor_scatter": lambda x: [
        apply(f"TensorScatter{kind}", x[0], [[2], [0]], x[1, :2])
        for kind in ("Add", "Sub", "Update", "Min", "Max")
    ],
    "slice_update": lambda x: apply("TensorStridedSliceUpdate", x[0], [1], [3], [1], x[1, 0]),
    "partition": lambda x: tf.dynamic_partition(x, [[0, 1, 0], [1, 1, 2]], 3)[1],
    "stitch": lambda x: tf.dynamic_stitch([[2, 0], 1], [x, x[0]]),
    "mask": lambda x: tf.boolean_mask(x, [True, False, True], axis=1),
    "embedding": lambda x: tf.nn.embedding_lookup([x[0], x[1]], [5, 0, 5], max_norm=1.5),
    "to_dense": lambda x: tf.sparse.to_dense(sparse(x), x[1, 0, 0]),
    "matmul": lambda x: [
        tf.sparse.matmul(sparse(x), x[1], adjoint_a=True),
        tf.sparse.matmul(sparse(x), x[1], adjoint_b=True),
    ],
    "add": lambda x: [
        tf.sparse.add(sparse(x), x[1]),
        tf.sparse.add(sparse(x), sparse(x[1:], CELLS + np.int64([0, 1]))).values,
    ],
    "scale": lambda x: [(sparse(x) * x[1, 0]).values, (sparse(x) / (x[1, 1, 1] + 4)).values],
    "reorder": lambda x: tf.sparse.reorder(sparse(x, CELLS[[2, 0, 3, 1]])).values,
    "sparse_slice": lambda x: tf.sparse.slice(sparse(x), [0, 1], [2, 3]).values,
    "softmax": lambda x: tf.sparse.softmax(sparse(x)).values,
    "reduce_sum": lambda x: [tf.sparse.reduce_sum(sparse(x), -1), tf.sparse.reduce_sum(sparse(x))],
    "fill_rows": lambda x: (
        tf.sparse.fill_empty_rows(sparse(x, CELLS // 2 * 2), x[1, 0, 0])[0].values
    ),
}
X = np.random.RandomState(1).randn(2, 3, 4)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_order(name):
    def with_its_gradient(x):
        outputs = tf.nest.flatten(FUNCTIONS[name](x))
        (first,) = tf.gradients([y * y for y in outputs], x)
        return [*outputs, tf.convert_to_tensor(first)]

    check_gradients(with_its_gradient, X, tolerance=1e-4)


def test_a_lookup_gives_only_its_rows():
    table = tf.ones([5, 2])
    (grad,) = tf.gradients(tf.gather(table, [[3], [1]]), table)
    assert isinstance(grad, tf.IndexedSlices)
    fetched = evaluate(-grad)
    assert fetched.indices.tolist() == [3, 1]
    assert fetched.values.tolist() == [[-1, -1], [-1, -1]]
    assert fetched.dense_shape.tolist() == [5, 2]


def test_stopped_and_prevented_gradients():
    x = tf.constant(1.0)
    assert tf.gradients(tf.stop_gradient(x), x) == [None]
    with pytest.raises(LookupError, match="because"):
        tf.gradients(apply("PreventGradient", x, message="because"), x)
