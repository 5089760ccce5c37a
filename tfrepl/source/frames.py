"""Find the user's own calls in a recorded origin, and the lines that they are on."""

from __future__ import annotations

import functools
import linecache
import os
from typing import NamedTuple

from engine.core import provenance
from engine.core.operation import Operation
from engine.core.provenance import Origin, Site
from tfrepl.source import syntax


class SourceLine(NamedTuple):
    """A line of a file, or of what was typed at the prompt."""

    file: str
    line: int

    @property
    def place(self) -> str:
        """`model.py:12`, or `<input 3>` for the first line of something typed."""
        if self.file.startswith("<") and self.line == 1:
            return self.file
        return f"{os.path.basename(syntax.cell_label(self.file))}:{self.line}"

    @property
    def text(self) -> str:
        """The code, without its indentation."""
        return linecache.getline(self.file, self.line).strip()


@functools.lru_cache(maxsize=65536)
def _source_line(file: str, site: Site) -> SourceLine:
    # The file is in the key because equal code objects may come from different files.
    return SourceLine(file, site.line)


def made_at(op: Operation) -> SourceLine | None:
    """The innermost line of the user's that made `op`."""
    site = provenance.user_site(op.origin)
    return site and _source_line(site.file, site)


def call_stack(op: Operation) -> list[SourceLine]:
    """The user's lines that were running when `op` was made, innermost first."""
    return [_source_line(site.file, site) for site in provenance.user_sites(op.origin)]


def own_sites(origin: Origin) -> list[Site]:
    """The user's calls, innermost first, as far out as the top level of a module."""
    return up_to_top_level(provenance.user_sites(origin))


def own_site(origin: Origin) -> Site | None:
    return provenance.user_site(origin)


def up_to_top_level(sites: list[Site]) -> list[Site]:
    """Without the calls that led to the module, the cell or the typed line being run at all."""
    ends = (count for count, site in enumerate(sites, 1) if site.function == "<module>")
    return sites[: next(ends, len(sites))]


def first_differing_call(first: Origin, second: Origin) -> tuple[Site, Site] | None:
    """The outermost calls in which two origins differ, such as two builds of one model."""
    for a, b in zip(reversed(own_sites(first)), reversed(own_sites(second))):
        if (a.file, a.line, a.span) != (b.file, b.line, b.span):
            return a, b
    return None
