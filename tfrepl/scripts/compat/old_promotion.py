"""The types of NumPy 1.18's results, got by converting operands before today's NumPy sees them.

Beside an array, a scalar counted by its value, so a float64 did not widen float32 and 300 widened
uint8. Between scalars, a Python number counted as 64 bits, so a sum of pixels did not wrap.

Nothing here applies an operator to a tensor, or calls the user's code. It returns what to call or
what to call it on, and the user's own frame makes the call.
"""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from types import BuiltinMethodType
from typing import Any

import numpy as np
from numpy import generic, ndarray

# Between these, NumPy has no say.
PLAIN = frozenset({int, float, bool, complex, str, bytes, list, tuple, set, dict, type(None)})
_PYTHON_NUMBERS = {kind: np.result_type(kind).type for kind in (bool, int, float, complex)}
_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 2}
_COMMONEST = frozenset({int, float, np.float64})
_NUMPY = (ndarray, generic)
_SCALARS = frozenset({*_PYTHON_NUMBERS, *(np.dtype(code).type for code in "?bBhHiIlLqQefd")})


def operands(left: Any, right: Any) -> Sequence[Any]:
    """The operands of an operator, such that it gives what it gave in NumPy 1."""
    first, second = type(left), type(right)
    if first in PLAIN and second in PLAIN:
        return left, right
    # The common cases come first.
    if first is ndarray and left.ndim:
        if second is ndarray and right.ndim:
            return left, right
        if _is_absorbed(right, left):
            return left, float(right) if second is np.float64 else right
    elif second is ndarray and right.ndim:
        if _is_absorbed(left, right):
            return float(left) if first is np.float64 else left, right
    elif first in _SCALARS and second in _SCALARS:
        return _typed(left), _typed(right)
    return promoted((left, right))


def _is_absorbed(number: Any, array: Any) -> bool:
    """Whether a scalar left the type of a float array alone, as a Python number still does."""
    is_small = type(number) in _COMMONEST and -3e4 < number < 6e4
    return is_small and array.dtype.char in "fd"


def promoted(values: Sequence[Any]) -> Sequence[Any]:
    """Values whose common type is today what it was then. Arrays stay the same objects."""
    arrays, scalars = [], []
    for value in values:
        if not _is_numeric(value):
            return values
        if _is_array(value):
            arrays.append(value.dtype)
        else:
            scalars.append(value)
    if not scalars or not arrays:
        return [_typed(value) for value in values]
    own = [np.result_type(_typed(scalar)) for scalar in scalars]
    if max(_RANKS[each.kind] for each in own) <= max(_RANKS[each.kind] for each in arrays):
        is_signed = any(each.kind == "i" for each in arrays) or any(
            kind.kind == "i" and scalar < 0 for kind, scalar in zip(own, scalars)
        )
        own = [_smallest(scalar, kind, is_signed) for scalar, kind in zip(scalars, own)]
    common = functools.reduce(np.promote_types, own, np.result_type(*arrays))
    if len(values) == 2 and common == np.result_type(*values):
        return values  # As they are, since `matrix ** 2` needs an integer.
    return [value if _is_array(value) else _converted(value, common) for value in values]


def _is_numeric(value: Any) -> bool:
    kind = type(value)  # `isinstance` would ask the object for its `__class__`.
    if kind is int:
        return bool(-(2**63) <= value < 2**64)
    return kind in _PYTHON_NUMBERS or (issubclass(kind, _NUMPY) and value.dtype.kind in _RANKS)


def _is_array(value: Any) -> bool:
    return isinstance(value, ndarray) and value.ndim > 0


def _typed(value: Any) -> Any:
    """A Python number as the NumPy scalar that it stood for."""
    kind = type(value)
    if kind is int and not -(2**63) <= value < 2**63:
        return np.uint64(value) if 0 < value < 2**64 else value
    return _PYTHON_NUMBERS[kind](value) if kind in _PYTHON_NUMBERS else value


def _smallest(scalar: Any, own: np.dtype[Any], is_signed: bool) -> np.dtype[Any]:
    if own.kind in "iu":
        number = int(scalar)
        smallest = np.min_scalar_type(number)
        fits_signed = is_signed and 0 <= number < 1 << (8 * smallest.itemsize - 1)
        return np.dtype(f"i{smallest.itemsize}") if fits_signed else smallest
    return np.min_scalar_type(scalar)


def _converted(scalar: Any, common: np.dtype[Any]) -> Any:
    if isinstance(scalar, ndarray):
        return scalar.astype(common, copy=False)
    return common.type(scalar)


# Functions


def _promoting(first: int, last: int) -> Callable[[list[Any]], None]:
    def convert(args: list[Any]) -> None:
        given = [index for index in range(len(args))[first:last] if args[index] is not None]
        values = [args[index] for index in given]
        if len(values) > 1:
            new = operands(*values) if len(values) == 2 else promoted(values)
            for index, value in zip(given, new):
                args[index] = value

    return convert


def _to_float(args: list[Any]) -> None:
    if args and _is_numeric(args[0]) and (given := np.asanyarray(args[0])).dtype.kind in "biu":
        args[0] = given.astype(np.promote_types(given.dtype, np.float16))


def _to_double(args: list[Any]) -> None:
    if args and _is_numeric(args[0]) and _is_array(args[0]):
        args[0] = args[0].astype(np.promote_types(args[0].dtype, np.float64), copy=False)


def _wrapping(args: list[Any]) -> None:
    if args and _is_numeric(args[0]):
        args[0] = _typed(args[0])  # `np.uint8(-1)` was 255.


_OF_TWO = """add subtract multiply divide true_divide floor_divide mod remainder fmod power maximum
    minimum fmax fmin hypot arctan2 logaddexp logaddexp2 copysign equal not_equal less less_equal
    greater greater_equal bitwise_and bitwise_or bitwise_xor left_shift right_shift"""
_TRANSFORMS = "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"
# What to do to the arguments of NumPy's function of each name.
_CONVERSIONS: dict[str, Callable[[list[Any]], None]] = {
    **dict.fromkeys(_OF_TWO.split(), _promoting(0, 2)),
    "clip": _promoting(0, 3),
    "where": _promoting(1, 3),
    **dict.fromkeys(("floor", "ceil", "trunc"), _to_float),
    **dict.fromkeys(("int8", "int16", "int32", "uint8", "uint16", "uint32", "uint64"), _wrapping),
    **dict.fromkeys(_TRANSFORMS.split(), _to_double),
}
FUNCTION_NAMES = frozenset({"sum", *_CONVERSIONS})


def prepared(name: str, function: Any, /, *args: Any, **options: Any) -> Callable[[], Any]:
    """A call of something that is spelled like one of `FUNCTION_NAMES`, ready to be made."""
    given = list(args)
    if function is builtins.sum:
        if given:
            given[0] = _terms(given[0], given[1] if given[1:] else options.get("start", 0))
    elif name == "clip" and _is_array(array := _owner_of_method(function)):
        _CONVERSIONS[name](with_array := [array, *given])
        given = with_array[1:]
    elif name != "sum" and function is getattr(np.fft if "fft" in name else np, name):
        _CONVERSIONS[name](given)
    if not callable(function):  # Let the user's frame fail.
        return functools.partial(operator.call, function)
    return functools.partial(function, *given, **options)


def _owner_of_method(function: Any) -> Any:
    return function.__self__ if type(function) is BuiltinMethodType else None


def _terms(items: Any, start: Any) -> Iterable[Any]:
    """What the built-in `sum` should add up."""
    is_numpy = issubclass(type(start), _NUMPY)
    is_foreign = not _is_numeric(start)  # As when the total is a tensor.
    if is_foreign or (not is_numpy and _are_plain(items)):
        return items  # type: ignore[no-any-return]
    if not is_numpy and type(items) is ndarray and items.ndim == 1 and _is_numeric(items):
        return items.astype(np.promote_types(items.dtype, _typed(start).dtype), copy=False)

    def term(item: Any) -> Any:
        nonlocal is_numpy, is_foreign
        if is_foreign or (not is_numpy and type(item) in PLAIN):
            return item
        is_numpy, is_foreign = True, not _is_numeric(item)
        return item if is_foreign else _Term(item)

    return map(term, items)


def _are_plain(items: Any) -> bool:
    kind = type(items)
    return kind is range or (kind in (list, tuple) and PLAIN.issuperset(map(type, items)))


class _Term:
    """A number or an array that, when added to a total, gets to see both."""

    __slots__ = ("value",)
    __array_ufunc__ = None

    def __init__(self, value: Any) -> None:
        self.value = value

    def __radd__(self, total: Any) -> Any:
        return operator.add(*operands(total, self.value))
