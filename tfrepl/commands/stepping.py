"""Commands that go through a run op by op, forwards and backwards."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from engine.core.operation import Operation, TensorLike
from engine.core.values import Array
from engine.runtime.observers import observe
from engine.runtime.session import Run
from tfrepl.analysis.nodes import element_name, node_name, op_of, with_function_nodes
from tfrepl.analysis.phrases import plural
from tfrepl.commands.arguments import ArgumentKind, Node, Text, verbatim
from tfrepl.commands.declare import command
from tfrepl.commands.parsing import split_words
from tfrepl.debugger.history import HistoryError, history
from tfrepl.debugger.priority import Priority
from tfrepl.debugger.stepping import PausedRun, Stop
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.messages import Message
from tfrepl.render.stepping import StopReport
from tfrepl.render.text import plain
from tfrepl.render.values import value_line
from tfrepl.workspace.expressions import evaluate_on_values
from tfrepl.workspace.resolve import as_tensor, resolve, resolve_one
from tfrepl.workspace.run_control import RunControl
from tfrepl.workspace.state import Workspace

CountOrName = Annotated[str, ArgumentKind(verbatim, complete="node", spaces=True)]


class _Captured(BaseException):
    """Carries a run out of the Python expression that was about to make it."""

    def __init__(self, run: Run) -> None:
        self.run = run


@command("Step", usage="debug [FETCH... | sess.run(...)] [--run N]")
def debug(workspace: Workspace, fetches: Text = "", *, run: int | None = None) -> StopReport:
    """Start a run, and pause before its first op that computes something.

    Fetches run with the standing feeds; with none, the likely outputs do. A call of `sess.run`
    or `eval` brings its own feeds. When the run ends its result is `_`.

    --run: Return to the state before run N of `runs`, and go through it again.
    > debug loss
    > debug sess.run(train, {x: images, y: labels})
    > debug --run 3
    """
    control = workspace.part(RunControl)
    if control.paused is not None:
        raise CommandError("A run is paused already.", "`continue` ends it, and `abort` undoes it.")
    if run is not None and fetches:
        raise UsageError("`--run` repeats a run with its own fetches, so it takes no others.")
    if run is not None:
        try:
            chosen = history.rewind(history.find(run))
        except HistoryError as error:
            raise CommandError(str(error), "`runs` lists them.") from None
    else:
        chosen = _run_called_in(workspace, fetches) or _run_of_fetches(workspace, fetches)
    if chosen.session is not workspace.session:
        workspace.adopt(chosen.session)
    workspace.forget_values()
    paused = PausedRun(chosen, control.breakpoints)
    control.hold(paused)
    return control.report(paused.begin())


def _run_of_fetches(workspace: Workspace, text: str) -> Run:
    words = split_words(text)
    is_expression = any(not word.strip("+-*/%@<>=&|") and word != "*" for word in words)
    elements = [
        e for word in ([text] if is_expression else words) for e in resolve(workspace, word)
    ]
    elements = elements or workspace.default_fetches()
    for element in elements:
        workspace.check_reachable(element)
    fetches = elements[0] if len(elements) == 1 else elements
    return Run(workspace.session, fetches, workspace.feed_dict(elements)).checked()


def _run_called_in(workspace: Workspace, text: str) -> Run | None:
    """The run that `text` would make, if it is a call of a `run` or `eval` method."""
    try:
        call = ast.parse(text, mode="eval").body
    except SyntaxError:
        return None
    if not isinstance(call, ast.Call) or getattr(call.func, "attr", "") not in ("run", "eval"):
        return None

    def capture(run: Run, proceed: Callable[[], list[Array]]) -> list[Array]:
        raise _Captured(run)

    try:
        with observe(capture, Priority.CAPTURE), workspace.session.as_default():
            workspace.evaluate(text)
    except _Captured as captured:
        return captured.run.checked()
    raise CommandError(f"`{text}` made no run.")


def _move(workspace: Workspace, motion: Callable[[PausedRun], Stop]) -> StopReport:
    control = workspace.part(RunControl)
    with workspace.output.progress("Running"):
        stop = motion(control.current())
    return control.report(stop)


def _positive(count: int) -> int:
    if count < 1:
        raise UsageError(f"The number of ops must be at least 1, not {count}.")
    return count


@command("Step", repeats=True)
def step(workspace: Workspace, n: int = 1) -> StopReport:
    """Run one op, or N.

    It goes into loops and functions, and passes over ops that only hand a value on. Enter
    repeats it. If an op fails, the run stays paused before it.

    > step
    > step 10
    """
    return _move(workspace, lambda paused: paused.step(_positive(n)))


@command("Step", repeats=True)
def next_(workspace: Workspace) -> StopReport:
    """Run to the end of the present name scope, or over a whole loop or function call.

    > next
    """
    return _move(workspace, PausedRun.next)


@command("Step", repeats=True)
def until(workspace: Workspace, name: Node, *more: Node) -> StopReport:
    """Run until a node is about to run. In a loop, that is once each iteration.

    > until logits
    """
    paused = workspace.part(RunControl).current()
    targets = _in_run(paused, [name, *more])
    if paused.op in targets and not paused.iteration and not paused.callers:
        return where(workspace)
    return _move(workspace, lambda paused: paused.until(*targets))


def _in_run(paused: PausedRun, ops: Sequence[Operation]) -> list[Operation]:
    plan = paused.run.plan
    present = set(with_function_nodes(plan.needs))
    running = [op for op in ops if op in present and (op.type != "Const" or op.control_inputs)]
    if running:
        return running
    why = "this run's fetches do not need it"
    if ops[0] in present or any(tensor in plan.fed for tensor in ops[0].outputs):
        why = "it is a constant" if ops[0] in present else "it is fed"
    raise CommandError(f"`{node_name(ops[0])}` does not run: {why}.")


@command("Step", repeats=True)
def continue_(workspace: Workspace) -> StopReport:
    """Run to the next breakpoint, or to the end.

    A script that was stopped in one of its own runs then carries on with the result.

    > continue
    """
    return _move(workspace, PausedRun.resume)


@command("Step")
def abort(workspace: Workspace) -> Message:
    """Give up the paused run, and undo what it has changed.

    A script that was waiting for the run ends there.

    > abort
    """
    control = workspace.part(RunControl)
    restored = control.current().abort()
    control.hold(None)
    workspace.forget_values()
    if restored:
        return Message("Aborted. Variables and queues are as they were before the run.")
    return Message("Aborted. The history no longer reaches the run's start, so its changes stay.")


@command("Step", usage="back [N | NAME]", repeats=True)
def back(workspace: Workspace, how_far: CountOrName = "1") -> StopReport:
    """Undo one op, or N, or go back until a node is about to run again.

    Variables, queues, iterators and random state go back too. Going forward again gives the same
    values, and does not call a `py_func` twice. It also works just after a run has finished.

    > back
    > back hidden/MatMul
    """
    control = workspace.part(RunControl)
    if how_far.lstrip("-").isdecimal():
        count = _positive(int(how_far))
        return control.report(control.current(or_ended=True).back(count))
    targets = [op_of(element) for element in resolve(workspace, how_far)]
    paused = control.current(or_ended=True)
    try:
        return control.report(paused.back_to(*_in_run(paused, targets)))
    except HistoryError as error:
        raise CommandError(str(error)) from None


@command("Step")
def where(workspace: Workspace) -> StopReport:
    """Show the op that is about to run, with its line, its iteration and its operands.

    > where
    """
    control = workspace.part(RunControl)
    if control.paused is None and control.has_just_ended:
        return StopReport(None, notes=["The run has finished. `back` goes into it again."])
    if control.current().finished:
        return StopReport(None, notes=["The last op has run. `continue` ends the run."])
    return control.report(Stop("step"))


@command("Step", usage="set NAME = EXPR")
def set_(workspace: Workspace, assignment: Text) -> StopReport:
    """Replace a tensor that has been computed or fed, or assign a variable, and go on from it.

    In EXPR, tensors stand for their values, and `value_of("scope/name")` gives any node's. One
    number fills the whole tensor. If ops have read the old value, the run goes back to the first.

    > set p = np.clip(p, 1e-7, 1)
    > set w = 0
    """
    name, equals, expression = (part.strip() for part in assignment.partition("="))
    if not (name and equals and expression):
        raise UsageError("`set` needs a name and a value.", "set NAME = EXPR")
    control = workspace.part(RunControl)
    paused = control.current()
    tensor = as_tensor(resolve_one(workspace, name))
    value: Any = evaluate_on_values(workspace, paused, expression)
    if isinstance(value, TensorLike):
        raise CommandError(f"`{expression}` is a tensor, and `set` needs a value.")
    try:
        undone = paused.set(tensor, value)
    except LookupError as error:
        advice = f"`until {element_name(tensor)}`, then `step`, computes it."
        raise CommandError(
            str(error), *([] if isinstance(error, HistoryError) else [advice])
        ) from None
    except (TypeError, ValueError) as error:
        raise CommandError(f"That value does not fit `{name}`: {error}") from None
    position = where(workspace)
    position.notes.append(f"`{name}` is now {plain(value_line(paused.value(tensor)))}")
    if undone:
        position.notes.append(f"Went back {plural(undone, 'op')}, to the first that reads it.")
    return position
