"""The hook through which a debugger sees every `Session.run`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from engine.core.values import Array

if TYPE_CHECKING:
    from engine.runtime.session import Run

# Wraps a run. It returns the values of `run.plan.fetches`, from `proceed()` or otherwise.
Interceptor = Callable[["Run", Callable[[], list[Array]]], list[Array]]


class Observer:
    """The handle of an installed interceptor. Its owner closes it, or uses it in a `with`."""

    def __init__(self, interceptor: Interceptor, priority: int) -> None:
        self.interceptor = interceptor
        self.priority = priority

    def close(self) -> None:
        """Stop seeing runs. One that has begun keeps its observers to its end."""
        global _observers
        with _changing:
            _observers = tuple(each for each in _observers if each is not self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_observers: tuple[Observer, ...] = ()
_changing = threading.Lock()


def observe(interceptor: Interceptor, priority: int) -> Observer:
    """Wrap the runs of every session. A higher priority is further out, so it sees a run first."""
    global _observers
    observer = Observer(interceptor, priority)
    with _changing:
        _observers = tuple(sorted((observer, *_observers), key=lambda each: each.priority))
    return observer


def observers() -> tuple[Observer, ...]:
    """Return the open observers, innermost first."""
    return _observers
