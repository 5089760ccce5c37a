"""The history of runs, and a scalar's course across them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfrepl.analysis.phrases import plural, some
from tfrepl.render.registry import Screen, json_form, renderer
from tfrepl.render.text import Block, Column, Paragraph, Span, Table, with_code
from tfrepl.render.values import number_text
from tfrepl.source.frames import SourceLine

_PLOT_ROWS = 10
_PLOT_COLUMNS = 66
# The bit of each dot of a Braille cell, by row and then column.
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))


@dataclass
class RunRow:
    number: int
    line: SourceLine | None
    fetches: Sequence[str]
    feeds: Sequence[str]
    nodes_added: int
    error: str | None
    can_rewind: bool


@dataclass
class RunList:
    runs: Sequence[RunRow]
    total: int
    reach: Sequence[
        tuple[int, int]
    ] = ()  # The first and last of each row of runs that can be undone.


@renderer
def _runs(result: RunList, screen: Screen) -> Iterator[Block]:
    if not result.runs:
        yield "Nothing has run yet."
        return
    columns = [
        Column("run", "name", right=True),
        Column("line", "faint", shrink=1),
        Column("fetches", shrink=2),
        Column("feeds", shrink=3),
        Column("new nodes", right=True),
    ]
    rows, failures = [], []
    # The runs of a training loop differ only in their numbers.
    for same, group in itertools.groupby(result.runs, _cells):
        first, *others = group
        numbers = f"{first.number}-{others[-1].number}" if others else str(first.number)
        rows.append((numbers, *same[:-1]))
        failures.append(f"failed: {first.error}" if first.error else "")
    yield Table(columns, rows, notes=failures)
    notes = []
    if earlier := result.runs[0].number - 1:
        notes.append(f"{plural(earlier, 'earlier run')} not shown.")
    if len(result.reach) == 1 and result.reach[0][1] == result.total:
        notes.append(f"`rewind` and `debug --run` reach back to run {result.reach[0][0]}.")
    elif result.reach:
        spans = [f"{first}-{last}" if first < last else str(first) for first, last in result.reach]
        notes.append(f"`rewind` and `debug --run` reach only these runs: {', '.join(spans)}.")
    else:
        notes.append("`rewind` and `debug --run` reach none of them.")
    if notes:
        yield Paragraph(with_code(" ".join(notes), "faint"))


def _cells(row: RunRow) -> tuple[str, ...]:
    added = f"+{row.nodes_added:,}" if row.nodes_added else ""
    place = row.line.place if row.line else ""
    return place, some(row.fetches, 3), some(row.feeds, 3), added, row.error or ""


@dataclass
class Plot:
    name: str
    runs: Sequence[int]
    values: Sequence[float]
    count: int  # Of the runs that fetched it, which may be more than were kept.


def plot_heading(plot: Plot) -> list[str | Span]:
    first, last = number_text(plot.values[0], 4), number_text(plot.values[-1], 4)
    return [Span(plot.name, "name"), f"  {plural(plot.count, 'run')}: {first} → {last}"]


@renderer
def _plot(result: Plot, screen: Screen) -> Iterator[Block]:
    runs, values = np.array(result.runs), np.array(result.values)
    yield Paragraph(plot_heading(result))
    finite = np.isfinite(values)
    if np.count_nonzero(finite) > 1:
        width = min(_PLOT_COLUMNS, (screen.width or 80) - 12)
        yield from _chart(runs[finite], values[finite], max(width, 16))
    if not finite.all():
        yield Span(f"First NaN or Inf at run {runs[~finite][0]:,}.", "error")


def _chart(runs: np.ndarray, values: np.ndarray, width: int) -> Iterator[Block]:
    low, high = float(values.min()), float(values.max())
    logarithmic = low > 0 and high / low > 1000
    heights = np.log10(values) if logarithmic else values / 2
    span = float(np.ptp(heights))
    levels = (heights - heights.min()) / span if span else np.full(len(heights), 0.5)
    columns = (runs - runs[0]) / (runs[-1] - runs[0]) * (2 * width - 1)
    rows = (1 - levels) * (4 * _PLOT_ROWS - 1)
    cells = np.zeros((_PLOT_ROWS, width), int)
    for (x0, y0), (x1, y1) in itertools.pairwise(zip(columns, rows)):
        dots = math.ceil(max(abs(x1 - x0), abs(y1 - y0))) + 1
        for x, y in np.rint(np.linspace((x0, y0), (x1, y1), dots)).astype(int):
            cells[y // 4, x // 2] |= _DOTS[y % 4][x % 2]
    labels = {0: number_text(high), _PLOT_ROWS - 1: number_text(low)}
    if logarithmic:
        labels[_PLOT_ROWS // 2] = "(log)"
    for number, row in enumerate(cells):
        line = "".join(chr(0x2800 + bits) if bits else " " for bits in row).rstrip()
        yield [Span(f"{labels.get(number, ''):>9} │", "faint"), Span(line, "spec")]
    start = f"run {runs[0]:,}"
    yield Span(f"{'':9} └{'─' * width}", "faint")
    yield Span(f"{'':11}{start}{runs[-1]:>{width - len(start)},}", "faint")


@json_form
def _plot_json(result: Plot) -> dict[str, object]:
    return {"name": result.name, "runs": result.runs, "values": result.values}
