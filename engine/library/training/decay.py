"""Learning rates that change with the global step."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from math import pi
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, convert_to_tensor, name_scope
from engine.builders.basic.values import identity
from engine.builders.math import elementwise as math
from engine.core import dtypes
from engine.core.operation import Tensor


@contextlib.contextmanager
def _schedule(
    name: str | None, kind: str, learning_rate: Operand, global_step: Operand, *others: Operand
) -> Iterator[list[Any]]:
    """Open a schedule's scope, and give its name, then all the values in the rate's dtype."""
    if global_step is None:
        raise ValueError(f"global_step is required for {kind}.")
    with name_scope(name, kind, [learning_rate, global_step, *others]) as scope:
        rate = convert_to_tensor(learning_rate, name="learning_rate")
        yield [scope, rate, *(math.cast(value, rate.dtype) for value in (global_step, *others))]


def _periods(step: Tensor, length: Tensor, staircase: bool) -> Any:
    return math.floor(step / length) if staircase else step / length


def exponential_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    decay_rate: Operand,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """Compute `learning_rate * decay_rate ** (global_step / decay_steps)`.

    `staircase` rounds the exponent down. The rate stays put unless `minimize` is given the same
    `global_step` to count up.
    """
    given = (learning_rate, global_step, decay_steps, decay_rate)
    with _schedule(name, "ExponentialDecay", *given) as (scope, rate, step, length, factor):
        return math.multiply(rate, factor ** _periods(step, length, staircase), scope)


def natural_exp_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    decay_rate: Operand,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    factor = math.exp(math.negative(decay_rate))
    return exponential_decay(learning_rate, global_step, decay_steps, factor, staircase, name)


def inverse_time_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    decay_rate: Operand,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    given = (learning_rate, global_step, decay_steps, decay_rate)
    with _schedule(name, "InverseTimeDecay", *given) as (scope, rate, step, length, factor):
        return math.div(rate, 1 + factor * _periods(step, length, staircase), scope)


def polynomial_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    end_learning_rate: Operand = 0.0001,
    power: Operand = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    given = (learning_rate, global_step, decay_steps, end_learning_rate, power)
    with _schedule(name, "PolynomialDecay", *given) as (scope, rate, step, length, last, power):
        if cycle:
            length *= math.maximum(math.ceil(step / length), 1)
        left = 1 - math.minimum(step, length) / length
        return math.add((rate - last) * left**power, last, scope)


def _cosine_fall(fraction: Tensor) -> Any:
    return 0.5 * (1 + math.cos(pi * fraction))


def cosine_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    alpha: Operand = 0.0,
    name: str | None = None,
) -> Tensor:
    given = (learning_rate, global_step, decay_steps, alpha)
    with _schedule(name, "CosineDecay", *given) as (_, rate, step, length, alpha):
        fall = _cosine_fall(math.minimum(step, length) / length)
        return math.multiply(rate, (1 - alpha) * fall + alpha)


def cosine_decay_restarts(
    learning_rate: Operand,
    global_step: Operand,
    first_decay_steps: Operand,
    t_mul: Operand = 2.0,
    m_mul: Operand = 1.0,
    alpha: Operand = 0.0,
    name: str | None = None,
) -> Tensor:
    given = (learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha)
    with _schedule(name, "SGDRDecay", *given) as (scope, rate, step, length, growth, m_mul, alpha):
        done = step / length
        is_even = math.equal(growth, 1)
        # Periods grow geometrically, so their count comes from the sum of a geometric series.
        count = math.log(1 - done * (1 - growth)) / math.log(growth)
        restarts = math.floor(arrays.where(is_even, done, count))
        period = growth**restarts
        start = arrays.where(is_even, restarts, (1 - period) / (1 - growth))
        fall = m_mul**restarts * _cosine_fall((done - start) / period)
        return math.multiply(rate, (1 - alpha) * fall + alpha, scope)


def linear_cosine_decay(
    learning_rate: Operand,
    global_step: Operand,
    decay_steps: Operand,
    num_periods: Operand = 0.5,
    alpha: Operand = 0.0,
    beta: Operand = 0.001,
    name: str | None = None,
) -> Tensor:
    given = (learning_rate, global_step, decay_steps, num_periods, alpha, beta)
    with _schedule(name, "LinearCosineDecay", *given) as values:
        scope, rate, step, length, periods, alpha, beta = values
        done = math.minimum(step, length) / length
        fall = (alpha + 1 - done) * _cosine_fall(2 * periods * done)
        return math.multiply(rate, fall + beta, scope)


def piecewise_constant(
    x: Operand, boundaries: Sequence[Operand], values: Sequence[Operand], name: str | None = None
) -> Tensor:
    """`values[i]` for the first boundary that `x` does not exceed, or else the last value."""
    if len(boundaries) != len(values) - 1:
        raise ValueError("The length of boundaries should be 1 less than the length of values")
    with name_scope(name, "PiecewiseConstant", [x, boundaries, values]) as scope:
        x = convert_to_tensor(x)
        dtype = x.dtype.base_dtype
        result = convert_to_tensor(values[-1])
        for given, choice in reversed(list(zip(boundaries, values))):
            boundary, value = convert_to_tensor(given), convert_to_tensor(choice)
            if boundary.dtype is dtypes.int32 and dtype is dtypes.int64:
                boundary = math.cast(boundary, dtype)
            if boundary.dtype.base_dtype is not dtype:
                raise ValueError(
                    f"Boundaries ({boundary.dtype}) must have the same dtype as x ({dtype})."
                )
            if value.dtype.base_dtype is not result.dtype.base_dtype:
                raise ValueError(
                    "Values must have elements all with the same dtype "
                    f"({value.dtype} vs {result.dtype})."
                )
            result = arrays.where(x <= boundary, value, result)
        return identity(result, scope)
