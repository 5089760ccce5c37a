"""The one place where an exception becomes something to show."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING

from engine.core import provenance
from tfrepl.commands.errors import CommandError
from tfrepl.render.messages import Refusal

if TYPE_CHECKING:
    from tfrepl.commands.workspace import Workspace

_MAX_FRAMES = 6


def explain_failure(workspace: Workspace, error: BaseException) -> object:
    """Return the result that explains `error`, for `Output.fail`."""
    if isinstance(error, CommandError):
        return Refusal(error.code, str(error), error.fixes)
    if isinstance(error, KeyboardInterrupt):
        return Refusal("interrupted", "Interrupted.")
    return python_failure(error)


def python_failure(error: BaseException) -> Refusal:
    """Show an exception as Python would, with the user's own frames only."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if provenance.is_users_file(frame.filename)]
    own = [frame for frame in own if "site-packages" not in frame.filename]
    if len(own) == 1 and own[0].filename.startswith("<") and own[0].lineno == 1:
        own = []  # The line that was just typed.
    lines = [f"{frame.filename}:{frame.lineno}  {frame.line}" for frame in own[-_MAX_FRAMES:]]
    message = str(error)
    if isinstance(error, SyntaxError) and error.text:
        message = error.msg
        lines += [error.text.rstrip(), " " * ((error.offset or 1) - 1) + "^"]
    summary = f"{type(error).__name__}: {message}" if message else type(error).__name__
    return Refusal("python", summary, traceback=lines)
