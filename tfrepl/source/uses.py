"""An expression of the user's, together with the calls that led to it."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from engine.core import provenance
from engine.core.provenance import Site
from tfrepl.source import edits
from tfrepl.source.syntax import Location, Module, SourceExpr, expression_at, module_of

_COMPREHENSIONS = ("<listcomp>", "<genexpr>", "<dictcomp>", "<setcomp>")


class Call(NamedTuple):
    """A function of the user's that is running, and the expression that it runs under."""

    function: Any
    site: SourceExpr
    is_direct: bool = True  # False if a library called it back, with arguments of its own.


class Use(NamedTuple):
    """A helper's parameter means something else in each call, so the calls belong to it."""

    file: str
    node: Any
    calls: tuple[Call, ...] = ()  # Innermost first.

    def at(self, node: Any) -> Use:
        """Another expression, in the same call."""
        return Use(self.file, node, self.calls)

    @property
    def module(self) -> Module:
        return module_of(self.file)

    @property
    def scope(self) -> Any:
        """The function that it is in, or None at the top level."""
        return self.module.scope_of(self.node)

    def functions(self) -> Iterator[Any]:
        """The functions around it, innermost first."""
        scope = self.scope
        while scope is not None:
            yield scope
            scope = self.module.scope_of(scope)

    @property
    def parent(self) -> Any:
        return self.module.parents.get(self.node)

    @property
    def statement(self) -> Any:
        outwards = (self.node, *self.module.ancestors(self.node))
        return next(each for each in outwards if isinstance(each, ast.stmt))

    @property
    def text(self) -> str:
        return edits.text_of(self.file, self.node)

    @property
    def callee(self) -> str:
        return SourceExpr(self.file, self.node).callee

    def spelling_of(self, value: object) -> str:
        """A literal to put in this one's place, with the same quotes."""
        is_plain = isinstance(value, str) and self.text[-1] == '"' and value.isidentifier()
        return f'"{value}"' if is_plain else repr(value)

    def argument(self, position: int, keyword: str = "") -> Use | None:
        found = SourceExpr(self.file, self.node).argument(position, keyword)
        return found and self.at(found.node)

    def arguments(self) -> list[Use]:
        """What goes into a call, its receiver included, or the operands of another expression."""
        node = self.node
        if not isinstance(node, ast.Call):
            inner = ast.iter_child_nodes(node)
            return [self.at(each) for each in inner if isinstance(each, ast.expr)]
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        return [self.at(each) for each in (*given, receiver)]

    @property
    def is_written_out(self) -> bool:
        """Whether it is made of literals alone, such as `[1, 2]` or `7 * 7`."""
        return not any(isinstance(each, ast.Name) for each in ast.walk(self.node))

    def callers(self) -> Iterator[Use]:
        for depth, call in enumerate(self.calls, 1):
            yield Use(*call.site, self.calls[depth:])

    def location(self, label: str = "") -> Location:
        return SourceExpr(self.file, self.node).location(label)


def use_of(stack: Sequence[Site]) -> Use | None:
    """The user's innermost expression in a stack of calls, which has the innermost first."""
    found: list[tuple[SourceExpr, bool]] = []
    is_direct, skips = True, False
    for site in stack:
        expression = expression_at(site) if provenance.is_users_file(site.file) else None
        if expression is None:
            is_direct = False
            continue
        if not skips:
            found.append((expression, is_direct))
        is_direct, skips = True, site.function in _COMPREHENSIONS
        if site.function == "<module>":
            break
    if not found:
        return None
    calls = [
        Call(module_of(inner.file).scope_of(inner.node), outer, is_direct)
        for (inner, _), (outer, is_direct) in itertools.pairwise(found)
    ]
    return Use(*found[0][0], tuple(calls))


def swapping(first: Use, second: Use) -> list[edits.Splice]:
    return [*edits.replacing(first.node, second.text), *edits.replacing(second.node, first.text)]
