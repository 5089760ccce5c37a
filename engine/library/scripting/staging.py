"""`StagingArea`, which carried batches to a GPU ahead of time. Here it is a plain queue."""

from __future__ import annotations

from typing import Any

from engine.core.operation import Operation
from engine.library.pipelines.queues import FIFOQueue, Names


class StagingArea:
    def __init__(
        self,
        dtypes: Any,
        shapes: Any = None,
        names: Names = None,
        shared_name: str | None = None,
        capacity: int = 0,
        memory_limit: int = 0,
    ) -> None:
        if memory_limit:
            raise NotImplementedError("A StagingArea with a memory_limit is not supported.")
        self._queue = FIFOQueue(capacity or -1, dtypes, None, names, shared_name, "StagingArea")
        if shapes is not None:
            self._queue.shapes = shapes  # Unlike a FIFOQueue's, they may be partly known.
        self.size = self._queue.size

    def put(self, values: Any, name: str | None = None) -> Operation:
        return self._queue.enqueue(values, name)

    def get(self, name: str | None = None) -> Any:
        values = self._queue.dequeue(name)
        return values if isinstance(values, (list, dict)) else [values]
