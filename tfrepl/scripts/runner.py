"""`tfrepl run`: a program under the debugger."""

from __future__ import annotations

import contextlib
import json
import sys
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

import engine
from engine.core import provenance
from engine.runtime.session import run_of
from tfrepl.datafiles.destinations import check_report_path, replace_bytes
from tfrepl.debugger.history import history
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.errors import CommandError
from tfrepl.render.messages import Message, Refusal
from tfrepl.scripts.compat.old_python import python_2_sign
from tfrepl.scripts.interrupts import pausing_on_interrupt
from tfrepl.scripts.program import Program, exit_status, traceback_text
from tfrepl.workspace.diagnoses import DiagnosisLog
from tfrepl.workspace.run_control import RunControl, keep_feeds
from tfrepl.workspace.state import Workspace

_FAILURE = 1
_CANNOT_START = 2
_INTERRUPTED = 130


def run_script(
    workspace: Workspace,
    path: str,
    arguments: Sequence[str] = (),
    *,
    report: Path | None = None,
    stop_at_run: int | None = None,
    batch: bool = False,
    checks: bool = True,
) -> int:
    """Run a script or a notebook, and return its exit status."""
    try:
        if report is not None:
            check_report_path(report)
            report = report.absolute()  # The script may change the working folder.
        program = Program(path, arguments)
    except CommandError as error:
        workspace.output.fail(Refusal(error.code, str(error), error.fixes))
        return _CANNOT_START
    workspace.namespace = program.namespace
    at_terminal = not batch and sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    interrupts = contextlib.ExitStack()
    if at_terminal or stop_at_run is not None:
        controller = workspace.part(RunControl).controller
        controller.stop_at_run = stop_at_run
        if at_terminal:
            interrupts.enter_context(pausing_on_interrupt(controller))
    else:
        history.kept_bytes = 0  # Nobody can ask to rewind.

    log = workspace.part(DiagnosisLog)
    log.watcher.checks = checks
    with interrupts:
        status, failure = run_to_end(workspace, program)
    if failure is not None:
        _show_failure(workspace, failure)
    elif stop_at_run is not None and history.count < stop_at_run:
        message = (
            f"The script ended after run {history.count}, so it never paused at {stop_at_run}."
        )
        workspace.output.warn(message, "note")
    if report is not None:
        _write_report(workspace, report, log.latest)
    if failure is not None and at_terminal and not isinstance(failure, SyntaxError):
        _post_mortem(workspace, failure)
    return status


def run_to_end(workspace: Workspace, program: Program) -> tuple[int, Exception | None]:
    """Run a program, and return its exit status and what it raised."""
    try:
        with workspace.part(DiagnosisLog).watching(to_the_end=True):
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
    if diagnosis := workspace.part(DiagnosisLog).diagnose(error):
        workspace.output.fail(diagnosis)
        return
    sys.stdout.flush()
    sys.stderr.write(traceback_text(error))
    if sign := python_2_sign(error):
        summary = f"This is Python 2 source ({sign}), and tfrepl runs Python 3."
        fix = "Convert a copy with `2to3 -w` (part of Python up to 3.12), then run that."
        workspace.output.fail(Refusal("python-2", summary, [fix]))


def _write_report(workspace: Workspace, report: Path, diagnoses: list[Diagnosis]) -> None:
    text = json.dumps({"diagnoses": [each.as_data() for each in diagnoses]})
    try:
        check_report_path(report)  # The script may have written a file of that name.
        replace_bytes(report, f"{text}\n".encode())
    except CommandError as error:
        workspace.output.warn(str(error))


def visible_names(workspace: Workspace, frames: Iterable[FrameType]) -> dict[str, Any]:
    """The names that the last of these calls could see."""
    names = {"tf": engine, "np": np, **workspace.namespace}
    for frame in frames:
        # An installed library's `self` or `x` must not hide the user's.
        is_users = provenance.is_users_file(frame.f_code.co_filename)
        if is_users or frame.f_globals is workspace.namespace:
            names.update(frame.f_locals)
    return names


def _post_mortem(workspace: Workspace, error: Exception) -> None:
    """Leave the user in the shell, with the names that the failing code could see."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    workspace.namespace = visible_names(workspace, frames)
    position = workspace.part(RunControl).open_post_mortem(error)
    workspace.follow_python()
    kept = "names"
    if run := run_of(error):
        run.session.reopen()
        workspace.adopt(run.session)
        keep_feeds(workspace, run)
        kept = "names and feeds" if workspace.feeds else kept
    workspace.output.show(position)
    advice = f"The script has ended, and its {kept} are here. Try `help`; Ctrl-D leaves."
    workspace.output.show(Message(advice))
    workspace.interact(lambda: False)
