"""Winograd's F(4, 3) down the rows of an image: a 3x3 convolution for half the multiplications.

Four output rows come from six products instead of twelve. Rounding errors are about twice those
of the direct sum, and an exact zero may come out as noise. That could switch a Relu's gradient
on, so this is kept for the constant filters of frozen models.
"""

from __future__ import annotations

import math

import numpy as np

from engine.core.values import Array, frozen
from engine.ops.nn import convolution_math
from engine.ops.support import windows
from engine.ops.support.windows import Geometry

_TILE, _TAPS = 4, 3
_PRODUCTS = _TILE + _TAPS - 1
_POINTS = np.array([0, 1, -1, 2, -0.5])
_LEAST_DEPTH = 64
_PIXELS = range(512, 1 << 14)  # Smaller images do not repay the larger filter.


def _evaluation(terms: int) -> Array:
    """From a polynomial's coefficients to its values at the points and at infinity."""
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# Correlation is the transpose of multiplying two polynomials, here done by interpolation.
_FROM_INPUT = np.linalg.inv(_evaluation(_PRODUCTS)).T.astype(np.float32)
_FROM_FILTER = _evaluation(_TAPS).astype(np.float32)
_TO_OUTPUT = _evaluation(_TILE).T.astype(np.float32)


def suits(x: Array, filter: Array, geometry: Geometry) -> bool:
    return (
        geometry.window == (_TAPS, _TAPS)
        and max(geometry.strides + geometry.dilations) == 1
        and x.shape[-1] == filter.shape[-2]
        and min(filter.shape[-2:]) >= _LEAST_DEPTH
        and math.prod(geometry.output) in _PIXELS
    )


class Winograd:
    """One node's float32 convolution, which keeps its transformed filter."""

    filter: Array = None
    weights: Array = None

    def __call__(self, x: Array, filter: Array, geometry: Geometry) -> Array:
        if filter is not self.filter:
            transformed = _FROM_FILTER @ filter.reshape(_TAPS, -1)
            self.weights = transformed.reshape(_PRODUCTS, -1, filter.shape[-1])
            self.filter = filter if frozen(filter) is filter else None
        result = np.empty((len(x), *geometry.output, filter.shape[-1]), x.dtype)
        for image, output in zip(x, result):
            output[:] = self._convolved(image, geometry)[: len(output)]
        flat = result.reshape(-1)
        # A NaN or an infinity would have spread over its whole tile.
        return (
            result if np.isfinite(flat.dot(flat)) else convolution_math.forward(x, filter, geometry)
        )

    def _convolved(self, image: Array, geometry: Geometry) -> Array:
        (rows, columns), ((top, bottom), sides) = geometry.output, geometry.pads
        tiles, depth = -(-rows // _TILE), image.shape[-1]
        pads = ((top, bottom + tiles * _TILE - rows), sides)
        tiling = windows.geometry(geometry.sizes, (_PRODUCTS, 1), (_TILE, 1), (1, 1), pads)
        bands = tiling.windows(tiling.padded(image[None]))[0].swapaxes(1, 2)
        spread = _FROM_INPUT @ bands.reshape(tiles, _PRODUCTS, -1)
        sliding = windows.geometry((_PRODUCTS, columns + 2), (1, _TAPS), (1, 1), (1, 1), "VALID")
        across = sliding.windows(spread.reshape(tiles, _PRODUCTS, -1, depth)).swapaxes(0, 1)
        products = (
            np.ascontiguousarray(across).reshape(_PRODUCTS, tiles * columns, -1) @ self.weights
        )
        outputs = _TO_OUTPUT @ products.reshape(_PRODUCTS, tiles, -1).swapaxes(0, 1)
        return outputs.reshape(tiles * _TILE, columns, -1)
