"""A fetch or a feed key that is no node."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import Any

from engine.core import nest, provenance
from engine.core.faults import InvalidFeedKey, InvalidFetch, UnknownName
from engine.core.graph import Graph, get_default_graph
from engine.core.operation import Operation
from engine.core.provenance import Site
from engine.runtime.session import Session
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.provenance.trail import trail
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.wording import value_text
from tfrepl.source import assignments, frames, syntax
from tfrepl.source.assignments import target_at
from tfrepl.source.syntax import SourceExpr
from tfrepl.source.uses import Use

_NO_SUMMARIES = (
    "`{}` returns None when the graph has no summaries yet. It merges only those made before it.",
    "Call it after the last summary is made, or drop that fetch.",
)
_NO_GRADIENT = (
    "`{}` gives None as the gradient of whatever the result does not depend on, or depends on "
    "only through an op that has no gradient.",
    "Leave out the gradients that are None, or connect that variable to the loss.",
)
_ALREADY_RUN = (
    "`{}` has already run it, and returned the result. An op's result is None.",
    "Fetch the node itself, not its result.",
)
_RETURNERS = {
    **dict.fromkeys(("merge_all", "merge_all_summaries"), _NO_SUMMARIES),
    **dict.fromkeys(("gradients", "compute_gradients"), _NO_GRADIENT),
    **dict.fromkeys(("run", "eval"), _ALREADY_RUN),
}


@rule(InvalidFetch)
def overwritten_fetch(fault: InvalidFetch, context: Context) -> Diagnosis | None:
    written = [piece.text for piece in _fetch_trail(fault, context)]
    # None is held by many names, so only those in the fetch's own expression count.
    names = written + (_holders(fault.value, context) if fault.value is not None else [])
    return _overwritten(names, fault.value, "fetched", context)


@rule(UnknownName, ValueError)
def overwritten_summary(facts: object, context: Context) -> Diagnosis | None:
    """A summary's value is bytes, which a session takes for the name of a node."""
    is_early = context.run is not None and not context.run.is_prepared
    fetches = nest.flatten(context.run.fetches) if context.run and is_early else []
    value = next((each for each in fetches if isinstance(each, bytes)), None)
    return (
        None if value is None else _overwritten(_holders(value, context), value, "fetched", context)
    )


@rule(InvalidFeedKey)
def overwritten_key(fault: InvalidFeedKey, context: Context) -> Diagnosis:
    diagnosis = _overwritten(_holders(fault.key, context), fault.key, "used as a feed key", context)
    return diagnosis or Diagnosis(
        "invalid-fetch",
        f"a key of the feed dict is {value_text(fault.key)}, which is not a tensor",
        locations=[context.here()],
        fixes=["Write each entry as `placeholder: value`, with the placeholder first."],
    )


@rule(TypeError)
def unhashable_key(error: TypeError, context: Context) -> Diagnosis | None:
    """Python itself refuses an array as the key of a dict, before any session sees it."""
    piece = syntax.expression_at(context.site)
    if piece is None:
        return None
    keys = piece.node.keys if isinstance(piece.node, ast.Dict) else []
    keys = [piece.node.slice] if isinstance(piece.node, ast.Subscript) else keys
    for name in map(ast.unparse, filter(None, keys)):
        value = context.names.holders.get(name)
        if type(value).__hash__ is None:
            return _overwritten([name], value, "used as a feed key", context)
    return None


@rule(AttributeError)
def value_is_run(error: AttributeError, context: Context) -> Diagnosis | None:
    """`loss.eval()` or `train.run()`, on the value that has taken the node's name."""
    piece = syntax.expression_at(context.site)
    if piece is None or error.name not in ("eval", "run"):
        return None
    is_attribute = isinstance(piece.node, ast.Attribute)
    names = [ast.unparse(piece.node.value)] if is_attribute else []
    return _overwritten(names, error.obj, "run", context)


def _holders(value: Any, context: Context) -> list[str]:
    return [name for name, held in context.names.holders.items() if held is value][:20]


def _fetch_trail(fault: InvalidFetch, context: Context) -> list[Use]:
    inquiry = Inquiry(context)
    fetches = inquiry.here and inquiry.here.argument(0, "fetches")
    return trail(inquiry, fetches, fault.path) if fetches else []


def _births(graphs: Iterable[Graph]) -> Iterator[tuple[str, Site, Operation]]:
    """Each name that a node was assigned to. The last node that a call made is its result."""
    calls = {provenance.call_key(op.origin): op for graph in graphs for op in graph.operations}
    results: dict[Site, Operation] = {}
    for op in sorted(calls.values(), key=lambda op: op.index):
        results.update(dict.fromkeys(frames.own_sites(op.origin), op))
    for site, op in results.items():
        for name in filter(None, {target_at(site), *assignments.assigned_names(site)}):
            yield syntax.name_key(name), site, op


def _overwritten(names: list[str], value: Any, use: str, context: Context) -> Diagnosis | None:
    failing = syntax.expression_at(context.site)
    if failing is None or not names:
        return None
    sessions = [each for each in context.names.holders.values() if issubclass(type(each), Session)]
    graphs = [get_default_graph(), *(vars(each)["graph"] for each in sessions)]
    births = list(_births([context.run.session.graph] if context.run else dict.fromkeys(graphs)))
    for name in names:
        own = [(site, op) for key, site, op in births if key == syntax.name_key(name)]
        held = context.names.holders.get(name, value)
        if not own or not (held is value or _is_plain_list_of(held, value)):
            continue
        made = {(site.file, site.line) for site, _ in own}
        for target in Inquiry(context).stores_of(name):
            lines = {target.node.lineno, getattr(target.statement, "value", target.node).lineno}
            if made.isdisjoint((target.file, line) for line in lines):
                return _replaced(name, SourceExpr(*target[:2]), own, value, use, context)
    return None


def _is_plain_list_of(held: Any, value: Any) -> bool:
    """Whether a list of nodes has been replaced by the list of their values."""
    items = nest.flatten(held)
    return value is not None and any(i is value for i in items) and not any(map(node_of, items))


def _replaced(
    name: str,
    target: SourceExpr,
    births: list[tuple[Site, Operation]],
    value: Any,
    use: str,
    context: Context,
) -> Diagnosis:
    # A call that returns several nodes does not tell which one went to this name.
    direct = [(site, op) for site, op in births if target_at(site) not in (None, "return")]
    direct = [(site, op) for site, op in direct if site == frames.own_site(op.origin)]
    site, op = (direct or births)[-1]
    kind = "placeholder" if op.type in op_kinds.PLACEHOLDERS else "node"
    node = f"the {kind} {op.name}" if direct else "a node"
    is_parameter = isinstance(target.node, ast.arg)
    how = "This parameter hides it" if is_parameter else "This assignment replaced it"
    edit = None if is_parameter else target.replaced("{}_value" if name[-1] != "]" else "value")
    return Diagnosis(
        "handle-overwritten",
        f"`{name}` no longer holds a node of the graph, but {value_text(value)}",
        locations=[
            target.location(f"`{name}` becomes a plain value"),
            syntax.location_of(site, f"`{name}` was {node}"),
            context.here(f"{use} here"),
        ],
        explanation=[
            f"`{name}` held {node}. {how}, so from then on the value is {use} in the node's place."
        ],
        fixes=[
            Fix(
                "Keep the value under another name, here and wherever the value is meant.",
                edit,
                _with_node(value, op, context) if direct and use == "fetched" else None,
            )
        ],
        nodes=[op] if direct else [],
    )


def _with_node(value: Any, op: Operation, context: Context) -> Remedy | None:
    if context.run is None:
        return None
    node = op.outputs[0] if op.outputs else op
    return Remedy(fetches=[node if f is value else f for f in nest.flatten(context.run.fetches)])


@rule(InvalidFetch)
def invalid_fetch(fault: InvalidFetch, context: Context) -> Diagnosis:
    steps = _fetch_trail(fault, context)
    names = [piece.text for piece in steps if isinstance(piece.node, ast.Name | ast.Attribute)]
    place = "fetches" + "".join(f"[{key!r}]" for key in fault.path)
    subject = f"`{names[-1]}`" if names else "the fetch"
    if fault.path:
        subject = f"`{place}`" + (f", from {subject}," if names else "")
    callee = steps[-1].callee if steps else ""
    why, advice = _RETURNERS.get(callee, ("", "Fetch the node that you meant."))
    if fault.value is not None and callee not in ("run", "eval"):
        why, advice = "", f"Fetch the node that you meant. {_hint(fault.value)}".strip()
    elif callee and not why:
        why = "It is the result of `{}`. A function that has no `return` gives None."
    others = nest.flatten(context.run.fetches) if context.run else []
    others = [each for each in others if each is not fault.value]
    return Diagnosis(
        "invalid-fetch",
        f"{subject} is {value_text(fault.value)}, which cannot be fetched",
        locations=[
            steps[-1].location(f"this gives {value_text(fault.value)}") if steps else None,
            context.here("fetched here"),
        ],
        explanation=[why.format(callee), "A fetch must be a tensor, a variable, an op or a name."],
        fixes=[
            advice,
            Fix("Run without it.", remedy=Remedy(fetches=others)) if others else None,
        ],
    )


def _hint(value: Any) -> str:
    if hasattr(type(value), "minimize"):
        return "An optimizer is not an op: its `minimize(loss)` returns one."
    return "This is a function: call it, and fetch what it returns." * callable(value)
