"""The one way by which a plain value, such as None or a path, came to an expression."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfrepl.source.definitions import ANY, Definition, entering, results_of
from tfrepl.source.uses import Use

if TYPE_CHECKING:
    from tfrepl.diagnose.provenance.inquiry import Inquiry

_MAX_HOPS = 16


def trail(inquiry: Inquiry, start: Use, path: Sequence[Any] = ()) -> list[Use]:
    """Back through names, containers, parameters and helpers, to what made `start[path]`."""
    found, keys = [start], list(path)
    for _ in range(_MAX_HOPS):
        step = _step(inquiry, found[-1], keys)
        if step is None or step in found:
            break
        found.append(step)
    return found


def last_private(inquiry: Inquiry, steps: Sequence[Use]) -> Use:
    """The last step before a value that others read too, and that has presumably served them."""
    for step in steps:
        targets = [each.target for each in inquiry.definitions_of(step)[:1]]
        if any(
            len(inquiry.definitions.readers(each)) > 1
            for each in targets
            if not isinstance(each.node, ast.arg)
        ):
            return step
    return steps[-1]


def _step(inquiry: Inquiry, use: Use, keys: list[Any]) -> Use | None:
    node = use.node
    sources: list[Definition] = inquiry.definitions_of(use)
    if isinstance(node, ast.Call):
        functions = inquiry.functions_called(use)
        sources = [each for f in functions for each in results_of(entering(f, use))]
        sources = sources if len(sources) == 1 else []
    if sources:
        keys[:0] = sources[0].keys
        return sources[0].value
    if isinstance(node, ast.Subscript) and not reads_a_shape(use):
        keys.insert(0, getattr(node.slice, "value", ANY))
        return use.at(node.value)
    if isinstance(node, ast.ListComp) and isinstance(node.elt, ast.Name | ast.Subscript):
        return use.at(node.generators[0].iter)
    entries: dict[Any, Any] = {}
    if isinstance(node, ast.List | ast.Tuple):
        entries = dict(enumerate(node.elts))
    elif isinstance(node, ast.Dict):
        entries = {getattr(key, "value", key): item for key, item in zip(node.keys, node.values)}
    return use.at(entries[keys.pop(0)]) if keys and keys[0] in entries else None


def reads_a_shape(use: Use) -> bool:
    names = {each.attr for each in ast.walk(use.node) if isinstance(each, ast.Attribute)}
    return not names.isdisjoint(("shape", "get_shape"))
