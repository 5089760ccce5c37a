"""The narration and the typed lines of a story that `tfrepl demo` plays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfrepl.render.registry import Screen, renderer
from tfrepl.render.text import Block, Paragraph, Span, with_code


@dataclass
class Narration:
    text: str
    is_title: bool = False


@renderer
def _narration(result: Narration, screen: Screen) -> Iterator[Block]:
    if result.is_title:
        yield Paragraph(Span(result.text, "heading"))
    else:
        yield from ("", Paragraph(with_code(result.text, "good")))


@dataclass
class Typed:
    """Lines of the story's program, or one line at the prompt."""

    lines: Sequence[str]
    at_prompt: bool = False


@renderer
def _typed(result: Typed, screen: Screen) -> Iterator[Block]:
    for line in result.lines:
        yield [Span("tfrepl> ", "python"), Span(line, "code")] if result.at_prompt else line
