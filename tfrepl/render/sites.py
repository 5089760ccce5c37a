"""Lines of the user's code: where a node was made."""

from __future__ import annotations

import functools
import linecache
import os
from typing import NamedTuple

from engine.core import provenance
from engine.core.operation import Operation
from engine.core.provenance import Site


class SourceLine(NamedTuple):
    """A line of a file, or of what was typed at the prompt."""

    file: str
    line: int

    @property
    def place(self) -> str:
        """`model.py:12`, or `<input 3>` for the first line of something typed."""
        if self.file.startswith("<") and self.line == 1:
            return self.file
        return f"{os.path.basename(self.file)}:{self.line}"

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
