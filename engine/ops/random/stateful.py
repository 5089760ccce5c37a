"""Stateful random ops. Their distributions are TensorFlow's, and their numbers are not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from engine.core import dtypes, errors
from engine.core.dtypes import FLOAT, INDEX, REAL, DType
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int, constant_shape

Sampler = Callable[[Generator, tuple[int, ...], DType], Array]

SEEDS = {"seed": 0, "seed2": 0}
_RANDOM: dict[str, Any] = {"effects": Effect.RANDOM, "fresh": True}
FRACTION_BITS = {dtypes.float32: 23, dtypes.float16: 10, dtypes.bfloat16: 7}


def requested_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[0], 1)
    return constant_shape(op.inputs[0])


def sizes_of(shape: Array) -> tuple[int, ...]:
    if shape.ndim != 1:
        raise errors.invalid(f"shape must be a vector, got shape {list(shape.shape)}")
    sizes = tuple(shape.tolist())
    if min(sizes, default=0) < 0:
        raise errors.invalid(f"Dimension {min(sizes)} must be >= 0")
    return sizes


def _uniform(rng: Generator, sizes: tuple[int, ...], dtype: DType) -> Array:
    if dtype is dtypes.float64:
        return rng.random(sizes)
    # As coarse as numbers between 1 and 2, or else dropout's `floor(1 + u)` is sometimes 2.
    count = int(np.prod(sizes, dtype=np.int64))
    words = rng.bit_generator.random_raw((count + 1) // 2).view(np.uint32)[:count]
    kept = FRACTION_BITS[dtype]
    words >>= np.uint32(32 - kept)
    values = words.view(np.int32).astype(np.float32)
    values *= np.float32(2.0**-kept)
    return values.astype(dtype.numpy, copy=False).reshape(sizes)


def _normal(rng: Generator, sizes: tuple[int, ...], dtype: DType) -> Array:
    if dtype is dtypes.float64:
        return rng.standard_normal(sizes)
    return rng.standard_normal(sizes, np.float32).astype(dtype.numpy, copy=False)


def _truncated_normal(rng: Generator, sizes: tuple[int, ...], dtype: DType) -> Array:
    values = _normal(rng, sizes, dtype)
    flat = values.reshape(-1)
    outside = np.flatnonzero(np.abs(flat) >= 2)
    while outside.size:
        flat[outside] = redrawn = _normal(rng, outside.shape, dtype)
        outside = outside[np.abs(redrawn) >= 2]
    return values


def _distribution(name: str, sample: Sampler) -> None:
    def stateful(shape: Array, *, dtype: DType, rng: Generator) -> Array:
        return sample(rng, sizes_of(shape), dtype)

    op(
        name,
        "shape:T",
        "output:dtype",
        attrs={**SEEDS, "dtype": DType},
        types={"T": INDEX, "dtype": FLOAT},
        shape=requested_shape,
        **_RANDOM,
    )(stateful)


_distribution("RandomUniform", _uniform)
_distribution("RandomStandardNormal", _normal)
_distribution("TruncatedNormal", _truncated_normal)


@op(
    "RandomUniformInt",
    "shape:T minval:Tout maxval:Tout",
    "output:Tout",
    attrs=SEEDS,
    types={"T": INDEX, "Tout": INDEX},
    shape=requested_shape,
    **_RANDOM,
)
def uniform_integers(shape: Array, low: Array, high: Array, *, rng: Generator) -> Array:
    sizes = sizes_of(shape)
    if low.ndim or high.ndim:
        raise errors.invalid("minval and maxval must be 0-D")
    if 0 in sizes:
        return np.empty(sizes, low.dtype)
    if low >= high:
        raise errors.invalid(f"Need minval < maxval, got {low} >= {high}")
    return rng.integers(low, high, sizes, low.dtype)


@op("RandomShuffle", "value:T", "output:T", attrs=SEEDS, shape=shape_rules.unchanged, **_RANDOM)
def shuffle(value: Array, *, rng: Generator) -> Array:
    return value[rng.permutation(len(value))] if value.ndim else value.copy()


def multinomial_shape(op: Operation) -> Shape:
    return shape_rules.with_rank(op.inputs[0], 2)[0], constant_int(op.inputs[1])


@op(
    "Multinomial",
    "logits:T num_samples:int32",
    "output:output_dtype",
    attrs={**SEEDS, "output_dtype": dtypes.int64},
    types={"T": REAL, "output_dtype": INDEX},
    shape=multinomial_shape,
    **_RANDOM,
)
def multinomial(logits: Array, count: Array, *, output_dtype: DType, rng: Generator) -> Array:
    return classes_at(logits, rng.random((len(logits), count.item())), output_dtype)


def classes_at(logits: Array, fractions: Array, dtype: DType) -> Array:
    """The class in whose share of each row's probability each fraction falls."""
    if logits.ndim != 2:
        raise ShapeError("logits should be a matrix")
    if not logits.shape[1]:
        raise errors.invalid("num_classes should be positive, got 0")
    # As in TensorFlow, a class whose logit is not finite is never drawn, and a row of such
    # classes gives an index one past the end.
    finite = np.isfinite(logits)
    scores = np.where(finite, logits.astype(np.float64), -np.inf)
    weights = np.where(finite, np.exp(scores - scores.max(1, keepdims=True)), 0)
    totals = weights.cumsum(1)
    draws = fractions * totals[:, -1:]
    samples = np.empty(draws.shape, dtype.numpy)
    for row, total in enumerate(totals):
        samples[row] = total.searchsorted(draws[row], "right")
    return samples


def _per_parameter_shape(op: Operation) -> Shape:
    sizes = requested_shape(op)
    return None if sizes is None else sizes + shape_rules.ranked(op.inputs[1])


@op(
    "RandomGamma",
    "shape:S alpha:T",
    "output:T",
    attrs=SEEDS,
    types={"S": INDEX, "T": FLOAT},
    shape=_per_parameter_shape,
    **_RANDOM,
)
def gamma(shape: Array, alpha: Array, *, rng: Generator) -> Array:
    valid = np.where(alpha < 0, np.nan, alpha.astype(np.float64))
    return rng.standard_gamma(valid, sizes_of(shape) + alpha.shape).astype(alpha.dtype)


@op(
    "RandomPoissonV2",
    "shape:S rate:R",
    "output:dtype",
    attrs={**SEEDS, "R": dtypes.float64, "dtype": dtypes.int64},
    types={"S": INDEX, "R": REAL, "dtype": REAL},
    shape=_per_parameter_shape,
    **_RANDOM,
)
@op(
    "RandomPoisson",
    "shape:S rate:dtype",
    "output:dtype",
    attrs=SEEDS,
    types={"S": INDEX, "dtype": FLOAT},
    shape=_per_parameter_shape,
    **_RANDOM,
)
def poisson(shape: Array, rate: Array, *, dtype: DType, rng: Generator) -> Array:
    return rng.poisson(rate.astype(np.float64), sizes_of(shape) + rate.shape).astype(dtype.numpy)
