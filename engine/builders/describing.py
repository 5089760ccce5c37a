"""Give functions that a factory made their own names and docstrings."""

from __future__ import annotations

from typing import Any


def describe(module: dict[str, Any], note: str = "", /, **summaries: str) -> None:
    """Make each named function of `module`, its `globals()`, look as if it were written there.

    `help` then shows its own name and summary, followed by the `note` that the group shares, and
    `pickle` finds it again.
    """
    for name, summary in summaries.items():
        function = module[name]
        function.__name__ = function.__qualname__ = name
        function.__module__ = module["__name__"]
        function.__doc__ = f"{summary}\n\n{note}" if note else summary
