"""Long and large work: what the debugger adds to training, and whether memory stays flat."""

from __future__ import annotations

import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pexpect

import figures
from catalog import RSS_PER_MB
from figures import TFREPL, Figure, Shell

TRAINER = str(Path(__file__).with_name("trainer.py"))
BARE, BATCH, TERMINAL = "bare", "in a batch", "in a terminal"
FLAT_MB = 10  # The most that the peak may rise in the second half of a long session.
CHECKPOINT_MB = 1024

_SAVE = """
import sys, engine as tf
for index in range(16):
    tf.Variable(tf.fill([4096, int(sys.argv[2]) * 4], float(index)), name=f"w{index}")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, sys.argv[1])
"""
_RESTORE = """
import sys, engine as tf
with tf.Session() as session:
    tf.train.import_meta_graph(sys.argv[1] + ".meta").restore(session, sys.argv[1])
    assert session.run(tf.reduce_max(tf.global_variables()[-1])) == 15
"""
# A child's peak starts from its parent's, so a small process stands between the two.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def _train(folder: Path, way: str, *arguments: object) -> list[dict[str, float]]:
    samples = folder / "samples.json"
    samples.unlink(missing_ok=True)
    words = [TRAINER, *map(str, arguments), str(samples)]
    if way == TERMINAL:  # Here the history keeps earlier runs, for `rewind`.
        with figures.in_terminal(folder, "run", *words) as process:
            process.expect([pexpect.EOF, "tfrepl>"])
    else:
        start = [sys.executable] if way == BARE else [TFREPL, "run", "--batch"]
        subprocess.run([*start, *words], check=True, capture_output=True)
    return json.loads(samples.read_text())


def overhead(folder: Path) -> Iterator[Figure]:
    clock = "cpu" if figures.clock is time.process_time else "wall"
    for net, batch, steps in (("mlp", 100, 32), ("lenet", 64, 4)):
        best = dict.fromkeys((BARE, BATCH, TERMINAL), float("inf"))
        for way in [*best] * 3:  # In turns, so that a busy spell is shared.
            samples = _train(folder, way, net, batch, steps, 6)
            best[way] = min(best[way], *(sample[clock] for sample in samples))
        for way in (BATCH, TERMINAL):
            note = f"{best[way] * 1e3:.1f} ms against {best[BARE] * 1e3:.1f}"
            yield Figure(f"{net} step {way}", best[way] / best[BARE], 1.15, "x", note)


def _rise(name: str, halfway: float, end: float) -> Figure:
    return Figure(name, end - halfway, FLAT_MB, "MB", f"peak {end:.0f} MB")


def training_memory(folder: Path) -> Iterator[Figure]:
    for way in (BATCH, TERMINAL):
        halves = _train(folder, way, "mlp", 1, 10_000, 2)
        yield _rise(f"20,000 steps {way}", *(half["peak_mb"] for half in halves))


def stepping_memory(folder: Path) -> Iterator[Figure]:
    """Step through a long loop, far beyond what the history can hold, going back now and then."""
    shell = Shell()
    shell.seconds("body = lambda i, y: (i + 1, tf.tanh(y) + 0.5)")
    shell.seconds("_, y = tf.while_loop(lambda i, y: i < 10**9, body, [0, tf.zeros([4096])])")
    shell.seconds("debug y")
    peaks = []
    for _half in range(2):
        for _ in range(200):
            for line in ("step 500", "back 50", "where"):
                shell.seconds(line)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_PER_MB)
    yield _rise("200,000 steps of a loop", *peaks)


def _peak_mb(*command: str) -> float:
    return int(subprocess.check_output([sys.executable, "-c", _PEAK, *command])) / RSS_PER_MB


def large_checkpoint(folder: Path) -> Iterator[Figure]:
    prefix = str(folder / "model")
    subprocess.run([sys.executable, "-c", _SAVE, prefix, str(CHECKPOINT_MB)], check=True)
    restored = 1.2 * CHECKPOINT_MB
    peak = _peak_mb(sys.executable, "-c", _RESTORE, prefix)
    yield Figure("1 GB restored by a Saver", peak, restored, "MB")
    peak = _peak_mb(TFREPL, "load", prefix, "-c", "run tf.reduce_max(w15)")
    yield Figure("1 GB opened with its graph", peak, restored, "MB")
    Path(f"{prefix}.meta").unlink()
    peak = _peak_mb(TFREPL, "load", prefix, "-c", "variables")
    yield Figure("1 GB listed", peak, CHECKPOINT_MB / 10, "MB")
