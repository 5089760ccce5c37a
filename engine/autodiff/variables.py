"""Gradients of reading variables. None flows through a write."""

from __future__ import annotations

from engine.autodiff.registry import Gradients, gradient, no_gradient
from engine.core.operation import Operation, Tensor

no_gradient(
    """Variable VariableV2 VarHandleOp TemporaryVariable DestroyTemporaryVariable
    IsVariableInitialized VarIsInitializedOp VariableShape DisableCopyOnRead DestroyResourceOp
    Assign AssignAdd AssignSub AssignVariableOp AssignAddVariableOp AssignSubVariableOp
    CountUpTo ResourceCountUpTo"""
)


@gradient("ReadVariableOp")
def _read_variable(op: Operation, grad: Tensor) -> Gradients:
    return grad
