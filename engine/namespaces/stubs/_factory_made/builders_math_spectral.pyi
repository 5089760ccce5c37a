# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def fft(input: Any, name: str | None = None) -> Tensor:
    """Take the Fourier transform of a complex tensor along its last axis. """
def fft2d(input: Any, name: str | None = None) -> Tensor:
    """Take the Fourier transform of a complex tensor along its last two axes. """
def fft3d(input: Any, name: str | None = None) -> Tensor:
    """Take the Fourier transform of a complex tensor along its last three axes. """
def hamming_window(window_length: Any, periodic: Any = True, dtype: Any = ...,
    name: str | None = None) -> Tensor:
    """Make a raised cosine of `window_length` samples that starts at 0.08. """
def hann_window(window_length: Any, periodic: Any = True, dtype: Any = ...,
    name: str | None = None) -> Tensor:
    """Make a raised cosine of `window_length` samples that starts at 0. """
def ifft(input: Any, name: str | None = None) -> Tensor:
    """Invert `fft`. """
def ifft2d(input: Any, name: str | None = None) -> Tensor:
    """Invert `fft2d`. """
def ifft3d(input: Any, name: str | None = None) -> Tensor:
    """Invert `fft3d`. """
def irfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """Invert `rfft`. An odd length needs `fft_length`. """
def irfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """Invert `rfft2d`. An odd last length needs `fft_length`. """
def irfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """Invert `rfft3d`. An odd last length needs `fft_length`. """
def rfft(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """Transform a real last axis into its `fft_length // 2 + 1` distinct frequencies. """
def rfft2d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """Transform the last two axes of a real tensor, halving the last as `rfft` does. """
def rfft3d(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
    """Transform the last three axes of a real tensor, halving the last as `rfft` does. """
