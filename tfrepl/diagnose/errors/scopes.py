"""`get_variable` meeting a name that is taken, or that is not there to reuse."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from engine.core import provenance, shapes
from engine.core.faults import VariableExists, VariableNotFound
from engine.core.operation import Operation
from tfrepl.analysis import op_kinds
from tfrepl.analysis.spelling import closest
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.provenance import arguments
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.provenance.leads import Aspect, Findings, Lead, Want
from tfrepl.diagnose.provenance.trail import trail
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.variable_history import variable_node
from tfrepl.diagnose.wording import quoted, shape_of, shape_text
from tfrepl.source import frames, syntax
from tfrepl.source.syntax import Location
from tfrepl.source.uses import Use, use_of


@rule(VariableExists)
def variable_exists(fault: VariableExists, context: Context) -> Diagnosis | None:
    existing = variable_node(fault.existing)
    if existing is None:
        return None
    is_alike = shapes.compatible(shape_of(existing), fault.shape)
    calls = zip(reversed(frames.own_sites(existing.origin)), reversed(context.sites))
    first, second = next(((a, b) for a, b in calls if a != b), (None, None))
    is_same = frames.own_site(existing.origin) == context.site
    again = syntax.location_of(second, "the second call") if is_same else None
    scope = _scope_around(context)
    inquiry = Inquiry(context)
    sizes = [] if is_alike else inquiry.follow(_sizes(fault, existing, inquiry)).ranked()[:2]
    reuse = "To share it, pass `reuse=tf.AUTO_REUSE` to its `variable_scope` or layer."
    separate = "For a separate variable, use another name, or its own `tf.variable_scope`."
    is_rerun = provenance.epoch_of(existing.origin) != provenance.epoch
    diagnosis = Diagnosis(
        "variable-exists",
        f"the variable `{fault.name}` is asked for a second time, and "
        + ("reuse is off" if is_alike else "with another shape"),
        locations=[
            *_names_given(fault, existing, inquiry),
            *(each.use.location(each.label) for each in sizes),
            *_reuse_left_off(context, existing),
            *(_scope_names(inquiry) if first is None and not is_rerun else ()),
            again,
            scope if is_same or _scope_around(context, existing) != scope else None,
            context.here(f"asks for `{fault.name}` {shape_text(fault.shape)} again"),
            context.made(existing, "made here"),
            syntax.location_of(first, "the first call"),
        ],
        is_certain=False,
        explanation=[
            "Both requests have the same shape, so sharing may be what you mean."
            if is_alike
            else f"It has shape {shape_text(shape_of(existing))}, and {shape_text(fault.shape)} "
            "is asked for, so these are two variables under one name.",
            "Only `variable_scope` goes into its name: `get_variable` ignores `name_scope`.",
        ],
        fixes=[
            *([reuse, separate] if is_alike else [separate]),
            "To build the model afresh, call `tf.reset_default_graph()` first." if is_rerun else "",
        ],
        nodes=[existing],
    )
    diagnosis.suspects = inquiry.weighed()
    return diagnosis


def _names_given(fault: VariableExists, existing: Operation, inquiry: Inquiry) -> list[Location]:
    """The strings in this variable's name that were written anew for the second request."""
    first = inquiry.calls.that_made(existing)
    common = {each.node for each in (first, *first.callers())} if first else set()
    calls = (inquiry.here, *inquiry.here.callers()) if inquiry.here else ()
    given = (each for call in calls if call.node not in common for each in call.arguments())
    parts = fault.name.split("/")
    return [e.location("this name is taken") for e in given if getattr(e.node, "value", 0) in parts]


def _sizes(fault: VariableExists, existing: Operation, inquiry: Inquiry) -> Findings:
    """A helper that shares its variables, and is given an input of another width."""
    asked, held = list(fault.shape or ()), shape_of(existing) or ()
    differing = [(axis, *pair) for axis, pair in enumerate(zip(asked, held)) if pair[0] != pair[1]]
    if (call := inquiry.here) is None:
        return
    given = arguments.holding(inquiry, call, asked)[:1] if call.callee == "get_variable" else []
    for axis, found, wanted in differing:
        want = Want(Aspect.VALUE, found=found, wanted=wanted)
        yield from (Lead(each.use, want.within(axis)) for each in given)
        if not given:
            yield from arguments.from_size(inquiry, Lead(call, want), call, axis == len(asked) - 2)


def _scopes_around(context: Context, op: Operation | None = None) -> Iterator[Use]:
    """Each `with tf.variable_scope(…)` around the failing call or `op`, the innermost first."""
    use = use_of(provenance.sites(op.origin) if op else context.stack)
    for call in (use, *use.callers()) if use else ():
        for block in call.module.ancestors(call.node):
            for item in block.items if isinstance(block, ast.With) else ():
                if (opened := call.at(item.context_expr)).callee == "variable_scope":
                    yield opened


def _scope_around(context: Context, op: Operation | None = None) -> Location | None:
    return next((each.location("its scope") for each in _scopes_around(context, op)), None)


def _reuse_left_off(context: Context, existing: Operation) -> list[Location]:
    """A scope that was opened anew for the second request, and that says `reuse` in vain."""
    before = {each.node for each in _scopes_around(context, existing)}
    own = (each for each in _scopes_around(context) if each.node not in before)
    given = filter(None, (each.argument(99, "reuse") for each in own))
    return [each.location("leaves reuse off") for each in given if each.text in ("None", "False")]


def _scope_names(inquiry: Inquiry) -> list[Location]:
    """Where the scopes' names are made, for a loop that comes to the same name twice."""
    given = filter(None, (each.argument(0) for each in _scopes_around(inquiry.context)))
    trails = (trail(inquiry, each) for each in given)
    return [each[-1].location("names its scope") for each in trails if len(each) > 1][:2]


@rule(VariableNotFound)
def variable_not_found(fault: VariableNotFound, context: Context) -> Diagnosis:
    variables = {op.name: op for op in fault.graph.operations if op.type in op_kinds.VARIABLES}
    name = fault.name.rstrip("/")
    plain = variables.get(name)
    asker = engine_calls.slot_maker(context.error)
    optimizer = type(asker).__name__ if asker else ""
    near = [] if plain or optimizer else closest(fault.name, variables)
    if plain:
        why = "That name belongs to a `tf.Variable`. Reuse finds only what `get_variable` made."
        advice = "Make it with `tf.get_variable` in the first place."
    elif optimizer:
        why = (
            f"{optimizer} keeps its state in new variables, which it cannot make while reuse is "
            "on. `reuse_variables()` lasts to the end of its scope; at the top, for ever."
        )
        advice = (
            "Build the towers inside `with tf.variable_scope(tf.get_variable_scope()):`, and call "
            "`minimize` outside it, where reuse is off."
        )
    else:
        why = "With reuse on, `get_variable` only finds variables, and never makes one."
        if origins.library_call(fault.reuse_origin) == "reuse_variables":
            why += " `reuse_variables()` lasts to the end of its scope; at the top, for ever."
        advice = "Turn reuse on only for the second use, or pass `reuse=tf.AUTO_REUSE`."
    return Diagnosis(
        "variable-not-found",
        f"reuse is on, but `get_variable` has made no variable `{name}`",
        locations=[
            context.made(plain, "made by `tf.Variable`") if plain else None,
            location_of_origin(fault.reuse_origin, "reuse is turned on here"),
            context.here(f"{optimizer or 'this'} asks for `{name}`"),
        ],
        explanation=[why, f"Closest names: {quoted(near)}." if near else ""],
        fixes=[advice],
        is_certain=bool(plain or optimizer),
        nodes=[plain] if plain else [variables[each] for each in near],
    )
