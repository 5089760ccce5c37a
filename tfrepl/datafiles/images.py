"""Reads an image the way that a tensor wants it."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from engine.core.shapes import Shape, Size, as_brackets
from tfrepl.analysis.values import Array
from tfrepl.errors import DataError

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_COLOUR_NAMES = {1: "grey", 3: "RGB", 4: "RGBA"}
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "F")


class Layout(NamedTuple):
    """Where a tensor keeps a picture. `axes` is the order of its last axes; `hwc` is usual."""

    height: Size = None
    width: Size = None
    channels: Size = None
    axes: str = "hwc"


def layout_of(shape: Shape) -> Layout:
    """Tell from a tensor's shape what picture it takes."""
    if shape is None:
        return Layout()
    if len(shape) in (3, 4):
        first, second, last = shape[-3:]
        if last in _MODES or (last is None and (len(shape) == 3 or first not in _MODES)):
            return Layout(first, second, last)
        if first in _MODES and (len(shape) == 4 or first != 1):
            return Layout(second, last, first, "chw")
        if len(shape) == 3:
            return Layout(second, last, 1, "hw")
    elif len(shape) == 2 and shape[0] not in (None, 1):
        return Layout(shape[0], shape[1], 1, "hw")
    elif shape and len(shape) <= 2 and shape[-1]:
        for channels in (1, 3):
            side = math.isqrt(shape[-1] // channels)
            if side * side * channels == shape[-1]:
                return Layout(side, side, channels, "flat")
    raise DataError(f"it is a picture, which does not fit the shape {as_brackets(shape)}.")


def read_image(
    path: Path, shape: Shape, resize: tuple[Size, Size] | None, notes: list[str]
) -> tuple[Array, int]:
    """Return the pixels for a tensor of `shape`, and the value of white.

    `resize` is a height and a width, of which None stands for the tensor's own.
    """
    layout = layout_of(shape)
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(path) as opened,
        ):
            if opened.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                notes.append("turned it upright, as its EXIF data asks")
            image = ImageOps.exif_transpose(opened)
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise DataError(f"it has more than {Image.MAX_IMAGE_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise DataError("it is not a picture in any format that Pillow reads.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise DataError(f"the picture is damaged: {error}.") from None

    white = 65535 if image.mode.startswith("I") else 1 if image.mode == "F" else 255
    is_grey = image.mode in _GREY_MODES
    channels = layout.channels or (1 if is_grey and shape is not None else 3)
    if is_grey != (channels == 1):
        notes.append(f"made it {_COLOUR_NAMES[channels]}")
    if image.has_transparency_data and channels != 4:
        notes.append("dropped its transparency")
        image = image.convert("RGBA")
    image = _sized(image.convert(_MODES[channels] if white == 255 else "F"), layout, resize, notes)

    pixels = np.asarray(image).reshape(image.height, image.width, -1)
    pixels = np.broadcast_to(pixels, (image.height, image.width, channels))
    return _arranged(pixels, layout.axes, notes), white


def _sized(
    image: Image.Image, layout: Layout, resize: tuple[Size, Size] | None, notes: list[str]
) -> Image.Image:
    asked = resize or (None, None)
    height, width = asked[0] or layout.height, asked[1] or layout.width
    if resize and not (height or width):
        raise DataError("the tensor takes any size.", "Name one, as in `--resize 224x224`.")
    height, width = height or image.height, width or image.width
    if (height, width) == (image.height, image.width):
        return image
    was, wanted = f"{image.height}x{image.width}", f"{height}x{width}"
    if not resize:
        message = f"it is {was} (height by width), and the tensor takes {wanted}."
        raise DataError(message, "Add `--resize` to stretch it to that size.")
    if height * width > (Image.MAX_IMAGE_PIXELS or math.inf):
        raise DataError(f"{wanted} is more than {Image.MAX_IMAGE_PIXELS:,} pixels.")
    notes.append(f"resized it from {was} to {wanted}")
    return image.resize((width, height), Image.Resampling.BILINEAR)


def _arranged(pixels: Array, axes: str, notes: list[str]) -> Array:
    if axes == "chw":
        notes.append("put its channels first")
        return pixels.transpose(2, 0, 1)
    if axes == "flat":
        notes.append("flattened it")
        return pixels.reshape(-1)
    return pixels[..., 0] if axes == "hw" else pixels
