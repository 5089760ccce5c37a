"""The error, gamma, zeta, beta and Bessel functions, from SciPy in double precision.

SciPy is imported when a kernel first runs. Where its answer at a pole or outside the domain is not
TensorFlow 1.15's, the functions here give TensorFlow's.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from engine.core import dtypes, shapes
from engine.core.dtypes import FLOAT
from engine.core.operation import Operation
from engine.core.registry import Kernel
from engine.core.shapes import Shape, ShapeError
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.math.elementwise import binary, unary
from engine.ops.support import floats, shape_rules


def _in_double(function: Kernel) -> Kernel:
    """A kernel from a function of float64 vectors of one length."""

    def kernel(*operands: Array) -> Array:
        wide = np.broadcast_arrays(*(np.asarray(x, np.float64) for x in operands))
        result = function(*(x.ravel() for x in wide))
        return floats.flushed(result.astype(operands[0].dtype), signed=True).reshape(wide[0].shape)

    return kernel


def _scipy(name: str, *operands: Array) -> Array:
    from scipy import special

    return getattr(special, name)(*operands)


def _from_scipy(name: str) -> Kernel:
    return _in_double(functools.partial(_scipy, name))


# The error function

_CACHE_BLOCK = 16384
_ERF_SATURATES = 4.0  # Beyond this, erf is one in single precision.


@functools.cache
def _erf_polynomial() -> Array:
    """The coefficients, highest first, of the P for which erf(x) is tanh(x * P(x * x))."""
    x = np.linspace(1e-3, _ERF_SATURATES, 400)
    y = np.array([math.erf(point) for point in x])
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


# The gamma function and its relatives


def _is_pole(x: Array) -> Array:
    return (x <= 0) & (x == np.floor(x))


def _lgamma(x: Array) -> Array:
    return np.where(_is_pole(x), np.inf, _scipy("gammaln", x))


def _digamma(x: Array) -> Array:
    return np.where(_is_pole(x), np.inf, _scipy("digamma", x))


def _zeta(x: Array, q: Array) -> Array:
    return _scipy("zeta", x, q)


def _polygamma(n: Array, x: Array) -> Array:
    higher = (-1) ** (n + 1) * np.exp(_lgamma(n + 1)) * _zeta(n + 1, x)
    return np.where(n == 0, _digamma(x), higher)


def _igamma(a: Array, x: Array) -> Array:
    return np.select([x == 0, a > 0], [0, _scipy("gammainc", a, x)], np.nan)


def _igammac(a: Array, x: Array) -> Array:
    return np.where(a > 0, _scipy("gammaincc", a, x), np.nan)


def _igamma_grad_a(a: Array, x: Array) -> Array:
    """Differentiate by a fourth-order central difference, which is good to about eleven digits."""
    step = 1e-3 * np.minimum(a, np.sqrt(a))
    # Far in the upper tail the lower function rounds to one, so its complement is used.
    far_low, low, high, far_high = (
        np.where(x > a, -_igammac(a + k * step, x), _igamma(a + k * step, x))
        for k in (-2, -1, 1, 2)
    )
    return np.where(x == 0, 0, (8 * (high - low) - (far_high - far_low)) / (12 * step))


def _gamma_sample_slope(alpha: Array, sample: Array) -> Array:
    """How a sample moves with `alpha`, if its place in the distribution stays the same."""
    density = np.exp((alpha - 1) * np.log(sample) - sample - _lgamma(alpha))
    return np.where(sample == 0, 0, -_igamma_grad_a(alpha, sample) / density)


def _betainc(a: Array, b: Array, x: Array) -> Array:
    return np.where((a > 0) & (b > 0), _scipy("betainc", a, b, x), np.nan)


unary(
    "Erf",
    _from_scipy("erf"),
    FLOAT,
    specialize=lambda node: _single_erf if node.attrs["T"] is dtypes.float32 else None,
)
unary("Erfc", _from_scipy("erfc"), FLOAT)
unary("Erfinv", _from_scipy("erfinv"), FLOAT)
unary("Ndtri", _from_scipy("ndtri"), FLOAT)
unary("Lgamma", _in_double(_lgamma), FLOAT)
unary("Digamma", _in_double(_digamma), FLOAT)
unary("BesselI0e", _from_scipy("i0e"), FLOAT)
unary("BesselI1e", _from_scipy("i1e"), FLOAT)
binary("Zeta", _in_double(_zeta), FLOAT, inputs="x:T q:T")
binary("Polygamma", _in_double(_polygamma), FLOAT, inputs="a:T x:T")
binary("Igamma", _in_double(_igamma), FLOAT, inputs="a:T x:T")
binary("Igammac", _in_double(_igammac), FLOAT, inputs="a:T x:T")
binary("IgammaGradA", _in_double(_igamma_grad_a), FLOAT, inputs="a:T x:T")
op(
    "RandomGammaGrad",
    "alpha:T sample:T",
    "output:T",
    types={"T": FLOAT},
    shape=shape_rules.broadcasting,
    fresh=True,
)(_in_double(_gamma_sample_slope))


def _betainc_shape(op: Operation) -> Shape:
    arrays = [tensor.sizes for tensor in op.inputs if tensor.sizes != ()]
    return functools.reduce(shapes.merge, arrays) if arrays else ()


@op("Betainc", "a:T b:T x:T", "z:T", types={"T": FLOAT}, shape=_betainc_shape, fresh=True)
def betainc(a: Array, b: Array, x: Array) -> Array:
    if len({a.shape, b.shape, x.shape} - {()}) > 1:
        raise ShapeError("The inputs must have one shape, or be scalars")
    return _in_double(_betainc)(a, b, x)
