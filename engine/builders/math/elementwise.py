"""Element-wise arithmetic, comparisons and casts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Protocol

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope, renamed
from engine.builders.basic.values import group
from engine.builders.describing import describe
from engine.core import dtypes, shapes
from engine.core.composite import Composite
from engine.core.dtypes import DType, as_dtype
from engine.core.faults import DTypeMismatch
from engine.core.graph import get_default_graph
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.tensor_shape import TensorShape


class Unary(Protocol):
    def __call__(self, x: Operand, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: Operand, y: Operand, name: str | None = None) -> Tensor: ...


def is_sparse(value: Any) -> bool:
    return isinstance(value, Composite) and type(value).__name__ == "SparseTensor"


def with_values(sparse: Any, values: Tensor) -> Any:
    """A SparseTensor or IndexedSlices like this one, with other values."""
    return type(sparse)(values=values, indices=sparse.indices, dense_shape=sparse.dense_shape)


def _unary(op_type: str, keeps_zero: bool = False) -> Unary:
    """A builder. One for a function that keeps zero at zero takes a SparseTensor too."""

    def build(x: Operand, name: str | None = None) -> Any:
        if keeps_zero and is_sparse(x):
            return with_values(x, apply(op_type, x.values, name=name))
        return apply(op_type, x, name=name)

    return build


def _binary(op_type: str) -> Binary:
    def build(x: Operand, y: Operand, name: str | None = None) -> Tensor:
        return apply(op_type, x, y, name=name)

    return build


negative = _unary("Neg", keeps_zero=True)
sign = _unary("Sign", keeps_zero=True)
square = _unary("Square", keeps_zero=True)
sqrt = _unary("Sqrt", keeps_zero=True)
tanh = _unary("Tanh", keeps_zero=True)
erf = _unary("Erf", keeps_zero=True)
reciprocal = _unary("Reciprocal")
rsqrt = _unary("Rsqrt")
exp = _unary("Exp")
expm1 = _unary("Expm1")
log = _unary("Log")
log1p = _unary("Log1p")
sigmoid = _unary("Sigmoid")
sin = _unary("Sin")
cos = _unary("Cos")
tan = _unary("Tan")
asin = _unary("Asin")
acos = _unary("Acos")
atan = _unary("Atan")
sinh = _unary("Sinh")
cosh = _unary("Cosh")
asinh = _unary("Asinh")
acosh = _unary("Acosh")
atanh = _unary("Atanh")
floor = _unary("Floor")
ceil = _unary("Ceil")
rint = _unary("Rint")
is_nan = _unary("IsNan")
is_inf = _unary("IsInf")
is_finite = _unary("IsFinite")
logical_not = _unary("LogicalNot")
invert = _unary("Invert")
population_count = _unary("PopulationCount")
erfc = _unary("Erfc")
erfinv = _unary("Erfinv")
ndtri = _unary("Ndtri")
lgamma = _unary("Lgamma")
digamma = _unary("Digamma")
bessel_i0e = _unary("BesselI0e")
bessel_i1e = _unary("BesselI1e")

add = _binary("Add")
subtract = _binary("Sub")
multiply = _binary("Mul")
realdiv = _binary("RealDiv")
truncatediv = _binary("TruncateDiv")
floor_div = _binary("FloorDiv")
floormod = _binary("FloorMod")
truncatemod = _binary("TruncateMod")
pow = _binary("Pow")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
squared_difference = _binary("SquaredDifference")
xdivy = _binary("Xdivy")
xlogy = _binary("Xlogy")
xlog1py = _binary("Xlog1py")
equal = _binary("Equal")
not_equal = _binary("NotEqual")
less = _binary("Less")
less_equal = _binary("LessEqual")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual")
logical_and = _binary("LogicalAnd")
logical_or = _binary("LogicalOr")
bitwise_and = _binary("BitwiseAnd")
bitwise_or = _binary("BitwiseOr")
bitwise_xor = _binary("BitwiseXor")
left_shift = _binary("LeftShift")
right_shift = _binary("RightShift")

describe(
    globals(),
    "It works on each element, and keeps the dtype. A SparseTensor stays sparse.",
    negative="Compute `-x`.",
    sign="Give -1, 0 or 1, as `x` is negative, zero or positive. Its gradient is zero.",
    square="Compute `x * x`.",
    sqrt="Take the square root: NaN below zero, and with an infinite gradient at zero.",
    tanh="Take the hyperbolic tangent, from -1 to 1. Its gradient vanishes for large inputs.",
    erf="Compute the error function, from -1 to 1.",
)
describe(
    globals(),
    "It works on each element of a floating-point tensor. Cast integers first.",
    reciprocal="Compute `1 / x`.",
    rsqrt="Compute `1 / sqrt(x)`: infinite at zero, and NaN below it.",
    exp="Compute `e ** x`. In float32 it overflows to infinity above 88.7.",
    expm1="Compute `exp(x) - 1`, precisely even near zero.",
    log="Take the natural logarithm: -inf at zero, and NaN below it.",
    log1p="Compute `log(1 + x)`, precisely even near zero.",
    sigmoid="Compute `1 / (1 + exp(-x))`. In float32 it is exactly 1 above about 17.",
    sin="Take the sine of an angle in radians.",
    cos="Take the cosine of an angle in radians.",
    tan="Take the tangent of an angle in radians.",
    asin="Take the arcsine in radians: NaN outside [-1, 1].",
    acos="Take the arccosine in radians: NaN outside [-1, 1].",
    atan="Take the arctangent in radians.",
    sinh="Take the hyperbolic sine.",
    cosh="Take the hyperbolic cosine.",
    asinh="Invert `sinh`.",
    acosh="Invert `cosh`: NaN below 1.",
    atanh="Invert `tanh`: infinite at -1 and 1, and NaN beyond them.",
    floor="Round down, keeping the dtype. It has no gradient.",
    ceil="Round up, keeping the dtype. It has no gradient.",
    rint="Round to the nearest whole number, and halves to the even one.",
    is_nan="Tell where `x` is NaN.",
    is_inf="Tell where `x` is infinite, of either sign.",
    is_finite="Tell where `x` is neither NaN nor infinite.",
    erfc="Compute `1 - erf(x)`, precisely even for large `x`.",
    erfinv="Invert `erf`.",
    ndtri="Give the quantile of the standard normal distribution.",
    lgamma="Compute `log(abs(gamma(x)))`.",
    digamma="Compute the derivative of `lgamma`.",
    bessel_i0e="Compute the modified Bessel function of order 0, times `exp(-abs(x))`.",
    bessel_i1e="Compute the modified Bessel function of order 1, times `exp(-abs(x))`.",
)
describe(
    globals(),
    logical_not="Negate each element of a boolean tensor, as `~x` does.",
    invert="Flip every bit of each integer.",
    population_count="Count the bits that are set in each integer, as uint8.",
)
describe(
    globals(),
    "The dtypes must match. Shapes broadcast, so [n] with [n, 1] gives [n, n].",
    add="Compute `x + y` for each element. Strings are joined.",
    subtract="Compute `x - y` for each element.",
    multiply="Compute `x * y` for each element. For the product of matrices, use `matmul`.",
    realdiv="Compute `x / y` for each element of floating-point tensors.",
    truncatediv="Divide integers, rounding towards zero.",
    floor_div="Divide, rounding down, as `x // y` does.",
    floormod="Take the remainder with the sign of `y`, as `x % y` does.",
    truncatemod="Take the remainder with the sign of `x`, as C does.",
    pow="Compute `x ** y` for each element: NaN for a negative `x` and a fractional `y`.",
    maximum="Take the larger of each pair. In a tie, the gradient goes to `x`.",
    minimum="Take the smaller of each pair. In a tie, the gradient goes to `x`.",
    squared_difference="Compute `(x - y) ** 2` for each element.",
    xdivy="Compute `x / y`, or zero where `x` is zero.",
    xlogy="Compute `x * log(y)`, or zero where `x` is zero.",
    xlog1py="Compute `x * log1p(y)`, or zero where `x` is zero.",
    equal="Tell where `x` equals `y`. Python's `==` only asks if two tensors are one object.",
    not_equal="Tell where `x` differs from `y`. Python's `!=` does not compare elements.",
    less="Tell where `x < y`, as booleans.",
    less_equal="Tell where `x <= y`, as booleans.",
    greater="Tell where `x > y`, as booleans.",
    greater_equal="Tell where `x >= y`, as booleans.",
    logical_and="Tell where both booleans hold, as `x & y` does. Both are always computed.",
    logical_or="Tell where either boolean holds, as `x | y` does. Both are always computed.",
    bitwise_and="Keep the bits that are set in both integers.",
    bitwise_or="Keep the bits that are set in either integer.",
    bitwise_xor="Keep the bits that are set in just one of the integers.",
    left_shift="Shift the bits of `x` left by `y`.",
    right_shift="Shift the bits of `x` right by `y`, keeping the sign.",
)


def abs(x: Operand, name: str | None = None) -> Any:
    """Take the absolute value of each element. For complex numbers, it is the real magnitude."""
    if is_sparse(x):
        return with_values(x, abs(x.values, name))
    with name_scope(name, "Abs", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        if x.dtype.is_complex:
            return apply("ComplexAbs", x, name=scope, Tout=x.dtype.real_dtype)
        return apply("Abs", x, name=scope)


def round(x: Operand, name: str | None = None) -> Tensor:
    """The nearest whole number. Halves go to the even one."""
    tensor = convert_to_tensor(x, name="x")
    return tensor if tensor.dtype.is_integer else apply("Round", tensor, name=name)


def log_sigmoid(x: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return negative(apply("Softplus", -convert_to_tensor(x, name="x")), scope)


def atan2(y: Operand, x: Operand, name: str | None = None) -> Tensor:
    return apply("Atan2", y, x, name=name)


def nextafter(x1: Operand, x2: Operand, name: str | None = None) -> Tensor:
    return apply("NextAfter", x1, x2, name=name)


def logical_xor(x: Operand, y: Operand, name: str | None = "LogicalXor") -> Tensor:
    return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), name)


def check_numerics(tensor: Operand, message: str, name: str | None = None) -> Tensor:
    return apply("CheckNumerics", tensor, name=name, message=message)


def verify_tensor_all_finite(
    t: Operand = None,
    msg: str | None = None,
    name: str | None = None,
    x: Operand = None,
    message: str | None = None,
) -> Tensor:
    checked, text = renamed("x", x, "t", t), renamed("message", message, "msg", msg)
    return check_numerics(checked, text or "", name or "VerifyFinite")


def add_check_numerics_ops() -> Operation:
    """An op that checks every floating-point tensor so far, and stops at the earliest bad one."""
    graph = get_default_graph()
    checks: list[Tensor] = []
    for op in graph.get_operations():
        for tensor in op.outputs:
            if not tensor.dtype.is_floating or tensor.dtype.is_ref:
                continue
            if op.flow is not None:
                raise ValueError(
                    "`tf.add_check_numerics_ops() is not compatible with TensorFlow control flow "
                    "operations such as `tf.cond()` or `tf.while_loop()`."
                )
            with graph.control_dependencies(checks[-1:]):
                checks.append(check_numerics(tensor, tensor.name))
    return group(*checks[-1:])


# Division


def operands(op_type: str, scope: str, x: Operand, y: Operand) -> tuple[Tensor, Tensor]:
    """Both as tensors. A Python or NumPy value takes the dtype of the tensor beside it."""
    if isinstance(y, TensorLike) and not isinstance(x, TensorLike):
        second = y.as_tensor()
        return _beside(second, x, "x", op_type, scope), second
    first = convert_to_tensor(x, name="x")
    return first, _beside(first, y, "y", op_type, scope)


def _beside(tensor: Tensor, value: Operand, label: str, op_type: str, scope: str) -> Tensor:
    if isinstance(value, TensorLike):
        return value.as_tensor()
    dtype = tensor.dtype.base_dtype
    try:
        return convert_to_tensor(value, dtype, label)
    except TypeError as error:
        if hasattr(error, "fault"):
            raise
        raise DTypeMismatch(op_type, scope[:-1], (tensor, value), dtype).attach(error) from None


def _dividing(x: Operand, y: Operand, scope: str) -> tuple[Tensor, Tensor]:
    top, bottom = operands("RealDiv", scope, x, y)
    dtype, other = top.dtype.base_dtype, bottom.dtype.base_dtype
    if other is not dtype:
        error = TypeError(f"x and y must have the same dtype, got {dtype!r} != {other!r}")
        raise DTypeMismatch("RealDiv", scope[:-1], (top, bottom), dtype).attach(error)
    return top, bottom


def truediv(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Division as Python 3 does it: integers become floats first."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = _dividing(x, y, scope)
        if x.dtype.is_integer:
            wide = dtypes.float64 if x.dtype.size > 2 else dtypes.float32
            x, y = cast(x, wide), cast(y, wide)
        return realdiv(x, y, scope)


def div(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """Division as Python 2 did it: integers round down."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = _dividing(x, y, scope)
        return floor_div(x, y, scope) if x.dtype.is_integer else realdiv(x, y, scope)


def floordiv(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    return floor_div(x, y, name or "floordiv")


def div_no_nan(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x / y`, or zero where `y` is zero."""
    with name_scope(name, "div_no_nan", [x, y]) as scope:
        return apply("DivNoNan", *_dividing(x, y, scope), name=scope)


def reciprocal_no_nan(x: Operand, name: str | None = None) -> Tensor:
    return div_no_nan(1, convert_to_tensor(x, name="x"), name or "reciprocal_no_nan")


def multiply_no_nan(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x * y`, or zero where `y` is zero, even if `x` is not finite."""
    return apply("MulNoNan", x, y, name=name or "multiply_no_nan")


# Casts


def cast(x: Operand, dtype: Any, name: str | None = None) -> Any:
    """Convert `x` to `dtype`. Floats become integers by dropping the fraction, and integers wrap.

    No gradient flows through an integer or boolean tensor.
    """
    wanted = as_dtype(dtype).base_dtype
    if isinstance(x, TensorLike) and getattr(x, "dtype", None) is wanted:
        return x
    with name_scope(name, "Cast", [x]) as scope:
        if isinstance(x, Composite):
            return with_values(x, cast(x.values, wanted, scope))  # type: ignore[attr-defined]
        x = convert_to_tensor(x, name="x")
        return x if x.dtype.base_dtype is wanted else apply("Cast", x, name=scope, DstT=wanted)


def _caster(dtype: DType, default_name: str) -> Unary:
    def build(x: Operand, name: str | None = default_name) -> Any:
        return cast(x, dtype, name)

    return build


to_float = _caster(dtypes.float32, "ToFloat")
to_double = _caster(dtypes.float64, "ToDouble")
to_int32 = _caster(dtypes.int32, "ToInt32")
to_int64 = _caster(dtypes.int64, "ToInt64")
to_bfloat16 = _caster(dtypes.bfloat16, "ToBFloat16")
to_complex64 = _caster(dtypes.complex64, "ToComplex64")
to_complex128 = _caster(dtypes.complex128, "ToComplex128")

describe(
    globals(),
    to_float="Cast `x` to float32.",
    to_double="Cast `x` to float64.",
    to_int32="Cast `x` to int32, dropping any fraction. No gradient flows through it.",
    to_int64="Cast `x` to int64, dropping any fraction. No gradient flows through it.",
    to_bfloat16="Cast `x` to bfloat16.",
    to_complex64="Cast `x` to complex64.",
    to_complex128="Cast `x` to complex128.",
)


def at_least_single(x: Tensor) -> Tensor:
    """Half precision as float32, for sums that would overflow or lose their small terms."""
    is_half = x.dtype.base_dtype in (dtypes.float16, dtypes.bfloat16)
    return cast(x, dtypes.float32) if is_half else x


def saturate_cast(value: Operand, dtype: Any, name: str | None = None) -> Any:
    """A cast that first clamps the value to what `dtype` can hold."""
    with name_scope(name, "saturate_cast", [value]) as scope:
        value, target = convert_to_tensor(value, name="value"), as_dtype(dtype).base_dtype
        if float(value.dtype.min) < float(target.min):
            value = maximum(value, convert_to_tensor(target.min, value.dtype, "min"))
        if float(value.dtype.max) > float(target.max):
            value = minimum(value, convert_to_tensor(target.max, value.dtype, "max"))
        return cast(value, target, scope)


# Complex numbers


def complex(real: Operand, imag: Operand, name: str | None = None) -> Tensor:
    real, imag = convert_to_tensor(real, name="real"), convert_to_tensor(imag, name="imag")
    is_double = real.dtype.base_dtype is dtypes.float64
    result = dtypes.complex128 if is_double else dtypes.complex64
    return apply("Complex", real, imag, name=name, Tout=result)


def _part(op_type: str, x: Operand, name: str | None, of_real: Callable[[Tensor], Any]) -> Any:
    with name_scope(name, op_type, [x]) as scope:
        x = convert_to_tensor(x, name="input")
        if x.dtype.is_complex:
            return apply(op_type, x, name=scope, Tout=x.dtype.real_dtype)
        return of_real(x)


def real(input: Operand, name: str | None = None) -> Any:
    return _part("Real", input, name, lambda x: x)


def imag(input: Operand, name: str | None = None) -> Any:
    return _part("Imag", input, name, lambda x: apply("ZerosLike", x))


def angle(input: Operand, name: str | None = None) -> Any:
    return _part("Angle", input, name, lambda x: atan2(apply("ZerosLike", x), x))


def conj(x: Operand, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(x, name="x")
    return apply("Conj", tensor, name=name) if tensor.dtype.is_complex else tensor


# Sums and products


def _terms(inputs: Iterable[Operand]) -> list[Tensor]:
    if not isinstance(inputs, (list, tuple)) or not inputs:
        raise ValueError(
            "inputs must be a list of at least one Tensor/IndexedSlices with the same dtype "
            "and shape"
        )
    return [convert_to_tensor(item) for item in inputs]


def add_n(inputs: Iterable[Operand], name: str | None = None) -> Tensor:
    """Add up a list of tensors of one dtype and one shape. Unlike `+`, it does not broadcast."""
    terms = _terms(inputs)
    if len(terms) == 1:
        return apply("Identity", terms[0], name=name) if name else terms[0]
    return apply("AddN", terms, name=name)


def accumulate_n(
    inputs: Iterable[Operand], shape: Any = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    terms = _terms(inputs)
    if tensor_dtype is not None and terms[0].dtype.base_dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but input is of type {terms[0].dtype}")
    sizes = TensorShape(shape).sizes
    for term in terms:
        sizes = shapes.merge(sizes, term.sizes)
    if len(terms) == 1:
        return add_n(terms, name)
    return apply("AccumulateNV2", terms, name=name, shape=TensorShape(sizes))


def scalar_mul(scalar: Operand, x: Operand, name: str | None = None) -> Any:
    scalar = convert_to_tensor(scalar, x.dtype.base_dtype, "scalar")
    if scalar.sizes != ():
        raise ValueError(f"Only scalar multiply works, got shape {scalar.shape}")
    if isinstance(x, Composite):
        return with_values(x, multiply(scalar, x.values, name))  # type: ignore[attr-defined]
    return multiply(scalar, x, name)
