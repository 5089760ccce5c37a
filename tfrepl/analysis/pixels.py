"""Turns a tensor's value into a picture, for `show --image` and `save`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tfrepl.analysis.values import Array, real_numbers, statistics

_COLOUR_CHANNELS = (1, 3, 4)
_MAX_TILES = 64
_NOT_FINITE = (255, 0, 255)


class Picture(NamedTuple):
    """Bytes of shape (height, width, 1, 3 or 4), and what was done to get them."""

    pixels: Array
    notes: list[str]


def as_picture(array: Array) -> Picture:
    """A batch, or more channels than colours, becomes a grid. Raises ValueError for no picture."""
    numbers = real_numbers(array)
    if numbers is None or not array.size or not array.ndim:
        raise ValueError("it is not an array of numbers")
    notes: list[str] = []
    tiles = _tiles(numbers.reshape(array.shape), notes)
    if len(tiles) > _MAX_TILES:
        notes.append(f"only the first {_MAX_TILES} are drawn")
    return Picture(_grid(_as_bytes(tiles[:_MAX_TILES], array.dtype.kind, notes)), notes)


def _tiles(array: Array, notes: list[str]) -> Array:
    """Return an array of shape (tiles, height, width, channels)."""
    while array.ndim > 2 and array.shape[0] == 1:
        array = array[0]
    if array.ndim == 1 or (array.ndim == 2 and len(array) == 1):
        side = math.isqrt(array.size)
        if side * side == array.size:
            notes.append(f"folded to {side}x{side}")
        array = array.reshape(side if side * side == array.size else 1, -1)
    if array.ndim == 2:
        return array[None, :, :, None]
    if array.shape[-1] not in _COLOUR_CHANNELS and array.shape[-3] in _COLOUR_CHANNELS:
        notes.append("channels first")
        array = np.moveaxis(array, -3, -1)
    tiles = array.reshape(-1, *array.shape[-3:])
    if array.shape[-1] in _COLOUR_CHANNELS:
        notes += [f"a grid of {len(tiles)} images"] if len(tiles) > 1 else []
        return tiles
    notes.append(
        f"a grid of {tiles.shape[-1]} channels" + (" of the first image" if len(tiles) > 1 else "")
    )
    return np.expand_dims(np.moveaxis(tiles[0], -1, 0), -1)


def _as_bytes(tiles: Array, kind: str, notes: list[str]) -> Array:
    if tiles.dtype == np.uint8 and kind != "b":
        return tiles
    facts = statistics(tiles)
    low, high = facts.low or 0.0, facts.high or 0.0
    if low >= 0 and (high <= 1 or (high <= 255 and tiles.shape[-1] > 1)):
        low, high = 0, 1 if high <= 1 else 255
    notes.append(f"black is {low:.3g} and white {high:.3g}")
    finite = np.isfinite(tiles)
    shades = (np.where(finite, tiles, low).astype(np.float64) - low) / (high - low or 1)
    pixels: Array = np.rint(255 * shades).astype(np.uint8)
    if not finite.all():
        notes.append("NaN and Inf are magenta")
        pixels = np.broadcast_to(pixels[..., :3], (*pixels.shape[:3], 3)).copy()
        pixels[~finite.all(axis=-1)] = _NOT_FINITE
    return pixels


def _grid(tiles: Array) -> Array:
    count, height, width, channels = tiles.shape
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    grid = np.full((rows, height + 1, columns, width + 1, channels), 128, np.uint8)
    for index, tile in enumerate(tiles):
        grid[index // columns, :height, index % columns, :width] = tile
    return grid.reshape(rows * (height + 1), columns * (width + 1), channels)[:-1, :-1]
