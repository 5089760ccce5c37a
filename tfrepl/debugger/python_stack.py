"""The user's Python calls at a stop, and the one among them that is chosen."""

from __future__ import annotations

import ctypes
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from engine.core import provenance
from tfrepl.source.frames import SourceLine
from tfrepl.source.syntax import module_of

# What lies outside these is not the program: they run a typed line, and a script.
_HOSTS = ("tfrepl.shell.", "tfrepl.scripts.program")


class Call(NamedTuple):
    """A call of the user's that is in progress, or that was when an exception left it."""

    frame: FrameType
    line: SourceLine
    through: str = ""  # The installed package by way of which it was called, if any.

    @property
    def function(self) -> str:
        return self.frame.f_code.co_qualname


@dataclass
class Stack:
    """`calls` has the innermost first, and may be empty, as for a run that a command began."""

    calls: list[Call]
    index: int = 0

    @classmethod
    def of(cls, frame: FrameType | None = None) -> Stack:
        """The calls that lead to `frame`, or to here."""
        return cls(_users_calls(traceback.walk_stack(frame or sys._getframe())))

    @classmethod
    def of_error(cls, error: BaseException) -> Stack:
        """The calls that `error` came out of."""
        return cls(_users_calls(reversed(list(traceback.walk_tb(error.__traceback__)))))

    @property
    def chosen(self) -> Call | None:
        return self.calls[self.index] if self.calls else None

    def will_have(self, name: str) -> bool:
        """Whether one of the calls' files gives `name` a value somewhere."""
        return any(name in module_of(call.line.file).bound for call in self.calls)

    def frames(self, start: int = 0) -> list[FrameType]:
        """The frames from the one at `start` outwards."""
        return [call.frame for call in self.calls[start:]]


def _users_calls(frames: Iterable[tuple[FrameType, int]]) -> list[Call]:
    calls: list[Call] = []
    for frame, line in frames:
        file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
        owner = provenance.owner_of(file)
        if owner is provenance.Owner.OURS and module.startswith(_HOSTS):
            break
        if owner is provenance.Owner.USER:
            calls.append(Call(frame, SourceLine(file, line or frame.f_code.co_firstlineno)))
        elif owner is provenance.Owner.INSTALLED and calls:
            calls[-1] = calls[-1]._replace(through=module.partition(".")[0])
    return calls


def has_local(frame: FrameType, name: str) -> bool:
    """Whether `name` is a variable of the frame's own, even one that has no value yet."""
    code = frame.f_code
    return name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)


def set_local(frame: FrameType, name: str, value: Any) -> None:
    """Assign a function's variable, so that the function itself sees the new value."""
    frame.f_locals[name] = value
    if sys.version_info < (3, 13):  # Until then, `f_locals` is only a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))
