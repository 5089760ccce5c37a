"""WAV files, spectrograms and mel-frequency cepstral coefficients."""

from __future__ import annotations

import functools
import io

import numpy as np

from engine.core import errors
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules, windows

_FULL_SCALE = 1 << 15
_SMALLEST_ENERGY = 1e-12


def _wav_shape(op: Operation) -> list[Shape]:
    shape_rules.with_rank(op.inputs[0], 0)
    sizes = (op.attrs["desired_samples"], op.attrs["desired_channels"])
    return [tuple(None if size < 0 else size for size in sizes), ()]


@op(
    "DecodeWav",
    "contents:string",
    "audio:float32 sample_rate:int32",
    attrs={"desired_channels": -1, "desired_samples": -1},
    shape=_wav_shape,
)
def decode_wav(
    contents: Array, *, desired_channels: int, desired_samples: int
) -> tuple[Array, Array]:
    import wave

    try:
        with wave.open(io.BytesIO(shape_rules.number_in(contents, "contents"))) as file:
            header, frames = file.getparams(), file.readframes(file.getnframes())
    except (wave.Error, EOFError, RuntimeError) as error:
        raise errors.invalid(f"Not a PCM WAV file: {error or 'it ends early'}") from None
    if header.sampwidth != 2:
        raise errors.invalid(f"Can only read 16-bit WAV files, but received {8 * header.sampwidth}")
    audio = np.frombuffer(frames, np.int16).reshape(header.nframes, header.nchannels)
    if desired_channels >= 0:  # Missing channels repeat the last one.
        audio = audio.take(np.arange(desired_channels), 1, mode="clip")
    if desired_samples >= 0:
        audio = np.pad(audio[:desired_samples], ((0, max(desired_samples - len(audio), 0)), (0, 0)))
    return audio / np.float32(_FULL_SCALE), np.int32(header.framerate)


@op("EncodeWav", "audio:float32 sample_rate:int32", "contents:string", shape=shape_rules.scalar)
def encode_wav(audio: Array, sample_rate: Array) -> bytes:
    import wave

    windows.check_rank("audio", audio, 2)
    if sample_rate <= 0 or not audio.shape[1]:
        raise errors.invalid("A WAV file needs a positive sample rate and at least one channel.")
    scaled = np.trunc(audio * _FULL_SCALE + np.copysign(0.5, audio))
    contents = io.BytesIO()
    with wave.open(contents, "wb") as file:
        file.setparams((audio.shape[1], 2, int(sample_rate), len(audio), "NONE", ""))
        file.writeframes(scaled.clip(-_FULL_SCALE, _FULL_SCALE - 1).astype(np.int16).tobytes())
    return contents.getvalue()


def _fft_length(window_size: int, stride: int) -> int:
    if window_size < 2 or stride < 1:
        raise ShapeError("window_size must be at least 2, and stride at least 1")
    return 1 << (window_size - 1).bit_length()


def _spectrogram_shape(op: Operation) -> Shape:
    samples, channels = shape_rules.with_rank(op.inputs[0], 2)
    window_size, stride = op.attrs["window_size"], op.attrs["stride"]
    bins = _fft_length(window_size, stride) // 2 + 1
    frames = None if samples is None else max((samples - window_size) // stride + 1, 0)
    return (channels, frames, bins)


@op(
    "AudioSpectrogram",
    "input:float32",
    "spectrogram:float32",
    attrs={"window_size": int, "stride": int, "magnitude_squared": False},
    shape=_spectrogram_shape,
)
def audio_spectrogram(
    audio: Array, *, window_size: int, stride: int, magnitude_squared: bool
) -> Array:
    windows.check_rank("input", audio, 2)
    length = _fft_length(window_size, stride)
    starts = np.arange(0, len(audio) - window_size + 1, stride)
    frames = audio.T[:, starts[:, None] + np.arange(window_size)]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(window_size + 1)[:-1], length))
    return (np.square(magnitudes) if magnitude_squared else magnitudes).astype(np.float32)


def _mel(hertz: Array) -> Array:
    return 1127 * np.log1p(hertz / 700)


@functools.lru_cache(maxsize=8)
def _mel_filters(bins: int, sample_rate: int, lower: float, upper: float, count: int) -> Array:
    """Triangles, evenly spaced in mels, as a matrix of shape (bins, count)."""
    if bins < 2 or sample_rate <= 0 or count < 1 or not 0 <= lower < upper:
        raise errors.invalid("Mfcc needs two bins, a sample rate and 0 <= lower < upper limit")
    hertz_per_bin = sample_rate / 2 / (bins - 1)
    index = np.arange(bins)[:, None]
    edges, spacing = np.linspace(_mel(lower), _mel(upper), count + 2, retstep=True)
    triangles = np.maximum(1 - np.abs(_mel(index * hertz_per_bin) - edges[1:-1]) / spacing, 0)
    return triangles * (index >= int(1.5 + lower / hertz_per_bin))


def _mfcc_shape(op: Operation) -> Shape:
    return (*shape_rules.with_rank(op.inputs[0], 3)[:2], op.attrs["dct_coefficient_count"])


@op(
    "Mfcc",
    "spectrogram:float32 sample_rate:int32",
    "output:float32",
    attrs={
        "upper_frequency_limit": 4000.0,
        "lower_frequency_limit": 20.0,
        "filterbank_channel_count": 40,
        "dct_coefficient_count": 13,
    },
    shape=_mfcc_shape,
)
def mfcc(
    spectrogram: Array,
    sample_rate: Array,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Array:
    windows.check_rank("spectrogram", spectrogram, 3)
    count = filterbank_channel_count
    if dct_coefficient_count > count:
        raise errors.invalid("dct_coefficient_count must not exceed filterbank_channel_count")
    limits = (lower_frequency_limit, upper_frequency_limit)
    filters = _mel_filters(spectrogram.shape[2], int(sample_rate), *limits, count)
    energies = np.log(np.maximum(np.sqrt(spectrogram) @ filters, _SMALLEST_ENERGY))
    angles = np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count)) * np.pi / count
    return (energies @ np.cos(angles) * np.sqrt(2 / count)).astype(np.float32)
