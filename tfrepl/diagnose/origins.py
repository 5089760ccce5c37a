"""Reads a recorded origin: the user's calls, and the library call that they made."""

from __future__ import annotations

import itertools
from collections.abc import Hashable

from engine.core import provenance
from engine.core.faults import IMPORTS
from engine.core.operation import Operation
from engine.core.provenance import Origin, Site
from tfrepl.diagnose import source


def is_installed(file: str) -> bool:
    return "site-packages" in file or "dist-packages" in file


def is_own_file(file: str) -> bool:
    """Whether the user wrote it."""
    return provenance.is_users_file(file) and not is_installed(file)


def own_sites(origin: Origin) -> list[Site]:
    """The user's calls, innermost first. Installed packages count only if nothing else does."""
    sites = provenance.user_sites(origin)
    return up_to_top_level([site for site in sites if not is_installed(site.file)] or sites)


def up_to_top_level(sites: list[Site]) -> list[Site]:
    """Without the calls that led to the module, the cell or the typed line being run at all."""
    ends = (count for count, site in enumerate(sites, 1) if site.function == "<module>")
    return sites[: next(ends, len(sites))]


def own_site(origin: Origin) -> Site | None:
    return next(iter(own_sites(origin)), None)


def call_key(origin: Origin) -> Hashable:
    """Equal for nodes that the same chain of calls made, and quick to compute."""
    return tuple(map(id, origin[1::2])), origin[2::2]


def same_call(a: Operation, b: Operation) -> bool:
    """Whether one expression of the user's made both nodes."""
    return own_sites(origin_of(a)) == own_sites(origin_of(b))


def is_by_product(op: Operation) -> bool:
    """Whether a node is only a step towards the result of the user's call."""
    readers = op.graph.consumers_of(op)[:8]
    return any(reader.forward is op.forward and same_call(op, reader) for reader in readers)


def library_functions(origin: Origin) -> list[str]:
    """The qualified names of the engine's functions under the user's call, outermost first."""
    inner = itertools.takewhile(lambda site: not site.is_users, provenance.sites(origin))
    return [site.code.co_qualname for site in inner if site.in_engine][::-1]


def library_call(origin: Origin) -> str:
    """What the user called, such as `dense`, `minimize` or `Variable`. Empty for an operator."""
    if piece := source.expression_at(own_site(origin)):
        return piece.callee if piece.callee.isidentifier() else ""
    owner, _, name = next(iter(library_functions(origin)), "").rpartition(".")
    return "" if "<locals>" in owner else owner if name.startswith("__") else name


def maker(op: Operation) -> str:
    """The function that made a node, or else its type."""
    return (own_site(op.origin) and library_call(op.origin)) or op.type


def optimizer_in(origin: Origin) -> str:
    """The class of the optimizer that was at work, if one was."""
    owners = [function.partition(".")[0] for function in library_functions(origin)]
    public = (owner for owner in owners if owner.endswith("Optimizer") and owner[0] != "_")
    name = max(public, key=len, default="")
    return "The optimizer" if name == "Optimizer" else name


def was_imported(op: Operation) -> bool:
    return not op.origin


def origin_of(op: Operation) -> Origin:
    """Where a node was made, or else where it was imported."""
    imports = op.graph.stores.get(IMPORTS, ())
    return op.origin or next((origin for indices, origin in imports if op.index in indices), ())


def first_differing_call(first: Origin, second: Origin) -> tuple[Site, Site] | None:
    """The outermost calls in which two origins differ, such as two builds of one model."""
    for a, b in zip(reversed(own_sites(first)), reversed(own_sites(second))):
        if (a.file, a.line, a.span) != (b.file, b.line, b.span):
            return a, b
    return None
