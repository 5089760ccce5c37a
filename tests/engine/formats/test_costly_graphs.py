"""Small graphs that ask for much open in little memory, or are refused by a stated limit."""

import tracemalloc

import numpy as np
import pytest

import engine as tf
from tfrepl.analysis.variables import variable_facts

VAST = 2**27


def attr(key, value):
    return f'attr {{ key: "{key}" value {{ {value} }} }}'


def node(name, op, inputs=(), *attrs):
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {" ".join(attrs)} }}\n'


def shape(*sizes):
    return " ".join(f"dim {{ size: {size} }}" for size in sizes)


def tensor(dtype, values, *sizes):
    return f"tensor {{ dtype: {dtype} tensor_shape {{ {shape(*sizes)} }} {values} }}"


def const(name, *stored):
    return node(name, "Const", (), attr("value", tensor(*stored)))


def typed(name, op, dtype, *sizes):
    declared = shape(*sizes) or "unknown_rank: true"
    return node(
        name, op, (), attr("dtype", f"type: {dtype}"), attr("shape", f"shape {{ {declared} }}")
    )


def chain(op, length):
    return "".join(node(f"n{at + 1}", op, [f"n{at}"] * 2) for at in range(length))


X = typed("x", "Placeholder", "DT_FLOAT")
ONES = const("ones", "DT_INT32", "int_val: 1", VAST)
TABLE = node(
    "table",
    "HashTableV2",
    (),
    *(attr(key, "type: DT_INT32") for key in ("key_dtype", "value_dtype")),
)
COSTLY = {
    "padded": const("c", "DT_FLOAT", "float_val: [1, 2]", VAST),
    "padded strings": const("c", "DT_STRING", 'string_val: ["a", "b"]', VAST),
    "padded attr": node(
        "c", "Mystery", (), attr("t", tensor("DT_FLOAT", "float_val: [1, 2]", VAST))
    ),
    "shape": X + ONES + node("y", "Reshape", ["x", "ones"]),
    "permutation": X + ONES + node("y", "Transpose", ["x", "ones"]),
    "slice": X + ONES + node("y", "Slice", ["x", "ones", "ones"]),
    "doubling rank": typed("n0", "Placeholder", "DT_INT32", 1, 1) + chain("Gather", 24),
    "doubling string": X
    + const("n0", "DT_STRING", 'string_val: "a"', 1)
    + chain("Add", 27)
    + node("length", "StringLength", ["n27"])
    + node("y", "Reshape", ["x", "length"]),
    "initializer": ONES
    + typed("v", "VariableV2", "DT_INT32", VAST)
    + node("v/Assign", "Assign", ["v", "ones"]),
    "table": TABLE + ONES + node("fill", "InitializeTableV2", ["table", "ones", "ones"]),
}


@pytest.fixture
def opened(tmp_path):
    def opened(text):
        (tmp_path / "graph.pbtxt").write_text(text)
        return tf.open_model(tmp_path / "graph.pbtxt")

    return opened


@pytest.mark.parametrize("case", COSTLY)
def test_it_opens_in_little_memory(opened, case):
    tracemalloc.start()
    try:
        model = opened(COSTLY[case])
        variable_facts(model.graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30e6
    assert not any("malformed" in warning for warning in model.warnings)


def test_a_skipped_table_is_named(opened):
    [warning] = opened(COSTLY["table"]).warnings
    assert "fill was skipped: ones makes 134,217,728 values" in warning


@pytest.mark.parametrize(
    "one",
    [
        node("n{}", "Unpack", ["x"], attr("num", "i: 99999")),
        node("n{}", "Identity", ["absent{}:99998"]),
    ],
    ids=["declared", "dangling"],
)
def test_too_many_outputs_in_all_are_refused(opened, one):
    with pytest.raises(tf.ModelError, match="more outputs than the limit"):
        opened(X + "".join(one.replace("{}", str(at)) for at in range(50)))


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("DT_FLOAT", "float_val: [1, 2]", [1, 2]),
        ("DT_STRING", 'string_val: ["a", "b"]', [b"a", b"b"]),
    ],
)
def test_a_padded_constant_runs_and_is_exported_as_it_came(opened, dtype, values, expected):
    model = opened(const("c", dtype, values, 100, 50))
    value = model.session.run("c:0")
    assert value.shape == model.graph.get_tensor_by_name("c:0").sizes == (100, 50)
    assert value.ravel().tolist() == expected[:1] + expected[1:] * 4999
    [written] = model.graph.as_graph_def().node
    assert (written.op, sorted(written.attr)) == ("Const", ["dtype", "value"])
    assert written.ByteSize() < 100
    np.testing.assert_array_equal(tf.make_ndarray(written.attr["value"].tensor), value)
