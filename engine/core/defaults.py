"""Each thread's default graph and default session."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from engine.core.faults import NoSession, WrongGraph

if TYPE_CHECKING:
    from engine.core.graph import Graph
    from engine.core.operation import Operation, Tensor

T = TypeVar("T")


class _Stacks(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Any] = []


stacks = _Stacks()


@contextlib.contextmanager
def pushed(stack: list[T], item: T) -> Iterator[T]:
    stack.append(item)
    try:
        yield item
    finally:
        withdraw(stack, item)


def withdraw(stack: list[T], item: T) -> None:
    """Remove the topmost `item`. An InteractiveSession need not be closed in order."""
    for position in reversed(range(len(stack))):
        if stack[position] is item:
            del stack[position]
            return


def get_default_session() -> Any:
    """Return the session of the innermost `with` block of this thread, or None."""
    return stacks.sessions[-1] if stacks.sessions else None


def session_for(element: Tensor | Operation, session: Any) -> Any:
    """The session in which `eval()` or `run()` of this element happens."""
    is_op = hasattr(element, "outputs")
    action = "execute operation" if is_op else "evaluate tensor"
    method = "run" if is_op else "eval"
    which = "default" if session is None else "given"
    if session is None:
        session = get_default_session()
    if session is None:
        message = (
            f"Cannot {action} using `{method}()`: No default session is registered. Use `with "
            f"sess.as_default()` or pass an explicit session to `{method}(session=sess)`"
        )
        raise NoSession(None, element).attach(ValueError(message))
    if session.graph is not element.graph:
        message = (
            f"Cannot use the {which} session to {action}: its graph is different from the "
            "session's graph."
        )
        raise WrongGraph(element, session.graph).attach(ValueError(message))
    return session
