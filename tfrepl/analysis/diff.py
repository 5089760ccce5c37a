"""How two graphs differ: in their nodes, their weights, and the values that they compute."""

from __future__ import annotations

import collections
import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from engine.core.functions import FunctionRef
from engine.core.graph import Graph
from engine.core.heap import collector_paused
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.core.tensor_shape import TensorShape
from engine.runtime.stepper import Stepper
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import all_nodes, cached, called_functions
from tfrepl.analysis.roles import role
from tfrepl.analysis.values import Array, real_numbers

# Computed values part when they differ by more than this share of the largest one.
TOLERANCE = 1e-5
# TensorFlow 2 numbers its functions anew at each export.
_EXPORT_NUMBER = re.compile(r"_\d+$")


class Gap(NamedTuple):
    """How far apart two arrays are. `largest` is None unless both are numbers of one shape."""

    differing: int
    size: int
    largest: float | None


class Change(NamedTuple):
    """One thing about a node that differs: `op`, `inputs`, `shape`, or the name of an attr."""

    node: str
    what: str
    before: Any
    after: Any


class WeightChange(NamedTuple):
    """A constant or a variable with other values. A variable that has none gives None."""

    node: str
    before: Array | None
    after: Array | None
    gap: Gap | None


class Parting(NamedTuple):
    """The first computed tensor that differs."""

    tensor: Tensor
    iteration: list[int]
    before: Array
    after: Array
    gap: Gap


@dataclass
class GraphDiff:
    """What it takes to get from the first graph to the second."""

    added: list[Operation] = field(default_factory=list)
    removed: list[Operation] = field(default_factory=list)
    changed: list[Change] = field(default_factory=list)
    weights: list[WeightChange] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.weights)


@collector_paused()
def diff_graphs(first: Graph, second: Graph, value_of: Callable[[Operation], Any]) -> GraphDiff:
    """Pair nodes by name. `value_of` gives a variable's value, or None."""
    ours, theirs = _nodes_by_key(first), _nodes_by_key(second)
    found = GraphDiff(
        added=[op for key, op in theirs.items() if key not in ours],
        removed=[op for key, op in ours.items() if key not in theirs],
    )
    for key, op in ours.items():
        if (other := theirs.get(key)) is None:
            continue
        before, after = _weights(op, value_of), _weights(other, value_of)
        found.changed += _changes(key, op, other, first, second)
        both_hold = all(each.type in ("Const", *op_kinds.VARIABLES) for each in (op, other))
        if before is not None and after is not None:
            if (distance := gap(before, after)).differing:
                found.weights.append(WeightChange(key, before, after, distance))
        elif both_hold and before is not after:
            found.weights.append(WeightChange(key, before, after, None))
    return found


def _function_keys(graph: Graph) -> dict[str, str]:
    """A name for each called function that stays the same from one export to the next."""
    seen = collections.Counter[str]()
    keys = {}
    for function in called_functions(graph.operations):
        stem = _EXPORT_NUMBER.sub("", function.name)
        seen[stem] += 1
        keys[function.name] = stem if seen[stem] == 1 else f"{stem}#{seen[stem]}"
    return keys


def _nodes_by_key(graph: Graph) -> dict[str, Operation]:
    functions = cached(graph, _function_keys)
    return {
        f"{functions[op.graph.function.name]}/{op.name}" if op.graph.function else op.name: op
        for op in all_nodes(graph)
    }


def _weights(op: Operation, value_of: Callable[[Operation], Any]) -> Array | None:
    is_variable = op.type in op_kinds.VARIABLES and op.graph.function is None
    value = value_of(op) if is_variable else op.attrs.get("value") if op.type == "Const" else None
    return None if value is None else np.asarray(value)


def _changes(
    key: str, op: Operation, other: Operation, first: Graph, second: Graph
) -> Iterator[Change]:
    ours, theirs = _traits(op, first), _traits(other, second)
    if ours["op"] != theirs["op"]:
        yield Change(key, "op", op.type, other.type)
        return
    for what in ours | theirs:
        before, after = ours.get(what), theirs.get(what)
        if not _same(before, after):
            yield Change(key, what, before, after)


def _traits(op: Operation, outer: Graph) -> dict[str, Any]:
    """What is compared. Devices, and attrs with an underscore, change no result."""
    functions = cached(outer, _function_keys)
    attrs = {
        name: _comparable(value, functions) for name, value in op.attrs.items() if name[:1] != "_"
    }
    if op.type == "Const":
        attrs.pop("value", None)
    inputs = [tensor.name.removesuffix(":0") for tensor in op.inputs]
    inputs += sorted(f"^{each.name}" for each in op.control_inputs)
    traits = {"op": functions.get(op.type, op.type), "inputs": inputs, **attrs}
    if op.type != "Const" and "shape" not in attrs:
        traits |= {f"shape of output {t.value_index}": TensorShape(t.sizes) for t in op.outputs}
    return traits


def _comparable(value: Any, functions: Mapping[str, str]) -> Any:
    if isinstance(value, FunctionRef):
        return functions.get(value.name, value.name)
    if isinstance(value, list | tuple):
        return [_comparable(item, functions) for item in value]
    # A file holds floats in 32 bits, and a graph that was built in Python's 64.
    return float(np.float32(value)) if isinstance(value, float) else value


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_same, a, b))
    if isinstance(a, TensorShape) and isinstance(b, TensorShape):
        return a.sizes == b.sizes
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        return not gap(a, b).differing
    return type(a) is type(b) and bool(a == b or (a != a and b != b))


def gap(a: Array, b: Array, tolerance: float = 0) -> Gap:
    """Count the elements that differ by more than `tolerance` times the largest. NaN equals NaN."""
    size = max(a.size, b.size, 1)
    if a.shape != b.shape or (a.dtype.kind == "O") != (b.dtype.kind == "O"):
        return Gap(size, size, None)
    differ = a != b
    if not np.count_nonzero(differ):
        return Gap(0, size, None)
    differ = differ & ((a == a) | (b == b))
    if not np.any(differ) or real_numbers(a) is None:
        return Gap(int(np.count_nonzero(differ)), size, None)
    wide = np.complex128 if "c" in (a.dtype.kind, b.dtype.kind) else np.float64
    with np.errstate(all="ignore"):
        distances = np.abs(a[differ].astype(wide) - b[differ].astype(wide))
        if tolerance and a.dtype.kind not in "biu":
            scale = float(np.abs(a[np.isfinite(a)]).max(initial=0))
            distances = distances[~(distances <= tolerance * scale)]
    return Gap(distances.size, size, float(distances.max(initial=0)))


def first_parting(
    first: Stepper, second: Stepper, graphs: tuple[Graph, Graph]
) -> tuple[Parting | None, int]:
    """Run both to the first computed tensor that differs. Also returns how many were compared.

    The second run is handed the first one's random numbers, or dropout would always be to blame.
    """
    ours, theirs = ({op: key for key, op in _nodes_by_key(each).items()} for each in graphs)
    recorded: dict[tuple[str, int], collections.deque[Array]] = {}
    for tensor, _, value in _computed(first):
        recorded.setdefault((ours[tensor.op], tensor.value_index), collections.deque()).append(
            value
        )
    compared = 0
    for tensor, iteration, after in _computed(second):
        if not (earlier := recorded.get((theirs[tensor.op], tensor.value_index))):
            continue
        before = earlier.popleft()
        if tensor.op.definition.effects & Effect.RANDOM and before.shape == after.shape:
            with contextlib.suppress(LookupError):  # Its function has returned already.
                second.override(tensor, before)
            continue
        compared += 1
        if (distance := gap(before, after, TOLERANCE)).differing:
            return Parting(tensor, iteration, before, after, distance), compared
    return None, compared


def _computed(stepper: Stepper) -> Iterator[tuple[Tensor, list[int], Array]]:
    """Step to the end, yielding each array that an op computes. Weights are not computed."""
    while not stepper.finished:
        position, iteration = stepper.position, stepper.iteration
        stepper.step()
        op = position.step.op
        if role(op) in ("constant", "variable", "slot"):
            continue
        for tensor, slot in zip(op.outputs, position.step.outputs):
            value = position.activation.values[slot]
            if (
                isinstance(value, np.ndarray | np.generic | bytes)
                and tensor.dtype.is_numpy_compatible
            ):
                yield tensor, iteration, np.asarray(value, tensor.dtype.numpy)
