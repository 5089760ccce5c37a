"""Each file that we write, TensorFlow opens with the same values, and the other way round."""

import importlib

import numpy as np
import pytest

tensorflow = pytest.importorskip("tensorflow")

import engine  # noqa: E402
from engine.core import registry  # noqa: E402
from engine.formats import records  # noqa: E402
from engine.formats.events import EventsWriter  # noqa: E402
from engine.formats.protobuf import protos, schema  # noqa: E402
from engine.library.loading import open_model  # noqa: E402

real = tensorflow.compat.v1
both_ways = pytest.mark.parametrize(
    ("writer", "reader"), [(engine, real), (real, engine)], ids=["ours", "theirs"]
)

VALUES = {
    "matrix": np.float32([[1, 2], [3, 4]]),
    "double": np.float64(0.1),
    "half": np.float16([0.5, -2]),
    "step": np.int64([2**40]),
    "bytes": np.uint8([0, 255]),
    "flags": np.array([True, False]),
    "words": np.array([b"", b"\xff" * 200], object),
    "waves": np.complex64([1 + 2j]),
    "large": np.arange(200_000, dtype=np.float32),
}
X = np.float32([[1, 0], [2, -1]])


def network(tf, use_resource):
    """A variable that is read inside a cond inside a loop."""
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    w = tf.Variable(VALUES["matrix"], name="w", use_resource=use_resource)

    def body(i, v):
        return i + 1, tf.cond(i < 2, lambda: tf.matmul(v, w), lambda: v - 1)

    return x, tf.identity(tf.while_loop(lambda i, v: i < 3, body, [0, x])[1], name="y")


def check_network(session):
    expected = X @ VALUES["matrix"] @ VALUES["matrix"] - 1
    np.testing.assert_array_equal(session.run("y:0", {"x:0": X}), expected)


@both_ways
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sharded", [False, True])
def test_checkpoints(tmp_path, writer, reader, version, sharded):
    def build(tf, fill):
        variables = {k: tf.Variable(fill(v), name=k, use_resource=False) for k, v in VALUES.items()}
        return variables, tf.train.Saver(write_version=version, sharded=sharded)

    with writer.Graph().as_default(), writer.Session() as session:
        saver = build(writer, lambda value: value)[1]
        session.run(writer.global_variables_initializer())
        for _ in range(2):
            saver.save(session, str(tmp_path / "model"), 3)
    with reader.Graph().as_default(), reader.Session() as session:
        variables, saver = build(reader, np.copy)
        saver.restore(session, reader.train.latest_checkpoint(str(tmp_path)))
        for name, value in session.run(variables).items():
            np.testing.assert_array_equal(value, VALUES[name])


@both_ways
@pytest.mark.parametrize("version", [1, 2])
def test_partitioned_variables(tmp_path, writer, reader, version):
    table = np.arange(600, dtype=np.float32).reshape(200, 3)

    def build(tf, starts, scale):
        parts = []
        for start, rows in zip((0, *starts), np.split(table * scale, starts)):
            describe = real.Variable.SaveSliceInfo if tf is real else protos.SaveSliceInfoDef
            parts.append(tf.Variable(rows))
            parts[-1]._save_slice_info = describe(
                full_name="table", full_shape=[200, 3], var_offset=[start, 0], var_shape=rows.shape
            )
        return parts, tf.train.Saver(write_version=version)

    with writer.Graph().as_default(), writer.Session() as session:
        saver = build(writer, [70, 71], 1)[1]
        session.run(writer.global_variables_initializer())
        prefix = saver.save(session, str(tmp_path / "model"))
    with reader.Graph().as_default(), reader.Session() as session:
        parts, saver = build(reader, [100], 0)
        saver.restore(session, prefix)
        np.testing.assert_array_equal(np.concatenate(session.run(parts)), table)


@both_ways
@pytest.mark.parametrize("use_resource", [False, True])
def test_meta_graphs_and_saved_models(tmp_path, writer, reader, use_resource):
    real.disable_control_flow_v2()
    with writer.Graph().as_default(), writer.Session() as session:
        x, y = network(writer, use_resource)
        session.run(writer.global_variables_initializer())
        saver = writer.train.Saver()
        prefix = saver.save(session, str(tmp_path / "model"), strip_default_attrs=True)
        saver.export_meta_graph(str(tmp_path / "text"), as_text=True)
        writer.saved_model.simple_save(session, str(tmp_path / "export"), {"x": x}, {"y": y})
    for meta in (f"{prefix}.meta", str(tmp_path / "text")):
        with reader.Graph().as_default(), reader.Session() as session:
            saver = reader.train.import_meta_graph(meta)
            saver.restore(session, prefix)
            check_network(session)
            assert [variable.name for variable in reader.trainable_variables()] == ["w:0"]
            saver.save(session, str(tmp_path / "again"))
    with reader.Graph().as_default(), reader.Session() as session:
        meta = reader.saved_model.loader.load(session, ["serve"], str(tmp_path / "export"))
        check_network(session)
        assert meta.signature_def["serving_default"].outputs["y"].name == "y:0"


@both_ways
def test_constants_of_every_type(writer, reader):
    with writer.Graph().as_default() as graph:
        for name, value in VALUES.items():
            writer.constant(value, name=name)
            writer.constant(value.flat[-1], shape=[3], name=f"{name}_repeated")
    with reader.Graph().as_default(), reader.Session() as session:
        data = graph.as_graph_def().SerializeToString()
        reader.import_graph_def(reader.GraphDef.FromString(data), name="")
        for name, value in VALUES.items():
            np.testing.assert_array_equal(session.run(f"{name}:0"), value)
            assert session.run(f"{name}_repeated:0").tolist() == [value.flat[-1]] * 3


def run_in_tensorflow(graph_def, fetch, feed):
    with real.Graph().as_default(), real.Session() as session:
        real.import_graph_def(real.GraphDef.FromString(graph_def.SerializeToString()), name="")
        return session.run(fetch, feed)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_graph_that_we_freeze(use_resource):
    with engine.Session() as session:
        network(engine, use_resource)
        session.run(engine.global_variables_initializer())
        frozen = engine.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        expected = session.run("y:0", {"x:0": X})
    np.testing.assert_array_equal(run_in_tensorflow(frozen, "y:0", {"x:0": X}), expected)


def test_a_tensorflow_2_model_opens_and_freezes_through_its_functions(tmp_path):
    real.enable_control_flow_v2()
    module = tensorflow.Module()
    module.w = tensorflow.Variable(VALUES["matrix"])

    @tensorflow.function(input_signature=[tensorflow.TensorSpec([None, 2])], autograph=False)
    def serve(x):
        def body(i, v):
            row = tensorflow.gather(module.w, [1])
            return i + 1, tensorflow.cond(i < 2, lambda: v @ module.w, lambda: v - row)

        return tensorflow.while_loop(lambda i, v: i < 3, body, [0, x])[1]

    tensorflow.saved_model.save(module, str(tmp_path), serve)
    model = open_model(tmp_path)
    signature = model.signatures[model.signature]
    feed, fetch = {signature.inputs["x"]: X}, signature.outputs["output_0"]
    assert model.warnings == ()
    np.testing.assert_array_equal(model.session.run(fetch, feed), serve(X))
    frozen = engine.graph_util.convert_variables_to_constants(
        model.session, model.graph.as_graph_def(), [fetch.split(":")[0]]
    )
    assert "DT_RESOURCE" not in str(frozen)
    np.testing.assert_array_equal(run_in_tensorflow(frozen, fetch, feed), serve(X))
    engine.import_graph_def(frozen, name="")
    np.testing.assert_array_equal(engine.Session().run(fetch, feed), serve(X))


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records(tmp_path, compression):
    written, path = [b"", b"record" * 100_000, b"last"], str(tmp_path / "records")
    with records.RecordWriter(path, compression) as writer:
        for record in written:
            writer.write(record)
    assert list(real.io.tf_record_iterator(path, compression or None)) == written
    with real.io.TFRecordWriter(path, compression) as writer:
        for record in written:
            writer.write(record)
    assert list(records.read_records(path, compression)) == written


def test_event_files(tmp_path):
    summary = {"value": [{"tag": "loss", "simple_value": 0.5}]}
    ours = EventsWriter(tmp_path / "ours")
    ours.WriteEvent(engine.Event(step=3, summary=summary))
    ours.Close()
    with real.Graph().as_default(), real.summary.FileWriter(str(tmp_path / "theirs")) as theirs:
        theirs.add_event(real.Event(step=3, summary=summary))
    for reader, path in ((real, ours.path), (engine, next((tmp_path / "theirs").iterdir()))):
        last = list(reader.train.summary_iterator(str(path)))[-1]
        assert (last.step, last.summary.value[0].simple_value) == (3, 0.5)


def test_our_schema_is_part_of_tensorflows():
    theirs = real.GraphDef.DESCRIPTOR.file.pool
    # TensorFlow 2 has dropped boosted trees.
    names = [name for key, part in schema.PARTS.items() if key != "trees" for name in part.messages]
    importlib.import_module("tensorflow.core.util.saved_tensor_slice_pb2")
    importlib.import_module("tensorflow.core.protobuf.tensor_bundle_pb2")
    for name in set(names) - {"ProjectorConfig", "EmbeddingInfo", "SpriteMetadata"}:
        known = theirs.FindMessageTypeByName(f"tensorflow.{name}").fields_by_name
        for field in getattr(protos, name).DESCRIPTOR.fields:
            other = known[field.name]
            assert (field.number, field.type, field.is_repeated) == (
                other.number,
                other.type,
                other.is_repeated,
            ), field.full_name
            for value in field.enum_type.values if field.enum_type else ():
                assert other.enum_type.values_by_name[value.name].number == value.number


def test_our_ops_export_only_attrs_that_tensorflow_has():
    from tensorflow.python.framework import op_def_registry

    foreign = []
    for name, ours in registry.all_types().items():
        # Ops that start with `_` are an optimizer's, and change from one release to the next.
        if name[0] != "_" and (theirs := op_def_registry.get(name)) is not None:
            implied = {a.type_attr for a in (*ours.inputs, *ours.outputs)}
            implied |= {a.count_attr for a in (*ours.inputs, *ours.outputs)}
            declared = {key for key in (*implied, *ours.attrs) if key and key[0] != "_"}
            known = {attr.name for attr in theirs.attr}
            required = {attr.name for attr in theirs.attr if not attr.HasField("default_value")}
            foreign += [f"{name} has {key}" for key in declared - known]
            foreign += [f"{name} lacks {key}" for key in required - declared]
    assert not foreign


@pytest.mark.parametrize("use_resource", [False, True])
def test_tensorflow_differentiates_our_loops_and_conds(tmp_path, use_resource):
    def slope(tf, session):
        (grad,) = tf.gradients(session.graph.get_tensor_by_name("y:0"), tf.trainable_variables())
        session.run(tf.global_variables_initializer())
        return session.run(grad, {"x:0": X})

    with engine.Graph().as_default(), engine.Session() as session:
        network(engine, use_resource)
        engine.train.export_meta_graph(tmp_path / "model.meta")
        expected = slope(engine, session)
    with real.Graph().as_default(), real.Session() as session:
        real.train.import_meta_graph(str(tmp_path / "model.meta"))
        np.testing.assert_allclose(slope(real, session), expected)
