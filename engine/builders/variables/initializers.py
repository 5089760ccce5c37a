"""Initializers: callables that make a variable's first value from its shape and dtype."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.builders import random
from engine.builders.arrays import shapes as arrays
from engine.builders.base import apply, constant
from engine.core import dtypes
from engine.core.dtypes import DType, as_dtype
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape

# The standard deviation of a unit normal that is cut off at two deviations.
_TRUNCATED_STDDEV = 0.87962566103423978


class PartitionInfo(NamedTuple):
    """Where the part that is being initialized lies in its variable."""

    full_shape: Sequence[int]
    var_offset: Sequence[int]


class Initializer:
    dtype: DType = dtypes.float32

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = self.dtype if dtype is None else as_dtype(dtype)
        if partition_info is None:
            return self._make(shape, dtype)
        return self._make_part(shape, dtype, partition_info)

    def _make_part(self, shape: Any, dtype: DType, place: PartitionInfo) -> Tensor:
        return self._make(shape, dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {**vars(self), "dtype": self.dtype.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Initializer:
        return cls(**config)


def _floating(dtype: Any) -> DType:
    found = as_dtype(dtype)
    if not found.is_floating:
        raise ValueError(f"Expected floating point type, got {found}.")
    return found


def _sizes(shape: Any) -> list[Any]:
    return TensorShape(shape).as_list()


class _Filled(Initializer):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        # Before 1.0 these were functions of a shape, and gave the tensor itself.
        if "shape" in kwargs or (args and isinstance(args[0], (list, tuple, TensorShape))):
            return cls()(*args, **kwargs)
        return super().__new__(cls)

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = as_dtype(dtype)


class Zeros(_Filled):
    """An initializer of zeros. It suits biases: units whose weights start equal stay equal."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return arrays.zeros(shape, dtype)


class Ones(_Filled):
    """An initializer of ones, as for the scale of a normalization."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return arrays.ones(shape, dtype)


class Constant(Initializer):
    """An initializer that gives `value`. A short list is filled up with its last item."""

    def __init__(
        self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False
    ) -> None:
        if not (np.isscalar(value) or isinstance(value, (list, tuple, np.ndarray))):
            raise TypeError(
                f"Invalid type for initial value: {type(value)} (expected Python scalar, list or "
                "tuple of values, or numpy.ndarray)."
            )
        self.value = value
        self.dtype = as_dtype(dtype)
        self.verify_shape = verify_shape

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return constant(self.value, dtype, shape, verify_shape=self.verify_shape)

    def get_config(self) -> dict[str, Any]:
        return {"value": self.value, "dtype": self.dtype.name}


class RandomUniform(Initializer):
    """An initializer of values spread evenly over `[minval, maxval)`, by default `[0, 1)`."""

    def __init__(
        self,
        minval: Any = 0,
        maxval: Any = None,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        self.minval, self.maxval, self.seed, self.dtype = minval, maxval, seed, as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class RandomNormal(Initializer):
    """An initializer of normal values. The default `stddev` of 1 is too wide for most layers."""

    def __init__(
        self,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(RandomNormal):
    """An initializer of normal values, drawn again if they are over two `stddev` from `mean`."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class _ScaledByShape(Initializer):
    """A part of a variable gets the spread that suits the whole."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return self._draw(shape, dtype, _sizes(shape))

    def _make_part(self, shape: Any, dtype: DType, place: PartitionInfo) -> Tensor:
        return self._draw(shape, dtype, place.full_shape)

    def _draw(self, shape: Any, dtype: DType, whole: Sequence[int]) -> Tensor:
        raise NotImplementedError


class UniformUnitScaling(_ScaledByShape):
    def __init__(
        self, factor: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.factor, self.seed, self.dtype = factor, seed, _floating(dtype)

    def _draw(self, shape: Any, dtype: DType, whole: Sequence[int]) -> Tensor:
        limit = math.sqrt(3 / max(math.prod(whole[:-1]), 1)) * self.factor
        return random.random_uniform(shape, -limit, limit, dtype, self.seed)


def _fan(sizes: Sequence[int], mode: str) -> float:
    """How many inputs feed a unit, how many outputs it feeds, or their mean."""
    if len(sizes) < 2:
        return math.prod(sizes)
    field = math.prod(sizes[:-2])
    fan_in, fan_out = sizes[-2] * field, sizes[-1] * field
    return {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode]


class VarianceScaling(_ScaledByShape):
    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError("`scale` must be positive float.")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"Invalid `mode` argument: {mode}")
        distribution = distribution.lower()
        if distribution not in ("normal", "uniform", "truncated_normal", "untruncated_normal"):
            raise ValueError(f"Invalid `distribution` argument: {distribution}")
        self.scale, self.mode, self.distribution = scale, mode, distribution
        self.seed, self.dtype = seed, _floating(dtype)

    def _draw(self, shape: Any, dtype: DType, whole: Sequence[int]) -> Tensor:
        variance = self.scale / max(1, _fan(whole, self.mode))
        if self.distribution == "uniform":
            limit = math.sqrt(3 * variance)
            return random.random_uniform(shape, -limit, limit, dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random.random_normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        stddev = math.sqrt(variance) / _TRUNCATED_STDDEV
        return random.truncated_normal(shape, 0.0, stddev, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    _distribution = "uniform"

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", self._distribution, seed, dtype)

    def get_config(self) -> dict[str, Any]:
        return {"seed": self.seed, "dtype": self.dtype.name}


class GlorotNormal(GlorotUniform):
    _distribution = "truncated_normal"


def he_normal(seed: int | None = None) -> Initializer:
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> Initializer:
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> Initializer:
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> Initializer:
    return VarianceScaling(distribution="uniform", seed=seed)


class Orthogonal(Initializer):
    def __init__(
        self, gain: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        self.gain, self.seed, self.dtype = gain, seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        from engine.builders.linalg.matrices import qr

        sizes = _sizes(shape)
        if len(sizes) < 2:
            raise ValueError("The tensor to initialize must be at least two-dimensional")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        tall = [max(rows, columns), min(rows, columns)]
        q, r = qr(random.random_normal(tall, dtype=dtype, seed=self.seed))
        q *= apply("Sign", apply("DiagPart", r))  # Without this, QR favours some directions.
        return self.gain * arrays.reshape(arrays.transpose(q) if rows < columns else q, sizes)


class Identity(Initializer):
    def __init__(self, gain: float = 1.0, dtype: Any = dtypes.float32) -> None:
        self.gain, self.dtype = gain, _floating(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) != 2:
            raise ValueError("Identity matrix initializer can only be used for 2D matrices.")
        return constant(self.gain * np.eye(*sizes), dtype)

    def _make_part(self, shape: Any, dtype: DType, place: PartitionInfo) -> Tensor:
        return apply("Slice", self._make(place.full_shape, dtype), place.var_offset, shape)


class _ContribScaling(VarianceScaling):
    _make_part = Initializer._make_part  # It sees only the part.


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> Initializer:
    """The version in contrib, which corrects for truncation by a rounder factor of 1.3."""
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"Unknown mode {mode} [FAN_IN, FAN_OUT, FAN_AVG]")
    if uniform:
        return _ContribScaling(factor, mode.lower(), "uniform", seed, dtype)
    scale = 1.3 * factor * _TRUNCATED_STDDEV**2
    return _ContribScaling(scale, mode.lower(), "truncated_normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32
) -> Initializer:
    """Make an initializer of variance `2 / (fan_in + fan_out)`, uniform or truncated normal."""
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)
