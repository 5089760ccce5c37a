"""The annotations that say how a command's words are read and completed.

    Node     an Operation                 Fetch    a Tensor, or an Operation that has no outputs
    Value    a Tensor                     OpName   the name of an op type
    Text     the remaining words, unread, for a command with a syntax of its own

`Path`, `int`, `float`, `str`, `Literal[...]` and `bool` (a switch) work as well. As `*args`, or in
a Sequence for a flag, a NAME may be a glob or a list that gives several nodes.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from engine.core.operation import Operation, Tensor
from tfrepl.analysis.nodes import op_of
from tfrepl.errors import UsageError
from tfrepl.workspace.resolve import as_tensor, resolve, resolve_one

if TYPE_CHECKING:
    from tfrepl.workspace.state import Workspace

Completion = Literal["", "node", "path", "op", "feed", "fed", "command"]


class ArgumentKind(NamedTuple):
    """How to read one word. Put one in `Annotated` for a new kind of argument."""

    read: Callable[[Workspace, str], Any]
    metavar: str = ""
    complete: Completion | Sequence[str] = ""
    read_many: Callable[[Workspace, str], Sequence[Any]] | None = None
    spaces: bool = False  # As the last word, it takes the rest of the line.
    expression: bool = False  # `a + b` is one word.
    bare: str = ""  # The word that a flag stands for when none follows it.


def verbatim(workspace: Workspace, word: str) -> str:
    """Read a word as it was typed."""
    return word


def unquote(word: str) -> str:
    """Take off the quotes, or the backslashes before spaces, that a shell user would type."""
    if word[:1] in ("'", '"') and word[1:].endswith(word[0]):
        return word[1:-1]
    return word.replace("\\ ", " ")


def quote(word: str) -> str:
    """The inverse of `unquote`, for lines that we suggest."""
    return shlex.quote(word) if " " in word else word


def read_path(workspace: Workspace, word: str) -> Path:
    """Read a file name, which may be quoted or start with `~`."""
    return Path(os.path.expanduser(unquote(word)))


def choice(options: Sequence[str]) -> ArgumentKind:
    """A word from a fixed list, in any letter case."""

    def read(workspace: Workspace, word: str) -> str:
        for option in options:
            if option.lower() == word.lower():
                return option
        raise UsageError(f"`{word}` is not one of: {', '.join(options)}.")

    return ArgumentKind(read, complete=options)


def _number(convert: Callable[[str], Any], what: str) -> ArgumentKind:
    def read(workspace: Workspace, word: str) -> Any:
        try:
            return convert(word)
        except ValueError:
            raise UsageError(f"`{word}` is not {what}.") from None

    return ArgumentKind(read, "N")


def _name(metavar: str, convert: Callable[[Tensor | Operation], Any]) -> ArgumentKind:
    return ArgumentKind(
        lambda workspace, word: convert(resolve_one(workspace, word)),
        metavar,
        "node",
        lambda workspace, word: [convert(element) for element in resolve(workspace, word)],
        spaces=True,
        expression=True,
    )


Node = Annotated[Operation, _name("NAME", op_of)]
Value = Annotated[Tensor, _name("NAME", as_tensor)]
Fetch = Annotated[Tensor | Operation, _name("FETCH", lambda element: element)]
OpName = Annotated[str, ArgumentKind(verbatim, "TYPE", "op")]
Text = Annotated[str, ArgumentKind(verbatim, complete="node", spaces=True)]

PLAIN_KINDS: dict[type, ArgumentKind] = {
    str: ArgumentKind(lambda workspace, word: unquote(word)),
    int: _number(int, "a whole number"),
    float: _number(float, "a number"),
    Path: ArgumentKind(read_path, "FILE", "path", spaces=True),
}
