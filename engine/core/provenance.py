"""Where in the user's code something happened: recorded cheaply, resolved when asked for."""

from __future__ import annotations

import itertools
import os
import sys
from types import CodeType, FrameType
from typing import Any, NamedTuple

# (epoch, code, offset, code, offset, ...), innermost call first. Frames are never kept, since
# they would keep every local variable alive. Empty for a node that came from a file.
Origin = tuple[Any, ...]

_MAX_FRAMES = 48
ENGINE_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

# A host adds its own folder, so that its frames do not pass for the user's.
hidden_folders = [ENGINE_FOLDER]
# Set by the host to tell apart two executions of the same code, such as a notebook cell.
epoch: object = None


class Site(NamedTuple):
    """One call in progress: a code object and the offset of its instruction."""

    code: CodeType
    offset: int

    @property
    def file(self) -> str:
        return self.code.co_filename

    @property
    def function(self) -> str:
        return self.code.co_name

    @property
    def line(self) -> int:
        for start, end, line in self.code.co_lines():
            if start <= self.offset < end and line is not None:
                return line
        return self.code.co_firstlineno

    @property
    def span(self) -> tuple[int | None, int | None, int | None, int | None]:
        """The expression being evaluated: first line, last line, first and last column."""
        positions = itertools.islice(self.code.co_positions(), self.offset // 2, None)
        return next(positions, (None, None, None, None))

    @property
    def in_engine(self) -> bool:
        return self.file.startswith(ENGINE_FOLDER)

    @property
    def is_users(self) -> bool:
        return is_users_file(self.file)


def is_users_file(file: str) -> bool:
    if file.startswith((*hidden_folders, "<frozen ")):
        return False
    return not file.startswith(_STANDARD_LIBRARY) or "site-packages" in file


def capture(skip: int = 1) -> Origin:
    """Record the calls in progress, leaving out the `skip` innermost above this one."""
    origin = [epoch]
    frame: FrameType | None = sys._getframe(skip)
    while frame is not None:
        origin += frame.f_code, frame.f_lasti
        frame = frame.f_back
    return tuple(origin[: 1 + 2 * _MAX_FRAMES])


def epoch_of(origin: Origin) -> object:
    return origin[0] if origin else None


def sites(origin: Origin) -> list[Site]:
    """Every recorded call, the engine's own included, innermost first."""
    return list(map(Site, origin[1::2], origin[2::2]))


def user_sites(origin: Origin) -> list[Site]:
    """The calls in the user's code, innermost first."""
    return [site for site in sites(origin) if site.is_users]


def user_site(origin: Origin) -> Site | None:
    """The innermost call in the user's code."""
    for code, offset in zip(origin[1::2], origin[2::2]):
        if is_users_file(code.co_filename):
            return Site(code, offset)
    return None
