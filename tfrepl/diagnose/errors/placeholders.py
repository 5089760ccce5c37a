"""A placeholder that a run needs and was not fed. The rules stand in their order of precedence."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import provenance, shapes
from engine.core.faults import MissingFeeds
from engine.core.operation import Operation, Tensor
from tfrepl.analysis import op_kinds
from tfrepl.analysis.guesses import likely_shape
from tfrepl.analysis.names import statement_of
from tfrepl.analysis.nodes import needed_ops, reach
from tfrepl.analysis.paths import shortest_path
from tfrepl.analysis.roles import initializer_of
from tfrepl.debugger.history import history
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, birth_name
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.provenance import alternatives
from tfrepl.diagnose.provenance.inquiry import Inquiry, feeds_given_to
from tfrepl.diagnose.provenance.trail import last_private, trail
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.variable_history import written_variable
from tfrepl.diagnose.wording import agree, dtype_name, listing, quoted, shape_text
from tfrepl.source import frames, syntax
from tfrepl.source.syntax import Location

_SHOWN = 8
_LARGEST_STAND_IN = 50_000_000


@rule(MissingFeeds)
def initializer_needs_feed(fault: MissingFeeds, context: Context) -> Diagnosis | None:
    planned = context.run.plan.needs if context.run else ()
    writes = {op: variable for op in planned if (variable := written_variable(op))}
    initializers = [op for op, variable in writes.items() if initializer_of(variable) is op]
    upstream = set(needed_ops(initializers, context.fed))
    missing = [op for op in fault.placeholders if op in upstream]
    if not missing:
        return None
    paths = (
        shortest_path(missing[0], each) for each in sorted(initializers, key=lambda op: op.index)
    )
    path = next(filter(None, paths))
    variable = writes[path[-1]]
    name, needs = context.ref(variable), context.refs(missing)
    optimizer = engine_calls.optimizer_of(variable)
    return Diagnosis(
        "initializer-needs-feed",
        f"the initial value of {name} is computed from {needs}, which the initializer was not fed",
        locations=[
            context.made(variable, "its initial value needs a feed"),
            *(context.made(op, "needed, not fed") for op in missing[:_SHOWN]),
            context.here("the initializer runs here"),
        ],
        explanation=[
            "Running an initializer computes each variable's initial value, and all that it "
            "depends on. A placeholder on the way must be fed, as in any other run.",
            optimizer and f"{optimizer} made this variable, from a tensor that you gave it.",
        ],
        fixes=[
            _feed_them(fault.placeholders, context, "Feed the initializer"),
            f"Start {name} from a constant or a NumPy array, and assign to it later.",
        ],
        nodes=[*fault.placeholders, variable],
        path=[*path[:-1], variable],
    )


@rule(MissingFeeds)
def duplicate_graph(fault: MissingFeeds, context: Context) -> Diagnosis | None:
    fed = [tensor.op for tensor in context.fed if tensor.op.type in op_kinds.PLACEHOLDERS]
    candidates = itertools.product(fault.placeholders[:_SHOWN], fed[-64:])
    copies: dict[Operation, Operation] = {}
    for needed, given in candidates:
        if needed not in copies and _is_copy(needed, given, context):
            copies[needed] = given
    if not copies:
        return None
    needed, given = next(iter(copies.items()))
    first, second = sorted((needed, given), key=lambda op: op.index)
    path = context.path_to_fetch(needed)
    imported = origins.was_imported(first) or origins.was_imported(second)
    builds = frames.first_differing_call(origins.origin_of(first), origins.origin_of(second))
    again = "imported into a graph that has it already" if imported else "built twice in one graph"
    name = birth_name(given) or context.name(given)
    which = ("first", "second") if needed is first else ("second", "first")
    if imported:
        remedies = [
            f'Use the imported nodes only: `graph.get_tensor_by_name("{needed.name}:0")`.'
            if origins.was_imported(needed)
            else "",
            "Import into an empty graph, and do not build the same nodes yourself.",
        ]
    else:
        remedies = [
            "Give each build its own graph: call `tf.reset_default_graph()` before it, or build "
            "inside `with tf.Graph().as_default():`.",
            _passes(path, "MergeSummary") and "Merge only this copy's: `tf.summary.merge([...])`.",
        ]
    return Diagnosis(
        "duplicate-graph",
        f"the model was {again}: you fed the {which[1]} `{name}`, but "
        f"{_needer(path, context)} needs the {which[0]}",
        locations=[
            builds and syntax.location_of(builds[1], f"the second copy, with {second.name}"),
            builds and syntax.location_of(builds[0], f"the first copy, with {first.name}"),
            context.made(needed, "needed, not fed"),
            context.made(given, "fed"),
            context.here(),
        ],
        explanation=[
            "Nodes are only ever added to a graph, so both copies are in it. "
            f"Fed: {quoted(op.name for op in copies.values())}. "
            f"Needed: {quoted(op.name for op in fault.placeholders)}.",
            _detour(path, context),
            _not_the_dtype(needed),
        ],
        fixes=[
            *remedies,
            _feed_them(fault.placeholders, context, "Feed the other copy too", copies),
        ],
        nodes=[*fault.placeholders, *copies.values()],
        path=path,
    )


def _is_copy(needed: Operation, fed: Operation, context: Context) -> bool:
    """Whether two placeholders come from two builds, and not from one helper or one loop."""
    if not _is_own(needed) or not _is_own(fed):
        return _plain_name(needed) == _plain_name(fed) and not origins.same_call(needed, fed)
    if statement_of(needed) != statement_of(fed):
        return False
    readers = [
        {statement_of(reader) for reader in op.graph.consumers_of(op)[:20]} for op in (needed, fed)
    ]
    if not readers[0] & readers[1]:
        return False
    path, is_held = context.path_to_fetch(needed), bool(context.names.bound(needed))
    if _passes(path, "MergeSummary"):
        return True
    needs_both = context.run is not None and any(
        reader in context.run.plan.needs for reader in fed.graph.consumers_of(fed)
    )
    builds = frames.first_differing_call(needed.origin, fed.origin)
    if builds is None:
        return not is_held and (not needs_both or _ran_again(needed, fed))
    if frames.own_site(needed.origin) == builds[0]:
        # The same text in two places: a cell that ran again, or else a pasted line.
        return not is_held and builds[0].file != builds[1].file
    # A helper that only returns a placeholder builds no model.
    consumers = needed.graph.consumers_of(needed)
    builds_a_model = any(builds[0] in frames.own_sites(op.origin) for op in consumers)
    # Two towers that the user holds and joins in an expression are both meant to be there.
    is_gathered = bool(_passes(path, "AddN") or _waiter(path))
    return builds_a_model and not (is_held and needs_both and not is_gathered)


def _ran_again(a: Operation, b: Operation) -> bool:
    """Whether one line made them in two builds, rather than in the steps of one."""
    first, second = sorted((a.index, b.index))
    between = a.graph.operations[first:second]
    has_variables = any(op.type in op_kinds.VARIABLES for op in between)
    return has_variables or provenance.epoch_of(a.origin) != provenance.epoch_of(b.origin)


def _is_own(op: Operation) -> bool:
    return bool(frames.own_site(op.origin))


def _plain_name(op: Operation) -> str:
    """The name without an import's prefix, or the suffixes that a second use of it gets."""
    return re.sub(r"^import(_\d+)?/|_\d+(?=/|$)", "", op.name)


@rule(MissingFeeds)
def stale_placeholder(fault: MissingFeeds, context: Context) -> Diagnosis | None:
    newer = {old: new for old in fault.placeholders[:64] if (new := _successor(old, context))}
    if not newer:
        return None
    old, new = next(iter(newer.items()))
    name, path = f"`{birth_name(old)}`", context.path_to_fetch(old)
    needer, is_fed = _needer(path, context), new.outputs[0] in context.fed
    unread = not new.graph.consumers_of(new)
    state = ("fed" if is_fed else "the new one") + ", but nothing reads it" * unread
    in_loop = frames.own_sites(old.origin) == frames.own_sites(new.origin)
    if in_loop:
        summary = f"{name} holds only the last of several placeholders, and {needer} needs them all"
        repair = "Keep every one in a list and feed them all, or make one before the loop."
    else:
        ending = "you fed the second" if is_fed else "the name now holds a second"
        summary = f"{needer} still reads the first {name}, but {ending}"
        repair = f"Build {needer}, and what leads to it, again after {context.line(new.origin)}."
    built = f" ({context.line(path[-1].origin)})" if path else ""
    return Diagnosis(
        "stale-placeholder",
        summary,
        locations=[
            context.made(new, state),
            context.made(old, "needed, not fed"),
            context.caller(new),
            context.here(),
        ],
        explanation=[
            f"Assigning to {name} again made a new node; {needer}{built} was built on the old one.",
            f"Not fed: {quoted(op.name for op in fault.placeholders)}." if len(newer) > 1 else "",
            _detour(path, context),
            _not_the_dtype(old),
        ],
        fixes=[repair, _feed_them(fault.placeholders, context, "Feed the old one too", newer)],
        nodes=[*fault.placeholders, new],
        path=path,
    )


def _successor(old: Operation, context: Context) -> Operation | None:
    """The newer placeholder that has taken the name which `old` was born as."""
    born = birth_name(old)
    if born is None:
        return None
    holder, fed = context.names.successor(old), [tensor.op for tensor in context.fed]
    if context.names.bound(old) and holder not in fed:
        return None
    for new in filter(None, (holder, *fed)):
        is_newer = new.type in op_kinds.PLACEHOLDERS and new.index > old.index
        if is_newer and new.graph is old.graph and _takes_name(born, old, new, new is holder):
            return new
    return None


def _takes_name(born: str, old: Operation, new: Operation, holds_it: bool) -> bool:
    if syntax.name_key(born) != syntax.name_key(birth_name(new) or ""):
        return False
    # The locals of two functions, or of two calls of a helper, only look like one name.
    sites = frames.own_sites(old.origin), frames.own_sites(new.origin)
    return holds_it or "." in born or sites[0][1:] == sites[1][1:]


@rule(MissingFeeds)
def unfed_placeholder(fault: MissingFeeds, context: Context) -> Diagnosis:
    missing = fault.placeholders
    paths = [context.path_to_fetch(op) for op in missing[:3]]
    path, count = paths[0], len(missing)
    plainly_needed = set(reach(context.fetched, lambda op: _plain_needs(op, context)))
    detours = [each for each in paths if each and each[0] not in plainly_needed]
    specs = [
        f"{context.ref(op)} ({dtype_name(op.outputs[0])} {shape_text(op.outputs[0].sizes)})"
        for op in missing[:40]
        if not _is_own(op) or op not in missing[:_SHOWN]
    ]
    inquiry = Inquiry(context)
    meant = [each.use.location(each.label) for each in alternatives.of_unfed(inquiry, path)]
    # Data, unlike a setting, is seldom forgotten. The model may be reading the wrong tensor.
    is_data = bool(path and path[0].outputs[0].sizes and context.fed)
    calls = [each for each in map(inquiry.calls.that_made, path[1:2]) if each and is_data]
    reader = [*calls, *calls[0].callers()][:2][-1] if calls else None
    nothing_fed = context.site is not None and not context.fed
    is_setting = all(not op.outputs[0].sizes for op in missing)
    return Diagnosis(
        "unfed-placeholder",
        f"{_needer(path, context)} needs {context.refs(missing)}, which "
        f"{agree(count, 'was', 'were')} not fed",
        locations=[
            *meant,
            _feed_dict(inquiry, "this feeds " + (context.refs(context.fed, 4) or "nothing")),
            *(context.made(op, "needed, not fed") for op in missing[:_SHOWN]),
            reader and reader.location(f"brings in {context.ref(path[0])}"),
            context.here(),
        ],
        explanation=[
            f"Not fed: {listing(specs, 40)}." if specs else "",
            *dict.fromkeys(_detour(each, context) for each in detours),
            "A feed lasts for one run, so each `run` or `eval` needs its own." * nothing_fed,
            _not_the_dtype(missing[0]) * bool(context.fed),
        ],
        fixes=[
            _feed_them(missing, context, f"Feed {agree(count, 'it', 'them')}"),
            *map(_shorter_path, detours[:1]),
            "Give it a default: `tf.placeholder_with_default(value, shape)`."
            if is_setting and _is_own(missing[0])
            else "",
        ],
        nodes=missing,
        path=path,
        is_certain=not meant and not reader,
    )


def _feed_dict(inquiry: Inquiry, label: str) -> Location | None:
    """Where the failed run's feeds are put together."""
    given = inquiry.here and feeds_given_to(inquiry.here)
    written = last_private(inquiry, trail(inquiry, given)) if given else None
    if written is None:
        return inquiry.context.here(label)
    entries = getattr(written.node, "values", ())
    if entries and written.node.lineno != entries[-1].lineno:  # Where one would be added.
        written = written.at(entries[-1])
    return written.location(label)


def _needer(path: Sequence[Operation], context: Context) -> str:
    return context.ref(path[-1]) if len(path) > 1 else "the run"


def _passes(path: Sequence[Operation], op_type: str) -> str:
    return op_type if any(op.type == op_type for op in path) else ""


def _waiter(path: Sequence[Operation]) -> tuple[Operation, Operation] | None:
    """A step of the path that is a control dependency of the user's, not a library's own."""
    for before, after in itertools.pairwise(path):
        reads_it = any(tensor.op is before for tensor in after.inputs)
        is_routing = after.flow is not None and before.flow is not None
        if not reads_it and not is_routing and not origins.same_call(before, after):
            return before, after
    return None


def _plain_needs(op: Operation, context: Context) -> list[Operation]:
    """What an op needs in a way that would surprise nobody."""
    inputs = [] if op.type == "MergeSummary" else op.inputs
    inputs = op.inputs[1:] if op.type == "Switch" and _feeds_one_branch(op) else inputs
    controls = [each for each in op.control_inputs if not _waiter([each, op])]
    return [*(tensor.op for tensor in inputs if tensor not in context.fed), *controls]


def _detour(path: Sequence[Operation], context: Context) -> str:
    """What on the path makes the need for a placeholder a surprise."""
    if merge := next((op for op in path if op.type == "MergeSummary"), None):
        return (
            f"It is needed by a summary: `{origins.maker(merge)}` ({context.line(merge.origin)}) "
            f"joins {len(merge.inputs)} summaries, and running it computes every one."
        )
    if step := _waiter(path):
        return (
            f"It is needed through a control dependency: {context.ref(path[-1])} waits for "
            f"`{step[0].name}` ({context.line(step[0].origin)}), which is computed from it."
        )
    for before, after in itertools.pairwise(path):
        if after.type == "Switch" and after.inputs[0].op is before and _feeds_one_branch(after):
            return (
                f"It is read in a branch of a `cond` ({context.line(after.origin)}). What is made "
                "outside a branch is computed whether or not that branch is taken."
            )
    return ""


def _feeds_one_branch(switch: Operation) -> bool:
    """Whether it takes a value into a cond whose other branch does not read that value too."""
    data, predicate = switch.inputs[0], switch.inputs[1].op
    if predicate.type == "LoopCond" or data.op in predicate.dependencies():
        return False
    switches = [op for op in data.consumers() if op.type == "Switch" and op.inputs[0] is data]
    sides = {side.value_index for op in switches for side in op.outputs if side.consumers()}
    return len(sides) < 2


def _shorter_path(path: Sequence[Operation]) -> str:
    if _passes(path, "MergeSummary"):
        return "Merge only the summaries that this run can compute: `tf.summary.merge([...])`."
    if _waiter(path):
        return "Put less in `control_dependencies`: of UPDATE_OPS, only this network's scope."
    return ""


def _not_the_dtype(op: Operation) -> str:
    return (
        f'"With dtype {op.outputs[0].dtype.proto_name}" below only describes the placeholder. '
        "Your data's dtype is fine: that is not the cause."
    )


def _feed_them(
    missing: Sequence[Operation],
    context: Context,
    advice: str,
    twins: dict[Operation, Operation] | None = None,
) -> Fix:
    """Advice to feed, tried with the best values at hand."""
    feeds, sources = {}, []
    for op in missing:
        twin = (twins or {}).get(op)
        feeds[op.outputs[0]], how = _value_for(op.outputs[0], twin, context)
        sources.append(how)
    if context.site is None:
        example = f"`feed {context.name(missing[0])} = VALUE`{' and so on' * (len(missing) > 1)}"
        example += ", where VALUE may be a file or `random`"
    else:
        keys = [context.names.name(op) or f'"{op.name}:0"' for op in missing[:4]]
        example = "`{" + ", ".join(f"{key}: ..." for key in keys) + "}`"
    if any(value is None for value in feeds.values()):
        return Fix(f"{advice}: {example}.")
    return Fix(f"{advice}: {example}. The trial used {listing(sources)}.", remedy=Remedy(feeds))


def _value_for(tensor: Tensor, twin: Operation | None, context: Context) -> tuple[Any, str]:
    arrays = dict(zip(context.fed, context.run.feeds)) if context.run else {}
    other = arrays.get(twin.outputs[0]) if twin else None
    if other is not None and shapes.compatible(other.shape, tensor.sizes):
        return other, "the same data"
    batch = next((len(a) for t, a in arrays.items() if t.sizes and t.sizes[0] is None), None)
    earlier = next((r.fed[tensor] for r in reversed(history.records) if tensor in r.fed), None)
    sizes = likely_shape(tensor)
    sizes = (earlier or ()) if sizes is None else sizes
    known = earlier if earlier and len(earlier) == len(sizes) else (1,) * len(sizes)
    shape = [
        size if size is not None else batch if batch and not axis else known[axis]
        for axis, size in enumerate(sizes)
    ]
    dtype = tensor.dtype.base_dtype
    is_number = dtype.is_floating or dtype.is_integer or dtype.is_bool
    if not is_number or np.prod(shape, dtype=float) > _LARGEST_STAND_IN:
        return None, ""
    if dtype.is_floating and not shape:
        return np.ones(shape, dtype.numpy), "1.0"  # As a rate or a divisor, 0 would be refused.
    return np.zeros(shape, dtype.numpy), "False" if dtype.is_bool else "zeros"
