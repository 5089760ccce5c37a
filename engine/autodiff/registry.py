"""Which function differentiates each op.

    @gradient("Maximum")
    def _maximum(op: Operation, grad: Tensor) -> Gradients: ...

A function is given one gradient for each output, and returns one for each input: a tensor,
IndexedSlices or None. An op with one input may return its gradient alone.
"""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Gradients = Any
GradientFunction = Callable[..., Gradients]
F = TypeVar("F", bound=GradientFunction)

# None for an op through which no gradient flows.
_FUNCTIONS: dict[str, GradientFunction | None] = {}


def _register(op_types: str, function: GradientFunction | None) -> None:
    for op_type in op_types.split():
        if op_type in _FUNCTIONS:
            raise KeyError(f"Registering two gradients with name {op_type!r}.")
        _FUNCTIONS[op_type] = function


def gradient(op_types: str) -> Callable[[F], F]:
    def declare(function: F) -> F:
        _register(op_types, function)
        return function

    return declare


def no_gradient(op_types: str) -> None:
    """Say that the inputs of these ops get no gradient, as with a comparison or a shape."""
    _register(op_types, None)


def gradient_not_supported(op_types: str) -> None:
    """Say that these ops are differentiable, but not here: asking is refused by name."""

    def refuse(op: Any, *grads: Any) -> Gradients:
        raise LookupError(f"The gradient of {op.type} (node {op.name!r}) is not supported.")

    _register(op_types, refuse)


@functools.cache
def gradient_functions() -> Mapping[str, GradientFunction | None]:
    """The whole table, once every module of this package has added to it."""
    for file in sorted(os.listdir(os.path.dirname(__file__))):
        if file.endswith(".py") and not file.startswith("_"):
            importlib.import_module(f"{__package__}.{file.removesuffix('.py')}")
    return _FUNCTIONS
