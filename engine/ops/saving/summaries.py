"""The ops that turn values into serialized Summary messages, for TensorBoard."""

from __future__ import annotations

import functools
import io
import sys
from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.faults import NonFinite
from engine.core.operation import Operation
from engine.core.values import Array, as_bytes, freeze
from engine.ops.declare import op
from engine.ops.support import shape_rules

_summary_op = functools.partial(op, outputs="summary:string", shape=shape_rules.scalar)


def _summary(serialized: bytes = b"") -> Any:
    from engine.formats.protobuf import protos

    return protos.Summary.FromString(serialized)


def _tag(tag: Array) -> bytes:
    if tag.ndim:
        raise errors.invalid("tags must be scalar")
    return tag.item()  # type: ignore[no-any-return]


@_summary_op("ScalarSummary", "tags:string values:T", types={"T": dtypes.REAL})
def scalar_summary(tags: Array, values: Array) -> Any:
    if tags.shape != values.shape:
        raise errors.invalid(
            f"tags and values not the same shape: {shapes.as_brackets(tags.shape)} != "
            f"{shapes.as_brackets(values.shape)} (tag {b', '.join(tags.flat).decode()!r})"
        )
    summary = _summary()
    for tag, value in zip(tags.flat, np.float32(values).flat):
        summary.value.add(tag=tag, simple_value=value)
    return summary.SerializeToString()


@functools.cache
def _bucket_limits() -> Array:
    """TensorFlow's buckets: each a tenth wider than the last, on both sides of zero."""
    limits = [1e-12]
    while limits[-1] * 1.1 < 1e20:
        limits.append(limits[-1] * 1.1)
    positive = np.array([*limits, sys.float_info.max])
    return np.concatenate([-positive[::-1], [0.0], positive])


@_summary_op(
    "HistogramSummary", "tag:string values:T", attrs={"T": dtypes.float32}, types={"T": dtypes.REAL}
)
def histogram_summary(tag: Array, values: Array) -> Any:
    ordered = np.sort(values, axis=None).astype(np.float64)
    if ordered.size and not np.isfinite(ordered[[0, -1]]).all():
        kind = "Nan" if np.isnan(ordered).any() else "Infinity"
        error = errors.invalid(f"{kind} in summary histogram for: {_tag(tag).decode()}")
        raise NonFinite(1).attach(error)
    limits = _bucket_limits()
    counts = np.diff(np.searchsorted(ordered, limits), prepend=0)
    # Of a run of empty buckets, only the last is stored.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    summary = _summary()
    histogram = summary.value.add(tag=_tag(tag)).histo
    histogram.min, histogram.max = ordered[[0, -1]] if ordered.size else limits[[-1, 0]]
    histogram.num, histogram.sum = ordered.size, ordered.sum()
    histogram.sum_squares = ordered @ ordered
    histogram.bucket_limit.extend(limits[kept].tolist())
    histogram.bucket.extend(counts[kept].tolist())
    return summary.SerializeToString()


def _numbered(tag: Array, kind: str, index: int, limit: int) -> bytes:
    return _tag(tag) + (f"/{kind}/{index}" if limit > 1 else f"/{kind}").encode()


def _as_pixels(image: Array, bad_color: Array) -> Array:
    """Scale floats to bytes: from zero up, or around 128 if any is negative."""
    if image.dtype == np.uint8:
        return image
    image = image.astype(np.float32)
    finite = np.isfinite(image).all(axis=-1, keepdims=True)
    shown = np.where(finite, image, 0)
    extent = np.abs(shown).max()
    span, offset = (127, 128) if shown.min() < 0 else (255, 0)
    scale = np.float32(span) / extent if extent >= 1e-6 else 0
    return np.where(finite, shown * scale + offset, bad_color[: image.shape[-1]]).astype(np.uint8)


@_summary_op(
    "ImageSummary",
    "tag:string tensor:T",
    attrs={
        "max_images": 3,
        "T": dtypes.float32,
        "bad_color": freeze(np.array([255, 0, 0, 255], np.uint8)),
    },
    types={"T": (dtypes.float32, dtypes.uint8, dtypes.float16, dtypes.float64)},
)
def image_summary(tag: Array, images: Array, *, max_images: int, bad_color: Array) -> Any:
    from PIL import Image

    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or 0 in images.shape[1:]:
        raise errors.invalid(
            f"Tensor must be 4-D with last dim 1, 3, or 4, not {shapes.as_brackets(images.shape)}"
        )
    _, height, width, depth = images.shape
    summary = _summary()
    for index, image in enumerate(images[:max_images]):
        pixels, file = _as_pixels(image, bad_color), io.BytesIO()
        Image.fromarray(pixels[..., 0] if depth == 1 else pixels).save(file, "PNG")
        entry = summary.value.add(tag=_numbered(tag, "image", index, max_images)).image
        entry.height, entry.width, entry.colorspace = height, width, depth
        entry.encoded_image_string = file.getvalue()
    return summary.SerializeToString()


@_summary_op(
    "AudioSummaryV2", "tag:string tensor:float32 sample_rate:float32", attrs={"max_outputs": 3}
)
@_summary_op(
    "AudioSummary", "tag:string tensor:float32", attrs={"sample_rate": float, "max_outputs": 3}
)
def audio_summary(tag: Array, clips: Array, *rate: Array, op: Operation, max_outputs: int) -> Any:
    import wave

    sample_rate = float(rate[0] if rate else op.attrs["sample_rate"])
    if clips.ndim not in (2, 3):
        raise errors.invalid(f"Tensor must be 3-D or 2-D, got: {shapes.as_brackets(clips.shape)}")
    if not sample_rate > 0:
        raise errors.invalid("sample_rate must be > 0")
    channels = clips.shape[2] if clips.ndim == 3 else 1
    summary = _summary()
    for index, clip in enumerate(clips[:max_outputs]):
        file = io.BytesIO()
        with wave.open(file, "wb") as writer:
            writer.setparams((channels, 2, max(1, round(sample_rate)), len(clip), "NONE", ""))
            writer.writeframes(
                np.clip(np.round(clip * 32768), -32768, 32767).astype("i2").tobytes()
            )
        entry = summary.value.add(tag=_numbered(tag, "audio", index, max_outputs)).audio
        entry.sample_rate, entry.num_channels, entry.length_frames = (
            sample_rate,
            channels,
            len(clip),
        )
        entry.encoded_audio_string, entry.content_type = file.getvalue(), "audio/wav"
    return summary.SerializeToString()


def _holding(tensor: Array, metadata: bytes = b"", **fields: bytes) -> Any:
    from engine.formats.protobuf.tensors import write_tensor

    summary = _summary()
    value = summary.value.add(**fields)
    value.metadata.MergeFromString(metadata)
    write_tensor(value.tensor, tensor)
    return summary.SerializeToString()


@_summary_op("TensorSummaryV2", "tag:string tensor:T serialized_summary_metadata:string")
def tensor_summary(tag: Array, tensor: Array, metadata: Array) -> Any:
    return _holding(tensor, metadata.item(), tag=_tag(tag))


@_summary_op(
    "TensorSummary", "tensor:T", attrs={"description": "", "labels": [], "display_name": ""}
)
def untagged_tensor_summary(tensor: Array, *, op: Operation) -> Any:
    return _holding(tensor, node_name=as_bytes(op.name))


@_summary_op("MergeSummary", "inputs:N*string")
def merge_summary(*inputs: Array) -> Any:
    from google.protobuf.message import DecodeError

    try:
        # Messages that follow each other parse as one, with their repeated fields joined.
        merged = _summary(b"".join(part for tensor in inputs for part in tensor.flat))
    except DecodeError:
        raise errors.invalid("Could not parse one of the summary inputs") from None
    seen = set()
    for value in merged.value:
        if value.tag and value.tag in seen:
            raise errors.invalid(f"Duplicate tag {value.tag} found in summary inputs")
        seen.add(value.tag)
    return merged.SerializeToString()
