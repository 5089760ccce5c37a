"""Commands that set, list and remove breakpoints."""

from __future__ import annotations

import re

from engine.core import registry
from engine.core.operation import Operation
from tfrepl.analysis.nodes import all_nodes, node_name, op_of
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.roles import variable_behind
from tfrepl.analysis.spelling import closest
from tfrepl.commands.arguments import OpName, Text
from tfrepl.commands.declare import command
from tfrepl.commands.parsing import split_words
from tfrepl.debugger import breakpoints
from tfrepl.debugger.breakpoints import Breakpoint
from tfrepl.debugger.stepping import Executed, PausedRun
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.messages import Message
from tfrepl.render.stepping import BreakpointList
from tfrepl.workspace.expressions import evaluate_on_values, names_in, tensor_called
from tfrepl.workspace.resolve import lookup, resolve, resolve_one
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
        raise UsageError("A line needs its file.", f"break --line FILE:{name}")
    if re.fullmatch(r".+\.(py|ipynb):\d+", name):  # As in pdb.
        made = _at_line(workspace, name)
    elif name:
        found = [element for word in split_words(name) for element in resolve(workspace, word)]
        made = breakpoints.at_nodes(_that_can_run([op_of(element) for element in found]))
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


def _that_can_run(ops: list[Operation]) -> list[Operation]:
    running = [op for op in ops if op.control_inputs or op.type not in ("Const", "Placeholder")]
    if not running:
        name = node_name(ops[0])
        message = f"`{name}` is a {ops[0].type}, which never runs."
        raise CommandError(message, f"`consumers {name}` shows the ops that read it.")
    return running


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
    if not any(map(made.matches, workspace.graph.operations)):
        workspace.output.warn(f"No node so far was made at {place}.")
    return made


def _add(workspace: Workspace, made: Breakpoint, condition: str) -> Message:
    if condition:
        names = names_in(condition)
        tensors = [
            tensor for name in names if (tensor := tensor_called(workspace, name)) is not None
        ]
        made.after |= "value" in names or any(made.matches(tensor.op) for tensor in tensors)
        made.description += f" if {condition}"
        if made.after:
            made.description = made.description.replace("before", "after", 1)

        def holds(paused: PausedRun, executed: Executed | None) -> bool:
            if executed is None:
                return bool(
                    evaluate_on_values(workspace, paused, condition, inputs=paused.operands())
                )
            value = (
                paused.value(made.variable) if made.variable else next(iter(executed.outputs), None)
            )
            given = {"inputs": executed.operands, "iteration": (executed.iteration or [0])[-1]}
            return bool(evaluate_on_values(workspace, paused, condition, value=value, **given))

        made.condition = holds
    workspace.part(RunControl).breakpoints.add(made)
    return Message(f"Breakpoint {made.number} stops {made.description}.", {"number": made.number})


@command("Step", usage="watch VARIABLE [if EXPR]")
def watch(workspace: Workspace, variable: Text) -> Message:
    """Stop after each op that writes a variable.

    EXPR is as for `break`, with `value` as the variable's new value.

    > watch w
    > watch w if abs(value).max() > 100
    """
    name, condition = _split_condition(variable)
    op = op_of(resolve_one(workspace, name))
    found = variable_behind(op)
    if found is None:
        raise CommandError(
            f"`{name}` is a {op.type}, not a variable.", f"`break {name}` stops at it."
        )
    return _add(workspace, breakpoints.on_write(found), condition)


@command("Step")
def breaks(workspace: Workspace) -> BreakpointList:
    """List the breakpoints and watches.

    > breaks
    """
    return BreakpointList(list(workspace.part(RunControl).breakpoints))


@command("Step")
def delete(workspace: Workspace, *n: int) -> Message:
    """Remove breakpoints and watches by number, or all of them.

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
