"""Max and average pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope, renamed
from engine.builders.describing import describe
from engine.builders.nn.convolution import (
    for_all_axes,
    is_channels_first,
    strides_and_rates,
    through_2d,
    with_space_to_batch,
)
from engine.core.operation import Tensor


def _pool(
    kind: str,
    count: int,
    input: Operand,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None,
    name: str | None,
) -> Tensor:
    """`kind` is "MaxPool" or "AvgPool", over `count` spatial axes."""
    if count == 1:
        with name_scope(name, "MaxPool1d" if kind == "MaxPool" else "AvgPool1D", [input]) as scope:

            def build(x: Tensor, widen: Callable[[Any], list[int]], layout: str) -> Tensor:
                return _pool(kind, 2, x, widen(ksize), widen(strides), padding, layout, scope)

            return through_2d(build, input, data_format)
    if count not in (2, 3):
        raise ValueError(f"Pooling needs 1, 2 or 3 spatial dimensions, but got {count}.")
    layouts = ("NHWC", "NCHW") if count == 2 else ("NDHWC", "NCDHW")
    return apply(
        kind if count == 2 else f"{kind}3D",
        input,
        name=name,
        ksize=for_all_axes(ksize, count, data_format, "ksize"),
        strides=for_all_axes(strides, count, data_format, "strides"),
        padding=padding,
        data_format=layouts[is_channels_first(data_format)],
    )


def _builder(kind: str, count: int | None, layout: str | None) -> Callable[..., Tensor]:
    """The builder for a fixed number of spatial axes or, with None, for as many as there are."""

    def build(
        input: Operand,
        ksize: Any,
        strides: Any,
        padding: str,
        data_format: str | None = layout,
        name: str | None = None,
    ) -> Tensor:
        axes = count or (convert_to_tensor(input).rank or len(data_format or "")) - 2
        name = name or ("MaxPool2d" if (kind, count) == ("MaxPool", 2) else None)
        return _pool(kind, axes, input, ksize, strides, padding, data_format, name)

    return build


max_pool1d, avg_pool1d = _builder("MaxPool", 1, "NWC"), _builder("AvgPool", 1, "NWC")
max_pool2d = _builder("MaxPool", 2, "NHWC")
max_pool3d, avg_pool3d = _builder("MaxPool", 3, "NDHWC"), _builder("AvgPool", 3, "NDHWC")
max_pool_v2, avg_pool_v2 = _builder("MaxPool", None, None), _builder("AvgPool", None, None)

describe(
    globals(),
    max_pool1d="Take the largest value in each window of [batch, steps, channels].",
    avg_pool1d="Average each window of [batch, steps, channels].",
    max_pool2d="Take the largest value in each window of [batch, height, width, channels].",
    max_pool3d="Take the largest value in each window of [batch, depth, height, width, channels].",
    avg_pool3d="Average each window of [batch, depth, height, width, channels].",
    max_pool_v2="Take the largest value in each window, over one to three spatial axes.",
    avg_pool_v2="Average each window, over one to three spatial axes.",
)


def max_pool(
    value: Operand = None,
    ksize: Any = None,
    strides: Any = None,
    padding: str = "",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Operand = None,
) -> Tensor:
    """Take the largest value in each window of [batch, height, width, channels].

    `ksize` and `strides` are numbers or [1, down, across, 1]. "SAME" gives `ceil(size / stride)`.
    """
    value = renamed("input", input, "value", value)
    return _pool("MaxPool", 2, value, ksize, strides, padding, data_format, name)


def avg_pool(
    value: Operand = None,
    ksize: Any = None,
    strides: Any = None,
    padding: str = "",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: Operand = None,
) -> Tensor:
    """Average each window of [batch, height, width, channels]. Padding is left out of the average.

    `ksize` and `strides` are numbers or [1, down, across, 1]. "SAME" gives `ceil(size / stride)`.
    """
    value = renamed("input", input, "value", value)
    return _pool("AvgPool", 2, value, ksize, strides, padding, data_format, name)


def pool(
    input: Operand,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Pooling over as many spatial axes as the window has."""
    if pooling_type not in ("MAX", "AVG"):
        raise ValueError(f'pooling_type must be "MAX" or "AVG", not {pooling_type!r}')
    rates = renamed("dilations", dilations, "dilation_rate", dilation_rate)
    strides, rates = strides_and_rates(len(window_shape), strides, rates, data_format)
    if padding == "SAME" and max(rates) > 1:
        raise ValueError("pooling with SAME padding is not implemented for dilation_rate > 1")
    kind = f"{pooling_type.title()}Pool"
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:

        def undilated(x: Tensor, count: int, padding: str) -> Tensor:
            return _pool(kind, count, x, window_shape, strides, padding, data_format, scope)

        return with_space_to_batch(input, rates, padding, undilated, data_format=data_format)


class MaxPoolWithArgmax(NamedTuple):
    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: Operand,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> MaxPoolWithArgmax:
    if data_format != "NHWC":
        raise ValueError('max_pool_with_argmax needs the data format "NHWC".')
    op = add_op(
        "MaxPoolWithArgmax",
        input,
        name=name,
        ksize=for_all_axes(ksize, 2, None, "ksize"),
        strides=for_all_axes(strides, 2, None, "strides"),
        padding=padding,
        Targmax=renamed("output_dtype", output_dtype, "Targmax", Targmax),
        include_batch_in_index=include_batch_in_index,
    )
    return MaxPoolWithArgmax(*op.outputs)


def max_pool_grad(
    orig_input: Operand,
    orig_output: Operand,
    grad: Operand,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Scripts call this to unpool."""
    attrs = {"ksize": ksize, "strides": strides, "padding": padding, "data_format": data_format}
    return apply("MaxPoolGrad", orig_input, orig_output, grad, name=name, **attrs)


def _fractional(op_type: str) -> Callable[..., tuple[Tensor, ...]]:
    def build(
        value: Operand,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> tuple[Tensor, ...]:
        """The pooled images, and the boundaries of their rows and of their columns."""
        op = add_op(
            op_type,
            value,
            name=name,
            pooling_ratio=[float(ratio) for ratio in pooling_ratio],
            pseudo_random=pseudo_random,
            overlapping=overlapping,
            deterministic=deterministic,
            seed=seed,
            seed2=seed2,
        )
        return tuple(op.outputs)

    return build


fractional_max_pool = _fractional("FractionalMaxPool")
fractional_avg_pool = _fractional("FractionalAvgPool")

describe(
    globals(),
    "Returns the pooled images, and where the rows and the columns were cut.",
    fractional_max_pool="Shrink images by `pooling_ratio`, taking the maximum of random cells.",
    fractional_avg_pool="Shrink images by `pooling_ratio`, averaging random cells.",
)
