"""Where a script's time and memory go."""

from __future__ import annotations

import json
import re
from typing import Any

from engine.builders.base import apply
from engine.core.operation import Tensor


class Timeline:
    """The op timings of a traced run, for Chrome's trace viewer. It shows no memory or arrows."""

    def __init__(self, step_stats: Any, graph: Any = None) -> None:
        self._step_stats = step_stats

    def generate_chrome_trace_format(
        self, show_dataflow: bool = True, show_memory: bool = False
    ) -> str:
        events: list[dict[str, Any]] = []
        for pid, device in enumerate(self._step_stats.dev_stats):
            events.append(
                {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": device.device}}
            )
            for node in device.node_stats:
                match = re.search(r" = (\w+)\(", node.timeline_label)
                op_type = match[1] if match else node.node_name
                span = {"ts": node.all_start_micros, "dur": node.all_end_rel_micros}
                place = {"ph": "X", "cat": "Op", "pid": pid, "tid": node.thread_id}
                details = {"name": node.node_name, "op": op_type}
                events.append({"name": op_type, **place, **span, "args": details})
        return json.dumps({"traceEvents": events}, indent=1)


def MaxBytesInUse() -> Tensor:
    """The most memory that this process has held. TensorFlow counts that of a GPU."""
    return apply("MaxBytesInUse")
