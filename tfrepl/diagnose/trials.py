"""Tries a fix on a snapshot of the session, with no effect outside it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from engine.core import errors
from engine.core.faults import CannotRun
from engine.core.state import VariableCell
from engine.runtime.session import Run, Session
from tfrepl.debugger.failure import Failure
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy

_SECONDS = 5.0


def try_fixes(diagnosis: Diagnosis) -> None:
    for fix in diagnosis.fixes:
        if diagnosis.run is None:
            fix.remedy = None
        elif fix.remedy is not None:
            _try(fix, fix.remedy, diagnosis.run)


def amended(run: Run, remedy: Remedy) -> tuple[Any, dict[Any, Any]]:
    """The fetches and the feed dict of `run`, with the remedy applied."""
    given = run.given or run.feed_dict or {}
    dropped = set(map(id, remedy.without))
    feeds = {key: value for key, value in given.items() if id(key) not in dropped}
    return run.fetches if remedy.fetches is None else remedy.fetches, feeds | dict(remedy.feeds)


def _try(fix: Fix, remedy: Remedy, run: Run) -> None:
    session = _copy_of(run.session) if remedy.needs_own_session else run.session
    try:
        with snapshot(session):
            if remedy.prepare is not None:
                remedy.prepare(session)
            trial = Run(session, *amended(run, remedy))
            trial.timeout_ms = int(_SECONDS * 1000)
            trial.prepare().execute()
    except Exception as error:
        # A run that would reach outside, or that takes too long, says nothing about the fix.
        gave_up = isinstance(error, errors.DeadlineExceededError)
        failure = Failure.of(error)
        if not gave_up and not isinstance(failure.fault, CannotRun):
            op = failure.op
            fix.next_error = type(error).__name__ + (f" at {op.name}" if op else "")
    else:
        fix.verified = True


@contextlib.contextmanager
def snapshot(session: Session) -> Iterator[None]:
    """Let a block use a session, even a closed one, and take back all that it did."""
    state = session.state
    with state.sandbox(external=False), state.time_limit(_SECONDS), session.reopened():
        yield


def _copy_of(session: Session) -> Session:
    """A new session that has the same values in its variables."""
    copy = Session(graph=session.graph)
    copy.state.guards = list(session.state.guards)
    for cell in list(session.state.resources.values()):
        if isinstance(cell, VariableCell) and cell.value is not None:
            copy.state.variable(cell.op).assign(cell.value)
    return copy
