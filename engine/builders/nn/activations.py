"""Activation functions, biases, softmax and dropout."""

from __future__ import annotations

import numbers
from typing import Any

from engine.builders import random
from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope, renamed
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.core import dtypes
from engine.core.faults import DTypeNotAllowed
from engine.core.operation import Tensor, TensorLike


def dimensions(x: Tensor, rank: int | None = None) -> list[Any]:
    """Each size of `x`: a number where it is known, and otherwise a scalar tensor."""
    if x.sizes is None and rank is None:
        raise ValueError(f"The rank of {x.name} must be known.")
    sizes = (None,) * (rank or 0) if x.sizes is None else x.sizes
    if None not in sizes:
        return list(sizes)
    dynamic = arrays.shape(x)
    return [dynamic[axis] if size is None else size for axis, size in enumerate(sizes)]


def relu(features: Operand, name: str | None = None) -> Tensor:
    """Compute `max(features, 0)`. A unit whose input is never positive gets no gradient."""
    return apply("Relu", features, name=name)


def relu6(features: Operand, name: str | None = None) -> Tensor:
    """Limit each element to the range from 0 to 6. There is no gradient outside it."""
    return apply("Relu6", features, name=name)


def elu(features: Operand, name: str | None = None) -> Tensor:
    """Keep positive elements, and turn the others into `exp(x) - 1`."""
    return apply("Elu", features, name=name)


def selu(features: Operand, name: str | None = None) -> Tensor:
    return apply("Selu", features, name=name)


def softplus(features: Operand, name: str | None = None) -> Tensor:
    """Compute `log(1 + exp(features))` without overflow: a smooth `relu`."""
    return apply("Softplus", features, name=name)


def softsign(features: Operand, name: str | None = None) -> Tensor:
    return apply("Softsign", features, name=name)


def leaky_relu(features: Operand, alpha: Operand = 0.2, name: str | None = None) -> Tensor:
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        x = convert_to_tensor(features, name="features")
        if x.dtype.is_integer:
            x = math.cast(x, dtypes.float32)
        if isinstance(alpha, TensorLike):
            return math.maximum(alpha * x, x, name=scope)
        return apply("LeakyRelu", x, name=scope, alpha=alpha)


def crelu(features: Operand, name: str | None = None, axis: int = -1) -> Tensor:
    with name_scope(name, "CRelu", [features]) as scope:
        x = convert_to_tensor(features, name="features")
        return relu(arrays.concat([x, -x], axis, name=scope))


def swish(features: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "swish", [features]) as scope:
        x = convert_to_tensor(features, name="features")
        return math.multiply(x, math.sigmoid(x), name=scope)


def bias_add(
    value: Operand, bias: Operand, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Add the vector `bias` along the channel axis of `value`: the last, or axis 1 for "NCHW"."""
    if data_format is not None:
        if not data_format.startswith("NC") and not data_format.endswith("C"):
            raise ValueError(f"data_format must be of the form `N...C` or `NC...`: {data_format}")
        data_format = "NCHW" if data_format[:2] == "NC" else "NHWC"
    with name_scope(name, "BiasAdd", [value, bias]) as scope:
        value = convert_to_tensor(value, name="input")
        return apply("BiasAdd", value, bias, name=scope, data_format=data_format)


def xw_plus_b(x: Operand, weights: Operand, biases: Operand, name: str | None = None) -> Tensor:
    """Multiply `x` [batch, in] by `weights` [in, out], and add `biases` [out]."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        x, weights = convert_to_tensor(x, name="x"), convert_to_tensor(weights, name="weights")
        biases = convert_to_tensor(biases, name="biases")
        return bias_add(apply("MatMul", x, weights), biases, name=scope)


def relu_layer(x: Operand, weights: Operand, biases: Operand, name: str | None = None) -> Tensor:
    """Compute `relu(x @ weights + biases)`, for `x` [batch, in] and `weights` [in, out]."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(apply("MatMul", x, weights), biases), name=scope)


def _along_axis(op_type: str, logits: Operand, axis: Operand, name: str | None) -> Tensor:
    """Apply an op that works on the last axis to another one, by swapping the two."""
    if axis is None or (isinstance(axis, numbers.Integral) and int(axis) == -1):
        return apply(op_type, logits, name=name)
    x = convert_to_tensor(logits)
    order: Any
    if x.rank is not None and not isinstance(axis, TensorLike):
        if not -x.rank <= axis < x.rank:
            raise ValueError(f"Dimension ({axis}) must be in the range [{-x.rank}, {x.rank}).")
        if axis == x.rank - 1:
            return apply(op_type, x, name=name)
        order = list(range(x.rank))
        order[axis], order[-1] = order[-1], order[axis]
    else:
        rank = arrays.rank(x)
        axis, last, axes = axis % rank, rank - 1, apply("Range", 0, rank, 1)
        swap = apply("OneHot", axis, rank, 1, 0) - apply("OneHot", last, rank, 1, 0)
        order = axes + swap * (last - axis)
    result = arrays.transpose(apply(op_type, arrays.transpose(x, order)), order, name=name)
    result.set_shape(x.sizes)
    return result


def softmax(
    logits: Operand, axis: Operand = None, name: str | None = None, dim: Operand = None
) -> Tensor:
    """Turn `logits` into probabilities that sum to 1 along `axis`, the last by default.

    Do not pass the result to a `..._with_logits` loss, which applies softmax itself.
    """
    return _along_axis("Softmax", logits, renamed("axis", axis, "dim", dim), name)


def log_softmax(
    logits: Operand, axis: Operand = None, name: str | None = None, dim: Operand = None
) -> Tensor:
    """Compute `log(softmax(logits))` along `axis`, without the -inf of those two steps."""
    return _along_axis("LogSoftmax", logits, renamed("axis", axis, "dim", dim), name)


def dropout(
    x: Operand,
    keep_prob: Operand = None,
    noise_shape: Operand = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Operand = None,
) -> Tensor:
    """Zero each element with probability `rate`, and scale up the others to keep the mean."""
    rate = renamed("rate", rate, "keep_prob", None if keep_prob is None else 1.0 - keep_prob)
    if rate is None:
        raise ValueError("You must provide a rate to dropout.")
    with name_scope(name, "dropout", [x]):
        tensor = convert_to_tensor(x, name="x")
        if not tensor.dtype.is_floating:
            error = ValueError(
                "x has to be a floating point tensor since it's going to be scaled. "
                f"Got a {tensor.dtype} tensor instead."
            )
            raise DTypeNotAllowed("dropout", name or "", "x", tensor, dtypes.FLOAT).attach(error)
        if isinstance(rate, numbers.Real):
            if not 0 <= float(rate) < 1:
                raise ValueError(
                    f"rate must be a scalar tensor or a float in the range [0, 1), got {rate:g}"
                )
            if rate == 0:
                return tensor
        dtype = tensor.dtype.base_dtype
        rate = convert_to_tensor(rate, dtype, "rate")
        rate.shape.assert_has_rank(0)
        noise = random.random_uniform(_noise_shape(tensor, noise_shape), seed=seed, dtype=dtype)
        scale, kept = 1 / (1 - rate), noise >= rate
        result: Tensor = tensor * scale * math.cast(kept, dtype)
        result.set_shape(tensor.sizes)
        return result


def _noise_shape(x: Tensor, given: Operand) -> Operand:
    if given is None:
        return arrays.shape(x)
    if isinstance(given, (list, tuple)) and any(size is None for size in given):
        own = dimensions(x, len(given))
        return [own[axis] if size is None else size for axis, size in enumerate(given)]
    return given


def l2_loss(t: Operand, name: str | None = None) -> Tensor:
    """Compute the scalar `sum(t ** 2) / 2`. It is a sum, not a mean, and has no square root."""
    return apply("L2Loss", t, name=name)


def zero_fraction(value: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "zero_fraction", [value]):
        x = convert_to_tensor(value, name="value")
        # Counting in float32 would stall at 2**24.
        is_zero = math.cast(math.equal(x, arrays.zeros([], x.dtype.base_dtype)), dtypes.float64)
        mean = reductions.reduce_mean(is_zero)
        return apply("Cast", mean, name="fraction", DstT=dtypes.float32)
