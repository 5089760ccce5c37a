"""Small changes to one op that would make all shapes fit: another axis, padding or operand."""

from __future__ import annotations

import ast
import difflib
import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from engine.core.operation import Operation, Tensor, TensorLike
from engine.core.shapes import ShapeError
from engine.ops.support.stand_ins import Known
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import input_ops, reach
from tfrepl.analysis.roles import variable_behind
from tfrepl.diagnose import origins
from tfrepl.diagnose.provenance import arguments
from tfrepl.diagnose.provenance.leads import MENDS, STATES, Aspect, Findings, Lead, Suspect, Want
from tfrepl.diagnose.provenance.shape_oracle import results, selectors
from tfrepl.diagnose.provenance.twin import Change, is_made_to_fit
from tfrepl.diagnose.provenance.values import UNKNOWN
from tfrepl.source import edits
from tfrepl.source.frames import made_at
from tfrepl.source.uses import Use, swapping

if TYPE_CHECKING:
    from tfrepl.diagnose.provenance.inquiry import Inquiry

_SHORT_CALL = 8  # Nodes. In a longer call, an op may be a detail that no argument reaches.
_LONG_BEFORE = 12  # Nodes.
_MAX_WINDOW = 12
_ODD_SIZE = 1009


class Setting(NamedTuple):
    """Another value for something that an argument sets."""

    name: str
    old: Any
    new: Any
    change: Change
    weight: float = MENDS


def of_op(inquiry: Inquiry, lead: Lead, op: Operation) -> Findings:
    call = inquiry.calls.that_made(op)
    if call is None or op.forward is not None:
        return
    is_short = len(inquiry.calls.made_by(call)) <= _SHORT_CALL
    alike = [each for each in inquiry.calls.made_in_any_call(call) if each.type == op.type]
    others = {each: _settings(each, inquiry.twin.operands(each)) for each in alike[:8]}
    named: set[str] = set()
    for how, setting in _settings(op, inquiry.twin.operands(op)).items():
        # One line of a helper or a loop makes several ops, and changes them all at once.
        together = {each: found[how].change for each, found in others.items() if how in found}
        if setting.name not in named and (
            _fits(inquiry, op, setting.change)
            or (len(together) > 1 and inquiry.twin.what_if(together).fits)
        ):
            named.add(setting.name)
            usual = lead.times(_by_convention(op, setting))
            yield from _from_setting(inquiry, usual, call, setting, is_short)
    if not any(is_made_to_fit(tensor, op) for tensor in op.inputs):
        yield from _from_operands(inquiry, lead, call, op, is_short)
    yield from _from_unread(inquiry, lead, op)
    yield from _from_namesakes(inquiry, lead, op, call) if is_short else ()


def _by_convention(op: Operation, setting: Setting) -> float:
    """A model's convolutions, or its pools, mostly share one padding and one stride."""
    if setting.name not in ("padding", "strides"):
        return 1.0
    alike = (each for each in op.graph.operations if each.type == op.type and each.forward is None)
    others = [each.attrs[setting.name] for each in alike if made_at(each) != made_at(op)]
    agreeing = sum(each == op.attrs[setting.name] for each in others)
    return (
        1.0 if not others else 0.45 if 2 * agreeing > len(others) else 1.6 if not agreeing else 1.0
    )


def _settings(op: Operation, operands: Sequence[Known]) -> dict[Hashable, Setting]:
    """Each under a key that says what is done, which is the same for ops of one line."""
    rank = max((len(each.shape or ()) for each in operands), default=0)
    found: dict[Hashable, Setting] = {}
    for position in selectors(op):
        if (value := operands[position].value) is not None:
            for new in _other_axes(op, value, rank):
                change = Change({position: Known(np.shape(new), np.asarray(new, value.dtype))})
                name = "order of axes" if op.type == "Transpose" else "axis"
                weight = _weight_of_axis(op, new, rank)
                found[name, str(new)] = Setting(name, value.tolist(), new, change, weight)
    for name, old in op.attrs.items():
        others: dict[Hashable, tuple[Any, float]] = {}
        if name == "padding":
            others = {"other": ("VALID" if old == "SAME" else "SAME", 0.75 * MENDS)}
        elif name in ("strides", "ksize") and len(old) == 4:
            others = dict(_other_windows(list(old), name))
        elif name == "axis" and isinstance(old, int):
            others = {axis: (axis, 0.5 * MENDS) for axis in range(rank + 1) if axis != old}
        elif name in ("keep_dims", "transpose_a", "transpose_b", "adj_x", "adj_y"):
            # Weights are made in the shape that they are needed in, and other tensors are not.
            is_data = name != "keep_dims" and not any(variable_behind(e.op) for e in op.inputs)
            weight = 0.9 if is_data else 0.65 if name == "keep_dims" else 0.2
            others = {"other": (not old, (1.0 if old else weight) * MENDS)}
        for how, (new, weight) in others.items():
            shown = list(old) if isinstance(old, tuple) else old
            found[name, how] = Setting(name, shown, new, Change(attrs={name: new}), weight)
    return found


def _weight_of_axis(op: Operation, new: Any, rank: int) -> float:
    """The last axis is what is usually meant, and the batch's hardly ever."""
    axis = np.ravel(new)[0]
    if op.type in ("Transpose", "Split", "ExpandDims"):
        return MENDS
    return MENDS * (0.3 if axis == 0 else 1.0 if axis >= rank - 1 else 0.3)


def _other_axes(op: Operation, value: Any, rank: int) -> Iterator[Any]:
    old = value.tolist()
    if op.type == "Transpose":
        orders = itertools.permutations(range(rank)) if rank <= 4 else ()
        yield from (list(each) for each in orders if list(each) not in (old, sorted(old)))
        return
    rank += op.type == "ExpandDims"
    for axis in (*range(1, rank), 0):
        if value.size != 1 or (rank and axis != int(value.item()) % rank):
            yield [axis] if value.ndim else axis


def _other_windows(old: list[int], name: str) -> Iterator[tuple[Hashable, tuple[Any, float]]]:
    # A window that is one wide, as over text, stays so.
    axes = [axis for axis in (1, 2) if old[axis] > 1 or old[1] == old[2]]
    for step in (1, -1, -2, -3) if name == "strides" else (1, -1, *range(2, _MAX_WINDOW)):
        new = [size + step * (axis in axes) for axis, size in enumerate(old)]
        if min(new) > 0:
            # An upright window is often one short, and a square one is seldom meant to be large.
            is_usual = (step == 1 and len(axes) == 1) or (step < 0 and old[1] > 2 >= new[1])
            yield step, (new, MENDS * (0.7 if is_usual else 0.35))


def _from_setting(
    inquiry: Inquiry, lead: Lead, call: Use, setting: Setting, is_short: bool
) -> Findings:
    name, old, new = setting[:3]
    label = f"with {name} {new!r} in place of {old!r}, the shapes fit"
    spellings = [(old, new)]
    if name in ("strides", "ksize"):  # A layer takes one number or two.
        spellings += [(old[1:3], new[1:3]), *[(old[1], new[1])] * (new[1] == new[2])]
    elif name == "axis" and isinstance(old, list) and len(old) == 1:
        spellings.append((old[0], new[0]))
    for before, after in spellings:
        given = arguments.holding(inquiry, call, before)
        given = [each for each in given if each.value is not UNKNOWN and not each.keys]
        if not given:
            continue
        keywords = {each.value: each.arg or "" for each in getattr(call.node, "keywords", ())}
        use = min(given, key=lambda each: name[:4] not in keywords.get(each.use.node, "")).use
        after = after.lower() if isinstance(after, str) and given[0].value.islower() else after
        is_literal = use.is_written_out
        splices = edits.replacing(use.node, use.spelling_of(after)) if is_literal else ()
        advice = f"Change the {name} of `{call.callee}` to `{after!r}`."
        factor = setting.weight * (1.0 if is_literal else 0.6)
        yield lead.suspect(use, factor, label, advice=advice, splices=splices)
        pairs = enumerate(zip(before, after)) if isinstance(before, list) else ()
        changed: list[Any] = [((at,), *pair) for at, pair in pairs if pair[0] != pair[1]]
        for keys, found, wanted in changed or [((), before, after)]:
            want = Want(Aspect.VALUE, keys=keys, found=found, wanted=wanted)
            yield lead.to(use, want, (0.4 if is_literal else 0.9) * setting.weight)
        return
    keyword = {"keep_dims": "keepdims", "order of axes": "perm"}.get(name, name)
    if is_short and keyword in arguments.parameters_of(inquiry, call):
        advice = f"Give `{call.callee}` the argument `{keyword}={new!r}`."
        splices = edits.with_keyword(call.node, keyword, repr(new))
        yield lead.suspect(call, 0.7 * setting.weight, label, advice=advice, splices=splices)


def _from_operands(
    inquiry: Inquiry, lead: Lead, call: Use, op: Operation, is_short: bool
) -> Findings:
    twin, maker = inquiry.twin, origins.maker(op)
    given = [each for each in call.arguments() if arguments.is_symbolic(inquiry, each)]
    is_pair = len({each.dtype.base_dtype for each in op.inputs[:2]}) == 1 < len(op.inputs)
    if is_pair and len(given) > 1 and 1 not in selectors(op):
        swap = Change({0: op.inputs[1], 1: op.inputs[0]})
        if _fits(inquiry, op, swap):
            first, second = given[:2]
            splices = swapping(first, second)
            label = "with the operands in the other order, the shapes fit"
            advice = f"Swap the operands of `{maker}`."
            yield lead.suspect(call, MENDS, label, advice=advice, splices=splices)
    for position, operand in enumerate(op.inputs[:2] if op is inquiry.failed else ()):
        shape = twin.known(operand).shape or ()
        turned = Change({position: Known(shape[::-1])})
        is_matrix = len(shape) == 2 and all(len(e.shape or ()) == 2 for e in twin.operands(op)[:2])
        if is_matrix and not variable_behind(operand.op) and _fits(inquiry, op, turned):
            label = f"with {inquiry.context.ref(operand)} transposed, the shapes fit"
            yield lead.suspect(call, 0.4 * MENDS, label, advice="Transpose that operand.")
    if is_short and given and op.type in op_kinds.CHANGES_SHAPE and op is not inquiry.failed:
        without = Change(outputs={0: twin.known(op.inputs[0])})
        if twin.what_if({op: without}).fits:
            label = f"without this `{maker}`, the shapes fit"
            splices = edits.replacing(call.node, given[0].text)
            advice = f"Leave out `{maker}`."
            yield lead.suspect(call, 0.45 * MENDS, label, advice=advice, splices=splices)


def _fits(inquiry: Inquiry, op: Operation, change: Change) -> bool:
    """Whether all shapes fit after a change, and not merely because a size is unknown."""
    given = [change.operands.get(at, tensor) for at, tensor in enumerate(op.inputs)]
    known = [inquiry.twin.known(each) if isinstance(each, Tensor) else each for each in given]
    filled = [Known(s and tuple(size or _ODD_SIZE for size in s), value) for s, value in known]
    try:
        results(op, filled, {**op.attrs, **change.attrs})
    except ShapeError:
        return False
    return inquiry.twin.what_if({op: change}).fits


def _from_unread(inquiry: Inquiry, lead: Lead, op: Operation) -> Findings:
    """A value that is made and never used may have been meant for this op."""
    call = inquiry.calls.that_made(op)
    if call is None:
        return
    own = {op, *inquiry.calls.made_by(call)}
    operands = [each for each in op.inputs[:4] if each.op not in own]
    for operand, (tensor, name) in itertools.product(operands, inquiry.unread_before(op)):
        changes = {
            reader: Change({at: tensor for at, each in enumerate(reader.inputs) if each is operand})
            for reader in own
            if operand in reader.inputs
        }
        is_other = inquiry.twin.known(tensor).shape != inquiry.twin.known(operand).shape
        if is_other and _may_replace(tensor, operand) and inquiry.twin.what_if(changes).fits:
            held = (each for each in call.arguments() if arguments.holds(inquiry, each, operand))
            use = _as_passed(inquiry, next(held, call))
            label = f"`{name}` is never used, and in this place it makes the shapes fit"
            splices = edits.replacing(use.node, name) if use is not call else ()
            # Nothing is gained if the operand would be left unused in its turn.
            weight = MENDS * (0.4 if own.issuperset(operand.consumers()) else 1.3)
            yield lead.suspect(use, weight, label, advice=f"Use `{name}` here.", splices=splices)


def _from_namesakes(inquiry: Inquiry, lead: Lead, op: Operation, call: Use) -> Findings:
    """An operand may be the wrong one of several with like names, such as `w1` for `w2`."""
    for argument in (each for each in call.arguments() if isinstance(each.node, ast.Name)):
        positions = [at for at, e in enumerate(op.inputs) if arguments.holds(inquiry, argument, e)]
        use = _as_passed(inquiry, argument)
        if not positions or not isinstance(use.node, ast.Name):
            continue
        others = {e: v for e, v in inquiry.values.neighbours(use) if isinstance(v, TensorLike)}
        for name in difflib.get_close_matches(use.text, others, 3, 0.6):
            tensor = others[name].as_graph_element()
            is_earlier = op.index < 0 or tensor.op.index < op.index
            change = Change(dict.fromkeys(positions, tensor))
            if (
                is_earlier
                and _may_replace(tensor, op.inputs[positions[0]], op.graph.version)
                and _fits(inquiry, op, change)
                and not _comes_from(tensor, {*op.inputs} - {op.inputs[positions[0]]})
            ):
                label = f"with `{name}` here, the shapes fit"
                splices = edits.replacing(use.node, name)
                # Nothing is gained if the operand would be left unused.
                is_needed = set(op.inputs[positions[0]].consumers()) <= {op}
                weight = STATES * (0.3 if is_needed else 1.0)
                yield lead.suspect(use, weight, label, advice=f"Use `{name}`.", splices=splices)


def _comes_from(tensor: Tensor, others: set[Tensor]) -> bool:
    """What is made from the other operand fits it as a matter of course."""
    ops = reach([tensor.op], input_ops)
    return any(others.intersection(op.outputs) for op in itertools.islice(ops, _LONG_BEFORE))


def of_unfed(inquiry: Inquiry, path: Sequence[Operation]) -> Iterator[Suspect]:
    """A tensor of a missing placeholder's shape that nothing uses may have been meant instead."""
    call = inquiry.calls.that_made(path[1]) if len(path) > 1 else None
    needed = path[0].outputs[0] if path else None
    for tensor, name in inquiry.unread_before(path[1]) if call and needed is not None else ():
        assert call is not None and needed is not None
        if _may_replace(tensor, needed) and tensor.sizes == needed.sizes and tensor.op.inputs:
            held = (each for each in call.arguments() if arguments.holds(inquiry, each, needed))
            use = _as_passed(inquiry, next(held, call))
            yield Suspect(use, MENDS, f"`{name}` has the same shape, and is never used")


def _as_passed(inquiry: Inquiry, use: Use) -> Use:
    """What the caller wrote, for a helper's parameter."""
    for _ in use.calls:
        sources = inquiry.definitions_of(use)
        if len(sources) != 1 or not isinstance(sources[0].target.node, ast.arg):
            break
        use = sources[0].value or use
    return use


def _may_replace(tensor: Tensor, operand: Tensor, span: int = _LONG_BEFORE) -> bool:
    is_alike = tensor.dtype.base_dtype is operand.dtype.base_dtype and tensor is not operand
    # Something made long before is likelier a leftover.
    is_alike &= tensor.op.index > operand.op.index - span
    return is_alike and bool(tensor.sizes)  # A scalar, such as a metric, would fit anywhere.
