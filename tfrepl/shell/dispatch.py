"""Decides whether a line is Python or a command.

Real scripts bind names such as `step`, and `run -n` is valid Python, so neither "commands always
win" nor "Python wins when it parses" will do.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Container
from typing import NamedTuple

_FIRST_WORD = re.compile(r"(%?)([A-Za-z_]\w*)(.*)", re.DOTALL)
_ASSIGNMENT = re.compile(r"\s*(,[\w\s,]*)?([-+*/%@&|^]|\*\*|//|<<|>>)?=(?!=)")


class Reading(NamedTuple):
    """What a line means. `word` is None for Python, and `clash` names a command that lost."""

    word: str | None = None
    rest: str = ""
    clash: str | None = None


def read_line(
    line: str,
    commands: Container[str],
    bound: Container[str],
    wins_now: Callable[[str], bool] = lambda word: False,
) -> Reading:
    """Read `line`, given the command words and the bound Python names.

    `wins_now` tells the words that beat even a bound name: the stepping words, while paused.
    `%word` is always read as a command, whether or not there is one.
    """
    line = line.strip()
    match = _FIRST_WORD.fullmatch(line)
    if not match:
        return Reading()
    percent, word, rest = match.groups()
    as_command = Reading(word, rest.strip())
    if percent:
        return as_command
    if word not in commands or "\n" in line or rest.startswith(("(", "[", ".")):
        return Reading()
    statements = _parse(line)
    if _ASSIGNMENT.match(rest) or (statements and isinstance(statements[0], ast.AnnAssign)):
        return Reading()
    if statements is None or word not in bound or wins_now(word):
        return as_command
    return Reading(clash=word)


def _parse(line: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(line).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
