"""Small stores that input pipelines use beside their queues, and the locks of critical sections."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.dtypes import DType
from engine.core.interrupts import interrupted_at_safe_points, uninterrupted
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.state import Resource, State, byte_size
from engine.core.values import Array, frozen
from engine.ops.declare import op
from engine.ops.inputs.blocking import Traffic
from engine.ops.sparse.layout import Sparse, check_bounds, check_form, sparse_result
from engine.ops.support import shape_rules
from engine.ops.support.handles import SHARING

_CHANGES = Effect.READ | Effect.WRITE


def _shared(op: Operation, state: State, kind: type[Resource]) -> Any:
    """Ops of several types find these resources by name, with no handle between them."""
    key = kind.__name__, op.attrs["container"], op.attrs["shared_name"] or op.name
    if key not in state.resources:
        state.resources[key] = kind(state, op)
    return state.resources[key]


class StagingArea(Resource):
    items: tuple[Sequence[Array], ...] = ()

    @uninterrupted
    def put(self, item: Sequence[Array]) -> None:
        def withdraw() -> None:
            self.items = tuple(other for other in self.items if other is not item)

        self.state.on_input_undo(withdraw)
        self.items += (item,)
        Traffic.of(self.state).wake()

    @uninterrupted
    def take(self, count: int) -> tuple[Sequence[Array], ...]:
        def put_back() -> None:
            self.items = taken + self.items

        taken, self.items = self.items[:count], self.items[count:]
        self.state.on_input_undo(put_back, sum(map(byte_size, taken)))
        Traffic.of(self.state).wake()
        return taken

    @interrupted_at_safe_points
    def wait(self, why: str) -> None:
        message = f"The staging area of {self.op.name} is {why}, and nothing can change that."
        Traffic.of(self.state).wait(lambda: errors.DeadlineExceededError(message=message))


_AREA = {**SHARING, "capacity": 0, "memory_limit": 0, "dtypes": list}
_WAITS: dict[str, Any] = {"attrs": _AREA, "shape": None, "effects": _CHANGES | Effect.BLOCKING}


@op("Stage", "values:[dtypes]", "", **_WAITS)
def stage(*values: Array, op: Operation, state: State, capacity: int) -> None:
    area = _shared(op, state, StagingArea)
    # One more is let in, since a run that also unstages may not have done so yet.
    while 0 < capacity < len(area.items):
        area.wait("full")
    area.put(tuple(map(frozen, values)))


@op("Unstage", "", "values:[dtypes]", **_WAITS)
def unstage(*, op: Operation, state: State) -> Any:
    area = _shared(op, state, StagingArea)
    while not area.items:
        area.wait("empty")
    return area.take(1)[0]


@op("StageSize", "", "size:int32", attrs=_AREA, shape=shape_rules.scalar, effects=Effect.READ)
def stage_size(*, op: Operation, state: State) -> Array:
    return np.int32(len(_shared(op, state, StagingArea).items))


@op("StageClear", "", "", attrs=_AREA, shape=None, effects=Effect.WRITE)
def stage_clear(*, op: Operation, state: State) -> None:
    area = _shared(op, state, StagingArea)
    area.take(len(area.items))


class SparseStore(Resource):
    """How `train.batch` gets sparse tensors through a queue: as numbers that stand for them."""

    count = 0

    def __init__(self, state: State, op: Operation) -> None:
        super().__init__(state, op)
        self.stored: dict[int, Sequence[Array]] = {}

    def add(self, *parts: Array) -> int:
        handle = self.count
        self.set(count=handle + 1)
        self.state.on_undo(lambda: self.stored.pop(handle, None))
        self.stored[handle] = tuple(map(frozen, parts))
        return handle

    def take(self, handle: int) -> Sequence[Array]:
        if handle not in self.stored:
            raise errors.invalid(f"Unable to find SparseTensor: {handle} in map: {self.op.name}")
        parts = self.stored[handle]
        self.state.on_undo(lambda: self.stored.update({handle: parts}), parts[0].nbytes)
        del self.stored[handle]
        return parts


_SPARSE = "sparse_indices:int64 sparse_values:{} sparse_shape:int64"
_ADD: dict[str, Any] = {"inputs": _SPARSE.format("T"), "attrs": SHARING, "effects": _CHANGES}


@op("AddSparseToTensorsMap", outputs="sparse_handle:int64", shape=shape_rules.scalar, **_ADD)
def add_sparse(*parts: Array, op: Operation, state: State) -> Array:
    check_form(*parts)
    return np.int64(_shared(op, state, SparseStore).add(*parts))


@op("AddManySparseToTensorsMap", outputs="sparse_handles:int64", shape=shape_rules.vector, **_ADD)
def add_rows(indices: Array, values: Array, sizes: Array, *, op: Operation, state: State) -> Array:
    check_form(indices, values, sizes)
    check_bounds(indices, sizes)
    store, rows = _shared(op, state, SparseStore), (indices[:, 0] == n for n in range(sizes[0]))
    return np.array([store.add(indices[row, 1:], values[row], sizes[1:]) for row in rows], np.int64)


@op(
    "TakeManySparseFromTensorsMap",
    "sparse_handles:int64",
    _SPARSE.format("dtype"),
    attrs={**SHARING, "dtype": DType},
    shape=sparse_result(),
    effects=_CHANGES,
)
def take_rows(handles: Array, *, op: Operation, state: State) -> Sparse:
    indices, values, sizes = zip(*map(_shared(op, state, SparseStore).take, handles.tolist()))
    rows = np.arange(len(handles)).repeat(list(map(len, values)))
    return (
        np.column_stack([rows, np.concatenate(indices)]),
        np.concatenate(values),
        np.array([len(handles), *np.max(sizes, 0)], np.int64),
    )


# A run holds the session's lock throughout, so a mutex has nothing left to exclude.


@op(
    "MutexV2", "", "resource:resource", attrs=SHARING, shape=shape_rules.scalar, effects=Effect.READ
)
def mutex(*, op: Operation, state: State) -> Resource:
    return state.resource(op, lambda: Resource(state, op))


@op(
    "MutexLock",
    "mutex:resource",
    "mutex_lock:variant",
    shape=shape_rules.scalar,
    effects=Effect.READ,
)
def lock(held: Resource) -> Resource:
    return held


@op("ConsumeMutexLock", "mutex_lock:variant", "", shape=None, effects=Effect.READ)
def unlock(held: Resource) -> None:
    pass


@op("Timestamp", "", "ts:float64", shape=shape_rules.scalar, effects=Effect.RANDOM)
def timestamp() -> Array:
    return np.float64(time.time())
