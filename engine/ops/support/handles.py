"""Ops on queues, readers and tables, which all come in two generations.

The V2 op passes a `resource`. The older one passes a ref to two strings, as if it were a variable.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine.core import errors
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.state import Resource, State, VariableCell
from engine.core.values import freeze, string_array
from engine.ops.declare import K, op

SHARING = {"container": "", "shared_name": ""}
_SINCE_V2 = ("encoding",)  # Attrs that TensorFlow refuses on the older ops.


def handle_op(names: str, inputs: str, outputs: str, **declaration: Any) -> Callable[[K], K]:
    """Declare both generations, from the old names and the V2 signature."""

    def declare(kernel: K) -> K:
        op(" ".join(f"{name}V2" for name in names.split()), inputs, outputs, **declaration)(kernel)
        old_inputs, old_outputs = (s.replace(":resource", ":&string") for s in (inputs, outputs))
        attrs = {k: v for k, v in declaration.get("attrs", {}).items() if k not in _SINCE_V2}
        older: dict[str, Any] = {**declaration, "attrs": attrs}
        return op(names, old_inputs, old_outputs, **older)(kernel)

    return declare


def handle_shape(op: Operation) -> Shape:
    return (2,) if op.outputs[0].dtype.is_ref else ()


def handle_to(op: Operation, state: State, make: Callable[[State, Operation], Resource]) -> Any:
    """What a node of either generation hands out for its resource."""
    resource = state.resource(op, lambda: make(state, op))
    if resource.op is not op:
        _check_sharing(op, resource.op)
    if not op.outputs[0].dtype.is_ref:
        return resource
    cell = VariableCell(state, op)
    cell.value = freeze(string_array([op.attrs["container"] or "localhost", op.name]))
    return cell


def _check_sharing(op: Operation, first: Operation) -> None:
    for key in op.definition.attrs.keys() - {"seed", "seed2", "use_node_name_sharing"}:
        if str(op.attrs[key]) != str(first.attrs[key]):  # As text: unknown sizes never compare.
            raise errors.invalid(
                f"Shared resource {op.attrs['shared_name']!r} has {key} {first.attrs[key]} but "
                f"requested {key} was {op.attrs[key]}"
            )


def held(handle: Any, kind: type[Any]) -> Any:
    """The resource behind a handle of either generation."""
    if type(handle) is VariableCell:
        handle = handle.state.resources.get(State.key_of(handle.op))
    if not isinstance(handle, kind):
        raise errors.invalid(f"Expected the handle of a {kind.__name__}, got {handle!r}")
    return handle
