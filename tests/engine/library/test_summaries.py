"""Event files, and the older ways to make summaries. tests/recorded compares their contents."""

import pytest

import engine as tf


def test_the_0x_names_write_a_log(tmp_path):
    tf.scalar_summary(["a", "b"], [1.0, 2.0])
    tf.histogram_summary("spread", [1, 2])
    tf.image_summary("picture", tf.zeros([2, 1, 1, 1]), max_images=1)
    tf.contrib.layers.summarize_activation(tf.nn.relu([-1.0, 1.0, 1.0, 1.0]))
    merged = tf.merge_summary([tf.merge_all_summaries()])
    with tf.Session() as session:
        writer = tf.train.SummaryWriter(tmp_path / "log", graph_def=session.graph_def)
        writer.add_summary(session.run(merged), 3)
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="own", simple_value=4)]))
        writer.add_run_metadata(tf.RunMetadata(), "step 3")
        with pytest.raises(TypeError, match="run it first"):
            writer.add_summary(merged)
    [path] = (tmp_path / "log").iterdir()
    _, graph, meta, ours, own, metadata = tf.train.summary_iterator(path)
    assert tf.MetaGraphDef.FromString(meta.meta_graph_def).graph_def.node[-1].name == merged.op.name
    assert tf.GraphDef.FromString(graph.graph_def).node[-1].name == merged.op.name
    assert {value.tag: value.simple_value for value in ours.summary.value} == {
        "a": 1,
        "b": 2,
        "Relu/zeros": 0.25,
        **dict.fromkeys(["spread", "picture/image", "Relu/activation"], 0),
    }
    assert (ours.step, own.summary.value[0].simple_value) == (3, 4)
    assert metadata.tagged_run_metadata.tag == "step 3"


def test_a_repeated_tag_is_refused():
    merged = tf.merge_summary([tf.scalar_summary("loss", 1.0), tf.scalar_summary("loss", 2.0)])
    with pytest.raises(tf.errors.InvalidArgumentError, match="Duplicate tag loss"):
        tf.Session().run(merged)


def test_the_projector_gets_its_file(tmp_path):
    projector = tf.contrib.tensorboard.plugins.projector
    config = projector.ProjectorConfig()
    config.embeddings.add().tensor_name = "words:0"
    projector.visualize_embeddings(tf.summary.FileWriter(tmp_path), config)
    assert 'tensor_name: "words:0"' in (tmp_path / "projector_config.pbtxt").read_text()
