"""The ops that a layout optimizer adds to carry axes and sizes from one data format to another."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import dtypes, errors
from engine.core.dtypes import INDEX
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules

_DECLARATION: dict[str, Any] = {
    "attrs": {"T": dtypes.int32, "src_format": "NHWC", "dst_format": "NCHW"},
    "types": {"T": INDEX},
    "shape": shape_rules.unchanged,
}


def _places(letters: str, within: str) -> list[int]:
    if len(letters) not in (2, 3, 4, 5) or sorted(letters) != sorted(set(within)):
        raise errors.invalid(f"The formats {letters} and {within} must order the same few axes")
    return [within.index(letter) for letter in letters]


@op("DataFormatDimMap", "x:T", "y:T", **_DECLARATION)
def data_format_dim_map(x: Array, *, src_format: str, dst_format: str) -> Array:
    return np.array(_places(src_format, dst_format), x.dtype).take(x, mode="wrap")


@op("DataFormatVecPermute", "x:T", "y:T", **_DECLARATION)
def data_format_vec_permute(x: Array, *, src_format: str, dst_format: str) -> Array:
    if x.shape[:1] == (len(src_format) - 2,):  # The spatial axes alone.
        src_format, dst_format = (
            layout.replace("N", "").replace("C", "") for layout in (src_format, dst_format)
        )
    if x.shape not in ((len(src_format),), (len(src_format), 2)):
        raise errors.invalid(f"Expected one value or pair for each axis, got {list(x.shape)}")
    return x[_places(dst_format, src_format)]
