"""What a layer requires of its inputs."""

from __future__ import annotations

from typing import Any

from engine.core import nest, shapes
from engine.core.dtypes import as_dtype
from engine.core.faults import UnfitLayerInput
from engine.core.operation import TensorLike
from engine.core.shapes import Shape
from engine.core.tensor_shape import as_size, as_sizes


class InputSpec:
    """A layer that sets `input_spec` to one of these for each input is checked at every call."""

    def __init__(
        self,
        dtype: Any = None,
        shape: Any = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: dict[int, Any] | None = None,
    ) -> None:
        self.dtype = None if dtype is None else as_dtype(dtype).base_dtype.name
        self.shape, self.axes = shape, axes or {}
        self.ndim = ndim if shape is None else len(shape)
        self.max_ndim, self.min_ndim = max_ndim, min_ndim


def check_inputs(layer: str, input_spec: Any, inputs: Any) -> None:
    specs, given = nest.flatten(input_spec), nest.flatten(inputs)
    if len(specs) != len(given):
        raise ValueError(
            f"Layer {layer} expects {len(specs)} inputs, but it received {len(given)}."
        )
    for position, (spec, value) in enumerate(zip(specs, given)):
        if spec is None or not isinstance(value, TensorLike):
            continue
        tensor: Any = value
        check_shape(layer, spec, tensor.shape.sizes, position)
        dtype = tensor.dtype.base_dtype.name
        if spec.dtype not in (None, dtype):
            raise _refusal(layer, position, f"expected dtype={spec.dtype}, found dtype={dtype}")


def check_shape(layer: str, spec: InputSpec, sizes: Shape, position: int = 0) -> None:
    if sizes is None:
        if spec.axes or (spec.ndim, spec.min_ndim, spec.max_ndim) != (None, None, None):
            reason = "its rank is undefined, but the layer requires a known rank."
            raise _refusal(layer, position, reason)
    elif wanted := _unmet(spec, sizes):
        raise _refusal(layer, position, f"expected {wanted}. Full shape received: {list(sizes)}")


def _unmet(spec: InputSpec, sizes: shapes.Sizes) -> str:
    """The first requirement that these sizes do not meet, if any."""
    rank = len(sizes)
    if spec.ndim not in (None, rank):
        return f"ndim={spec.ndim}, found ndim={rank}"
    if spec.min_ndim is not None and rank < spec.min_ndim:
        return f"min_ndim={spec.min_ndim}, found ndim={rank}"
    if spec.max_ndim is not None and rank > spec.max_ndim:
        return f"max_ndim={spec.max_ndim}, found ndim={rank}"
    for axis, size in spec.axes.items():
        if not shapes.compatible((sizes[int(axis)],), (as_size(size),)):
            return f"axis {axis} of input shape to have value {size}"
    return "" if shapes.compatible(sizes, as_sizes(spec.shape)) else f"shape={spec.shape}"


def _refusal(layer: str, position: int, reason: str) -> ValueError:
    message = f"Input {position} of layer {layer} is incompatible with the layer: {reason}"
    return UnfitLayerInput(layer, reason).attach(ValueError(message))
