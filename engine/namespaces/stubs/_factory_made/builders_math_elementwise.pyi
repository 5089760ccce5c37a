# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def acos(x: Any, name: str | None = None) -> Any:
    """Take the arccosine in radians: NaN outside [-1, 1].

    It works on each element of a floating-point tensor. Cast integers first. """
def acosh(x: Any, name: str | None = None) -> Any:
    """Invert `cosh`: NaN below 1.

    It works on each element of a floating-point tensor. Cast integers first. """
def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x + y` for each element. Strings are joined.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def asin(x: Any, name: str | None = None) -> Any:
    """Take the arcsine in radians: NaN outside [-1, 1].

    It works on each element of a floating-point tensor. Cast integers first. """
def asinh(x: Any, name: str | None = None) -> Any:
    """Invert `sinh`.

    It works on each element of a floating-point tensor. Cast integers first. """
def atan(x: Any, name: str | None = None) -> Any:
    """Take the arctangent in radians.

    It works on each element of a floating-point tensor. Cast integers first. """
def atanh(x: Any, name: str | None = None) -> Any:
    """Invert `tanh`: infinite at -1 and 1, and NaN beyond them.

    It works on each element of a floating-point tensor. Cast integers first. """
def bessel_i0e(x: Any, name: str | None = None) -> Any:
    """Compute the modified Bessel function of order 0, times `exp(-abs(x))`.

    It works on each element of a floating-point tensor. Cast integers first. """
def bessel_i1e(x: Any, name: str | None = None) -> Any:
    """Compute the modified Bessel function of order 1, times `exp(-abs(x))`.

    It works on each element of a floating-point tensor. Cast integers first. """
def bitwise_and(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Keep the bits that are set in both integers.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def bitwise_or(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Keep the bits that are set in either integer.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def bitwise_xor(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Keep the bits that are set in just one of the integers.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def ceil(x: Any, name: str | None = None) -> Any:
    """Round up, keeping the dtype. It has no gradient.

    It works on each element of a floating-point tensor. Cast integers first. """
def cos(x: Any, name: str | None = None) -> Any:
    """Take the cosine of an angle in radians.

    It works on each element of a floating-point tensor. Cast integers first. """
def cosh(x: Any, name: str | None = None) -> Any:
    """Take the hyperbolic cosine.

    It works on each element of a floating-point tensor. Cast integers first. """
def digamma(x: Any, name: str | None = None) -> Any:
    """Compute the derivative of `lgamma`.

    It works on each element of a floating-point tensor. Cast integers first. """
def equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where `x` equals `y`. Python's `==` only asks if two tensors are one object.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def erf(x: Any, name: str | None = None) -> Any:
    """Compute the error function, from -1 to 1.

    It works on each element, and keeps the dtype. A SparseTensor stays sparse. """
def erfc(x: Any, name: str | None = None) -> Any:
    """Compute `1 - erf(x)`, precisely even for large `x`.

    It works on each element of a floating-point tensor. Cast integers first. """
def erfinv(x: Any, name: str | None = None) -> Any:
    """Invert `erf`.

    It works on each element of a floating-point tensor. Cast integers first. """
def exp(x: Any, name: str | None = None) -> Any:
    """Compute `e ** x`. In float32 it overflows to infinity above 88.7.

    It works on each element of a floating-point tensor. Cast integers first. """
def expm1(x: Any, name: str | None = None) -> Any:
    """Compute `exp(x) - 1`, precisely even near zero.

    It works on each element of a floating-point tensor. Cast integers first. """
def floor(x: Any, name: str | None = None) -> Any:
    """Round down, keeping the dtype. It has no gradient.

    It works on each element of a floating-point tensor. Cast integers first. """
def floor_div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Divide, rounding down, as `x // y` does.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def floormod(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Take the remainder with the sign of `y`, as `x % y` does.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def greater(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where `x > y`, as booleans.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def greater_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where `x >= y`, as booleans.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def invert(x: Any, name: str | None = None) -> Any:
    """Flip every bit of each integer. """
def is_finite(x: Any, name: str | None = None) -> Any:
    """Tell where `x` is neither NaN nor infinite.

    It works on each element of a floating-point tensor. Cast integers first. """
def is_inf(x: Any, name: str | None = None) -> Any:
    """Tell where `x` is infinite, of either sign.

    It works on each element of a floating-point tensor. Cast integers first. """
def is_nan(x: Any, name: str | None = None) -> Any:
    """Tell where `x` is NaN.

    It works on each element of a floating-point tensor. Cast integers first. """
def left_shift(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Shift the bits of `x` left by `y`.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def less(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where `x < y`, as booleans.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def less_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where `x <= y`, as booleans.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def lgamma(x: Any, name: str | None = None) -> Any:
    """Compute `log(abs(gamma(x)))`.

    It works on each element of a floating-point tensor. Cast integers first. """
def log(x: Any, name: str | None = None) -> Any:
    """Take the natural logarithm: -inf at zero, and NaN below it.

    It works on each element of a floating-point tensor. Cast integers first. """
def log1p(x: Any, name: str | None = None) -> Any:
    """Compute `log(1 + x)`, precisely even near zero.

    It works on each element of a floating-point tensor. Cast integers first. """
def logical_and(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where both booleans hold, as `x & y` does. Both are always computed.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def logical_not(x: Any, name: str | None = None) -> Any:
    """Negate each element of a boolean tensor, as `~x` does. """
def logical_or(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where either boolean holds, as `x | y` does. Both are always computed.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def maximum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Take the larger of each pair. In a tie, the gradient goes to `x`.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def minimum(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Take the smaller of each pair. In a tie, the gradient goes to `x`.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def multiply(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x * y` for each element. For the product of matrices, use `matmul`.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def ndtri(x: Any, name: str | None = None) -> Any:
    """Give the quantile of the standard normal distribution.

    It works on each element of a floating-point tensor. Cast integers first. """
def negative(x: Any, name: str | None = None) -> Any:
    """Compute `-x`.

    It works on each element, and keeps the dtype. A SparseTensor stays sparse. """
def not_equal(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Tell where `x` differs from `y`. Python's `!=` does not compare elements.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def population_count(x: Any, name: str | None = None) -> Any:
    """Count the bits that are set in each integer, as uint8. """
def pow(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x ** y` for each element: NaN for a negative `x` and a fractional `y`.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def realdiv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x / y` for each element of floating-point tensors.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def reciprocal(x: Any, name: str | None = None) -> Any:
    """Compute `1 / x`.

    It works on each element of a floating-point tensor. Cast integers first. """
def right_shift(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Shift the bits of `x` right by `y`, keeping the sign.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def rint(x: Any, name: str | None = None) -> Any:
    """Round to the nearest whole number, and halves to the even one.

    It works on each element of a floating-point tensor. Cast integers first. """
def rsqrt(x: Any, name: str | None = None) -> Any:
    """Compute `1 / sqrt(x)`: infinite at zero, and NaN below it.

    It works on each element of a floating-point tensor. Cast integers first. """
def sigmoid(x: Any, name: str | None = None) -> Any:
    """Compute `1 / (1 + exp(-x))`. In float32 it is exactly 1 above about 17.

    It works on each element of a floating-point tensor. Cast integers first. """
def sign(x: Any, name: str | None = None) -> Any:
    """Give -1, 0 or 1, as `x` is negative, zero or positive. Its gradient is zero.

    It works on each element, and keeps the dtype. A SparseTensor stays sparse. """
def sin(x: Any, name: str | None = None) -> Any:
    """Take the sine of an angle in radians.

    It works on each element of a floating-point tensor. Cast integers first. """
def sinh(x: Any, name: str | None = None) -> Any:
    """Take the hyperbolic sine.

    It works on each element of a floating-point tensor. Cast integers first. """
def sqrt(x: Any, name: str | None = None) -> Any:
    """Take the square root: NaN below zero, and with an infinite gradient at zero.

    It works on each element, and keeps the dtype. A SparseTensor stays sparse. """
def square(x: Any, name: str | None = None) -> Any:
    """Compute `x * x`.

    It works on each element, and keeps the dtype. A SparseTensor stays sparse. """
def squared_difference(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `(x - y) ** 2` for each element.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def subtract(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x - y` for each element.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def tan(x: Any, name: str | None = None) -> Any:
    """Take the tangent of an angle in radians.

    It works on each element of a floating-point tensor. Cast integers first. """
def tanh(x: Any, name: str | None = None) -> Any:
    """Take the hyperbolic tangent, from -1 to 1. Its gradient vanishes for large inputs.

    It works on each element, and keeps the dtype. A SparseTensor stays sparse. """
def to_bfloat16(x: Any, name: str | None = 'ToBFloat16') -> Any:
    """Cast `x` to bfloat16. """
def to_complex128(x: Any, name: str | None = 'ToComplex128') -> Any:
    """Cast `x` to complex128. """
def to_complex64(x: Any, name: str | None = 'ToComplex64') -> Any:
    """Cast `x` to complex64. """
def to_double(x: Any, name: str | None = 'ToDouble') -> Any:
    """Cast `x` to float64. """
def to_float(x: Any, name: str | None = 'ToFloat') -> Any:
    """Cast `x` to float32. """
def to_int32(x: Any, name: str | None = 'ToInt32') -> Any:
    """Cast `x` to int32, dropping any fraction. No gradient flows through it. """
def to_int64(x: Any, name: str | None = 'ToInt64') -> Any:
    """Cast `x` to int64, dropping any fraction. No gradient flows through it. """
def truncatediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Divide integers, rounding towards zero.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def truncatemod(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Take the remainder with the sign of `x`, as C does.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def xdivy(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x / y`, or zero where `x` is zero.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def xlog1py(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x * log1p(y)`, or zero where `x` is zero.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
def xlogy(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Compute `x * log(y)`, or zero where `x` is zero.

    The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n]. """
