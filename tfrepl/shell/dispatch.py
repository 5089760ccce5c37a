"""Decides whether a line is Python or a command.

Real scripts bind names such as `step`, and `run -n` is valid Python, so neither "commands always
win" nor "Python wins when it parses" will do.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Container, Mapping
from types import MappingProxyType
from typing import NamedTuple

SHELL, HELP, PRINT = "!", "?", "p"  # The words of `!cmd`, `name?` and pdb's `p EXPR`.

_QUESTION = re.compile(r"\?{1,2}(%?[\w./:]*)|(%?[\w./:]+)\?{1,2}")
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
    aliases: Mapping[str, str] = MappingProxyType({}),
) -> Reading:
    """Read `line`, given the command words and the bound Python names.

    `wins_now` tells the words that beat even a bound name: the stepping words, while paused.
    `%word` is always read as a command, whether or not there is one. `aliases` are short words
    for commands, which give way to any Python that would run.
    """
    line = line.strip()
    if line.startswith("!"):
        return Reading(SHELL, line[1:].strip())
    if question := _QUESTION.fullmatch(line):
        return Reading(HELP, question[1] or question[2] or "")
    match = _FIRST_WORD.fullmatch(line)
    if not match:
        return Reading()
    percent, word, rest = match.groups()
    as_command = Reading(word, rest.strip())
    if percent:
        return as_command
    if word in aliases and (not rest or rest[0] == " ") and not _ASSIGNMENT.match(rest):
        is_python = word in bound and _parse(line) is not None
        if is_python or "\n" in line:
            return Reading(clash=None if rest or aliases[word] == PRINT else word)
        return Reading(aliases[word], rest.strip())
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
