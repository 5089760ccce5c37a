"""What the checks for silent faults cost: `python benchmarks/checks.py`.

Each training workload runs as under `tfrepl run --batch`, with the checks and without, in
alternating rounds. The figures are the medians of processor time.
"""

from __future__ import annotations

import statistics
import time

import engine
from tfrepl.debugger.history import history
from tfrepl.diagnose.watcher import Watcher

import catalog
import workloads

ROUNDS = 40


def measure(name: str) -> None:
    workload = catalog.WORKLOADS[name]
    watcher = Watcher(lambda diagnosis: print(diagnosis.summary), dict)
    history.kept_bytes = 0
    samples: dict[bool, list[float]] = {False: [], True: []}
    with engine.Graph().as_default(), watcher.watching():
        step = workloads.training(workloads.Env(engine, 1, None), *workload.args)
        for _ in range(ROUNDS):
            for watcher.checks in samples:
                start = time.process_time()
                for _ in range(workload.calls):
                    step()
                samples[watcher.checks].append((time.process_time() - start) / workload.calls)
    plain, checked = map(statistics.median, samples.values())
    print(
        f"{name}: {plain * 1e3:.2f} ms, {checked * 1e3:.2f} ms checked, {checked / plain - 1:+.1%}"
    )


if __name__ == "__main__":
    measure("mlp_step")
    measure("lenet_step")
