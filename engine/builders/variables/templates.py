"""Templates: functions that make their variables at the first call, and share them afterwards."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from engine.builders.variables.scopes import VariableScope, variable_scope
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys


class Template:
    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: Any = None,
    ) -> None:
        if name is None:
            raise ValueError("name cannot be None.")
        self.name = name
        self.func = func
        self.variable_scope: VariableScope | None = None
        self._first_scope = functools.partial(
            variable_scope, unique_name, name, custom_getter=custom_getter
        )
        self._has_variables = False
        if create_scope_now:
            with self._first_scope(auxiliary_name_scope=False) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.variable_scope is None:
            with self._first_scope() as self.variable_scope:
                return self._call(args, kwargs)
        with variable_scope(self.variable_scope, reuse=self._has_variables):
            return self._call(args, kwargs)

    def _call(self, args: Any, kwargs: Any) -> Any:
        trainable = get_default_graph().get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        before = len(trainable)
        result = self.func(*args, **kwargs)
        if self._has_variables and len(trainable) > before:
            raise ValueError(
                "Trainable variable created when calling a template after the first time, perhaps "
                f"you used tf.Variable when you meant tf.get_variable: {trainable[before:]}"
            )
        self._has_variables = True
        return result

    @property
    def variable_scope_name(self) -> str | None:
        return None if self.variable_scope is None else f"{self.variable_scope.name}/"

    def _collected(self, key: str) -> list[Any]:
        return [] if self.variable_scope is None else self.variable_scope.get_collection(key)

    @property
    def trainable_variables(self) -> list[Any]:
        return self._collected(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def global_variables(self) -> list[Any]:
        return self._collected(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Any]:
        return self._collected(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Any]:
        return self.global_variables + self.local_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    func = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, func, create_scope_now_, unique_name_, custom_getter_)
