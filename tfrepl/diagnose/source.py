"""The user's source, for pointing at: the expression at a site, and where a name was assigned.

Rules find the fault from the graph. The source only tells which line and which name to show.
"""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from engine.core.provenance import Site
from tfrepl.diagnose.diagnosis import Edit, Location

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_MAX_HOPS = 12

# What a location calls a file. A notebook sets it, since its cells have made-up file names.
cell_label: Callable[[str], str] = str


class SourceExpr(NamedTuple):
    """An expression or a statement in a file."""

    file: str
    node: Any

    @property
    def text(self) -> str:
        return ast.unparse(self.node)

    @property
    def callee(self) -> str:
        """For a call, the last part of what is called."""
        is_call = isinstance(self.node, ast.Call)
        return ast.unparse(self.node.func).rpartition(".")[2] if is_call else ""

    def argument(self, position: int, keyword: str = "") -> SourceExpr | None:
        if not isinstance(self.node, ast.Call):
            return None
        named = [each.value for each in self.node.keywords if each.arg == keyword]
        given = named or self.node.args[position : position + 1]
        return SourceExpr(self.file, given[0]) if given else None

    def location(self, label: str) -> Location:
        return _location(self.file, self.node.lineno, _span(self.node), label)

    def replaced(self, template: str) -> Edit | None:
        """Its line with `template` in its place, in which `{}` stands for the piece itself."""
        where = self.location("")
        if self.node.lineno != self.node.end_lineno or not where.text:
            return None
        start, end = where.columns
        new = where.text[:start] + template.replace("{}", where.text[start:end]) + where.text[end:]
        return Edit(where.file, where.line, where.text, new)

    def with_keyword(self, keyword: str, value: str) -> Edit | None:
        """A call's line, with a keyword argument set."""
        if not isinstance(self.node, ast.Call):
            return None
        for each in self.node.keywords:
            if each.arg == keyword:
                return SourceExpr(self.file, each.value).replaced(value)
        given: list[Any] = [*self.node.args, *self.node.keywords]
        if not given:
            return self.replaced(f"{ast.unparse(self.node.func)}({keyword}={value})")
        last = max(given, key=lambda node: (node.end_lineno, node.end_col_offset))
        if isinstance(last, ast.GeneratorExp):
            return None
        return SourceExpr(self.file, last).replaced(f"{{}}, {keyword}={value}")


class Binding(NamedTuple):
    """A place that gives a name a value. `value` is None for a parameter."""

    target: SourceExpr
    value: SourceExpr | None
    scope: Any  # The function that it is in, or None at the top level.


class _Module:
    def __init__(self, text: str) -> None:
        self.by_span: dict[tuple[int | None, ...], ast.AST] = {}
        self.parents: dict[ast.AST, ast.AST] = {}
        self.stores: dict[str, list[Any]] = {}
        try:
            tree = ast.parse(text)
        except (SyntaxError, ValueError):
            return
        for node in ast.walk(tree):
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            if isinstance(node, ast.expr | ast.stmt):
                self.by_span[_span(node)] = node
            if isinstance(node, ast.Call):
                # For a method call over several lines, Python's span starts at the method's name.
                self.by_span.setdefault(_span(node)[1::2], node)
            if isinstance(node, ast.arg):
                self.stores.setdefault(node.arg, []).append(node)
            elif isinstance(getattr(node, "ctx", None), ast.Store):
                self.stores.setdefault(name_key(ast.unparse(node)), []).append(node)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def scope_of(self, node: ast.AST) -> ast.AST | None:
        return next((each for each in self.ancestors(node) if isinstance(each, _FUNCTIONS)), None)


@functools.lru_cache(maxsize=64)
def _parsed(text: str) -> _Module:
    return _Module(text)


def _module(file: str) -> _Module:
    return _parsed("".join(linecache.getlines(file)))


def _span(node: Any) -> tuple[int | None, ...]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _location(file: str, line: int, span: Sequence[int | None], label: str) -> Location:
    text = linecache.getline(file, line).rstrip()
    first, last, start, end = span
    encoded = text.encode()  # Python counts columns in bytes.

    def column(offset: int | None, otherwise: int) -> int:
        return otherwise if offset is None else len(encoded[:offset].decode(errors="ignore"))

    indent = len(text) - len(text.lstrip())
    left = column(start if first == line else None, indent)
    right = column(end if last == line else None, len(text))
    return Location(cell_label(file), line, label, text, (left, right))


def location_of(site: Site | None, label: str = "") -> Location | None:
    piece = expression_at(site)
    # Python 3.11 gives the span of a whole `with` statement, and 3.13 that of its context.
    if piece and isinstance(piece.node, ast.With) and len(piece.node.items) == 1:
        return SourceExpr(piece.file, piece.node.items[0].context_expr).location(label)
    return site and _location(site.file, site.line, site.span, label)


def expression_at(site: Site | None) -> SourceExpr | None:
    """The expression or statement that was being evaluated."""
    if site is None:
        return None
    spans = _module(site.file).by_span
    node = spans.get(site.span) or spans.get(site.span[1::2])
    return SourceExpr(site.file, node) if node else None


def name_key(name: str) -> str:
    """The same for `self.loss` and `model.loss`, which are one attribute seen from two sides."""
    return "." + name.rpartition(".")[2] if "." in name else name


def assigned_names(site: Site) -> list[str]:
    """The names that the value of the expression at `site` went to, unpacked or not."""
    piece = expression_at(site)
    if piece is None:
        return []
    node = piece.node
    if not isinstance(node, ast.AugAssign):
        node = _module(site.file).parents.get(node)
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    parts = [part for target in filter(None, targets) for part in getattr(target, "elts", [target])]
    return [ast.unparse(part) for part in parts]


def bindings(name: str, use: SourceExpr, other_files: Sequence[str] = ()) -> list[Binding]:
    """The places that may have given `name` the value that it has at `use`, likeliest first."""
    scope = _module(use.file).scope_of(use.node)
    found = _bindings_in(use.file, name)
    if "." not in name:
        found = [b for b in found if b.scope is scope] or [b for b in found if b.scope is None]
    before = [each for each in found if _ends_before(each, use)]
    elsewhere = [
        binding
        for file in dict.fromkeys([*other_files, *_earlier_cells(use.file)])
        if file != use.file
        for binding in reversed(_bindings_in(file, name))
        if "." in name or binding.scope is None
    ]
    return [*before[::-1], *(each for each in found if each not in before), *elsewhere]


def _ends_before(binding: Binding, use: SourceExpr) -> bool:
    end: int = (binding.value or binding.target).node.end_lineno
    return end < use.node.lineno or isinstance(binding.target.node, ast.arg)


def _earlier_cells(file: str) -> list[str]:
    """Inputs and cells share their names. They are the sources that are no files, newest first."""
    cells = [name for name, entry in linecache.cache.items() if entry[1:2] == (None,)]
    return cells[: cells.index(file)][:-200:-1] if file in cells else []


def _bindings_in(file: str, name: str) -> list[Binding]:
    module = _module(file)
    found = []
    for target in sorted(module.stores.get(name_key(name), ()), key=_span):
        unpacked = ast.Tuple | ast.List | ast.Starred
        holder = next(each for each in module.ancestors(target) if not isinstance(each, unpacked))
        value = getattr(holder, "value", None) or getattr(holder, "iter", None)
        beside = getattr(module.parents[target], "elts", ())
        if isinstance(value, ast.Tuple) and beside and len(beside) == len(value.elts):
            value = value.elts[beside.index(target)]
        piece = SourceExpr(file, value) if value else None
        found.append(Binding(SourceExpr(file, target), piece, module.scope_of(target)))
    return found


def trail(start: SourceExpr, callers: Sequence[Site], path: Sequence[Any] = ()) -> list[SourceExpr]:
    """Follow a value back through names, containers and parameters, as far as that is plain.

    `callers` are the calls that led to `start`, and `path` indexes into the value.
    """
    pieces, keys, calls = [start], list(path), list(callers)
    files = [site.file for site in callers]
    for _ in range(_MAX_HOPS):
        piece = pieces[-1]
        node, following = piece.node, None
        if isinstance(node, ast.Name | ast.Attribute):
            binding = next(iter(bindings(piece.text, piece, files)), None)
            following = binding and (binding.value or _passed(binding, calls))
        elif inner := _inner(node, keys):
            following = SourceExpr(piece.file, inner)
        if following is None or following in pieces:
            break
        pieces.append(following)
    return pieces


def _inner(node: ast.AST, keys: list[Any]) -> ast.AST | None:
    """The part of a container's expression that the first of `keys` means. That key is used up."""
    if isinstance(node, ast.Subscript):
        return node.value
    if isinstance(node, ast.ListComp) and isinstance(node.elt, ast.Name | ast.Subscript):
        return node.generators[0].iter
    entries: dict[Any, Any] = {}
    if isinstance(node, ast.List | ast.Tuple):
        entries = dict(enumerate(node.elts))
    elif isinstance(node, ast.Dict):
        entries = {getattr(key, "value", key): item for key, item in zip(node.keys, node.values)}
    return entries[keys.pop(0)] if keys and keys[0] in entries else None


def _passed(binding: Binding, calls: list[Site]) -> SourceExpr | None:
    """What the caller gave for a parameter. That call is used up."""
    parameter = binding.target.node
    call = expression_at(calls.pop(0)) if calls and isinstance(parameter, ast.arg) else None
    if call is None or call.callee != getattr(binding.scope, "name", ""):
        return None
    names = [each.arg for each in binding.scope.args.args if each.arg not in ("self", "cls")]
    position = names.index(parameter.arg) if parameter.arg in names else len(names)
    return call.argument(position, parameter.arg)
