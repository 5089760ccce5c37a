"""Ops that put strings in buckets. Trained embeddings depend on getting TensorFlow's buckets.

The three hash functions are written out, since no library of them has wheels for current Pythons.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable

import numpy as np

from engine.core import errors
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules

_MASK = 2**64 - 1
_MURMUR = 0xC6A4A7935BD1E995
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _word(data: bytes, at: int, size: int = 8) -> int:
    """A little-endian integer. A negative position counts from the end."""
    return int.from_bytes(data[at : at + size or None], "little")


def _rotated(value: int, right: int) -> int:
    value &= _MASK
    return (value >> right | value << 64 - right) & _MASK


def _mixed(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _pair_hash(u: int, v: int, factor: int) -> int:
    return _mixed((v ^ _mixed((u ^ v) * factor)) * factor) * factor & _MASK


@functools.lru_cache(maxsize=1 << 14)  # Features repeat, and Python is slow at this.
def _short_fingerprint(data: bytes) -> int:
    size = len(data)
    factor = _K2 + size * 2
    if not size:
        return _K2
    if size < 4:
        y, z = data[0] + (data[size >> 1] << 8), size + (data[-1] << 2)
        return _mixed(y * _K2 ^ z * _K0) * _K2 & _MASK
    if size < 8:
        return _pair_hash(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size <= 16:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _pair_hash(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    a, b = _word(data, 0) * (_K1 if size <= 32 else _K2), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _pair_hash(y, a + _rotated(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    u = _rotated(e + f, 43) + _rotated(g, 30) + h
    return _pair_hash(u, e + _rotated(f + a, 18) + g, factor)


def _half_block(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    a += words[0]
    total = a + words[1] + words[2]
    return total + words[3] & _MASK, _rotated(b + a + words[3], 21) + _rotated(
        total, 44
    ) + a & _MASK


def fingerprint64(data: bytes) -> int:
    """FarmHash's Fingerprint64."""
    if len(data) <= 64:
        return _short_fingerprint(data)
    y = 81 * _K1 + 113
    x, z = 81 * _K2 + _word(data, 0), _mixed(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    for start in range(0, len(data), 64):
        if start + 64 >= len(data):  # The last block is the last 64 bytes, and is mixed harder.
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            extra = w[0] + (len(data) - 1 & 63)
            v, w = (v[0] + extra, v[1]), (2 * extra + v[0], w[1])
        words = struct.unpack_from("<8Q", data, min(start, len(data) - 64))
        x = _rotated(x + y + v[0] + words[1], 37) * factor ^ w[1] * weight
        y = _rotated(y + v[1] + words[6], 42) * factor + v[0] * weight + words[5]
        z = _rotated(z + w[0], 33) * factor
        v = _half_block(words[:4], v[1] * factor, x + w[0])
        w = _half_block(words[4:], z + w[1], y + words[2])
        x, z = z, x
    u = _pair_hash(v[0], w[0], factor) + _mixed(y) * _K0 + z
    return _pair_hash(u, _pair_hash(v[1], w[1], factor) + x, factor)


def joined_fingerprints(first: int, second: int) -> int:
    state = (first ^ _MURMUR ^ _mixed(second * _MURMUR) * _MURMUR) * _MURMUR
    return _mixed(_mixed(state) * _MURMUR)


def _murmur64(data: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    factor, whole = _MURMUR, len(data) & ~7
    state = 0xDECAFCAFFE ^ len(data) * factor
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        state = (state ^ _mixed(word * factor) * factor) * factor & _MASK
    if whole < len(data):
        state = (state ^ _word(data, whole)) * factor
    return _mixed(_mixed(state) * factor)


def _sip_rounds(a: int, b: int, c: int, d: int, count: int) -> tuple[int, int, int, int]:
    for _ in range(count):
        a, c = a + b & _MASK, c + d & _MASK
        b, d = _rotated(b, 51) ^ a, _rotated(d, 48) ^ c
        a, c = _rotated(a, 32) + d & _MASK, c + b & _MASK
        b, d = _rotated(b, 47) ^ c, _rotated(d, 43) ^ a
        c = _rotated(c, 32)
    return a, b, c, d


def siphash24(first: int, second: int, data: bytes) -> int:
    a, b, c, d = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    a, b, c, d = a ^ first, b ^ second, c ^ first, d ^ second
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) & 0xFF])
    for (word,) in struct.iter_unpack("<Q", padded):
        a, b, c, d = _sip_rounds(a, b, c, d ^ word, 2)
        a ^= word
    a, b, c, d = _sip_rounds(a, b, c ^ 0xFF, d, 4)
    return a ^ b ^ c ^ d


def _buckets(strings: Array, hash_of: Callable[[bytes], int], count: int) -> Array:
    if count < 1:
        raise errors.invalid(f"num_buckets must be at least 1, not {count}")
    numbers = [hash_of(text) % count for text in strings.flat]
    return np.array(numbers, np.int64).reshape(strings.shape)


_BUCKETS = {"num_buckets": int}


@op(
    "StringToHashBucket",
    "string_tensor:string",
    "output:int64",
    attrs=_BUCKETS,
    shape=shape_rules.unchanged,
)
def to_hash_bucket(strings: Array, *, num_buckets: int) -> Array:
    return _buckets(strings, _murmur64, num_buckets)


@op(
    "StringToHashBucketFast",
    "input:string",
    "output:int64",
    attrs=_BUCKETS,
    shape=shape_rules.unchanged,
)
def to_hash_bucket_fast(strings: Array, *, num_buckets: int) -> Array:
    return _buckets(strings, fingerprint64, num_buckets)


@op(
    "StringToHashBucketStrong",
    "input:string",
    "output:int64",
    attrs={**_BUCKETS, "key": list},
    shape=shape_rules.unchanged,
)
def to_hash_bucket_strong(strings: Array, *, num_buckets: int, key: list[int]) -> Array:
    if len(key) != 2:
        raise errors.invalid("Key must have 2 elements")
    keyed = functools.partial(siphash24, key[0] & _MASK, key[1] & _MASK)
    return _buckets(strings, keyed, num_buckets)


@op(
    "Fingerprint",
    "data:T method:string",
    "fingerprint:uint8",
    shape=lambda op: (shape_rules.ranked(op.inputs[0], 1)[0], 8),
)
def fingerprint(data: Array, method: Array) -> Array:
    if method.item() != b"farmhash64":
        raise errors.invalid(f"Unknown method: {method.item()!r}")

    def content(row: Array) -> bytes:
        if data.dtype != object:
            return bytes(row.tobytes())
        if row.size == 1:
            return bytes(row.item())
        return struct.pack(f"<{row.size}Q", *map(fingerprint64, row.flat))

    hashes = [fingerprint64(content(data[at : at + 1])) for at in range(len(data))]
    return np.array(hashes, "<u8").view(np.uint8).reshape(-1, 8)
