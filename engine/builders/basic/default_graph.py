"""The default graph's scopes and collections, as top-level functions."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from engine.builders.base import name_scope
from engine.core.composite import Composite
from engine.core.graph import get_default_graph
from engine.core.operation import Tensor, TensorLike
from engine.ops.support.constants import constant_value, partial_value


def add_to_collection(name: Any, value: Any) -> None:
    """Append `value` to the default graph's collection `name`, even if it is already there."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """Return a copy of the default graph's collection `key`, or [] if there is none.

    `scope` is a regular expression for the start of a name, so "net" also matches "net_2/w".
    """
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    return get_default_graph().get_collection_ref(key)


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Make the nodes created in a `with` block wait for `control_inputs`.

    A tensor that already exists is not affected: wrap it in `identity` inside the block.
    """
    return get_default_graph().control_dependencies(control_inputs)


def init_scope() -> AbstractContextManager[None]:
    """Step outside every control dependency, cond and loop, as variables must."""
    return control_dependencies(None)


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    """Label the nodes made in a `with` block with a device.

    The label is exported, but all run on the CPU.
    """
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    return get_default_graph().colocate_with(op, ignore_existing)


def container(container_name: str) -> AbstractContextManager[str]:
    return get_default_graph().container(container_name)


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> name_scope:
    """`name_scope` with the argument order of TensorFlow 0.x."""
    return name_scope(name, default_name, values)


def get_name_scope() -> str:
    return get_default_graph().get_name_scope()


def is_tensor(x: Any) -> bool:
    return isinstance(x, (TensorLike, Composite))


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A tensor's value if it is known without a run, else None. Other values come back as given."""
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    value = partial_value(tensor) if partial else constant_value(tensor)
    return None if value is None else value.copy()[()]


def executing_eagerly() -> bool:
    return False


def disable_v2_behavior() -> None:
    """Nothing to do: this engine has TensorFlow 1 behaviour only."""


disable_eager_execution = disable_control_flow_v2 = disable_v2_tensorshape = disable_v2_behavior
