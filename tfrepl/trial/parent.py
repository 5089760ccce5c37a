"""Starting trials, waiting for them, and clearing up after them."""

from __future__ import annotations

import atexit
import contextlib
import os
import re
import selectors
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from tfrepl.errors import CommandError
from tfrepl.trial import channel
from tfrepl.trial.outcome import Ending, Limits, Outcome

Files = Mapping[Any, bytes]  # By path.

# Outlives a parent that is killed. It reads the child's id, and then waits for the pipe to close.
_JANITOR = """
read child; read rest
[ -n "$child" ] && kill -s KILL -- "-$child" "$child"
command -p rm -rf -- "$0" || { command -p sleep 1; command -p rm -rf -- "$0"; }
"""
_STACK_LINE = re.compile(r'File "(.*)", line (\d+) in')
_STACK_SECONDS = 2.0  # A stack comes a few bytes at a time, from a child that may have to wait.

_running: set[Trial] = set()


class Trial:
    """A job in a child process. Leaving its `with` block cancels it, if it still runs."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.outcome: Outcome | None = None  # Set once it has been seen to end.
        self.pid = 0
        self._owner = os.getpid()
        self._started = time.monotonic()
        self._cleanup = contextlib.ExitStack()
        self._scratch = ""
        # The child writes its stack here when its CPU time is spent, and closes it by dying.
        self._pipe = -1
        self._stack = b""
        self._heard = 0.0  # When the latest part of it came.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def wait(self) -> Outcome:
        wait_any([self])
        assert self.outcome is not None
        return self.outcome

    def posted(self) -> list[Any]:
        """What it has posted so far."""
        if self.outcome is not None:
            return list(self.outcome.posted)
        return [value for ending, value in channel.read_messages(self._scratch) if ending is None]

    def cancel(self) -> None:
        """Kill it and remove its files. A trial that has ended keeps its outcome."""
        self._close(Ending.CANCELLED, "it was cancelled")

    def _fork(self, job: Callable[[], Any], files: Files) -> None:
        from tfrepl.trial import child

        child.prepare()
        self._scratch = os.path.realpath(tempfile.mkdtemp(prefix="tfrepl-trial-"))
        self._cleanup.callback(shutil.rmtree, self._scratch, ignore_errors=True)
        # A trial within a trial goes with the outer one's process group and folder.
        lifeline = None if channel.in_trial() else self._start_janitor()
        self._pipe, childs_end = os.pipe()
        self._cleanup.callback(os.close, self._pipe)
        try:
            self.pid = child.fork(job, self.limits, files, self._scratch, childs_end, lifeline)
        finally:
            os.close(childs_end)

    def _start_janitor(self) -> int:
        janitors_end, lifeline = os.pipe()
        self._cleanup.callback(os.close, lifeline)
        actions: list[Any] = [(os.POSIX_SPAWN_DUP2, janitors_end, 0)]
        actions += [(os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_WRONLY, 0) for each in (1, 2)]
        command = ["sh", "-c", _JANITOR, self._scratch]
        try:
            janitor = os.posix_spawn("/bin/sh", command, {}, file_actions=actions, setpgroup=0)
        finally:
            os.close(janitors_end)
        self._cleanup.callback(_kill, janitor)
        return lifeline

    @property
    def _deadline(self) -> float:
        if not self._stack:
            return self._started + self.limits.wall_seconds
        # Several threads spend CPU time faster than the clock runs, so both must have run out.
        spent = self._started + self.limits.seconds
        return spent if self._place() else max(spent, self._heard + _STACK_SECONDS)

    def _hear(self) -> None:
        if data := os.read(self._pipe, 1 << 16):
            self._stack += data
            self._heard = time.monotonic()
        else:
            self._close(Ending.CRASHED, "")

    def _place(self) -> str:
        """The user's innermost line in the stack, if it has come."""
        stack = _STACK_LINE.findall(self._stack.decode(errors="replace"))
        places = (f" at {file}:{line}" for file, line in stack if channel.is_users_source(file))
        return next(places, "")

    def _time_out(self) -> None:
        if self._stack:
            reason = f"it was still running after {self.limits.seconds:g} s{self._place()}"
        else:
            reason = f"it was still waiting after {self.limits.wall_seconds:g} s"
        self._close(Ending.TIMED_OUT, reason)

    def _close(self, ending: Ending, reason: str) -> None:
        """Make the outcome. `ending` and `reason` hold unless the child has had a last word."""
        if self.outcome is not None or self._owner != os.getpid():
            return
        with _uninterrupted(), self._cleanup:
            _running.discard(self)
            status, seconds = _kill(self.pid) if self.pid else (0, 0.0)
            if not reason:
                ending, reason = _death(status)
            value, posted = None, []
            for last_word, content in channel.read_messages(self._scratch) if self.pid else ():
                if last_word is None:
                    posted.append(content)
                    continue
                ending = last_word
                value, reason = (content, "") if ending is Ending.FINISHED else (None, content)
                break
            output = channel.read_output(self._scratch) if self.pid else ""
            self.outcome = Outcome(ending, value, tuple(posted), reason, output, seconds)


def _kill(pid: int) -> tuple[int, float]:
    """Kill a child and its group, and return its exit status and CPU time."""
    for kill in (os.kill,) if channel.in_trial() else (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime


def _death(status: int) -> tuple[Ending, str]:
    if status == -signal.SIGXCPU:
        return Ending.TIMED_OUT, "it ran out of time"
    if status < 0:
        return Ending.CRASHED, f"it died of signal {-status} ({signal.strsignal(-status)})"
    return Ending.CRASHED, f"it left with status {status}"


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def start(
    job: Callable[[], Any], limits: Limits | None = None, files: Files | None = None
) -> Trial:
    """Call `job` in a contained child, which sees `files` in place of the real ones.

    The child is a fork, so it has this process's modules and none of its other threads. A trial
    may start trials of its own, which begin with the files as it sees them.
    """
    if not hasattr(os, "fork"):
        raise CommandError(
            "A script cannot be tried without side effects here: this system has no `fork`.",
            "On Windows, run tfrepl under WSL.",
            code="no-trials",
        )
    trial = Trial(limits or Limits())
    try:
        with _uninterrupted():
            _running.add(trial)
            trial._fork(job, files or {})
    except BaseException:
        trial.cancel()
        raise
    return trial


def run(
    job: Callable[[], Any], limits: Limits | None = None, files: Files | None = None
) -> Outcome:
    """Start a trial, and wait for its end."""
    with start(job, limits, files) as trial:
        return trial.wait()


def wait_any(trials: Iterable[Trial], timeout: float | None = None) -> Trial | None:
    """Return a trial that has its `outcome`, or None after `timeout`. Ctrl-C cancels them all."""
    trials = list(trials)
    give_up = float("inf") if timeout is None else time.monotonic() + timeout
    try:
        while trials:
            if ended := next((each for each in trials if each.outcome is not None), None):
                return ended
            if not _watch(trials, give_up) and time.monotonic() >= give_up:
                break
    except KeyboardInterrupt:
        for trial in trials:
            trial.cancel()
        raise
    return None


def _watch(trials: list[Trial], until: float) -> bool:
    """Wait for news of the trials, and say whether there was any."""
    until = min(until, *(trial._deadline for trial in trials))
    with selectors.PollSelector() as selector:
        for trial in trials:
            selector.register(trial._pipe, selectors.EVENT_READ, trial)
        ready = selector.select(min(until - time.monotonic(), 3600))
    for key, _ in ready:
        key.data._hear()
    late = [each for each in trials if each.outcome is None and time.monotonic() >= each._deadline]
    for trial in late:
        trial._time_out()
    return bool(ready or late)


@atexit.register
def _cancel_all() -> None:
    for trial in list(_running):
        trial.cancel()
