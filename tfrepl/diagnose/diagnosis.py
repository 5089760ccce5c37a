"""What a rule returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from engine.core.operation import Operation, Tensor
from engine.runtime.session import Run, Session
from tfrepl.analysis.nodes import node_name
from tfrepl.source.edits import Edit
from tfrepl.source.syntax import Location

if TYPE_CHECKING:
    from tfrepl.diagnose.provenance.leads import Suspect

CANDIDATES = (
    "The marked lines are candidates, the likeliest first. `tfrepl fix` can decide, by trying "
    "repairs."
)
Severity = Literal["error", "warning", "note"]


@dataclass
class Remedy:
    """A change to a failed run that needs no edit of the source."""

    feeds: Mapping[Tensor, Any] = field(default_factory=dict)
    without: Sequence[object] = ()  # Keys to take out of the feed dict.
    fetches: Any = None  # In place of the run's own.
    prepare: Callable[[Session], object] | None = None  # What must happen before the run.
    needs_own_session: bool = False  # `prepare` does what a snapshot cannot take back.


@dataclass
class Fix:
    """`verified` is set by a trial of the `remedy`, and only if the run then succeeds."""

    description: str
    edit: Edit | None = None
    remedy: Remedy | None = None
    verified: bool = False
    next_error: str = ""  # What stopped the trial, if it was another failure.


class Diagnosis:
    """One explained fault. The first location and the first nodes are the root cause.

    A rule may pass None or "" for a location, a paragraph or a fix that does not apply.
    """

    def __init__(
        self,
        code: str,
        summary: str,
        *,
        locations: Sequence[Location | None] = (),
        explanation: Sequence[str] = (),
        fixes: Sequence[Fix | str | None] = (),
        nodes: Sequence[Operation] = (),
        path: Sequence[Operation] = (),
        severity: Severity = "error",
        is_certain: bool = True,
    ) -> None:
        self.code = code
        self.summary = summary
        self.severity = severity
        self.locations = _distinct(locations)
        self.explanation = [paragraph for paragraph in explanation if paragraph]
        self.fixes = [Fix(fix) if isinstance(fix, str) else fix for fix in fixes if fix]
        self.nodes = list(dict.fromkeys(nodes))
        self.path = list(path)  # From the cause to where it showed, gradients left out.
        self.route: list[str] = []  # The same, in the user's names.
        self.raised = ""  # The error's class and first line.
        self.run: Run | None = None  # What the remedies apply to.
        self.is_certain = is_certain  # Otherwise the locations are candidates, the likeliest first.
        self.suspects: Sequence[Suspect] = ()  # All that provenance found, for the repair search.

    def paragraphs(self) -> list[str]:
        return self.explanation if self.is_certain else [*self.explanation, CANDIDATES]

    def as_data(self) -> dict[str, Any]:
        """The form that reports, `--json` and `tfrepl.explain` give."""
        paragraphs = [" → ".join(self.route), *self.paragraphs(), self.raised]
        return {
            "code": self.code,
            "severity": self.severity,
            "summary": self.summary,
            "certain": self.is_certain,
            "explanation": "\n".join(filter(None, paragraphs)),
            "nodes": [node_name(op) for op in self.nodes],
            "locations": [
                {"file": each.file, "line": each.line, "label": each.label}
                for each in self.locations
            ],
            "fixes": [
                {
                    "description": fix.description,
                    "verified": fix.verified,
                    "edit": fix.edit and fix.edit._asdict(),
                }
                for fix in self.fixes
            ],
        }


def _distinct(locations: Sequence[Location | None]) -> list[Location]:
    """One location for each expression: the first that was given."""
    found: dict[tuple[object, ...], Location] = {}
    for each in filter(None, locations):
        found.setdefault((each.file, each.line, each.columns), each)
    return list(found.values())
