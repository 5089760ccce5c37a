"""Gradients of reading variables. None flows through a write."""

from __future__ import annotations

from engine.autodiff.registry import Gradients, gradient, no_gradient
from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.base import apply, constant
from engine.builders.sparse.indexed_slices import IndexedSlices
from engine.core import shapes
from engine.core.dtypes import DType, int32
from engine.core.operation import Operation, Tensor
from engine.ops.variables.optimizers import TRAINING_OPS
from engine.ops.variables.storage import held_shape

_PARTIAL_WRITES = """ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax
    ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax StridedSliceAssign"""

no_gradient(
    """Variable VariableV2 VarHandleOp TemporaryVariable DestroyTemporaryVariable
    IsVariableInitialized VarIsInitializedOp VariableShape DisableCopyOnRead DestroyResourceOp
    Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp AssignSubVariableOp
    CountUpTo ResourceCountUpTo"""
)
no_gradient(" ".join(f"{name} Resource{name}" for name in _PARTIAL_WRITES.split()))
no_gradient(" ".join(TRAINING_OPS))


def _variable_shape(handle: Tensor, dtype: DType = int32) -> Tensor:
    sizes = held_shape(handle)
    if shapes.is_known(sizes):
        return constant(list(sizes), dtype)
    return apply("VariableShape", handle, out_type=dtype)


@gradient("ReadVariableOp")
def _read_variable(op: Operation, grad: Tensor) -> Gradients:
    return grad


@gradient("ResourceGather")
def _resource_gather(op: Operation, grad: Tensor) -> Gradients:
    handle, indices = op.inputs
    if batch_dims := op.attrs["batch_dims"]:
        positions = indexing.batch_indices(arrays.expand_dims(indices, -1), batch_dims)
        return indexing.scatter_nd(positions, grad, _variable_shape(handle, indices.dtype)), None
    sizes = _variable_shape(handle)
    count = arrays.expand_dims(arrays.size(indices), 0)
    rows = arrays.reshape(grad, arrays.concat([count, sizes[1:]], 0))
    return IndexedSlices(rows, arrays.reshape(indices, count), sizes), None


@gradient("ResourceGatherNd")
def _resource_gather_nd(op: Operation, grad: Tensor) -> Gradients:
    handle, indices = op.inputs
    return indexing.scatter_nd(indices, grad, _variable_shape(handle, indices.dtype)), None


no_gradient("MutexLock")
