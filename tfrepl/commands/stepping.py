"""Commands that go through a run op by op, forwards and backwards."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from engine.core.operation import Operation, Tensor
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
from tfrepl.debugger.stepping import PausedRun
from tfrepl.errors import CommandError, UsageError
from tfrepl.render.messages import Message
from tfrepl.render.stepping import StopReport
from tfrepl.render.text import plain
from tfrepl.render.values import value_line
from tfrepl.workspace.named_breakpoints import lasting_set, new_value
from tfrepl.workspace.resolve import ambiguous, as_tensor, resolve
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


def _positive(count: int) -> int:
    if count < 1:
        raise UsageError(f"The number of ops must be at least 1, not {count}.")
    return count


@command("Step", repeats=True)
def step(workspace: Workspace, n: int = 1) -> object:
    """Run one op, or N. Between a script's runs, go to its next line or into its next run.

    It goes into loops and functions, and passes over ops that only hand a value on. Enter
    repeats it. If an op fails, the run stays paused before it.

    > step
    > step 10
    """
    control, count = workspace.part(RunControl), _positive(n)
    if control.take_up_aborted_run():
        return control.describe()
    if not control.is_between_runs:
        return control.move(lambda paused: paused.step(count))
    if count > 1:
        raise UsageError("Between runs, `step` takes one line at a time. Enter repeats it.")
    control.controller.lines.steps_in = True
    return control.release()


@command("Step", repeats=True)
def next_(workspace: Workspace) -> object:
    """Run to the end of the present name scope, or over a whole loop or function call.

    Between a script's runs, go to the next line of the chosen frame, over any run that it makes.

    > next
    """
    control = workspace.part(RunControl)
    if control.take_up_aborted_run():
        return control.describe()
    if not control.is_between_runs:
        return control.move(PausedRun.next)
    stack, lines = control.stack, control.controller.lines
    lines.stop_in(stack.frames(stack.index))
    lines.steps_in = not stack.calls  # The script is yet to start.
    return control.release()


@command("Step", repeats=True)
def finish(workspace: Workspace) -> object:
    """Run until the function of the chosen Python frame has returned, and stop in its caller.

    With no script, run to the end of the graph's function that the run is in, or of the run.

    > finish
    """
    control = workspace.part(RunControl)
    control.take_up_aborted_run()
    halt, stack = control.halt, control.stack
    if control.is_between_runs and not stack.calls:
        raise CommandError("The script has not started.", "`step` or `continue` starts it.")
    if not control.is_between_runs and not (control.is_awaited and halt and halt.is_scripts):
        return control.move(PausedRun.out)
    result = continue_(workspace)
    if halt is not None and halt.is_over and stack.chosen is not None:
        control.controller.lines.stop_in(stack.frames(stack.index + 1), stack.chosen.frame)
    return result


@command("Step", repeats=True)
def until(workspace: Workspace, name: Node, *more: Node) -> object:
    """Run until a node is about to run. In a loop, that is once each iteration.

    > until logits
    """
    control = workspace.part(RunControl)
    control.take_up_aborted_run()
    paused = control.current()
    targets = _in_run(paused, [name, *more])
    if paused.op in targets and not paused.iteration and not paused.callers:
        return where(workspace)
    return control.move(lambda paused: paused.until(*targets))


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
def continue_(workspace: Workspace) -> object:
    """Run to the next breakpoint, or to the end. This also starts a script.

    A script that was stopped in one of its own runs then carries on with the result.

    > continue
    """
    control = workspace.part(RunControl)
    if control.is_between_runs:
        return control.release()
    is_anew = control.take_up_aborted_run()
    return control.move(lambda paused: paused.resume(from_here=is_anew), keeps_control=False)


@command("Step")
def abort(workspace: Workspace) -> Message:
    """Give up the paused run, and undo what it has changed. The shell and the history stay.

    A script that was waiting for the run stays where it is, with its stack. `continue` then makes
    the run again, and leaving the shell ends the script. A line that you typed ends at once.

    > abort
    """
    control = workspace.part(RunControl)
    is_scripts = control.is_awaited and control.halt is not None and control.halt.is_scripts
    text = "Aborted. Variables and queues are as they were before the run."
    if not control.abort():
        text = "Aborted. The history no longer reaches the run's start, so its changes stay."
    if is_scripts:
        text += (
            "\nThe script still waits: `continue` makes the run again, and `restart` starts over."
        )
    return Message(text)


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
def where(workspace: Workspace) -> object:
    """Show the op that is about to run, with its line, its iteration and its operands.

    With no paused run, show the line of Python that is stopped. `bt` shows the calls.

    > where
    """
    control = workspace.part(RunControl)
    if control.paused is None and control.has_just_ended:
        return StopReport(None, notes=["The run has finished. `back` goes into it again."])
    if control.paused is None and control.stack.calls:
        return control.describe_frame()
    return _position(control)


def _position(control: RunControl) -> StopReport:
    if control.current().finished:
        return StopReport(None, notes=["The last op has run. `continue` ends the run."])
    return control.describe()


@command("Step", usage="set NAME = EXPR [--always]")
def set_(workspace: Workspace, assignment: Text, *, always: bool = False) -> StopReport | Message:
    """Replace a tensor that has been computed or fed, or assign a variable, and go on from it.

    In EXPR, tensors stand for their values, and `value_of("scope/name")` gives any node's. One
    number fills the whole tensor. If ops have read the old value, the run goes back to the first.

    --always: Do it in every later run too, to try a repair. `breaks` lists it, and `delete` ends
      it. Gradients pass through as if the value had been computed so.
    > set p = np.clip(p, 1e-7, 1)
    > set p = np.clip(p, 1e-7, 1) --always
    > set w = 0
    """
    name, equals, expression = (part.strip() for part in assignment.partition("="))
    if not (name and equals and expression):
        raise UsageError("`set` needs a name and a value.", "set NAME = EXPR [--always]")
    control = workspace.part(RunControl)
    if always:
        return _set_always(workspace, name, expression)
    control.take_up_aborted_run()
    paused = control.current()
    found = resolve(workspace, name)
    found = [each for each in found if op_of(each) in paused.run.plan.needs] or found
    if len(found) > 1:
        raise ambiguous(name, found)
    tensor = as_tensor(found[0])
    undone = _replace(paused, name, tensor, new_value(workspace, paused, name, tensor, expression))
    return _after_setting(control, name, tensor, undone)


def _replace(paused: PausedRun, name: str, tensor: Tensor, value: Any) -> int:
    try:
        return paused.set(tensor, value)
    except LookupError as error:
        advice = f"`until {element_name(tensor)}`, then `step`, computes it."
        raise CommandError(
            str(error), *([] if isinstance(error, HistoryError) else [advice])
        ) from None
    except (TypeError, ValueError) as error:
        raise CommandError(f"That value does not fit `{name}`: {error}") from None


def _after_setting(control: RunControl, name: str, tensor: Tensor, undone: int) -> StopReport:
    position = _position(control)
    position.notes.append(f"`{name}` is now {plain(value_line(control.current().value(tensor)))}")
    if undone:
        position.notes.append(f"Went back {plural(undone, 'op')}, to the first that reads it.")
    return position


def _set_always(workspace: Workspace, name: str, expression: str) -> StopReport | Message:
    control = workspace.part(RunControl)
    lasting, paused = lasting_set(workspace, name, expression), control.paused
    tensors = sorted(map(as_tensor, lasting.targets), key=lambda each: each.op.index)
    ready, undone = [], 0
    for tensor in tensors:  # Going back to one's first reader may undo the next.
        if paused is not None and _has_now(paused, tensor):
            value = new_value(workspace, paused, name, tensor, expression)
            undone += _replace(paused, name, tensor, value)
            ready.append(tensor)
    control.breakpoints.add(lasting)
    said = f"It is set in every run from now on, until `delete {lasting.number}`."
    if not ready:
        return Message(said.replace("It", f"`{name}`", 1), {"number": lasting.number})
    position = _after_setting(control, name, ready[0], undone)
    position.notes.append(said)
    return position


def _has_now(paused: PausedRun, tensor: Tensor) -> bool:
    is_part = tensor.op in paused.run.plan.needs or tensor in paused.fed
    return is_part and paused.value(tensor) is not None
