"""The error, gamma, zeta, beta and Bessel functions. They are computed in double precision."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from engine.core import dtypes, shapes
from engine.core.dtypes import FLOAT
from engine.core.operation import Operation
from engine.core.registry import Kernel
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.math.elementwise import binary, unary

_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # B2, B4, ...
_SHIFT = 12  # Recurrences move an argument this far out, where asymptotic series are exact.
_EPSILON = 1e-15
_TINY = 1e-300
_MAX_TERMS = 5000


def _in_double(function: Kernel) -> Kernel:
    """A kernel from a function of float64 vectors of one length."""

    def kernel(*operands: Array) -> Array:
        wide = np.broadcast_arrays(*(np.asarray(x, np.float64) for x in operands))
        result = function(*(x.ravel() for x in wide))
        return result.astype(operands[0].dtype).reshape(wide[0].shape)

    return kernel


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.tolist()), np.float64, x.size)


# The error function

_CACHE_BLOCK = 16384
_ERF_SATURATES = 4.0  # Beyond this, erf is one in single precision.


@functools.cache
def _erf_polynomial() -> Array:
    """The coefficients, highest first, of the P for which erf(x) is tanh(x * P(x * x))."""
    x = np.linspace(1e-3, _ERF_SATURATES, 400)
    y = _each(math.erf, x)
    sensitivity = (1 - y * y) * x / y
    return np.polyfit(x * x, np.arctanh(y) / x, 6, w=sensitivity).astype(np.float32)


def _single_erf(x: Array) -> Array:
    """Accurate to a few units in the last place, and quick enough for a GELU layer."""
    flat, result = x.reshape(-1), np.empty(x.size, np.float32)
    for start in range(0, x.size, _CACHE_BLOCK):
        result[start : start + _CACHE_BLOCK] = _erf_block(flat[start : start + _CACHE_BLOCK])
    return result.reshape(x.shape)


def _erf_block(x: Array) -> Array:
    x = np.clip(x, -_ERF_SATURATES, _ERF_SATURATES)
    squared = x * x
    highest, *middle, lowest = _erf_polynomial()
    total = squared * highest
    for coefficient in middle:
        total += coefficient
        total *= squared
    total += lowest
    total *= x
    return np.tanh(total)


def _ndtri(p: Array) -> Array:
    from statistics import NormalDist

    inside = (p > 0) & (p < 1)
    quantiles = _each(NormalDist().inv_cdf, np.where(inside, p, 0.5))
    return np.select([inside, p == 0, p == 1], [quantiles, -np.inf, np.inf], np.nan)


def _erfinv(y: Array) -> Array:
    tail = np.copysign(_ndtri((1 - np.abs(y)) / 2), y) / math.sqrt(2)
    near_zero = math.sqrt(math.pi) / 2 * y * (1 + math.pi / 12 * y * y)
    return np.where(np.abs(y) < 1e-4, near_zero, tail)


# The gamma function and its relatives


def _is_pole(x: Array) -> Array:
    return (x <= 0) & (x == np.floor(x))


def _lgamma(x: Array) -> Array:
    has_value = ~_is_pole(x) & ~(x > 1e305)
    return np.where(has_value, _each(math.lgamma, np.where(has_value, x, 1)), np.inf)


def _digamma(x: Array) -> Array:
    z = np.where(x < 0, 1 - x, x)
    total = -sum(1 / (z + step) for step in range(_SHIFT))
    z += _SHIFT
    total += np.log(z) - 0.5 / z
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        total -= bernoulli / (2 * k) * z ** (-2 * k)
    reflected = total - np.pi / np.tan(np.pi * (x - np.rint(x)))
    return np.select([_is_pole(x), x < 0], [np.nan, reflected], total)


def _zeta(x: Array, q: Array) -> Array:
    """The sum of (q + k) ** -x, by the Euler-Maclaurin formula."""
    lowest = q[np.isfinite(q)].min(initial=0)
    terms = _SHIFT + min(int(-lowest), _MAX_TERMS)
    total = sum((q + step) ** -x for step in range(terms))
    z = q + terms
    total += z ** (1 - x) / (x - 1) + 0.5 * z**-x
    factor = x * z ** (-x - 1) / 2
    for k, bernoulli in enumerate(_BERNOULLI, 1):
        total += bernoulli * factor
        factor *= (x + 2 * k - 1) * (x + 2 * k) / ((2 * k + 1) * (2 * k + 2) * z * z)
    return np.select([x == 1, x < 1, _is_pole(q), z < _SHIFT - 1], [np.inf, np.nan] * 2, total)


def _polygamma(n: Array, x: Array) -> Array:
    higher = (-1) ** (n + 1) * np.exp(_lgamma(n + 1)) * _zeta(n + 1, x)
    return np.where(n == 0, _digamma(x), higher)


def _continued_fraction(first: Array, terms: Callable[[int], tuple[Array, Array]]) -> Array:
    """first + a1 / (b1 + a2 / (b2 + ...)) by Lentz's method. `terms(n)` gives a and b."""

    def nonzero(value: Array) -> Array:
        return np.where(value == 0, _TINY, value)

    value = upper = nonzero(first)
    lower = np.zeros_like(value)
    for n in range(1, _MAX_TERMS):
        a, b = terms(n)
        upper, lower = nonzero(b + a / upper), 1 / nonzero(b + a * lower)
        value = value * upper * lower
        if not (np.abs(upper * lower - 1) > _EPSILON).any():
            break
    return value


def _incomplete_gammas(a: Array, x: Array) -> tuple[Array, Array]:
    """The lower and the upper regularized function. The smaller of the two is computed."""
    x = np.where((a > 0) & (x >= 0), x, np.nan)
    by_series = x < a + 1
    near, far = np.where(by_series, x, 0), np.where(by_series, np.nan, x)
    total = term = 1 / a
    for n in range(1, _MAX_TERMS):
        term = term * near / (a + n)
        total = total + term
        if not (np.abs(term) > np.abs(total) * _EPSILON).any():
            break
    fraction = _continued_fraction(far + 1 - a, lambda n: (n * (a - n), far + 1 - a + 2 * n))
    scale = np.exp(a * np.log(x) - x - _lgamma(a))
    lower, upper = scale * total, np.where(x == np.inf, 0, scale / fraction)
    return np.where(by_series, lower, 1 - upper), np.where(by_series, 1 - lower, upper)


def _igamma_grad_a(a: Array, x: Array) -> Array:
    """By a fourth-order central difference, which is good to about eleven digits."""
    step = 1e-3 * np.minimum(a, np.sqrt(a))
    far_low, low, high, far_high = (_incomplete_gammas(a + k * step, x)[0] for k in (-2, -1, 1, 2))
    return (8 * (high - low) - (far_high - far_low)) / (12 * step)


def _betainc(a: Array, b: Array, x: Array) -> Array:
    x = np.where((a > 0) & (b > 0) & (x >= 0) & (x <= 1), x, np.nan)
    mirrored = x > (a + 1) / (a + b + 2)  # The fraction converges quickly on one side only.
    a, b, x = np.where(mirrored, b, a), np.where(mirrored, a, b), np.where(mirrored, 1 - x, x)

    def terms(n: int) -> tuple[Array, float]:
        m = n // 2
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        return top * x / ((a + n - 1) * (a + n)), 1.0

    log_beta = _lgamma(a) + _lgamma(b) - _lgamma(a + b)
    scale = np.exp(a * np.log(x) + b * np.log1p(-x) - log_beta) / a
    value = scale / _continued_fraction(np.ones_like(x), terms)
    return np.where(mirrored, 1 - value, value)


def _scaled_bessel(order: int, x: Array) -> Array:
    """I(x) * exp(-|x|), by its power series up to 20 and its asymptotic series beyond."""
    size = np.abs(x)
    series = term = (size / 2) ** order
    for k in range(1, 45):
        term = term * (size * size / 4) / (k * (k + order))
        series = series + term
    asymptote = term = np.ones_like(x)
    for k in range(1, 25):
        term = term * ((2 * k - 1) ** 2 - 4 * order) / (8 * k * size)
        asymptote = asymptote + term
    value = np.where(size <= 20, series * np.exp(-size), asymptote / np.sqrt(2 * np.pi * size))
    return value * np.sign(x) ** order


unary(
    "Erf",
    _in_double(functools.partial(_each, math.erf)),
    FLOAT,
    specialize=lambda node: _single_erf if node.attrs["T"] is dtypes.float32 else None,
)
unary("Erfc", _in_double(functools.partial(_each, math.erfc)), FLOAT)
unary("Erfinv", _in_double(_erfinv), FLOAT)
unary("Ndtri", _in_double(_ndtri), FLOAT)
unary("Lgamma", _in_double(_lgamma), FLOAT)
unary("Digamma", _in_double(_digamma), FLOAT)
unary("BesselI0e", _in_double(functools.partial(_scaled_bessel, 0)), FLOAT)
unary("BesselI1e", _in_double(functools.partial(_scaled_bessel, 1)), FLOAT)
binary("Zeta", _in_double(_zeta), FLOAT, inputs="x:T q:T")
binary("Polygamma", _in_double(_polygamma), FLOAT, inputs="a:T x:T")
binary("Igamma", _in_double(lambda a, x: _incomplete_gammas(a, x)[0]), FLOAT, inputs="a:T x:T")
binary("Igammac", _in_double(lambda a, x: _incomplete_gammas(a, x)[1]), FLOAT, inputs="a:T x:T")
binary("IgammaGradA", _in_double(_igamma_grad_a), FLOAT, inputs="a:T x:T")


def _betainc_shape(op: Operation) -> Shape:
    arrays = [tensor.sizes for tensor in op.inputs if tensor.sizes != ()]
    return functools.reduce(shapes.merge, arrays) if arrays else ()


@op("Betainc", "a:T b:T x:T", "z:T", types={"T": FLOAT}, shape=_betainc_shape, fresh=True)
def betainc(a: Array, b: Array, x: Array) -> Array:
    if len({a.shape, b.shape, x.shape} - {()}) > 1:
        raise ShapeError("The inputs must have one shape, or be scalars")
    return _in_double(_betainc)(a, b, x)
