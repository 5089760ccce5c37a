"""freeze_graph, optimize_for_inference and inspect_checkpoint, as export scripts call them."""

import pytest

import engine as tf
from engine.library.loading import open_model

tools = tf.python.tools


@pytest.fixture
def prefix(tmp_path):
    x = tf.placeholder(tf.float32, [None], name="x")
    with tf.device("/gpu:0"):
        weight = tf.Variable([2.0, 3.0], name="weight")
    tf.identity(tf.identity(tf.negative(x, name="negated")) * weight, name="y")
    with tf.Session() as session:
        session.run(weight.initializer)
        tf.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": x})
        tf.train.write_graph(session.graph, str(tmp_path), "graph.pbtxt")
        return tf.train.Saver().save(session, str(tmp_path / "model"))


@pytest.mark.parametrize("source", ["graph", "meta", "saved"])
def test_freezing_from_files(tmp_path, prefix, source):
    target = str(tmp_path / "frozen.pb")
    frozen = tools.freeze_graph.freeze_graph(
        str(tmp_path / "graph.pbtxt") if source == "graph" else "",
        *("", False, prefix, "y, negated", "", "", target, True, ""),
        input_meta_graph=f"{prefix}.meta" if source == "meta" else None,
        input_saved_model_dir=str(tmp_path / "saved") if source == "saved" else None,
    )
    assert not any(node.device or "Variable" in node.op for node in frozen.node)
    assert open_model(target).session.run("y:0", {"x:0": [1, 1]}).tolist() == [-2, -3]

    optimize = tools.optimize_for_inference_lib.optimize_for_inference
    cut = optimize(frozen, ["negated"], ["y"], tf.float32.as_datatype_enum)
    assert sorted(node.op for node in cut.node) == ["Const", "Identity", "Mul", "Placeholder"]


def test_printing_a_checkpoint(prefix, capsys):
    tools.inspect_checkpoint.print_tensors_in_checkpoint_file(prefix, "", True)
    assert capsys.readouterr().out == "tensor_name:  weight\n[2. 3.]\n# Total number of params: 2\n"
