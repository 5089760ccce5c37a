"""`help`. Run as a program, this module prints the manual's reference page."""

from __future__ import annotations

from typing import Annotated

from tfrepl.analysis.spelling import closest
from tfrepl.commands.arguments import ArgumentKind, verbatim
from tfrepl.commands.declare import Command, all_commands, command, command_modules, find_command
from tfrepl.errors import CommandError
from tfrepl.render.help import CommandHelp, CommandList, reference_page
from tfrepl.workspace.state import Workspace

CommandWord = Annotated[str, ArgumentKind(verbatim, complete="command")]


@command("Files", paged=True)
def help_(workspace: Workspace, command_: CommandWord = "") -> CommandHelp | CommandList:
    """List the commands, or describe one.

    `COMMAND --help` does the same. Python's own help is still there, as `help(tf.matmul)`.

    > help feed
    """
    word = command_.removeprefix("%")
    if not word:
        return command_list()
    if word not in command_modules():
        guesses = [f"Did you mean `{guess}`?" for guess in closest(word, command_modules(), 1)]
        message = f"There is no command `{word}`."
        raise CommandError(message, *guesses or ["`help` lists the commands."])
    return _describe(find_command(word))


def command_list() -> CommandList:
    """Describe every command."""
    return CommandList([_describe(each) for each in all_commands()])


def _describe(declared: Command) -> CommandHelp:
    shorts = {flag: f"{short}, " for short, flag in declared.short.items()}
    flags = {
        f"{shorts.get(each.flag, '')}{each.flag} {each.metavar}".strip(): each.help
        for each in declared.parameters
        if each.flag
    }
    return CommandHelp(
        declared.name,
        declared.group,
        declared.usage,
        declared.summary,
        declared.paragraphs,
        flags,
        declared.examples,
    )


if __name__ == "__main__":
    print(reference_page(command_list()), end="")
