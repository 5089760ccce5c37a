"""Results that are only a few sentences: what a command did, or why it could not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.render.registry import Screen, json_form, render, renderer
from tfrepl.render.text import Block, Paragraph, Span, with_code


@dataclass
class Message:
    """A paragraph to each line of `text`, with `code` in backticks. `facts` join the JSON."""

    text: str
    facts: Mapping[str, object] = field(default_factory=dict)


@renderer
def _message(result: Message, screen: Screen) -> Iterator[Block]:
    for line in result.text.splitlines():
        yield Paragraph(with_code(line))


@json_form
def _message_json(result: Message) -> dict[str, object]:
    return {"message": result.text, **result.facts}


@dataclass
class Interim:
    """The result of a command that lets a script go on. In JSON, the next stop takes its place."""

    result: object = None


@renderer
def _interim(result: Interim, screen: Screen) -> Iterator[Block]:
    if result.result is not None:
        yield from render(result.result, screen)


@dataclass
class Refusal:
    """A failure that needs no diagnosis. `traceback` holds the user's own frames, if any."""

    code: str
    summary: str
    fixes: Sequence[str] = ()
    traceback: Sequence[str] = ()


@renderer
def _refusal(result: Refusal, screen: Screen) -> Iterator[Block]:
    for line in result.traceback:
        yield Span(line, "faint")
    first, *others = result.summary.splitlines() or [""]
    yield Paragraph(with_code(first), Span("error: ", "error"))
    for line in (*others, *result.fixes):
        yield Paragraph(with_code(line), "  ")


@json_form
def _refusal_json(result: Refusal) -> dict[str, object]:
    diagnosis = Diagnosis(
        result.code, result.summary, explanation=result.traceback, fixes=result.fixes
    )
    return {"diagnoses": [diagnosis.as_data()]}
