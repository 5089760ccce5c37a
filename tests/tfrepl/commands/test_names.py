"""Whatever name the shell prints, it accepts."""

import pytest
from transcripts import Transcript

MODEL = """
class Net:
    def __init__(self):
        images = tf.placeholder(tf.float32, [1, 2])
        w = tf.Variable([[1.0], [2.0]])
        kept = tf.get_variable("v", initializer=3.0, use_resource=True)
        self.features = tf.matmul(images, w) * kept
        sizes = {"h1": tf.square(self.features)}
        with tf.name_scope("a_very_long_scope_name"):
            logits = tf.layers.dense(sizes["h1"], 3, kernel_initializer=tf.ones_initializer())
            loss = tf.reduce_sum(tf.abs(logits), name="total")
        train = tf.train.AdamOptimizer().minimize(loss)
Net();
init
feed images = ones
"""


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("images", "Placeholder"),
        ("w", "Variable"),
        ("kept", "v"),
        ("w.initializer", "Variable/Assign"),
        ("self.features", "mul"),
        ("sizes['h1']", "Square"),
        ("logits", "a_very_long_scope_name/dense/BiasAdd"),
        ("train", "Adam"),
        ("total", "a_very_long_scope_name/total"),
        ("…/dense/BiasAdd", "a_very_long_scope_name/dense/BiasAdd"),
        ("a_very…me/Abs", "a_very_long_scope_name/Abs"),
    ],
)
def test_names_from_a_function_that_has_returned(name, node):
    assert Transcript(MODEL).json(f"node {name}")["name"] == node


def test_they_work_in_slices_and_expressions():
    shell = Transcript(MODEL)
    assert shell.json("show logits[0, 1]")["value"] == 81
    assert shell.json("show sizes['h1']")["value"] == [[81]]
    assert shell.json("show loss / 3")["value"] == 81


def test_every_operand_of_every_stop_can_be_shown_by_its_label():
    shell = Transcript(MODEL, width=200)
    screen, labels = shell("debug train"), set()
    while screen.startswith("paused"):
        labels |= {line.split()[1] for line in screen.splitlines()[1:] if line.startswith("  ")}
        screen = shell("step")
    assert {"images", "w", "logits"} <= labels
    for label in labels:
        shell(f"nodes {label}")


def test_nodes_that_share_a_name_are_listed():
    shell = Transcript("""
def tower(x):
    for _ in range(2):
        x = tf.square(x)
    return x + 1
y = tower(tf.constant(2.0))
""")
    assert [each["value"] for each in shell.json("show x")["values"]] == [4, 16]
    for line in ("node x", "show x + 1"):
        said = shell.failure(line)
        assert "2 nodes" in said and "`Square_1`  <input" in said


def test_a_python_value_comes_before_a_name_of_the_past():
    shell = Transcript(MODEL + "loss = 0.25")
    assert shell.json("show loss")["value"] == 0.25
    assert shell.json("node loss")["op"] == "Sum"


def test_a_result_has_the_name_that_each_caller_gave_it():
    shell = Transcript("""
def layer(x):
    result = tf.square(x + 1)
    return result
def model(x):
    hidden = layer(x)
    logits = layer(hidden)
    return -logits
model(tf.constant(1.0));
""")
    assert [shell.json(f"show {name}")["value"] for name in ("hidden", "logits")] == [4, 25]
    assert len(shell.json("show result")["values"]) == 2


def test_a_name_that_another_node_has_taken_is_not_printed_for_this_one():
    shell = Transcript("""
def model():
    loss = tf.square(2.0)
    return tf.negative(loss, name="loss")
y = model()
debug y
""")
    assert shell("step").splitlines()[1].split()[:2] == ["x", "Square"]
    assert "also gave the name `loss` to `Square`" in shell("show loss")
