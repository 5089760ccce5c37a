"""Linux's Landlock, which needs no privilege: the backstop for what C code does by itself."""

from __future__ import annotations

import ctypes
import functools
import os
import struct
import sys

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # The same on every architecture.
_ASK_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38

_EXECUTE, _WRITE_FILE, _REFER, _TRUNCATE = 1 << 0, 1 << 1, 1 << 13, 1 << 14
_REMOVE_AND_MAKE = 0b1_1111_1111 << 4
_BIND_AND_CONNECT_TCP = _SIGNALS_AND_ABSTRACT_SOCKETS = 0b11
_FIRST_WITH_TRUNCATE, _FIRST_WITH_NETWORK, _FIRST_WITH_SCOPES = 3, 4, 6

_libc = ctypes.CDLL(None, use_errno=True)


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = _libc.syscall(ctypes.c_long(number), *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), "Landlock: " + os.strerror(ctypes.get_errno()))
    return result


@functools.cache
def version() -> int:
    """The version of the kernel's interface, or 0 if it has none."""
    try:
        return _call(_CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def confine(scratch: str) -> bool:
    """Forbid writing outside `scratch`, programs and TCP. False if files are not fully safe."""
    if version() < _FIRST_WITH_TRUNCATE:
        return False
    writing = _WRITE_FILE | _REMOVE_AND_MAKE | _REFER | _TRUNCATE
    network = _BIND_AND_CONNECT_TCP if version() >= _FIRST_WITH_NETWORK else 0
    scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if version() >= _FIRST_WITH_SCOPES else 0
    handled = struct.pack("=QQQ", writing | _EXECUTE, network, scopes)
    rules = _call(_CREATE_RULESET, handled, len(handled), 0)
    for path, rights in ((scratch, writing), (os.devnull, _WRITE_FILE | _TRUNCATE)):
        place = os.open(path, os.O_RDONLY)
        _call(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
        os.close(place)
    _libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
    _call(_RESTRICT_SELF, rules, 0)
    os.close(rules)
    return True
