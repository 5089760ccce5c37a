"""Which ops a run needs, and one fixed order for them.

Every op lies in a frame: the root, or a loop. Each frame is sorted once, with its back edges cut
and each inner frame standing as a single item.
"""

from __future__ import annotations

import heapq
import operator
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeVar

from engine.core import errors
from engine.core.op_types import ENTER, EXIT, NEXT_ITERATION, PLACEHOLDERS
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect

_INDEX = operator.attrgetter("index")


class Frame:
    def __init__(self, name: str, parent: Frame | None, index: int) -> None:
        self.name = name
        self.parent = parent
        self.index = index  # That of its first Enter, which places it among its neighbours.
        self.items: list[Operation | Frame] = []  # In the order in which they run.
        self.inner: dict[str, Frame] = {}


Item = TypeVar("Item", bound=Operation | Frame)


def prune(
    roots: Iterable[Operation], fed: Collection[Tensor], done: Collection[Operation] = ()
) -> dict[Operation, list[Operation]]:
    """The ops that must run for `roots` to run, each with those that it waits for."""

    def must_run(op: Operation) -> bool:
        return op not in done and not (op.type in PLACEHOLDERS and op.outputs[0] in fed)

    needs: dict[Operation, list[Operation]] = {}
    stack = [op for op in roots if must_run(op)]
    while stack:
        op = stack.pop()
        if op not in needs:
            sources = needs[op] = []
            for tensor in op.inputs:
                if tensor not in fed:
                    sources.append(tensor.op)
            if op.control_inputs:
                sources += filter(must_run, op.control_inputs)
            stack += sources
    return needs


def schedule(needs: Mapping[Operation, list[Operation]]) -> Frame:
    """The root frame, with every needed op in it or in a frame beneath it."""
    root = Frame("", None, 0)
    one_of_each = {op.definition: op for op in needs}.values()
    if not any(op.type in ENTER or op.type in NEXT_ITERATION for op in one_of_each):
        as_made = not any(map(_lateness, one_of_each)) and _follows_creation(needs)
        root.items += sorted(needs, key=_INDEX) if as_made else _sorted(needs)
        return root
    forward = {
        op: [source for source in sources if source.type not in NEXT_ITERATION]
        for op, sources in needs.items()
    }
    output_frame: dict[Operation, Frame] = {}
    waits: dict[Frame, dict[Operation | Frame, list[Operation | Frame]]] = {root: {}}
    home: dict[Operation, Frame] = {}
    for op in _sorted(forward):
        frame = home[op] = _common_frame(op, forward[op], output_frame) or root
        # An Exit's consumer waits for the whole loop, and the loop itself for its Enters.
        waits[frame][op] = [
            home[source] if source.type in EXIT else source
            for source in forward[op]
            if source.type not in ENTER
        ]
        output_frame[op] = frame
        if op.type in ENTER:
            name = op.attrs["frame_name"]
            if name not in frame.inner:
                frame.inner[name] = Frame(name, frame, op.index)
                waits[frame.inner[name]] = {}
            output_frame[op] = frame.inner[name]
            waits[frame].setdefault(frame.inner[name], []).append(op)
        elif op.type in EXIT or op.type in NEXT_ITERATION:
            if frame.parent is None:
                raise errors.InvalidArgumentError(None, op, f"{op.name} lies in no loop.")
            if op.type in EXIT:
                output_frame[op] = frame.parent
    for op, sources in needs.items():
        _common_frame(op, sources, output_frame)  # Now with the back edges.
    for frame, items in waits.items():
        frame.items = _sorted(items)
    return root


def _follows_creation(needs: Mapping[Operation, list[Operation]]) -> bool:
    """Whether each op was made after all that it waits for, as is usual."""
    for op, sources in needs.items():
        for source in sources:
            if source.index >= op.index:
                return False
    return True


def _common_frame(
    op: Operation, sources: list[Operation], output_frame: Mapping[Operation, Frame]
) -> Frame | None:
    for source in sources[1:]:
        first, other = output_frame[sources[0]], output_frame[source]
        if other is not first:
            message = (
                f"Node {op.name} has inputs from different frames. The input {sources[0].name} is "
                f"in frame {first.name!r}. The input {source.name} is in frame {other.name!r}."
            )
            raise errors.InvalidArgumentError(None, op, message)
    return output_frame[sources[0]] if sources else None


def _lateness(item: Operation | Frame) -> int:
    """Among ready ops, writers go after readers, and what may have to wait goes last.

    TensorFlow races here. This order gives its usual result: `[loss, train]` sees old weights.
    """
    if isinstance(item, Frame) or item.definition.effects is Effect.PURE:
        return 0
    effects = item.definition.effects
    return 2 if Effect.BLOCKING in effects else int(Effect.WRITE in effects)


def _sorted(waits: Mapping[Item, list[Item]]) -> list[Item]:
    """A topological order: among the ready items, by lateness and then in creation order."""
    items = sorted(waits, key=_INDEX)
    ranks = {item: _lateness(item) * len(items) + place for place, item in enumerate(items)}
    pending = {item: len(sources) for item, sources in waits.items()}
    followers: dict[Item, list[Item]] = {item: [] for item in items}
    for item, sources in waits.items():
        for source in sources:
            followers[source].append(item)
    ready = sorted(ranks[item] for item in items if not pending[item])
    order = []
    while ready:
        item = items[heapq.heappop(ready) % len(items)]
        order.append(item)
        for follower in followers[item]:
            pending[follower] -= 1
            if not pending[follower]:
                heapq.heappush(ready, ranks[follower])
    if len(order) < len(items):
        names = ", ".join(item.name for item in _cycle(waits, pending))
        raise errors.invalid(f"The graph has a cycle that is not a loop, through: {names}")
    return order


def _cycle(waits: Mapping[Item, list[Item]], pending: Mapping[Item, int]) -> list[Item]:
    seen: dict[Item, int] = {}
    item = next(item for item, count in pending.items() if count)
    while item not in seen:
        seen[item] = len(seen)
        item = next(source for source in waits[item] if pending[source])
    return list(seen)[seen[item] :]


def flattened(root: Frame) -> Iterator[Operation | Frame | None]:
    """The ops in order. A Frame marks the start of a loop, and None its end."""
    stack = [iter(root.items)]
    while stack:
        for item in stack[-1]:
            yield item
            if isinstance(item, Frame):
                stack.append(iter(item.items))
                break
        else:
            stack.pop()
            if stack:
                yield None
