"""The intensities of images: dtypes, colour spaces, adjustments and measures of likeness.

A floating-point image runs from 0 to 1, and an integer one over its dtype's positive range.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.builders import random
from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.values import identity
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import (
    reduce_all,
    reduce_mean,
    reduce_prod,
    reduce_std,
    reduce_sum,
)
from engine.builders.media.resizing import as_images, requiring
from engine.builders.nn.activations import dimensions
from engine.builders.nn.convolution import depthwise_conv2d_native
from engine.core import dtypes
from engine.core.operation import Tensor

_IMAGE_AXES = [-3, -2, -1]
_RGB_TO_GREY = np.array([[0.2989], [0.5870], [0.1140]])
_RGB_TO_YUV = np.array(
    [
        [0.299, -0.14714119, 0.61497538],
        [0.587, -0.28886916, -0.51496512],
        [0.114, 0.43601035, -0.10001026],
    ]
)
_RGB_TO_YIQ = np.array(
    [
        [0.299, 0.59590059, 0.21153661],
        [0.587, -0.27455667, -0.52273617],
        [0.114, -0.32134392, 0.31119955],
    ]
)


def convert_image_dtype(
    image: Operand, dtype: Any, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Cast, and scale from the range of one dtype to that of the other."""
    x, wanted = convert_to_tensor(image, name="image"), dtypes.as_dtype(dtype)
    own = x.dtype.base_dtype
    if own is wanted:
        return identity(x, name=name)
    cast: Callable[..., Tensor] = math.saturate_cast if saturate else math.cast
    with name_scope(name, "convert_image", [x]) as scope:
        if own.is_integer and wanted.is_integer:
            if own.max > wanted.max:
                return cast(x // ((own.max + 1) // (wanted.max + 1)), wanted, name=scope)
            return math.multiply(cast(x, wanted), (wanted.max + 1) // (own.max + 1), name=scope)
        if own.is_integer:
            return math.multiply(math.cast(x, wanted), 1 / own.max, name=scope)
        if wanted.is_integer:
            return cast(x * (wanted.max + 0.5), wanted, name=scope)
        return apply("Cast", x, name=scope, DstT=wanted)


def _in_floats(image: Operand, name: str, change: Callable[[Tensor], Any]) -> Tensor:
    """Make a change that needs floating point, and give the result the image's own dtype."""
    with name_scope(name, None, [image]):
        x = convert_to_tensor(image, name="image")
        own = x.dtype.base_dtype
        if own not in (dtypes.float16, dtypes.float32):
            x = convert_image_dtype(x, dtypes.float32)
        return convert_image_dtype(change(x), own, saturate=True)


def adjust_brightness(image: Operand, delta: Operand) -> Tensor:
    return _in_floats(image, "adjust_brightness", lambda x: x + math.cast(delta, x.dtype))


def adjust_contrast(images: Operand, contrast_factor: Operand) -> Tensor:
    return _in_floats(
        images, "adjust_contrast", lambda x: apply("AdjustContrastv2", x, contrast_factor)
    )


def adjust_hue(image: Operand, delta: Operand, name: str | None = None) -> Tensor:
    return _in_floats(image, name or "adjust_hue", lambda x: apply("AdjustHue", x, delta))


def adjust_saturation(
    image: Operand, saturation_factor: Operand, name: str | None = None
) -> Tensor:
    name = name or "adjust_saturation"
    return _in_floats(image, name, lambda x: apply("AdjustSaturation", x, saturation_factor))


def adjust_gamma(image: Operand, gamma: Operand = 1, gain: Operand = 1) -> Tensor:
    checks = {"Gamma should be a non-negative real number.": gamma >= 0}
    return _in_floats(image, "adjust_gamma", lambda x: gain * requiring(x, checks) ** gamma)


def _between(lower: float, upper: float, seed: int | None) -> Tensor:
    if upper <= lower:
        raise ValueError("upper must be > lower.")
    if lower < 0:
        raise ValueError("lower must be non-negative.")
    return random.random_uniform([], lower, upper, seed=seed)


def _around_zero(max_delta: float, seed: int | None) -> Tensor:
    if max_delta < 0:
        raise ValueError("max_delta must be non-negative.")
    return random.random_uniform([], -max_delta, max_delta, seed=seed)


def random_brightness(image: Operand, max_delta: float, seed: int | None = None) -> Tensor:
    return adjust_brightness(image, _around_zero(max_delta, seed))


def random_contrast(image: Operand, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_contrast(image, _between(lower, upper, seed))


def random_hue(image: Operand, max_delta: float, seed: int | None = None) -> Tensor:
    if max_delta > 0.5:
        raise ValueError("max_delta must be <= 0.5.")
    return adjust_hue(image, _around_zero(max_delta, seed))


def random_saturation(
    image: Operand, lower: float, upper: float, seed: int | None = None
) -> Tensor:
    return adjust_saturation(image, _between(lower, upper, seed))


def per_image_standardization(image: Operand) -> Tensor:
    """Give each image mean 0 and variance 1.

    An integer image gives float32, as in the TensorFlows before and after 1.15, which alone
    squeezes the result back into the integer type.
    """
    with name_scope(None, "per_image_standardization", [image]) as scope:
        x = convert_to_tensor(image, name="image")
        x.shape.with_rank_at_least(3)
        x = x if x.dtype.is_floating else math.cast(x, dtypes.float32)
        count = math.cast(reduce_prod(arrays.shape(x)[-3:]), x.dtype)
        deviation = math.maximum(reduce_std(x, _IMAGE_AXES, keepdims=True), math.rsqrt(count))
        return math.realdiv(x - reduce_mean(x, _IMAGE_AXES, keepdims=True), deviation, name=scope)


# Colour spaces


def _mixed(images: Operand, matrix: Any) -> Tensor:
    """The product of each pixel with a matrix."""
    x = convert_to_tensor(images, name="images")
    x.shape[-1:].assert_is_compatible_with([3])
    pixels = products.matmul(arrays.reshape(x, [-1, 3]), constant(matrix, x.dtype))
    result = arrays.reshape(pixels, arrays.concat([arrays.shape(x)[:-1], [matrix.shape[1]]], 0))
    result.set_shape(x.shape[:-1].concatenate(matrix.shape[1:]))
    return result


def rgb_to_grayscale(images: Operand, name: str | None = None) -> Tensor:
    """Mix a last axis of 3 colours into 1 of brightness. The dtype and the rank stay the same."""
    return _in_floats(images, name or "rgb_to_grayscale", lambda x: _mixed(x, _RGB_TO_GREY))


def grayscale_to_rgb(images: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        x = convert_to_tensor(images, name="images")
        depth = (x.sizes or [None])[-1]
        is_grey = math.equal(arrays.shape(x)[-1], 1) if depth is None else depth == 1
        x = requiring(x, {"Last dimension of a grayscale image should be size 1.": is_grey})
        return arrays.concat([x, x, x], -1, name=scope)


def rgb_to_hsv(images: Operand, name: str | None = None) -> Tensor:
    return apply("RGBToHSV", images, name=name)


def hsv_to_rgb(images: Operand, name: str | None = None) -> Tensor:
    return apply("HSVToRGB", images, name=name)


def rgb_to_yuv(images: Operand) -> Tensor:
    return _mixed(images, _RGB_TO_YUV)


def yuv_to_rgb(images: Operand) -> Tensor:
    return _mixed(images, np.linalg.inv(_RGB_TO_YUV))


def rgb_to_yiq(images: Operand) -> Tensor:
    return _mixed(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: Operand) -> Tensor:
    return _mixed(images, np.linalg.inv(_RGB_TO_YIQ))


# Measures


def _differences(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]


def total_variation(images: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "total_variation", [images]):
        down, across = _differences(as_images(images))
        return math.add(reduce_sum(abs(down), _IMAGE_AXES), reduce_sum(abs(across), _IMAGE_AXES))


def image_gradients(image: Operand) -> tuple[Tensor, Tensor]:
    x = convert_to_tensor(image, name="image")
    x.shape.assert_has_rank(4)
    down, across = _differences(x)
    none, one = [0, 0], [0, 1]
    return arrays.pad(down, [none, one, none, none]), arrays.pad(across, [none, none, one, none])


def _filtered(x: Tensor, kernels: Any) -> Tensor:
    """Apply kernels of shape (height, width, count) to every channel of a batch."""
    each = arrays.tile(constant(kernels[:, :, None], x.dtype), [1, 1, dimensions(x, 4)[3], 1])
    return depthwise_conv2d_native(x, each, 1, "VALID")


def sobel_edges(image: Operand) -> Tensor:
    x = convert_to_tensor(image, name="image")
    down = np.outer([-1, 0, 1], [1, 2, 1])
    padded = arrays.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    return arrays.reshape(_filtered(padded, np.stack([down, down.T], -1)), [*dimensions(x, 4), 2])


def _comparable(a: Operand, b: Operand, max_val: Operand) -> list[Tensor]:
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    a.shape[-3:].assert_is_compatible_with(b.shape[-3:])
    if not (a.shape[-3:].is_fully_defined() and b.shape[-3:].is_fully_defined()):
        is_alike = reduce_all(math.equal(arrays.shape(a)[-3:], arrays.shape(b)[-3:]))
        a = requiring(a, {"The two images must have the same size.": is_alike})
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, math.cast(max_val, a.dtype))]


def psnr(a: Operand, b: Operand, max_val: Operand, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _comparable(a, b, max_val)
        error = reduce_mean(math.squared_difference(a, b), _IMAGE_AXES)
        return math.multiply(math.log(peak * peak / error), 10 / np.log(10), name="psnr")


def ssim(
    img1: Operand,
    img2: Operand,
    max_val: Operand,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images (Wang and others, 2004)."""
    with name_scope(None, "SSIM", [img1, img2]):
        x, y, peak = _comparable(img1, img2, max_val)
        bell = np.exp(
            -0.5 * np.square((np.arange(filter_size) - (filter_size - 1) / 2) / filter_sigma)
        )
        window = np.outer(bell, bell)[..., None] / np.square(bell.sum())

        def local_mean(values: Tensor) -> Tensor:
            return _filtered(
                arrays.reshape(values, [-1, *dimensions(as_images(values))[-3:]]), window
            )

        mean_x, mean_y = local_mean(x), local_mean(y)
        product, squares = 2 * mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        c1, c2 = math.square(k1 * peak), math.square(k2 * peak)
        luminance = (product + c1) / (squares + c1)
        structure = (2 * local_mean(x * y) - product + c2) / (
            local_mean(x * x + y * y) - squares + c2
        )
        return arrays.reshape(reduce_mean(luminance * structure, _IMAGE_AXES), arrays.shape(x)[:-3])
