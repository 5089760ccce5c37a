# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def resize_bicubic(images: Any, size: Any, align_corners: bool = False, name: str | None = None,
    half_pixel_centers: bool = False) -> Tensor:
    """Resize by cubic curves, which can overshoot. The result is float32.

    `images` is [batch, height, width, channels], and `size` is (height, width). """
def resize_bilinear(images: Any, size: Any, align_corners: bool = False, name: str | None = None,
    half_pixel_centers: bool = False) -> Tensor:
    """Resize by blending the four nearest pixels. The result is float32.

    `images` is [batch, height, width, channels], and `size` is (height, width). """
def resize_nearest_neighbor(images: Any, size: Any, align_corners: bool = False,
    name: str | None = None, half_pixel_centers: bool = False) -> Tensor:
    """Resize by copying pixels, which keeps the dtype, and so suits labels.

    `images` is [batch, height, width, channels], and `size` is (height, width). """
