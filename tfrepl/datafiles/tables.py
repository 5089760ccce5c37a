"""Reads a table of numbers from a CSV file, as spreadsheets and people save them."""

from __future__ import annotations

import collections
import csv
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from engine.core.dtypes import DType, string
from engine.core.values import string_array
from tfrepl.analysis.phrases import plural, some
from tfrepl.analysis.values import Array
from tfrepl.errors import DataError

Row = tuple[int, list[str]]  # A line number, and the cells of that line.

# A comma comes late, since beside any of the others it is more likely a decimal one.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SAMPLE_ROWS = 200
_TRUTH = {"true": "1", "false": "0"}
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_NO_VALUE = re.compile(r"n/?a|null|none|missing|[-?]|#\S+[!?]|#N/A", re.IGNORECASE)
_COLUMN_RANGE = re.compile(r"(-?\d+)?:(-?\d+)?")


def read_table(text: str, columns: str, dtype: DType, notes: list[str]) -> Array:
    """Return the rows of `text` as a matrix. `columns` picks some, as `a,b` or `0:4`."""
    lines = _lines(text)
    try:
        if dtype is string:
            return _strings(list(_rows(lines, _separator(lines, _SEPARATORS[:-1]))), columns)
        return _numbers(lines, columns, dtype, notes)
    except csv.Error as error:
        raise DataError(f"it is not a table: {error}.") from None


def read_rows(text: str, wanted: Mapping[str, DType], notes: list[str]) -> list[dict[str, object]]:
    """Each row below the header that names `wanted` columns, by name, without its empty cells."""
    lines = _lines(text)
    try:
        rows = list(_rows(lines, _separator(lines, _SEPARATORS[:-1])))
    except csv.Error as error:
        raise DataError(f"it is not a table: {error}.") from None
    spellings = {name.lower(): name for name in wanted} | {name: name for name in wanted}

    def names(cells: Sequence[str]) -> list[str]:
        stripped = (cell.strip() for cell in cells)
        return [spellings.get(cell) or spellings.get(cell.lower(), cell) for cell in stripped]

    matches = [len(wanted.keys() & names(cells)) for _, cells in rows[:_SAMPLE_ROWS]]
    if not any(matches):
        raise DataError(f"no header in it names the model's features: {some(list(wanted), 12)}.")
    start = matches.index(max(matches))
    header = names(rows[start][1])
    if repeated := [name for name in wanted if header.count(name) > 1]:
        raise DataError(f"it has several columns called `{repeated[0]}`.")
    if start + 1 == len(rows):
        raise DataError("it has no rows below its header.")
    parser = _RowParser(header, [], len(header), string)
    records = [parser.record(line, cells, wanted) for line, cells in rows[start + 1 :]]
    parser.check_commas(notes)
    return records


def _lines(text: str) -> list[str]:
    return text.splitlines() if '"' not in text else re.split(r"\r\n|\r|\n", text)


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    """Yield the rows that hold anything, without the empty cells at their ends."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells and not cells[0].startswith(("# ", "sep=")):
            yield reader.line_num, cells


def _separator(lines: Sequence[str], candidates: Sequence[str]) -> str:
    """The first separator that splits most of the last lines, which are data and not a title."""
    sample = [line for line in lines[-_SAMPLE_ROWS:] if line.strip()]
    for separator in candidates:
        rows = [cells for _, cells in _rows(sample, separator)]
        rows = [cells for cells in rows if re.search(r"\d", "".join(cells))] or rows
        if separator == " ":  # Spaces also lie between words.
            rows = [cells for cells in rows if all(map(_is_number, cells))]
        if 2 * sum(len(cells) > 1 for cells in rows) >= len(rows) > 0:
            return separator
    # One column. Quotes, or a separator at the end of each line, may still be there.
    return next((each for each in candidates if sample and sample[-1].endswith(each)), ",")


def _strings(rows: list[Row], columns: str) -> Array:
    """Nothing tells a header from text, so there is one only if columns are picked by name."""
    if not rows:
        raise DataError("it has no rows.")
    by_name = bool(re.search(r"[^-\d:,\s]", columns))
    header = rows.pop(0)[1] if by_name else []
    width = max(len(header), *(len(cells) for _, cells in rows), 1)
    picked = _pick(columns, header, width)
    padded = [cells + [""] * (width - len(cells)) for _, cells in rows]
    return string_array([[cells[index] for index in picked] for cells in padded])  # type: ignore[no-any-return]


def _numbers(lines: Sequence[str], columns: str, dtype: DType, notes: list[str]) -> Array:
    rows = _rows(lines, _separator(lines, _SEPARATORS))
    sample = list(itertools.islice(rows, _SAMPLE_ROWS))
    widths = collections.Counter(len(cells) for _, cells in sample if _has_number(cells))
    if not widths:
        raise DataError("it has no rows of numbers.")
    width = max(widths, key=lambda size: (widths[size], size))
    start = next(index for index, (_, cells) in enumerate(sample) if _is_data(cells, width))
    if start and _is_faulty_data(sample[start - 1][1], start > 1, width):
        start -= 1
    header = [cell.strip() for cell in sample[start - 1][1]] if start else []
    picked = _pick(columns, header, width)
    if not columns and header[:1] == [""] and len(header) == width:
        picked = picked[1:]
        notes.append("left out the first column, which has no name, as an index")
    if start:
        notes.append(f"skipped {plural(start, 'line')} above the numbers")
    if len(header) == width:
        notes.append(f"columns {some([header[index] for index in picked], 6)}")

    parser = _RowParser(header, picked, width, dtype)
    matrix = np.stack([parser.parse(*row) for row in itertools.chain(sample[start:], rows)])
    parser.check_commas(notes)
    # With one column, an empty cell and an empty line look the same.
    if width == 1 and (blanks := parser.last_line - sample[start][0] + 1 - len(matrix)):
        notes.append(f"skipped {plural(blanks, 'empty line')} among them")
    return matrix


def _plain_number(cell: str) -> str:
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    return (
        cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else _TRUTH.get(cell.lower(), cell)
    )


def _is_number(cell: str) -> bool:
    try:
        float(_plain_number(cell))
    except ValueError:
        return False
    return True


def _has_number(cells: Sequence[str]) -> bool:
    return any(map(_is_number, cells))


def _is_data(cells: Sequence[str], width: int) -> bool:
    """Whether a row near the top is data, if perhaps faulty, rather than a title or a header."""
    if list(cells) == ["", *map(str, range(width - 1))] and width > 1:
        return False  # How pandas heads columns that have no names.
    return _has_number(cells) if len(cells) == width else all(map(_is_number, cells))


def _is_faulty_data(cells: Sequence[str], follows_text: bool, width: int) -> bool:
    """Whether the row just above the numbers holds bad values, and must not pass for a header."""
    if len(cells) != width:
        return False
    if all(_NO_VALUE.fullmatch(cell.strip()) for cell in cells):
        return True
    return follows_text and width == 1 and bool(re.search(r"(?<![A-Za-z_])\d", cells[0]))


def _pick(columns: str, header: Sequence[str], width: int) -> list[int]:
    """The positions of the columns that `columns` names: all of them if it is empty."""
    names = [name.strip().lower() for name in header]
    picked: list[int] = []
    for item in (part.strip(" '\"") for part in (columns or ":").split(",")):
        if item.lower() in names[:width]:
            picked.append(names.index(item.lower()))
        elif bounds := _COLUMN_RANGE.fullmatch(item):
            picked += range(width)[slice(*(int(end) if end else None for end in bounds.groups()))]
        elif re.fullmatch(r"-?\d+", item) and -width <= int(item) < width:
            picked.append(int(item) % width)
        else:
            has = f": {some(header, 8)}" if header else ", and no header"
            raise DataError(f"it has no column `{item}`. It has {plural(width, 'column')}{has}.")
    if not picked:
        raise DataError(f"`[{columns}]` picks none of its {plural(width, 'column')}.")
    return picked


class _RowParser:
    """Turns rows into numbers, and keeps what is needed to tell what their commas meant."""

    def __init__(self, header: Sequence[str], picked: list[int], width: int, dtype: DType) -> None:
        self.header, self.picked, self.width = header, picked, width
        # A float64 cannot hold every int64, so whole numbers are read as such when they are wanted.
        self.types = (np.int64, np.float64) if dtype.is_integer else (np.float64,)
        self.doubtful_comma: tuple[int, str] | None = None
        self.has_decimal_comma = False
        self.last_line = 0

    def parse(self, line: int, cells: list[str]) -> Array:
        self.last_line = line
        if len(cells) > self.width or len(cells) <= max(self.picked):
            count = plural(len(cells), "value")
            raise DataError(f"line {line} has {count}, but most lines have {self.width}.")
        chosen = [cells[index] for index in self.picked]
        for numpy_type in self.types:
            try:
                return np.array(chosen, numpy_type)
            except (ValueError, OverflowError):
                continue
        return np.array([self._cell(line, index, cells[index].strip()) for index in self.picked])

    def record(self, line: int, cells: list[str], wanted: Mapping[str, DType]) -> dict[str, object]:
        if len(cells) > self.width:
            raise DataError(
                f"line {line} has {len(cells)} values, but the header has {self.width}."
            )
        found: dict[str, object] = {}
        for index, (name, cell) in enumerate(zip(self.header, map(str.strip, cells))):
            if name and cell:
                is_exact = wanted.get(name, string) is string or cell.lstrip("-").isdecimal()
                found[name] = cell if is_exact else self._cell(line, index, cell)
        return found

    def _cell(self, line: int, index: int, cell: str) -> float:
        if not _is_number(cell):
            column = f"`{self.header[index]}`" if index < len(self.header) else f"{index + 1}"
            problem = f"holds `{cell[:40]}`, which is not a number" if cell else "is empty"
            advice = "To read only some columns, name them: `FILE[a,b]` or `FILE[0:4]`."
            raise DataError(f"line {line}, column {column}, {problem}.", advice)
        if _MAYBE_THOUSANDS.fullmatch(cell):
            self.doubtful_comma = self.doubtful_comma or (line, cell)
        elif "," in cell:
            self.has_decimal_comma = True
        return float(_plain_number(cell))

    def check_commas(self, notes: list[str]) -> None:
        if self.has_decimal_comma:
            notes.append("read commas as decimal points")
        elif self.doubtful_comma:
            line, cell = self.doubtful_comma
            meanings = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
            advice = "Save it with decimal points, and no thousands separators."
            raise DataError(f"`{cell}` on line {line} could mean {meanings}.", advice)
