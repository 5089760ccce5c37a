"""Find where the user's code gives a name its value, and which name it gives a value."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Sequence
from typing import Any, NamedTuple

from engine.core.provenance import Site
from tfrepl.source.syntax import Module, SourceExpr, expression_at, module_of, name_key, span_of

RETURNED = "return"  # The target of an expression that is returned.
_MAX_HOPS = 12


class Binding(NamedTuple):
    """A place that gives a name a value. `value` is None for a parameter."""

    target: SourceExpr
    value: SourceExpr | None
    scope: Any  # The function that it is in, or None at the top level.


def assigned_names(site: Site) -> list[str]:
    """The names that the value of the expression at `site` went to, unpacked or not."""
    expression = expression_at(site)
    if expression is None:
        return []
    node = expression.node
    if not isinstance(node, ast.AugAssign):
        node = module_of(site.file).parents.get(node)
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    parts = [part for target in filter(None, targets) for part in getattr(target, "elts", [target])]
    return [ast.unparse(part) for part in parts]


def bindings(name: str, use: SourceExpr, other_files: Sequence[str] = ()) -> list[Binding]:
    """The places that may have given `name` the value that it has at `use`, likeliest first."""
    scope = module_of(use.file).scope_of(use.node)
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
    module = module_of(file)
    found = []
    for target in sorted(module.stores.get(name_key(name), ()), key=span_of):
        unpacked = ast.Tuple | ast.List | ast.Starred
        holder = next(each for each in module.ancestors(target) if not isinstance(each, unpacked))
        value = getattr(holder, "value", None) or getattr(holder, "iter", None)
        beside = getattr(module.parents[target], "elts", ())
        if isinstance(value, ast.Tuple) and beside and len(beside) == len(value.elts):
            value = value.elts[beside.index(target)]
        expression = SourceExpr(file, value) if value else None
        found.append(Binding(SourceExpr(file, target), expression, module.scope_of(target)))
    return found


def trail(start: SourceExpr, callers: Sequence[Site], path: Sequence[Any] = ()) -> list[SourceExpr]:
    """Follow a value back through names, containers and parameters, as far as that is plain.

    `callers` are the calls that led to `start`, and `path` indexes into the value.
    """
    found, keys, calls = [start], list(path), list(callers)
    files = [site.file for site in callers]
    for _ in range(_MAX_HOPS):
        expression = found[-1]
        node, following = expression.node, None
        if isinstance(node, ast.Name | ast.Attribute):
            binding = next(iter(bindings(expression.text, expression, files)), None)
            following = binding and (binding.value or _passed(binding, calls))
        elif inner := _inner(node, keys):
            following = SourceExpr(expression.file, inner)
        if following is None or following in found:
            break
        found.append(following)
    return found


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


@functools.lru_cache(maxsize=4096)
def target_at(site: Site) -> str | None:
    """What the expression at `site` is assigned to."""
    return _targets(module_of(site.file)).get(site.span)


@functools.lru_cache(maxsize=64)
def _targets(module: Module) -> dict[tuple[int | None, ...], str]:
    """Map the span of each expression that is assigned or returned to where it goes."""
    targets: dict[tuple[int | None, ...], str] = {}
    pairs: Sequence[tuple[str, ast.expr | ast.stmt]]
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Assign):
            pairs = _pairs(node.targets[0], node.value)
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
            pairs = _pairs(node.target, node.value)
        elif isinstance(node, ast.AugAssign):
            pairs = [(ast.unparse(node.target), node)]
        elif isinstance(node, ast.Return) and node.value:
            pairs = [(RETURNED, node.value)]
        else:
            continue
        for name, value in pairs:
            targets[span_of(value)] = name
    return targets


def _pairs(target: ast.expr, value: ast.expr) -> list[tuple[str, ast.expr]]:
    """Match an assignment's target with the parts of its value."""
    if isinstance(target, ast.Tuple | ast.List):
        parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
        return [pair for both in zip(target.elts, parts) for pair in _pairs(*both)]
    name = ast.unparse(target)
    if isinstance(value, ast.Tuple | ast.List):
        return [(f"{name}[{index}]", item) for index, item in enumerate(value.elts)]
    if isinstance(value, ast.Dict):
        entries = zip(value.keys, value.values)
        return [(f"{name}[{ast.unparse(key)}]", item) for key, item in entries if key]
    return [(name, value)]
