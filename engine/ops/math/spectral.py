"""Discrete Fourier transforms over the last one, two or three axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import dtypes, shapes
from engine.core.dtypes import COMPLEX, DType
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError, Sizes
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_shape

_REAL: dict[str, Any] = {
    "attrs": {"Treal": dtypes.float32, "Tcomplex": dtypes.complex64},
    "types": {"Treal": (dtypes.float32, dtypes.float64), "Tcomplex": COMPLEX},
    "fresh": True,
}


def _halved(lengths: Sizes) -> Sizes:
    """A real signal's spectrum is symmetric, so only half of its last axis is kept."""
    return (*lengths[:-1], lengths[-1] and lengths[-1] // 2 + 1)


def _complex_transform(name: str, rank: int, function: str) -> None:
    def kernel(x: Array) -> Array:
        if not x.size:
            return x.copy()
        return getattr(np.fft, function)(x, axes=range(-rank, 0)).astype(x.dtype, copy=False)

    op(
        name,
        "input:Tcomplex",
        "output:Tcomplex",
        attrs={"Tcomplex": dtypes.complex64},
        types={"Tcomplex": COMPLEX},
        shape=lambda op: shape_rules.ranked(op.inputs[0], rank),
        fresh=True,
    )(kernel)


def _real_transform(name: str, rank: int, forward: bool) -> None:
    def shape(op: Operation) -> Shape:
        lengths = shapes.merge(constant_shape(op.inputs[1]), (None,) * rank) or ()
        return shape_rules.ranked(op.inputs[0], rank)[:-rank] + (
            _halved(lengths) if forward else lengths
        )

    def kernel(x: Array, fft_length: Array, *, Treal: DType, Tcomplex: DType) -> Array:
        if fft_length.shape != (rank,) or x.ndim < rank:
            raise ShapeError(f"fft_length must have shape [{rank}], and the input that many axes")
        lengths = tuple(fft_length.tolist())
        if min(lengths) < 0:
            raise ShapeError("fft_length must not be negative")
        needed, made = (lengths, _halved(lengths)) if forward else (_halved(lengths), lengths)
        if any(
            0 < size < (least or 0) for size, least in zip(x.shape[-rank:], needed, strict=True)
        ):
            raise ShapeError(f"The input's last axes must have lengths of at least {needed}")
        dtype = (Tcomplex if forward else Treal).numpy
        if not x.size or 0 in lengths:
            return np.zeros(x.shape[:-rank] + made, dtype)
        transform = np.fft.rfftn if forward else np.fft.irfftn
        return transform(x, lengths, range(-rank, 0)).astype(dtype, copy=False)

    source, target = ("Treal", "Tcomplex") if forward else ("Tcomplex", "Treal")
    op(name, f"input:{source} fft_length:int32", f"output:{target}", shape=shape, **_REAL)(kernel)


for _rank, _suffix in enumerate(("", "2D", "3D"), 1):
    _complex_transform(f"FFT{_suffix}", _rank, "fftn")
    _complex_transform(f"IFFT{_suffix}", _rank, "ifftn")
    _real_transform(f"RFFT{_suffix}", _rank, forward=True)
    _real_transform(f"IRFFT{_suffix}", _rank, forward=False)
