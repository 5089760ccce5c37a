# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.pipelines.providers import (BoundingBox as BoundingBox, Image as Image,
    ItemHandler as ItemHandler, ItemHandlerCallback as ItemHandlerCallback,
    TFExampleDecoder as TFExampleDecoder, TensorHandler as Tensor)
__all__ = ["BoundingBox", "Image", "ItemHandler", "ItemHandlerCallback", "TFExampleDecoder",
    "Tensor"]
