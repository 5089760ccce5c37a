"""The `assert_*` family. What is already known to fail is refused while building."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, add_op, apply, convert_to_tensor, name_scope
from engine.builders.basic.values import no_op
from engine.builders.describing import describe
from engine.core import dtypes, errors
from engine.core.dtypes import DType, as_dtype
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.values import as_str
from engine.ops.support.constants import constant_value

Data = Sequence[Operand] | None


def _all(condition: Tensor) -> Tensor:
    return apply("All", arrays.reshape(condition, [-1]), 0)


def _require(condition: Tensor, data: Sequence[Operand], summarize: int | None) -> Operation:
    holds = _all(condition)
    known = constant_value(holds)
    if known is not None and not known:
        raise errors.invalid("\n".join(_shown(item, summarize) for item in data))
    with name_scope("Assert"):
        return add_op("Assert", holds, list(data), summarize=summarize)


def _shown(item: Operand, summarize: int | None) -> str:
    if isinstance(item, (str, bytes)):
        return as_str(item)
    value = constant_value(convert_to_tensor(item))
    if value is None:
        return str(item)
    count = 3 if summarize is None else value.size if summarize < 0 else summarize
    items = [str(element) for element in value.flat[:count]] + ["..."] * (value.size > count)
    return f"[{', '.join(items)}]" if value.ndim else "".join(items)


def _explained(message: Operand, data: Data, *default: Operand) -> list[Operand]:
    return [*([] if message is None else [message]), *(default if data is None else data)]


def _comparison(function_name: str, op_type: str, symbol: str) -> Callable[..., Operation]:
    def check(
        x: Operand,
        y: Operand,
        data: Data = None,
        summarize: int | None = None,
        message: Operand = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, function_name, [x, y, data]):
            x = convert_to_tensor(x, name="x")
            y = convert_to_tensor(y, name="y", preferred_dtype=x.dtype)
            claim = f"Condition x {symbol} y did not hold element-wise:"
            data = _explained(message, data, claim, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y)
            return _require(apply(op_type, x, y), data, summarize)

    return check


def _sign_check(function_name: str, op_type: str, symbol: str) -> Callable[..., Operation]:
    def check(
        x: Operand,
        data: Data = None,
        summarize: int | None = None,
        message: Operand = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, function_name, [x, data]):
            x = convert_to_tensor(x, name="x")
            claim = f"Condition x {symbol} 0 did not hold element-wise:"
            data = _explained(message, data, claim, f"x ({x.name}) = ", x)
            return _require(apply(op_type, x, 0), data, summarize)

    return check


assert_equal = _comparison("assert_equal", "Equal", "==")
assert_none_equal = _comparison("assert_none_equal", "NotEqual", "!=")
assert_less = _comparison("assert_less", "Less", "<")
assert_less_equal = _comparison("assert_less_equal", "LessEqual", "<=")
assert_greater = _comparison("assert_greater", "Greater", ">")
assert_greater_equal = _comparison("assert_greater_equal", "GreaterEqual", ">=")
assert_positive = _sign_check("assert_positive", "Greater", ">")
assert_negative = _sign_check("assert_negative", "Less", "<")
assert_non_negative = _sign_check("assert_non_negative", "GreaterEqual", ">=")
assert_non_positive = _sign_check("assert_non_positive", "LessEqual", "<=")

describe(
    globals(),
    "The op checks only in a run that needs it: put it in `control_dependencies`.",
    assert_equal="Make an op that fails unless `x == y` everywhere.",
    assert_none_equal="Make an op that fails unless `x != y` everywhere.",
    assert_less="Make an op that fails unless `x < y` everywhere.",
    assert_less_equal="Make an op that fails unless `x <= y` everywhere.",
    assert_greater="Make an op that fails unless `x > y` everywhere.",
    assert_greater_equal="Make an op that fails unless `x >= y` everywhere.",
    assert_positive="Make an op that fails unless `x > 0` everywhere.",
    assert_negative="Make an op that fails unless `x < 0` everywhere.",
    assert_non_negative="Make an op that fails unless `x >= 0` everywhere.",
    assert_non_positive="Make an op that fails unless `x <= 0` everywhere.",
)


def assert_near(
    x: Operand,
    y: Operand,
    rtol: Operand = None,
    atol: Operand = None,
    data: Data = None,
    summarize: int | None = None,
    message: Operand = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_near", [x, y, rtol, atol, data]):
        x = convert_to_tensor(x, name="x")
        y = convert_to_tensor(y, x.dtype, "y")
        default = 10 * float(np.finfo(x.dtype.numpy).eps)
        rtol, atol = (default if tolerance is None else tolerance for tolerance in (rtol, atol))
        claim = f"x and y not equal to tolerance rtol = {rtol}, atol = {atol}"
        data = _explained(message, data, claim, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y)
        return _require(abs(x - y) < abs(y) * rtol + atol, data, summarize)


def _rank_check(
    x: Any, op_type: str, wanted: Tensor, demand: str, data: Data, summarize: Any, message: Operand
) -> Operation:
    """Require that the rank of `x` compares so with at least one of the wanted ranks."""
    x = x if hasattr(x, "dense_shape") else convert_to_tensor(x, name="x")
    label = getattr(x, "name", "")
    fits = apply("Any", arrays.reshape(apply(op_type, arrays.rank(x), wanted), [-1]), 0)
    known = constant_value(fits)
    if known is None:
        claim = (f"Tensor {label} must have {demand}", wanted, "Received shape: ", arrays.shape(x))
        return _require(fits, _explained(message, data, *claim), summarize)
    if not known:
        raise ValueError(
            f"{message or ''}.  Tensor {label} must have {demand} {_shown(wanted, -1)}.  "
            f"Received rank {x.shape.rank}, shape {x.shape}"
        )
    return no_op("static_checks_determined_all_ok")


def _one_rank(rank: Operand) -> Tensor:
    tensor = convert_to_tensor(rank, name="rank")
    assert_type(tensor, dtypes.int32)
    if tensor.sizes:
        raise ValueError("Rank must be a scalar.")
    return tensor


def assert_rank(
    x: Operand,
    rank: Operand,
    data: Data = None,
    summarize: int | None = None,
    message: Operand = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank", [x, rank, data]):
        return _rank_check(x, "Equal", _one_rank(rank), "rank", data, summarize, message)


def assert_rank_at_least(
    x: Operand,
    rank: Operand,
    data: Data = None,
    summarize: int | None = None,
    message: Operand = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank_at_least", [x, rank, data]):
        wanted = _one_rank(rank)
        return _rank_check(x, "GreaterEqual", wanted, "rank at least", data, summarize, message)


def assert_rank_in(
    x: Operand,
    ranks: Iterable[Operand],
    data: Data = None,
    summarize: int | None = None,
    message: Operand = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank_in", [x, data]):
        wanted = arrays.stack([_one_rank(rank) for rank in ranks])
        return _rank_check(x, "Equal", wanted, "rank in", data, summarize, message)


def _typed(tensor: Operand) -> Any:
    return (
        tensor if isinstance(getattr(tensor, "dtype", None), DType) else convert_to_tensor(tensor)
    )


def assert_type(
    tensor: Operand, tf_type: Any, message: str | None = None, name: str | None = None
) -> Operation:
    with name_scope(name, "assert_type", [tensor]):
        tensor, wanted = _typed(tensor), as_dtype(tf_type)
        if tensor.dtype.base_dtype is not wanted.base_dtype:
            raise TypeError(f"{message or ''}  {tensor.op.name} must be of type {wanted}")
        return no_op("statically_determined_correct_type")


def assert_integer(x: Operand, message: str | None = None, name: str | None = None) -> Operation:
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            raise TypeError(
                f'{message or ""}  Expected "x" to be integer type.  '
                f"Found: {x.name} of dtype {x.dtype}"
            )
        return no_op("statically_determined_was_integer")


def assert_scalar(tensor: Operand, name: str | None = None, message: str | None = None) -> Tensor:
    with name_scope(name, "assert_scalar", [tensor]) as scope:
        result = convert_to_tensor(tensor, name=scope)
        if result.sizes != ():
            raise ValueError(
                f"{message or ''}Expected scalar shape for {result.name}, "
                f"saw shape: {result.shape}."
            )
        return result


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> DType:
    found = None if dtype is None else as_dtype(dtype)
    for tensor in tensors or ():
        if tensor is None:
            continue
        if found is not None and tensor.dtype.base_dtype is not found:
            raise ValueError(f"{tensor}, type={tensor.dtype}, must be of the same type ({found}).")
        found = tensor.dtype.base_dtype
    if found is not None and not found.is_floating:
        raise ValueError(f"Expected floating point type, got {found}.")
    return found or dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    if isinstance(values, (TensorLike, np.ndarray, str, bytes)) or not isinstance(values, Iterable):
        raise TypeError(
            f'Expected argument "values" to be a "proper" iterable.  Found: {type(values)}'
        )


def is_numeric_tensor(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and tensor.dtype in (*dtypes.NUMBER, *dtypes.QUANTIZED)


def is_non_decreasing(x: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "is_non_decreasing", [x]):
        flat = arrays.reshape(x, [-1])
        return _all(flat[:-1] <= flat[1:])


def is_strictly_increasing(x: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "is_strictly_increasing", [x]):
        flat = arrays.reshape(x, [-1])
        return _all(flat[:-1] < flat[1:])
