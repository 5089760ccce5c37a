"""Chooses between a batch and the prompt."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from tfrepl.commands.workspace import Workspace
from tfrepl.shell.batch import Batch


def run_shell(
    workspace: Workspace, lines: Sequence[str] | None = None, *, first_screen: str = ""
) -> None:
    """Run `lines`, or else standard input. A failure in a batch raises SystemExit(1).

    `first_screen` is a line to run before the first prompt, or in place of empty input.
    """
    if lines is not None:
        Batch(workspace, lines).interact()
        return
    batch = Batch(workspace, (line.removeprefix("\ufeff") for line in sys.stdin or ()))
    batch.interact()
    if not batch.executed:
        Batch(workspace, [first_screen]).interact()
