"""The commands that list and describe nodes."""

import pytest
from transcripts import Transcript

MODEL = """
x = tf.placeholder(tf.float32, [None, 3], name='input')
labels = tf.placeholder(tf.float32, [None, 2], name='labels')
with tf.variable_scope('dense'):
    w = tf.get_variable('w', [3, 2], regularizer=tf.nn.l2_loss)
    scale = tf.get_variable('scale', [], initializer=tf.ones_initializer(), trainable=False)
    logits = tf.multiply(tf.matmul(x, w), scale, name='logits')
loss = tf.reduce_mean(tf.square(logits - labels), name='loss')
"""
TRAINING = """
train = tf.train.AdamOptimizer().minimize(loss)
tf.summary.scalar('cost', loss)
start = tf.global_variables_initializer()
saver = tf.train.Saver()
"""


def names(shell, line, key="nodes"):
    return [each["name"] for each in shell.json(line)[key]]


@pytest.fixture
def shell():
    return Transcript(MODEL)


def test_nodes_shows_python_names_shapes_and_lines():
    shell = Transcript("x = tf.placeholder(tf.int64, [None, 3])\nparts = {'a': tf.square(x)}")
    header, first, second = (line.split() for line in shell("nodes").splitlines())
    assert header == ["name", "python", "op", "output", "made", "at"]
    assert first[:5] == ["Placeholder", "x", "Placeholder", "i64[?,3]", "<input"]
    assert second[:2] == ["Square", "parts['a']"]


def test_nodes_filters(shell):
    assert names(shell, "nodes *logits") == ["dense/logits"]
    assert names(shell, "nodes logits") == ["dense/logits"]
    assert names(shell, "nodes dense --op matmul,Variable*") == [
        "dense/w",
        "dense/scale",
        "dense/MatMul",
    ]
    assert names(shell, "nodes --role input") == ["input", "labels"]
    assert "Did you mean `MatMul`?" in shell("nodes --op MatMull")
    assert "└ logits" in shell("nodes --tree")


def test_long_names_are_cut_only_at_a_terminal():
    make = f"c = tf.constant(1, name='{'scope/' * 30}end')"
    assert "scope/" * 30 + "end" in Transcript(make)("nodes")
    lines = Transcript(make, width=80)("nodes").splitlines()
    assert max(map(len, lines)) <= 80
    assert "/end" in lines[1]


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("x", "input"),
        ("input", "input"),  # The node, not the builtin.
        ("input:0", "input"),
        ("'dense/logits'", "dense/logits"),
        ("dense/Mat*", "dense/MatMul"),
        ("[x, labels][1]", "labels"),
        ("logits.op.inputs[0]", "dense/MatMul"),
    ],
)
def test_what_a_name_means(shell, name, node):
    assert shell.json(f"node {name}")["name"] == node


def test_a_python_name_wins_over_a_node_only_if_it_holds_one(shell):
    shell("labels = x\nloss = 3")
    assert shell.json("node labels")["name"] == "input"
    assert shell.json("node loss")["name"] == "loss"


def test_wrong_names(shell):
    assert "`dense/logits`" in shell.failure("node dense/logit")
    assert "`dense/MatMul`" in shell.failure("node matmul")
    assert "has 1 output" in shell.failure("node input:1")
    assert "where one is needed" in shell.failure("node dense/*")
    assert "`show dense/logits`" in shell.failure("dense/logits")
    assert shell.json("node nope", succeeds=False)["diagnoses"][0]["code"] == "unknown-name"


def test_a_bound_command_word_hints_once(shell):
    shell("nodes = 5")
    assert shell("nodes") == "5\nhint: `nodes` is your Python name; the command is `%nodes`.\n"
    assert shell("nodes") == "5\n"
    assert "Placeholder" in shell("%nodes")


def test_placeholder_statuses():
    shell = Transcript("""
x = tf.placeholder(tf.float32, name='old')
y = tf.placeholder(tf.float32, name='y')
z = tf.placeholder(tf.float32, name='z')
rate = tf.placeholder_with_default(1.0, [], name='rate')
total = (x + y + z + tf.placeholder(tf.float32, name='nameless')) * rate
doubled = y * 2
x = tf.placeholder(tf.float32, name='new')
feed z = 1
""")
    found = {each["name"]: each for each in shell.json("placeholders")["placeholders"]}
    assert {name: (each["status"], each["dangerous"]) for name, each in found.items()} == {
        "old": ("orphaned", True),
        "y": ("waiting", False),
        "z": ("fed", False),
        "rate": ("default", False),
        "nameless": ("orphaned", True),
        "new": ("orphaned", False),
    }
    assert found["old"]["reason"] == "a newer twin replaced it: x now holds new"
    assert found["y"]["reason"] == "for total, doubled"
    assert found["nameless"]["reason"] == "no Python name holds it"
    assert found["new"]["reason"] == "nothing reads it"
    assert names(shell, "placeholders --for doubled", "placeholders") == ["y"]
    shell("feed doubled = 3")
    assert names(shell, "placeholders --for doubled", "placeholders") == []


def test_trees_and_paths(shell):
    rows = [line[:20].rstrip() for line in shell("inputs logits --depth 2").splitlines()[1:]]
    assert rows == [
        "dense/logits",
        "├ dense/MatMul",
        "│ ├ input",
        "│ └ dense/w/read",
        "└ dense/scale/read",
        "  └ dense/scale",
    ]
    assert names(shell, "consumers labels --depth 2") == ["labels", "sub", "Square"]
    forwards = ["input", "dense/MatMul", "dense/logits", "sub", "Square", "loss"]
    assert names(shell, "path x loss") == names(shell, "path loss x") == forwards
    assert "no path" in shell.failure("path x labels")


def test_variables(shell):
    shell(TRAINING + "init w")
    found = {each["name"]: each for each in shell.json("variables")["variables"]}
    keys = ("kind", "initializer", "regularizer", "initialized")
    assert [found["dense/w"][key] for key in keys] == ["trainable", "uniform", "l2", True]
    assert [found["dense/scale"][key] for key in keys] == ["frozen", "ones", None, False]
    slots = {name for name, each in found.items() if each["kind"] == "optimizer"}
    assert slots == {"beta1_power", "beta2_power", "dense/w/Adam", "dense/w/Adam_1"}


@pytest.mark.parametrize("loaded", [False, True])
def test_roles_and_summary_are_the_same_for_built_and_loaded_graphs(shell, tmp_path, loaded):
    shell(TRAINING)
    if loaded:
        shell(f"export {tmp_path}/graph.pb\nload {tmp_path}/graph.pb")
    computing = [name for name in names(shell, "nodes --role compute") if "Regul" not in name]
    assert computing == ["dense/MatMul", "dense/logits", "sub", "Square", "loss"]
    expected = {
        "init": "initializer",
        "save/Const": "saver",
        "Adam": "optimizer",
        "cost": "summary",
    }
    assert {name: shell.json(f"node '{name}'")["role"] for name in expected} == expected
    summary = shell.json("summary")
    assert [each["name"] for each in summary["inputs"]] == ["input", "labels"]
    assert [each["name"] for each in summary["predictions"]] == ["dense/logits"]
    assert [each["name"] for each in summary["outputs"]] == ["loss"]
    assert summary["parameters"] == {"constant": 0, "trainable": 6, "frozen": 1, "optimizer": 14}
    assert "f32[1,2]" in shell("\n".join(summary["try"]))


def test_source_goes_both_ways(tmp_path):
    script = tmp_path / "net.py"
    script.write_text("def layer(x):\n    return x * x + 1\n")
    shell = Transcript(f"exec(compile(open('{script}').read(), '{script}', 'exec'))")
    shell("y = layer(tf.constant(2.0))")
    shown = shell("source y")
    assert "→    2 │     return x * x + 1" in shown
    assert "y = layer(" in shown
    assert shell.json("source net.py:2")["lines"][0]["nodes"] == ["mul", "add/y", "add"]
    assert "Lines that did: `net.py:2`" in shell.failure("source net.py:1")


def test_the_shell_follows_a_new_graph_or_session(shell):
    shell("tf.reset_default_graph()\nc = tf.constant(4, name='c')")
    assert names(shell, "nodes") == ["c"]
    assert shell("int(sess.run(c))") == "4\n"
    shell("other = tf.Session(graph=tf.Graph())")
    assert names(shell, "nodes") == []


def test_reset_keeps_plain_names(shell):
    shell("rate = 3\nfeed x = ones\nreset")
    assert shell("rate") == "3\n"
    assert names(shell, "nodes") == names(shell, "feed", "feeds") == []
    assert "NameError" in shell.failure("logits")


def test_commands_hold_on_a_chain_deeper_than_the_recursion_limit():
    shell = Transcript("x = y = tf.placeholder(tf.float32)\nfor _ in range(3000): y = tf.abs(y)")
    assert len(names(shell, "path x y")) == 3001
    assert len(shell("inputs y --depth 9999")) < 100 * 3001
    assert shell.json("placeholders")["placeholders"][0]["reason"] == "for y"
    assert "Abs×3,000" in shell("summary")


def test_moving_averages_are_not_likely_outputs():
    shell = Transcript("""
x = tf.placeholder(tf.float32, [None, 3])
y = tf.layers.batch_normalization(x, training=True)
loss = tf.reduce_mean(y, name='loss')
average = tf.train.ExponentialMovingAverage(0.9).apply([loss])
""")
    assert names(shell, "summary", "outputs") == ["loss"]
