"""Decoding and encoding image files, through Pillow, which is imported on first use."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import INDEX, DType
from engine.core.operation import Operation
from engine.core.registry import Kernel
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array, as_bytes
from engine.ops.declare import op
from engine.ops.support import shape_rules, windows
from engine.ops.support.constants import constant_ints

if TYPE_CHECKING:
    from PIL.Image import Image

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_PNG_BIT_DEPTH = 24  # Its offset in the file.
_JPEG = {
    "channels": 0,
    "ratio": 1,
    "fancy_upscaling": True,
    "try_recover_truncated": False,
    "acceptable_fraction": 1.0,
    "dct_method": "",
}


@contextlib.contextmanager
def _opened(contents: Array) -> Iterator[Image]:
    """As in TensorFlow, each decoding op goes by the content, and so reads all four formats."""
    import PIL.Image

    data = contents.item()
    try:
        with PIL.Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "GIF", "BMP")) as image:
            yield image
    except PIL.UnidentifiedImageError:
        found = f"unknown format starting with {data[:16]!r}" if data else "empty file"
        raise errors.invalid(f"Expected image (JPEG, PNG, or GIF), got {found}") from None
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise errors.invalid(f"Invalid image data, size {len(data)}: {error}") from None


def _own_channels(image: Image) -> int:
    if image.format == "GIF" or image.mode == "CMYK":
        return 3
    is_grey = image.mode in ("1", "L", "LA", "I", "I;16")
    return (1 if is_grey else 3) + ("A" in image.mode or "transparency" in image.info)


def _pixels(image: Image, channels: int) -> Array:
    """The image as it is stored, in 8 bits or for a deep grey PNG in 16."""
    channels = channels or _own_channels(image)
    if channels not in _MODES:
        raise errors.invalid(f"channels must be 0, 1, 2, 3, or 4, got {channels}")
    if not image.mode.startswith("I"):
        return np.atleast_3d(np.array(image.convert(_MODES[channels])))
    pixels = np.array(image, np.uint16)[..., None].repeat(channels, -1)
    if channels % 2 == 0:
        pixels[..., -1] = 0xFFFF
    return pixels


def _frames(image: Image, channels: int) -> Array:
    import PIL.ImageSequence

    return np.stack([_pixels(frame, channels or 3) for frame in PIL.ImageSequence.Iterator(image)])


def _as_type(pixels: Array, dtype: DType, contents: Array) -> Array:
    data = contents.item()
    if pixels.dtype == np.uint16 and dtype is dtypes.uint8:
        return (pixels >> 8).astype(np.uint8)
    if pixels.dtype == dtype.numpy:
        return pixels
    if pixels.dtype == np.uint8 and data.startswith(b"\x89PNG") and data[_PNG_BIT_DEPTH] == 16:
        raise errors.unsupported("Decoding all 16 bits of a colour PNG")
    if dtype is dtypes.uint16:
        return pixels * np.uint16(0x101)
    return pixels / np.float32(np.iinfo(pixels.dtype).max)


def _is_cut_short(data: bytes) -> bool:
    """Whether this starts as a JPEG, and has no end marker after its last scan."""
    return data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") <= data.rfind(b"\xff\xda")


def _decoded_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[0], 0)
    if op.attrs.get("expand_animations"):
        return None
    window = constant_ints(op.inputs[1]) if len(op.inputs) > 1 else None
    return (*(window[2:] if window else (None, None)), op.attrs["channels"] or None)


def _decoder(
    name: str, result: str, attrs: dict[str, Any], more_inputs: str = ""
) -> Callable[[Kernel], Kernel]:
    inputs, outputs = f"contents:string {more_inputs}", f"image:{result}"
    return op(name, inputs, outputs, attrs=attrs, shape=_decoded_shape, fresh=True)


@_decoder("DecodeImage", "dtype", {"channels": 0, "dtype": dtypes.uint8, "expand_animations": True})
@_decoder("DecodePng", "dtype", {"channels": 0, "dtype": dtypes.uint8})
@_decoder("DecodeBmp", "uint8", {"channels": 0})
@_decoder("DecodeAndCropJpeg", "uint8", _JPEG, "crop_window:int32")
@_decoder("DecodeJpeg", "uint8", _JPEG)
def decode_image(
    contents: Array, window: Array = None, *, op: Operation, channels: int, ratio: int = 1
) -> Array:
    # Pillow always uses libjpeg's accurate transform. TensorFlow's default is the fast one,
    # whose pixels differ by a few levels.
    if ratio not in (1, 2, 4, 8):
        raise errors.invalid(f"ratio must be 1, 2, 4, or 8, got {ratio}")
    if not op.attrs.get("fancy_upscaling", True):
        raise errors.unsupported("Decoding a JPEG with fancy_upscaling=False")
    if op.attrs.get("try_recover_truncated") and _is_cut_short(contents.item()):
        raise errors.unsupported("Recovering a truncated JPEG")
    with _opened(contents) as image:
        reduced = (max(image.width // ratio, 1), max(image.height // ratio, 1))
        image.draft("L" if channels == 1 else None, reduced)
        is_animation = image.format == "GIF" and op.attrs.get("expand_animations")
        pixels = _frames(image, channels) if is_animation else _pixels(image, channels)
    if window is not None:
        top, left, height, width = window.tolist()
        pixels = pixels[top : top + height, left : left + width]
        if min(top, left) < 0 or not pixels.size or pixels.shape[:2] != (height, width):
            raise errors.invalid(f"Invalid JPEG data or crop window: {window.tolist()}")
    return _as_type(pixels, op.outputs[0].dtype, contents)


@op("DecodeGif", "contents:string", "image:uint8", shape=lambda op: (None, None, None, 3))
def decode_gif(contents: Array) -> Array:
    with _opened(contents) as image:
        return _as_type(_frames(image, 3), dtypes.uint8, contents)


@op(
    "ExtractJpegShape",
    "contents:string",
    "image_shape:output_type",
    attrs={"output_type": dtypes.int32},
    types={"output_type": INDEX},
    shape=lambda op: (3,),
)
def extract_jpeg_shape(contents: Array, *, output_type: DType) -> Array:
    with _opened(contents) as image:
        return np.array([image.height, image.width, len(image.getbands())], output_type.numpy)


def _encoded(pixels: Array, format: str, depths: tuple[int, ...], **options: Any) -> bytes:
    import PIL.Image

    windows.check_rank("image", pixels, 3)
    if pixels.shape[2] not in depths or not pixels.size:
        raise ShapeError(f"A {format} image needs pixels, and a number of channels in {depths}")
    file = io.BytesIO()
    PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(
        file, format, **options
    )
    return file.getvalue()


def _encoded_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[0], 3)
    return ()


@op(
    "EncodePng",
    "image:T",
    "contents:string",
    attrs={"compression": -1, "T": dtypes.uint8},
    types={"T": (dtypes.uint8, dtypes.uint16)},
    shape=_encoded_shape,
)
def encode_png(image: Array, *, compression: int) -> bytes:
    if image.dtype == np.uint16 and image.shape[-1] != 1:
        raise errors.unsupported("Encoding a 16-bit colour PNG")
    return _encoded(image, "PNG", tuple(_MODES), compress_level=compression)


@op(
    "EncodeJpeg",
    "image:uint8",
    "contents:string",
    attrs={
        "format": "",
        "quality": 95,
        "progressive": False,
        "optimize_size": False,
        "chroma_downsampling": True,
        "density_unit": "in",
        "x_density": 300,
        "y_density": 300,
        "xmp_metadata": "",
    },
    shape=_encoded_shape,
)
def encode_jpeg(image: Array, *, op: Operation) -> bytes:
    attrs = op.attrs
    units_per_inch = 2.54 if attrs["density_unit"] == "cm" else 1
    return _encoded(
        image,
        "JPEG",
        {"grayscale": (1,), "rgb": (3,)}.get(attrs["format"], (1, 3)),
        quality=attrs["quality"],
        progressive=attrs["progressive"],
        optimize=attrs["optimize_size"],
        subsampling="4:2:0" if attrs["chroma_downsampling"] else "4:4:4",
        dpi=(attrs["x_density"] * units_per_inch, attrs["y_density"] * units_per_inch),
        xmp=as_bytes(attrs["xmp_metadata"]),
    )


@op(
    "EncodeJpegVariableQuality",
    "images:uint8 quality:int32",
    "contents:string",
    shape=_encoded_shape,
)
def encode_jpeg_variable_quality(image: Array, quality: Array) -> bytes:
    return _encoded(image, "JPEG", (1, 3), quality=int(quality))
