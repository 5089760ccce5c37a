"""Fourier transforms, windows and short-time spectra."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.builders.arrays.shapes import concat, expand_dims, rank, reshape, shape, transpose
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.describing import describe
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.core import dtypes
from engine.core.operation import Tensor
from engine.ops.support.constants import constant_int

Builder = Callable[..., Tensor]


def _complex_transform(op_type: str) -> Builder:
    def build(input: Operand, name: str | None = None) -> Tensor:
        return apply(op_type, input, name=name)

    return build


def padded_to(x: Tensor, lengths: Tensor, count: int) -> Tensor:
    """`x` with zeros after it, so that its last `count` axes have at least these lengths."""
    missing = math.maximum(lengths - shape(x)[-count:], 0)
    after = concat([apply("ZerosLike", shape(x)[:-count]), missing], 0)
    padded = apply("Pad", x, apply("Pack", [apply("ZerosLike", after), after], axis=1))
    if x.sizes is not None:
        padded.set_shape(x.sizes[:-count] + (None,) * count)
    return padded


def _real_transform(op_type: str, count: int) -> Builder:
    forward = op_type.startswith("R")

    def build(input_tensor: Operand, fft_length: Operand = None, name: str | None = None) -> Tensor:
        with name_scope(name, op_type.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, dtypes.float32 if forward else dtypes.complex64)
            if fft_length is None:
                sizes = shape(x)[-count:]
                whole = concat([sizes[:-1], math.maximum(2 * (sizes[-1:] - 1), 0)], 0)
                return apply(op_type, x, sizes if forward else whole, name=scope)
            lengths = convert_to_tensor(fft_length, dtypes.int32, "fft_length")
            needed = lengths if forward else concat([lengths[:-1], lengths[-1:] // 2 + 1], 0)
            return apply(op_type, padded_to(x, needed, count), lengths, name=scope)

    return build


fft, fft2d, fft3d = map(_complex_transform, ("FFT", "FFT2D", "FFT3D"))
ifft, ifft2d, ifft3d = map(_complex_transform, ("IFFT", "IFFT2D", "IFFT3D"))
rfft, rfft2d, rfft3d = map(_real_transform, ("RFFT", "RFFT2D", "RFFT3D"), (1, 2, 3))
irfft, irfft2d, irfft3d = map(_real_transform, ("IRFFT", "IRFFT2D", "IRFFT3D"), (1, 2, 3))

describe(
    globals(),
    fft="Take the Fourier transform of a complex tensor along its last axis.",
    fft2d="Take the Fourier transform of a complex tensor along its last two axes.",
    fft3d="Take the Fourier transform of a complex tensor along its last three axes.",
    ifft="Invert `fft`.",
    ifft2d="Invert `fft2d`.",
    ifft3d="Invert `fft3d`.",
    rfft="Transform a real last axis into its `fft_length // 2 + 1` distinct frequencies.",
    rfft2d="Transform the last two axes of a real tensor, halving the last as `rfft` does.",
    rfft3d="Transform the last three axes of a real tensor, halving the last as `rfft` does.",
    irfft="Invert `rfft`. An odd length needs `fft_length`.",
    irfft2d="Invert `rfft2d`. An odd last length needs `fft_length`.",
    irfft3d="Invert `rfft3d`. An odd last length needs `fft_length`.",
)


def _raised_cosine(default_name: str, level: float) -> Builder:
    def build(
        window_length: Operand,
        periodic: Operand = True,
        dtype: Any = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        with name_scope(name, default_name, [window_length, periodic]):
            length = convert_to_tensor(window_length, dtypes.int32, "window_length")
            # As in TensorFlow, only a window of even length is ever periodic.
            period = length - 1 + math.cast(periodic, dtypes.int32) * (1 - length % 2)
            steps = math.cast(reductions.range(length), dtype)
            window = level - (1 - level) * math.cos(2 * np.pi * steps / math.cast(period, dtype))
            return apply("Select", length > 1, window, apply("OnesLike", window))

    return build


hann_window = _raised_cosine("hann_window", 0.5)
hamming_window = _raised_cosine("hamming_window", 0.54)

describe(
    globals(),
    hann_window="Make a raised cosine of `window_length` samples that starts at 0.",
    hamming_window="Make a raised cosine of `window_length` samples that starts at 0.08.",
)


def _positions(count: Operand, length: Operand, step: Operand) -> Any:
    """Where each sample of each frame lies in the signal."""
    return expand_dims(reductions.range(count) * step, 1) + reductions.range(length)


def frame(
    signal: Operand,
    frame_length: Operand,
    frame_step: Operand,
    pad_end: bool = False,
    pad_value: Operand = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "frame", [signal, frame_length, frame_step]):
        x = convert_to_tensor(signal, name="signal")
        samples = shape(x)[axis]
        count = math.maximum(1 + (samples - frame_length) // frame_step, 0)
        if pad_end:
            count = -(-samples // frame_step)
            on_axis = math.equal(reductions.range(rank(x)), axis % rank(x))
            after = math.cast(on_axis, dtypes.int32) * frame_length
            x = apply("PadV2", x, apply("Pack", [after * 0, after], axis=1), pad_value)
        return apply("GatherV2", x, _positions(count, frame_length, frame_step), axis)


def overlap_and_add(signal: Operand, frame_step: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        x = convert_to_tensor(signal, name="signal")
        count, length = shape(x)[-2], shape(x)[-1]
        total = length + (count - 1) * frame_step
        columns = transpose(reshape(x, [-1, count, length]), [1, 2, 0])
        sums = apply("UnsortedSegmentSum", columns, _positions(count, length, frame_step), total)
        return reshape(transpose(sums), concat([shape(x)[:-2], [total]], 0))


def _fft_length(given: Operand, frame_length: Operand) -> Operand:
    """The given length, or else the smallest power of two that holds a frame."""
    if given is not None:
        return given
    known = constant_int(convert_to_tensor(frame_length))
    if known is not None:
        return 1 << (known - 1).bit_length()
    bits = math.ceil(math.log(math.cast(frame_length, dtypes.float64) - 0.5) / np.log(2))
    return math.cast(2**bits, dtypes.int32)


def stft(
    signals: Operand,
    frame_length: Operand,
    frame_step: Operand,
    fft_length: Operand = None,
    window_fn: Builder | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return rfft(frames, [_fft_length(fft_length, frame_length)])


def inverse_stft(
    stfts: Operand,
    frame_length: Operand,
    frame_step: Operand,
    fft_length: Operand = None,
    window_fn: Builder | None = hann_window,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "inverse_stft", [stfts]):
        frames = irfft(stfts, [_fft_length(fft_length, frame_length)])
        frames = padded_to(frames, convert_to_tensor([frame_length]), 1)
        frames = apply("GatherV2", frames, reductions.range(frame_length), -1)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: Operand, forward_window_fn: Builder = hann_window, name: str | None = None
) -> Builder:
    """The window with which `inverse_stft` undoes `stft` exactly, away from the ends."""

    def window_fn(frame_length: Operand, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn"):
            window = forward_window_fn(frame_length, dtype=dtype)
            phases = reductions.range(frame_length) % frame_step
            energy = apply("UnsortedSegmentSum", math.square(window), phases, frame_step)
            return math.truediv(window, apply("GatherV2", energy, phases, 0))

    return window_fn


def linear_to_mel_weight_matrix(
    num_mel_bins: Operand = 20,
    num_spectrogram_bins: Operand = 129,
    sample_rate: float = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Any:
    """Triangular filters, evenly spaced on the mel scale, with one column for each."""
    if not 0 <= lower_edge_hertz < upper_edge_hertz <= sample_rate / 2:
        raise ValueError(
            f"The edges, {lower_edge_hertz} and {upper_edge_hertz} Hz, must be in order and lie "
            f"between 0 and half the sample rate of {sample_rate}."
        )

    def mel(hertz: Operand) -> Any:
        return 1127.0 * math.log1p(convert_to_tensor(hertz, dtypes.float64) / 700.0)

    with name_scope(name, "linear_to_mel_weight_matrix", [num_spectrogram_bins]):
        hertz = reductions.linspace(np.float64(0), sample_rate / 2, num_spectrogram_bins)
        bins = expand_dims(mel(hertz), 1)
        edges = reductions.linspace(mel(lower_edge_hertz), mel(upper_edge_hertz), num_mel_bins + 2)
        rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
        falling = (edges[2:] - bins) / (edges[2:] - edges[1:-1])
        return math.cast(math.maximum(math.minimum(rising, falling), 0), dtype)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Operand, name: str | None = None) -> Any:
    """The cosine transform (DCT-II) of the last axis, scaled as HTK scales it."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms, dtypes.float32)
        steps = math.cast(reductions.range(shape(x)[-1]), dtypes.float64)
        count = math.cast(shape(x)[-1], dtypes.float64)
        basis = math.cos(expand_dims(steps + 0.5, 1) * steps * np.pi / count) * math.sqrt(2 / count)
        return apply("Einsum", [x, math.cast(basis, x.dtype)], equation="...n,nk->...k")
