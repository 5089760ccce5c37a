"""Decoding and encoding image files, through libraries that are imported on first use."""

from __future__ import annotations

import contextlib
import io
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import INDEX, DType
from engine.core.operation import Operation
from engine.core.registry import Kernel
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array, as_bytes
from engine.ops.declare import op
from engine.ops.media import png
from engine.ops.support import shape_rules, windows
from engine.ops.support.constants import constant_ints

if TYPE_CHECKING:
    from PIL.Image import Image

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SIGNATURES = {"JPEG": b"\xff\xd8\xff", "PNG": png.SIGNATURE, "GIF": b"GIF8", "BMP": b"BM"}
_JPEG = {
    "channels": 0,
    "ratio": 1,
    "fancy_upscaling": True,
    "try_recover_truncated": False,
    "acceptable_fraction": 1.0,
    "dct_method": "",
}


@contextlib.contextmanager
def _reading(contents: Array, op: Operation) -> Iterator[tuple[str, bytes]]:
    """The file's format and bytes. As in TensorFlow, the content decides, and not the op."""
    import PIL.Image

    data = shape_rules.number_in(contents, "contents")
    kind = next((kind for kind, start in _SIGNATURES.items() if data.startswith(start)), None)
    if kind is None or (op.type != "DecodeImage" and (kind == "BMP") != (op.type == "DecodeBmp")):
        wanted = "a BMP image" if op.type == "DecodeBmp" else "image (JPEG, PNG, or GIF)"
        found = f"unknown format starting with {data[:16]!r}" if data else "empty file"
        raise errors.invalid(f"Expected {wanted}, got {kind or found}")
    try:
        yield kind, data
    except (OSError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        why = "its header is damaged" if type(error) is PIL.UnidentifiedImageError else error
        raise errors.invalid(f"Invalid {kind} data, size {len(data)}: {why}") from None


def _opened(kind: str, data: bytes) -> Image:
    """Reads the header alone, and refuses a size that is absurd."""
    import PIL.Image

    return PIL.Image.open(io.BytesIO(data), formats=(kind,))


def _frames(kind: str, data: bytes) -> Array:
    import PIL.ImageSequence

    frames = PIL.ImageSequence.Iterator(_opened(kind, data))
    return np.stack([np.array(frame.convert("RGB")) for frame in frames])


def _gif(data: bytes, channels: int, op: Operation) -> Array:
    if channels not in (0, 3):
        raise errors.invalid(f"channels must be 0 or 3 for GIF, got {channels}")
    frames = _frames("GIF", data)
    if len(frames) > 1 and op.type != "DecodeImage":
        raise errors.invalid(
            f"Got {len(frames)} frames, but animated gifs can only be decoded by "
            "tf.image.decode_gif or tf.image.decode_image"
        )
    return frames if op.attrs.get("expand_animations") else frames[0]


def _bmp(data: bytes, channels: int) -> Array:
    """TensorFlow takes the stored bytes: a palette's indices, and a fourth byte as alpha."""
    image = _opened("BMP", data)
    start, header_size, _, height, _, bits, compression = struct.unpack_from("<IIiiHHI", data, 10)
    is_plain = header_size >= 40 and bits in (8, 24, 32) and compression in (0, 3)
    if not is_plain or channels not in (0, bits // 8):
        return np.atleast_3d(np.array(image.convert(_MODES[channels or 3])))
    length = image.width * bits // 8
    stride = length + -length % 4
    if len(data) < start + stride * image.height:
        raise OSError("the file is cut short")
    rows = np.frombuffer(data, np.uint8, stride * image.height, start).reshape(-1, stride)
    pixels = rows[:: -1 if height > 0 else 1, :length].reshape(image.height, image.width, -1)
    return pixels.take([2, 1, 0, 3][: bits // 8] if bits > 8 else [0], -1)


def _jpeg(data: bytes, channels: int, attrs: Mapping[str, Any]) -> Array:
    # Pillow cannot ask libjpeg for the fast transform, which is TensorFlow's default.
    import simplejpeg

    image, ratio = _opened("JPEG", data), attrs.get("ratio", 1)
    if channels == 4 or (channels == 1 and image.mode == "CMYK"):
        raise errors.invalid(f"A JPEG in {image.mode} cannot be decoded to {channels} channels")
    if _is_cut_short(data):
        if attrs.get("try_recover_truncated"):
            raise errors.unsupported("Recovering a truncated JPEG")
        raise OSError("the file is cut short")
    is_grey = channels == 1 or (channels == 0 and image.mode == "L")
    try:
        pixels = simplejpeg.decode_jpeg(
            data,
            "GRAY" if is_grey else "CMYK" if image.mode == "CMYK" else "RGB",
            fastdct=attrs.get("dct_method") != "INTEGER_ACCURATE",
            fastupsample=not attrs.get("fancy_upscaling", True),
            min_height=-(-image.height // ratio) if ratio > 1 else 0,
            min_width=-(-image.width // ratio) if ratio > 1 else 0,
            strict=False,
        )
    except ValueError:  # It is stricter than libjpeg about headers. Pillow is not.
        if ratio > 1 or not attrs.get("fancy_upscaling", True):
            raise errors.unsupported("Scaling a JPEG that has an irregular header") from None
        image.draft("L" if is_grey else None, None)
        return np.atleast_3d(np.array(image.convert("L" if is_grey else "RGB")))
    if image.mode != "CMYK":
        return pixels
    light = (pixels if "adobe" in image.info else ~pixels).astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _as_type(pixels: Array, dtype: DType) -> Array:
    if pixels.dtype == dtype.numpy:
        return pixels
    if dtype is dtypes.uint16:
        return pixels * np.uint16(0x101)
    return pixels / np.float32(np.iinfo(pixels.dtype).max)


def _is_cut_short(jpeg: bytes) -> bool:
    """Whether it has no end marker after its last scan."""
    return jpeg.rfind(b"\xff\xd9") <= jpeg.rfind(b"\xff\xda")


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
    if ratio not in (1, 2, 4, 8):
        raise errors.invalid(f"ratio must be 1, 2, 4, or 8, got {ratio}")
    if channels not in (0, *_MODES):
        raise errors.invalid(f"channels must be 0, 1, 3, or 4, got {channels}")
    if op.attrs.get("dct_method", "") not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise errors.invalid("dct_method must be one of {'', 'INTEGER_FAST', 'INTEGER_ACCURATE'}")
    dtype = op.outputs[0].dtype
    with _reading(contents, op) as (kind, data):
        if kind == "PNG":
            pixels = png.pixels(data, channels, deep=dtype is not dtypes.uint8)
        elif kind == "JPEG":
            pixels = _jpeg(data, channels, op.attrs)
        else:
            pixels = _gif(data, channels, op) if kind == "GIF" else _bmp(data, channels)
    if window is not None:
        top, left, height, width = window.tolist()
        pixels = pixels[top : top + height, left : left + width]
        if min(top, left) < 0 or not pixels.size or pixels.shape[:2] != (height, width):
            raise errors.invalid(f"Invalid JPEG data or crop window: {window.tolist()}")
    return _as_type(pixels, dtype)


@op("DecodeGif", "contents:string", "image:uint8", shape=lambda op: (None, None, None, 3))
def decode_gif(contents: Array, *, op: Operation) -> Array:
    with _reading(contents, op) as (kind, data):
        if kind == "GIF":
            return _frames(kind, data)
        return (png.pixels(data, 3, deep=False) if kind == "PNG" else _jpeg(data, 3, {}))[None]


@op(
    "ExtractJpegShape",
    "contents:string",
    "image_shape:output_type",
    attrs={"output_type": dtypes.int32},
    types={"output_type": INDEX},
    shape=lambda op: (3,),
)
def extract_jpeg_shape(contents: Array, *, output_type: DType, op: Operation) -> Array:
    with _reading(contents, op) as (kind, data):
        if kind != "JPEG":
            raise errors.invalid(f"Invalid JPEG data, size {len(data)}: it is a {kind} file")
        image = _opened(kind, data)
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
    return _encoded(image, "PNG", (1, 2, 3, 4), compress_level=compression)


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
