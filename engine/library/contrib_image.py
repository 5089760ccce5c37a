"""`contrib.image`: projective transforms of pictures, by looking up each pixel's source."""

from __future__ import annotations

from typing import Any

from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, convert_to_tensor, name_scope
from engine.builders.basic.values import identity, stop_gradient
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.math.clipping import clip_by_value
from engine.core import dtypes
from engine.core.operation import Tensor


def _as_batch(images: Tensor) -> Any:
    if images.rank not in (2, 3, 4):
        raise TypeError("Images should have a known rank, between 2 and 4.")
    if images.rank == 4:
        return images
    return images[None] if images.rank == 3 else images[None, ..., None]


def _pixels(images: Tensor, row: Any, column: Any) -> Any:
    """Each picture's pixels at whole positions, as floats. Those outside it are zero."""
    sizes = arrays.shape(images)
    place = math.cast(arrays.stack([row, column], -1), dtypes.int32)
    nearest = clip_by_value(place, 0, sizes[1:3] - 1)
    inside = reductions.reduce_all(math.equal(place, nearest), -1, keepdims=True)
    flat = arrays.reshape(images, [-1, sizes[3]])
    picture = reductions.range(sizes[0])[:, None, None]
    at = (picture * sizes[1] + nearest[..., 0]) * sizes[2] + nearest[..., 1]
    return math.to_float(indexing.gather(flat, at)) * math.to_float(inside)


def transform(
    images: Operand,
    transforms: Operand,
    interpolation: str = "NEAREST",
    output_shape: Operand = None,
    name: str | None = None,
) -> Tensor:
    """The pixel at (x, y) comes from (a0 x + a1 y + a2, b0 x + b1 y + b2) / (c0 x + c1 y + 1)."""
    if interpolation.upper() not in ("NEAREST", "BILINEAR"):
        raise ValueError(f"interpolation must be 'NEAREST' or 'BILINEAR', not {interpolation!r}.")
    with name_scope(name, "transform", [images, transforms]) as scope:
        given = convert_to_tensor(images, name="images")
        batch = _as_batch(given)
        terms = stop_gradient(convert_to_tensor(transforms, dtypes.float32, "transforms"))
        a0, a1, a2, b0, b1, b2, c0, c1 = arrays.unstack(arrays.reshape(terms, [-1, 1, 1, 8]), 8, 3)
        size = arrays.shape(batch)[1:3] if output_shape is None else output_shape
        y = math.to_float(reductions.range(size[0]))[:, None]
        x = math.to_float(reductions.range(size[1]))
        depth = c0 * x + c1 * y + 1
        column, row = (a0 * x + a1 * y + a2) / depth, (b0 * x + b1 * y + b2) / depth
        if interpolation.upper() == "NEAREST":  # Halves round away from zero.
            result = _pixels(
                batch, *(math.sign(v) * math.floor(abs(v) + 0.5) for v in (row, column))
            )
        else:
            top, left = math.floor(row), math.floor(column)
            result = math.add_n(
                [
                    _pixels(batch, r, c) * ((1 - abs(row - r)) * (1 - abs(column - c)))[..., None]
                    for r in (top, top + 1)
                    for c in (left, left + 1)
                ]
            )
        result = math.cast(result, given.dtype.base_dtype)
        sizes = batch.sizes
        result.set_shape(sizes if output_shape is None else [sizes[0], None, None, sizes[3]])
        if given.rank != 4:
            result = result[0, ..., 0] if given.rank == 2 else result[0]
        return identity(result, scope)


def angles_to_projective_transforms(
    angles: Operand, image_height: Operand, image_width: Operand, name: str | None = None
) -> Tensor:
    with name_scope(name, "angles_to_projective_transforms", [angles]):
        angles = arrays.reshape(convert_to_tensor(angles, dtypes.float32, "angles"), [-1])
        cos, sin, zero = math.cos(angles), math.sin(angles), arrays.zeros_like(angles)
        x, y = (image_width - 1) / 2, (image_height - 1) / 2  # The centre stays where it is.
        shifts = x - (cos * x - sin * y), y - (sin * x + cos * y)
        return arrays.stack([cos, -sin, shifts[0], sin, cos, shifts[1], zero, zero], 1)


def rotate(
    images: Operand, angles: Operand, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    """Turn pictures counterclockwise, by angles in radians."""
    with name_scope(name, "rotate", [images, angles]):
        images = convert_to_tensor(images)
        sizes = math.to_float(arrays.shape(_as_batch(images)))
        terms = angles_to_projective_transforms(angles, sizes[1], sizes[2])
        return transform(images, terms, interpolation)


def translate(
    images: Operand, translations: Operand, interpolation: str = "NEAREST", name: str | None = None
) -> Tensor:
    with name_scope(name, "translate", [images, translations]):
        shifts = convert_to_tensor(translations, dtypes.float32, "translations")
        dx, dy = arrays.unstack(arrays.reshape(shifts, [-1, 2]), 2, 1)
        one, zero = arrays.ones_like(dx), arrays.zeros_like(dx)
        terms = arrays.stack([one, zero, -dx, zero, one, -dy, zero, zero], 1)
        return transform(images, terms, interpolation)
