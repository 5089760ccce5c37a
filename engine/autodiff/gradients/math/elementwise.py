"""Gradients of the element-wise ops."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from engine.autodiff.broadcasting import sum_to_shape_of, unbroadcast
from engine.autodiff.registry import Gradients, gradient, gradient_not_supported, no_gradient
from engine.builders.arrays.shapes import zeros_like
from engine.builders.base import Operand, apply, constant
from engine.builders.math import elementwise as math
from engine.builders.math import special
from engine.builders.math.elementwise import cast, conj, exp, log, reciprocal, rsqrt, square
from engine.core.operation import Operation, Tensor

_ROOT_PI = float(np.sqrt(np.pi))

no_gradient(
    """Less LessEqual Greater GreaterEqual Equal NotEqual ApproximateEqual LogicalAnd LogicalOr
    LogicalNot IsNan IsInf IsFinite Floor Ceil Rint Round FloorDiv TruncateDiv BitwiseAnd
    BitwiseOr BitwiseXor Invert LeftShift RightShift PopulationCount"""
)
gradient_not_supported("Mod TruncateMod")


def _select(condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    return apply("SelectV2", condition, if_true, if_false)


def _number(value: float, like: Tensor) -> Tensor:
    return constant(value, like.dtype)


# One operand


def _slope(op_types: str, derivative: Callable[[Tensor, Tensor], Tensor]) -> None:
    """Declare a gradient by the derivative, as a function of the input and the output."""

    @gradient(op_types)
    def chain_rule(op: Operation, grad: Tensor) -> Gradients:
        return grad * conj(derivative(op.inputs[0], op.outputs[0]))


def _bessel_i1e_slope(x: Tensor, y: Tensor) -> Tensor:
    away_from_zero = math.abs(x) > float(np.finfo(x.dtype.numpy).eps)
    safe = _select(away_from_zero, x, _number(1, x))
    slope = math.bessel_i0e(safe) - y * (math.sign(safe) + reciprocal(safe))
    return _select(away_from_zero, slope, _number(0.5, x))


_slope("Abs", lambda x, y: math.sign(x))
_slope("Square", lambda x, y: x * 2)
_slope("Exp", lambda x, y: y)
_slope("Expm1", lambda x, y: exp(x))
_slope("Log", lambda x, y: reciprocal(x))
_slope("Log1p", lambda x, y: reciprocal(1 + x))
_slope("Sin", lambda x, y: math.cos(x))
_slope("Cos", lambda x, y: -math.sin(x))
_slope("Tan", lambda x, y: square(reciprocal(math.cos(x))))
_slope("Asin", lambda x, y: rsqrt(1 - square(x)))
_slope("Acos", lambda x, y: -rsqrt(1 - square(x)))
_slope("Atan", lambda x, y: reciprocal(1 + square(x)))
_slope("Sinh", lambda x, y: math.cosh(x))
_slope("Cosh", lambda x, y: math.sinh(x))
_slope("Asinh", lambda x, y: reciprocal(math.cosh(y)))
_slope("Acosh", lambda x, y: reciprocal(math.sinh(y)))
_slope("Atanh", lambda x, y: reciprocal(1 - square(x)))
_slope("Erf", lambda x, y: exp(-square(x)) * (2 / _ROOT_PI))
_slope("Erfc", lambda x, y: exp(-square(x)) * (-2 / _ROOT_PI))
_slope("Erfinv", lambda x, y: exp(square(y)) * (_ROOT_PI / 2))
_slope("Ndtri", lambda x, y: exp(square(y) / 2) * (_ROOT_PI * 2**0.5))
_slope("Lgamma", lambda x, y: math.digamma(x))
_slope("Digamma", lambda x, y: special.polygamma(_number(1, x), x))
_slope("BesselI0e", lambda x, y: math.bessel_i1e(x) - math.sign(x) * y)
_slope("BesselI1e", _bessel_i1e_slope)


@gradient("Neg")
def _neg(op: Operation, grad: Tensor) -> Gradients:
    return math.negative(grad)


@gradient("Sign")
def _sign(op: Operation, grad: Tensor) -> Gradients:
    return zeros_like(op.inputs[0])


@gradient("Sigmoid Tanh")
def _squashing(op: Operation, grad: Tensor) -> Gradients:
    return apply(f"{op.type}Grad", conj(op.outputs[0]), grad)


@gradient("Sqrt Rsqrt Reciprocal Inv")
def _by_conjugating_op(op: Operation, grad: Tensor) -> Gradients:
    return apply(f"{op.type}Grad", op.outputs[0], grad)


def _second_order(
    op_types: str, curvature: Callable[[Tensor], Tensor], conjugates: bool = True
) -> None:
    """For an op that gives `dy * f(y)`: `curvature` is the derivative of `f`."""

    @gradient(op_types)
    def both(op: Operation, grad: Tensor) -> Gradients:
        y, dy = op.inputs
        to_y = grad * conj(dy * curvature(conj(y) if conjugates else y))
        return conj(to_y) if conjugates else to_y, apply(op.type, conj(y), grad)


_second_order("SigmoidGrad", lambda y: 1 - 2 * y, conjugates=False)
_second_order("TanhGrad", lambda y: -2 * y, conjugates=False)
_second_order("SqrtGrad", lambda y: -0.5 / square(y))
_second_order("RsqrtGrad", lambda y: -1.5 * square(y))
_second_order("ReciprocalGrad InvGrad", lambda y: -2 * y)


@gradient("Cast")
def _cast(op: Operation, grad: Tensor) -> Gradients:
    ends = op.inputs[0].dtype, op.outputs[0].dtype
    return cast(grad, ends[0]) if all(t.is_floating or t.is_complex for t in ends) else None


@gradient("CheckNumerics CheckNumericsV2")
def _check_numerics(op: Operation, grad: Tensor) -> Gradients:
    found = "Not a number (NaN) or infinity (Inf) values detected in gradient."
    return math.check_numerics(grad, f"{found} {op.attrs['message']}")


# Two operands


@gradient("Add AddV2")
def _add(op: Operation, grad: Tensor) -> Gradients:
    return unbroadcast(op, grad, grad)


@gradient("Sub")
def _sub(op: Operation, grad: Tensor) -> Gradients:
    to_x, to_y = unbroadcast(op, grad, grad)
    return to_x, math.negative(to_y)


@gradient("Mul")
def _mul(op: Operation, grad: Tensor) -> Gradients:
    x, y = map(conj, op.inputs)
    return unbroadcast(op, math.multiply(grad, y), math.multiply(x, grad))


@gradient("MulNoNan")
def _mul_no_nan(op: Operation, grad: Tensor) -> Gradients:
    x, y = map(conj, op.inputs)
    return unbroadcast(op, math.multiply_no_nan(grad, y), math.multiply_no_nan(x, grad))


@gradient("Div RealDiv DivNoNan")
def _div(op: Operation, grad: Tensor) -> Gradients:
    x, y = map(conj, op.inputs)
    to_y = math.multiply(grad, apply(op.type, apply(op.type, -x, y), y))
    return unbroadcast(op, apply(op.type, grad, y), to_y)


@gradient("FloorMod")
def _floor_mod(op: Operation, grad: Tensor) -> Gradients:
    return unbroadcast(op, grad, -math.floor_div(op.inputs[0], op.inputs[1]) * grad)


@gradient("Pow")
def _pow(op: Operation, grad: Tensor) -> Gradients:
    x, y = map(conj, op.inputs)
    # Where the base has no logarithm, TensorFlow gives the exponent a gradient of zero.
    has_log = math.not_equal(x, 0) if x.dtype.is_complex else x > 0
    to_x = y * math.pow(x, y - 1) * grad
    if x.dtype.is_integer:
        return sum_to_shape_of(to_x, *op.inputs), None
    log_x = log(_select(has_log, x, _number(1, x)))
    return unbroadcast(op, to_x, conj(op.outputs[0]) * log_x * grad)


@gradient("Maximum Minimum")
def _extreme(op: Operation, grad: Tensor) -> Gradients:
    x, y = op.inputs
    to_x, zero = x >= y if op.type == "Maximum" else x <= y, _number(0, x)  # Ties go to x.
    return unbroadcast(op, _select(to_x, grad, zero), _select(to_x, zero, grad))


@gradient("SquaredDifference")
def _squared_difference(op: Operation, grad: Tensor) -> Gradients:
    x, y = op.inputs
    return _sub(op, (x - y) * 2 * grad)


@gradient("Atan2")
def _atan2(op: Operation, grad: Tensor) -> Gradients:
    y, x = op.inputs
    scaled = grad / (square(x) + square(y))
    return unbroadcast(op, x * scaled, -y * scaled)


@gradient("Xdivy Xlogy Xlog1py")
def _zero_keeping(op: Operation, grad: Tensor) -> Gradients:
    x, y = map(conj, op.inputs)
    by_x = apply(op.type, cast(math.not_equal(x, 0), x.dtype), y)
    divisor = -square(y) if op.type == "Xdivy" else y if op.type == "Xlogy" else y + 1
    return unbroadcast(op, by_x * grad, math.xdivy(x, divisor) * grad)


@gradient("NextAfter")
def _next_after(op: Operation, grad: Tensor) -> Gradients:
    return unbroadcast(op, grad, zeros_like(grad))


@gradient("Igamma Igammac")
def _igamma(op: Operation, grad: Tensor) -> Gradients:
    a, x = op.inputs
    signed = grad if op.type == "Igamma" else -grad
    density = exp(math.xlogy(a - 1, x) - x - math.lgamma(a))
    return unbroadcast(op, apply("IgammaGradA", a, x) * signed, density * signed)


@gradient("Zeta")
def _zeta(op: Operation, grad: Tensor) -> Gradients:
    x, q = op.inputs
    return None, sum_to_shape_of(-x * special.zeta(x + 1, q) * grad, q, x)


@gradient("Polygamma")
def _polygamma(op: Operation, grad: Tensor) -> Gradients:
    n, x = op.inputs
    return None, sum_to_shape_of(special.polygamma(n + 1, x) * grad, x, n)


@gradient("Betainc")
def _betainc(op: Operation, grad: Tensor) -> Gradients:
    a, b, x = op.inputs
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    density = exp(math.xlog1py(b - 1, -x) + math.xlogy(a - 1, x) - log_beta)
    return None, None, sum_to_shape_of(density * grad, x, op.outputs[0])


gradient_not_supported("IgammaGradA")


# Complex numbers


@gradient("Real")
def _real(op: Operation, grad: Tensor) -> Gradients:
    return math.complex(grad, _number(0, grad))


@gradient("Imag")
def _imag(op: Operation, grad: Tensor) -> Gradients:
    return math.complex(_number(0, grad), grad)


@gradient("Angle")
def _angle(op: Operation, grad: Tensor) -> Gradients:
    return math.complex(_number(0, grad), grad) / conj(op.inputs[0])


@gradient("ComplexAbs")
def _complex_abs(op: Operation, grad: Tensor) -> Gradients:
    return math.complex(math.div_no_nan(grad, op.outputs[0]), _number(0, grad)) * op.inputs[0]


@gradient("Conj")
def _conj(op: Operation, grad: Tensor) -> Gradients:
    return conj(grad)


@gradient("Complex")
def _complex(op: Operation, grad: Tensor) -> Gradients:
    return unbroadcast(op, math.real(grad), math.imag(grad))


# Choosing and summing


@gradient("Select")
def _select_rows(op: Operation, grad: Tensor) -> Gradients:
    condition, zeros = op.inputs[0], zeros_like(grad)
    return None, apply("Select", condition, grad, zeros), apply("Select", condition, zeros, grad)


@gradient("SelectV2")
def _select_v2(op: Operation, grad: Tensor) -> Gradients:
    condition, if_true, if_false = op.inputs
    zero, result = _number(0, if_true), op.outputs[0]
    return (
        None,
        sum_to_shape_of(_select(condition, grad, zero), if_true, result),
        sum_to_shape_of(_select(condition, zero, grad), if_false, result),
    )


@gradient("ClipByValue")
def _clip_by_value(op: Operation, grad: Tensor) -> Gradients:
    x, low, high = op.inputs
    below, above, zero = x < low, x > high, _number(0, x)
    return (
        _select(below | above, zero, grad),
        sum_to_shape_of(_select(below, grad, zero), low, x),
        sum_to_shape_of(_select(above, grad, zero), high, x),
    )


@gradient("AddN AccumulateNV2")
def _add_n(op: Operation, grad: Tensor) -> Gradients:
    return [grad] * len(op.inputs)
