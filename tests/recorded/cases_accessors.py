"""The small methods and helpers around the main classes, which scripts call in passing."""

import os
import tempfile

import numpy as np
from recording import numbers, raised, run, static_shape


def names(items):
    return [item.name for item in items]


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


def case_layer_properties(tf):
    layer = tf.layers.Dense(2, kernel_regularizer=tf.nn.l2_loss)
    norm = tf.layers.BatchNormalization()
    norm(layer(tf.ones([4, 3])), training=True)
    return [layer.count_params(), norm.count_params(), len(layer.losses), len(norm.updates)]


def case_input_spec(tf):
    class Checked(tf.layers.Layer):
        def __init__(self, spec):
            super().__init__()
            self.input_spec = spec

        def call(self, inputs):
            return inputs

    x, anything = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32)
    specs = [
        {"ndim": 2},
        {"ndim": 3},
        {"min_ndim": 3},
        {"max_ndim": 1},
        {"dtype": tf.int32},
        {"axes": {-1: 3}},
        {"axes": {-1: 4}},
        {"axes": {0: 4}},
        {"shape": (5, None)},
        {"shape": (None, 4)},
    ]
    layers = [Checked(tf.layers.InputSpec(**spec)) for spec in specs]
    pair = Checked([tf.layers.InputSpec(ndim=2), tf.layers.InputSpec(ndim=1)])
    return [
        [[raised(layer, x), raised(layer, anything)] for layer in layers],
        [raised(pair, inputs) for inputs in ([x, x[0]], [x, x], x)],
    ]


def case_reader_counts(tf):
    queue = tf.FIFOQueue(5, tf.string)
    reader = tf.IdentityReader()
    counts = [reader.num_records_produced(), reader.num_work_units_completed()]
    with tf.Session() as session:
        session.run(queue.enqueue_many([["a", "b", "c"]]))
        session.run(queue.close())
        seen = [session.run(reader.read_up_to(queue, 2)), session.run(counts)]
        session.run(reader.reset())
        return [*seen, session.run(counts), session.run(reader.read_up_to(queue, 2))]


def case_dataset_descriptions(tf):
    dataset = tf.data.Dataset.from_tensor_slices({"x": numbers(4, 2), "y": [1, 2, 3, 4]}).batch(2)
    return [
        {key: dtype.name for key, dtype in tf.data.get_output_types(dataset).items()},
        {key: shape.as_list() for key, shape in tf.data.get_output_shapes(dataset).items()},
        {key: kind.__name__ for key, kind in tf.data.get_output_classes(dataset).items()},
    ]


def case_table_helpers(tf):
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "words.txt")
        with open(path, "w") as file:
            file.write("one\ntwo\nthree\n")
        lookup = tf.contrib.lookup
        known = lookup.HashTable(lookup.TextFileIdTableInitializer(path), -1)
        table = lookup.IdTableWithHashBuckets(known, 50, lookup.StrongHashSpec([1, 2]))
        return run(tf, [table.size(), table.lookup(tf.constant(["two", "four", "five"]))])


def case_checkpoint_bookkeeping(tf):
    tf.Variable(np.zeros((2, 3), np.int64), name="counts")
    saver = tf.train.Saver(max_to_keep=2)
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        paths = [saver.save(session, os.path.join(folder, "m"), step) for step in (1, 2)]
        twin = tf.train.Saver.from_proto(saver.as_saver_def())
        twin.set_last_checkpoints(paths)
        twin.save(session, os.path.join(folder, "m"), 3)
        kept = [os.path.basename(path) for path in twin.last_checkpoints]
        tf.train.update_checkpoint_state(folder, paths[1])
        reader = tf.train.load_checkpoint(folder)
        dtypes = {name: dtype.name for name, dtype in reader.get_variable_to_dtype_map().items()}
        latest = os.path.basename(tf.train.latest_checkpoint(folder))
        return [kept, latest, dtypes, reader.debug_string(), tf.train.checkpoint_exists(paths[0])]


def case_signatures(tf):
    examples, scores = tf.placeholder(tf.string, [None], "in"), tf.ones([1, 2], name="scores")
    saved = tf.saved_model
    made = [
        saved.classification_signature_def(examples, tf.constant(["a"], name="classes"), scores),
        saved.regression_signature_def(examples, scores),
    ]
    return [
        [[each.method_name, sorted(each.inputs), sorted(each.outputs)] for each in made],
        saved.get_tensor_from_tensor_info(made[1].outputs["outputs"]).name,
        raised(saved.regression_signature_def, scores, scores),
        raised(saved.regression_signature_def, examples, examples),
        raised(saved.classification_signature_def, examples, None, None),
        raised(saved.classification_signature_def, examples, scores, None),
        raised(saved.classification_signature_def, examples, None, tf.ones([1], tf.float64)),
    ]


def case_monitored_steps(tf):
    count = tf.Variable(0)
    bump = tf.assign_add(count, 1)

    def step(step_context):
        step_context.session.run(bump)
        return step_context.run_with_hooks(bump)

    with tf.train.MonitoredSession() as session:
        values = [session.run_step_fn(step), session.run_step_fn(step)]
        session.run_step_fn(lambda step_context: step_context.request_stop())
        values.append("not reached")
    return values


def case_hparams(tf):
    hparams = tf.contrib.training.HParams(rate=0.5, depth=2, name="a")
    hparams.del_hparam("name")
    return ["rate" in hparams, "name" in hparams, hparams.get("depth"), hparams.get("size", 7)]


def case_file_positions(tf):
    with tempfile.TemporaryDirectory() as folder:
        tf.gfile.MkDir(os.path.join(folder, "inner"))
        path = os.path.join(folder, "inner", "data")
        with tf.gfile.GFile(path, "w") as file:
            file.write("abcdef")
        with tf.gfile.GFile(path) as file:
            file.seek(2)
            first = [file.read(2), file.tell()]
            file.seek(-1, 2)
            return [first, file.read(), raised(tf.gfile.MkDir, os.path.join(folder, "a", "b"))]


def case_slim_summaries(tf):
    layers = tf.contrib.layers
    made = layers.summarize_tensors([tf.ones([], name="one"), tf.ones([2], name="many")])
    tf.add_to_collection(tf.GraphKeys.ACTIVATIONS, tf.nn.relu(tf.ones([2]), "active"))
    layers.summarize_activations()
    summaries = tf.get_collection(tf.GraphKeys.SUMMARIES)
    tags = [tf.Summary.FromString(each).value[0].tag for each in run(tf, summaries)]
    return [[each.op.type for each in made], tags]


def case_cell_states(tf):
    cell = tf.nn.rnn_cell.LSTMCell(3)
    state = cell.get_initial_state(tf.ones([2, 4]))
    wrapper = tf.nn.rnn_cell.DropoutWrapper(cell)
    return [state.dtype.name, static_shape(state.h), wrapper.wrapped_cell is cell]


def case_transformed_train_op(tf):
    def doubled(pairs):
        return [(2 * grad, variable) for grad, variable in pairs]

    weight = tf.Variable(3.0)
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    step = tf.contrib.training.create_train_op(weight**2, optimizer, transform_grads_fn=doubled)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        return session.run([weight, tf.train.get_global_step()])
