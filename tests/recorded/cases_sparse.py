"""SparseTensor, IndexedSlices and their functions."""

from cases_arrays import CUBE
from recording import numbers, run, static_shape


def case_indexed_slices(tf):
    values = tf.constant(numbers(2, 3), name="values")
    rows = tf.IndexedSlices(values, tf.constant([2, 0]), tf.constant([3, 3]))
    return [rows.name, rows.op.name, rows.dtype.name, rows.device, run(tf, tf.add(-rows, 0))]


def case_sparse_tensor(tf):
    sparse = tf.SparseTensor([[0, 1]], [2.0], [2, 3])
    with tf.Session():
        value = sparse.eval()
    same = tf.convert_to_tensor_or_sparse_tensor(sparse) is sparse
    from_value = tf.convert_to_tensor_or_sparse_tensor(value)
    return [sparse.op.name, sparse.get_shape().as_list(), value, same, run(tf, from_value)]


def case_sparse(tf):
    a = tf.SparseTensor([[0, 0], [0, 2], [2, 1]], [1.0, -2.0, 3.0], [3, 4])
    b = tf.SparseTensor([[0, 2], [1, 1]], [2.0, 5.0], [3, 4])
    ids = tf.SparseTensor(a.indices, [4, 1, 0], [3, 4])
    fed = tf.sparse_placeholder(tf.float32, [None, 4])
    feed = {fed: tf.SparseTensorValue([[1, 3], [0, 1]], [7.0, 8.0], [2, 4])}
    made = {
        "fed": [tf.sparse_reorder(fed), tf.shape(fed), tf.size(fed), tf.rank(fed)],
        "dense": [tf.sparse_tensor_to_dense(a), tf.sparse_to_dense([1, 2], [4], 5, -1)],
        "from_dense": [tf.sparse.from_dense([[0, 1], [2, 0]]), tf.sparse.eye(2, 3)],
        "matmul": tf.sparse_tensor_dense_matmul(a, CUBE[0], adjoint_a=True),
        "add": [tf.sparse_add(a, b, 0.1), tf.sparse_add(CUBE[0], a)],
        "operators": [a * CUBE[0, 1], a / 2.0],
        "extremes": [tf.sparse_maximum(a, b), tf.sparse_minimum(a, b), tf.sparse_softmax(a)],
        "reduce": [tf.sparse_reduce_sum(a, 1), tf.sparse_reduce_max(a), tf.sparse_reduce_sum(a)],
        "reduce_sparse": [tf.sparse_reduce_sum_sparse(a, 0), tf.sparse_reduce_max_sparse(a, 1)],
        "reshape": [
            tf.sparse_reshape(a, [-1, 2]),
            tf.sparse_transpose(a),
            tf.sparse.expand_dims(a),
        ],
        "concat": [tf.sparse_concat(1, [a, b]), tf.sparse_split(sp_input=a, num_split=3, axis=1)],
        "part": [tf.sparse_slice(a, [0, 1], [3, 9]), tf.sparse_retain(a, [True, False, True])],
        "reset": [tf.sparse_reset_shape(a), tf.sparse_reset_shape(a, [4, 4])],
        "filled": tf.sparse_fill_empty_rows(a, 9.0),
        "merged": [tf.sparse_merge(ids, a, 5), tf.sparse_to_indicator(ids, 5)],
        "masked": tf.sparse_mask(
            tf.IndexedSlices(tf.constant(CUBE), tf.constant([3, 5])), [3]
        ).values,
        "distance": tf.edit_distance(a, b),
        "sets": [
            tf.sets.size(ids),
            tf.sets.union(ids, ids),
            tf.sets.intersection([[1, 4], [2, 2], [3, 0]], ids),
            tf.sets.difference([[1, 2, 3]], [[2, 5]]),
        ],
    }
    shapes = [static_shape(x) for x in (a, fed.indices, made["matmul"], made["reshape"][0])]
    return run(tf, made, feed), shapes
