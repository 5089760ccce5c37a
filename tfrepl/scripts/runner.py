"""`tfrepl run`: a program under the debugger."""

from __future__ import annotations

import json
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import engine
from engine.core import provenance
from tfrepl.commands import control
from tfrepl.commands.errors import CommandError
from tfrepl.commands.workspace import Workspace
from tfrepl.debugger.history import history
from tfrepl.render.messages import Refusal
from tfrepl.scripts.legacy import python_2_sign
from tfrepl.scripts.program import Program, exit_status, traceback_text

_FAILURE = 1
_CANNOT_START = 2
_INTERRUPTED = 130


def run_script(
    workspace: Workspace,
    path: Path,
    arguments: Sequence[str] = (),
    *,
    report: Path | None = None,
    stop_at_run: int | None = None,
    batch: bool = False,
    checks: bool = True,
) -> int:
    """Run a script or a notebook, and return its exit status."""
    report = report and report.absolute()  # The script may change the working folder.
    try:
        program = Program(path, arguments)
    except CommandError as error:
        workspace.output.fail(Refusal(error.code, str(error), error.fixes))
        return _CANNOT_START
    workspace.namespace = program.namespace
    at_terminal = not batch and sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    if at_terminal:
        control.pause_on_interrupt(workspace)
    if stop_at_run is not None:
        control.stop_at_run(workspace, stop_at_run)
    elif not at_terminal:
        history.kept_bytes = 0  # Nobody can ask to rewind.

    status, failure = _outcome(workspace, program)
    if failure is not None:
        _show_failure(workspace, failure)
    if report is not None:
        report.write_text(json.dumps({"diagnoses": []}) + "\n", encoding="utf-8")
    if failure is not None and at_terminal and not isinstance(failure, SyntaxError):
        _post_mortem(workspace, failure)
    return status


def _outcome(workspace: Workspace, program: Program) -> tuple[int, Exception | None]:
    try:
        program.run(lambda text: workspace.output.warn(text, "note"))
    except SystemExit as leaving:
        return exit_status(leaving), None
    except KeyboardInterrupt:
        return _INTERRUPTED, None
    except BrokenPipeError:
        raise
    except Exception as error:
        return _FAILURE, error
    return 0, None


def _show_failure(workspace: Workspace, error: Exception) -> None:
    sys.stdout.flush()
    sys.stderr.write(traceback_text(error))
    if sign := python_2_sign(error):
        summary = f"This is Python 2 source ({sign}), and tfrepl runs Python 3."
        fix = "Convert a copy with `2to3 -w` (part of Python up to 3.12), then run that."
        workspace.output.fail(Refusal("python-2", summary, [fix]))


def _post_mortem(workspace: Workspace, error: Exception) -> None:
    """Leave the user in the shell, with the names that the failing code could see."""
    names = {"tf": engine, "np": np, **workspace.namespace}
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if provenance.is_users_file(frame.f_code.co_filename):
            names.update(frame.f_locals)
    workspace.namespace = names
    position = control.open_post_mortem(workspace, error)
    if position is None:
        workspace.follow_python()
    workspace.output.show(position)
    workspace.interact(lambda: False)
