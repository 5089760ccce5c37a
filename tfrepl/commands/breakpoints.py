"""Commands that set, list and remove breakpoints."""

from __future__ import annotations

import os
import re

from engine.core import registry
from tfrepl.analysis.nodes import all_nodes
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.spelling import closest
from tfrepl.commands.arguments import OpName, Text
from tfrepl.commands.declare import command
from tfrepl.commands.parsing import split_words
from tfrepl.debugger import breakpoints
from tfrepl.debugger.breakpoints import Breakpoint
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.messages import Message
from tfrepl.render.stepping import BreakpointList
from tfrepl.source.functions import first_lines
from tfrepl.source.statements import has_changed, has_code
from tfrepl.workspace.files import script_files, source_file
from tfrepl.workspace.named_breakpoints import add_condition, at_names, on_write_to
from tfrepl.workspace.resolve import find_quietly, lookup
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.state import Workspace

_USAGE = "break (NAME... | --op TYPE | --line FILE:LINE | --nan) [if EXPR]"


@command("Step", usage=_USAGE)
def break_(
    workspace: Workspace,
    name: Text = "",
    *,
    op: OpName | None = None,
    line: str | None = None,
    nan: bool = False,
) -> Message:
    """Stop before a node, each op of a type or a source line, or where a NaN or Inf begins.

    Breakpoints stop `debug`, `run` and Python's own `sess.run` alike. In EXPR, tensors stand for
    their values, `inputs` is the op's operands, `value` its result, and `iteration` that of the
    innermost loop. A condition on the op's own result is tested after the op has run.

    In a script, a name or a line need not exist yet. At a line that makes no node, Python itself
    stops. So it does at the first line of a function that NAME names, if no node has that name.

    --op: Each op of this type.
    --line: The first of the ops that this line made.
    --nan: An op that makes NaN or Inf where no earlier op of the run is to blame.
    > break logits
    > break --op MatMul if iteration == 2
    > break loss if loss > 10
    > break --nan
    """
    name, condition = _split_condition(name)
    if bool(name) + (op is not None) + (line is not None) + nan != 1:
        raise UsageError("`break` needs one of NAME, `--op`, `--line` and `--nan`.", _USAGE)
    if name.isdecimal() and not lookup(workspace, name):
        name = f"{_present_file(workspace, name)}:{name}"
    if re.fullmatch(r".+\.(py|ipynb):\d+", name):  # As in pdb.
        made = _at_line(workspace, name)
    elif name:
        made = _in_function(workspace, name) or at_names(workspace, split_words(name))
    elif op is not None:
        made = breakpoints.at_op_type(_op_type(workspace, op))
    elif line is not None:
        made = _at_line(workspace, line)
    else:
        made = breakpoints.at_nan()
    return _add(workspace, made, condition)


def _split_condition(text: str) -> tuple[str, str]:
    words = split_words(text)
    if "if" not in words:
        return text, ""
    at = words.index("if")
    if at == len(words) - 1:
        raise UsageError("`if` needs a condition after it.")
    return " ".join(words[:at]), " ".join(words[at + 1 :])


def _op_type(workspace: Workspace, word: str) -> str:
    types = {op.type for op in all_nodes(workspace.graph)} | registry.all_types().keys()
    for op_type in (word, *sorted(types)):
        if op_type in types and op_type.lower() == word.lower():
            return op_type
    guesses = [f"Did you mean `{guess}`?" for guess in closest(word, types, 1)]
    raise CommandError(f"There is no op type `{word}`.", *guesses)


def _at_line(workspace: Workspace, place: str) -> Breakpoint:
    match = re.fullmatch(r"(.+):(\d+)", place)
    if match is None:
        raise UsageError(f"`{place}` is not FILE:LINE, such as `model.py:12`.")
    made = breakpoints.at_line(match[1], int(match[2]))
    if any(map(made.matches, workspace.graph.operations)):
        made.makes_nodes = True
    elif workspace.part(RunControl).script is None:
        workspace.output.warn(f"No node so far was made at {place}.")
    elif (file := source_file(workspace, match[1])) is None:
        workspace.output.warn(f"No file `{match[1]}` has been found so far.")
    elif not has_code(file, int(match[2])) and not has_changed(file):
        raise CommandError(f"There is no code at {place}.", f"`list {place}` shows what is there.")
    return made


def _in_function(workspace: Workspace, name: str) -> Breakpoint | None:
    is_dotted_name = all(part.isidentifier() for part in name.split("."))
    found = first_lines(name, script_files(workspace)) if is_dotted_name else []
    if not found or find_quietly(workspace, name):
        return None
    if len(found) > 1:
        choices = [f"break {each.place}" for each in found]
        raise CommandError(f"There are {len(found)} functions called `{name}`.", *choices)
    return breakpoints.in_function(name, breakpoints.Line(*found[0]))


def _present_file(workspace: Workspace, line: str) -> str:
    control = workspace.part(RunControl)
    if control.script is None:
        raise UsageError("A line needs its file.", f"break --line FILE:{line}")
    call = control.stack.chosen
    return os.path.basename(call.line.file if call else control.script.name)


def _add(workspace: Workspace, made: Breakpoint, condition: str) -> Message:
    if condition:
        add_condition(workspace, made, condition)
    workspace.part(RunControl).breakpoints.add(made)
    once = ", once a node has that name" if made.is_pending else ""
    text = f"Breakpoint {made.number} stops {made.description}{once}."
    return Message(text, {"number": made.number})


@command("Step", usage="watch VARIABLE [if EXPR]")
def watch(workspace: Workspace, variable: Text) -> Message:
    """Stop after each op that writes a variable.

    EXPR is as for `break`, with `value` as the variable's new value.

    > watch w
    > watch w if abs(value).max() > 100
    """
    name, condition = _split_condition(variable)
    return _add(workspace, on_write_to(workspace, name), condition)


@command("Step")
def breaks(workspace: Workspace) -> BreakpointList:
    """List the breakpoints, the watches and each `set --always`.

    > breaks
    """
    return BreakpointList(list(workspace.part(RunControl).breakpoints))


@command("Step")
def delete(workspace: Workspace, *n: int) -> Message:
    """Remove what `breaks` lists, by number, or all of it.

    > delete 2
    > delete
    """
    present = workspace.part(RunControl).breakpoints
    numbers = {each.number for each in present}
    for number in set(n) - numbers:
        raise CommandError(f"There is no breakpoint {number}.", "`breaks` lists them.")
    chosen = sorted(set(n) or numbers)
    present.delete(chosen)
    return Message(f"Deleted {plural(len(chosen), 'breakpoint')}.", {"deleted": chosen})
