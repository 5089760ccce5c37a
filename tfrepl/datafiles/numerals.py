"""Numbers as tables spell them: with a decimal point or comma, and perhaps in groups of three."""

from __future__ import annotations

import re
import unicodedata

_TRUTH = {"true": "1", "false": "0"}
_EXPONENT = r"(?:[eE][-+]?\d+)?"
# For each decimal mark, the numbers that can be written with it. The group is their separator.
_SPELLINGS = {
    ".": re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}([, '’])\d{{3}}(?:\1\d{{3}})*(?:\.\d*)?"
        rf"|(?:\d+\.\d*|\.\d+){_EXPONENT})"
    ),
    ",": re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}([. '’])\d{{3}}(?:\1\d{{3}})*(?:,\d+)?|\d*,\d+{_EXPONENT})"
    ),
}


def readings(cell: str) -> dict[str, str]:
    """What a cell means under each decimal mark that fits it, as Python spells numbers.

    A number that needs no mark comes under "". `1,234` has two readings, and text has none.
    """
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    found = {}
    for mark, spelling in _SPELLINGS.items():
        if match := spelling.fullmatch(cell):
            found[mark] = (cell.replace(match[1], "") if match[1] else cell).replace(mark, ".")
    if len(found) == 2 and found["."] == found[","]:
        return {"": found["."]}
    if found:
        return found
    cell = _TRUTH.get(cell.lower(), cell)
    try:
        float(cell)
    except ValueError:
        return {}
    return {"": cell}


def is_number(cell: str) -> bool:
    return bool(readings(cell))
