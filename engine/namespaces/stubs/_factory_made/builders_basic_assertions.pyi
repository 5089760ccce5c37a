# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def assert_equal(x: Any, y: Any, data: Any = None, summarize: int | None = None,
    message: Any = None, name: str | None = None) -> Operation:
    """Make an op that fails unless `x == y` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_greater(x: Any, y: Any, data: Any = None, summarize: int | None = None,
    message: Any = None, name: str | None = None) -> Operation:
    """Make an op that fails unless `x > y` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_greater_equal(x: Any, y: Any, data: Any = None, summarize: int | None = None,
    message: Any = None, name: str | None = None) -> Operation:
    """Make an op that fails unless `x >= y` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_less(x: Any, y: Any, data: Any = None, summarize: int | None = None, message: Any = None,
    name: str | None = None) -> Operation:
    """Make an op that fails unless `x < y` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_less_equal(x: Any, y: Any, data: Any = None, summarize: int | None = None,
    message: Any = None, name: str | None = None) -> Operation:
    """Make an op that fails unless `x <= y` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_negative(x: Any, data: Any = None, summarize: int | None = None, message: Any = None,
    name: str | None = None) -> Operation:
    """Make an op that fails unless `x < 0` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_non_negative(x: Any, data: Any = None, summarize: int | None = None, message: Any = None,
    name: str | None = None) -> Operation:
    """Make an op that fails unless `x >= 0` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_non_positive(x: Any, data: Any = None, summarize: int | None = None, message: Any = None,
    name: str | None = None) -> Operation:
    """Make an op that fails unless `x <= 0` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_none_equal(x: Any, y: Any, data: Any = None, summarize: int | None = None,
    message: Any = None, name: str | None = None) -> Operation:
    """Make an op that fails unless `x != y` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
def assert_positive(x: Any, data: Any = None, summarize: int | None = None, message: Any = None,
    name: str | None = None) -> Operation:
    """Make an op that fails unless `x > 0` everywhere.

    The op checks only in a run that needs it: put it in `control_dependencies`. """
