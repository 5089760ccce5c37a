"""The statements that led to a failure, each with how suspect it is."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Iterator

import numpy as np

from engine.core.operation import Operation, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.analysis.roles import initializer_of
from tfrepl.diagnose.data_sources import data_sources, dataset_stages
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.provenance.leads import STATES, Aspect, Findings, Lead, Suspect, Want
from tfrepl.repair.scene import Place, Scene
from tfrepl.source.definitions import results_of
from tfrepl.source.syntax import Location, module_of
from tfrepl.source.uses import Use

_IN_SLICE = 0.22  # For a statement that provenance did not mark.
_FADING = 0.93
_MAX_STEPS = 4000


def places(scene: Scene) -> list[Place]:
    found: dict[ast.AST, Place] = {}

    def place_of(use: Use, weight: float) -> Place:
        place = found.setdefault(use.statement, Place(use.at(use.statement)))
        place.weight = max(place.weight, weight)
        return place

    suspects = scene.diagnosis.suspects
    for each in suspects:
        # Trials will tell, so a weak suspect is not as far behind as it is in a diagnosis.
        weight = min(each.weight, 2.0) ** 0.5
        is_solved = each.lead and each.lead.want.aspect is Aspect.VALUE and each.lead.want.wanted
        weight = max(weight, 0.5) if is_solved else weight
        place = place_of(each.use, weight)
        place.focus[each.use.node] = max(weight, place.focus.get(each.use.node, 0.0))
        place.wants += [each.lead.want] if each.lead else []
        for caller in each.use.callers():
            place_of(caller, 0.5 * weight).wants += place.wants[-1:]
    for order, location in enumerate(scene.diagnosis.locations):
        if use := _statement_at(location):
            place_of(use, 0.6**order if use.statement not in found else 0.0)
    for call in filter(None, map(scene.inquiry.calls.that_made, scene.diagnosis.path[:8])):
        for use in (call, *call.callers()):
            place_of(use, 0.5)
    for use, depth in backward_slice(scene.inquiry, scene.diagnosis.nodes):
        place_of(use, max(_IN_SLICE * _FADING**depth, 0.05) if depth else 0.6)
    return sorted(found.values(), key=lambda place: -place.weight)


def _statement_at(location: Location) -> Use | None:
    spanning = (
        node
        for node in module_of(location.file).parents
        if isinstance(node, ast.stmt) and node.lineno <= location.line <= (node.end_lineno or 0)
    )
    node = max(spanning, key=lambda each: each.lineno, default=None)
    return Use(location.file, node) if node else None


def backward_slice(inquiry: Inquiry, nodes: list[Operation]) -> Iterator[tuple[Use, int]]:
    """Whatever the failing expression and these nodes were made from, the nearest first."""
    here, failed = inquiry.here, inquiry.context.failure.op
    starts = [here, *here.callers()] if here else []
    ops = [*nodes, *filter(None, (failed, inquiry.failed))]
    pending: deque[tuple[Use | Operation, int]] = deque((each, 0) for each in starts[:1])
    pending += [(each, 1) for each in ops]
    pending += [(each, 1) for each in starts[1:]]
    seen: set[object] = set()
    while pending and len(seen) < _MAX_STEPS:
        each, depth = pending.popleft()
        if (key := each.node if isinstance(each, Use) else each) in seen:
            continue
        seen.add(key)
        if isinstance(each, Use):
            yield each, depth
            for source in _before_expression(inquiry, each):
                is_near = isinstance(source, Use) and source.statement is each.statement
                pending.append((source, depth + (not is_near)))
        else:
            call = inquiry.calls.that_made(each)
            pending += ((use, depth + 1) for use in ((call, *call.callers()) if call else ()))
            for op in _before_node(each):
                is_near = inquiry.calls.that_made(op) == call
                (pending.appendleft if is_near else pending.append)((op, depth + (not is_near)))


def _before_expression(inquiry: Inquiry, use: Use) -> Iterator[Use | Operation]:
    yield from inquiry.sources_of(use)
    if isinstance(use.node, ast.Call | ast.Attribute | ast.stmt):
        yield from use.arguments()
    if isinstance(use.node, ast.FunctionDef):
        yield from (each.value for each in results_of(use) if each.value)
    for generator in getattr(use.node, "generators", ()):
        yield from map(use.at, (generator.iter, *generator.ifs))
    yield from (each.target for each in inquiry.definitions_of(use))
    if isinstance(use.node, ast.Name | ast.Attribute) and inquiry.definitions_of(use):
        yield from inquiry.definitions.changes(use)
    blocks = (e for e in use.module.ancestors(use.node) if isinstance(e, ast.With | ast.For))
    if block := next(blocks, None):
        yield use.at(block.iter if isinstance(block, ast.For) else block.items[0].context_expr)


def _before_node(op: Operation) -> list[Operation]:
    if op.forward is not None:
        return [op.forward]
    if op.type in op_kinds.VARIABLES:
        return list(filter(None, [initializer_of(op)]))
    return dataset_stages(op) if op.type in op_kinds.ITERATOR_READS else data_sources(op)


def leads_of_python_error(inquiry: Inquiry) -> Findings:
    """An error of Python's or NumPy's own: any operand's size or content may be at fault."""
    if (here := inquiry.here) is None:
        return
    yield Suspect(here, STATES, "fails")
    for side, use in enumerate(here.arguments()):
        value = inquiry.values.of(use)
        if isinstance(value, np.ndarray):
            yield Lead(use, Want(Aspect.SIZE, None, value.ndim, (), value.ndim), 0.7, side)
            for axis, size in enumerate(value.shape):
                yield Lead(use, Want(Aspect.SIZE, axis, value.ndim, (), size), 0.7, side)
        elif isinstance(value, int):
            yield Lead(use, Want(Aspect.VALUE, found=value), 0.7, side)
        if not isinstance(value, TensorLike):
            yield Lead(use, Want(Aspect.CONTENT), 0.7, side)
