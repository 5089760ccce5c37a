"""`tf.distributions`: batches of probability distributions, as graph builders."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from engine.builders import random
from engine.builders.arrays.shapes import (
    concat,
    ones_like,
    reshape,
    shape,
    transpose,
    zeros_like,
)
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.basic import assertions
from engine.builders.basic.values import with_dependencies
from engine.builders.math import elementwise as math
from engine.builders.math import special
from engine.builders.math.elementwise import cast, log, square
from engine.builders.math.reductions import argmax, reduce_prod, reduce_sum
from engine.builders.nn import activations as nn
from engine.builders.nn import losses
from engine.core import dtypes
from engine.core.dtypes import as_dtype
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.tensor_shape import TensorShape

_HALF_LOG_TWO_PI = float(0.5 * np.log(2 * np.pi))


def parameters(**given: Operand) -> list[Tensor]:
    """The parameters as tensors of one dtype: that of any tensor or array among them."""
    typed = [value for value in given.values() if isinstance(value, (TensorLike, np.ndarray))]
    dtype = convert_to_tensor(typed[0]).dtype if typed else dtypes.float32
    return [convert_to_tensor(value, dtype, name) for name, value in given.items()]


class Distribution:
    """A subclass defines `_sample`, `_log_prob`, and whichever other `_methods` it has."""

    def __init__(
        self, template: Tensor, dtype: Any, validate_args: bool, allow_nan_stats: bool, name: str
    ) -> None:
        self._zeros = zeros_like(template)  # Has the batch's shape, then an event's.
        self._event_rank = 0
        self.dtype = as_dtype(dtype).base_dtype
        self.validate_args, self.allow_nan_stats, self.name = validate_args, allow_nan_stats, name

    def _built(self, what: str, name: str, *arguments: Any) -> Any:
        method = getattr(self, f"_{what}", None)
        if method is None:
            raise NotImplementedError(f"{what} is not supported for {type(self).__name__}.")
        with name_scope(self.name, values=[self._zeros]), name_scope(name):
            return method(*arguments)

    def _value(self, value: Operand) -> Tensor:
        return convert_to_tensor(value, name="value", dtype_hint=self.dtype)

    @property
    def batch_shape(self) -> TensorShape:
        sizes = self._zeros.sizes
        return TensorShape(sizes and sizes[: len(sizes) - self._event_rank])

    @property
    def event_shape(self) -> TensorShape:
        sizes = self._zeros.sizes or (None,)
        return TensorShape(sizes[len(sizes) - self._event_rank :])

    def batch_shape_tensor(self, name: str = "batch_shape_tensor") -> Tensor:
        return apply("Identity", shape(self._zeros)[: -self._event_rank or None], name=name)

    def sample(
        self, sample_shape: Operand = (), seed: int | None = None, name: str = "sample"
    ) -> Any:
        """Draw values of shape `sample_shape + batch_shape + event_shape`, anew in every run."""
        counts = reshape(convert_to_tensor(sample_shape, dtypes.int32, "sample_shape"), [-1])
        sizes = concat([counts, shape(self._zeros)], 0)
        return self._built("sample", name, sizes, seed)

    def _sample_n(self, n: Operand, seed: int | None = None) -> Any:
        return self.sample([n], seed)  # Private in TensorFlow, but scripts call it.

    def _gamma(self, sizes: Tensor, alpha: Tensor, seed: int | None, beta: Any = None) -> Tensor:
        """Draw gamma samples of these sizes, which end with the batch's, in TensorFlow's order."""
        counts = sizes[: apply("Size", sizes) - apply("Rank", self._zeros)]
        samples = random.random_gamma(counts, alpha + self._zeros, beta, self.dtype, seed)
        return reshape(samples, sizes)

    def log_prob(self, value: Operand, name: str = "log_prob") -> Any:
        """Compute the log of the density or probability of `value`, broadcast with the batch."""
        return self._built("log_prob", name, self._valid(self._value(value)))

    def prob(self, value: Operand, name: str = "prob") -> Any:
        return math.exp(self.log_prob(value, name))

    def cdf(self, value: Operand, name: str = "cdf") -> Any:
        return self._built("cdf", name, self._valid(self._value(value)))

    def quantile(self, value: Operand, name: str = "quantile") -> Any:
        return self._built("quantile", name, self._value(value))

    def entropy(self, name: str = "entropy") -> Any:
        """Compute the entropy in nats, one value for each distribution of the batch."""
        return self._built("entropy", name)

    def mean(self, name: str = "mean") -> Any:
        return self._built("mean", name)

    def mode(self, name: str = "mode") -> Any:
        return self._built("mode", name)

    def variance(self, name: str = "variance") -> Any:
        return self._built("variance", name)

    def stddev(self, name: str = "stddev") -> Any:
        return self._built("stddev", name)

    def _stddev(self) -> Any:
        # A class that has a scale uses that, since the square may underflow or overflow.
        return math.sqrt(self.variance())

    def _valid(self, x: Tensor) -> Tensor:
        """`x`, which with `validate_args` must be a value that the distribution can give."""
        return with_dependencies(self._conditions(x), x) if self.validate_args else x

    def _conditions(self, x: Tensor) -> list[Operation]:
        return []

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> Any:
        if type(other) is not type(self):
            pair = f"{type(self).__name__} and {type(other).__name__}"
            raise NotImplementedError(f"The KL divergence between {pair} is not supported.")
        return self._built("kl_divergence", name, other)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> Any:
        return self.entropy(name) + self.kl_divergence(other, name)


def kl_divergence(
    distribution_a: Distribution,
    distribution_b: Distribution,
    allow_nan_stats: bool = True,
    name: str | None = None,
) -> Any:
    result = distribution_a.kl_divergence(distribution_b, name or "KullbackLeibler")
    if allow_nan_stats:
        return result
    check = assertions.assert_equal(
        math.is_nan(result), False, message="KL calculation returned NaN"
    )
    return with_dependencies([check], result)


def positive(parameter: Tensor, validate: bool) -> Tensor:
    return (
        with_dependencies([assertions.assert_positive(parameter)], parameter)
        if validate
        else parameter
    )


class Normal(Distribution):
    """Normal distributions with mean `loc` and standard deviation `scale`, which broadcast."""

    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        if isinstance(loc, int) or isinstance(scale, int):
            raise ValueError(f"Expected floating point type, got {dtypes.int32}. Write 1.0 for 1.")
        with name_scope(name, values=[loc, scale]) as scope:
            self.loc, scale = parameters(loc=loc, scale=scale)
            self.scale = positive(scale, validate_args)
            template = self.loc + scale
            super().__init__(template, template.dtype, validate_args, allow_nan_stats, scope)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        return random.random_normal(sizes, dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: Tensor) -> Any:
        return -0.5 * square((x - self.loc) / self.scale) - (_HALF_LOG_TWO_PI + log(self.scale))

    def _cdf(self, x: Tensor) -> Any:
        return 0.5 * math.erfc((self.loc - x) / (self.scale * 2**0.5))

    def _quantile(self, p: Tensor) -> Any:
        return math.ndtri(p) * self.scale + self.loc

    def _entropy(self) -> Any:
        return 0.5 + _HALF_LOG_TWO_PI + log(self.scale) + self._zeros

    def _mean(self) -> Any:
        return self.loc + self._zeros

    _mode = _mean

    def _variance(self) -> Any:
        return square(self.scale) + self._zeros

    def _stddev(self) -> Any:
        return self.scale + self._zeros

    def _kl_divergence(self, other: Normal) -> Any:
        ratio = square(self.scale / other.scale)
        return 0.5 * (square((self.loc - other.loc) / other.scale) + ratio - 1 - log(ratio))


class MultivariateNormalDiag(Distribution):
    """Independent normals, whose last axis makes up one event."""

    def __init__(
        self,
        loc: Operand = None,
        scale_diag: Operand = None,
        scale_identity_multiplier: Operand = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        if loc is None and scale_diag is None:
            raise ValueError("Cannot infer `event_shape` without `loc` or `scale_diag`.")
        with name_scope(name, values=[loc, scale_diag, scale_identity_multiplier]) as scope:
            unscaled = scale_diag is None and scale_identity_multiplier is None
            self.loc, diagonal, multiplier = parameters(
                loc=0.0 if loc is None else loc,
                scale_diag=float(unscaled) if scale_diag is None else scale_diag,
                multiplier=0.0 if scale_identity_multiplier is None else scale_identity_multiplier,
            )
            scale = math.abs(diagonal + apply("ExpandDims", multiplier, -1))
            self._parts = parts = Normal(self.loc, scale, validate_args)
            super().__init__(parts._zeros, parts.dtype, validate_args, allow_nan_stats, scope)
            self._event_rank = 1
        self._sample, self._variance = parts._sample, parts._variance
        self._mean = self._mode = parts._mean

    def _stddev(self) -> Any:
        return self._parts._stddev()

    def _log_prob(self, x: Tensor) -> Any:
        return reduce_sum(self._parts._log_prob(x), -1)

    def _entropy(self) -> Any:
        return reduce_sum(self._parts._entropy(), -1)

    def _kl_divergence(self, other: MultivariateNormalDiag) -> Any:
        return reduce_sum(self._parts._kl_divergence(other._parts), -1)


class Uniform(Distribution):
    def __init__(
        self,
        low: Operand = 0.0,
        high: Operand = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        with name_scope(name, values=[low, high]) as scope:
            self.low, self.high = parameters(low=low, high=high)
            self._width = width = positive(self.high - self.low, validate_args)
            super().__init__(width, width.dtype, validate_args, allow_nan_stats, scope)

    def range(self, name: str = "range") -> Tensor:
        return apply("Identity", self._width, name=name)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        return self._quantile(random.random_uniform(sizes, dtype=self.dtype, seed=seed))

    def _log_prob(self, x: Tensor) -> Any:
        inside = cast((x >= self.low) & (x < self.high), self.dtype)
        return apply("SelectV2", math.is_nan(x), x, log(inside) - log(self._width))

    def _cdf(self, x: Tensor) -> Any:
        return math.maximum(math.minimum((x - self.low) / self._width, 1), 0)

    def _quantile(self, p: Tensor) -> Any:
        return self.low + self._width * p

    def _entropy(self) -> Any:
        return log(self._width)

    def _mean(self) -> Any:
        return self.low + self._width / 2

    def _variance(self) -> Any:
        return square(self._width) / 12

    def _stddev(self) -> Any:
        return self._width / 12**0.5


class Beta(Distribution):
    def __init__(
        self,
        concentration1: Operand = None,
        concentration0: Operand = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        with name_scope(name, values=[concentration1, concentration0]) as scope:
            given = parameters(concentration1=concentration1, concentration0=concentration0)
            a, b = (positive(parameter, validate_args) for parameter in given)
            self.concentration1, self.concentration0, self.total_concentration = a, b, a + b
            super().__init__(a + b, a.dtype, validate_args, allow_nan_stats, scope)

    def _conditions(self, x: Tensor) -> list[Operation]:
        return [
            assertions.assert_positive(x, message="sample must be positive"),
            assertions.assert_less(x, 1, message="sample must be less than `1`."),
        ]

    def _log_normalizer(self) -> Any:
        apart = math.lgamma(self.concentration1) + math.lgamma(self.concentration0)
        return apart - math.lgamma(self.total_concentration)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        ones = self._gamma(sizes, self.concentration1, seed)
        others = self._gamma(sizes, self.concentration0, random.derived_seed(seed, "beta"))
        return ones / (ones + others)

    def _log_prob(self, x: Tensor) -> Any:
        density = math.xlogy(self.concentration1 - 1, x) + math.xlogy(
            self.concentration0 - 1, 1 - x
        )
        return density - self._log_normalizer()

    def _entropy(self) -> Any:
        a, b, total = self.concentration1, self.concentration0, self.total_concentration
        spread = (a - 1) * math.digamma(a) + (b - 1) * math.digamma(b)
        return self._log_normalizer() - spread + (total - 2) * math.digamma(total)

    def _mean(self) -> Any:
        return self.concentration1 / self.total_concentration

    def _variance(self) -> Any:
        return self._mean() * (1 - self._mean()) / (1 + self.total_concentration)


def _logits_and_probs(
    logits: Operand,
    probs: Operand,
    validate: bool,
    to_probs: Callable[[Tensor], Tensor],
    to_logits: Callable[[Tensor], Tensor],
) -> tuple[Tensor, Tensor]:
    if (logits is None) == (probs is None):
        raise ValueError("Must pass probs or logits, but not both.")
    if probs is None:
        logits = convert_to_tensor(logits, name="logits")
        return logits, to_probs(logits)
    probs = convert_to_tensor(probs, name="probs")
    if validate:
        limits = [
            assertions.assert_non_negative(probs),
            assertions.assert_less_equal(probs, ones_like(probs)),
        ]
        probs = with_dependencies(limits, probs)
    return to_logits(probs), probs


def _survives_cast(x: Tensor, dtype: dtypes.DType) -> Operation:
    claim = f"Elements must be {dtype.name}-equivalent."
    return assertions.assert_equal(x, cast(cast(x, dtype), x.dtype), message=claim)


class Bernoulli(Distribution):
    def __init__(
        self,
        logits: Operand = None,
        probs: Operand = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        with name_scope(name, values=[logits, probs]) as scope:
            self.logits, self.probs = _logits_and_probs(
                logits, probs, validate_args, math.sigmoid, lambda p: log(p) - math.log1p(-p)
            )
            super().__init__(self.logits, dtype, validate_args, allow_nan_stats, scope)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        draws = random.random_uniform(sizes, dtype=self.probs.dtype, seed=seed)
        return cast(draws < self.probs, self.dtype)

    def _conditions(self, x: Tensor) -> list[Operation]:
        return [_survives_cast(x, dtypes.bool_)]

    def _log_prob(self, x: Tensor) -> Any:
        events = cast(x, self.logits.dtype) + self._zeros
        logits = self.logits + zeros_like(events)
        return -losses.sigmoid_cross_entropy_with_logits(labels=events, logits=logits)

    def _entropy(self) -> Any:
        return self.logits * (1 - self.probs) + nn.softplus(-self.logits)

    def _mean(self) -> Any:
        return apply("Identity", self.probs)

    def _mode(self) -> Any:
        return cast(self.probs > 0.5, self.dtype)

    def _variance(self) -> Any:
        return self.probs * (1 - self.probs)

    def _kl_divergence(self, other: Bernoulli) -> Any:
        if_one = nn.softplus(-other.logits) - nn.softplus(-self.logits)
        if_zero = nn.softplus(other.logits) - nn.softplus(self.logits)
        return self.probs * if_one + (1 - self.probs) * if_zero


class Categorical(Distribution):
    def __init__(
        self,
        logits: Operand = None,
        probs: Operand = None,
        dtype: Any = dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        with name_scope(name, values=[logits, probs]) as scope:
            self.logits, self.probs = _logits_and_probs(
                logits, probs, validate_args, nn.softmax, log
            )
            self.event_size = shape(self.logits)[-1]
            template = reduce_sum(self.logits, -1)
            super().__init__(template, dtype, validate_args, allow_nan_stats, scope)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        rows = reshape(self.logits, [-1, self.event_size])
        each = reduce_prod(sizes) // math.maximum(shape(rows)[0], 1)
        return cast(reshape(transpose(random.multinomial(rows, each, seed)), sizes), self.dtype)

    def _conditions(self, x: Tensor) -> list[Operation]:
        return [_survives_cast(x, dtypes.int32)]

    def _log_prob(self, x: Tensor) -> Any:
        events = cast(x, dtypes.int32) + cast(self._zeros, dtypes.int32)
        logits = self.logits + apply("ExpandDims", zeros_like(events, self.logits.dtype), -1)
        return -losses.sparse_softmax_cross_entropy_with_logits(labels=events, logits=logits)

    def _entropy(self) -> Any:
        return -reduce_sum(nn.log_softmax(self.logits) * self.probs, -1)

    def _mode(self) -> Any:
        return cast(argmax(self.logits, -1), self.dtype)

    def _kl_divergence(self, other: Categorical) -> Any:
        gaps = nn.log_softmax(self.logits) - nn.log_softmax(other.logits)
        return reduce_sum(nn.softmax(self.logits) * gaps, -1)


class Laplace(Distribution):
    def __init__(
        self,
        loc: Operand,
        scale: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Laplace",
    ) -> None:
        with name_scope(name, values=[loc, scale]) as scope:
            self.loc, scale = parameters(loc=loc, scale=scale)
            self.scale = positive(scale, validate_args)
            template = self.loc + scale
            super().__init__(template, template.dtype, validate_args, allow_nan_stats, scope)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        signed = random.random_uniform(sizes, -1 + 1e-7, 1, self.dtype, seed)
        return self.loc - self.scale * math.sign(signed) * math.log1p(-abs(signed))

    def _log_prob(self, x: Tensor) -> Any:
        return -abs((x - self.loc) / self.scale) - math.log(2 * self.scale)

    def _cdf(self, x: Tensor) -> Any:
        z = (x - self.loc) / self.scale
        return 0.5 - 0.5 * math.sign(z) * math.expm1(-abs(z))

    def _entropy(self) -> Any:
        return 1 + math.log(2 * self.scale) + self._zeros

    def _mean(self) -> Any:
        return self.loc + self._zeros

    _mode = _mean

    def _variance(self) -> Any:
        return 2 * math.square(self.scale) + self._zeros

    def _stddev(self) -> Any:
        return 2**0.5 * self.scale + self._zeros


class Gamma(Distribution):
    def __init__(
        self,
        concentration: Operand,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        with name_scope(name, values=[concentration, rate]) as scope:
            given = parameters(concentration=concentration, rate=rate)
            self.concentration, self.rate = (positive(each, validate_args) for each in given)
            template = self.concentration + self.rate
            super().__init__(template, template.dtype, validate_args, allow_nan_stats, scope)

    def _sample(self, sizes: Tensor, seed: int | None) -> Any:
        return self._gamma(sizes, self.concentration, seed, self.rate)

    def _log_prob(self, x: Tensor) -> Any:
        shape, rate = self.concentration, self.rate
        return math.xlogy(shape - 1, x) - rate * x + shape * math.log(rate) - math.lgamma(shape)

    def _cdf(self, x: Tensor) -> Any:
        return special.igamma(self.concentration, self.rate * x)

    def _entropy(self) -> Any:
        shape = self.concentration
        return shape - math.log(self.rate) + math.lgamma(shape) + (1 - shape) * math.digamma(shape)

    def _mean(self) -> Any:
        return self.concentration / self.rate

    def _variance(self) -> Any:
        return self.concentration / math.square(self.rate)

    def _stddev(self) -> Any:
        return math.sqrt(self.concentration) / self.rate

    def _conditions(self, x: Tensor) -> list[Operation]:
        return [assertions.assert_positive(x, message="sample must be positive")]


class Exponential(Gamma):
    def __init__(
        self,
        rate: Operand,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Exponential",
    ) -> None:
        (rate,) = parameters(rate=rate)
        super().__init__(ones_like(rate), rate, validate_args, allow_nan_stats, name)
