"""Every command, at 10,000 and at 100,000 nodes. The figure is how many times longer it takes."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import engine as tf
import numpy as np
from tfrepl.commands.declare import all_commands
from tfrepl.debugger.history import history

from figures import Figure, Shell

SMALL, LARGE = 10_000, 100_000
GROWTH = 20  # As in targets.json: ten, with room for what no longer fits in the caches.
NOISE_SECONDS = 0.05  # A shorter time at the small size counts as this much.

# A line that starts with "!" must fail, so its time is that of a diagnosis.
SCRIPT = """
summary
nodes
nodes --tree
node y
placeholders
inputs y
consumers x
path x y
variables
source y
check
graph
graph -o {folder}/graph.svg
graph -o {folder}/graph.html
!run loss
explain
feed x = np.ones((2, 4))
!run loss
fix
init --all
run loss
run loss
show middle
save y {folder}/y.npy
runs
plot loss
profile loss
gradcheck loss x
rewind -1
feed x = np.ones((2, 3))
!run loss
feed x = -np.ones((2, 4))
run loss
why loss
feed x = np.ones((2, 4))
break middle
watch scale
breaks
debug loss
step
next
continue
where
set x = np.ones((2, 4))
back 10
delete
until loss
abort
unfeed
export {folder}/graph.pb --outputs loss
diff {folder}/graph.pb
load {folder}/graph.pb
help
reset
"""
LINES = SCRIPT.strip().splitlines()


def _block(x: Any, scale: Any, index: int) -> Any:
    """Five nodes."""
    with tf.name_scope(f"part{index // 100}/block{index}"):
        return tf.tanh(x * scale + 0.5) * x


def _deep(x: Any, scale: Any, blocks: int) -> tuple[Any, Any]:
    values = [x]
    for index in range(blocks):
        values.append(_block(values[-1], scale, index))
    return values[blocks // 2], values[-1]


def _wide(x: Any, scale: Any, blocks: int) -> tuple[Any, Any]:
    values = [_block(x, scale, index) for index in range(blocks)]
    return values[blocks // 2], tf.add_n(values)


def _times(build: Callable[..., Any], nodes: int, folder: Path) -> list[float]:
    history.clear()
    shell = Shell()
    gc.collect()
    x = tf.placeholder(tf.float32, [None, None], name="x")
    scale = tf.Variable(tf.fill([4], 9.0), name="scale")
    middle, y = build(tf.sqrt(x), scale, nodes // 5)  # A negative feed makes a NaN at the start.
    loss = tf.reduce_mean(y, name="loss")
    shell.workspace.namespace.update(x=x, scale=scale, middle=middle, y=y, loss=loss)
    return [
        shell.seconds(line.lstrip("!").format(folder=folder), fails=line[0] == "!")
        for line in LINES
    ]


def _growth(build: Callable[..., Any], folder: Path) -> Iterator[Figure]:
    left_out = {command.name for command in all_commands()} - set(SCRIPT.split())
    assert not left_out, f"SCRIPT does not run {left_out}."
    _times(build, SMALL // 20, folder)  # Whatever loads on first use must not flatter the growth.
    # One pass of Python's collector can double a short time, so that is a mean of several.
    smalls = np.mean([_times(build, SMALL, folder) for _ in range(3)], axis=0)
    for line, small, large in zip(LINES, smalls, _times(build, LARGE, folder)):
        name = line.replace("{folder}/", "")
        note = f"{small:.2f} s, then {large:.2f} s"
        yield Figure(name, large / max(small, NOISE_SECONDS), GROWTH, "x", note)


def deep(folder: Path) -> Iterator[Figure]:
    return _growth(_deep, folder)


def wide(folder: Path) -> Iterator[Figure]:
    return _growth(_wide, folder)
