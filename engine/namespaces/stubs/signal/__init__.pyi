# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.math.spectral import (frame as frame, inverse_stft as inverse_stft,
    inverse_stft_window_fn as inverse_stft_window_fn,
    linear_to_mel_weight_matrix as linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms,
    overlap_and_add as overlap_and_add, stft as stft)
from engine.namespaces.stubs._factory_made.builders_math_spectral import (fft as fft,
    fft2d as fft2d, fft3d as fft3d, hamming_window as hamming_window, hann_window as hann_window,
    ifft as ifft, ifft2d as ifft2d, ifft3d as ifft3d, irfft as irfft, irfft2d as irfft2d,
    irfft3d as irfft3d, rfft as rfft, rfft2d as rfft2d, rfft3d as rfft3d)
__all__ = ["fft", "fft2d", "fft3d", "frame", "hamming_window", "hann_window", "ifft", "ifft2d",
    "ifft3d", "inverse_stft", "inverse_stft_window_fn", "irfft", "irfft2d", "irfft3d",
    "linear_to_mel_weight_matrix", "mfccs_from_log_mel_spectrograms", "overlap_and_add", "rfft",
    "rfft2d", "rfft3d", "stft"]
