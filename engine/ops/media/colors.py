"""Colour spaces, and adjustments of hue, saturation and contrast."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import FLOAT, REAL
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.channels import widened

_FLOAT: dict[str, Any] = {"attrs": {"T": dtypes.float32}, "types": {"T": FLOAT}, "fresh": True}


def _three_channels(op: Operation) -> Shape:
    sizes = shape_rules.ranked(op.inputs[0], 1)
    return (*sizes[:-1], shapes.merge_size(sizes[-1], 3))


def _image_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[1], 0)
    return shape_rules.ranked(op.inputs[0], 3)


def _check_image(images: Array, amount: Array) -> None:
    if images.ndim < 3 or amount.ndim:
        raise errors.invalid("The input must be at least 3-D, and the adjustment a scalar")


def _planes(images: Array) -> Array:
    if images.shape[-1:] != (3,):
        raise errors.invalid(f"input must have 3 channels but has shape {list(images.shape)}")
    return np.moveaxis(images, -1, 0)


def _decomposed(images: Array) -> tuple[Array, Array, Array]:
    """The hue, the chroma (the spread of the channels) and the value (the largest of them)."""
    red, green, blue = _planes(images)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sixths = np.select(
        [red == value, green == value],
        [(green - blue) / chroma, (blue - red) / chroma + 2],
        (red - green) / chroma + 4,
    )
    hue = np.where(chroma > 0, sixths / 6, 0)
    return hue + (hue < 0), chroma, value


def _composed(hue: Array, chroma: Array, value: Array) -> Array:
    sixths = hue * 6
    shares = [abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)]
    return np.stack([value - chroma * (1 - np.clip(share, 0, 1)) for share in shares], -1)


@op("RGBToHSV", "images:T", "output:T", shape=_three_channels, **_FLOAT)
@widened
def rgb_to_hsv(images: Array) -> Array:
    hue, chroma, value = _decomposed(images)
    return np.stack([hue, np.where(value > 0, chroma / value, 0), value], -1)


@op("HSVToRGB", "images:T", "output:T", shape=_three_channels, **_FLOAT)
@widened
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = _planes(images)
    return _composed(hue, saturation * value, value)


@op("AdjustHue", "images:T delta:float32", "output:T", shape=_image_shape, **_FLOAT)
@widened
def adjust_hue(images: Array, delta: Array) -> Array:
    _check_image(images, delta)
    hue, chroma, value = _decomposed(images)
    return _composed((hue + delta) % 1, chroma, value)


@op("AdjustSaturation", "images:T scale:float32", "output:T", shape=_image_shape, **_FLOAT)
@widened
def adjust_saturation(images: Array, scale: Array) -> Array:
    _check_image(images, scale)
    hue, chroma, value = _decomposed(images)
    return _composed(hue, np.clip(chroma * scale, 0, np.maximum(value, 0)), value)


@op(
    "AdjustContrastv2", "images:T contrast_factor:float32", "output:T", shape=_image_shape, **_FLOAT
)
@widened
def adjust_contrast(images: Array, factor: Array) -> Array:
    _check_image(images, factor)
    mean = images.sum((-3, -2), keepdims=True) / (images.shape[-3] * images.shape[-2])
    return (images - mean) * factor + mean


@op(
    "AdjustContrast",
    "images:T contrast_factor:float32 min_value:float32 max_value:float32",
    "output:float32",
    types={"T": REAL},
    shape=_image_shape,
    fresh=True,
)
def adjust_contrast_and_clip(images: Array, factor: Array, low: Array, high: Array) -> Array:
    if low.ndim or high.ndim:
        raise errors.invalid("min_value and max_value must be scalars")
    return np.maximum(np.minimum(adjust_contrast(images.astype(np.float32), factor), high), low)
