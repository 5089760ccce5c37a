"""A script that somebody is watching: its start, its stops, its end, and its restarts."""

from __future__ import annotations

import contextlib
import linecache
import os
from collections.abc import Callable

from engine.core.values import Array
from engine.runtime.observers import observe
from engine.runtime.session import Run, Session, run_of
from tfrepl.analysis.phrases import plural, some
from tfrepl.debugger.history import history
from tfrepl.debugger.kept_weights import KeptWeights, Outcome, WeightHolders
from tfrepl.debugger.priority import Priority
from tfrepl.debugger.python_stack import Stack
from tfrepl.errors import CommandError
from tfrepl.render.messages import Message, Refusal
from tfrepl.scripts.fresh_start import ProcessState
from tfrepl.scripts.interrupts import pausing_on_interrupt
from tfrepl.scripts.program import Program, take_over_process
from tfrepl.source.statements import read_loaded_sources
from tfrepl.workspace.diagnoses import DiagnosisLog
from tfrepl.workspace.run_control import Halt, RunControl, keep_feeds
from tfrepl.workspace.script import Phase, Restart, Script
from tfrepl.workspace.state import Workspace

Ending = tuple[int, Exception | None]  # The exit status, and what the script raised.

_CANNOT_START = 2
_INTERRUPTED = 130


class Supervisor:
    """Runs a script as often as the user asks.

    `load` reads it anew, `execute` runs it to its end, and `account_for` shows what came of that.
    """

    def __init__(
        self,
        workspace: Workspace,
        load: Callable[[], Program],
        execute: Callable[[Program], Ending],
        account_for: Callable[[Exception | None], None],
        *,
        at_terminal: bool,
    ) -> None:
        self._workspace = workspace
        self._load, self._execute, self._account_for = load, execute, account_for
        self._at_terminal = at_terminal
        self._control = workspace.part(RunControl)
        self._kept: KeptWeights | None = None
        self._stays = False  # Whether the shell opens when the script ends well.

    def run(self, program: Program, *, starts_stopped: bool, stop_at_run: int | None) -> int:
        """Return the exit status of the script's last run."""
        take_over_process()
        before = ProcessState()
        script = self._control.script = Script(os.fspath(program.path))
        controller = self._control.controller
        controller.follows_lines, controller.pauses_on_interrupt = True, self._at_terminal
        controller.stop_at_run = stop_at_run
        if starts_stopped and not self._wait_for_start(script):
            return 0
        self._stays = starts_stopped
        upcoming: Program | None = program
        while True:
            if (request := script.restart) is not None:
                upcoming, self._stays = self._start_over(script, request, before), True
            status, failure = (
                self._run_once(script, upcoming) if upcoming else (_CANNOT_START, None)
            )
            if script.leaving is not None:
                self._account_for(None)
                raise script.leaving
            if script.restart is not None:
                continue
            try:
                self._account_for(failure)
            except KeyboardInterrupt:  # That gives up a slow diagnosis, and not the training.
                if not self._at_terminal:
                    raise
            if script.is_given_up:
                return 0 if self._stays else status
            can_look = failure is not None and not isinstance(failure, SyntaxError)
            can_look |= status == _INTERRUPTED and history.count > 0
            if (self._stays and script.is_attended) or (can_look and self._at_terminal):
                self._stay_at_the_end(script, upcoming, status, failure)
            if script.restart is None:
                return status

    def _wait_for_start(self, script: Script) -> bool:
        advice = (
            f"{script.name} has not started. `break` sets breakpoints, and `continue` starts it."
        )
        greeting = Message(advice) if self._at_terminal else None
        self._control.converse(Halt(Stack([]), is_scripts=True), lambda: greeting)
        if not script.is_attended and not self._at_terminal:
            self._workspace.output.warn("The script was not run: `continue` starts it.", "note")
        if self._control.paused is not None:
            self._control.abort()
        if self._workspace.loaded.model is not None:  # Its graph must not become the script's.
            script.restart = script.restart or Restart()
        return script.is_attended

    def _run_once(self, script: Script, program: Program) -> Ending:
        workspace, controller = self._workspace, self._control.controller
        script.phase, workspace.namespace = Phase.RUNNING, program.namespace
        linecache.getlines(program.namespace["__file__"])
        with contextlib.ExitStack() as during:
            during.enter_context(observe(self._follow, Priority.CAPTURE))
            if self._at_terminal:
                during.enter_context(pausing_on_interrupt(controller))
                if workspace.part(DiagnosisLog).watcher.checks:
                    during.enter_context(controller.guarding_weights())
            if self._kept is not None:
                during.enter_context(observe(self._kept.intercept, Priority.KEPT_WEIGHTS))
            during.callback(controller.program_has_ended)
            controller.lines.update()
            ending = self._execute(program)
            self._stays |= controller.lines.has_goal
        script.phase = Phase.ENDED
        if script.restart is None and script.leaving is None:
            if self._kept is not None:
                self._kept.end()
            if controller.stop_at_run is not None and ending[1] is None:
                never = f"so it never paused at {controller.stop_at_run}"
                workspace.output.warn(
                    f"The script ended after run {history.count}, {never}.", "note"
                )
            for each in controller.breakpoints if ending == (0, None) else ():
                if each.is_pending:
                    workspace.output.warn(f"Breakpoint {each.number} never found its node.")
        return ending

    def _follow(self, run: Run, proceed: Callable[[], list[Array]]) -> list[Array]:
        """Keep the shell on the script's session, so that the last run's values are at hand."""
        if not history.count:  # The modules are imported by now, and the user may edit them.
            read_loaded_sources()
        if run.session is not self._workspace.session and not self._workspace.is_halted:
            self._workspace.adopt(run.session)
        assert self._control.script is not None
        self._control.script.holders.see(run)
        return proceed()

    def _stay_at_the_end(
        self, script: Script, program: Program | None, status: int, failure: Exception | None
    ) -> None:
        """Leave the user in the shell, with the script's names, session and last frames."""
        workspace, control = self._workspace, self._control
        run = run_of(failure) if failure else None
        if session := run.session if run else history.latest_session:
            session.reopen()
            if session is not workspace.session:
                workspace.adopt(session)
        else:
            workspace.follow_python()
        if failure is not None:
            control.open_post_mortem(failure)
        if run is not None:
            keep_feeds(workspace, run)
        kept = "names and feeds" if workspace.feeds else "names"
        advice = (
            f"The script has ended, and its {kept} are here. Try `help`; Ctrl-D leaves.\n"
            "After an edit, `restart --keep-weights` goes on from the present weights."
        )

        def describe() -> object:
            if control.paused is None:
                return Message(advice, {"node": None, "stopped_by": None, "status": status})
            position = control.describe()
            position.notes += advice.splitlines()
            return position

        stack = Stack.of_error(failure) if failure else Stack([])
        if program is not None and not stack.calls:
            workspace.namespace = {**workspace.own_names, **program.namespace}
        control.converse(Halt(stack, is_scripts=True), describe)

    def _start_over(self, script: Script, request: Restart, before: ProcessState) -> Program | None:
        workspace, controller = self._workspace, self._control.controller
        script.restart, script.is_given_up, script.holders = None, False, WeightHolders()
        left_over = self._kept.left_over if self._kept else {}
        self._kept = None
        if request.weights is not None:
            self._kept = KeptWeights(left_over | request.weights, self._report_kept)
        controller.retired = before.new_threads()
        controller.breakpoints.forget_nodes()
        history.clear()
        workspace.part(DiagnosisLog).start_over()
        workspace.namespace = workspace.own_names
        before.restore()
        workspace.start_over(Session())
        try:
            return self._load()
        except CommandError as error:
            workspace.output.fail(Refusal(error.code, str(error), error.fixes))
            script.phase = Phase.ENDED
            return None

    def _report_kept(self, outcome: Outcome) -> None:
        def quoted(names: list[str]) -> str:
            return some([f"`{name}`" for name in names], 12)

        lines = [f"Kept the values of {plural(len(outcome.kept), 'variable')}."]
        lines += [
            f"Not kept, since it changed: `{key}`, {how}." for key, how in outcome.changed.items()
        ]
        if outcome.new:
            lines.append(f"New, so as the script set them: {quoted(outcome.new)}.")
        if outcome.unused:
            lines.append(
                f"Not kept, since the script set up none so named: {quoted(outcome.unused)}."
            )
        self._workspace.output.warn("\n".join(lines), "note")
