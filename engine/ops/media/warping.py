"""Projective transforms of images, on which rotation, zoom and translation layers are built."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_shape


def _warped_shape(op: Operation) -> Shape:
    batch, height, width, depth = shape_rules.with_rank(op.inputs[0], 4)
    if len(op.inputs) == 2:
        return batch, height, width, depth
    return (batch, *(shapes.merge(constant_shape(op.inputs[2]), (None, None)) or ()), depth)


def _brought_inside(places: Array, size: int, mode: str) -> Array:
    if mode == "CONSTANT":
        return places
    if mode == "REFLECT":
        folded = np.where(places < 0, -places - 1, places)
        folded = np.fmod(folded, 2 * size)
        places = np.where(folded >= size, 2 * size - 1 - folded, folded)
    elif mode == "WRAP" and size > 1:
        turns = np.trunc(places / (size - 1))
        outside = (places < 0) | (places > size - 1)
        places = np.where(outside, places - size * (turns - (places < 0)), places)
    elif mode not in ("WRAP", "NEAREST"):
        raise errors.invalid(f"Invalid fill_mode {mode}")
    return places.clip(0, size - 1)


def _warped(image: Array, transform: Array, size: Any, fill: Array, op: Operation) -> Array:
    y, x = np.indices(size, np.float32)
    a, b, c, d, e, f, g, h = transform
    scale = g * x + h * y + 1
    mode = op.attrs.get("fill_mode", "CONSTANT")
    rows = _brought_inside((d * x + e * y + f) / scale, image.shape[0], mode)
    columns = _brought_inside((a * x + b * y + c) / scale, image.shape[1], mode)
    framed = np.pad(image, ((1, 1), (1, 1), (0, 0)), constant_values=fill)

    def read(*places: Array) -> Array:
        """What lies outside the image is read from its frame."""
        inside = (np.fmin(np.fmax(at, -1), limit) + 1 for at, limit in zip(places, image.shape))
        return framed[tuple(at.astype(np.intp) for at in inside)]

    if op.attrs["interpolation"] == "NEAREST":
        result = read(*(np.trunc(at + np.copysign(0.5, at)) for at in (rows, columns)))
    elif op.attrs["interpolation"] == "BILINEAR":
        top, left = np.floor(rows), np.floor(columns)
        down, across = (rows - top)[..., None], (columns - left)[..., None]
        upper = (1 - across) * read(top, left) + across * read(top, left + 1)
        lower = (1 - across) * read(top + 1, left) + across * read(top + 1, left + 1)
        result = (1 - down) * upper + down * lower
    else:
        raise errors.invalid(f"Invalid interpolation {op.attrs['interpolation']}")
    return np.where((scale == 0)[..., None], fill, result)


_INPUTS = "images:dtype transforms:float32"
_COMMON: dict[str, Any] = {"outputs": "transformed_images:dtype", "shape": _warped_shape}
_FILLED: dict[str, Any] = {**_COMMON, "attrs": {"interpolation": str, "fill_mode": "CONSTANT"}}


@op("ImageProjectiveTransform", _INPUTS, attrs={"interpolation": str}, **_COMMON)
@op("ImageProjectiveTransformV2", f"{_INPUTS} output_shape:int32", **_FILLED)
@op("ImageProjectiveTransformV3", f"{_INPUTS} output_shape:int32 fill_value:float32", **_FILLED)
def projective_transform(
    images: Array, transforms: Array, size: Array = None, fill: Array = 0, *, op: Operation
) -> Array:
    if images.ndim != 4 or transforms.shape not in ((1, 8), (len(images), 8)):
        raise errors.invalid("Input images must have rank 4, and transforms be [n, 8] or [1, 8]")
    size = images.shape[1:3] if size is None else size.tolist()
    result = np.empty((len(images), *size, images.shape[3]), images.dtype)
    fill = np.asarray(fill).astype(images.dtype)
    for at, transform in enumerate(np.broadcast_to(transforms, (len(images), 8))):
        result[at] = _warped(images[at], transform, size, fill, op)
    return result
