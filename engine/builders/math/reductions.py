"""Reductions, running totals and ranges."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np

from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope, renamed
from engine.builders.describing import describe
from engine.builders.math import elementwise as math
from engine.core import dtypes
from engine.core.operation import Tensor
from engine.core.values import zeros


class Reduction(Protocol):
    def __call__(
        self,
        input_tensor: Operand,
        axis: Operand = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Operand = None,
        keep_dims: bool | None = None,
    ) -> Tensor: ...


def _every_axis(x: Tensor) -> Tensor:
    with x.graph.as_default():
        if x.rank is None:
            return range(0, apply("Rank", x))
        return constant(np.arange(x.rank, dtype=np.int32))


def _keeps(keepdims: Any, keep_dims: Any) -> bool:
    keep = renamed("keepdims", keepdims, "keep_dims", keep_dims)
    if keep is not None and not isinstance(keep, (bool, np.bool_)):  # As in `reduce_sum(x, 1, 2)`.
        raise TypeError(f"Expected bool for argument 'keep_dims' not {keep!r}.")
    return bool(keep)


def _reduction(op_type: str) -> Reduction:
    def build(
        input_tensor: Operand,
        axis: Operand = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Operand = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = renamed("axis", axis, "reduction_indices", reduction_indices)
        keep = _keeps(keepdims, keep_dims)
        if axis is not None:
            return apply(op_type, input_tensor, axis, name=name, keep_dims=keep)
        x = convert_to_tensor(input_tensor, name=None if type(input_tensor) is Tensor else "input")
        result = apply(op_type, x, _every_axis(x), name=name, keep_dims=keep)
        if not keep:
            result.sizes = ()
        return result

    return build


reduce_sum = _reduction("Sum")
reduce_mean = _reduction("Mean")
reduce_prod = _reduction("Prod")
reduce_max = _reduction("Max")
reduce_min = _reduction("Min")
reduce_all = _reduction("All")
reduce_any = _reduction("Any")
reduce_euclidean_norm = _reduction("EuclideanNorm")

describe(
    globals(),
    "`axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`.",
    reduce_sum="Add up the elements along `axis`, in their own dtype.",
    reduce_mean="Average along `axis`. The mean of integers drops its fraction: cast them first.",
    reduce_prod="Multiply the elements along `axis`.",
    reduce_max="Take the largest element along `axis`. For its position, use `argmax`.",
    reduce_min="Take the smallest element along `axis`. For its position, use `argmin`.",
    reduce_all="Tell whether every boolean along `axis` holds.",
    reduce_any="Tell whether any boolean along `axis` holds.",
    reduce_euclidean_norm="Take the root of the sum of squares along `axis`.",
)


def reduce_logsumexp(
    input_tensor: Operand,
    axis: Operand = None,
    keepdims: bool | None = None,
    name: str | None = None,
    reduction_indices: Operand = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """`log(sum(exp(x)))`, without overflow."""
    axis = renamed("axis", axis, "reduction_indices", reduction_indices)
    keep = _keeps(keepdims, keep_dims)
    with name_scope(name, "ReduceLogSumExp", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        top = reduce_max(x, axis, True)
        finite = apply("Select", math.is_finite(top), top, apply("ZerosLike", top))
        shift = apply("StopGradient", finite)
        logs = math.log(reduce_sum(math.exp(math.subtract(x, shift)), axis, keep))
        return math.add(logs, shift if keep else reduce_sum(shift, axis))


def reduce_variance(
    input_tensor: Operand, axis: Operand = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        return reduce_mean(math.square(x - reduce_mean(x, axis, True)), axis, keepdims)


def reduce_std(
    input_tensor: Operand, axis: Operand = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "reduce_std", [input_tensor]):
        return math.sqrt(reduce_variance(input_tensor, axis, keepdims))


def count_nonzero(
    input_tensor: Operand = None,
    axis: Operand = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Operand = None,
    keep_dims: bool | None = None,
    input: Operand = None,
) -> Any:
    x = renamed("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [x]):
        x = convert_to_tensor(x, name="input")
        zero = zeros((), x.dtype.numpy)
        hits = math.cast(math.not_equal(x, constant(zero, x.dtype, name="zeros")), dtypes.int64)
        return math.cast(
            reduce_sum(hits, axis, keepdims, None, reduction_indices, keep_dims), dtype
        )


def arg_max(
    input: Operand, dimension: Operand, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    return apply("ArgMax", input, dimension, name=name, output_type=output_type)


def arg_min(
    input: Operand, dimension: Operand, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    return apply("ArgMin", input, dimension, name=name, output_type=output_type)


def argmax(
    input: Operand,
    axis: Operand = None,
    name: str | None = None,
    dimension: Operand = None,
    output_type: Any = dtypes.int64,
) -> Tensor:
    """Return the int64 index of the largest element along `axis`. It has no gradient.

    The default axis is 0, the batch: for the classes of [batch, classes], pass 1.
    """
    axis = renamed("axis", axis, "dimension", dimension)
    return arg_max(input, 0 if axis is None else axis, output_type, name)


def argmin(
    input: Operand,
    axis: Operand = None,
    name: str | None = None,
    dimension: Operand = None,
    output_type: Any = dtypes.int64,
) -> Tensor:
    """Return the int64 index of the smallest element along `axis`, which is 0 by default."""
    axis = renamed("axis", axis, "dimension", dimension)
    return arg_min(input, 0 if axis is None else axis, output_type, name)


class Scan(Protocol):
    def __call__(
        self,
        x: Operand,
        axis: Operand = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor: ...


def _scan(op_type: str) -> Scan:
    def build(
        x: Operand,
        axis: Operand = 0,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return apply(op_type, x, axis, name=name, exclusive=exclusive, reverse=reverse)

    return build


cumsum = _scan("Cumsum")
cumprod = _scan("Cumprod")
cumulative_logsumexp = _scan("CumulativeLogsumexp")

describe(
    globals(),
    "`exclusive` leaves each element out of its own result, and `reverse` starts at the end.",
    cumsum="Compute running sums along `axis`.",
    cumprod="Compute running products along `axis`.",
    cumulative_logsumexp="Compute a running `log(sum(exp(x)))` along `axis`, without overflow.",
)

_WIDENING = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64)


def range(
    start: Operand,
    limit: Operand = None,
    delta: Operand = 1,
    dtype: Any = None,
    name: str | None = "range",
) -> Tensor:
    """Count from `start` up to `limit`, which is left out, by `delta`.

    A single argument is the limit.
    """
    if limit is None:
        start, limit = 0, start
    given = {"start": start, "limit": limit, "delta": delta}
    with name_scope(name, "Range", given.values()) as scope:
        parts = [convert_to_tensor(value, None, label, dtype) for label, value in given.items()]
        if dtype is None:
            kinds = [part.dtype.base_dtype for part in parts]
            dtype = max(kinds, key=lambda kind: _WIDENING.index(kind) if kind in _WIDENING else 0)
        return apply("Range", *(math.cast(part, dtype) for part in parts), name=scope)


def linspace(start: Operand, stop: Operand, num: Operand, name: str | None = None) -> Tensor:
    """Make `num` evenly spaced values from `start` to `stop`, inclusive. Both must be floats."""
    return apply("LinSpace", start, stop, num, name=name)
