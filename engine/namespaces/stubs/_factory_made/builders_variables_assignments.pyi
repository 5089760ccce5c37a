# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def scatter_add(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Add `updates` to the rows `indices`. A repeated index adds each time.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_div(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Divide the rows `indices` by `updates`.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_max(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Raise the rows `indices` to `updates`, where those are larger.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_min(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Lower the rows `indices` to `updates`, where those are smaller.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_mul(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Multiply the rows `indices` by `updates`.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_nd_add(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Add `updates` at the coordinates `indices`.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_nd_sub(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Subtract `updates` at the coordinates `indices`.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_nd_update(ref: Any, indices: Any, updates: Any, use_locking: bool = True,
    name: str | None = None) -> Any:
    """Replace the elements or slices at the coordinates `indices` by `updates`.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_sub(ref: Any, indices: Any, updates: Any, use_locking: bool = False,
    name: str | None = None) -> Any:
    """Subtract `updates` from the rows `indices`.

    It changes the variable `ref` when it is run, and gives its new value. """
def scatter_update(ref: Any, indices: Any, updates: Any, use_locking: bool = True,
    name: str | None = None) -> Any:
    """Replace the rows `indices` by `updates`.

    It changes the variable `ref` when it is run, and gives its new value. """
