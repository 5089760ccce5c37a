"""`tf.logging`: the standard library's logger named "tensorflow"."""

from __future__ import annotations

import functools
import logging
import sys
from collections import Counter
from collections.abc import Callable
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

from engine.builders.describing import describe

__all__ = [
    "DEBUG",
    "ERROR",
    "FATAL",
    "INFO",
    "WARN",
    "debug",
    "error",
    "fatal",
    "flush",
    "get_logger",
    "get_verbosity",
    "info",
    "log",
    "log_every_n",
    "log_first_n",
    "log_if",
    "set_verbosity",
    "vlog",
    "warn",
    "warning",
]

_calls: Counter[tuple[str, int]] = Counter()


@functools.cache
def get_logger() -> logging.Logger:
    logger = logging.getLogger("tensorflow")
    if not logging.getLogger().handlers:  # Otherwise the script has set up logging itself.
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger


def log(level: int, msg: Any, *args: Any, **kwargs: Any) -> None:
    get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


def _at_level(level: int) -> Callable[..., None]:
    def write(msg: Any, *args: Any, **kwargs: Any) -> None:
        log(level, msg, *args, **{"stacklevel": 3, **kwargs})

    return write


debug, info, warning, error, fatal = map(_at_level, (DEBUG, INFO, WARN, ERROR, FATAL))
vlog, warn = log, warning
describe(
    globals(),
    debug="Log `msg % args`, which shows only after `set_verbosity(DEBUG)`.",
    info="Log `msg % args`, which shows only after `set_verbosity(INFO)`.",
    warning="Log `msg % args` as a warning.",
    error="Log `msg % args` as an error.",
    fatal="Log `msg % args` at the highest level. The program goes on.",
)


def log_if(level: int, msg: Any, condition: Any, *args: Any) -> None:
    if condition:
        log(level, msg, *args)


def _earlier_calls() -> int:
    """How often the line that called our caller has done so before."""
    frame = sys._getframe(2)
    line = frame.f_code.co_filename, frame.f_lineno
    _calls[line] += 1
    return _calls[line] - 1


def log_every_n(level: int, msg: Any, n: int, *args: Any) -> None:
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: Any, n: int, *args: Any) -> None:
    log_if(level, msg, _earlier_calls() < n, *args)


def get_verbosity() -> int:
    return get_logger().getEffectiveLevel()


def set_verbosity(v: int | str) -> None:
    get_logger().setLevel(v)


def flush() -> None:
    for handler in get_logger().handlers:
        handler.flush()
