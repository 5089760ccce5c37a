"""The geometry of images: resizing, cropping, padding, flipping and turning.

An image is (height, width, channels), and a batch has one more axis in front.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.builders import random
from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.basic.values import with_dependencies
from engine.builders.describing import describe
from engine.builders.flow.cond import Assert, cond, switch_case
from engine.builders.math import elementwise as math
from engine.builders.nn.activations import dimensions
from engine.core import dtypes
from engine.core.operation import Tensor, TensorLike
from engine.ops.support.constants import constant_value


class ResizeMethod:
    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_RESIZE_OPS = {
    **dict.fromkeys((ResizeMethod.BILINEAR, "bilinear"), "ResizeBilinear"),
    **dict.fromkeys((ResizeMethod.NEAREST_NEIGHBOR, "nearest"), "ResizeNearestNeighbor"),
    **dict.fromkeys((ResizeMethod.BICUBIC, "bicubic"), "ResizeBicubic"),
    **dict.fromkeys((ResizeMethod.AREA, "area"), "ResizeArea"),
}


def as_images(image: Operand) -> Tensor:
    """One image or a batch. As in TensorFlow, a tensor of unknown rank is taken for one image."""
    tensor = convert_to_tensor(image, name="image")
    if tensor.rank is None:
        has_axes = apply("Rank", tensor) >= 3
        tensor = requiring(tensor, {"'image' must be at least three-dimensional.": has_axes})
        tensor.set_shape([None] * 3)
    if tensor.rank not in (3, 4):
        raise ValueError(f"'image' must have either 3 or 4 dimensions, not {tensor.shape}.")
    return tensor


def _either(plain: Callable[..., Any], symbolic: Callable[..., Tensor]) -> Callable[..., Any]:
    """Arithmetic on sizes that stays in Python for as long as they are known."""

    def compute(*values: Any) -> Any:
        return (symbolic if any(isinstance(x, TensorLike) for x in values) else plain)(*values)

    return compute


_max, _min = _either(max, math.maximum), _either(min, math.minimum)
_float = _either(np.float32, lambda x: math.cast(x, dtypes.float32))
_double = _either(float, lambda x: math.cast(x, dtypes.float64))
_int = _either(int, lambda x: math.cast(x, dtypes.int32))
_round = _either(np.rint, math.round)


def _number(size: Operand) -> Any:
    """A size as an int if it is known, and otherwise as a tensor."""
    if not isinstance(size, TensorLike):
        return int(size)
    known = constant_value(size.as_tensor())
    return _int(size) if known is None else int(known)


def requiring(image: Tensor, conditions: dict[str, Any]) -> Tensor:
    """The image, once each condition holds: checked now if it is known, or else when it runs."""
    checks = []
    for message, holds in conditions.items():
        if isinstance(holds, TensorLike):
            checks.append(Assert(holds, [message]))
        elif not holds:
            raise ValueError(message)
    return with_dependencies(checks, image) if checks else image


def _resizer(op_type: str) -> Callable[..., Tensor]:
    def build(
        images: Operand,
        size: Operand,
        align_corners: bool = False,
        name: str | None = None,
        half_pixel_centers: bool = False,
    ) -> Tensor:
        attrs = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
        return apply(op_type, images, size, name=name, **attrs)

    return build


resize_bilinear = _resizer("ResizeBilinear")
resize_bicubic = _resizer("ResizeBicubic")
resize_nearest_neighbor = _resizer("ResizeNearestNeighbor")

describe(
    globals(),
    "`images` is [batch, height, width, channels], and `size` is (height, width).",
    resize_bilinear="Resize by blending the four nearest pixels. The result is float32.",
    resize_bicubic="Resize by cubic curves, which can overshoot. The result is float32.",
    resize_nearest_neighbor="Resize by copying pixels, which keeps the dtype, and so suits labels.",
)


def resize_area(
    images: Operand, size: Operand, align_corners: bool = False, name: str | None = None
) -> Tensor:
    return apply("ResizeArea", images, size, name=name, align_corners=align_corners)


def resize_images(
    images: Operand,
    size: Operand,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image that already has the size is returned as it is, in its own dtype."""
    if not isinstance(size, TensorLike) and not hasattr(size, "__len__"):
        # Before 0.11 the call was (images, new_height, new_width, method, align_corners).
        return resize_images(images, [size, method], align_corners or 0, preserve_aspect_ratio)
    if method not in _RESIZE_OPS:
        raise ValueError(f"Resize method {method!r} is not supported.")
    with name_scope(name, "resize", [images, size]):
        images = convert_to_tensor(images, name="images")
        if images.rank is None:
            raise ValueError("'images' contains no shape.")
        batch = arrays.expand_dims(images, 0) if as_images(images).rank == 3 else images
        size = convert_to_tensor(size, dtypes.int32, "size")
        if not size.shape.is_compatible_with([2]):
            raise ValueError("'size' must be a 1-D Tensor of 2 elements: new_height, new_width")
        if preserve_aspect_ratio:
            own = [_float(length) for length in dimensions(batch)[1:3]]
            scale = _min(*(_float(_number(size[axis])) / own[axis] for axis in (0, 1)))
            size = convert_to_tensor([_int(_round(scale * length)) for length in own], name="size")
        wanted = constant_value(size)
        if wanted is None or batch.sizes is None or tuple(wanted) != batch.sizes[1:3]:
            batch = apply(_RESIZE_OPS[method], batch, size, align_corners=align_corners)
        return arrays.squeeze(batch, [0]) if images.rank == 3 else batch


def _with_sizes(result: Tensor, image: Tensor, height: Any, width: Any) -> Tensor:
    assert image.sizes is not None
    inner = [None if isinstance(size, TensorLike) else size for size in (height, width)]
    result.set_shape([*image.sizes[:-3], *inner, image.sizes[-1]])
    return result


def crop_to_bounding_box(
    image: Operand,
    offset_height: Operand,
    offset_width: Operand,
    target_height: Operand,
    target_width: Operand,
) -> Tensor:
    """Cut a rectangle, given in pixels, from [height, width, channels] or a batch of them."""
    with name_scope(None, "crop_to_bounding_box", [image]):
        x = as_images(image)
        *batch, height, width, _ = dimensions(x)
        box = (offset_height, offset_width, target_height, target_width)
        top, left, rows, columns = map(_number, box)
        conditions = {
            "offset_width must be >= 0.": left >= 0,
            "offset_height must be >= 0.": top >= 0,
            "target_width must be > 0.": columns > 0,
            "target_height must be > 0.": rows > 0,
            "width must be >= target + offset.": width >= columns + left,
            "height must be >= target + offset.": height >= rows + top,
        }
        begin, size = [0] * len(batch) + [top, left, 0], [-1] * len(batch) + [rows, columns, -1]
        return _with_sizes(apply("Slice", requiring(x, conditions), begin, size), x, rows, columns)


def pad_to_bounding_box(
    image: Operand,
    offset_height: Operand,
    offset_width: Operand,
    target_height: Operand,
    target_width: Operand,
) -> Tensor:
    with name_scope(None, "pad_to_bounding_box", [image]):
        x = as_images(image)
        *batch, height, width, _ = dimensions(x)
        box = (offset_height, offset_width, target_height, target_width)
        top, left, rows, columns = map(_number, box)
        bottom, right = rows - top - height, columns - left - width
        conditions = {
            "offset_height must be >= 0": top >= 0,
            "offset_width must be >= 0": left >= 0,
            "width must be <= target - offset": right >= 0,
            "height must be <= target - offset": bottom >= 0,
        }
        amounts = [[0, 0]] * len(batch) + [[top, bottom], [left, right], [0, 0]]
        return _with_sizes(arrays.pad(requiring(x, conditions), amounts), x, rows, columns)


def resize_image_with_crop_or_pad(
    image: Operand, target_height: Operand, target_width: Operand
) -> Tensor:
    """Keep the centre, and cut off or add zeros around it."""
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        x = as_images(image)
        own, wanted = dimensions(x)[-3:-1], [_number(target_height), _number(target_width)]
        growth = [target - size for size, target in zip(own, wanted)]
        cut, added = ([_max(sign * by // 2, 0) for by in growth] for sign in (-1, 1))
        cropped = crop_to_bounding_box(x, *cut, *map(_min, own, wanted))
        return pad_to_bounding_box(cropped, *added, *wanted)


def resize_image_with_pad(
    image: Operand,
    target_height: Operand,
    target_width: Operand,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Resize without distortion to fit the target, and fill the rest with zeros."""
    with name_scope(None, "resize_image_with_pad", [image]):
        x = as_images(image)
        own = [_float(size) for size in dimensions(x)[-3:-1]]
        wanted = [_number(target_height), _number(target_width)]
        ratio = _max(*(size / _float(target) for size, target in zip(own, wanted)))
        fitted = [size / ratio for size in own]
        offsets = [_int((_float(target) - size) / 2) for size, target in zip(fitted, wanted)]
        resized = resize_images(x, [_int(size) for size in fitted], method, align_corners)
        return pad_to_bounding_box(resized, *offsets, *wanted)


def central_crop(image: Operand, central_fraction: float) -> Tensor:
    if not 0 < central_fraction <= 1:
        raise ValueError("central_fraction must be within (0, 1]")
    with name_scope(None, "central_crop", [image]):
        x = as_images(image)
        own = dimensions(x)[-3:-1]
        margins = [_int((_double(size) - _double(size) * central_fraction) / 2) for size in own]
        return crop_to_bounding_box(x, *margins, *(n - 2 * m for n, m in zip(own, margins)))


def _flipped(x: Tensor, *axes: int) -> Tensor:
    """`axes` count from the end."""
    return apply("ReverseV2", x, [(x.rank or 0) + axis for axis in axes])


def flip_left_right(image: Operand) -> Tensor:
    with name_scope(None, "flip_left_right", [image]):
        return _flipped(as_images(image), -2)


def flip_up_down(image: Operand) -> Tensor:
    with name_scope(None, "flip_up_down", [image]):
        return _flipped(as_images(image), -3)


def _random_flip(image: Operand, axis: int, seed: int | None, name: str) -> Any:
    with name_scope(None, name, [image]) as scope:
        x = as_images(image)
        draws = random.random_uniform(dimensions(x)[:-3], seed=seed)
        if x.rank == 4:  # TensorFlow flips a batch's images on high draws, and one image on low.
            return apply("Select", draws > 0.5, _flipped(x, axis), x)
        return cond(draws < 0.5, lambda: _flipped(x, axis), lambda: x, name=scope)


def random_flip_left_right(image: Operand, seed: int | None = None) -> Any:
    return _random_flip(image, -2, seed, "random_flip_left_right")


def random_flip_up_down(image: Operand, seed: int | None = None) -> Any:
    return _random_flip(image, -3, seed, "random_flip_up_down")


def _transposed(x: Tensor, name: str | None = None) -> Tensor:
    return arrays.transpose(x, [1, 0, 2] if x.rank == 3 else [0, 2, 1, 3], name=name)


def transpose(image: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "transpose", [image]):
        return _transposed(as_images(image), name)


def rot90(image: Operand, k: Operand = 1, name: str | None = None) -> Any:
    """Turn anticlockwise by `k` quarter turns."""
    with name_scope(name, "rot90", [image, k]):
        x, turns = as_images(image), _number(k) % 4
        branches = [
            lambda: x,
            lambda: _transposed(_flipped(x, -2)),
            lambda: _flipped(x, -3, -2),
            lambda: _flipped(_transposed(x), -2),
        ]
        return branches[turns]() if isinstance(turns, int) else switch_case(turns, branches)
