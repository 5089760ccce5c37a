"""Counts and lists in words, for every layer that writes a sentence."""

from __future__ import annotations

from collections.abc import Sequence


def plural(count: int, noun: str, many: str | None = None) -> str:
    """Return "1 node" or "2,048 nodes"."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def some(names: Sequence[str], limit: int = 4) -> str:
    """Return "a, b, c and 12 more"."""
    if len(names) <= limit:
        return ", ".join(names)
    return f"{', '.join(names[:limit])} and {len(names) - limit:,} more"
