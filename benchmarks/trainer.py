"""A training script, as a user would give to `tfrepl run`. It writes what it measures to a file.

trainer.py NET BATCH STEPS ROUNDS FILE
"""

import json
import resource
import sys
import time
from pathlib import Path

import engine as tf

import catalog
import workloads

net, batch, steps, rounds, file = sys.argv[1:]
step = workloads.training(workloads.Env(tf, 1, None), net, int(batch))
samples = []
for _ in range(int(rounds)):
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(int(steps)):
        step()
    samples.append(
        {
            "wall": (time.perf_counter() - wall) / int(steps),
            "cpu": (time.process_time() - cpu) / int(steps),
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / catalog.RSS_PER_MB,
        }
    )
Path(file).write_text(json.dumps(samples))
