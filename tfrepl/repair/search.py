"""Try the candidates, the likeliest first, until none that is left could win."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfrepl import trial
from tfrepl.repair.candidates import Candidate
from tfrepl.repair.judging import RIVAL, Attempt, ranked
from tfrepl.repair.observation import MARK, Observation, Observer, Runnable
from tfrepl.repair.survey import Survey, survey
from tfrepl.source import edits
from tfrepl.source.edits import Edit

# The files' contents after some edits. None if the edits do not fit the files.
Patch = Callable[[Sequence[Edit]], dict[str, bytes] | None]
_MOST_AT_ONCE = 8
_MOST_THAT_PASS = 10
_LOOK_SECONDS = 0.5  # Between two looks at the progress.


class Progress(NamedTuple):
    tried: int
    total: int
    passed: int


@dataclass
class Search:
    survey: Survey | None = None
    attempts: list[Attempt] = field(default_factory=list)
    obstacle: str = ""  # Why the program could not be tried, as a clause.
    is_cut_short: bool = False  # By the budget, or by Ctrl-C.
    seconds: float = 0.0


def search(
    program: Runnable, patch: Patch, budget: float, show: Callable[[Progress], None]
) -> Search:
    """Nothing of the program's runs in this process. Ctrl-C ends the search with what it has."""
    started, found = time.monotonic(), Search(is_cut_short=True)
    # The trials' parent is a trial too, since it imports the program's libraries for them.
    job = functools.partial(_search, program, patch, budget)
    limits = trial.Limits(4 * budget + 30)
    with trial.start(job, limits) as parent, contextlib.suppress(KeyboardInterrupt):
        while not trial.wait_any([parent], _LOOK_SECONDS):
            steps = [each for each in parent.posted() if isinstance(each, Progress)]
            show(steps[-1] if steps else Progress(0, 0, 0))
    assert parent.outcome is not None
    for each in parent.outcome.posted:
        if isinstance(each, Survey):
            found.survey = each
        elif isinstance(each, Attempt):
            found.attempts.append(each)
    if parent.outcome.ending is trial.Ending.FINISHED:
        found.obstacle, found.is_cut_short = parent.outcome.value
    elif found.survey is None:
        found.obstacle = parent.outcome.reason
    found.seconds = time.monotonic() - started
    return found


def _search(program: Runnable, patch: Patch, budget: float) -> tuple[str, bool]:
    deadline = time.monotonic() + budget
    os.environ["MPLBACKEND"] = "Agg"  # No trial opens a window.
    first = trial.run(lambda: survey(program, budget), trial.Limits(budget + 5))
    if first.ending is not trial.Ending.FINISHED:
        return first.reason, first.ending is trial.Ending.TIMED_OUT
    found: Survey = first.value
    candidates, found.candidates = found.candidates, []
    found.total = len(candidates)
    trial.post(found)
    if found.diagnosis is None:
        return "", not found.observation.has_ended
    for name in found.modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    return "", _try_all(program, patch, found, candidates, budget, deadline)


def _try_all(
    program: Runnable,
    patch: Patch,
    found: Survey,
    candidates: list[Candidate],
    budget: float,
    deadline: float,
) -> bool:
    """Returns whether the budget ran out."""
    seconds = 1.5 * found.observation.seconds + min(max(budget / 15, 1.0), 10.0)
    limits = trial.Limits(2 * seconds)
    waiting = candidates[::-1]
    running: dict[trial.Trial, Candidate] = {}
    passed: list[Attempt] = []
    tried = 0
    while time.monotonic() < deadline:
        best = next(iter(ranked(passed, found)), None)
        # No candidate scores above its prior.
        bar = best.score * RIVAL if best and best.is_proven else 0.0
        has_enough = len(passed) >= _MOST_THAT_PASS and bar > 0
        while waiting and len(running) < _cores() and waiting[-1].prior >= bar and not has_enough:
            candidate = waiting.pop()
            files = edits.compiles(candidate.edits) and patch(_marked(candidate.edits, found))
            if files:
                job = functools.partial(_observe, program, seconds, found.observation.runs)
                running[trial.start(job, limits, files)] = candidate
        if not running:
            return False
        if ended := trial.wait_any(running, deadline - time.monotonic()):
            attempt = _attempt(running.pop(ended), ended)
            tried += 1
            passed += [attempt] * attempt.gets_past
            trial.post(attempt)
            trial.post(Progress(tried, len(candidates), len(passed)))
    for unfinished, candidate in running.items():
        unfinished.cancel()
        trial.post(_attempt(candidate, unfinished))
    return True


def _cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_AT_ONCE)


def _marked(changes: Sequence[Edit], found: Survey) -> list[Edit]:
    """With a mark before the statement that failed, so that no edit gets past it by skipping it."""
    if found.statement is None:
        return list(changes)
    file, line = found.statement
    old = edits.line_of(file, line)
    own = next((e for e in changes if (e.file, e.line) == (file, line)), Edit(file, line, old, old))
    indent = own.new[: len(own.new) - len(own.new.lstrip())]
    marked = own._replace(new=f"{indent}{MARK}\n{own.new}") if own.new else own
    return [marked, *(each for each in changes if each is not own)]


def _observe(program: Runnable, seconds: float, runs_before: int) -> Observation:
    observer = Observer(program, lambda seen: seen, seconds, runs_before)
    with observer.watching():
        return observer.observation(observer.run())


def _attempt(candidate: Candidate, ended: trial.Trial) -> Attempt:
    outcome: Any = ended.outcome
    if outcome.ending is trial.Ending.FINISHED:
        return Attempt(candidate, outcome.value)
    is_fault = outcome.ending in (trial.Ending.CRASHED, trial.Ending.OUT_OF_MEMORY)
    so_far = outcome.posted[-1] if outcome.posted and not is_fault else None
    return Attempt(candidate, so_far or Observation(error=outcome.reason))
