"""Random tensors, and the rules by which they are seeded."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.math import elementwise as math
from engine.core import dtypes
from engine.core.dtypes import as_dtype
from engine.core.graph import get_default_graph
from engine.core.operation import Tensor

_DEFAULT_GRAPH_SEED = 87654321
_SEED_LIMIT = 2**31 - 1


def set_random_seed(seed: int | None) -> None:
    """Seed the default graph, so that the random nodes made after this repeat in each new session.

    It does not seed NumPy, and does not outlast `reset_default_graph`.
    """
    get_default_graph().seed = seed


def get_seed(op_seed: int | None) -> tuple[int | None, int | None]:
    """The two seeds of the next random node, or Nones if it is to differ in every session."""
    graph = get_default_graph()
    if op_seed is None:
        if graph.seed is None:
            return None, None
        op_seed = len(graph.operations)
    graph_seed = _DEFAULT_GRAPH_SEED if graph.seed is None else graph.seed
    seeds = int(graph_seed) % _SEED_LIMIT, int(op_seed) % _SEED_LIMIT
    return seeds if any(seeds) else (0, _SEED_LIMIT)  # Two zeros would mean unseeded.


def seed_attrs(op_seed: int | None) -> dict[str, Any]:
    return dict(zip(("seed", "seed2"), get_seed(op_seed), strict=True))


def derived_seed(seed: int | None, salt: str) -> int | None:
    """Derive the seed of one of several nodes from the user's seed, as TensorFlow 1.15 does."""
    if seed is None:
        return None
    import hashlib

    digest = hashlib.md5(f"{seed}{salt}".encode(), usedforsecurity=False).digest()
    return int.from_bytes(digest[:4]) & _SEED_LIMIT


def _sizes(shape: Operand) -> Tensor:
    is_empty = isinstance(shape, (list, tuple)) and not shape
    return convert_to_tensor(shape, dtypes.int32 if is_empty else None, "shape")


def _draw(op_type: str, sizes: Tensor, seed: Any, *more: Tensor, **attrs: Any) -> Tensor:
    if op_type.startswith("Stateless"):
        return apply(op_type, sizes, seed, *more, **attrs)
    return apply(op_type, sizes, *more, **attrs, **seed_attrs(seed))


def _uniform(
    op_type: str, shape: Operand, low: Operand, high: Operand, dtype: Any, seed: Any, name: str
) -> Tensor:
    dtype = as_dtype(dtype).base_dtype
    if not dtype.is_floating and dtype not in dtypes.INDEX:
        raise ValueError(f"Invalid dtype {dtype!r}")
    if high is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")
    with name_scope(name, None, [shape, low, high]) as scope:
        sizes = _sizes(shape)
        low = convert_to_tensor(low, dtype, "min")
        high = convert_to_tensor(1 if high is None else high, dtype, "max")
        if dtype.is_integer:
            return _draw(f"{op_type}Int", sizes, seed, low, high, name=scope)
        return math.add(_draw(op_type, sizes, seed, dtype=dtype) * (high - low), low, scope)


def _normal(
    op_type: str, shape: Operand, mean: Operand, stddev: Operand, dtype: Any, seed: Any, name: str
) -> Tensor:
    with name_scope(name, None, [shape, mean, stddev]) as scope:
        sizes = _sizes(shape)
        mean = convert_to_tensor(mean, dtype, "mean")
        stddev = convert_to_tensor(stddev, dtype, "stddev")
        return math.add(_draw(op_type, sizes, seed, dtype=dtype) * stddev, mean, scope)


def random_uniform(
    shape: Operand,
    minval: Operand = 0,
    maxval: Operand = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw evenly from `[minval, maxval)`, anew in every run. Integer dtypes need `maxval`."""
    return _uniform("RandomUniform", shape, minval, maxval, dtype, seed, name or "random_uniform")


def random_normal(
    shape: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draw from a normal distribution, anew in every run.

    The default `stddev` of 1 is too wide for the weights of most layers.
    """
    name = name or "random_normal"
    return _normal("RandomStandardNormal", shape, mean, stddev, dtype, seed, name)


def truncated_normal(
    shape: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normal values, drawn again whenever they lie over two standard deviations out."""
    return _normal("TruncatedNormal", shape, mean, stddev, dtype, seed, name or "truncated_normal")


def stateless_uniform(
    shape: Operand,
    seed: Operand,
    minval: Operand = 0,
    maxval: Operand = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    name = name or "stateless_random_uniform"
    return _uniform("StatelessRandomUniform", shape, minval, maxval, dtype, seed, name)


def stateless_normal(
    shape: Operand,
    seed: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    name = name or "stateless_random_normal"
    return _normal("StatelessRandomNormal", shape, mean, stddev, dtype, seed, name)


def stateless_truncated_normal(
    shape: Operand,
    seed: Operand,
    mean: Operand = 0.0,
    stddev: Operand = 1.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    name = name or "stateless_truncated_normal"
    return _normal("StatelessTruncatedNormal", shape, mean, stddev, dtype, seed, name)


def random_shuffle(value: Operand, seed: int | None = None, name: str | None = None) -> Tensor:
    """Shuffle `value` along its first axis, anew in every run. It has no gradient."""
    return apply("RandomShuffle", value, name=name, **seed_attrs(seed))


def multinomial(
    logits: Operand,
    num_samples: Operand,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    """Draw class numbers [batch, num_samples] from `logits` [batch, classes].

    The logits are log-probabilities: passing probabilities gives nearly even draws.
    """
    with name_scope(name, "multinomial", [logits]):
        logits = convert_to_tensor(logits, name="logits")
        seeds = seed_attrs(seed)
        return apply("Multinomial", logits, num_samples, output_dtype=output_dtype, **seeds)


def categorical(
    logits: Operand,
    num_samples: Operand,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    return multinomial(logits, num_samples, seed, name or "categorical", dtype)


def random_gamma(
    shape: Operand,
    alpha: Operand,
    beta: Operand = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "random_gamma", [shape, alpha, beta]):
        sizes = _sizes(shape)
        alpha = convert_to_tensor(alpha, dtype, "alpha")
        beta = convert_to_tensor(1 if beta is None else beta, dtype, "beta")
        draws = _draw("RandomGamma", sizes, seed, alpha + apply("ZerosLike", beta))
        return math.maximum(np.finfo(alpha.dtype.numpy).tiny, draws / beta)


def random_poisson(
    lam: Operand,
    shape: Operand,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "random_poisson", [lam, shape]):
        return _draw("RandomPoissonV2", _sizes(shape), seed, lam, dtype=dtype)


def random_crop(
    value: Operand, size: Operand, seed: int | None = None, name: str | None = None
) -> Tensor:
    with name_scope(name, "random_crop", [value, size]) as scope:
        value = convert_to_tensor(value, name="value")
        size = convert_to_tensor(size, dtypes.int32, "size")
        # A crop that is too large has no room. Its offset stays zero, and Slice refuses it.
        choices = math.maximum(apply("Shape", value) - size + 1, 1)
        draws = random_uniform(apply("Shape", size), 0, _SEED_LIMIT, dtypes.int32, seed)
        return apply("Slice", value, draws % choices, size, name=scope)
