"""The probes leave a program as it would be without them, and cost a bounded number of runs."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from fault_cases import FOLDER, PRELUDE, Case, run_case

import engine as tf
from tfrepl.diagnose.probes.evidence.lab import Lab
from tfrepl.diagnose.watcher import Watcher


def from_dataset(rows, calls):
    def generate():
        for row in rows:
            calls.append(row)
            yield row

    source = tf.data.Dataset.from_generator(generate, tf.float32, [3, 2]).repeat()
    return source.shuffle(7, seed=1).batch(4).make_one_shot_iterator().get_next()


def from_queue(rows, calls):
    (row,) = tf.train.slice_input_producer([tf.constant(rows)], seed=1)
    return tf.train.batch([row], 4)


def from_python(rows, calls):
    def draw():
        calls.append(None)
        return rows[np.random.randint(len(rows), size=4)]

    return tf.reshape(tf.py_func(draw, [], tf.float32), [4, 3, 2])


def train(source, watching, steps=20):
    """Everything that a program with noise, a loop, statistics and an input can observe."""
    np.random.seed(0)
    rows, calls = np.random.randn(30, 3, 2).astype(np.float32), []
    with tf.Graph().as_default() as graph, watching, tf.Session() as sess:
        tf.set_random_seed(2)
        batch = source(rows, calls)
        cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(5), 0.8)
        _, state = tf.nn.dynamic_rnn(cell, batch, dtype=tf.float32)
        hidden = tf.contrib.layers.batch_norm(state, updates_collections=None)
        loss = tf.losses.mean_squared_error(batch[:, -1], tf.layers.dense(hidden, 2))
        step = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.create_global_step())
        sess.run(tf.global_variables_initializer())
        tf.train.start_queue_runners(sess)
        for _ in range(steps):
            sess.run(step)
        seen = sess.run([loss, batch, *tf.global_variables()])
        return [*seen, len(calls), graph.version, np.random.rand()]


@pytest.mark.parametrize("source", [from_dataset, from_queue, from_python])
def test_probes_change_no_result_draw_or_input_position(source, recwarn):
    watcher = Watcher(print, dict)
    for plain, watched in zip(
        train(source, contextlib.nullcontext()), train(source, watcher.watching()), strict=True
    ):
        np.testing.assert_array_equal(plain, watched)
    assert not [each for each in recwarn if "tfrepl" in str(each.message)]


def test_twice_the_steps_cost_one_more_sample(monkeypatch):
    experiments, compute = [], Lab.compute

    def counted(*arguments, **keywords):
        experiments.append(None)
        return compute(*arguments, **keywords)

    monkeypatch.setattr(Lab, "compute", counted)
    counts = []
    for steps in (20, 40, 80):
        experiments.clear()
        train(from_python, Watcher(print, dict).watching(), steps)
        counts.append(len(experiments))
    assert 0 < counts[0] < 30
    assert counts[2] - counts[1] == counts[1] - counts[0] <= 3


def test_findings_include_those_of_the_end_and_report_nothing():
    reported = []
    watcher = Watcher(reported.append, dict)
    with watcher.watching(to_the_end=True):
        x = tf.placeholder(tf.float32, [None, 2])
        out = tf.layers.dense(x, 1, kernel_regularizer=tf.nn.l2_loss)
        step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(out**2))
        sess = tf.Session()
        sess.run(tf.global_variables_initializer())
        sess.run(step, {x: np.eye(2)})
        for _ in range(2):
            assert [each.code for each in watcher.findings()] == ["unused-result"]
        assert reported == []
    assert [each.code for each in reported] == ["unused-result"]
    assert watcher.findings() == reported


SOFTMAX_TWICE = """import engine as tf
logits = tf.Variable([[1.0, 2.0]])
chances = tf.nn.softmax(logits)
{between}
loss = tf.losses.sparse_softmax_cross_entropy([0], chances)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
sess.run(loss)
{after}
"""


@pytest.mark.parametrize(
    ("between", "after", "new"),
    [
        ("", "", "chances = logits"),
        ("", "sess.run(chances)", "loss = tf.losses.sparse_softmax_cross_entropy([0], logits)"),
        ("logits = None", "sess.run(chances)", None),
    ],
)
def test_an_edit_leaves_other_uses_their_probabilities(between, after, new, tmp_path):
    files = {"train.py": SOFTMAX_TWICE.format(between=between, after=after)}
    (found,), _ = run_case(Case("double-softmax", "", [], files), tmp_path)
    edit = found.as_data()["fixes"][0]["edit"]
    assert (edit and edit["new"]) == new


# Each has a warning whose cause is far from where it shows. `# @` marks that line.
FAR_CAUSES = {
    "a constant": """
gamma = tf.constant(100.0)  # @
kernel = tf.exp(gamma * tf.abs(x))
tf.Session().run(kernel, {x: data})
""",
    "a learning rate": """
rate = 1e4  # @
optimizer = tf.train.GradientDescentOptimizer(rate)
step = optimizer.minimize(tf.reduce_mean(tf.square(tf.layers.dense(x, 1))))
train(step, sess=train(step))
""",
    "a scope": """
def model():
    return tf.matmul(x, tf.get_variable("w", [4, 3]))
logits = model()
with tf.variable_scope("test"):  # @
    test_logits = model()
fit(logits).run(test_logits, {x: data})
""",
    "a flag": """
def load(scaled=False):  # @
    pixels = rng.randint(0, 256, (32, 4))
    if scaled:
        pixels = pixels / 255
    return pixels
images = load()
logits = tf.layers.dense(x, 4)
step = sgd.minimize(tf.losses.sigmoid_cross_entropy(x, logits))
started().run(step, {x: images})
""",
    "an order": """
rows, labels = rng.randn(128, 4), np.arange(128) // 64
order = np.arange(128)  # @
rows, labels = rows[order], labels[order]
step, sess = sgd.minimize(entropy(tf.layers.dense(x, 3))), started()
for start in range(0, 128, 8):
    sess.run(step, {x: rows[start : start + 8], y: labels[start : start + 8]})
""",
}


@pytest.mark.parametrize("cause", FAR_CAUSES)
def test_a_warning_leads_back_to(cause, tmp_path):
    files = {
        "train.py": f"{PRELUDE}from toy import *{FAR_CAUSES[cause]}",
        "toy.py": (FOLDER / "toy.py").read_text(encoding="utf-8"),
    }
    case = Case("", cause, [], files)
    found, failure = run_case(case, tmp_path)
    assert failure is None
    shown = {(Path(each.file).name, each.line) for each in found[0].locations}
    assert case.causes <= shown
