"""A name on the way may itself be the mistake, if a neighbour has what is wanted."""

from __future__ import annotations

import ast
import difflib
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.core.dtypes import DType
from tfrepl.diagnose.provenance.arguments import tensors_given
from tfrepl.diagnose.provenance.leads import (
    PASSES,
    SHAPES,
    STATES,
    Aspect,
    Findings,
    Lead,
    Suspect,
    Want,
)
from tfrepl.diagnose.provenance.values import is_number
from tfrepl.source import edits
from tfrepl.source.definitions import results_of
from tfrepl.source.uses import Use, swapping

if TYPE_CHECKING:
    from tfrepl.diagnose.provenance.inquiry import Inquiry

_OPTIONS = ("strides", "stride", "padding", "pool_size", "ksize", "axis", "time_major", "keepdims")


def is_plain(want: Want, value: Any) -> bool:
    """Whether a name stands for a size or a dtype, and not for data."""
    is_dtype = want.aspect is Aspect.DTYPE and isinstance(value, DType | type)
    return is_dtype or (want.aspect is Aspect.VALUE and not want.keys)


def wrong_name(inquiry: Inquiry, lead: Lead, use: Use) -> Findings:
    """The name itself may be the mistake, if another one has what is wanted."""
    want = lead.want
    if use.text == "_" and isinstance(use.node.ctx, ast.Load):
        yield lead.suspect(use, 1.5 * STATES, "`_` is the name for a value that is not needed")
    if want.aspect is Aspect.VALUE and isinstance(use.parent, ast.List) and is_one_short(want):
        yield lead.suspect(use, STATES, f"`{use.text}` is {want.found}, one too few")
    is_passed = lead.varies or inquiry.is_hand_over(use) or _keeps_its_name(use)
    if want.keys or is_passed or isinstance(use.node.ctx, ast.Store):
        yield lead.suspect(use, PASSES)
        return
    is_size = is_plain(want, inquiry.values.of(use))
    others = inquiry.values.neighbours(use) if want.wanted is not None else ()
    fitting = [name for name, value in others if has(value, want)]
    likeness = {name: difflib.SequenceMatcher(None, name, use.text).ratio() for name in fitting}
    # Any counter may happen to have the wanted value.
    fitting = [
        e for e in fitting if not is_size or likeness[e] > 0.5 or inquiry.is_size_name(use, e)
    ]
    fitting.sort(key=lambda name: -likeness[name])
    is_rank = want.aspect is Aspect.SIZE and want.axis is None  # Too many arrays share one.
    if not is_rank and (swapped := next(_swaps(inquiry, use, fitting), None)):
        first, second = swapped
        splices = swapping(first, second)
        label = f"`{first.text}` and `{second.text}` would fit the other way round"
        is_batch = want.aspect is Aspect.SIZE and want.axis == 0
        yield lead.suspect(
            first,
            SHAPES if is_batch else 0.75 * STATES,
            label,
            advice="Swap them.",
            splices=splices,
        )
    if fitting:
        name = fitting[0]
        label = f"`{use.text}` is {want.found}, and `{name}` is {want.wanted}"
        yield lead.suspect(
            use,
            0.9 * STATES if is_size else 2 * PASSES if is_rank else 0.7 * SHAPES,
            label if is_size else f"`{name}` would fit",
            advice=f"Use `{name}` in place of `{use.text}`.",
            splices=edits.replacing(use.node, name),
        )
    else:
        # Where a constant that others rely on is read, something may have been left out.
        weight = 0.7 * STATES if is_size and not lead.is_shared else PASSES
        if (
            is_size
            and isinstance(use.parent, ast.Assign)
            and isinstance(use.parent.targets[0], ast.Name)
        ):
            weight = 0.8 * STATES  # One size is seldom just another's second name.
        yield lead.suspect(use, weight)


def is_one_short(want: Want) -> bool:
    """As a count of classes or words often is."""
    return isinstance(want.found, int) and want.found > 3 and want.wanted == want.found + 1


def crossed_results(inquiry: Inquiry, lead: Lead, target: Use, call: Use) -> Findings:
    """`b, a = f()`, where `f` returns `a, b`."""
    if not isinstance(call.node, ast.Call) or not isinstance(target.parent, ast.Tuple):
        return
    taken = [target.at(each) for each in target.parent.elts]
    at = target.parent.elts.index(target.node)
    for result in (each for f in inquiry.functions_called(call) for each in results_of(f)):
        items = getattr(result.value and result.value.node, "elts", ())
        names = list(map(ast.unparse, items))
        if len(names) == len(taken) and target.text in names and names[at] != target.text:
            other = taken[names.index(target.text)]
            label = f"`{call.callee}` returns `{names[at]}` in this place"
            splices = swapping(target, other)
            yield lead.suspect(target, 2 * STATES, label, advice="Swap them.", splices=splices)


def _keeps_its_name(use: Use) -> bool:
    """As in `self.depth = config.depth`, or `f(depth=depth)`."""
    targets = [use.at(each).text for each in getattr(use.parent, "targets", ())]
    names = [*targets, getattr(use.parent, "arg", None) or ""]
    return use.text.rpartition(".")[2] in (each.rpartition(".")[2] for each in names)


def _swaps(inquiry: Inquiry, use: Use, fitting: list[str]) -> Iterator[tuple[Use, Use]]:
    """A name that fits, and that stands beside this one, here or where both are unpacked."""
    for each in (use, *(found.target for found in inquiry.definitions_of(use)[:1])):
        beside = getattr(each.parent, "elts", None) or getattr(each.parent, "args", ())
        for other in map(each.at, beside if isinstance(beside, list) else ()):
            if not isinstance(other.node, ast.arg) and other.text in fitting:
                yield each, other


def has(value: Any, want: Want) -> bool:
    if want.aspect is Aspect.VALUE:
        return is_number(value) and value == want.wanted
    if want.aspect is not Aspect.SIZE or not isinstance(value, np.ndarray):
        return False
    if want.axis is None:
        return bool(value.ndim == want.wanted)
    return value.ndim == want.rank and value.shape[want.axis] == want.wanted


def crossed_arguments(inquiry: Inquiry) -> Iterator[Suspect]:
    """A call that gives two parameters each the other's name: `f(b, a)` for `f(a, b)`."""
    uses = (each.use for each in inquiry.suspects if each.weight > PASSES)
    calls = {caller: call for use in uses for call, caller in zip(use.calls, use.callers())}
    for caller, call in calls.items():
        if call.is_direct and isinstance(caller.node, ast.Call) and call.function is not None:
            names = [each.arg for each in call.function.args.args if each.arg != "self"]
            given = zip(names, map(caller.at, caller.node.args))
            for (a, first), (b, second) in itertools.combinations(given, 2):
                if [each.text.rpartition(".")[2] for each in (first, second)] == [b, a]:
                    label = f"`{b}` is passed as `{a}`, and `{a}` as `{b}`"
                    splices = swapping(first, second)
                    yield Suspect(first, 1.1 * STATES, label, advice="Swap them.", splices=splices)


def unlike_its_siblings(inquiry: Inquiry) -> Iterator[Suspect]:
    """An option of a call on the way, where the other calls of that function agree on another."""
    leads = (
        each for each in inquiry.suspects if each.lead and each.lead.want.aspect is Aspect.SIZE
    )
    calls = {each.use.node: each for each in leads if each.use.callee}
    for suspect in calls.values():
        call = suspect.use
        others = [each for each in call.module.calls if each is not call.node]
        others = [each for each in others if call.at(each).callee == call.callee]
        for keyword in (each for each in call.node.keywords if each.arg in _OPTIONS):
            given = [call.at(each).argument(99, keyword.arg) for each in others]
            texts, own = {each.text for each in given if each}, call.at(keyword.value)
            # Names differ from layer to layer by design, and so may an axis.
            is_habit = len(texts) == 1 and sum(map(bool, given)) > (keyword.arg == "axis") * 2
            if (
                is_habit
                and own.is_written_out
                and own.text not in texts
                and suspect.lead is not None
            ):
                (usual,) = texts
                label = f"elsewhere `{call.callee}` is given `{usual}`"
                splices = edits.replacing(own.node, usual)
                weight = STATES * suspect.lead.weight**0.3
                yield Suspect(own, weight, label, suspect.lead, f"Write `{usual}`.", splices)


def batch_for_time(inquiry: Inquiry) -> Iterator[Suspect]:
    """`time_major` on a call whose input has the two sizes of the conflict as its first two."""
    roots = (each.lead.root.want for each in inquiry.suspects if each.lead)
    conflicts = {frozenset((e.found, e.wanted)) for e in roots if e.aspect is Aspect.SIZE}
    for call in {each.use.node: each.use for each in inquiry.suspects}.values():
        option = call.argument(99, "time_major")
        if option is None or not isinstance(option.node, ast.Constant):
            continue
        shapes = (inquiry.twin.known(each).shape or () for each in tensors_given(inquiry, call))
        if any(len(each) > 2 and frozenset(each[:2]) in conflicts for each in shapes):
            new, label = str(not option.node.value), "says which axis is time, and which the batch"
            splices = edits.replacing(option.node, new)
            yield Suspect(option, STATES, label, advice=f"Write `{new}`.", splices=splices)
