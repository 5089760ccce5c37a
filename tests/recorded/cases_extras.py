"""Settings, the smaller parts of contrib, and inner modules."""

import contextlib
import importlib
import io
import tempfile

import numpy as np
from recording import numbers, run, static_shape, structure, trained


def inner(tf, path):
    return importlib.import_module(tf.__name__ + "." + path)


def case_settings(tf):
    with tf.device(tf.train.replica_device_setter()):
        placed = tf.constant(1)
    tf.autograph.set_verbosity(0)
    modes = tf.contrib.learn.ModeKeys
    return [
        [list(tf.config.experimental.list_physical_devices(kind)) for kind in ("CPU", "GPU")],
        [placed.device, modes.TRAIN, modes.EVAL, modes.INFER],
        tf.contrib.framework.deprecated("2020-01-01", "Use another.")(lambda x: x + 1)(1),
        inner(tf, "python.eager.context").executing_eagerly(),
    ]


def case_inner_modules(tf):
    zeros = inner(tf, "python.ops.rnn_cell_impl")._zero_state_tensors((2, 1), 3, tf.float32)
    ones = inner(tf, "python.ops.init_ops").Ones()([2])
    flat = inner(tf, "python.ops.gen_array_ops").reshape(zeros[0], [-1])
    return run(tf, [zeros, ones, flat]), flat._shape.as_list(), flat._shape_as_list()


def case_variables_in_a_dict_view(tf):
    weights = {"a": tf.Variable(1.0), "b": tf.Variable(2.0)}
    optimizer = tf.train.GradientDescentOptimizer(1.0)
    return run(tf, optimizer.compute_gradients(weights["a"] * weights["b"], weights.values()))


def case_staging_area(tf):
    x = tf.placeholder(tf.float32, [None])
    area = tf.contrib.staging.StagingArea([tf.float32], [[None]])
    put, taken = area.put([x]), area.get()
    with tf.Session() as session:
        for values in ([1, 2], [3]):
            session.run(put, {x: values})
        return [session.run(each) for each in (area.size(), taken, taken)], static_shape(taken[0])


def case_printing_a_checkpoint(tf):
    show = inner(tf, "python.tools.inspect_checkpoint").print_tensors_in_checkpoint_file
    tf.Variable([1.0, 2.0], name="w")
    tf.Variable(3, name="step")
    text = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Saver().save(session, folder + "/model")
        with contextlib.redirect_stdout(text):
            for options in (("", True), ("w", False), ("", False, True), ("", False)):
                show(path, *options)
    return sorted(text.getvalue().splitlines())


def case_crf_training(tf):
    scores = tf.layers.dense(tf.constant(numbers(4, 5, 2)), 3)
    tags = tf.constant(np.random.RandomState(0).randint(3, size=(4, 5)), tf.int32)
    lengths = tf.constant([5, 2, 1, 0])
    return trained(tf, tf.contrib.crf.crf_log_likelihood(scores, tags, lengths)[0])


def case_crf_decoding(tf):
    scores, transitions = numbers(4, 6, 3), numbers(3, 3, seed=1)
    decoded = tf.contrib.crf.crf_decode(
        tf.constant(scores), tf.constant(transitions), tf.constant([6, 4, 2, 1])
    )
    return run(tf, decoded), tf.contrib.crf.viterbi_decode(scores[0], transitions)


def with_optimizer(tf, optimizer):
    rows = tf.gather(tf.get_variable("table", [4, 3]), [0, 2, 2])
    return trained(tf, tf.layers.dense(rows, 2), optimizer=optimizer, steps=3)["weights"]


def case_nadam(tf):
    return with_optimizer(tf, tf.contrib.opt.NadamOptimizer(0.1))


def case_lazy_adam(tf):
    return with_optimizer(tf, tf.contrib.opt.LazyAdamOptimizer(0.1))


def decayed(tf, optimizer):
    # TensorFlow's decay races with any gradient that reads the variable, so these read none.
    dense, table, kept = (tf.Variable(numbers(3, 2)) for _ in range(3))
    loss = tf.reduce_sum(dense + tf.gather(table, [0, 2, 2]) + kept)
    step = optimizer.apply_gradients(
        optimizer.compute_gradients(loss), decay_var_list=[dense, table]
    )
    other_step = optimizer.minimize(loss, decay_var_list=[dense])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        session.run(other_step)
        return session.run({v.name: v for v in tf.global_variables()})


def case_adam_with_weight_decay(tf):
    return decayed(tf, tf.contrib.opt.AdamWOptimizer(0.1, learning_rate=0.05))


def case_momentum_with_weight_decay(tf):
    return decayed(tf, tf.contrib.opt.MomentumWOptimizer(0.1, 0.05, 0.9))


def case_warping(tf):
    images, warp = tf.constant(numbers(2, 5, 6, 2)), tf.contrib.image
    terms = [1, 0.2, -0.3, 0.1, 0.9, 0.4, 0.02, 0.01]
    results = [
        warp.rotate(images, [0.4, -1.0]),
        warp.rotate(images[0], 0.7, "BILINEAR"),
        warp.translate(images[0, :, :, 0], [1.5, -1]),
        warp.translate(tf.cast(images * 100 + 100, tf.uint8)[0, :3, :3], [0.5, 0], "BILINEAR"),
        warp.transform(images, terms, "BILINEAR", [3, 4]),
    ]
    return run(tf, results), [static_shape(result) for result in results[:4]]


def case_vgg(tf):
    vgg = inner(tf, "contrib.slim.python.slim.nets.vgg")
    images = tf.placeholder(tf.float32, [None, 224, 224, 3])
    with tf.contrib.slim.arg_scope(vgg.vgg_arg_scope()):
        networks = [network(images, 10) for network in (vgg.vgg_a, vgg.vgg_16, vgg.vgg_19)]
    ends = [f"{name} {end.shape}" for _, points in networks for name, end in points.items()]
    return structure(tf)["variables"], ends, len(tf.losses.get_regularization_losses())


def case_more_distributions(tf):
    kinds = tf.distributions
    found = []
    for law in (
        kinds.Laplace([0.0, 2], 1.5),
        kinds.Gamma([2.0, 3], 1.5),
        kinds.Exponential([1.0, 2]),
    ):
        drawn = law.sample(20000, seed=1)
        error = abs(tf.reduce_mean(law.cdf(drawn), 0) - 0.5)  # Any law's own cdf is uniform.
        exact = [law.log_prob(0.7), law.cdf(0.7), law.entropy(), law.mean(), law.stddev()]
        found.append([run(tf, [*exact, error < 0.01]), static_shape(law._sample_n(3))])
    return found


def case_small_helpers(tf):
    loss = tf.losses.mean_squared_error([1.0], [3.0])
    local = tf.get_local_variable("count", [])
    with tf.container("experiment"):
        kept = tf.Variable(2.0)
    resources = inner(tf, "python.ops.resources")
    run(tf, resources.initialize_resources(resources.shared_resources()))
    devices = inner(tf, "python.client.device_lib").list_local_devices()
    return [
        tf.get_collection(tf.GraphKeys.LOSSES) == [loss],
        tf.get_collection(tf.GraphKeys.LOCAL_VARIABLES) == [local],
        run(tf, kept),
        [devices[0].name, devices[0].device_type],
        inner(tf, "python.framework.tensor_shape").scalar().as_list(),
    ]


def case_messages_are_parsed_from_bytes(tf):
    summary = run(tf, tf.summary.scalar("loss", 0.5))
    feature = tf.train.Feature(int64_list=tf.train.Int64List(value=[3]))
    example = tf.train.Example(features=tf.train.Features(feature={"n": feature}))
    graph_def, parsed_example, parsed_summary = tf.GraphDef(), tf.train.Example(), tf.Summary()
    graph_def.ParseFromString(tf.get_default_graph().as_graph_def().SerializeToString())
    parsed_example.ParseFromString(example.SerializeToString())
    parsed_summary.ParseFromString(summary)
    return [
        graph_def.node[-1].op,
        list(parsed_example.features.feature["n"].int64_list.value),
        parsed_summary.value[0].simple_value,
    ]


def case_a_cell_of_the_users_own(tf):
    class Leaky(tf.contrib.rnn.RNNCell):
        state_size = output_size = 2

        def call(self, inputs, state):
            output = 0.5 * state + tf.layers.dense(inputs, 2, tf.tanh)
            return output, output

    return trained(tf, tf.nn.dynamic_rnn(Leaky(), tf.constant(numbers(2, 3, 4)), dtype=tf.float32))
