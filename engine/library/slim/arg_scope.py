"""Default keyword arguments for chosen functions, within a block."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
Defaults = dict[Any, dict[str, Any]]

_scopes: list[Defaults] = [{}]


def current_arg_scope() -> Defaults:
    return _scopes[-1]


def arg_scope_func_key(op: Any) -> Any:
    return getattr(op, "_arg_scope_key", None)


def has_arg_scope(func: Any) -> bool:
    return arg_scope_func_key(func) is not None


def add_arg_scope(func: F) -> F:
    """Let `arg_scope` give this function defaults."""
    key = arg_scope_func_key(func) or func

    @functools.wraps(func)
    def with_defaults(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **{**_scopes[-1].get(key, {}), **kwargs})

    with_defaults._arg_scope_key = key  # type: ignore[attr-defined]
    return with_defaults  # type: ignore[return-value]


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Any, **kwargs: Any) -> Iterator[Defaults]:
    """Add defaults for a list of functions, or go back into a scope that was kept."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError(
                "When attempting to re-use a scope by supplying a dictionary, kwargs must be empty."
            )
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, (list, tuple)):
        scope = dict(_scopes[-1])
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                name = getattr(function, "__name__", function)
                raise ValueError(f"{name} is not decorated with @add_arg_scope")
            key = arg_scope_func_key(function)
            scope[key] = {**scope.get(key, {}), **kwargs}
    else:
        raise TypeError("list_ops_or_scope must either be a list/tuple or reused scope (i.e. dict)")
    _scopes.append(scope)
    try:
        yield scope
    finally:
        _scopes.pop()
