"""Times each op of a run, for `RunOptions(trace_level=...)`."""

from __future__ import annotations

import time
from typing import Any

from engine.core.values import Array
from engine.runtime.stepper import Stepper


def timed(stepper: Stepper, device: str, run_metadata: Any) -> list[Array]:
    """Finish a run op by op, and note in a RunMetadata message how long each took."""
    run_metadata.Clear()
    stats = run_metadata.step_stats.dev_stats.add(device=device).node_stats
    while (op := stepper.op) is not None:
        start = time.time_ns() // 1000
        stepper.step()
        micros = time.time_ns() // 1000 - start
        stats.add(
            node_name=op.name,
            all_start_micros=start,
            op_end_rel_micros=micros,
            all_end_rel_micros=micros,
            timeline_label=f"{op.name} = {op.type}({', '.join(t.op.name for t in op.inputs)})",
        )
    return stepper.results()
