"""Breakpoints that go by names and expressions. In a script, their nodes need not exist yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.core.operation import Operation, Tensor
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import born_with
from tfrepl.analysis.nodes import element_name, node_name, op_of
from tfrepl.analysis.roles import variable_behind
from tfrepl.debugger import breakpoints
from tfrepl.debugger.breakpoints import Breakpoint
from tfrepl.debugger.python_stack import Stack
from tfrepl.debugger.stepping import Executed, PausedRun
from tfrepl.errors import CommandError, UnknownNameError
from tfrepl.source.frames import made_at
from tfrepl.workspace.expressions import evaluate_on_values, names_in, tensors_called
from tfrepl.workspace.resolve import Element, ambiguous, as_tensor, find_quietly, resolve
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.script import Phase
from tfrepl.workspace.state import Workspace

# Takes the elements that a name gives into a breakpoint, or raises why they will not do.
_Take = Callable[[str, list[Element]], None]


def _follow(workspace: Workspace, made: Breakpoint, words: Sequence[str], take: _Take) -> None:
    """Give `take` what each word names: now, or else in each graph that the script runs."""
    graph_names: dict[str, list[str]] = {}  # After a restart, a Python name may be out of sight.
    for word in words:
        if found := _found_now(workspace, word):
            take(word, found)
            # A name from birth is gone only if an edit took it, and then `mul` may be another node.
            if not born_with(workspace.graph, word):
                graph_names[word] = [f"'{element_name(each)}'" for each in found]
        else:
            made.is_open = True

    def locate(run: Run) -> None:
        with workspace.seeing_callers(run.session):
            for word in words:
                found = find_quietly(workspace, word)
                for name in () if found else graph_names.get(word, ()):
                    found += find_quietly(workspace, name)
                try:
                    if found:
                        take(word, found)
                except CommandError as error:
                    workspace.output.warn(f"Breakpoint {made.number} cannot be used. {error}")
                    made.is_open = False

    made.locate, made.goes_by_name = locate, True


def _found_now(workspace: Workspace, word: str) -> list[Element]:
    script = workspace.part(RunControl).script
    try:
        with workspace.seeing_callers():
            return resolve(workspace, word)
    except (UnknownNameError, NameError, AttributeError) as error:
        if script is None:
            raise
        if script.phase is not Phase.READY:  # It is as likely to be a slip.
            workspace.output.warn(" ".join([str(error), *getattr(error, "fixes", ())]))
        return []


def at_names(workspace: Workspace, words: Sequence[str]) -> Breakpoint:
    """A breakpoint before the nodes that `words` name."""
    made = breakpoints.at_nodes([])

    def take(word: str, found: list[Element]) -> None:
        ops = [op_of(element) for element in found]
        running = [op for op in ops if op.control_inputs or op.type not in ("Const", "Placeholder")]
        if not running:
            name = node_name(ops[0])
            message = f"`{name}` is a {ops[0].type}, which never runs."
            raise CommandError(message, f"`consumers {name}` shows the ops that read it.")
        made.targets.update(running)

    _follow(workspace, made, words, take)
    ops = sorted(map(op_of, made.targets), key=lambda op: op.index)
    is_settled = not made.is_open
    made.description = (
        breakpoints.at_nodes(ops).description if is_settled else f"before {' '.join(words)}"
    )
    return made


def on_write_to(workspace: Workspace, name: str) -> Breakpoint:
    """A watch on the variable that `name` names."""
    made = breakpoints.on_write(None)

    def take(word: str, found: list[Element]) -> None:
        if len(found) > 1:
            raise ambiguous(word, found)
        op = op_of(found[0])
        if (variable := variable_behind(op)) is None:
            advice = f"`break {word}` stops at it."
            raise CommandError(f"`{word}` is a {op.type}, not a variable.", advice)
        made.variable = variable
        made.targets.add(variable)

    _follow(workspace, made, [name], take)
    made.description += node_name(made.variable) if made.variable else name
    return made


def add_condition(workspace: Workspace, made: Breakpoint, condition: str) -> None:
    """Make a breakpoint stop only if `condition` holds, or cannot be evaluated."""
    names, find_nodes = names_in(condition), made.locate

    def decide_when() -> None:
        tensors = (tensor for name in names for tensor in tensors_called(workspace, name))
        made.after |= "value" in names or any(made.matches(tensor.op) for tensor in tensors)
        if made.after:
            made.description = made.description.replace("before", "after", 1)

    def locate(run: Run) -> None:
        if find_nodes is not None:
            find_nodes(run)
        with workspace.seeing_callers(run.session):
            decide_when()

    def holds(paused: PausedRun | None, executed: Executed | None) -> bool:
        given: dict[str, Any] = {"inputs": paused.operands()} if paused else {}
        if paused is not None and executed is not None:
            first = next(iter(executed.outputs), None)
            given = {
                "value": paused.value(made.variable) if made.variable else first,
                "inputs": executed.operands,
            }
            if executed.iteration:
                given["iteration"] = executed.iteration[-1]
        try:
            with workspace.seeing_callers(paused.run.session if paused else None):
                return bool(evaluate_on_values(workspace, paused, condition, **given))
        except Exception as error:  # Raised, it would end the script that made the run.
            if isinstance(error, NameError) and Stack.of().will_have(error.name or ""):
                return False  # Such as `epoch`, in the run that initializes.
            workspace.output.warn(
                f"The condition of breakpoint {made.number} failed: {_said(error)}"
            )
            return True

    made.description += f" if {condition}"
    made.condition = holds
    made.locate = locate
    made.is_open |= find_nodes is None  # The nodes that the condition names may be yet to come.
    with workspace.seeing_callers():
        decide_when()


def new_value(
    workspace: Workspace, paused: PausedRun, name: str, tensor: Tensor, expression: str
) -> Any:
    """The right side of a `set`, in which the left side's name is that very tensor's value."""
    old = paused.value(tensor)
    own = {name: old} if old is not None and name.isidentifier() else {}
    with workspace.seeing_callers(paused.run.session):
        return evaluate_on_values(workspace, paused, expression, **own)


def lasting_set(workspace: Workspace, name: str, expression: str) -> Breakpoint:
    """What makes `set NAME = EXPR` happen in every run."""
    names_in(expression)  # Refuses what is not Python.
    control = workspace.part(RunControl)

    def matches(op: Operation) -> bool:
        return not made.targets.isdisjoint(op.outputs)

    def take(word: str, found: list[Element]) -> None:
        # Each call of a function makes one, but `h = f(h)` would have it applied twice over.
        if len({made_at(op_of(each)) for each in found}) > 1:
            raise ambiguous(word, found)
        for tensor in map(as_tensor, found):
            op = variable_behind(tensor.op) or tensor.op
            if op.graph.function or op.definition.calls:
                raise CommandError(f"`{word}` belongs to a function, where a `set` cannot last.")
            made.targets.add(op.outputs[0] if op.type in op_kinds.VARIABLES else tensor)

    def repair(paused: PausedRun, tensor: Tensor) -> Any:
        try:
            return paused.fitted(tensor, new_value(workspace, paused, name, tensor, expression))
        except Exception as error:  # Raised, it would end the script that made the run.
            if made not in paused.breakpoints:  # A preview, which has a copy.
                raise CommandError(f"`set {name}` fails in this preview: {_said(error)}") from None
            workspace.output.warn(f"`set {name}` failed, and has been deleted: {_said(error)}")
            control.breakpoints.delete(each.number for each in control.breakpoints if each is made)
            paused.interrupt()
            return None

    made = Breakpoint(f"always set {name} = {expression}", matches, repair=repair)
    _follow(workspace, made, [name], take)
    return made


def _said(error: Exception) -> str:
    return str(error) if isinstance(error, CommandError) else f"{type(error).__name__}: {error}"
