"""How long the user waits: for the first prompt, for Tab, and for a step."""

from __future__ import annotations

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import engine as tf
import numpy as np
from tfrepl.shell.completion import complete
from tfrepl.shell.toolbar import toolbar_text

import figures
import nets
from figures import Figure, Shell

NODES = 5_000
STARTS = 7
STEPS = 200


def first_prompt(folder: Path) -> Iterator[Figure]:
    waits = []
    for _ in range(STARTS):
        started = time.perf_counter()
        with figures.in_terminal(folder) as process:
            process.expect_exact("tfrepl>")
            waits.append(time.perf_counter() - started)
    yield Figure("in a terminal", statistics.median(waits), 0.5, "s", f"best {min(waits):.2f}")


def training_shell() -> Shell:
    """A shell with a fed and initialized residual network, whose step is `train`."""
    shell, weights = Shell(), nets.Weights(11)
    y = x = tf.placeholder(tf.float32, [None, 64], name="x")
    for layer in range(NODES // 60):  # Adam and the gradients make most of the nodes.
        with tf.name_scope(f"block{layer}"):
            y = y + 0.1 * tf.tanh(nets.dense(tf, weights, y, 64))
    loss = tf.reduce_mean(tf.square(y), name="loss")
    train = tf.train.AdamOptimizer().minimize(loss)
    shell.workspace.namespace.update(x=x, loss=loss, train=train)
    assert len(x.graph.get_operations()) >= NODES, len(x.graph.get_operations())
    shell.seconds("feed x = np.ones((32, 64))")
    shell.seconds("init")
    return shell


def completion_and_steps(folder: Path) -> Iterator[Figure]:
    shell = training_shell()
    for line in ("", "node ", "node block41/Ma", "show grdtanh", "feed ", "break --op ", "tf.nn."):
        waits = []
        for _ in range(10):
            started = figures.clock()
            complete(shell.workspace, line)
            waits.append(figures.clock() - started)
        yield _slowest(f"complete `{line}`", waits)
    shell.seconds("debug train")
    for command in ("step", "back"):
        yield _slowest(command, [_until_next_prompt(shell, command) for _ in range(STEPS)])


def _until_next_prompt(shell: Shell, line: str) -> float:
    started = figures.clock()
    shell.seconds(line)
    toolbar_text(shell.workspace)
    return figures.clock() - started


def _slowest(name: str, waits: list[float]) -> Figure:
    """The 95th percentile of the waits, of which the first may have had to import or to index."""
    note = f"first {waits[0] * 1e3:.0f} ms"
    return Figure(name, float(np.percentile(waits, 95)) * 1e3, 50, "ms", note)
