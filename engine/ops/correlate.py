"""The arithmetic of convolution and its two gradients, channels last, on any number of axes.

Windows are copied a block at a time into a matrix that stays in the cache, and multiplied by
the filter. Nothing here knows of nodes or attrs.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from engine.core.values import Array
from engine.ops.windows import Geometry

_BLOCK_PIXELS = 300  # Fewer make the product slow,
_BLOCK_ELEMENTS = 1 << 17  # and a larger matrix falls out of the cache.
_FEW_CHANNELS = 8


def _blocks(windows: Array, rank: int) -> Iterator[tuple[slice, Array]]:
    """Yield ranges of output pixels, each with a matrix that has one window in each row."""
    batch, rows, *rest = windows.shape[: rank + 1]
    length = math.prod(windows.shape[rank + 1 :])
    per_row = math.prod(rest)
    wanted = max(_BLOCK_PIXELS, _BLOCK_ELEMENTS // length)
    if rows * per_row <= wanted:
        step = wanted // (rows * per_row)
        pieces = [windows[at : at + step] for at in range(0, batch, step)]
    else:
        step = -(-rows // max(rows * per_row // wanted, 1))
        pieces = [image[None, at : at + step] for image in windows for at in range(0, rows, step)]
    # With short windows it is quicker to put the taps first, so that whole rows are copied.
    taps_first = windows.shape[-1] <= 3
    order = (*range(rank + 1, windows.ndim), *range(rank + 1))
    buffer = np.empty(pieces[0].size, windows.dtype)
    start = 0
    for piece in pieces:
        source = piece.transpose(order) if taps_first else piece
        block = buffer[: piece.size]
        block.reshape(source.shape)[...] = source
        count = piece.size // length
        matrix = block.reshape(length, count).T if taps_first else block.reshape(count, length)
        yield slice(start, start + count), matrix
        start += count


def forward(x: Array, filter: Array, geometry: Geometry) -> Array:
    depth, channels = filter.shape[-2:]
    shape = (len(x), *geometry.output, channels)
    if not x.size or not filter.size or 0 in shape:
        return np.zeros(shape, x.dtype)
    if x.shape[-1] != depth:
        groups = x.shape[-1] // depth
        pairs = zip(np.split(x, groups, -1), np.split(filter, groups, -1))
        return np.concatenate([forward(part, taps, geometry) for part, taps in pairs], -1)
    weights = filter.reshape(-1, channels)
    if geometry.is_pointwise:
        return (x.reshape(-1, depth) @ weights).reshape(shape)
    result = np.empty(shape, x.dtype)
    pixels = result.reshape(-1, channels)
    for span, matrix in _blocks(geometry.windows(geometry.padded(x)), x.ndim - 2):
        np.matmul(matrix, weights, pixels[span])
    return result


def filter_gradient(x: Array, grad: Array, depth: int, geometry: Geometry) -> Array:
    """`depth` is the filter's, which is less than the input's if the convolution is grouped."""
    channels = grad.shape[-1]
    shape = (*geometry.window, depth, channels)
    if not x.size or not grad.size or 0 in shape:
        return np.zeros(shape, x.dtype)
    if x.shape[-1] != depth:
        groups = x.shape[-1] // depth
        pairs = zip(np.split(x, groups, -1), np.split(grad, groups, -1))
        return np.concatenate([filter_gradient(a, b, depth, geometry) for a, b in pairs], -1)
    pixels = grad.reshape(-1, channels)
    if geometry.is_pointwise:
        return (x.reshape(-1, depth).T @ pixels).reshape(shape)
    result = np.zeros(shape, x.dtype)
    total = result.reshape(-1, channels)
    for span, matrix in _blocks(geometry.windows(geometry.padded(x)), x.ndim - 2):
        total += matrix.T @ pixels[span]
    return result


def input_gradient(grad: Array, filter: Array, groups: int, geometry: Geometry) -> Array:
    depth, channels = filter.shape[-2:]
    shape = (len(grad), *geometry.sizes, depth * groups)
    if not grad.size or not filter.size or 0 in shape:
        return np.zeros(shape, grad.dtype)
    if groups > 1:
        pairs = zip(np.split(grad, groups, -1), np.split(filter, groups, -1))
        return np.concatenate([input_gradient(a, b, 1, geometry) for a, b in pairs], -1)
    reverse = _reversed(geometry)
    if reverse is not None and depth >= _FEW_CHANNELS:
        flipped = np.flip(filter, tuple(range(filter.ndim - 2))).swapaxes(-1, -2)
        return forward(grad, flipped, reverse)
    result = np.zeros((len(grad), *geometry.padded_sizes, depth), grad.dtype)
    pixels = grad.reshape(-1, channels)
    for tap, visited in geometry.taps():
        result[visited] += (pixels @ filter[tap].T).reshape(*grad.shape[:-1], depth)
    return np.ascontiguousarray(result[geometry.interior])


def _reversed(geometry: Geometry) -> Geometry | None:
    """Without strides, the gradient is itself a convolution, by the flipped filter."""
    window, strides, dilations = geometry.window, geometry.strides, geometry.dilations
    spans = [(taps - 1) * dilation for taps, dilation in zip(window, dilations)]
    rest = tuple(
        (span - before, span - after) for span, (before, after) in zip(spans, geometry.pads)
    )
    if max(strides) > 1 or min(map(min, rest)) < 0:
        return None
    return Geometry(geometry.output, window, strides, dilations, rest, geometry.sizes)


# Depthwise convolution, in two dimensions. A multiplier is the same as repeated channels.


def _repeated(x: Array, multiplier: int) -> Array:
    return x if multiplier == 1 else x.repeat(multiplier, -1)


def depthwise_forward(x: Array, filter: Array, geometry: Geometry) -> Array:
    height, width, depth, multiplier = filter.shape
    (rows, columns), channels = geometry.output, depth * multiplier
    shape = (len(x), rows, columns, channels)
    if not x.size or 0 in shape:
        return np.zeros(shape, x.dtype)
    windows = geometry.windows(geometry.padded(_repeated(x, multiplier)))
    # Asking einsum for an order would make it loop over the taps innermost, ten times slower.
    if geometry.strides[1] > 1:
        taps = filter.reshape(height, width, channels)
        return np.ascontiguousarray(np.einsum("nhwijc,ijc->nhwc", windows, taps))
    # With the filter tiled along a row, the innermost loop runs over that whole row.
    long_rows = windows.transpose(0, 1, 3, 4, 2, 5).reshape(len(x), rows, height, width, -1)
    taps = filter.reshape(height, width, 1, channels).repeat(columns, 2).reshape(height, width, -1)
    return np.einsum("nhijx,ijx->nhx", long_rows, taps).reshape(shape)


def depthwise_filter_gradient(x: Array, grad: Array, multiplier: int, geometry: Geometry) -> Array:
    windows = geometry.windows(geometry.padded(_repeated(x, multiplier)))
    total = np.einsum("nhwijc,nhwc->ijc", windows, grad)
    return total.reshape(*geometry.window, x.shape[-1], multiplier)


def depthwise_input_gradient(grad: Array, filter: Array, geometry: Geometry) -> Array:
    height, width, depth, multiplier = filter.shape
    taps = filter.reshape(height, width, depth * multiplier)
    reverse = _reversed(geometry)
    if reverse is not None:
        result = depthwise_forward(grad, taps[::-1, ::-1, :, None], reverse)
    else:
        result = np.zeros((len(grad), *geometry.padded_sizes, grad.shape[-1]), grad.dtype)
        for tap, visited in geometry.taps():
            result[visited] += grad * taps[tap]
        result = np.ascontiguousarray(result[geometry.interior])
    if multiplier == 1:
        return result
    return result.reshape(*result.shape[:-1], depth, multiplier).sum(-1)
