"""The Python side of a stop: one frame, the whole stack, and a listing of the source."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from tfrepl.render.arrays import Named, ValueList
from tfrepl.render.registry import Screen, json_form, jsonable, render, renderer
from tfrepl.render.stepping import display_lines
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, with_code
from tfrepl.source.frames import SourceLine


@dataclass
class FrameReport:
    """A frame and its line. Frame 0 is the innermost."""

    frame: int
    function: str
    line: SourceLine
    through: str = ""  # The installed package by way of which it was called.
    headline: str = ""  # Why Python stopped, if not simply because it got there.
    returned: Named | None = None
    displays: Sequence[Named] = ()
    note: str = ""


@renderer
def _frame(result: FrameReport, screen: Screen) -> Iterator[Block]:
    if result.headline:
        yield Paragraph(with_code(result.headline), Span("stopped: ", "warning"))
    if result.returned:
        yield from render(ValueList([result.returned]), screen)
    place = Span(result.line.place, "faint")
    yield [
        Span(f"frame {result.frame}", "heading"),
        "  ",
        Span(result.function, "name"),
        "   ",
        place,
    ]
    yield Paragraph(result.line.text, "  ")
    yield from display_lines(result.displays, screen)
    if result.note:
        yield Paragraph(with_code(result.note, "faint"))


@json_form
def _frame_json(result: FrameReport) -> dict[str, object]:
    returned = [result.returned] if result.returned else []
    return {
        "node": None,
        "iteration": [],
        "stopped_by": None,
        **_place_json(result),
        "message": " ".join(filter(None, [result.headline, result.note])),
        **jsonable(ValueList(returned)),
        **jsonable(ValueList(result.displays, "displays")),
    }


def _place_json(frame: FrameReport) -> dict[str, object]:
    line = frame.line
    return {"frame": frame.frame, "function": frame.function, **line._asdict(), "text": line.text}


@dataclass
class DisplayList:
    displays: Sequence[Named]


@renderer
def _displays(result: DisplayList, screen: Screen) -> Iterator[Block]:
    if not result.displays:
        yield Paragraph(with_code("Nothing is displayed. `display EXPR` adds an expression."))
    yield from display_lines(result.displays, screen)


@json_form
def _displays_json(result: DisplayList) -> ValueList:
    return ValueList(result.displays, "displays")


@dataclass
class Backtrace:
    """The frames, outermost first as in a traceback."""

    frames: Sequence[FrameReport]
    chosen: int


@renderer
def _backtrace(result: Backtrace, screen: Screen) -> Iterator[Block]:
    columns = [
        Column(style="warning"),
        Column(style="faint", right=True),
        Column(style="name", shrink=1),
        Column(style="faint", shrink=1),
        Column(shrink=2, least=30),
    ]
    rows: list[list[str | Span]] = []
    for each in result.frames:
        if each.through:
            rows.append(["", "", Span(f"(through {each.through})", "faint"), "", ""])
        mark = ">" if each.frame == result.chosen else ""
        rows.append([mark, str(each.frame), each.function, each.line.place, each.line.text])
    yield Table(columns, rows)


@json_form
def _backtrace_json(result: Backtrace) -> dict[str, object]:
    return {"frames": [_place_json(each) for each in result.frames], "chosen": result.chosen}


@dataclass
class Listing:
    """Lines of a file, from line `first` on."""

    file: str
    first: int
    lines: Sequence[str]
    current: int | None = None
    breakpoints: Collection[int] = ()
    note: str = ""


@renderer
def _listing(result: Listing, screen: Screen) -> Iterator[Block]:
    yield Span(result.file, "faint")
    width = len(str(result.first + len(result.lines) - 1))
    for number, text in enumerate(result.lines, result.first):
        is_current = number == result.current
        yield [
            Span(f"{number:>{width}} ", "faint"),
            Span("B" if number in result.breakpoints else " ", "error"),
            Span("-> " if is_current else "   ", "warning"),
            Span(text.expandtabs(4), "code" if is_current else ""),
        ]
    if result.note:
        yield Paragraph(with_code(result.note, "faint"))
