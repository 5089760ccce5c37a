"""One decorated function gives a command's parser, help, completion and reference entry.

    @command("Look", paged=True)
    def consumers(workspace: Workspace, name: Node, *, depth: int = 2) -> NodeTree:
        '''Show what reads a node.

        Further paragraphs are for `help consumers` and the manual.

        --depth: How many levels to show.
        > consumers logits --depth 3
        '''

Positional parameters are words, keyword-only ones are flags, and a trailing underscore is dropped
(`continue_`, `for_`). Annotations say how words are read: see `arguments`. The function returns
data for `render`, and raises CommandError when the user asks for something that cannot be done.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from tfrepl.commands.arguments import PLAIN_KINDS, ArgumentKind, choice

Group = Literal["Look", "Run", "Step", "Files"]
_Function = TypeVar("_Function", bound=Callable[..., object])

_DECLARATION = re.compile(r"^@command\(.*?^def (\w+?)_?\(", re.MULTILINE | re.DOTALL)
_declared: dict[str, Command] = {}


@dataclass(frozen=True)
class Parameter:
    """A word or a flag of a command. `kind` is None for a switch, and `flag` empty for a word."""

    name: str
    kind: ArgumentKind | None
    flag: str
    many: bool
    required: bool
    help: str

    @property
    def metavar(self) -> str:
        """What stands for the value in a usage line."""
        if self.kind is None:
            return ""
        word = self.kind.metavar if self.flag else ""
        return (word or self.name.rstrip("_").upper()) + ("..." if self.many else "")


@dataclass(frozen=True)
class Command:
    """A declared command. Its signature and docstring are read on first use."""

    name: str
    function: Callable[..., object]
    group: Group
    own_usage: str
    short: Mapping[str, str]
    paged: bool
    repeats: bool
    looks: bool

    @functools.cached_property
    def _doc(self) -> list[str]:
        # An indented line continues the one above.
        return re.sub(r"\n +", " ", inspect.cleandoc(self.function.__doc__ or "")).splitlines()

    @property
    def summary(self) -> str:
        """The first line of the docstring."""
        return self._doc[0]

    @property
    def paragraphs(self) -> list[str]:
        """The prose after the first line."""
        prose = "\n".join(line for line in self._doc[1:] if not line.startswith(("--", "> ")))
        return [" ".join(part.split()) for part in prose.split("\n\n") if part.strip()]

    @property
    def examples(self) -> list[str]:
        """The docstring's lines that start with `> `."""
        return [line[2:] for line in self._doc if line.startswith("> ")]

    @functools.cached_property
    def parameters(self) -> list[Parameter]:
        """Everything that the function takes after the workspace."""
        hints = typing.get_type_hints(self.function, include_extras=True)
        helps = dict(line.split(": ", 1) for line in self._doc if line.startswith("--"))
        found = []
        for parameter in list(inspect.signature(self.function).parameters.values())[1:]:
            kind, many = _read_annotation(hints[parameter.name])
            variadic = parameter.kind is parameter.VAR_POSITIONAL
            flag = ""
            if parameter.kind is parameter.KEYWORD_ONLY:
                flag = "--" + parameter.name.rstrip("_").replace("_", "-")
            required = parameter.default is parameter.empty and not variadic
            found.append(
                Parameter(
                    parameter.name, kind, flag, many or variadic, required, helps.get(flag, "")
                )
            )
        return found

    @property
    def positionals(self) -> list[Parameter]:
        """The parameters that are given as plain words."""
        return [parameter for parameter in self.parameters if not parameter.flag]

    @functools.cached_property
    def flags(self) -> dict[str, Parameter]:
        """The parameters that are given as flags, under their long and short spellings."""
        flags = {parameter.flag: parameter for parameter in self.parameters if parameter.flag}
        return flags | {short: flags[flag] for short, flag in self.short.items()}

    @property
    def usage(self) -> str:
        """Such as `consumers NAME [--depth N]`."""
        if self.own_usage:
            return self.own_usage
        shortest = {flag: short for short, flag in self.short.items()}
        words = [self.name]
        for parameter in self.parameters:
            word = f"{shortest.get(parameter.flag, parameter.flag)} {parameter.metavar}".strip()
            words.append(word if parameter.required else f"[{word}]")
        return " ".join(words)


def command(
    group: Group,
    *,
    usage: str = "",
    short: Mapping[str, str] | None = None,
    paged: bool = False,
    repeats: bool = False,
    looks: bool = False,
) -> Callable[[_Function], _Function]:
    """Declare a command.

    `usage` replaces the generated usage line. `short` is such as `{"-o": "--output"}`. A `paged`
    listing goes through a pager when it is long. One that `repeats` is run again by a bare Enter.
    One that only `looks`, as all of the "Look" group do, keeps no node that its arguments make.
    While a run is paused, the words of the "Step" group win over Python names.
    """

    def declare(function: _Function) -> _Function:
        name = function.__name__.rstrip("_")
        only_looks = looks or group == "Look"
        _declared[name] = Command(
            name, function, group, usage, short or {}, paged, repeats, only_looks
        )
        return function

    return declare


@functools.cache
def command_modules() -> dict[str, str]:
    """Map each command word to its module.

    The sources are scanned rather than imported, so that `-c nodes` does not pay for the debugger,
    the diagnoses and the pictures.
    """
    return {
        word: f"{__package__}.{file.stem}"
        for file in sorted(Path(__file__).parent.glob("*.py"))
        for word in _DECLARATION.findall(file.read_text(encoding="utf-8"))
    }


def find_command(word: str) -> Command:
    """Return the command for one of the words of `command_modules`."""
    importlib.import_module(command_modules()[word])
    return _declared[word]


def all_commands() -> list[Command]:
    """Return every command, group by group."""
    groups = typing.get_args(Group)
    return sorted(map(find_command, command_modules()), key=lambda each: groups.index(each.group))


def _read_annotation(hint: Any) -> tuple[ArgumentKind | None, bool]:
    """Return how to read a parameter's words, and whether it takes several."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return _read_annotation(arguments[0])
    if origin in (Sequence, list):
        return _read_annotation(arguments[0])[0], True
    if origin is Annotated:
        return arguments[1], False
    if origin is Literal:
        return choice(arguments), False
    return (None if hint is bool else PLAIN_KINDS[hint]), False
