"""What programs of TensorFlow 1's time expect of Python, and today's has dropped."""

from __future__ import annotations

import collections
import collections.abc
import random
import time
from typing import Any

from tfrepl.scripts.compat import old_numpy

_PYTHON_2_SYNTAX = (
    "Missing parentheses in call to",
    "multiple exception types must be parenthesized",
    "leading zeros in decimal integer literals",
    "Lambda expression parameters cannot be parenthesized",
    "Function parameters cannot be parenthesized",
    "inconsistent use of tabs",
)
_PYTHON_2_NAMES = {
    NameError: {"xrange", "raw_input", "unicode", "unichr", "basestring", "long", "reload"},
    AttributeError: {"iteritems", "iterkeys", "itervalues", "has_key", "maxint", "izip"},
    ModuleNotFoundError: {"cPickle", "cStringIO", "StringIO", "urllib2", "Queue", "ConfigParser"},
}


_SAMPLE = random.sample


def _sample(population: Any, k: int, **options: Any) -> list[Any]:
    """`random.sample`, which until Python 3.11 also took sets, and a dict's keys or items."""
    is_set = isinstance(population, collections.abc.Set)
    return _SAMPLE(tuple(population) if is_set else population, k, **options)


def restore_removed_names() -> None:
    """Put the names back, in this process. Those that still exist stay as they are."""
    old_numpy.restore()
    for name in collections.abc.__all__:
        vars(collections).setdefault(name, getattr(collections.abc, name))
    vars(time).setdefault("clock", time.perf_counter)
    vars(random)["sample"] = _sample


def python_2_sign(error: BaseException) -> str | None:
    """What in an error shows that the program was written for Python 2, if anything does."""
    if isinstance(error, SyntaxError):
        return error.msg if error.msg.startswith(_PYTHON_2_SYNTAX) else None
    name = getattr(error, "name", None)
    if name in _PYTHON_2_NAMES.get(type(error), ()):
        return f"`{name}` is gone from Python 3"
    return None
