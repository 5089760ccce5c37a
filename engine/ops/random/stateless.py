"""Stateless random ops. Their results are a function of their inputs, so they are TensorFlow's own.

All draw on Philox 4x32-10 (Salmon et al., 2011), which turns a 64-bit key and a 128-bit counter
into a block of four 32-bit words.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import FLOAT, INDEX, REAL, DType
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.shapes import Shape
from engine.core.state import VariableCell
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.random import stateful
from engine.ops.support import shape_rules

_WORD, _LONG = 2**32 - 1, 2**64 - 1
_PHILOX, _AUTOMATIC = 1, 3
_RESERVED = 256  # Words set aside for each value whose number of draws varies.
_CHUNK = 8192  # Blocks made at a time, so that the rounds stay in the cache.


class Stream(NamedTuple):
    key: int
    counter: int

    def blocks(self, offsets: Array) -> Array:
        """A row of four words for each offset from the counter."""
        words = np.empty((len(offsets), 4), np.uint32)
        start, top = np.uint64(self.counter & _LONG), np.uint64(self.counter >> 64 & _LONG)
        for at in range(0, len(offsets), _CHUNK):
            low = offsets[at : at + _CHUNK].astype(np.uint64) + start
            high = (low < start) + top
            a, b, c, d = low & _WORD, low >> 32, high & _WORD, high >> 32
            for turn in range(10):
                first = self.key + turn * 0x9E3779B9 & _WORD
                second = (self.key >> 32) + turn * 0xBB67AE85 & _WORD
                p, q = a * 0xD2511F53, c * 0xCD9E8D57
                a, b, c, d = q >> 32 ^ b ^ first, q & _WORD, p >> 32 ^ d ^ second, p & _WORD
            words[at : at + _CHUNK] = np.stack([a, b, c, d], 1)
        return words

    def words(self, count: int) -> Array:
        return self.blocks(np.arange((count + 3) // 4)).reshape(-1)[:count]


def _joined(longs: Array) -> int:
    return sum((part & _LONG) << 64 * at for at, part in enumerate(longs.tolist()))


def _split(counter: int) -> Array:
    return np.array([counter & _LONG, counter >> 64 & _LONG], np.uint64)


def _seeded(seed: Array) -> Stream:
    if seed.shape != (2,):
        raise errors.invalid(f"seed must have shape [2], not {list(seed.shape)}")
    key, high = Stream(0x02461E293EC8F720, _joined(seed)).words(4).view(np.uint64).tolist()
    return Stream(key, high << 64)


def _check_algorithm(algorithm: Array) -> None:
    if algorithm.item() not in (_PHILOX, _AUTOMATIC):
        raise errors.unsupported(f"The random algorithm {algorithm.item()}")


def _keyed(key: Array, counter: Array, algorithm: Array) -> Stream:
    _check_algorithm(algorithm)
    if key.shape != (1,) or counter.ndim != 1 or len(counter) < 2:
        raise errors.invalid("key must have shape [1], and counter at least 2 elements")
    return Stream(_joined(key), _joined(counter[:2]))


def _words_each(dtype: DType) -> int:
    return 2 if dtype.size == 8 else 1


def _fractions(words: Array, dtype: DType) -> Array:
    """The low bits of the words, as numbers in [0, 1)."""
    if dtype is dtypes.float64:
        return ((words[0::2] & 0xFFFFF).astype(np.int64) << 32 | words[1::2]) * 2.0**-52
    bits = stateful.FRACTION_BITS[dtype]
    return (words & 2**bits - 1).astype(np.float32) * np.float32(2.0**-bits)


def _box_muller(words: Array, dtype: DType) -> Array:
    fractions = _fractions(words, dtype if dtype is dtypes.float64 else dtypes.float32)
    radii = np.sqrt(-2 * np.log(np.maximum(fractions[0::2], 1e-7)))
    angles = 2 * math.pi * fractions[1::2]
    return np.stack([radii * np.sin(angles), radii * np.cos(angles)], 1).reshape(-1)


def _uniform(stream: Stream, count: int, dtype: DType) -> Array:
    return _fractions(stream.words(count * _words_each(dtype)), dtype)


def _normal(stream: Stream, count: int, dtype: DType) -> Array:
    return _box_muller(stream.words((count + count % 2) * _words_each(dtype)), dtype)[:count]


def _truncated_normal(stream: Stream, count: int, dtype: DType) -> Array:
    """Each block's worth of values is the first that pass, in its own stretch of the stream."""
    width = 4 // _words_each(dtype)
    values = np.empty((-(-count // width), width))
    pending, depth = np.arange(len(values)), 2
    while pending.size:
        offsets = pending[:, None] * (width * _RESERVED // 4) + np.arange(depth)
        draws = _box_muller(stream.blocks(offsets.ravel()).ravel(), dtype).reshape(len(pending), -1)
        passed = np.abs(draws) < 2
        counts = passed.cumsum(1)
        done = counts[:, -1] >= width
        values[pending[done]] = draws[passed & (counts <= width) & done[:, None]].reshape(-1, width)
        pending, depth = pending[~done], depth * 2
    return values.reshape(-1)[:count]


def _bits(stream: Stream, count: int, dtype: DType) -> Array:
    return stream.words(count * _words_each(dtype)).view(f"u{dtype.size}")


def _bounded(stream: Stream, count: int, dtype: DType, low: Array, high: Array) -> Array:
    if low.ndim or high.ndim:
        raise errors.invalid("minval and maxval must be 0-D")
    if count and low >= high:
        raise errors.invalid(f"Need minval < maxval, got {low} >= {high}")
    bits = _bits(stream, count, dtype)
    return bits % max(int(high) - int(low), 1) + np.asarray(low).astype(bits.dtype)


def _distribution(
    name: str, sample: Callable[..., Array], allowed: tuple[DType, ...], default: DType | None
) -> None:
    """Declare the op that takes a seed, and the later one that takes a key and a counter."""

    def draw(stream: Stream, shape: Array, bounds: Any, dtype: DType) -> Array:
        sizes = stateful.sizes_of(shape)
        values = sample(stream, math.prod(sizes), dtype, *bounds)
        return values.astype(dtype.numpy, copy=False).reshape(sizes)

    def seeded(shape: Array, seed: Array, *bounds: Array, dtype: DType) -> Array:
        return draw(_seeded(seed), shape, bounds, dtype)

    def keyed(shape: Array, *rest: Array, dtype: DType) -> Array:
        return draw(_keyed(*rest[:3]), shape, rest[3:], dtype)

    typed, bounds = ({"dtype": default}, "") if default else ({}, "minval:dtype maxval:dtype")
    op(
        name,
        f"shape:T seed:Tseed {bounds}",
        "output:dtype",
        attrs={**typed, "T": dtypes.int32, "Tseed": dtypes.int64},
        types={"T": INDEX, "Tseed": INDEX, "dtype": allowed},
        shape=stateful.requested_shape,
        fresh=True,
    )(seeded)
    op(
        f"{name}V2",
        f"shape:Tshape key:uint64 counter:uint64 alg:int32 {bounds}",
        "output:dtype",
        attrs={**typed, "Tshape": dtypes.int32},
        types={"Tshape": INDEX, "dtype": allowed},
        shape=stateful.requested_shape,
        fresh=True,
    )(keyed)


_WHOLE = (*INDEX, dtypes.uint32, dtypes.uint64)
_distribution("StatelessRandomUniform", _uniform, FLOAT, dtypes.float32)
_distribution("StatelessRandomNormal", _normal, FLOAT, dtypes.float32)
_distribution("StatelessTruncatedNormal", _truncated_normal, FLOAT, dtypes.float32)
_distribution("StatelessRandomUniformFullInt", _bits, _WHOLE, dtypes.uint64)
_distribution("StatelessRandomUniformInt", _bounded, _WHOLE, None)


@op(
    "StatelessMultinomial",
    "logits:T num_samples:int32 seed:Tseed",
    "output:output_dtype",
    attrs={"Tseed": dtypes.int64, "output_dtype": dtypes.int64},
    types={"T": REAL, "Tseed": INDEX, "output_dtype": INDEX},
    shape=stateful.multinomial_shape,
)
def multinomial(logits: Array, count: Array, seed: Array, *, output_dtype: DType) -> Array:
    draws = _uniform(_seeded(seed), len(logits) * count.item(), dtypes.float64)
    return stateful.classes_at(logits, draws.reshape(len(logits), count.item()), output_dtype)


def _key_shapes(op: Operation) -> list[Shape]:
    sizes: list[Shape] = [(1,), (2,), ()]
    return sizes[: len(op.outputs)]


_SEED: dict[str, Any] = {"attrs": {"Tseed": dtypes.int64}, "shape": _key_shapes}


@op("StatelessRandomGetKeyCounterAlg", "seed:Tseed", "key:uint64 counter:uint64 alg:int32", **_SEED)
@op("StatelessRandomGetKeyCounter", "seed:Tseed", "key:uint64 counter:uint64", **_SEED)
def key_and_counter(seed: Array, *, op: Operation) -> list[Array]:
    key, counter = _seeded(seed)
    return [np.array([key], np.uint64), _split(counter), np.int32(_PHILOX)][: len(op.outputs)]


@op("StatelessRandomGetAlg", "", "alg:int32", shape=shape_rules.scalar)
def get_algorithm() -> Array:
    return np.int32(_PHILOX)


@op(
    "RngReadAndSkip",
    "resource:resource alg:int32 delta:uint64",
    "value:int64",
    shape=lambda op: (3,),
    effects=Effect.READ | Effect.WRITE,
)
def read_and_skip(variable: VariableCell, algorithm: Array, count: Array) -> Array:
    """A `tf.random.Generator` keeps its counter and then its key in a variable."""
    _check_algorithm(algorithm)
    before = variable.read()
    if before.dtype != np.int64 or before.ndim != 1 or len(before) < 3:
        raise errors.invalid("The state of a Philox generator must be at least 3 int64 values")
    counter = _split(_joined(before[:2]) + count.item() * _RESERVED)
    variable.replace(np.concatenate([counter.view(np.int64), before[2:]]))
    return before[:3]


@op(
    "RngSkip",
    "resource:resource algorithm:int64 delta:int64",
    "",
    shape=None,
    effects=Effect.READ | Effect.WRITE,
)
def skip(variable: VariableCell, algorithm: Array, count: Array) -> None:
    read_and_skip(variable, algorithm, count)
