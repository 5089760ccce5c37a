"""A PNG file's pixels, as TensorFlow gets them from libpng. Pillow inflates and unfilters them."""

from __future__ import annotations

import io
import struct
import zlib
from typing import NamedTuple

import numpy as np

from engine.core.values import Array

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB, _GREY_ALPHA = 0, 2, 4  # Some of the colour types.
_FOR_PILLOW = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")  # It refuses a file over other chunks.
_GREY_WEIGHTS = np.array([9797, 19234, 3737])  # In units of 2 ** -15.
_SRGB_GAMMA = 0.45455


class _File(NamedTuple):
    essentials: bytes
    depth: int
    colour_type: int
    transparency: bytes
    gamma: float


def _parsed(data: bytes) -> _File:
    kept, at = [SIGNATURE], len(SIGNATURE)
    first: dict[bytes, bytes] = {}
    while b"IEND" not in first:
        end = at + 12 + int.from_bytes(data[at : at + 4])
        if end > len(data):
            raise OSError("the file is cut short")
        chunk, at = data[at:end], end
        kind = chunk[4:8]
        if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
            if kind[:1].isupper():  # Lower case marks a chunk that a reader can do without.
                raise OSError(f"its chunk {kind!r} is damaged")
        elif kind in _FOR_PILLOW or kind in (b"gAMA", b"sRGB"):
            first.setdefault(kind, chunk[8:-4])
            kept += [chunk] if kind in _FOR_PILLOW else []
    if len(first.get(b"IHDR", b"")) != 13:
        raise OSError("it has no header")
    gamma = _SRGB_GAMMA if b"sRGB" in first else int.from_bytes(first.get(b"gAMA", b"")) / 1e5
    depth, colour_type = first[b"IHDR"][8:10]
    return _File(b"".join(kept), depth, colour_type, first.get(b"tRNS", b""), gamma or 1.0)


def _unpacked(file: _File, raw_mode: str | None = None) -> Array:
    import PIL.Image

    with PIL.Image.open(io.BytesIO(file.essentials), formats=("PNG",)) as image:
        if raw_mode:
            image.tile = [(*tile[:3], raw_mode) for tile in image.tile]  # type: ignore[misc]
        mode = {"1": "L", "P": "RGBA" if file.transparency else "RGB"}.get(image.mode)
        return np.atleast_3d(np.array(image.convert(mode) if mode else image))


def _samples(file: _File) -> Array:
    """The file's own channels, in 8 bits or in 16."""
    if file.depth < 16:
        return _unpacked(file)
    if file.colour_type == _GREY:
        return _unpacked(file).astype(np.uint16)
    if file.colour_type == _GREY_ALPHA:
        return _unpacked(file, "RGBA").view(">u2").astype(np.uint16)
    # Pillow keeps the high byte of a colour. Told the other byte order, it keeps the low one.
    low = _unpacked(file, "RGB;16L" if file.colour_type == _RGB else "RGBA;16L")
    return _unpacked(file).astype(np.uint16) << 8 | low


def _powered(levels: Array, exponent: float, top: int, dropped_bits: int) -> Array:
    shares = np.linspace(0, 1, (top >> dropped_bits) + 1)
    return np.floor(top * shares**exponent + 0.5).astype(np.int64)[levels >> dropped_bits]


def _grey(colours: Array, gamma: float, is_narrowed: bool) -> Array:
    top = np.iinfo(colours.dtype).max
    if abs(gamma - 1) <= 0.05:
        mixed = colours @ _GREY_WEIGHTS + (0 if top == 0xFF else 1 << 14) >> 15
    else:  # Mixed in linear light, through tables that have 11 bits if the result has only 8.
        dropped_bits = 5 if is_narrowed else 0
        linear = _powered(colours, 1 / gamma, top, dropped_bits) @ _GREY_WEIGHTS + (1 << 14) >> 15
        is_grey = (colours == colours[..., :1]).all(-1)
        mixed = np.where(is_grey, colours[..., 0], _powered(linear, gamma, top, dropped_bits))
    return mixed[..., None].astype(colours.dtype)


def _missing_alpha(file: _File, samples: Array) -> Array:
    top, channels = np.iinfo(samples.dtype).max, samples.shape[-1]
    if len(file.transparency) != 2 * channels:
        # TensorFlow fills in the file's highest level, which is under 255 in a shallow one.
        return np.full_like(samples[..., :1], (1 << file.depth) - 1)
    key = np.multiply(struct.unpack(f">{channels}H", file.transparency), top // (2**file.depth - 1))
    return ((samples != key).any(-1, keepdims=True) * top).astype(samples.dtype)


def pixels(data: bytes, channels: int, *, deep: bool) -> Array:
    """In 16 bits if the file has them and they are wanted, or else in 8. Raises OSError."""
    file = _parsed(data)
    samples = _samples(file)
    is_narrowed = file.depth == 16 and not deep
    if channels not in (0, samples.shape[-1]):
        has_alpha = samples.shape[-1] % 2 == 0
        result = samples[..., :-1] if has_alpha else samples
        if channels == 1 and result.shape[-1] == 3:
            result = _grey(result, file.gamma, is_narrowed)
        elif channels >= 3 and result.shape[-1] == 1:
            result = result.repeat(3, -1)
        if channels == 4:
            alpha = samples[..., -1:] if has_alpha else _missing_alpha(file, samples)
            result = np.concatenate([result, alpha], -1)
        samples = np.ascontiguousarray(result)
    return (samples >> 8).astype(np.uint8) if is_narrowed else samples
