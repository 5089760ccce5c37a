"""Feeds that are accepted, but do not do what was meant."""

from __future__ import annotations

import numpy as np

from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from engine.core.provenance import Site
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import born_as
from tfrepl.analysis.nodes import needed_ops
from tfrepl.analysis.paths import shortest_path
from tfrepl.diagnose.context import Context, call_of
from tfrepl.diagnose.diagnosis import Diagnosis, Fix
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, Rest, at_rest, each_run
from tfrepl.diagnose.variable_history import VariableHistory
from tfrepl.diagnose.wording import dtype_name, index_text, listing
from tfrepl.source import frames, syntax
from tfrepl.source.assignments import target_at


@each_run
def lossy_feeds(watch: PlanWatch, first: Run) -> Look | None:
    fed = enumerate(first.plan.fed)
    watched = {at: tensor for at, tensor in fed if tensor.dtype.is_integer or tensor.dtype.is_bool}

    def look(run: Run, values: list[Array]) -> Findings | None:
        lossy = _first_lossy(run, watched)
        return lossy and [_explain_loss(*lossy, watch.context(run))]

    return look if watched else None


def _first_lossy(run: Run, watched: dict[int, Tensor]) -> tuple[Tensor, Array, Array] | None:
    """A feed that was changed, as given and as converted. It is not watched from then on."""
    for position, tensor in watched.items():
        given, fed = np.asarray(run.given[tensor]), run.feeds[position]
        if given.dtype != fed.dtype and given.dtype.kind in "iuf" and (given != fed).any():
            del watched[position]
            return tensor, given, fed
    return None


def _explain_loss(tensor: Tensor, given: Array, fed: Array, context: Context) -> Diagnosis:
    changed = given != fed
    position = np.unravel_index(np.argmax(changed), changed.shape)
    dtype, call = dtype_name(tensor), call_of(tensor.op)
    place = f", at {index_text(position)}" if position else ""
    wider = "float32" if given.dtype.kind == "f" else "int64"
    declared = call.argument(0, "dtype") if call and call.callee == "placeholder" else None
    return Diagnosis(
        "lossy-feed",
        f"{context.ref(tensor)} is {dtype}, which changes the {given.dtype} values fed to it",
        locations=[context.made(tensor, dtype), context.here(f"fed {given.dtype}")],
        explanation=[
            f"{given[position]:.6g} became {fed[position]}{place}. "
            f"{np.count_nonzero(changed):,} of {given.size:,} values changed, and TensorFlow "
            "says nothing of it."
        ],
        fixes=[
            Fix(f"Declare it as {wider}.", declared and declared.replaced(f"tf.{wider}")),
            "If the change is meant, convert the data yourself, with `astype`.",
        ],
        nodes=[tensor.op],
        severity="warning",
    )


def _suspects(graph: Graph) -> dict[Operation, Diagnosis]:
    """Placeholders that have been bypassed. That is a fault only if they are never fed."""
    suspects: dict[Operation, Diagnosis] = graph.stores.setdefault(_suspects, {})
    return suspects


@each_run
def note_bypasses(watch: PlanWatch, run: Run) -> None:
    inner = [t.op for t in run.given if t.op.type not in op_kinds.PLACEHOLDERS and t.op.origin]
    for op in inner[:16]:
        for placeholder in needed_ops([op]):
            if placeholder.type == "Placeholder" and (site := _rebinding(placeholder, op)):
                _suspects(op.graph)[placeholder] = _bypassed(
                    placeholder, op, site, watch.context(run)
                )


@at_rest
def bypassed_placeholders(rest: Rest) -> Findings:
    graph = rest.graph
    fed = VariableHistory.of(graph).fed
    return (found for op, found in _suspects(graph).items() if op.outputs[0] not in fed)


def _rebinding(placeholder: Operation, derived: Operation) -> Site | None:
    """The assignment that gave the placeholder's name to a tensor derived from it."""
    name, births = born_as(placeholder), frames.own_sites(placeholder.origin)
    if name:
        for site in frames.own_sites(derived.origin):
            is_same_scope = "." in (name or "") or site.function in (
                each.function for each in births
            )
            if target_at(site) == name and is_same_scope and site not in births:
                return site
    return None


def _bypassed(
    placeholder: Operation, derived: Operation, site: Site, context: Context
) -> Diagnosis:
    name = f"`{born_as(placeholder)}`"
    path = shortest_path(placeholder, derived) or []
    assignment = syntax.expression_at(site)
    return Diagnosis(
        "bypassed-placeholder",
        f"{name} no longer holds the placeholder, so feeding it skips what was applied to it",
        locations=[
            syntax.location_of(site, f"{name} now holds {derived.name}, which is fed"),
            context.made(placeholder, "never fed"),
            context.here(),
        ],
        explanation=[
            "Any tensor can be fed, and the value then replaces its result. Your data goes in "
            f"after these ops, which never run: {listing(op.type for op in path[1:])}."
        ],
        fixes=[
            "Give the derived tensor a name of its own and build on that"
            + (f": `prepared = {assignment.text}`." if assignment and assignment.callee else ".")
        ],
        nodes=[derived, placeholder],
        path=path,
        severity="warning",
    )
