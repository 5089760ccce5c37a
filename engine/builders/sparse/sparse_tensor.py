"""SparseTensor: a tensor given by the positions and values of its non-empty elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.basic.values import placeholder
from engine.core import defaults, shapes
from engine.core.composite import Composite
from engine.core.dtypes import DType, int64
from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.tensor_shape import TensorShape
from engine.ops.support.constants import constant_shape


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor(Composite):
    """`dense[tuple(indices[i])] = values[i]`. Before 1.0, `dense_shape` was called `shape`."""

    def __init__(
        self,
        indices: Operand,
        values: Operand,
        dense_shape: Operand = None,
        *,
        shape: Operand = None,
    ) -> None:
        dense_shape = shape if dense_shape is None else dense_shape
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, int64, "dense_shape")
        count, rank = self.indices.shape.with_rank(2)
        count.assert_is_compatible_with(self.values.shape.with_rank(1)[0])
        rank.assert_is_compatible_with(self.dense_shape.shape.with_rank(1)[0])

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        value = sparse_tensor_value
        if not is_sparse(value):
            raise TypeError(f"Neither a SparseTensor nor SparseTensorValue: {value}.")
        return cls(value.indices, value.values, value.dense_shape)

    def components(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.indices, self.values, self.dense_shape

    def value_from(self, arrays: Sequence[Any]) -> SparseTensorValue:
        return SparseTensorValue(*arrays)

    def with_values(self, new_values: Operand) -> SparseTensor:
        return SparseTensor(self.indices, new_values, self.dense_shape)

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(constant_shape(self.dense_shape))

    def get_shape(self) -> TensorShape:
        return self.shape

    def eval(self, feed_dict: Any = None, session: Any = None) -> SparseTensorValue:
        value: SparseTensorValue = defaults.session_for(self.values, session).run(self, feed_dict)
        return value

    def _with_dense(self, op_type: str, dense: Operand, name: str) -> SparseTensor:
        return self.with_values(apply(op_type, *self.components(), dense, name=name))

    def __mul__(self, dense: Operand) -> SparseTensor:
        return self._with_dense("SparseDenseCwiseMul", dense, "mul")

    def __truediv__(self, dense: Operand) -> SparseTensor:
        if not self.dtype.is_integer:
            return self._with_dense("SparseDenseCwiseDiv", dense, "truediv")
        wide = "float64" if self.dtype.size > 2 else "float32"
        divisor = apply("Cast", convert_to_tensor(dense, self.dtype), DstT=wide)
        return self.with_values(apply("Cast", self.values, DstT=wide)) / divisor

    def __repr__(self) -> str:
        return (
            f"SparseTensor(indices={self.indices}, values={self.values}, "
            f"dense_shape={self.dense_shape})"
        )


def is_sparse(x: Any) -> bool:
    return isinstance(x, (SparseTensor, SparseTensorValue))


def as_sparse(sp_input: Any) -> SparseTensor:
    if isinstance(sp_input, SparseTensor):
        return sp_input
    if isinstance(sp_input, SparseTensorValue):
        return SparseTensor.from_value(sp_input)
    raise TypeError("Input must be a SparseTensor.")


def convert_to_tensor_or_sparse_tensor(
    value: Any, dtype: Any = None, name: str | None = None
) -> Tensor | SparseTensor:
    if not is_sparse(value):
        return convert_to_tensor(value, dtype, name)
    sparse = as_sparse(value)
    convert_to_tensor(sparse.values, dtype)  # Checks the dtype.
    return sparse


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """Three placeholders, fed together with an `(indices, values, dense_shape)` triple."""

    def named(part: str) -> str | None:
        return None if name is None else f"{name}/{part}"

    if not isinstance(shape, TensorLike):
        shape = TensorShape(shape).sizes
    if isinstance(shape, TensorLike) or shapes.is_known(shape):
        dense_shape = convert_to_tensor(shape, int64, named("shape"))
    else:
        dense_shape = placeholder(int64, [None if shape is None else len(shape)], named("shape"))
    values = placeholder(dtype, [None], named("values"))
    indices = placeholder(int64, [None, dense_shape.shape[0].value], named("indices"))
    return SparseTensor(indices, values, dense_shape)
