"""Moments and normalization."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import (
    Operand,
    add_op,
    apply,
    constant,
    convert_to_tensor,
    name_scope,
    renamed,
)
from engine.builders.basic.values import stop_gradient
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import reduce_mean, reduce_prod, reduce_sum
from engine.core import dtypes
from engine.core.operation import Tensor

_SMALLEST_FUSED_EPSILON = 1.001e-5  # A limit of cuDNN, which TensorFlow applies everywhere.


def _keeps(keepdims: bool | None, keep_dims: bool | None) -> bool:
    return bool(renamed("keepdims", keepdims, "keep_dims", keep_dims))


def _finished(
    statistics: Sequence[Tensor], axes: Operand, keepdims: bool, dtype: dtypes.DType
) -> tuple[Tensor, Tensor]:
    if not keepdims:
        statistics = [arrays.squeeze(statistic, axes) for statistic in statistics]
    return math.cast(statistics[0], dtype), math.cast(statistics[1], dtype)


def moments(
    x: Operand,
    axes: Operand,
    shift: Operand = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance. `shift` was only an aid to precision, and has no effect."""
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        y = math.at_least_single(x)
        mean = reduce_mean(y, axes, keepdims=True, name="mean")
        squares = math.squared_difference(y, stop_gradient(mean))
        variance = reduce_mean(squares, axes, keepdims=True, name="variance")
        return _finished([mean, variance], axes, _keeps(keepdims, keep_dims), x.dtype.base_dtype)


def weighted_moments(
    x: Operand,
    axes: Operand,
    frequency_weights: Operand,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        y = math.at_least_single(x)
        weights = math.cast(frequency_weights, y.dtype.base_dtype)
        total = reduce_sum(weights + arrays.zeros_like(y), axes, True, "sum_of_weights")
        mean = reduce_sum(weights * y, axes, True) / total
        variance = reduce_sum(weights * math.squared_difference(y, mean), axes, True) / total
        return _finished([mean, variance], axes, _keeps(keepdims, keep_dims), x.dtype.base_dtype)


def sufficient_statistics(
    x: Operand,
    axes: Sequence[int],
    shift: Operand = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum and the sum of squares of `x - shift`, and the shift."""
    axes, keep = sorted(set(axes)), _keeps(keepdims, keep_dims)
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        sizes = arrays.shape(x)
        count = math.cast(reduce_prod([sizes[axis] for axis in axes]), x.dtype.base_dtype, "count")
        if shift is not None:
            shift = convert_to_tensor(shift, name="shift")
            x = x - shift
        total = reduce_sum(x, axes, keep, "mean_ss")
        return count, total, reduce_sum(math.square(x), axes, keep, "var_ss"), shift


def normalize_moments(
    counts: Operand, mean_ss: Operand, variance_ss: Operand, shift: Operand, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        divisor = math.reciprocal(counts, name="divisor")
        shifted = math.multiply(mean_ss, divisor, name="mean" if shift is None else "shifted_mean")
        mean = shifted if shift is None else math.add(shifted, shift, name="mean")
        return mean, math.subtract(variance_ss * divisor, math.square(shifted), name="variance")


def batch_normalization(
    x: Operand,
    mean: Operand,
    variance: Operand,
    offset: Operand,
    scale: Operand,
    variance_epsilon: Operand,
    name: str | None = None,
) -> Tensor:
    """Compute `scale * (x - mean) / sqrt(variance + variance_epsilon) + offset`.

    `scale` and `offset` may be None. It keeps no moving averages; the layer of this name does.
    """
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        factor = math.rsqrt(variance + variance_epsilon)
        if scale is not None:
            factor = factor * scale
        dtype = x.dtype.base_dtype
        scaled = x * math.cast(factor, dtype)
        shift = -mean * factor if offset is None else offset - mean * factor
        result: Tensor = scaled + math.cast(shift, dtype)
        return result


def batch_norm_with_global_normalization(
    t: Operand = None,
    m: Operand = None,
    v: Operand = None,
    beta: Operand = None,
    gamma: Operand = None,
    variance_epsilon: Operand = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: Operand = None,
    mean: Operand = None,
    variance: Operand = None,
) -> Tensor:
    t, m = renamed("input", input, "t", t), renamed("mean", mean, "m", m)
    v = renamed("variance", variance, "v", v)
    scale = gamma if scale_after_normalization else None
    return batch_normalization(t, m, v, beta, scale, variance_epsilon, name)


def fused_batch_norm(
    x: Operand,
    scale: Operand,
    offset: Operand,
    mean: Operand = None,
    variance: Operand = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The normalized input, and the mean and variance of the batch."""
    if is_training and (mean is not None or variance is not None):
        raise ValueError("Both 'mean' and 'variance' must be None if is_training is True.")
    operands = [convert_to_tensor(x, name="input"), convert_to_tensor(scale, name="scale")]
    operands += [convert_to_tensor(offset, name="offset")]
    operands += [constant([]) if given is None else given for given in (mean, variance)]
    attrs: dict[str, Any] = {"data_format": data_format, "is_training": is_training}
    epsilon = max(epsilon, _SMALLEST_FUSED_EPSILON)
    op = add_op("FusedBatchNormV3", *operands, name=name, epsilon=epsilon, **attrs)
    return op.outputs[0], op.outputs[1], op.outputs[2]


def l2_normalize(
    x: Operand,
    axis: Operand = None,
    epsilon: float = 1e-12,
    name: str | None = None,
    dim: Operand = None,
) -> Tensor:
    """Divide `x` by its L2 norm along `axis`. Without `axis`, one norm spans the whole batch."""
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = reduce_sum(math.square(x), renamed("axis", axis, "dim", dim), keepdims=True)
        return math.multiply(x, math.rsqrt(math.maximum(squares, epsilon)), name=scope)


def local_response_normalization(
    input: Operand,
    depth_radius: int | None = 5,
    bias: float | None = 1,
    alpha: float | None = 1,
    beta: float | None = 0.5,
    name: str | None = None,
) -> Tensor:
    """Damp each channel of [batch, height, width, channels] by its neighbours.

    It divides by `(bias + alpha * sum of squares within depth_radius) ** beta`.
    """
    attrs = {"depth_radius": depth_radius, "bias": bias, "alpha": alpha, "beta": beta}
    return apply("LRN", input, name=name, **attrs)
