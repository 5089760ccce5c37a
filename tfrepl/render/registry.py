"""Finds how a result is shown, by its type.

    @renderer
    def _path(result: NodePath, screen: Screen) -> Iterator[Block]: ...

    @json_form  # Only where the fields of the dataclass are not the right JSON as they stand.
    def _path_json(result: NodePath) -> dict[str, object]: ...

Both go in a module of this package. Define the result type there too, so that the command imports
it. For a type from a lower layer, the package's modules are imported until one registers it.
"""

from __future__ import annotations

import dataclasses
import enum
import importlib
import math
import os
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from engine.core.dtypes import DType
from engine.core.operation import Operation, TensorLike
from engine.core.tensor_shape import TensorShape
from tfrepl.analysis.nodes import element_name

if TYPE_CHECKING:
    from tfrepl.render.text import Block

_Function = TypeVar("_Function", bound=Callable[..., object])


class Screen(NamedTuple):
    """Where text will go. `width` is None for a pipe, where nothing may be cut short."""

    width: int | None = None
    colour: bool = False


_renderers: dict[type, Callable[..., Any]] = {}
_json_forms: dict[type, Callable[..., Any]] = {}


def renderer(function: _Function) -> _Function:
    """Register `function(result, screen)` for the class that annotates its first parameter."""
    _renderers[_result_type(function)] = function
    return function


def json_form(function: _Function) -> _Function:
    """Register `function(result)`, whose return value is converted to JSON in its stead."""
    _json_forms[_result_type(function)] = function
    return function


def _result_type(function: Callable[..., object]) -> type:
    annotation = function.__annotations__[function.__code__.co_varnames[0]]
    found: type = function.__globals__[annotation] if isinstance(annotation, str) else annotation
    return found


def render(result: object, screen: Screen) -> Iterable[Block]:
    """Return the blocks that show `result`. Renderers may call this for nested results."""
    blocks: Iterable[Block] = _renderer_for(type(result))(result, screen)
    return blocks


def _renderer_for(kind: type) -> Callable[..., Any]:
    if kind not in _renderers:
        for module in pkgutil.iter_modules(sys.modules[__package__].__path__):
            importlib.import_module(f"{__package__}.{module.name}")
            if kind in _renderers:
                break
    return _renderers[kind]


def to_json(result: object) -> dict[str, Any]:
    """Return the JSON object for a command's result."""
    if result is None:
        return {}
    _renderer_for(type(result))  # Its JSON form, if it has one, is in the same module.
    return dict(jsonable(result))


def jsonable(value: Any) -> Any:
    """Convert nested data. Nodes become their names, and NaN and Inf become strings."""
    if value is None or type(value) in (str, int, bool):
        return value
    if form := _json_forms.get(type(value)):
        return jsonable(form(value))
    if isinstance(value, Mapping):
        return {str(jsonable(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return jsonable(value._asdict())
    if isinstance(value, list | tuple | set | frozenset):
        return [jsonable(item) for item in value]
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return {field.name: jsonable(getattr(value, field.name)) for field in fields}
    return _leaf(value)


def _leaf(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, TensorLike):
        value = value.as_graph_element()
        return element_name(value)
    if isinstance(value, Operation):
        return element_name(value)
    if isinstance(value, DType):
        return value.base_dtype.name
    if isinstance(value, TensorShape):
        return jsonable(value.sizes)
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    if isinstance(value, enum.Enum):
        return jsonable(value.value)
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
