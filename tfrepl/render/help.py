"""Help on commands, for the screen and as the manual's reference page."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfrepl.render.registry import Screen, renderer
from tfrepl.render.text import Block, Paragraph, Span, with_code

_NAMES = (
    "A NAME is a Python name that holds a graph object, else a node or tensor name, else a glob or "
    "a Python expression. Any other line is Python. If a Python name hides a command, put `%` "
    "before the command. `name?` describes anything, and `!cmd` runs a shell command. `quit` or "
    "Ctrl-D leaves."
)


@dataclass
class CommandHelp:
    """All that a command's declaration says. `flags` maps each flag's usage to its meaning."""

    name: str
    group: str
    usage: str
    summary: str
    paragraphs: Sequence[str]
    flags: dict[str, str]
    examples: Sequence[str]


@dataclass
class PythonHelp:
    """What `name?` says of a Python object: its signature or value, and its docstring."""

    heading: str
    text: str


@renderer
def _python(result: PythonHelp, screen: Screen) -> Iterator[Block]:
    yield Paragraph(Span(result.heading, "heading"))
    yield from (f"  {line}".rstrip() for line in result.text.expandtabs().splitlines())


@dataclass
class CommandList:
    """Every command, group by group."""

    commands: Sequence[CommandHelp]


@renderer
def _command(result: CommandHelp, screen: Screen) -> Iterator[Block]:
    yield Paragraph(Span(result.usage, "heading"))
    for paragraph in (result.summary, *result.paragraphs):
        yield ""
        yield Paragraph(with_code(paragraph), "  ")
    if result.flags:
        yield ""
    width = max(map(len, result.flags), default=0)
    for flag, meaning in result.flags.items():
        yield Paragraph(with_code(meaning), Span(f"  {flag:{width}}  ", "code"))
    if result.examples:
        yield ""
    for example in result.examples:
        yield [Span("  tfrepl> ", "faint"), example]


@renderer
def _commands(result: CommandList, screen: Screen) -> Iterator[Block]:
    width = max(len(command.name) for command in result.commands)
    for group, commands in itertools.groupby(result.commands, lambda command: command.group):
        yield Span(group, "heading")
        for command in commands:
            yield Paragraph(with_code(command.summary), Span(f"  {command.name:{width}}  ", "code"))
    yield ""
    yield Paragraph(with_code(f"`help COMMAND` says more. {_NAMES}"))


def reference_page(result: CommandList) -> str:
    """Return the Markdown of docs/commands.md."""
    lines = [
        "# Commands",
        "",
        "<!-- Generated: python -m tfrepl.commands.help > docs/commands.md -->",
        "",
        f"{_NAMES} [The shell](shell.md) gives the full rules.",
        "",
        "| Group | Command | What it does |",
        "|---|---|---|",
    ]
    lines += [f"| {c.group} | [`{c.name}`](#{c.name}) | {c.summary} |" for c in result.commands]
    for group, commands in itertools.groupby(result.commands, lambda command: command.group):
        lines += ["", f"## {group}"]
        for command in commands:
            lines += _reference_entry(command)
    return "\n".join(lines) + "\n"


def _reference_entry(command: CommandHelp) -> list[str]:
    lines = ["", f"### {command.name}", "", f"    {command.usage}"]
    for paragraph in (command.summary, *command.paragraphs):
        lines += ["", paragraph]
    if command.flags:
        lines += ["", *(f"- `{flag}`: {meaning}" for flag, meaning in command.flags.items())]
    if command.examples:
        lines += ["", "```", *(f"tfrepl> {example}" for example in command.examples), "```"]
    return lines
