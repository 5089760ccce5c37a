"""What programs of TensorFlow 1's time expect of NumPy and Python, and today's have dropped."""

from __future__ import annotations

import collections
import collections.abc
import gc
import math
import time
from typing import Any

import numpy as np

_FROM_TEXT = np.fromstring


def _fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> Any:
    if sep:
        return _FROM_TEXT(string, dtype, count, sep=sep)
    return np.frombuffer(
        string.encode() if isinstance(string, str) else string, dtype, count
    ).copy()


_NUMPY_NAMES = {
    "int": int,
    "float": float,
    "complex": complex,
    "object": object,
    "str": str,
    "unicode": str,
    "string_": np.bytes_,
    "unicode_": np.str_,
    "float_": np.float64,
    "complex_": np.complex128,
    "bool8": np.bool_,
    "int0": np.intp,
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), np.inf),
    "NINF": -np.inf,
    "NaN": np.nan,
    "NAN": np.nan,
    "math": math,
    "product": np.prod,
    "cumproduct": np.cumprod,
    "alltrue": np.all,
    "sometrue": np.any,
    "round_": np.round,
    "mat": np.asmatrix,
    "row_stack": np.vstack,
    "trapz": np.trapezoid,
    "asscalar": lambda a: a.item(),
    "asfarray": lambda a, dtype=np.float64: np.asarray(a, dtype),
    "in1d": lambda ar1, ar2, **options: np.isin(ar1, ar2, **options).ravel(),
}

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


def restore_removed_names() -> None:
    """Put the names back, in this process. Those that still exist stay as they are."""
    for name, value in _NUMPY_NAMES.items():
        vars(np).setdefault(name, value)
    vars(np)["fromstring"] = _fromstring
    # Nearly every TFRecord writer calls `array.tostring()`. A built-in type refuses new
    # attributes, so this goes to the dict behind its read-only view.
    (array_methods,) = gc.get_referents(vars(np.ndarray))
    array_methods.setdefault("tostring", np.ndarray.tobytes)
    for name in ("Callable", "Iterable", "Iterator", "Mapping", "MutableMapping", "Sequence"):
        vars(collections).setdefault(name, getattr(collections.abc, name))
    vars(time).setdefault("clock", time.perf_counter)


def python_2_sign(error: BaseException) -> str | None:
    """What in an error shows that the program was written for Python 2, if anything does."""
    if isinstance(error, SyntaxError):
        return error.msg if error.msg.startswith(_PYTHON_2_SYNTAX) else None
    name = getattr(error, "name", None)
    if name in _PYTHON_2_NAMES.get(type(error), ()):
        return f"`{name}` is gone from Python 3"
    return None
