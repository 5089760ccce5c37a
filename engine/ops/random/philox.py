"""TensorFlow's random numbers: its generator, and how it turns words into values.

Philox 4x32-10 (Salmon et al., 2011) turns a 64-bit key and a 128-bit counter into a block of four
32-bit words. Any block can be computed alone, so whole arrays are made at once.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import DType
from engine.core.values import Array

WORD, LONG = 2**32 - 1, 2**64 - 1
RESERVED = 256  # The stretch of the stream that is set aside for a value whose draws may vary.
FRACTION_BITS = {dtypes.float32: 23, dtypes.float16: 10, dtypes.bfloat16: 7}

_CHUNK = 8192  # Blocks made at a time, so that the rounds stay in the cache.
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_HALF, _LOW_HALF = np.array(32, np.uint64), np.array(WORD, np.uint64)


@functools.lru_cache(maxsize=64)
def _round_keys(key: int) -> list[Array]:
    pairs = [(key + n * 0x9E3779B9 & WORD, (key >> 32) + n * 0xBB67AE85 & WORD) for n in range(10)]
    return list(np.array(pairs, np.uint64)[..., None])


class Stream(NamedTuple):
    """The blocks from a counter onward."""

    key: int
    counter: int

    @classmethod
    def of_seeds(cls, seed: int, seed2: int, skipped: int = 0) -> Stream:
        return cls(seed & LONG, ((seed2 & LONG) << 64) + skipped)

    def blocks(self, offsets: Array) -> Array:
        """Compute a row of four words for each offset from the counter."""
        words = np.empty((len(offsets), 4), np.uint32)
        start, top = np.uint64(self.counter & LONG), np.uint64(self.counter >> 64 & LONG)
        for at in range(0, len(offsets), _CHUNK):
            low = offsets[at : at + _CHUNK].astype(np.uint64) + start
            # Words 0 and 2 are the rows of `even`, and 1 and 3 the low halves of the rows of `odd`.
            even = np.array([low, (low < start) + top])
            odd, product = even >> _HALF, np.empty_like(even)
            even &= _LOW_HALF
            for keys in _round_keys(self.key):
                swapped = np.multiply(even, _MULTIPLIERS, product)[::-1]
                np.right_shift(swapped, _HALF, even)
                even ^= odd
                even ^= keys
                even &= _LOW_HALF
                odd, product = swapped, odd
            for column, values in enumerate((even[0], odd[0], even[1], odd[1])):
                words[at : at + _CHUNK, column] = values
        return words

    def words(self, count: int, start: int = 0) -> Array:
        blocks = self.blocks(np.arange(start // 4, (start + count + 3) // 4))
        return blocks.reshape(-1)[start % 4 :][:count]


class Words:
    """Reads words in order, for an op that does not know ahead how many it needs."""

    def __init__(self, fetch: Callable[[int, int], Array], ahead: int = 256) -> None:
        self.position = 0
        self._fetch = fetch  # Takes a count and a position.
        self._ahead = ahead
        self._start, self._buffer = 0, np.empty(0, np.uint32)

    def _place(self, count: int) -> int:
        at = self.position - self._start
        if not 0 <= at <= len(self._buffer) - count:
            self._start, self._buffer = (
                self.position,
                self._fetch(count + self._ahead, self.position),
            )
            at = 0
        self.position += count
        return at

    def take(self, count: int) -> Array:
        at = self._place(count)
        return self._buffer[at : at + count]

    def next(self) -> int:
        at = self.position - self._start
        if 0 <= at < len(self._buffer):  # A shuffle calls this for every element.
            self.position += 1
        else:
            at = self._place(1)
        return self._buffer.item(at)

    def doubles(self, count: int) -> Array:
        return fractions(self.take(2 * count), dtypes.float64)

    def below(self, bound: int, count: int = 1, width: int = 1) -> Array:
        """Draw rows of `width` words, the last of them reduced below `bound` without bias."""
        words = self.take(count * width).astype(np.int64)
        least = WORD % bound + 1 if bound & bound - 1 else 0
        while (refused := np.flatnonzero(words[width - 1 :: width] < least)).size:
            words = np.append(np.delete(words, (refused[0] + 1) * width - 1), self.next())
        words[width - 1 :: width] %= bound
        return words.reshape(count, width)

    def permutation(self, size: int) -> Array:
        order, places = list(range(size)), np.arange(max(size - 1, 0))
        for at, other in enumerate((places + self.take(len(places)) % (size - places)).tolist()):
            order[at], order[other] = order[other], order[at]
        return np.array(order, np.intp)


def _words_each(dtype: DType) -> int:
    return 2 if dtype.size == 8 else 1


def fractions(words: Array, dtype: DType) -> Array:
    """Read the low bits of the words as numbers in [0, 1)."""
    if dtype is dtypes.float64:
        return ((words[0::2] & 0xFFFFF).astype(np.int64) << 32 | words[1::2]) * 2.0**-52
    kept = FRACTION_BITS[dtype]
    values = (words & 2**kept - 1).view(np.int32).astype(np.float32)
    values *= np.float32(2.0**-kept)
    return values


def box_muller(words: Array, dtype: DType) -> Array:
    """Turn each pair of uniform numbers into a pair of normal ones."""
    shares = fractions(words, dtype if dtype is dtypes.float64 else dtypes.float32)
    radii = np.sqrt(-2 * np.log(np.maximum(shares[0::2], 1e-7)))
    angles = (shares[1::2] * np.float64(2 * math.pi)).astype(shares.dtype, copy=False)
    np.multiply(radii, np.sin(angles), shares[0::2])
    np.multiply(radii, np.cos(angles), shares[1::2])
    return shares


def uniform(stream: Stream, count: int, dtype: DType) -> Array:
    return fractions(stream.words(count * _words_each(dtype)), dtype)


def normal(stream: Stream, count: int, dtype: DType) -> Array:
    return box_muller(stream.words((count + count % 2) * _words_each(dtype)), dtype)[:count]


def truncated_normal(stream: Stream, count: int, dtype: DType) -> Array:
    """Each block's worth of values is the first that pass, in its own stretch of the stream."""
    width = 4 // _words_each(dtype)

    def drawn(groups: Array, depth: int) -> Array:
        offsets = groups[:, None] * (width * RESERVED // 4) + np.arange(depth)
        return box_muller(stream.blocks(offsets.ravel()).ravel(), dtype).reshape(-1, width * depth)

    values = drawn(np.arange(-(-count // width)), 1)
    is_pending = np.zeros(len(values), bool)
    is_pending[np.flatnonzero(np.abs(values) >= 2) // width] = True
    pending, depth = np.flatnonzero(is_pending), 2
    while pending.size:
        draws = drawn(pending, depth)
        passed = np.abs(draws) < 2
        counts = passed.cumsum(1, np.int16)
        done = counts[:, -1] >= width
        values[pending[done]] = draws[passed & (counts <= width) & done[:, None]].reshape(-1, width)
        pending, depth = pending[~done], depth * 2
    return values.reshape(-1)[:count]


def bits(stream: Stream, count: int, dtype: DType) -> Array:
    return stream.words(count * _words_each(dtype)).view(f"u{dtype.size}")


def check_bounds(count: int, low: Array, high: Array) -> None:
    if low.ndim or high.ndim:
        raise errors.invalid("minval and maxval must be 0-D")
    if count and low >= high:
        raise errors.invalid(f"Need minval < maxval, got {low} >= {high}")


def bounded(stream: Stream, count: int, dtype: DType, low: Array, high: Array) -> Array:
    check_bounds(count, low, high)
    drawn = bits(stream, count, dtype)
    return drawn % max(int(high) - int(low), 1) + np.asarray(low).astype(drawn.dtype)
