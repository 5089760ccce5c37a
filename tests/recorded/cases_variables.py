"""Variables, their scopes, initializers and regularizers."""

import tempfile

import numpy as np
from recording import nodes, numbers, raised, run, structure, trained


def case_nodes_of_both_kinds(tf):
    for use_resource in (False, True):
        v = tf.Variable([1.0, 2.0], use_resource=use_resource)
        v.assign([3.0, 4.0])
        v.assign_add(v.value())
        v.assign_sub(v.read_value())
        v[0].assign(5.0)
        tf.scatter_sub(v, [0], [1.0])
        tf.get_variable(f"w{use_resource}", [2, 3], use_resource=use_resource)
    return nodes(tf), repr(v), v.get_shape().as_list(), str(v.to_proto())


def case_writes(tf):
    results = []
    for use_resource in (False, True):
        v = tf.Variable(numbers(3, 2), use_resource=use_resource)
        n = tf.Variable(1, use_resource=use_resource)
        rows = numbers(3, 2, seed=1)
        scatters = (tf.scatter_add, tf.scatter_sub, tf.scatter_mul, tf.scatter_div)
        writes = [scatter(v, [2, 0, 2], rows) for scatter in (*scatters, tf.scatter_max)]
        writes += [tf.scatter_min(v, [1], 0.1), tf.scatter_update(v, [1], rows[:1])]
        for scatter in (tf.scatter_nd_update, tf.scatter_nd_add, tf.scatter_nd_sub):
            writes.append(scatter(v, [[0, 1], [2, 0]], [3.0, 4.0]))
        writes += [v[1:, 0].assign([7.0, 8.0]), tf.assign_add(v, rows), tf.assign_sub(v, v * 2)]
        writes += [v.scatter_add(tf.IndexedSlices(rows[:1], [1])), tf.assign(v, rows)]
        count = tf.count_up_to(n, 2)
        with tf.Session() as session:
            results.append(session.run(tf.is_variable_initialized(v)))
            session.run(tf.initializers.variables([v, n]))
            results += [session.run(write) for write in writes]
            results += [count.eval(), raised(count.eval), n.eval()]
    return results


def case_initial_values_that_read_variables(tf):
    first = tf.Variable(tf.random_normal([3]))
    second = tf.Variable(first * 2)
    third = tf.get_variable("third", initializer=first.initialized_value() + 1)
    a, b, c = run(tf, [first, second, third])
    return bool(np.allclose(a * 2, b) and np.allclose(a + 1, c))


def case_made_inside_control_flow(tf):
    def body(i, total):
        return i + 1, total + tf.get_variable("w", [], initializer=tf.ones_initializer())

    looped = tf.while_loop(lambda i, _: i < 3, body, [0, 0.0])
    chosen = tf.cond(tf.constant(True), lambda: tf.Variable(2.0) * 1, lambda: 0.0)
    refused = raised(tf.cond, tf.constant(True), lambda: tf.Variable(tf.ones([])), lambda: 0.0)
    return run(tf, [looped, chosen]), refused, structure(tf)


def case_collections_and_reports(tf):
    with tf.variable_scope("a") as scope:
        v = tf.get_variable("v", [1])
        local = tf.get_local_variable("local", [1])
    tf.Variable(1, False, name="n")
    report = tf.report_uninitialized_variables()
    with tf.Session() as session:
        reports = [report.eval(), raised(tf.assert_variables_initialized().eval)]
        session.run(tf.variables_initializer([v]))
        reports.append(report.eval())
        session.run([tf.initialize_all_variables(), tf.initialize_local_variables()])
        reports += [report.eval(), session.run(local * 2, {local: [4.0]})]
    listed = [tf.all_variables(), tf.trainable_variables("a"), scope.local_variables()]
    return reports, [[item.name for item in items] for items in listed], structure(tf)


def case_scope_names(tf):
    seen = []

    def note(scope):
        variable = tf.get_variable("v", [])
        seen.append([scope.name, scope.original_name_scope, variable.name, tf.constant(0).name])

    for _ in range(2):
        with tf.name_scope("n"), tf.variable_scope("outer", reuse=tf.AUTO_REUSE) as outer:
            note(outer)
            for _ in range(2):
                with tf.variable_scope(None, "block") as block:
                    note(block)
    with tf.variable_scope("other"), tf.variable_scope(block) as again:
        note(again)
    with tf.variable_scope(outer, auxiliary_name_scope=False) as quiet:
        note(quiet)
    with tf.variable_scope(tf.get_variable_scope()) as root:
        note(root)
    with tf.variable_op_scope([], None, "outer") as old:
        note(old)
    return seen


def case_sharing(tf):
    with tf.variable_scope("s", initializer=tf.constant_initializer(3), dtype=tf.float64) as scope:
        v = tf.get_variable("v", [2])
        refusals = [raised(tf.get_variable, "v", [2]), raised(tf.get_variable, "no_shape")]
        refusals.append(raised(tf.get_variable, "both", [1], initializer=np.ones(1)))
        scope.reuse_variables()
        refusals += [raised(tf.get_variable, "v", [3]), raised(tf.get_variable, "new", [1])]
        refusals.append(raised(tf.get_variable, "v", dtype=tf.float32))
        with tf.variable_scope("inner", reuse=False) as inner:
            inherited = inner.reuse
        shared = tf.get_variable("v") is v
    tf.get_variable("ints", initializer=tf.constant([1, 2]))
    return refusals, inherited, shared, tf.get_variable_scope().reuse, run(tf, v), structure(tf)


def case_custom_getters(tf):
    def doubled(getter, name, *args, **kwargs):
        return 2 * getter(name + "_raw", *args, **kwargs)

    def shifted(getter, *args, **kwargs):
        return getter(*args, **kwargs) + 1

    with tf.variable_scope("a", custom_getter=doubled):
        inner = tf.variable_scope("b", custom_getter=shifted)
        with inner:
            value = tf.get_variable("v", [2])
    return trained(tf, value)


def case_templates(tf):
    def scale(x, size):
        return x * tf.get_variable("w", [size])

    shared, other = (tf.make_template("scale", scale, size=2) for _ in range(2))
    early = tf.make_template("early", scale, create_scope_now_=True, size=2)
    with tf.variable_scope("later"):
        outputs = [template(numbers(2)) for template in (shared, shared, other, early, early)]
    careless = tf.make_template("careless", lambda: tf.Variable([1.0, 2.0]))
    careless()
    listed = [v.name for v in shared.variables + early.trainable_variables]
    return [t.name for t in outputs], listed, raised(careless), trained(tf, outputs)


def case_initializer_distributions(tf):
    """Each one's spread, as a multiple of 10%, which sampling noise does not change."""
    tf.set_random_seed(1)
    inits, contrib = tf.initializers, tf.contrib.layers
    makers = [inits.glorot_normal(), inits.glorot_uniform(), inits.he_normal(), inits.he_uniform()]
    makers += [inits.lecun_normal(), inits.lecun_uniform(), inits.uniform_unit_scaling(2.0), None]
    makers += [tf.variance_scaling_initializer(3.0, "fan_out", "untruncated_normal")]
    makers += [tf.random_normal_initializer(0, 0.5), tf.truncated_normal_initializer(0, 2.0)]
    makers += [tf.random_uniform_initializer(-7, 7), contrib.xavier_initializer_conv2d()]
    makers += [contrib.xavier_initializer(False), contrib.variance_scaling_initializer()]
    variables = [
        tf.get_variable(f"v{at}", [5, 5, 40, 120], initializer=maker)
        for at, maker in enumerate(makers)
    ]
    return [
        [round(float(np.log(value.std()) / 0.1)), bool(abs(value).max() < 2.5 * value.std())]
        for value in run(tf, variables)
    ]


def case_exact_initializers(tf):
    makers = [tf.zeros_initializer, tf.ones_initializer(), tf.initializers.identity(2.0)]
    makers += [tf.constant_initializer([1, 2]), tf.constant_initializer(np.arange(6))]
    values = [tf.get_variable(f"v{at}", [2, 3], initializer=x) for at, x in enumerate(makers)]
    wide = tf.get_variable("wide", [2, 5], initializer=tf.orthogonal_initializer(2.0))
    return run(tf, [values, tf.matmul(wide, wide, transpose_b=True)])


def case_regularizers(tf):
    layers = tf.contrib.layers
    choices = [layers.l1_regularizer(0.1), layers.l1_l2_regularizer(0.1, 0.2), tf.no_regularizer]
    choices += [None, layers.l2_regularizer(0.0)]
    with tf.variable_scope("s", regularizer=layers.l2_regularizer(0.3)):
        values = [tf.get_variable(f"v{at}", [3], regularizer=x) for at, x in enumerate(choices)]
    layers.apply_regularization(layers.sum_regularizer(choices), values[:2])
    losses = [loss.name for loss in tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)]
    return losses, raised(layers.l2_regularizer, 1), trained(tf, values)


def case_partitioned(tf):
    partitioners = [tf.variable_axis_size_partitioner(20), tf.min_max_variable_partitioner(3, 1, 8)]
    outputs = [
        tf.get_variable(f"v{at}", [5, 2], partitioner=x) for at, x in enumerate(partitioners)
    ]
    with tf.variable_scope("s", partitioner=tf.fixed_size_partitioner(2)):
        table = tf.get_variable("table", [5, 2])
        outputs.append(tf.layers.dense(tf.nn.embedding_lookup(table, [4, 1, 2]), 3))
    result = trained(tf, outputs, optimizer=tf.train.MomentumOptimizer(0.1, 0.9))
    with tf.Session() as session, tempfile.TemporaryDirectory() as folder:
        tf.global_variables_initializer().run()
        saved = tf.train.list_variables(tf.train.Saver().save(session, folder + "/model"))
    return result, saved


def names(items):
    return [item.name for item in items]


def case_initializer_configs(tf):
    initializers = [
        tf.zeros_initializer(),
        tf.constant_initializer(3),
        tf.random_uniform_initializer(-1, 1, 4),
        tf.truncated_normal_initializer(stddev=0.5),
        tf.variance_scaling_initializer(2.0, "fan_out"),
        tf.glorot_uniform_initializer(3),
        tf.glorot_normal_initializer(),
        tf.orthogonal_initializer(2.0),
    ]
    return [type(each).from_config(each.get_config()).get_config() for each in initializers]


def case_variable_scope(tf):
    with tf.variable_scope("outer") as scope:
        scope.set_initializer(tf.constant_initializer(2))
        scope.set_dtype(tf.float64)
        kept = tf.get_variable("kept", [2, 2])
        tf.get_variable("fixed", [], trainable=False)
    tf.get_variable("other", [])
    template = tf.make_template("made", lambda: tf.get_variable("w", []))
    template()
    listed = [names(scope.trainable_variables()), names(scope.global_variables())]
    return [listed, template.variable_scope_name, kept.device, run(tf, kept)]


def case_each_part_calls_the_initializer(tf):
    initializers = [
        tf.constant_initializer([1, 2]),
        tf.glorot_uniform_initializer(seed=1),
        tf.uniform_unit_scaling_initializer(seed=1),
        tf.contrib.layers.xavier_initializer(seed=1),
        tf.initializers.identity(),
    ]
    with tf.variable_scope("parts", partitioner=tf.fixed_size_partitioner(2)):
        made = [
            tf.get_variable(f"v{at}", [4, 3], None, each) for at, each in enumerate(initializers)
        ]
    return run(tf, [tf.convert_to_tensor(variable) for variable in made])
