"""Resizing images, with the gradient ops.

Each method is separable: it says, for one axis, which input positions each output position
reads and with what weights. Positions are worked out in float32, so that they round as
TensorFlow's do.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import FLOAT, REAL
from engine.core.operation import Operation
from engine.core.registry import Kernel
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules, windows
from engine.ops.support.channels import widened
from engine.ops.support.constants import constant_shape

_SAMPLING = {"align_corners": False, "half_pixel_centers": False}
_RESIZE: dict[str, Any] = {"types": {"T": REAL}, "fresh": True}
_CUBIC_STEPS = 1024  # TensorFlow reads bicubic weights from a table of this size.


class Taps(NamedTuple):
    """Both have the shape (taps, output size)."""

    positions: Array
    weights: Array

    def matrix(self, size: int) -> Array:
        dense = np.zeros((self.positions.shape[1], size), np.float32)
        np.add.at(dense, (np.arange(len(dense)), self.positions), self.weights)
        return dense


Method = Callable[[int, int, bool, bool], Taps]


def _scale(size: int, count: int, align_corners: bool) -> np.float32:
    is_aligned = align_corners and count > 1
    return np.float32(size - is_aligned) / np.float32(count - is_aligned)


def _sources(size: int, count: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    steps, scale = np.arange(count, dtype=np.float32), _scale(size, count, align_corners)
    return (steps + 0.5) * scale - 0.5 if half_pixel_centers else steps * scale


def _nearest(size: int, count: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    steps = np.arange(count, dtype=np.float32) + (0.5 if half_pixel_centers else 0)
    sources = steps * _scale(size, count, align_corners) + (0.5 if align_corners else 0)
    return Taps(
        np.minimum(sources.astype(np.intp), size - 1)[None], np.ones((1, count), np.float32)
    )


def _linear(size: int, count: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    sources = _sources(size, count, align_corners, half_pixel_centers)
    below = np.floor(sources)
    positions = np.stack([below, np.ceil(sources)]).astype(np.intp).clip(0, size - 1)
    return Taps(positions, np.stack([1 - (sources - below), sources - below]))


def _keys_cubic(x: Array, a: float = -0.5) -> Array:
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x <= 1, near, far * (x < 2))


def _cubic(size: int, count: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    sources = _sources(size, count, align_corners, half_pixel_centers)
    below, offsets = np.floor(sources), np.arange(-1, 3)[:, None]
    distances = np.abs(offsets - np.rint((sources - below) * _CUBIC_STEPS) / _CUBIC_STEPS)
    weights = _keys_cubic(distances, -0.5 if half_pixel_centers else -0.75)
    positions = below.astype(np.intp) + offsets
    if half_pixel_centers:  # Otherwise the edge is repeated.
        weights *= (positions >= 0) & (positions < size)
        weights /= weights.sum(0)
    return Taps(positions.clip(0, size - 1), weights.astype(np.float32))


def _area(size: int, count: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    scale = _scale(size, count, align_corners)
    edges = np.arange(count + 1, dtype=np.float32) * scale
    positions = edges[:-1].astype(np.intp) + np.arange(math.ceil(scale) + 1)[:, None]
    covered = np.minimum(positions + 1, edges[1:]) - np.maximum(positions, edges[:-1])
    return Taps(positions.clip(0, size - 1), (covered.clip(0) / scale).astype(np.float32))


_METHODS: dict[str, Method] = {
    "ResizeNearestNeighbor": _nearest,
    "ResizeBilinear": _linear,
    "ResizeBicubic": _cubic,
    "ResizeArea": _area,
}


def _axes(
    method: Method, sizes: Any, wanted: Any, align_corners: bool, half_pixel_centers: bool
) -> list[Taps]:
    if np.shape(wanted) != (2,):
        raise errors.invalid("size must be a vector of two elements")
    if min(wanted) <= 0:
        raise errors.invalid("output dimensions must be positive")
    if min(sizes) <= 0:
        raise errors.invalid("input image must be of non-zero size")
    if align_corners and half_pixel_centers:
        raise errors.invalid("If half_pixel_centers is True, align_corners must be False.")
    pairs = zip(sizes, map(int, wanted))
    return [method(size, count, align_corners, half_pixel_centers) for size, count in pairs]


def _resized_shape(op: Operation) -> Shape:
    batch, _, _, depth = shape_rules.with_rank(op.inputs[0], 4)
    wanted = shapes.merge(constant_shape(op.inputs[1]), (None, None)) or ()
    return (batch, *wanted, depth)


def _resizing(
    name: str, result: str = "float32", attrs: Any = _SAMPLING
) -> Callable[[Kernel], Kernel]:
    outputs = f"resized_images:{result}"
    return op(name, "images:T size:int32", outputs, attrs=attrs, shape=_resized_shape, **_RESIZE)


@_resizing("ResizeNearestNeighbor", "T")
def resize_nearest_neighbor(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    windows.check_rank("input", images, 4)
    rows, columns = _axes(_nearest, images.shape[1:3], size, align_corners, half_pixel_centers)
    return images.take(columns.positions[0], 2).take(rows.positions[0], 1)


@_resizing("ResizeBilinear")
def resize_bilinear(
    images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool = False
) -> Array:
    windows.check_rank("input", images, 4)
    rows, columns = _axes(_linear, images.shape[1:3], size, align_corners, half_pixel_centers)
    result = images.astype(np.float32, copy=False)
    for axis, (positions, weights) in ((2, columns), (1, rows)):
        low, result = result.take(positions[0], axis), result.take(positions[1], axis)
        result -= low
        result *= weights[1].reshape(-1, *[1] * (3 - axis))
        result += low
    return result


@_resizing("ResizeArea", attrs={"align_corners": False})
@_resizing("ResizeBicubic")
def resize(
    images: Array,
    size: Array,
    *,
    op: Operation,
    align_corners: bool,
    half_pixel_centers: bool = False,
) -> Array:
    windows.check_rank("input", images, 4)
    taps = _axes(_METHODS[op.type], images.shape[1:3], size, align_corners, half_pixel_centers)
    result = images.astype(np.float32, copy=False)
    for axis, (positions, weights) in enumerate(taps, 1):
        weights = weights.reshape(*weights.shape, *[1] * (3 - axis))
        result = sum(result.take(at, axis) * weight for at, weight in zip(positions, weights))
    return result


def _mapped(images: Array, rows: Array, columns: Array) -> Array:
    """Multiply both spatial axes by a matrix of shape (new size, old size)."""
    return np.ascontiguousarray(np.einsum("nhwc,yh,xw->nyxc", images, rows, columns, optimize=True))


def _gradient(name: str, inputs: str, shape: Any) -> Callable[[Kernel], Kernel]:
    return op(name, inputs, "output:T", attrs=_SAMPLING, shape=shape, **_RESIZE)


@_gradient("ResizeNearestNeighborGrad", "grads:T size:int32", _resized_shape)
@_gradient(
    "ResizeBilinearGrad ResizeBicubicGrad",
    "grads:float32 original_image:T",
    shape_rules.like_input(1),
)
def resize_grad(
    grads: Array, original: Array, *, op: Operation, align_corners: bool, half_pixel_centers: bool
) -> Array:
    windows.check_rank("input_grad", grads, 4)
    sizes = original.tolist() if original.ndim == 1 else original.shape[1:3]
    method = _METHODS[op.type.removesuffix("Grad")]
    taps = _axes(method, sizes, grads.shape[1:3], align_corners, half_pixel_centers)
    rows, columns = (axis.matrix(size).T for axis, size in zip(taps, sizes))
    return _mapped(grads, rows, columns).astype(op.outputs[0].dtype.numpy, copy=False)


# ScaleAndTranslate, which TensorFlow 2's `resize` uses for antialiasing and its newer methods


def _lanczos(radius: int, x: Array) -> Array:
    return np.sinc(x) * np.sinc(x / radius) * (x <= radius)


def _mitchell_cubic(x: Array) -> Array:
    far = ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, (7 / 6 * x - 2) * x * x + 8 / 9, far * (x < 2))


_FILTERS: dict[str, Callable[[Array], Array]] = {
    **{f"lanczos{radius}": functools.partial(_lanczos, radius) for radius in (1, 3, 5)},
    "gaussian": lambda x: np.exp(-2 * x * x) * (x < 1.5),
    "box": lambda x: (x < 0.5) + 0.5 * (x == 0.5),
    "triangle": lambda x: np.maximum(1 - x, 0),
    "keyscubic": _keys_cubic,
    "mitchellcubic": _mitchell_cubic,
}
_FILTERING = {"kernel_type": "lanczos3", "antialias": True}


def _filter_matrix(op: Operation, size: int, count: int, scale: Array, shift: Array) -> Array:
    kernel = _FILTERS.get(op.attrs["kernel_type"].lower())
    if kernel is None or not scale > 0:
        raise errors.invalid("ScaleAndTranslate needs a known kernel_type and a positive scale.")
    step = 1 / scale
    centres = ((np.arange(count, dtype=np.float32) + 0.5) * step - step * shift)[:, None]
    width = max(step, 1) if op.attrs["antialias"] else 1
    weights = kernel(np.abs(np.arange(size, dtype=np.float32) + 0.5 - centres) / width)
    weights = weights * ((centres >= 0) & (centres <= size))
    totals = weights.sum(1, keepdims=True)
    return (weights / np.where(totals == 0, 1, totals)).astype(np.float32)


@op(
    "ScaleAndTranslate",
    "images:T size:int32 scale:float32 translation:float32",
    "resized_images:float32",
    attrs=_FILTERING,
    shape=_resized_shape,
    **_RESIZE,
)
def scale_and_translate(
    images: Array, size: Array, scale: Array, translation: Array, *, op: Operation
) -> Array:
    axes = zip(images.shape[1:3], size, scale, translation, strict=True)
    return _mapped(images.astype(np.float32), *(_filter_matrix(op, *axis) for axis in axes))


@op(
    "ScaleAndTranslateGrad",
    "grads:T original_image:T scale:float32 translation:float32",
    "output:T",
    attrs=_FILTERING,
    types={"T": FLOAT},
    shape=shape_rules.like_input(1),
)
@widened
def scale_and_translate_grad(
    grads: Array, original: Array, scale: Array, translation: Array, *, op: Operation
) -> Array:
    axes = zip(original.shape[1:3], grads.shape[1:3], scale, translation, strict=True)
    return _mapped(grads, *(_filter_matrix(op, *axis).T for axis in axes))
