"""Measurements that run the graph and leave the session as it was: profiles and gradient checks."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from engine.core.operation import Operation, Tensor
from engine.core.state import byte_size
from engine.core.values import Array
from engine.runtime.session import Run, Session
from tfrepl.analysis import op_kinds
from tfrepl.debugger.breakpoints import computes

_CHECKED_ELEMENTS = 48
# For each dtype: the step of the central difference, and the relative error that passes.
_PRECISION = {"float64": (1e-6, 1e-5), "float32": (4e-3, 2e-2)}


class Cost(NamedTuple):
    calls: int = 0
    seconds: float = 0.0
    bytes: int = 0  # The largest outputs of any one call.


def profile(session: Session, fetches: Any, feed_dict: Any) -> dict[Operation, Cost]:
    """The time and memory of each op that computes, in one run made op by op."""
    costs: dict[Operation, Cost] = {}
    with session.state.sandbox():
        stepper = Run(session, fetches, feed_dict).checked().stepper()
        while (op := stepper.op) is not None:
            step, values = stepper.position.step, stepper.position.activation.values
            start = time.perf_counter()
            stepper.step()
            seconds = time.perf_counter() - start
            if computes(op):
                size = byte_size([values[slot] for slot in step.outputs])
                before = costs.get(op, Cost())
                costs[op] = Cost(
                    before.calls + 1, before.seconds + seconds, max(before.bytes, size)
                )
    return costs


class Probe(NamedTuple):
    element: tuple[int, ...]
    built: float
    numeric: float
    agrees: bool
    on_a_kink: bool  # The slopes to the left and the right differ, so neither value is wrong.


class GradientCheck(NamedTuple):
    probes: list[Probe]
    elements: int
    has_gradient: bool


def check_gradient(
    session: Session, y: Tensor, x: Tensor, feed_dict: Mapping[Tensor, Any]
) -> GradientCheck:
    """Compare the gradient that backpropagation builds with differences, at some elements of `x`.

    Every evaluation starts from the same state, so dropout and queues give the same values. The
    gradient's nodes stay in the graph.
    """
    from engine.autodiff.api import gradients
    from engine.builders.base import constant, convert_to_tensor

    is_variable = x.op.type in op_kinds.VARIABLES and x not in feed_dict

    def evaluate(fetch: Tensor, at: Array | None) -> Array:
        with session.state.sandbox():
            if at is not None and is_variable:
                session.state.variable(x.op).assign(at)
            changed = {} if at is None or is_variable else {x: at}
            return np.asarray(session.run_unobserved(fetch, {**feed_dict, **changed}))

    point = session.state.variable(x.op).read() if is_variable else evaluate(x, None)
    if point.dtype.name not in _PRECISION or y.dtype.base_dtype.name not in _PRECISION:
        raise TypeError("A gradient check needs float32 or float64 at both ends.")
    coarsest = min(point.dtype.name, y.dtype.base_dtype.name)
    relative_step, tolerance = _PRECISION[coarsest]
    rng = np.random.default_rng(0)
    centre = evaluate(y, point)
    # A plain sum would hide errors that cancel: that of a softmax is always 1.
    weights = rng.uniform(0.5, 1.5, centre.shape) if centre.size > 1 else np.ones(centre.shape)
    with session.graph.as_default(), session.graph.name_scope("gradcheck"):
        (gradient,) = gradients([y], [x], [constant(weights, y.dtype)])
        dense = None if gradient is None else convert_to_tensor(gradient)
    built = np.zeros_like(point) if dense is None else evaluate(dense, point)

    def slope(index: tuple[int, ...], step: float) -> float:
        moved = point.copy()
        moved[index] += step
        rise = np.sum((evaluate(y, moved).astype(np.float64) - centre) * weights)
        return float(rise / (float(moved[index]) - float(point[index])))

    # Half of the probes go where the gradient is largest, since it may be mostly zero.
    largest = np.argsort(-np.abs(built), axis=None)[: _CHECKED_ELEMENTS // 2]
    drawn = rng.choice(point.size, min(point.size, _CHECKED_ELEMENTS), replace=False)
    chosen = list(dict.fromkeys([*largest.tolist(), *drawn.tolist()]))[:_CHECKED_ELEMENTS]
    rounding = 4 * np.finfo(coarsest).eps * float(np.linalg.norm(centre * weights))
    probes = []
    for flat in sorted(chosen):
        index = tuple(map(int, np.unravel_index(flat, point.shape)))
        step = relative_step * max(1.0, abs(float(point[index])))
        left, right = slope(index, -step), slope(index, step)
        numeric, value = (left + right) / 2, float(built[index])
        allowed = tolerance * max(abs(numeric), abs(value)) + rounding / step + 1e-12
        agrees = bool(abs(numeric - value) <= allowed)
        on_a_kink = not agrees and min(left, right) - allowed <= value <= max(left, right) + allowed
        probes.append(Probe(index, value, numeric, agrees, bool(on_a_kink)))
    return GradientCheck(probes, point.size, gradient is not None)
