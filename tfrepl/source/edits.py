"""Changes to the user's source."""

from __future__ import annotations

from typing import NamedTuple


class Edit(NamedTuple):
    """A line of source as it is, and as it should be."""

    file: str
    line: int
    old: str
    new: str
