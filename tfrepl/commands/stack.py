"""Commands on the Python stack of a stop, as in pdb."""

from __future__ import annotations

import linecache
import re

from tfrepl.analysis.nodes import op_of
from tfrepl.analysis.phrases import plural
from tfrepl.commands.arguments import Text
from tfrepl.commands.declare import command
from tfrepl.debugger.python_stack import Stack
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.messages import Message
from tfrepl.render.stack import Backtrace, DisplayList, FrameReport, Listing
from tfrepl.source.frames import SourceLine, made_at
from tfrepl.source.statements import has_changed
from tfrepl.workspace.displays import Displays
from tfrepl.workspace.expressions import names_in
from tfrepl.workspace.files import source_file
from tfrepl.workspace.resolve import resolve_one
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.script import Phase
from tfrepl.workspace.state import Workspace

_LISTED = 11
_RANGE = re.compile(r"(?:(.+):)?(\d+)(?:\s*[, ]\s*(\d+))?")


def _stack(workspace: Workspace) -> Stack:
    control = workspace.part(RunControl)
    if control.stack.calls:
        return control.stack
    advice = "There is one where a breakpoint stops Python's own `sess.run`."
    if control.script is not None and control.script.phase is Phase.READY:
        advice = "`step` goes to the script's first line."
    raise CommandError("No Python code is stopped, so there is no stack.", advice)


@command("Step")
def bt(workspace: Workspace) -> Backtrace:
    """List your Python calls that are in progress, outermost first. `>` marks the chosen one.

    Python that you type runs in the chosen frame, and assignments change its variables. At each
    stop, that is your innermost one, frame 0.

    > bt
    """
    stack = _stack(workspace)
    frames = [
        FrameReport(index, call.function, call.line, call.through)
        for index, call in enumerate(stack.calls)
    ]
    return Backtrace(frames[::-1], stack.index)


@command("Step", repeats=True)
def up(workspace: Workspace, n: int = 1) -> FrameReport:
    """Choose the frame that called this one, or the one N further out.

    > up
    """
    return _go(workspace, n, "outermost")


@command("Step", repeats=True)
def down(workspace: Workspace, n: int = 1) -> FrameReport:
    """Choose the frame that this one called, or the one N further in.

    > down
    """
    return _go(workspace, n, "innermost")


def _go(workspace: Workspace, count: int, end: str) -> FrameReport:
    if count < 1:
        raise UsageError(f"The number of frames must be at least 1, not {count}.")
    stack, control = _stack(workspace), workspace.part(RunControl)
    wanted = stack.index + (count if end == "outermost" else -count)
    control.choose_frame(min(max(wanted, 0), len(stack.calls) - 1))
    report = control.describe_frame()
    report.note = "" if wanted == stack.index else f"This is the {end} frame."
    return report


class _Listed:
    """Where the last `list` ended, for the next to go on from while nothing has moved."""

    def __init__(self, workspace: Workspace) -> None:
        self.around: tuple[object, ...] = ()
        self.next: SourceLine | None = None


@command("Step", usage="list [. | [FILE:]LINE[,LAST] | NAME]", repeats=True, looks=True)
def list_(workspace: Workspace, what: Text = "") -> Listing:
    """Show the source around the chosen frame's line, a line, or the line that made a node.

    With no stack, it shows the paused op's line. Another `list` shows the next lines, and `list .`
    comes back. `B` marks a breakpoint. It is the source that is running, even after an edit.

    > list
    > list train.py:10,12
    > list loss
    """
    control, listed = workspace.part(RunControl), workspace.part(_Listed)
    current = current_line(control)
    position = (current, control.halt, control.paused and control.paused.op)
    centre, first, last = current, None, None
    if centre is None and control.script is not None:
        centre = SourceLine(source_file(workspace, control.script.name) or control.script.name, 1)
    if match := _RANGE.fullmatch(what):
        file = source_file(workspace, match[1]) if match[1] else centre and centre.file
        if file is None:
            raise CommandError(f"There is no file `{match[1]}`." if match[1] else "Name the file.")
        centre = SourceLine(file, int(match[2]))
        if match[3]:  # As in pdb, a smaller second number is a count.
            first, last = centre.line, int(match[3]) + centre.line * (int(match[3]) < centre.line)
    elif what not in ("", "."):
        op = op_of(resolve_one(workspace, what))
        if (centre := made_at(op.forward or op)) is None:
            raise CommandError(f"`{what}` came from a file, so no line of yours made it.")
        current = centre
    elif not what and listed.around == position and listed.next is not None:
        centre, first = listed.next, listed.next.line
    if centre is None:
        raise CommandError("Nothing is stopped.", "`list NAME` shows the line that made a node.")
    first = max(1, centre.line - _LISTED // 2 if first is None else first)
    result = listing(control, centre.file, range(first, (last or first + _LISTED - 1) + 1), current)
    listed.around, listed.next = position, SourceLine(centre.file, first + len(result.lines))
    return result


def current_line(control: RunControl) -> SourceLine | None:
    """The chosen frame's line or, with no stack, the paused op's."""
    if (call := control.stack.chosen) is not None:
        return call.line
    op = control.paused.op if control.paused else None
    return made_at(op.forward or op) if op else None


def listing(control: RunControl, file: str, wanted: range, current: SourceLine | None) -> Listing:
    """These lines of a file, as far as it has them."""
    everything = linecache.getlines(file)
    lines = [text.rstrip() for text in everything[wanted.start - 1 : wanted.stop - 1]]
    places = (each.line for each in control.breakpoints if each.line)
    marked = [each.number for each in places if each.is_in(file, wanted)]
    note = "" if lines else f"The file has {plural(len(everything), 'line')}."
    if has_changed(file):
        note = "The file has been edited since. `restart` runs it as it now is."
    here = current.line if current and current.file == file else None
    return Listing(file, wanted.start, lines, here, marked, note)


@command("Step", usage="display [EXPR]", looks=True)
def display(workspace: Workspace, expression: Text = "") -> DisplayList:
    """Show an expression at every stop, with the value that it had before. Alone, show them all.

    Tensors stand for their values. A name that the chosen frame lacks is sought in its callers.

    > display abs(w).max()
    > display
    """
    displays = workspace.part(Displays)
    if not expression:
        return DisplayList(displays.values())
    names_in(expression)  # Refuses what is not Python.
    displays.expressions.setdefault(expression, ("", ""))
    return DisplayList([displays.value_of(expression)])


@command("Step", usage="undisplay [EXPR]")
def undisplay(workspace: Workspace, expression: Text = "") -> Message:
    """Stop showing an expression at every stop, or all of them.

    > undisplay
    """
    shown = workspace.part(Displays).expressions
    if expression and expression not in shown:
        raise CommandError(f"`{expression}` is not displayed.", "`display` lists those that are.")
    chosen = [expression] if expression else list(shown)
    for each in chosen:
        del shown[each]
    return Message(f"Removed {plural(len(chosen), 'display')}.", {"removed": chosen})
