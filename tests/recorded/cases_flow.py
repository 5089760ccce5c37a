"""Conds, loops, TensorArrays and py_func: values, structures, static shapes and errors."""

import numpy as np
from recording import numbers, raised, run, static_shape, trained


def described(tf, result):
    """A result's structure, with each tensor's name and static shape."""
    if isinstance(result, (list, tuple)):
        return [type(result).__name__] + [described(tf, item) for item in result]
    return [result.name, static_shape(result)]


def node_names(tf):
    return sorted(op.name for op in tf.get_default_graph().get_operations())


def case_nodes_of_a_cond(tf):
    x = tf.placeholder(tf.float32, [2])
    tf.cond(tf.constant(True), lambda: tf.add(x, 1), lambda: tf.square(x))
    return node_names(tf)


def case_nodes_of_a_loop(tf):
    x = tf.placeholder(tf.float32, [2])
    tf.while_loop(lambda i, v: tf.less(i, 3), lambda i, v: (i + 1, tf.multiply(v, x)), [0, x])
    return node_names(tf)


def case_what_a_cond_returns(tf):
    true, one = tf.constant(True), tf.ones([1])
    results = [
        tf.cond(true, lambda: [one], lambda: [tf.ones([2])]),
        tf.cond(true, lambda: [one], lambda: [one], strict=True),
        tf.cond(true, lambda: (1, [2.0, one]), lambda: (3, [4.0, one])),
        tf.cond(true, tf.no_op, tf.no_op),
    ]
    return described(tf, results), run(tf, results)


def case_what_a_loop_returns(tf):
    def below(i, *_):
        return tf.nest.flatten(i)[0] < 2

    zero = tf.constant(0)
    results = [
        tf.while_loop(below, lambda i: i + 1, [zero]),
        tf.while_loop(below, lambda i: [i + 1], (zero,), return_same_structure=True),
        tf.while_loop(below, lambda i, j: (i + 1, j), [zero, zero]),
        tf.while_loop(below, lambda i, j: [i + 1, j], (zero, (zero, [zero]))),
        tf.while_loop(below, lambda i, j: (i + 1, j), (zero, zero), maximum_iterations=1),
        tf.while_loop(below, lambda i: i + 1, [zero], maximum_iterations=1),
        tf.while_loop(below, lambda pair: [(pair[0] + 1, pair[1])], [(zero, zero)]),
    ]
    return described(tf, results), run(tf, results)


def case_mistakes_while_building(tf):
    true, one = tf.constant(True), tf.ones([1])
    inner = []
    tf.while_loop(lambda i: i < 1, lambda i: inner.append(i + 1) or inner[0], [0])
    return [
        raised(tf.cond, True, lambda: 1, lambda: 2),
        raised(tf.cond, true, one, one),
        raised(tf.cond, true, lambda: None, lambda: None),
        raised(tf.cond, true, lambda: 1, lambda: 2.0),
        raised(tf.cond, true, lambda: (1, 2), lambda: 1),
        raised(tf.cond, tf.constant([True, False]), lambda: 1, lambda: 2),
        raised(tf.cond, true, lambda: inner[0] + 1, lambda: 2),
        raised(tf.while_loop, lambda v: true, lambda v: tf.concat([v, v], 0), [one]),
        raised(tf.while_loop, lambda v: true, lambda v: v, [one], [tf.TensorShape([2])]),
        raised(tf.while_loop, lambda v: true, lambda v: (v, v), [one]),
        raised(tf.while_loop, lambda: true, lambda: (), []),
        raised(tf.map_fn, lambda v: (v, v), one),
        raised(tf.map_fn, tf.square, tf.constant(1.0)),
        raised(tf.gradients, inner[0], one),
    ]


def case_cases(tf):
    x = tf.placeholder(tf.int32, [])
    pairs = [(x < 1, lambda: tf.constant(10)), (x < 2, lambda: tf.constant(20))]
    functions = [function for _, function in pairs]
    results = [
        tf.case(pairs, lambda: x),
        tf.switch_case(x, functions),
        tf.switch_case(x, dict(enumerate(functions)), lambda: x),
    ]
    exclusive = tf.case(pairs, lambda: x, exclusive=True)
    values = [run(tf, results, {x: value}) for value in (-1, 0, 1, 2)]
    failing = [(exclusive, {x: 0}), (tf.case(pairs), {x: 2})]
    errors = [raised(run, tf, *arguments) for arguments in failing]
    return values, run(tf, [exclusive, tf.case(pairs)], {x: 1}), errors


def case_maps_scans_and_folds(tf):
    rows = tf.placeholder(tf.float32, [None, 2])
    fixed = tf.constant(numbers(3, 2))
    results = [
        tf.map_fn(tf.square, rows),
        tf.map_fn(lambda pair: pair[0] * pair[1], (rows, fixed), tf.float32),
        tf.map_fn(lambda row: (row > 0, tf.argmax(row)), fixed, (tf.bool, tf.int64)),
        tf.scan(lambda a, row: a * 2 + row, fixed),
        tf.scan(lambda a, row: a * 2 + row, rows, reverse=True),
        tf.scan(lambda a, row: (a[1], a[0] + row[0]), fixed, (0.0, 1.0)),
        tf.foldl(lambda a, row: a * 2 + row, rows),
        tf.foldr(lambda a, row: a * 2 + row, fixed, tf.ones([2])),
    ]
    shapes = [static_shape(tensor) for tensor in tf.nest.flatten(results)]
    return described(tf, results[:6]), shapes, run(tf, results, {rows: numbers(3, 2, seed=1)})


def case_tensor_arrays(tf):
    def new(**options):
        return tf.TensorArray(tf.float32, 3, **options)

    filled = new().unstack(numbers(3, 2))
    results = [
        new().write(1, [1.0, 2.0]).stack(),
        new(dynamic_size=True).write(4, 1.0).size(),
        new().scatter([2, 0], numbers(2, 2)).gather(tf.placeholder_with_default([0, 2], [None])),
        new().split(numbers(6, 1), [2, 2, 2]).read(1),
        new().unstack(numbers(3, 2)).identity().concat(),
    ]
    failing = [
        new().write(3, 1.0).flow,
        new().write(0, 1.0).write(0, 1.0).flow,
        new().read(0),
        filled.read(0) + filled.read(tf.placeholder_with_default(0, [])),
        new(infer_shape=False).write(0, 1.0).write(1, [1.0]).write(2, 1.0).stack(),
        tf.TensorArray(tf.float32, 0).stack(),
    ]
    errors = [raised(run, tf, tensor) for tensor in failing]
    return described(tf, results), run(tf, results), errors, raised(filled.write, 0, 1.0)


def case_state_changed_in_a_loop(tf):
    ref, resource = tf.Variable(0), tf.Variable(0, use_resource=True)
    queue = tf.FIFOQueue(5, tf.int32, [()])

    def body(i):
        bump = tf.cond(i > 0, lambda: tf.assign_add(ref, i), lambda: tf.identity(ref))
        with tf.control_dependencies([bump, resource.assign_add(2), queue.enqueue(i)]):
            return i + 1

    with tf.control_dependencies([tf.assign(ref, 10)]):
        loop = tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(loop)
        return session.run([ref, resource, queue.dequeue_many(4)])


def case_py_func(tf):
    def failing(error):
        def function():
            raise error

        return raised(run, tf, tf.py_func(function, [], tf.float32))

    def given(value, dtypes):
        result = tf.py_func(lambda: value, [], dtypes)
        return raised(run, tf, result) or run(tf, result)

    kinds = tf.py_func(
        lambda *values: " ".join(type(value).__name__ for value in values),
        [1.0, [1], "text", ["text"]],
        tf.string,
    )
    errors = [ValueError, TypeError, StopIteration, NotImplementedError, MemoryError, KeyError]
    returns = [
        given(1.0, tf.float32),
        given(1.0, tf.float64),
        given([1, 2], tf.int64),
        given([1, 2], [tf.int64, tf.int64]),
        given([[1, 2]], tf.int64),
        given([], tf.float64),
        given([[]], tf.int64),
        given(np.array(["a", "bc"]), [tf.string]),
        given(None, []),
        given(None, tf.float32),
        given(np.float32(1), []),
    ]
    return described(tf, kinds), run(tf, kinds), list(map(failing, errors)), returns


def case_assert_messages(tf):
    def message(data, summarize=None):
        try:
            run(tf, tf.Assert(False, data, summarize))
        except tf.errors.InvalidArgumentError as error:
            return error.message.splitlines()[0]

    cube = np.arange(12).reshape(2, 2, 3)
    plain = ["x is", [0.1, 2.0, 3.5, 4.0], True, np.zeros([0, 2]), np.float64(0.1)]
    return [message(plain), *(message([cube[0], cube], limit) for limit in (2, 3, 4, 7, 12))]


def case_tuple(tf):
    results = tf.tuple([tf.constant(1), None, 2.0], control_inputs=[tf.no_op()])
    return results[1], described(tf, results[::2]), run(tf, results[::2])


def case_layers_made_and_updated_in_branches_and_loops(tf):
    x = tf.constant(numbers(2, 4, 3))
    training = tf.placeholder(tf.bool, [])
    rows = tf.map_fn(lambda row: tf.layers.dense(row, 3, tf.tanh, name="each"), x)
    mean, _ = tf.nn.moments(rows, [0, 1])
    average = tf.train.ExponentialMovingAverage(0.5)

    def updated():
        with tf.control_dependencies([average.apply([mean])]):
            return tf.identity(mean)

    centre = tf.cond(training, updated, lambda: average.average(mean))
    return trained(tf, rows - 2 * centre, {training: True}, steps=2)


def case_an_optimizer_inside_a_loop_and_a_branch(tf):
    w = tf.get_variable("w", initializer=[3.0, -1.0], use_resource=True)
    optimizer = tf.train.MomentumOptimizer(0.1, 0.5)

    def body(i):
        with tf.control_dependencies([i]):
            step = optimizer.minimize(tf.reduce_sum(tf.square(w * 1.5)))
        with tf.control_dependencies([step]):
            return i + 1

    loop = tf.while_loop(lambda i: i < 3, body, [0], parallel_iterations=1)
    loss = tf.reduce_sum(tf.scan(lambda total, row: total * row, w))
    maybe = tf.cond(tf.constant(True), lambda: optimizer.minimize(loss), tf.no_op)
    values = []
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for step in (loop, maybe):
            session.run(step)
            values.append(session.run(w))
    return values


def case_sparse_updates_through_a_loop_and_a_branch(tf):
    table = tf.get_variable("table", [5, 2])

    def lookup(ids):
        return tf.cond(ids[0] > 0, lambda: tf.gather(table, ids), lambda: tf.ones([2, 2]))

    looked_up = [
        tf.map_fn(lambda ids: tf.gather(table, ids), tf.constant([[1, 1], [3, 1]]), tf.float32),
        lookup(tf.constant([4, 3])),
    ]
    return trained(tf, looked_up, optimizer=tf.train.AdagradOptimizer(0.5), steps=2)


def case_a_loop_from_a_meta_graph_is_trained_further(tf):
    x = tf.constant(numbers(2, 3, 2))
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), x, [3, 2], dtype=tf.float32)
    tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(outputs))
    meta_graph = tf.train.export_meta_graph()
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(meta_graph)
        return trained(tf, graph.get_tensor_by_name(outputs.name))["weights"]
