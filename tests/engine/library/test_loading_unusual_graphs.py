"""Files that need more than importing and restoring before they are of use."""

import numpy as np
import pytest

import engine as tf
from engine.library.loading import open_model


def written(tmp_path):
    return tf.train.write_graph(tf.get_default_graph(), str(tmp_path), "graph.pbtxt")


def test_tables_are_filled_from_the_graph_and_never_from_other_files(tmp_path):
    vocabulary = tmp_path / "words.txt"
    vocabulary.write_text("b\n")
    own = tf.lookup.KeyValueTensorInitializer(["a", "b"], [3, 4])
    found = tf.lookup.StaticHashTable(own, -1).lookup(tf.constant(["b"]))
    outside = tf.contrib.lookup.index_table_from_file(str(vocabulary)).lookup(tf.constant(["b"]))
    model = open_model(written(tmp_path))
    assert model.session.run(found.name).tolist() == [4]
    assert "--allow-io" in model.warnings[0]
    with pytest.raises(tf.errors.FailedPreconditionError):
        model.session.run(outside.name)


def test_a_function_dumped_as_a_graph_takes_its_arguments_as_feeds(tmp_path):
    path = tmp_path / "dump.pbtxt"
    typed = "attr { key: 'T' value { type: DT_FLOAT } } attr { key: 'index' value { i: 0 } }"
    path.write_text(
        f"node {{ name: 'x' op: '_Arg' {typed} }}\n"
        "node { name: 'y' op: 'Neg' input: 'x' }\n"
        f"node {{ name: 'out' op: '_Retval' input: 'y' {typed} }}\n"
    )
    model = open_model(path)
    assert not model.warnings
    assert model.session.run("y:0", {"x:0": np.float32(2)}) == -2
    with pytest.raises(tf.errors.InvalidArgumentError, match="You must feed"):
        model.session.run("out")


def test_a_cycle_is_cut_for_viewing_and_comes_back_on_export(tmp_path):
    x = tf.constant(1.0, name="x")
    tf.negative(tf.add(x, x, name="a"), name="b")
    tf.square(x, name="beside")
    graph_def = tf.get_default_graph().as_graph_def()
    graph_def.node[1].input[1] = "b"
    model = open_model(tf.train.write_graph(graph_def, str(tmp_path), "cycle.pbtxt"))
    assert "a -> b -> a" in model.warnings[0]
    assert model.session.run("beside:0") == 1
    assert model.session.run("b:0", {"a/cycle:0": 2}) == -2
    with pytest.raises(tf.errors.UnimplementedError, match="cycle"):
        model.session.run("b:0")
    assert model.graph.as_graph_def().node == graph_def.node
    with pytest.raises(ValueError, match="cycle"):
        tf.import_graph_def(graph_def)


def test_old_ops_that_stand_for_a_function_run_it(tmp_path):
    path = tmp_path / "defun.pbtxt"
    path.write_text("""
        node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'grad' op: 'SymbolicGradient' input: 'x' input: 'x'
               attr { key: 'f' value { func { name: 'Squared' } } }
               attr { key: 'Tout' value { list { type: DT_FLOAT } } } }
        node { name: 'engine' op: 'TRTEngineOp' input: 'x'
               attr { key: 'segment_funcdef_name' value { s: 'Squared' } }
               attr { key: 'OutT' value { list { type: DT_FLOAT } } } }
        library { function {
            signature { name: 'Squared' input_arg { name: 'a' type: DT_FLOAT }
                        output_arg { name: 'b' type: DT_FLOAT } }
            node_def { name: 'product' op: 'Mul' input: 'a' input: 'a' }
            ret { key: 'b' value: 'product:z:0' } } }
    """)
    assert open_model(path).session.run(["grad:0", "engine:0"], {"x:0": 3}) == [18, 9]


def test_partitioned_variables_are_restored_without_a_saver_in_the_graph(tmp_path):
    partitioner = tf.fixed_size_partitioner(2)
    table = tf.get_variable("table", [5], partitioner=partitioner)
    whole = tf.identity(table)
    tf.train.export_meta_graph(str(tmp_path / "model.meta"))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(tmp_path / "model"), write_meta_graph=False)
        expected = session.run(whole)
    np.testing.assert_array_equal(open_model(tmp_path).session.run(whole.name), expected)


def test_variables_are_restored_though_a_table_is_not_in_the_checkpoint(tmp_path):
    weight = tf.Variable(3.0)
    with tf.Session() as session:
        session.run(weight.initializer)
        tf.train.Saver().save(session, str(tmp_path / "model"), write_meta_graph=False)
    tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
    tf.train.Saver().export_meta_graph(str(tmp_path / "model.meta"))
    model = open_model(tmp_path)
    assert "Only plain variables" in model.warnings[0]
    assert model.session.run(weight.name) == 3
