"""Array builders: node names, static shapes, values and errors."""

import numpy as np
from recording import failure, numbers, raised, run, static_shape

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def results(tf, tensors, feed=None):
    """The dtype, static shape and value of each entry."""
    flat = {key: tf.nest.flatten(item) for key, item in tensors.items()}
    values = run(tf, flat, feed)
    return {
        key: [[t.dtype.name, static_shape(t), value] for t, value in zip(flat[key], values[key])]
        for key in flat
    }


def failures(tf, makers, feed=None):
    return {key: raised(lambda make=make: run(tf, make(), feed)) for key, make in makers.items()}


def batch_of_cubes(tf):
    x = tf.placeholder(tf.float32, [None, 3, 4], name="x")
    return x, {x: CUBE}


def case_node_names(tf):
    x, _ = batch_of_cubes(tf)
    tf.zeros([2, 3]), tf.zeros([100, 100]), tf.ones([2]), tf.zeros(tf.shape(x))
    tf.zeros_like(x), tf.ones_like(x), tf.size(x), tf.rank(x), tf.reshape(x, [-1, 12])
    tf.concat([x, x], 1), tf.stack([x, x]), tf.stack([x, x], 1), tf.unstack(x, axis=1)
    tf.transpose(x, [1, 0, 2]), tf.expand_dims(x, 0), tf.squeeze(x), tf.tile(x, [1, 2, 1])
    x[1:, 0], tf.slice(x, [0, 0, 0], [1, 1, 1]), tf.gather(x, [0]), tf.one_hot([1], 3)
    tf.pad(x, [[0, 0]] * 3), tf.fill([2], 1.0), tf.reverse(x, [0]), tf.gather_nd(x, [[0]])
    tf.nn.embedding_lookup(x, [0]), tf.split(x, 2, 2), tf.split(x, [1, 3], 2), tf.constant(1)
    tf.shape(tf.zeros([2])), tf.zeros_like(tf.ones([2])), tf.sparse_placeholder(tf.float32)
    return [f"{op.name} {op.type}" for op in tf.get_default_graph().get_operations()]


def case_layout(tf):
    x, feed = batch_of_cubes(tf)
    batch = tf.shape(x)[0]
    tensors = {
        "sizes": [tf.shape(x), tf.size(x), tf.rank(x), tf.shape_n([x, x[0]])],
        "filled": [tf.zeros([batch, 2]), tf.ones(3, tf.int64), tf.fill([batch, 1], "a")],
        "like": [tf.zeros_like(x, tf.int32), tf.ones_like(x), tf.zeros([2], tf.string)],
        "reshape": [tf.reshape(x, [batch, 12]), tf.reshape(x[0], [-1, 2])],
        "axes": [tf.squeeze(x[:1], [0]), tf.expand_dims(x, dim=-1), tf.transpose(x)],
        "matrix_transpose": tf.matrix_transpose(x),
        "joined": [tf.concat([x, x[:, :1]], -2), tf.stack([x, x], -1), tf.stack(["a", "b"])],
        "parallel_stack": tf.parallel_stack([CUBE, CUBE]),
        "parted": [tf.unstack(x, axis=1), tf.split(x, 2, 2), tf.split(x, [1, -1], 1)],
        "repeated": [tf.tile(x, [1, 2, 1]), tf.repeat([1, 2, 3], [2, 0, 1])],
        "broadcast": [tf.broadcast_to([1, 2], [batch, 2]), tf.broadcast_dynamic_shape([2, 1], [3])],
        "meshgrid": [tf.meshgrid([1, 2], [3, 4, 5]), tf.meshgrid([1, 2], [3], indexing="ij")],
        "ensured": tf.ensure_shape(x, [2, None, 4]),
        "inverted": tf.invert_permutation([2, 0, 1]),
        "masks": [tf.sequence_mask([1, 3]), tf.sequence_mask([[1], [0]], 2, tf.float32)],
        "where": [tf.where(x > 20), tf.where(x > 3, x, -x), tf.where_v2(x > 3, x, 0.0)],
    }
    static = tf.broadcast_static_shape(tf.TensorShape([None, 1]), tf.TensorShape([3])).as_list()
    return results(tf, tensors, feed), static


def case_rearranging(tf):
    x, feed = batch_of_cubes(tf)
    image, margins = tf.reshape(x, [-1, 2, 2, 3]), [[0, 0], [1, 2], [2, 0]]
    blocks = tf.space_to_batch(image, [[0, 2], [1, 1]], 2)
    tensors = {
        "pad": [tf.pad(x, margins, mode) for mode in ("constant", "REFLECT", "SYMMETRIC")],
        "pad_with": tf.pad(x, margins, constant_values=7),
        "reverse": [tf.reverse(x, [0, -1]), tf.reverse_sequence(x, [2, 3], 1)],
        "roll": tf.roll(x, [1, -2], [1, 2]),
        "batch": [blocks, tf.batch_to_space(blocks, [[0, 2], [1, 0]], 2)],
        "batch_nd": tf.batch_to_space_nd(tf.space_to_batch_nd(x, [2], [[1, 0]]), [2], [[0, 1]]),
        "paddings": tf.required_space_to_batch_paddings([5, 4], [2, 3]),
        "depth": [tf.space_to_depth(image, 2), tf.depth_to_space(CUBE[None], 2)],
        "bitcast": [tf.bitcast(x[0, 0], tf.uint8), tf.bitcast(x[0, :, :2], tf.int64)],
    }
    return results(tf, tensors, feed)


def case_indexing(tf):
    x, feed = batch_of_cubes(tf)
    one, rows = tf.shape(x)[0] - 1, np.int32([[2, 0], [1, 1]])
    tensors = {
        "getitem": [x[0], x[-1, ::-1], x[..., None, 1:3], x[:, one], x[one:, 5:], x[x > 20]],
        "slice": [tf.slice(x, [0, 1, 0], [1, -1, 2]), tf.strided_slice(x, [0, 1], [1, 3])],
        "gather": [tf.gather(x, 1), tf.gather(x, rows, axis=-1), tf.gather(["a", "b"], 1)],
        "batch_gather": [tf.batch_gather(CUBE, rows), tf.gather(CUBE, rows, axis=2, batch_dims=1)],
        "gather_nd": [tf.gather_nd(x, [[1, 2]]), tf.gather_nd(CUBE, rows, batch_dims=1)],
        "mask": [
            tf.boolean_mask(x, [False, True]),
            tf.boolean_mask(x, [True, False, True], axis=1),
        ],
        "one_hot": [tf.one_hot([0, -1, 2], 3), tf.one_hot([1], 2, 5, -5, axis=0)],
        "scatter": tf.scatter_nd([[1], [1], [3]], [1, 2, 3], [4]),
        "tensor_scatter": [
            update(x[0], [[2, 0], [1, 1]], [-1.0, 9.0])
            for update in (tf.tensor_scatter_add, tf.tensor_scatter_sub, tf.tensor_scatter_update)
        ],
        "partition": tf.dynamic_partition(x, [1, 0], 3),
        "stitch": tf.dynamic_stitch([[2, 0], 1], [[5, 6], 7]),
        "unique": [tf.unique([3, 1, 3]), tf.unique_with_counts(["b", "a", "b"])],
        "setdiff": tf.setdiff1d([1, 2, 3], [2]),
    }
    return results(tf, tensors, feed)


def case_errors(tf):
    x, feed = batch_of_cubes(tf)
    makers = {
        "reshape_static": lambda: tf.reshape(CUBE, [5, -1]),
        "reshape": lambda: tf.reshape(x, [5, -1]),
        "concat_static": lambda: tf.concat([x, x[:, :1]], 0),
        "concat": lambda: tf.concat([x, x[:1]], 1),
        "split": lambda: tf.split(x, 3),
        "squeeze": lambda: tf.squeeze(x, 0),
        "unstack": lambda: tf.unstack(x),
        "index_static": lambda: x[0, 3],
        "index": lambda: x[2],
        "float_index": lambda: x[0.5],
        "list_index": lambda: x[np.array([0, 1])],
        "negative_gather": lambda: tf.gather(x, [-1]),
        "gather_nd": lambda: tf.gather_nd(x, [[0, 3]]),
        "slice": lambda: tf.slice(x, [1, 0, 0], [2, 1, 1]),
        "unknown_zeros": lambda: tf.zeros(x.shape),
        "ensure_shape": lambda: tf.ensure_shape(x, [3, 3, 4]),
        "where": lambda: tf.where([True], [1]),
        "one_hot": lambda: tf.one_hot([1], 2, 1.0, 0),
        "number": lambda: tf.string_to_number("1_0"),
        "unordered": lambda: tf.sparse_to_dense([2, 1], [3], 1),
    }
    return failures(tf, makers, feed)


def case_checks(tf):
    x, feed = batch_of_cubes(tf)
    free = tf.placeholder_with_default(x, None)
    checks = {}
    for name in ("equal", "none_equal", "less", "less_equal", "greater", "greater_equal", "near"):
        for shift in (-1, 0, 1):
            check = getattr(tf, f"assert_{name}")
            checks[f"{name} {shift}"] = lambda c=check, s=shift: c(x, x + s, message="m")
    for name in ("positive", "negative", "non_positive", "non_negative"):
        checks[name] = lambda name=name: getattr(tf, f"assert_{name}")(x)
    for label, tensor in (("static", x), ("free", free)):
        for rank in (2, 3, 4):
            checks[f"rank {label} {rank}"] = lambda t=tensor, r=rank: tf.assert_rank(t, r)
            checks[f"least {label} {rank}"] = lambda t=tensor, r=rank: tf.assert_rank_at_least(t, r)
            checks[f"in {label} {rank}"] = lambda t=tensor, r=rank: tf.assert_rank_in(t, [1, r])
    checks.update(
        constant=lambda: tf.assert_equal(1, 2),
        type=lambda: tf.assert_type(x, tf.int32),
        integer=lambda: tf.assert_integer(x),
        scalar=lambda: tf.assert_scalar(x),
        floats=lambda: tf.assert_same_float_dtype([x, tf.shape(x)]),
        iterable=lambda: tf.assert_proper_iterable(x),
    )
    orders = [tf.is_non_decreasing([1, 1, 2]), tf.is_strictly_increasing([1, 1, 2])]
    return failures(tf, checks, feed), run(tf, orders), tf.is_numeric_tensor(x)


def case_embeddings(tf):
    table, ids = numbers(7, 3), [[6, 0], [3, 4]]
    shards = [table[:3], table[3:5], table[5:]]
    bags = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], np.int64([1, 4, 6]), [4, 2])
    weights = tf.SparseTensor(bags.indices, [2.0, 0.5, 1.0], [4, 2])
    tensors = {
        "plain": tf.nn.embedding_lookup(tf.Variable(table), ids),
        "resource": tf.nn.embedding_lookup(tf.Variable(table, use_resource=True), ids),
        "clipped": tf.nn.embedding_lookup(table, ids, max_norm=0.8),
        "sharded": [tf.nn.embedding_lookup(shards, ids, way) for way in ("mod", "div")],
    }
    for way in ("sum", "mean", "sqrtn"):
        tensors[way] = [
            tf.nn.embedding_lookup_sparse(table, bags, None, combiner=way),
            tf.nn.embedding_lookup_sparse(table, bags, weights, combiner=way)[::2],
            tf.nn.safe_embedding_lookup_sparse([tf.constant(table)], bags, weights, way),
        ]
    return results(tf, tensors)


def case_a_vector_of_one_is_no_scalar(tf):
    x, one = numbers(2, 2), np.int32([1])
    return [
        failure(tf, tf.argmax, x=x, axis=one),
        failure(tf, lambda x, axis: tf.gather(x, [0], axis=axis), x=x, axis=one),
        failure(tf, lambda x, axis: tf.split(x, 2, axis), x=x, axis=one),
        failure(tf, tf.range, limit=one),
        failure(tf, lambda stop: tf.linspace(0.0, stop, 3), stop=np.float32([1])),
        failure(tf, lambda x, fill: tf.pad(x, [[1, 1]], constant_values=fill), x=one, fill=one),
        failure(tf, lambda k: tf.nn.in_top_k(x, [0, 1], k), k=one),
    ]


def case_operands_that_numpy_would_accept(tf):
    x, matrix = numbers(2, 2), np.int32([[0, 1], [1, 0]])
    return [
        failure(tf, tf.reshape, x=x, shape=matrix + 1),
        failure(tf, tf.transpose, x=x[0], perm=np.int32(0)),
        failure(tf, lambda rows: tf.sparse_segment_sum(x, rows, [0, 1]), rows=matrix),
        failure(tf, lambda x: tf.nn.lrn(x, depth_radius=-1), x=x[None, None]),
    ]


def case_unknown_sizes_are_unequal(tf):
    x, y = (tf.placeholder(tf.float32, [None, 4]) for _ in range(2))
    first = x.shape
    pairs = [(first, [None, 4]), (first, y.shape), (first, x.shape), (first[1:], y.shape[1:])]
    return [[a == b, a != b] for a, b in pairs]
