"""The first trial: run the program as it is, and work out what to try on it."""

from __future__ import annotations

import ast
import contextlib
import io
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, cast

from engine.core import provenance
from tfrepl.diagnose.containment import contained
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.provenance.values import Values
from tfrepl.diagnose.provenance.verdict import diagnosis_of
from tfrepl.diagnose.registry import diagnose
from tfrepl.repair import slicing
from tfrepl.repair.candidates import Candidate, candidates
from tfrepl.repair.observation import Observation, Observer, Runnable
from tfrepl.repair.scene import Scene
from tfrepl.source.frames import SourceLine

_CALLS_KEPT = 50  # Of each function. After so many, its locals are no longer noted.


@dataclass
class Survey:
    observation: Observation
    diagnosis: Diagnosis | None = None  # None if the program did not fail.
    statement: SourceLine | None = None  # The start of the statement that failed.
    candidates: list[Candidate] = field(default_factory=list)
    total: int = 0  # How many there were, once they have been taken out.
    modules: list[str] = field(default_factory=list)  # What it imported that is not the user's.


def survey(program: Runnable, seconds: float) -> Survey:
    """In a trial. A program that runs for `seconds` without failing is stopped."""
    observer = Observer(program, lambda seen: Survey(seen), seconds)
    ended = _EndedCalls()
    with observer.watching():
        with ended.noting():
            error = observer.run()
        found = Survey(observer.observation(error))
        found.modules = _libraries()
        if error is None:
            return found
        context = Context.of_error(error, program.namespace)
        refused = getattr(context.failure.fault, "refused", None)
        inquiry = Inquiry.into(refused or context.failure.op, context)
        diagnosis = diagnose(error, program.namespace) or _python_error(inquiry, error)
        frames = [*context.frames, *ended.frames.values()]
        values = Values(inquiry.definitions, inquiry.calls, frames, program.namespace)
        with contained("search for edits"):
            found.candidates = candidates(Scene(inquiry, values, diagnosis))
    found.diagnosis = diagnosis.detached()
    if inquiry.here is not None:
        outwards = (inquiry.here.statement, *inquiry.here.module.ancestors(inquiry.here.statement))
        lines = (
            SourceLine(inquiry.here.file, e.lineno) for e in outwards if isinstance(e, ast.stmt)
        )
        # No statement can be put before these words.
        starts = (e for e in lines if not e.text.startswith(("elif", "else", "except", "finally")))
        found.statement = next(starts)
    return found


def _python_error(inquiry: Inquiry, error: BaseException) -> Diagnosis:
    raised = traceback.format_exception_only(error)[-1].strip().partition("\n")[0]
    diagnosis = diagnosis_of(
        inquiry.follow(slicing.leads_of_python_error(inquiry)),
        "python-error",
        raised,
        symptom=inquiry.context.here("fails"),
        fixes=["Look at the marked lines, which made the operands."],
    )
    diagnosis.raised, diagnosis.is_certain = raised, False
    return diagnosis


def _libraries() -> list[str]:
    files = {
        name: getattr(each, "__dict__", {}).get("__file__")
        for name, each in sys.modules.copy().items()
    }
    return [name for name, file in files.items() if file and not provenance.is_users_file(file)]


class _EndedCalls:
    """The last locals of each of the user's functions, which tell what its names stand for."""

    def __init__(self) -> None:
        self.frames: dict[CodeType, FrameType] = {}
        self._left: dict[CodeType, int] = {}

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        sys.settrace(self._called)
        try:
            yield
        finally:
            sys.settrace(None)

    def _called(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any] | None:
        code = frame.f_code
        if code not in self._left:
            is_function = code.co_name[0] != "<" and provenance.is_users_file(code.co_filename)
            self._left[code] = _CALLS_KEPT * is_function
        if not self._left[code]:
            return None
        self._left[code] -= 1
        frame.f_trace_lines = False
        return self._returned

    def _returned(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any]:
        if event == "return":
            # An open file must still be closed when its function ends.
            kept = {k: v for k, v in frame.f_locals.items() if not isinstance(v, io.IOBase)}
            fields = {name: getattr(frame, name) for name in ("f_code", "f_globals", "f_lineno")}
            self.frames[frame.f_code] = cast(FrameType, SimpleNamespace(f_locals=kept, **fields))
        return self._returned
