"""What renderers build screens from: styled lines, paragraphs and tables.

These are plain data, so a listing of 100,000 nodes is quick and piped output never loads rich.
Text is never read as markup, and control characters are escaped when it is laid out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from rich.console import ConsoleRenderable

# Only the terminal's own palette is used, so that light and dark themes both stay readable.
STYLES = {
    "heading": "bold",
    "name": "bold",
    "python": "bold green",
    "op": "magenta",
    "spec": "cyan",
    "code": "bold",
    "faint": "dim",
    "good": "green",
    "warning": "bold yellow",
    "error": "bold red",
}

# Latin text, and the arrows, lines and bars that we draw with.
_NARROW = re.compile("[ -\u02ff…←-↓─-▟]*")
_COLUMN_GAP = 2
_NARROWEST_COLUMN = 12


@dataclass(slots=True)
class Span:
    """A piece of a line. `style` is a key of STYLES, or any style that rich understands."""

    text: str
    style: str = ""


Line: TypeAlias = str | Span | Sequence[str | Span]


@dataclass(slots=True)
class Paragraph:
    """Prose, wrapped at a terminal. `prefix` starts the first line; the others align under it."""

    text: Line
    prefix: Line = ""


@dataclass(slots=True)
class Column:
    """A column of a table.

    When a terminal is too narrow, columns with the highest `shrink` are cut first, down to
    `least` characters; 0 means never. A column that is empty in every row is left out.
    """

    title: str = ""
    style: str = ""
    right: bool = False
    shrink: int = 0
    least: int = _NARROWEST_COLUMN


@dataclass(slots=True)
class Table:
    """Aligned columns. A cell takes its column's style unless it is a Span.

    `notes`, if given, holds a sentence, or nothing, to put under each row.
    """

    columns: Sequence[Column]
    rows: Sequence[Sequence[str | Span]]
    indent: int = 0
    notes: Sequence[str] = ()


Block: TypeAlias = "Line | Paragraph | Table | ConsoleRenderable"


def escape(text: str) -> str:
    """Spell out control characters, so that text from a file cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def cell_width(text: str) -> int:
    """Return how many terminal cells `text` takes."""
    if text.isascii() or _NARROW.fullmatch(text):
        return len(text)
    from wcwidth import wcwidth

    return sum(max(wcwidth(char), 0) for char in text)


def shorten(text: str, width: int | None) -> str:
    """Cut the middle out of `text`, since both ends of a node's name tell it from others."""
    if width is None or cell_width(text) <= width:
        return text
    kept = min(width - 1, len(text))
    while True:
        head = kept // 3
        short = text[:head] + "…" + text[len(text) - (kept - head) :]
        if kept <= 0 or cell_width(short) <= width:
            return short
        kept -= 1


def with_code(text: str, style: str = "") -> list[Span]:
    """Style the `quoted` parts of a sentence. The quotes stay, for screens without colour."""
    parts = re.split(r"(`[^`]+`)", text)
    return [Span(part, "code" if index % 2 else style) for index, part in enumerate(parts) if part]


def spans(line: Line) -> list[Span]:
    """Return a line in any of its spellings as escaped spans."""
    parts = [line] if isinstance(line, str | Span) else line
    return [
        Span(escape(part)) if isinstance(part, str) else Span(escape(part.text), part.style)
        for part in parts
    ]


def plain(line: Line) -> str:
    """Return the escaped text of a line, without styles."""
    return "".join(span.text for span in spans(line))


def wrap(paragraph: Paragraph, width: int | None) -> Iterator[list[Span]]:
    """Break a paragraph between words. A word longer than a line stays whole."""
    line, body = spans(paragraph.prefix), spans(paragraph.text)
    if width is None:
        yield line + body
        return
    used = margin = _width_of(line)
    for gap, word in _words(body):
        if used > margin and used + len(gap) + _width_of(word) > width:
            yield line
            line, used, gap = [Span(" " * margin)], margin, ""
        line += [Span(gap), *word]
        used += len(gap) + _width_of(word)
    yield line


def _width_of(line: Iterable[Span]) -> int:
    return sum(cell_width(span.text) for span in line)


def _words(line: Iterable[Span]) -> Iterator[tuple[str, list[Span]]]:
    """Yield each word, which may change style midway, with the spaces before it."""
    gap, word = "", list[Span]()
    for span in line:
        for piece in re.findall(r" +|[^ ]+", span.text):
            if piece[0] != " ":
                word.append(Span(piece, span.style))
            elif word:
                yield gap, word
                gap, word = piece, []
            else:
                gap += piece
    if word:
        yield gap, word


def align(table: Table, width: int | None) -> Iterator[list[Span]]:
    """Lay a table out. With no `width`, nothing is cut short."""
    rows = table.rows
    texts = [
        [escape(cell if isinstance(cell, str) else cell.text) for cell in cells]
        for cells in zip(*rows)
    ]
    shown = [index for index, cells in enumerate(texts) if any(cells)]
    columns = [table.columns[index] for index in shown]
    widths = [
        max(len(column.title), max(map(cell_width, texts[index])))
        for index, column in zip(shown, columns)
    ]
    if width is not None:
        _fit(widths, columns, width - table.indent - _COLUMN_GAP * (len(shown) - 1))

    def line(cells: Iterable[tuple[str, str]]) -> list[Span]:
        pieces, gap = [], table.indent
        for (text, style), column, room in zip(cells, columns, widths):
            spare = room - cell_width(text)
            if spare < 0:
                text = shorten(text, room)
                spare = room - cell_width(text)
            if text:
                pieces += [Span(" " * (gap + spare * column.right)), Span(text, style)]
                gap = _COLUMN_GAP + spare * (not column.right)
            else:
                gap += room + _COLUMN_GAP
        return pieces

    if any(column.title for column in columns):
        yield line((column.title, "faint") for column in columns)
    for number, row in enumerate(rows):
        yield line(
            (texts[index][number], getattr(row[index], "style", column.style))
            for index, column in zip(shown, columns)
        )
        if table.notes and table.notes[number]:
            note = Span(table.notes[number], "faint")
            yield from wrap(Paragraph(note, " " * (table.indent + _COLUMN_GAP)), width)


def table_width(table: Table) -> int:
    """Return how wide a table is when nothing is cut short."""
    return max(map(_width_of, align(table, None)), default=0)


def _fit(widths: list[int], columns: Sequence[Column], room: int) -> None:
    """Narrow `widths` in place, the widest of the most willing columns first."""
    widths[:] = [
        min(size, room) if column.shrink else size for size, column in zip(widths, columns)
    ]
    for _ in range(sum(widths) - room):
        willing = [
            (column.shrink, size, index)
            for index, (column, size) in enumerate(zip(columns, widths))
            if column.shrink and size > column.least
        ]
        if not willing:
            return
        widths[max(willing)[2]] -= 1
