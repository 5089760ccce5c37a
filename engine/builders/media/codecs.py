"""Image and sound files, and features of sound."""

from __future__ import annotations

from typing import Any, NamedTuple

from engine.builders import random
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.builders.media.colors import convert_image_dtype
from engine.core import dtypes
from engine.core.operation import Tensor


def decode_jpeg(
    contents: Operand,
    channels: int | None = 0,
    ratio: int | None = 1,
    fancy_upscaling: bool | None = True,
    try_recover_truncated: bool | None = False,
    acceptable_fraction: float | None = 1,
    dct_method: str | None = "",
    name: str | None = None,
) -> Tensor:
    """Decode the bytes of one JPEG file to uint8 [height, width, channels].

    With `channels=0` the file decides, so a grey photo has one channel. Pass 3 for RGB always.
    """
    return apply(
        "DecodeJpeg",
        contents,
        name=name,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


def decode_and_crop_jpeg(
    contents: Operand,
    crop_window: Operand,
    channels: int | None = 0,
    ratio: int | None = 1,
    fancy_upscaling: bool | None = True,
    try_recover_truncated: bool | None = False,
    acceptable_fraction: float | None = 1,
    dct_method: str | None = "",
    name: str | None = None,
) -> Tensor:
    return apply(
        "DecodeAndCropJpeg",
        contents,
        crop_window,
        name=name,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


def decode_png(
    contents: Operand, channels: int | None = 0, dtype: Any = dtypes.uint8, name: str | None = None
) -> Tensor:
    """Decode the bytes of one PNG file to [height, width, channels], uint8 by default.

    With `channels=0` the file decides, and may add alpha as a fourth. Pass 3 for RGB always.
    """
    return apply("DecodePng", contents, name=name, channels=channels, dtype=dtype)


def decode_bmp(contents: Operand, channels: int | None = 0, name: str | None = None) -> Tensor:
    return apply("DecodeBmp", contents, name=name, channels=channels)


def decode_gif(contents: Operand, name: str | None = None) -> Tensor:
    return apply("DecodeGif", contents, name=name)


def decode_image(
    contents: Operand,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """A JPEG, PNG or BMP file as one image, and a GIF as a batch unless told otherwise."""
    if channels not in (None, 0, 1, 3, 4):
        raise ValueError("channels must be in (None, 0, 1, 3, 4)")
    stored = dtypes.uint16 if dtypes.uint16 == dtype else dtypes.uint8
    with name_scope(name, "decode_image", [contents]):
        attrs = {"channels": channels, "dtype": stored, "expand_animations": expand_animations}
        return convert_image_dtype(apply("DecodeImage", contents, name=None, **attrs), dtype)


def extract_jpeg_shape(
    contents: Operand, output_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    return apply("ExtractJpegShape", contents, name=name, output_type=output_type)


def is_jpeg(contents: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "is_jpeg", [contents]):
        return apply("Equal", apply("Substr", contents, 0, 3), b"\xff\xd8\xff")


def encode_jpeg(
    image: Operand,
    format: str | None = "",
    quality: int | None = 95,
    progressive: bool | None = False,
    optimize_size: bool | None = False,
    chroma_downsampling: bool | None = True,
    density_unit: str | None = "in",
    x_density: int | None = 300,
    y_density: int | None = 300,
    xmp_metadata: str | None = "",
    name: str | None = None,
) -> Tensor:
    return apply(
        "EncodeJpeg",
        image,
        name=name,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
    )


def encode_png(image: Operand, compression: int | None = -1, name: str | None = None) -> Tensor:
    return apply("EncodePng", image, name=name, compression=compression)


def adjust_jpeg_quality(image: Operand, jpeg_quality: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "adjust_jpeg_quality", [image]):
        x = convert_to_tensor(image, name="image")
        pixels = convert_image_dtype(x, dtypes.uint8)
        degraded = decode_jpeg(apply("EncodeJpegVariableQuality", pixels, jpeg_quality))
        degraded.set_shape(x.sizes)
        return convert_image_dtype(degraded, x.dtype.base_dtype)


def random_jpeg_quality(
    image: Operand, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError("The JPEG quality must run upwards, between 0 and 100.")
    quality = random.random_uniform([], min_jpeg_quality, max_jpeg_quality, dtypes.int32, seed)
    return adjust_jpeg_quality(image, quality)


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Operand,
    desired_channels: int = -1,
    desired_samples: int = -1,
    name: str | None = None,
) -> DecodeWav:
    attrs = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return DecodeWav(*add_op("DecodeWav", contents, name=name, **attrs).outputs)


def encode_wav(audio: Operand, sample_rate: Operand, name: str | None = None) -> Tensor:
    return apply("EncodeWav", audio, sample_rate, name=name)


def audio_spectrogram(
    input: Operand,
    window_size: int,
    stride: int,
    magnitude_squared: bool = False,
    name: str | None = None,
) -> Tensor:
    attrs = {"window_size": window_size, "stride": stride, "magnitude_squared": magnitude_squared}
    return apply("AudioSpectrogram", input, name=name, **attrs)


def mfcc(
    spectrogram: Operand,
    sample_rate: Operand,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Tensor:
    return apply(
        "Mfcc",
        spectrogram,
        sample_rate,
        name=name,
        upper_frequency_limit=upper_frequency_limit,
        lower_frequency_limit=lower_frequency_limit,
        filterbank_channel_count=filterbank_channel_count,
        dct_coefficient_count=dct_coefficient_count,
    )
