"""TensorBoard reads our logs, and pipelines pass between TensorFlow and the engine."""

import numpy as np
import pytest

import engine

tensorflow = pytest.importorskip("tensorflow").compat.v1


def test_tensorboard_reads_our_logs(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    tf = engine
    x = tf.placeholder(tf.float32, [], name="x")
    tf.summary.scalar("loss", x)
    tf.summary.histogram("weights", x * [1.0, 2.0, 3.0])
    tf.summary.image("picture", tf.ones([1, 4, 5, 3]) * x, max_outputs=1)
    tf.summary.audio("sound", tf.zeros([1, 8]), 8000, max_outputs=1)
    tf.summary.text("note", tf.as_string(x, precision=1))
    merged = tf.summary.merge_all()
    with tf.Session() as session, tf.summary.FileWriter(tmp_path, session.graph) as writer:
        for step in (1, 2):
            writer.add_summary(session.run(merged, {x: step / 2}), step)
    log = reading.EventAccumulator(str(tmp_path), {reading.HISTOGRAMS: 0}).Reload()
    assert [(event.step, event.value) for event in log.Scalars("loss")] == [(1, 0.5), (2, 1.0)]
    assert log.Histograms("weights")[1].histogram_value.sum == 6
    assert log.Images("picture/image")[0].width == 5
    assert log.Audio("sound/audio")[0].length_frames == 8
    assert log.Tensors("note")[0].tensor_proto.string_val == [b"0.5"]
    assert log.Graph().node[0].name == "x"


def build_pipeline(tf, path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["w1"], [7]), -1)
    features = {"word": tf.FixedLenFeature([], tf.string), "ids": tf.VarLenFeature(tf.int64)}

    def parse(record):
        parsed = tf.parse_single_example(record, features)
        return table.lookup(parsed["word"]), tf.sparse_tensor_to_dense(parsed["ids"])

    dataset = tf.data.TFRecordDataset(path).map(parse).filter(lambda _, ids: tf.size(ids) > 0)
    iterator = tf.data.make_initializable_iterator(dataset.padded_batch(3, ([], [None])))
    tf.group(iterator.initializer, tf.tables_initializer(), name="start")
    counts = tf.data.Dataset.range(4).flat_map(tf.data.Dataset.range).shuffle(1).batch(9)
    count = tf.data.make_one_shot_iterator(counts).get_next()
    return [tensor.name for tensor in (*iterator.get_next(), count)]


@pytest.mark.parametrize(("maker", "runner"), [(engine, tensorflow), (tensorflow, engine)])
def test_each_runs_the_others_pipeline(tmp_path, maker, runner):
    path = str(tmp_path / "examples")
    with maker.python_io.TFRecordWriter(path) as writer:
        for n in range(3):
            example = maker.train.Example()
            example.features.feature["word"].bytes_list.value.append(b"w%d" % n)
            example.features.feature["ids"].int64_list.value.extend([n] * n)
            writer.write(example.SerializeToString())
    with maker.Graph().as_default() as graph:
        names = build_pipeline(maker, path)
    with runner.Graph().as_default(), runner.Session() as session:
        graph_def = runner.GraphDef.FromString(graph.as_graph_def().SerializeToString())
        runner.import_graph_def(graph_def, name="")
        session.run("start")
        values = session.run(names)
    for value, wanted in zip(values, ([7, -1], [[1, 0], [2, 2]], [0, 0, 1, 0, 1, 2])):
        np.testing.assert_array_equal(value, wanted)
