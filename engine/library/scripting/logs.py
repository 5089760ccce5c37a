"""`tf.logging`: the standard library's logger named "tensorflow"."""

from __future__ import annotations

import functools
import logging
import sys
from collections import Counter
from logging import DEBUG, ERROR, FATAL, INFO, WARN
from typing import Any

__all__ = [
    *("DEBUG", "ERROR", "FATAL", "INFO", "WARN", "debug", "error", "fatal", "info", "warn"),
    *("warning", "log", "vlog", "log_if", "log_every_n", "log_first_n", "flush", "get_logger"),
    *("get_verbosity", "set_verbosity"),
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


vlog = log
debug = functools.partial(log, DEBUG)
info = functools.partial(log, INFO)
warn = warning = functools.partial(log, WARN)
error = functools.partial(log, ERROR)
fatal = functools.partial(log, FATAL)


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
