# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def debug(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args`, which shows only after `set_verbosity(DEBUG)`. """
def error(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` as an error. """
def fatal(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` at the highest level. The program goes on. """
def info(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args`, which shows only after `set_verbosity(INFO)`. """
def warning(msg: Any, *args: Any, **kwargs: Any) -> None:
    """Log `msg % args` as a warning. """
