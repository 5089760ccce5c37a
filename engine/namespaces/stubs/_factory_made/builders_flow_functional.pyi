# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def foldl(fn: Any, elems: Any, initializer: Any = None, parallel_iterations: int = 10,
    back_prop: bool = True, swap_memory: bool = False, name: str | None = None) -> Any:
    """Reduce the rows of `elems` by `fn(total, row)`, from the first to the last.

    Without `initializer`, the total starts as the first row that is taken. """
def foldr(fn: Any, elems: Any, initializer: Any = None, parallel_iterations: int = 10,
    back_prop: bool = True, swap_memory: bool = False, name: str | None = None) -> Any:
    """Reduce the rows of `elems` by `fn(total, row)`, from the last to the first.

    Without `initializer`, the total starts as the first row that is taken. """
