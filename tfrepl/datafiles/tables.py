"""Reads numbers, text or named features from a table, as spreadsheets and people save them."""

from __future__ import annotations

import collections
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np

from engine.core.dtypes import DType, string
from engine.core.values import string_array
from tfrepl.analysis.phrases import plural, some
from tfrepl.analysis.values import Array
from tfrepl.datafiles.cells import SAMPLE_ROWS, Grid, Row, header_row, split
from tfrepl.datafiles.numerals import is_number, readings
from tfrepl.errors import DataError

_NO_VALUE = re.compile(r"n/?a|null|none|missing|[-?]|#\S+[!?]|#N/A|", re.IGNORECASE)
_COLUMN_RANGE = re.compile(r"(-?\d+)?:(-?\d+)?")
_POSITION = re.compile(r"-?\d+")
_MAYBE_GROUPED = re.compile(r"\.\d{3}(?!\d)")
_INDEX_NAMES = ("", "Unnamed: 0")  # The second is pandas's, once it has read and saved the first.
_MAX_EMPTY_CELLS = 10_000_000
_LONG_HEADER = 16


class DoubtfulHeaderError(DataError):
    """Nothing in the table tells whether its first row is a header."""


def read_table(
    text: str, columns: str, dtype: DType, notes: list[str], header: bool | None = None
) -> Array:
    """Return the rows of `text` as a matrix. `columns` picks some, as `a,b` or `0:4`.

    `header` says whether the first row is one. With None, the table must show it.
    """
    names = [
        item
        for item in _items(columns)
        if not (_COLUMN_RANGE.fullmatch(item) or _POSITION.fullmatch(item))
    ]
    if names and header is False:
        raise DataError(f"with no header, no column is called `{names[0]}`.")
    with split(text, names, is_text=dtype is string, notes=notes) as grid:
        if dtype is string:
            return _strings(grid, columns, names, notes, header)
        return _numbers(grid, columns, names, dtype, notes, header)


def read_rows(text: str, wanted: Mapping[str, DType], notes: list[str]) -> list[dict[str, object]]:
    """Each row below the header that names `wanted` columns, by name, without its empty cells."""
    with split(text, wanted, is_text=True, notes=notes) as grid:
        rows = list(grid)
        start, matches = header_row(rows[:SAMPLE_ROWS], wanted)
        if not matches:
            listed = some(list(wanted), 12)
            raise DataError(f"no header in it names the model's features: {listed}.")
        spellings = {name.lower(): name for name in wanted} | {name: name for name in wanted}
        stripped = [cell.strip() for cell in rows[start].cells]
        header = [spellings.get(cell) or spellings.get(cell.lower(), cell) for cell in stripped]
        if repeated := [name for name in wanted if header.count(name) > 1]:
            raise DataError(f"it has several columns called `{repeated[0]}`.")
        if start + 1 == len(rows):
            raise DataError("it has no rows below its header.")
        parser = _RowParser(grid, header, rows[start + 1].line)
        records = [parser.record(row, wanted) for row in rows[start + 1 :]]
    notes += parser.notes
    _check_blanks(grid, rows[start + 1 :], len(header), notes)
    return records


def _strings(
    grid: Grid, columns: str, names: Sequence[str], notes: list[str], is_headed: bool | None
) -> Array:
    """Nothing tells a header from text, so there is one only if the user names it or says so."""
    rows = list(grid)
    header: list[str] = []
    if (names or is_headed) and rows:
        start = header_row(rows[:SAMPLE_ROWS], names)[0]
        header, rows = rows[start].cells, rows[start + 1 :]
    if not rows:
        raise DataError("it has no rows.")
    widest = max(rows, key=lambda row: len(row.cells))
    if header:
        _check_length(widest, len(header))
    elif is_headed is None:
        notes.append("took its first line as data; `--header` skips it")
    width = len(header or widest.cells)
    picked = _pick(columns, header, width)
    if len(picked) * len(rows) - sum(len(cells) for _, cells in rows) > _MAX_EMPTY_CELLS:
        raise DataError(f"its rows lack more than {_MAX_EMPTY_CELLS:,} cells of {width:,} columns.")
    _check_blanks(grid, rows, width, notes)
    texts = [[cells[at] if at < len(cells) else "" for at in picked] for _, cells in rows]
    return string_array(texts)  # type: ignore[no-any-return]


def _check_blanks(grid: Grid, rows: Sequence[Row], width: int, notes: list[str]) -> None:
    """With one column, an empty cell and an empty line look the same, unless it has quotes."""
    if width == 1:
        inside = {line + 1 + at for line, cells in rows for at in range(cells[0].count("\n"))}
        for line in range(max(rows[0].line - 1, 1), len(grid.lines) + 1):
            if grid.lines[line - 1].strip() == '""' and grid.has_quoting and line not in inside:
                raise DataError(f"the only cell of line {line} is empty.", "Fill it, or remove it.")
        filled = sum(1 + row.cells[0].count("\n") for row in rows[:-1])
        if blanks := rows[-1].line - rows[0].line - filled:
            notes.append(f"skipped {plural(blanks, 'empty line')} among them")


def _check_length(row: Row, width: int) -> None:
    if len(row.cells) > width:
        raise DataError(
            f"line {row.line} has {len(row.cells)} values, but the header has {width}.",
            "Put quotes around a cell that holds the separator.",
        )


def _numbers(
    grid: Grid,
    columns: str,
    names: Sequence[str],
    dtype: DType,
    notes: list[str],
    is_headed: bool | None,
) -> Array:
    rows = iter(grid)
    sample = list(itertools.islice(rows, SAMPLE_ROWS))
    widths = collections.Counter(len(cells) for _, cells in sample if _has_number(cells))
    if not widths:
        raise DataError("it has no rows of numbers.")
    width = max(widths, key=lambda size: (widths[size], size))
    named, matches = header_row(sample[:-1], names)
    if matches:
        start = named + 1
    elif is_headed is None:
        start = _first_data(sample, width, columns, names, notes)
    else:
        start = int(is_headed)
    if start == len(sample):
        raise DataError("it has no rows below its header.")
    header = [cell.strip() for cell in sample[start - 1].cells] if start else []
    if columns:  # The last columns may be empty in most rows.
        width = max(width, len(header))
    picked = _pick(columns, header, width)
    if not columns and len(header) == width > 1 and header[0] in _INDEX_NAMES:
        picked = picked[1:]
        notes.append("left out the first column, which has no name, as an index")
    if start:
        notes.append(f"skipped {plural(start, 'line')} above the numbers")
    if len(header) == width:
        notes.append(f"columns {some([header[index] for index in picked], 6)}")

    parser = _RowParser(grid, header, sample[start].line)
    data = itertools.chain(sample[start:], rows)
    if width == 1:
        data = itertools.chain(single := list(data))
        _check_blanks(grid, single, width, notes)
    matrix = np.stack([parser.numbers(row, picked, width, dtype) for row in data])
    notes += parser.notes
    return matrix


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(is_number, cells))


def _first_data(
    sample: Sequence[Row], width: int, columns: str, names: Sequence[str], notes: list[str]
) -> int:
    """The position of the first row that is data, if perhaps faulty, and no title or header."""
    rows = [cells for _, cells in sample]
    start = next(
        at
        for at, cells in enumerate(rows)
        if (_has_number(cells) if len(cells) == width else all(map(is_number, cells)))
    )
    # Rows differ in length where their last cells are empty. All below a full header are data.
    above = [at for at in range(start) if not _has_number(rows[at])]
    if above and len(rows[above[-1]]) > width:
        return above[-1] + 1
    while start and len(rows[start - 1]) > width and _has_number(rows[start - 1]):
        if list(map(is_number, rows[start - 1][:width])) != list(map(is_number, rows[start])):
            break
        start -= 1
    if start and _is_faulty_data(rows[start - 1], start > 1, width):
        return start - 1
    first, below = rows[start], [cells for cells in rows[start + 1 :] if len(cells) == width]
    is_headed = start > 0 and len(rows[start - 1]) == width > 1
    if is_headed or len(first) != width:
        return start
    if _counts_up(first):
        if _is_numbered_header(first, below):
            notes.append(f"took line {sample[start].line} for the header that pandas writes")
            return start + 1
        if below and not start:
            raise DoubtfulHeaderError(
                f"line {sample[start].line} counts up from 0, so it may be data, or the header "
                "that pandas gives to unnamed columns.",
                "Add `--header` to skip it, or `--no-header` to feed it.",
            )
    if below and columns and not names:
        unread = set(range(width)) - set(_pick(columns, [], width))
        if any(_heads_numbers(first[at], [cells[at] for cells in below]) for at in unread):
            return start + 1
    return start


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether the numbers in a row are 0, 1, 2 and so on, as pandas heads unnamed columns."""
    numbers = [cell for cell in cells if is_number(cell)]
    return numbers == list(map(str, range(len(numbers))))


def _is_numbered_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row that counts up is written unlike the rows below it."""
    if not below:
        return False
    columns = list(zip(first, zip(*below)))
    if first[0] == "" or any(_heads_numbers(cell, cells) for cell, cells in columns):
        return True
    numbered = [cells for cell, cells in columns if is_number(cell)]
    fractions = [cells for cells in numbered if all(re.search(r"[.,eE]", each) for each in cells)]
    if len(numbered) < 3:  # A spreadsheet too writes `0` above `0.5`, but never above `1.0`.
        return any(re.search(r"[.,]0$", each) for cells in fractions for each in cells)
    continues = below[0][-1] == str(2 * len(first) - 1) or list(below[0]) == list(first)
    return bool(fractions) or (len(numbered) >= _LONG_HEADER and not continues)


def _heads_numbers(cell: str, below: Sequence[str]) -> bool:
    is_name = not is_number(cell) and not _NO_VALUE.fullmatch(cell.strip())
    return is_name and all(map(is_number, below))


def _is_faulty_data(cells: Sequence[str], follows_text: bool, width: int) -> bool:
    """Whether the row just above the numbers holds bad values, and must not pass for a header."""
    if len(cells) != width:
        return False
    if all(_NO_VALUE.fullmatch(cell.strip()) for cell in cells):
        return True
    return follows_text and width == 1 and bool(re.search(r"(?<![A-Za-z_])\d", cells[0]))


def _items(columns: str) -> list[str]:
    return [part.strip(" '\"") for part in (columns or ":").split(",")]


def _pick(columns: str, header: Sequence[str], width: int) -> list[int]:
    """The positions of the columns that `columns` names: all of them if it is empty."""
    names = [name.strip() for name in header[:width]]
    picked: list[int] = []
    for item in _items(columns):
        found = [at for at, name in enumerate(names) if name == item]
        found = found or [at for at, name in enumerate(names) if name.lower() == item.lower()]
        if len(found) > 1:
            raise DataError(f"it has several columns called `{item}`.", "Pick one by position.")
        if found:
            picked += found
        elif bounds := _COLUMN_RANGE.fullmatch(item):
            picked += range(width)[slice(*(int(end) if end else None for end in bounds.groups()))]
        elif _POSITION.fullmatch(item) and -width <= int(item) < width:
            picked.append(int(item) % width)
        else:
            has = f": {some(header, 8)}" if header else ", and no header"
            is_garbled = "\ufffd" in "".join(header)
            advice = ["Its header is not UTF-8. Save it again as `CSV UTF-8`."] * is_garbled
            message = f"it has no column `{item}`. It has {plural(width, 'column')}{has}."
            raise DataError(message, *advice)
    if not picked:
        raise DataError(f"`[{columns}]` picks none of its {plural(width, 'column')}.")
    return picked


class _RowParser:
    """Turns cells into numbers. Where one has two readings, the rest of the table decides."""

    def __init__(self, grid: Grid, header: Sequence[str], first_line: int) -> None:
        self.grid, self.header, self.first_line = grid, header, first_line
        self.notes: dict[str, None] = {}

    def numbers(self, row: Row, picked: Sequence[int], width: int, dtype: DType) -> Array:
        line, cells = row
        if len(cells) > width or len(cells) <= max(picked):
            count = plural(len(cells), "value")
            raise DataError(f"line {line} has {count}, where {width} are expected.")
        chosen = [cells[index] for index in picked]
        if not (self._points_may_group and _MAYBE_GROUPED.search(" ".join(chosen))):
            try:
                return np.array(chosen, np.int64 if dtype.is_integer else np.float64)
            except (ValueError, OverflowError):
                pass
        values = [self._number(line, index, cells[index].strip()) for index in picked]
        # A float64 cannot hold every int64, so whole numbers stay whole when they are wanted.
        is_whole = dtype.is_integer and all(isinstance(value, int) for value in values)
        return np.array(values, np.int64 if is_whole else np.float64)

    def record(self, row: Row, wanted: Mapping[str, DType]) -> dict[str, object]:
        _check_length(row, len(self.header))
        found: dict[str, object] = {}
        for index, (name, cell) in enumerate(zip(self.header, map(str.strip, row.cells))):
            if name and cell:
                is_text = wanted.get(name, string) is string
                found[name] = cell if is_text else self._number(row.line, index, cell)
        return found

    def _number(self, line: int, index: int, cell: str) -> float:
        meanings = readings(cell)
        if not meanings:
            column = f"`{self.header[index]}`" if index < len(self.header) else f"{index + 1}"
            problem = f"holds `{cell[:40]}`, which is not a number" if cell else "is empty"
            advice = "To read only some columns, name them: `FILE[a,b]` or `FILE[0:4]`."
            raise DataError(f"line {line}, column {column}, {problem}.", advice)
        mark = next(iter(meanings)) if len(meanings) == 1 else self._mark(line, cell, meanings)
        if mark == ",":
            self.notes["read commas as decimal points"] = None
        if len(meanings) > 1 and mark not in cell:
            self.notes[f"read `{cell[-4]}` as a thousands separator"] = None
        value = float(meanings[mark])
        if not value.is_integer() or abs(value) > 2**63:
            return value
        whole = int(Decimal(meanings[mark]))
        return whole if -(2**63) <= whole < 2**63 else value

    def _mark(self, line: int, cell: str, meanings: Mapping[str, str]) -> str:
        """The decimal mark of a number like `1,234` or `1.234`."""
        marks, separator = self._sure_marks, self.grid.separator
        if marks == {"."} or ("." in cell and not marks and separator != ";"):
            return "."
        # Between commas, a quoted `2,5` may as well be a list, and proves too little about points.
        if marks == {","} and ("," in cell or separator != ","):
            return ","
        raise DataError(
            f"`{cell}` on line {line} could mean {' or '.join(sorted(meanings.values()))}.",
            "Save it with decimal points, commas between the cells, and no thousands separators.",
        )

    @functools.cached_property
    def _points_may_group(self) -> bool:
        """Whether anything hints at a land where `1.200` is a whole number."""
        separator = self.grid.separator
        hint = re.compile(r'"[-+\d.]*,\d+"' if separator == "," else r"\d,\d")
        return separator == ";" or any(map(hint.search, self.grid.lines))

    @functools.cached_property
    def _sure_marks(self) -> set[str]:
        """The decimal marks of the numbers that have only one reading."""
        rows = (cells for line, cells in self.grid if line >= self.first_line)
        found = (readings(cell) for cells in rows for cell in cells if "." in cell or "," in cell)
        return {mark for meanings in found if len(meanings) == 1 for mark in meanings if mark}
