"""The tutorials' data helpers, monitored sessions, the Supervisor and slim's pipelines."""

import glob
import os
import tempfile

import numpy as np
from cases_inputs import pulled
from recording import inner, raised, run, static_shape


def case_mnist_batches(tf):
    images = np.arange(7 * 4, dtype=np.uint8).reshape(7, 2, 2, 1) * 9
    found = []
    for graph_seed, seed in ((5, None), (5, 3), (None, 3)):
        tf.set_random_seed(graph_seed)
        data = tf.contrib.learn.datasets.mnist.DataSet(images, np.arange(7), seed=seed)
        found.append([data.next_batch(size) for size in (3, 4, 2, 6)] + [data.epochs_completed])
    return found


def case_vocabulary(tf):
    documents = ["It's a well-known NASA fact, HTMLParser", "a fact is a fact", "is it? It's"]
    found = []
    for least in (0, 1):
        processor = tf.contrib.learn.preprocessing.VocabularyProcessor(6, least)
        ids = list(processor.fit_transform(documents))
        found.append([ids, processor.vocabulary_._mapping, list(processor.reverse(ids))])
    return found


def _counting(tf):
    step = tf.train.get_or_create_global_step()
    tf.summary.scalar("constant", 1.0)
    return step, tf.assign_add(step, 1)


def _checkpoints(folder):
    return sorted(os.path.basename(path) for path in glob.glob(os.path.join(folder, "*.index")))


def _summarized_steps(tf, folder):
    tf.summary.FileWriterCache.clear()
    [path] = glob.glob(os.path.join(folder, "events*"))
    events = tf.train.summary_iterator(path)
    return [e.step for e in events if [value.tag for value in e.summary.value] == ["constant"]]


def case_monitored_training(tf):
    _, train = _counting(tf)
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            final = tf.train.FinalOpsHook(tf.constant(7))
            hooks = [tf.train.StopAtStepHook(num_steps=5), final]
            hooks.append(tf.train.LoggingTensorHook(["global_step"], every_n_iter=2))
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=folder, hooks=hooks, save_checkpoint_steps=3, save_summaries_steps=2
            ) as session:
                found.append(raised(tf.constant, 1))
                while not session.should_stop():
                    found.append(session.run(train))
            found += [final.final_ops_values, _checkpoints(folder)]
        return found, len(_summarized_steps(tf, folder))


def case_monitored_session_ends_with_its_input(tf):
    number = tf.train.range_input_producer(3, num_epochs=1, shuffle=False).dequeue()
    offset, calls = tf.placeholder(tf.int32), []
    total = number + offset
    scaffold = tf.train.Scaffold(init_fn=lambda scaffold, session: calls.append("init"))
    hooks = [tf.train.FeedFnHook(lambda: {offset: 10})]
    with tf.train.SingularMonitoredSession(hooks, scaffold) as session:
        while not session.should_stop():
            calls.append(session.run(total))
    with tf.Graph().as_default():
        loss = tf.constant(np.nan)
        session = tf.train.MonitoredSession(hooks=[tf.train.NanTensorHook(loss)])
        return calls, raised(session.run, loss)


def case_supervisor_resumes(tf):
    step, train = _counting(tf)
    found = []
    with tempfile.TemporaryDirectory() as folder:
        supervisor = tf.train.Supervisor(logdir=folder, save_model_secs=0)
        for _ in range(2):
            with supervisor.managed_session() as session:
                found += [session.run(train), session.run(train), supervisor.should_stop()]
                supervisor.saver.save(session, supervisor.save_path, step)
        return found, supervisor.should_stop(), _checkpoints(folder)


def case_slim_training(tf):
    _, train = _counting(tf)
    with tempfile.TemporaryDirectory() as folder:
        last = tf.contrib.slim.learning.train(train, folder, number_of_steps=4)
        return last, os.path.basename(tf.train.latest_checkpoint(folder))


def case_slim_provider(tf):
    slim, pixels = tf.contrib.slim, np.arange(12, dtype=np.uint8).reshape(2, 2, 3)
    features = {"image/encoded": tf.FixedLenFeature([], tf.string)}
    features["image/format"] = tf.FixedLenFeature([], tf.string, "png")
    features["label"] = tf.VarLenFeature(tf.int64)
    sides = ["box/" + side for side in ("ymin", "xmin", "ymax", "xmax")]
    features.update({side: tf.VarLenFeature(tf.float32) for side in sides})
    handlers = {
        "image": slim.tfexample_decoder.Image(),
        "label": slim.tfexample_decoder.Tensor("label", shape=[]),
        "box": slim.tfexample_decoder.BoundingBox(prefix="box/"),
    }
    example = tf.train.Example()
    entries = example.features.feature
    entries["image/encoded"].bytes_list.value.append(tf.Session().run(tf.image.encode_png(pixels)))
    entries["label"].int64_list.value.append(4)
    for at, side in enumerate(sides):
        entries[side].float_list.value.extend([at, at / 2])
    with tempfile.TemporaryDirectory() as folder:
        with tf.python_io.TFRecordWriter(os.path.join(folder, "a.record")) as writer:
            writer.write(example.SerializeToString())
        decoder = slim.tfexample_decoder.TFExampleDecoder(features, handlers)
        dataset = slim.dataset.Dataset(folder + "/*.record", tf.TFRecordReader, decoder, 1, {})
        provider = slim.dataset_data_provider.DatasetDataProvider(dataset, 2, num_epochs=2)
        items = provider.get(["image", "label", "box"])
        queue = slim.prefetch_queue.prefetch_queue(items, dynamic_pad=True)
        return pulled(tf, queue.dequeue()), [static_shape(item) for item in items]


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


def case_gfile_reads_and_writes_apart(tf):
    files, found = tf.io.gfile, []
    with tempfile.TemporaryDirectory() as folder:
        path = folder + "/words"
        with files.GFile(path, "wb") as file:
            file.write(b"ab\r\ncd")
        files.copy(src=path, dst=path + "2")
        with files.GFile(path, "a+") as file:
            file.write("e")
            file.flush()
            found += [file.read(3), file.tell(), list(file)]
        return found, files.exists(path=path), len(files.glob(pattern=path + "*"))


def case_nests_with_ranges_and_composites(tf):
    sparse = tf.SparseTensor([[0]], [1], [2])
    doubled = tf.nest.map_structure(lambda x: x * 2, {"a": sparse}, expand_composites=True)["a"]
    counts = [len(tf.nest.flatten([sparse, range(2)], expand)) for expand in (False, True)]
    return counts, tf.nest.map_structure(str, range(2)), run(tf, doubled.dense_shape)
