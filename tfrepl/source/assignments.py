"""Find the name that the user's code gives to a value."""

from __future__ import annotations

import ast
import functools
from collections.abc import Sequence

from engine.core.provenance import Site
from tfrepl.source.syntax import Module, expression_at, module_of, span_of

RETURNED = "return"  # The target of an expression that is returned.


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
