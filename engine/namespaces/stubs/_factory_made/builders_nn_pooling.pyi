# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def avg_pool1d(input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = 'NWC',
    name: str | None = None) -> Tensor:
    """Average each window of [batch, steps, channels]. """
def avg_pool3d(input: Any, ksize: Any, strides: Any, padding: str,
    data_format: str | None = 'NDHWC', name: str | None = None) -> Tensor:
    """Average each window of [batch, depth, height, width, channels]. """
def avg_pool_v2(input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None,
    name: str | None = None) -> Tensor:
    """Average each window, over one to three spatial axes. """
def fractional_avg_pool(value: Any, pooling_ratio: Any, pseudo_random: bool = False,
    overlapping: bool = False, deterministic: bool = False, seed: int = 0, seed2: int = 0,
    name: str | None = None) -> Any:
    """Shrink images by `pooling_ratio`, averaging random cells.

    Returns the pooled images, and where the rows and the columns were cut. """
def fractional_max_pool(value: Any, pooling_ratio: Any, pseudo_random: bool = False,
    overlapping: bool = False, deterministic: bool = False, seed: int = 0, seed2: int = 0,
    name: str | None = None) -> Any:
    """Shrink images by `pooling_ratio`, taking the maximum of random cells.

    Returns the pooled images, and where the rows and the columns were cut. """
def max_pool1d(input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = 'NWC',
    name: str | None = None) -> Tensor:
    """Take the largest value in each window of [batch, steps, channels]. """
def max_pool2d(input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = 'NHWC',
    name: str | None = None) -> Tensor:
    """Take the largest value in each window of [batch, height, width, channels]. """
def max_pool3d(input: Any, ksize: Any, strides: Any, padding: str,
    data_format: str | None = 'NDHWC', name: str | None = None) -> Tensor:
    """Take the largest value in each window of [batch, depth, height, width, channels]. """
def max_pool_v2(input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None,
    name: str | None = None) -> Tensor:
    """Take the largest value in each window, over one to three spatial axes. """
