"""The Laplace, gamma and exponential distributions."""

from __future__ import annotations

from typing import Any

from engine.builders import math, random
from engine.builders.arrays import ones_like, zeros
from engine.builders.base import Operand, name_scope
from engine.core.operation import Tensor
from engine.library.distributions import Distribution, parameters, positive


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
        concentration = self.concentration + zeros(sizes, self.dtype)
        return random.random_gamma([], concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Any:
        shape, rate = self.concentration, self.rate
        return math.xlogy(shape - 1, x) - rate * x + shape * math.log(rate) - math.lgamma(shape)

    def _cdf(self, x: Tensor) -> Any:
        return math.igamma(self.concentration, self.rate * x)

    def _entropy(self) -> Any:
        shape = self.concentration
        return shape - math.log(self.rate) + math.lgamma(shape) + (1 - shape) * math.digamma(shape)

    def _mean(self) -> Any:
        return self.concentration / self.rate

    def _variance(self) -> Any:
        return self.concentration / math.square(self.rate)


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
