"""Initial values that read other variables.

One initializer sets all variables in no particular order. So, as in TensorFlow 1.15, the nodes
between a variable and an initial value are copied, and the copy reads that variable's own
initial value for as long as it is unset.
"""

from __future__ import annotations

from engine.builders.base import add_op, apply, name_scope
from engine.core import dtypes
from engine.core.graph import Graph
from engine.core.op_types import ENTER
from engine.core.operation import Operation, Tensor

_INITIALIZERS = "variable initializers"
_SAFE = "values that need no initializer"


def remember_initializer(handle: Tensor, initializer: Operation | None) -> None:
    if initializer is not None and len(initializer.inputs) == 2:
        handle.graph.stores.setdefault(_INITIALIZERS, {})[handle] = initializer


def _safe_ops(graph: Graph) -> set[Operation]:
    return graph.stores.setdefault(_SAFE, set())  # type: ignore[no-any-return]


def value_once_initialized(handle: Tensor) -> Tensor:
    graph = handle.graph
    first_value = graph.stores[_INITIALIZERS][handle].inputs[1]
    is_resource = handle.dtype is dtypes.resource
    with graph.control_dependencies(None):
        is_set = apply("VarIsInitializedOp" if is_resource else "IsVariableInitialized", handle)
        with name_scope("cond", values=[handle]):
            if is_resource:
                live = add_op("Switch", handle, is_set).outputs[1]
                current = apply("ReadVariableOp", live, dtype=first_value.dtype)
            else:
                live = add_op("RefSwitch", handle, is_set, name="read/Switch").outputs[1]
                current = apply("Identity", live, name="read")
            merged = apply("Merge", [apply("Switch", first_value, is_set), current])
    _safe_ops(graph).add(merged.op)
    return merged


def guarded(value: Tensor, variable_name: str) -> Tensor:
    """`value`, computed in a way that reads no variable before it is set."""
    graph = value.graph
    initializers = graph.stores.get(_INITIALIZERS)
    if not initializers or (not value.op.inputs and value not in initializers):
        return value
    sources = _ancestors(value.op)
    if any(op.type in ENTER for op in sources):
        return value  # A loop cannot be copied node by node.
    stand_ins: dict[Tensor, Tensor] = {}
    for op in sources:
        if op.outputs[0] in initializers and op.outputs[0].dtype.is_ref:
            stand_ins[op.outputs[0]] = value_once_initialized(op.outputs[0])
        elif op.type == "ReadVariableOp" and op.inputs[0] in initializers:
            stand_ins[op.outputs[0]] = value_once_initialized(op.inputs[0])
        elif any(tensor in stand_ins for tensor in op.inputs) and not op.definition.has_refs:
            inputs = tuple(stand_ins.get(tensor, tensor) for tensor in op.inputs)
            with graph.scoped(name_prefix="", controls=list(op.control_inputs)):
                name = graph.unique_name(f"{op.name}_{variable_name}")
                twin = graph.create(op.definition, inputs, dict(op.attrs), name)
            stand_ins.update(zip(op.outputs, twin.outputs))
    return stand_ins.get(value, value)


def _ancestors(last: Operation) -> list[Operation]:
    """The ops whose values `last` needs, and itself, in creation order."""
    safe = _safe_ops(last.graph)
    found: set[Operation] = set()
    stack = [last]
    while stack:
        op = stack.pop()
        if op not in found and op not in safe:
            found.add(op)
            stack += [tensor.op for tensor in op.inputs]
    return sorted(found, key=lambda op: op.index)
