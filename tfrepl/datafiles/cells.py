"""Splits the text of a table into rows of cells."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tfrepl.datafiles.numerals import is_number, readings
from tfrepl.errors import DataError

SAMPLE_ROWS = 200

# A comma comes late, since beside any of the others it is more likely a decimal one.
_SEPARATORS = ("\t", ";", "|", ",")
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line.
_TOTAL = re.compile(r"\W*(grand )?(totals?|sum|summe|gesamt)\b", re.IGNORECASE)
_LONGEST_CELL = 2**31 - 1


class Row(NamedTuple):
    line: int  # Where it starts.
    cells: list[str]  # Without the empty ones at the end.


class _QuoteError(DataError):
    """A quote opens a cell, but does not enclose it."""


@dataclass(frozen=True)
class Grid:
    """The rows that hold anything. Each pass over them reads the lines again."""

    lines: Sequence[str]
    separator: str
    has_comments: bool  # Among text, a line that starts with `# ` is a row like any other.
    has_quoting: bool = True

    def __iter__(self) -> Iterator[Row]:
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE
        lines = iter(self.lines)
        if self.has_comments:
            lines = ("" if line.startswith("# ") else line for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, quoting=quoting)
        start = 0
        for cells in reader:
            if self.has_quoting and cells and '"' in self.lines[start]:
                self._check_quotes(start, reader.line_num)
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield Row(start + 1, cells)
            start = reader.line_num

    def _check_quotes(self, start: int, end: int) -> None:
        """A stray quote would swallow the rows after it, or vanish from its cell."""
        lines, separator = self.lines[start:end], self.separator
        padding = re.compile(f'" +(?={re.escape(separator)}|$)')
        source = [padding.sub('"', line) for line in lines]
        try:
            next(csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            raise _QuoteError(
                f"a quote on line {start + 1} opens a cell, but no quote closes it at its end.",
                'Put that cell in quotes, and double those inside it: `"a ""b"" c"`.',
            ) from None
        tabs = {line.count("\t") for line in lines}
        if separator == "\t" and len(lines) > 1 and len(tabs) == 1 and 0 not in tabs:
            raise DataError(
                f"lines {start + 1} to {end} could be {len(lines)} rows, or one quoted cell.",
                "Save it with commas between the cells, where quotes have one meaning.",
            )

    def sample(self) -> list[Row]:
        """The first rows, as far as their quotes are sound."""
        rows: list[Row] = []
        with contextlib.suppress(DataError):
            rows.extend(itertools.islice(self, SAMPLE_ROWS))
        return rows


@contextlib.contextmanager
def split(text: str, names: Collection[str], *, is_text: bool, notes: list[str]) -> Iterator[Grid]:
    """Find how `text` is split into cells. Its header should hold `names`, if there are any."""
    lines = io.StringIO(text).readlines()
    if text.startswith("```") and text.rstrip().endswith("```"):  # As copied from Markdown.
        lines = ["" if line.startswith("```") else line for line in lines]
    limit = csv.field_size_limit(_LONGEST_CELL)  # The user's own code shares this setting.
    try:
        if declared := _DECLARED.match(text):
            lines[0], separator = "", declared[1]
        else:
            separator = _separator(lines, names, is_text)
        grid = Grid(lines, separator, not is_text)
        if separator == "\t" and '"' in text and _has_stray_quote(grid):
            notes.append("took its quotes as text, since they do not enclose cells")
            grid = Grid(lines, separator, not is_text, has_quoting=False)
        if line := _total_line(grid):
            notes.append(f"left out line {line}, which holds the totals")
            del lines[line - 1 :]
        yield grid
    except csv.Error as error:
        raise DataError(f"it is not a table: {error}.") from None
    finally:
        csv.field_size_limit(limit)


def _has_stray_quote(grid: Grid) -> bool:
    """Spreadsheets quote the cells of a TSV file, but most programs that write one do not."""
    try:
        for _ in grid:
            pass
    except _QuoteError:
        return True
    return False


def _total_line(grid: Grid) -> int | None:
    """The last row's line, if it is labelled as a total and holds the sum of a column."""
    last = next((line for line in reversed(grid.lines) if re.search(r"\w", line)), "")
    if not _TOTAL.match(last) or not (rows := list(grid)):
        return None
    *above, (line, totals) = rows
    for at, total in enumerate(totals):
        column = [readings(cells[at]) for _, cells in above if at < len(cells)]
        for mark in ".,":
            spelled = [each.get(mark, each.get("")) for each in (readings(total), *column)]
            numbers = [float(each) for each in spelled if each]
            if spelled[0] and len(numbers) > 2 and math.isclose(numbers[0], sum(numbers[1:])):
                return line
    return None


def header_row(rows: Sequence[Row], names: Collection[str]) -> tuple[int, int]:
    """The position of the first row that holds the most of `names`, and how many it holds."""
    wanted = {name.lower() for name in names}
    counts = [len(wanted & {cell.strip().lower() for cell in row.cells}) for row in rows] or [0]
    return counts.index(max(counts)), max(counts)


def _separator(lines: Sequence[str], names: Collection[str], is_text: bool) -> str:
    candidates = _SEPARATORS if is_text else (*_SEPARATORS, " ")
    # Unsound quotes must not hide the true separator, or their message would never be given.
    samples = {
        each: max(
            (Grid(lines, each, not is_text, quoting).sample() for quoting in (True, False)),
            key=lambda rows: min(len(rows), 2),
        )
        for each in candidates
    }
    tests: list[Callable[[str, list[Row]], object]] = [
        lambda _, rows: names and _names_among_several(rows, names),
        lambda _, rows: is_text and _splits_evenly(rows),
        lambda each, rows: _splits_most(each, rows) and (is_text or _yields_numbers(rows)),
        _splits_most,
    ]
    if is_text and names:  # Then a header that nothing splits means one column.
        del tests[1:]
    for test in tests:
        for each, rows in samples.items():
            if test(each, rows):
                return each
    # One column. Quotes, or a separator at the end of each line, may still be there.
    last = next((line.rstrip("\n") for line in reversed(lines) if line.strip()), "")
    return next((each for each in candidates if last.endswith(each)), ",")


def _names_among_several(rows: Sequence[Row], names: Collection[str]) -> bool:
    return bool(header_row([row for row in rows if len(row.cells) > 1], names)[1])


def _splits_evenly(rows: Sequence[Row]) -> bool:
    widths = {len(row.cells) for row in rows}
    return len(widths) == 1 and 1 not in widths


def _splits_most(separator: str, rows: Sequence[Row]) -> bool:
    """Rows with digits count, if there are any, since those are data and not a title."""
    split = [cells for _, cells in rows if re.search(r"\d", "".join(cells))]
    split = split or [cells for _, cells in rows]
    if separator == " ":  # Spaces also lie between words.
        split = [cells for cells in split if all(map(is_number, cells))]
    return 2 * sum(len(cells) > 1 for cells in split) >= len(split) > 0


def _yields_numbers(rows: Sequence[Row]) -> bool:
    return 2 * sum(any(map(is_number, cells)) for _, cells in rows[1:]) >= len(rows) - 1
