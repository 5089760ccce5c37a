"""Tensors and sparse tensors as strings or variants, which can be stored, queued and batched."""

from __future__ import annotations

from typing import Any

from engine.builders.base import Operand, add_op, apply
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.core import dtypes
from engine.core.operation import Tensor


def serialize_tensor(tensor: Operand, name: str | None = None) -> Tensor:
    return apply("SerializeTensor", tensor, name=name)


def parse_tensor(serialized: Operand, out_type: Any, name: str | None = None) -> Tensor:
    return apply("ParseTensor", serialized, out_type=out_type, name=name)


def serialize_sparse(
    sp_input: SparseTensor, name: str | None = None, out_type: Any = dtypes.string
) -> Tensor:
    return apply("SerializeSparse", *sp_input.components(), out_type=out_type, name=name)


def serialize_many_sparse(
    sp_input: SparseTensor, name: str | None = None, out_type: Any = dtypes.string
) -> Tensor:
    return apply("SerializeManySparse", *sp_input.components(), out_type=out_type, name=name)


def deserialize_many_sparse(
    serialized_sparse: Operand, dtype: Any, rank: int | None = None, name: str | None = None
) -> SparseTensor:
    """One sparse tensor, of this rank if that is given, from any number of packed ones."""
    op = add_op("DeserializeSparse", serialized_sparse, dtype=dtype, name=name)
    indices, values, shape = op.outputs
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)
