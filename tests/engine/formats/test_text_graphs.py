"""Graphs in text format, as people type them."""

import pytest

import engine as tf


def opened(folder, values, extra=b""):
    tensor = b"tensor { dtype: DT_STRING %s }" % values
    text = b'node { name: "c" op: "Const" %s attr { key: "value" value { %s } } }' % (extra, tensor)
    (folder / "graph.pbtxt").write_bytes(text)
    return tf.open_model(folder / "graph.pbtxt")


def test_a_string_keeps_bytes_that_are_not_utf_8(tmp_path):
    assert (
        opened(tmp_path, b'string_val: "caf\xe9 d\xe9cor"').session.run("c:0")
        == b"caf\xe9 d\xe9cor"
    )


@pytest.mark.parametrize(
    ("values", "extra", "field"),
    [
        (b'strings: "a"', b"", "strings"),
        (b"", b'inputs: "x"', "inputs"),
        (b'strings: "a"', b"novelty: 1", "strings"),
    ],
)
def test_a_misspelled_field_is_named(tmp_path, values, extra, field):
    with pytest.raises(tf.ModelError, match=f'line 1 .* no field named "{field}"'):
        opened(tmp_path, values, extra)


def test_a_field_of_a_later_version_is_skipped(tmp_path):
    assert opened(tmp_path, b'string_val: "a"', b"novelty { a: 1 }").session.run("c:0") == b"a"
