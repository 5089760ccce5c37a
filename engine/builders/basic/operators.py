"""What Python's operators build. `TensorLike` forwards each of them to `OPERATORS`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine.builders.base import Operand, apply, name_scope
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.core import dtypes
from engine.core.composite import Composite
from engine.core.operation import Tensor

Operator = Callable[..., Any]


def _forward(op_type: str, name: str) -> Operator:
    def operator(x: Operand, y: Operand) -> Any:
        if isinstance(y, Composite) and math.is_sparse(y):
            return NotImplemented
        return apply(op_type, x, y, name=name)

    return operator


def _reflected(op_type: str, name: str, build: Operator | None = None) -> Operator:
    """The operator for a tensor on the right, whose dtype the value on the left takes."""

    def operator(y: Operand, x: Operand) -> Any:
        with name_scope(name, None, (x, y)) as scope:
            x, y = math.operands(op_type, scope, x, y)
            return build(x, y, name=scope) if build else apply(op_type, x, y, name=scope)

    return operator


def _through(build: Operator, op_type: str, name: str) -> Operator:
    def operator(x: Operand, y: Operand) -> Any:
        with name_scope(name, None, (x, y)) as scope:
            return build(*math.operands(op_type, scope, x, y), name=scope)

    return operator


def _add(x: Any, y: Operand, name: str = "add") -> Tensor:
    return apply("Add" if x.dtype.base_dtype is dtypes.string else "AddV2", x, y, name=name)


def _getitem(tensor: Operand, key: Any) -> Any:
    from engine.builders.arrays.indexing import getitem

    return getitem(tensor, key)


OPERATORS: dict[str, Operator] = {
    "add": _add,
    "radd": _reflected("AddV2", "add", _add),
    "truediv": math.truediv,
    "rtruediv": lambda y, x: math.truediv(x, y),
    "matmul": _through(products.matmul, "MatMul", "matmul"),
    "rmatmul": _reflected("MatMul", "matmul", products.matmul),
    "xor": _through(math.logical_xor, "LogicalOr", "xor"),
    "rxor": _reflected("LogicalOr", "xor", math.logical_xor),
    "lt": math.less,
    "le": math.less_equal,
    "gt": math.greater,
    "ge": math.greater_equal,
    "neg": math.negative,
    "abs": math.abs,
    "invert": math.logical_not,
    "getitem": _getitem,
}
for _name, _op_type in {
    "sub": "Sub",
    "mul": "Mul",
    "floordiv": "FloorDiv",
    "mod": "FloorMod",
    "pow": "Pow",
    "and": "LogicalAnd",
    "or": "LogicalOr",
}.items():
    OPERATORS[_name] = _forward(_op_type, _name)
    OPERATORS[f"r{_name}"] = _reflected(_op_type, _name)
