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
