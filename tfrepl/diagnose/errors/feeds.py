"""A fed value that does not fit its tensor."""

from __future__ import annotations

import ast
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.faults import FeedShapeMismatch, TensorAsFeedValue, UnconvertibleFeed
from engine.core.operation import Tensor, TensorLike
from engine.core.values import Array
from engine.ops.support.stand_ins import Known
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.analysis.nodes import input_ops, reach
from tfrepl.diagnose import origins
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.provenance.in_graph import judged_with
from tfrepl.diagnose.provenance.inquiry import Inquiry, feeds_given_to
from tfrepl.diagnose.provenance.leads import STATES, Aspect, Findings, Lead, Suspect, Want
from tfrepl.diagnose.provenance.trail import trail
from tfrepl.diagnose.provenance.verdict import diagnosis_of
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.trials import snapshot
from tfrepl.diagnose.variable_history import VariableHistory
from tfrepl.diagnose.wording import dtype_name, index_text, listing, value_text

_LARGEST_TRIAL = 50_000_000


@rule(FeedShapeMismatch)
def feed_shape_mismatch(fault: FeedShapeMismatch, context: Context) -> Diagnosis:
    tensor, value = fault.tensor, fault.value
    wanted = shapes.as_text(tensor.sizes)
    why, fixes = _shape_pattern(tensor, value, context)
    inquiry = Inquiry(context)
    return diagnosis_of(
        inquiry.follow(_both_sides(inquiry, tensor, value.shape)),
        "feed-shape-mismatch",
        f"{context.ref(tensor)} takes shape {wanted}, but was fed {value.shape}",
        symptom=context.here(f"fed {value.shape}"),
        explanation=[why],
        fixes=fixes,
        nodes=[tensor.op],
    )


def _both_sides(inquiry: Inquiry, tensor: Tensor, given: tuple[int, ...]) -> Findings:
    """Leads to the data and to the declaration, for each size in which they differ."""
    declared = tuple(tensor.sizes or ())
    pairs: list[tuple[int | None, int | None, int]] = [(None, len(declared), len(given))]
    if len(given) == len(declared):
        sizes = zip(range(len(given)), declared, given)
        pairs = [each for each in sizes if each[1] not in (None, each[2])]
    for axis, size, real in pairs:
        want = Want(Aspect.SIZE, axis, len(declared), (), size, real)
        lead = Lead(tensor, want, 0.6 if axis is None else 1.0, side=1)
        yield judged_with(inquiry, lead, tensor, Known((None, *given[1:]) if given else ()))
        data = Lead(tensor, Want(Aspect.SIZE, axis, len(given), (), real, size))
        yield from inquiry.feeds_of(data, tensor)
    yield from _swapped(inquiry, tensor, given)


def _swapped(inquiry: Inquiry, tensor: Tensor, given: tuple[int, ...]) -> Findings:
    """Two arrays that each fit only the other's placeholder."""
    for other, value in inquiry.fed.items():
        if not isinstance(value, np.ndarray) or other is tensor or inquiry.here is None:
            continue
        fits = shapes.compatible(value.shape, tensor.sizes) and shapes.compatible(
            given, other.sizes
        )
        if fits and not shapes.compatible(value.shape, other.sizes):
            names = f"{inquiry.context.ref(tensor)} and {inquiry.context.ref(other)}"
            feeds = trail(inquiry, feeds_given_to(inquiry.here) or inquiry.here)[-1]
            label = f"{names} would each take the other's data"
            yield Suspect(feeds, STATES, label, advice=f"Swap what {names} are fed.")


def _shape_pattern(tensor: Tensor, value: Array, context: Context) -> tuple[str, list[Fix]]:
    wanted, given = tuple(tensor.sizes or ()), value.shape

    def change(advice: str, changed: Array) -> Fix:
        return Fix(advice, remedy=Remedy({tensor: changed}))

    def declare(sizes: tuple[int | None, ...]) -> Fix:
        return Fix(f"Declare {context.ref(tensor)} with shape `{list(sizes)}`.")

    if not value.size:
        return "The data is empty.", [Fix("Check the slice or the file that it comes from.")]
    if classes := _classes_of_ids(value, wanted):
        ids = value.reshape(given[: len(wanted) - 1])
        rows = (ids[..., None] == np.arange(classes)).astype(value.dtype)
        why = f"The values look like class ids, and it takes one-hot rows of {classes} entries."
        return why, [
            change(f"Encode the ids as one-hot rows: `np.eye({classes})[ids]`.", rows),
            Fix("Keep the ids, and use `sparse_softmax_cross_entropy_with_logits`."),
        ]
    if len(given) == len(wanted) + 1 and _is_one_hot(value, wanted):
        why = "The values are one-hot rows, and it takes one class id for each example."
        return why, [change("Feed the ids: `np.argmax(rows, -1)`.", value.argmax(-1))]
    if len(given) == len(wanted) and shapes.compatible(given[1:], wanted[1:]):
        size = wanted[0] or 0
        why = f"Its first axis is fixed at {size}, and this batch has {given[0]} rows."
        short = " The last batch is short when the batch size does not divide the data."
        fixes = [declare((None, *wanted[1:])), Fix(f"Feed only batches of exactly {size} rows.")]
        return why + short * (given[0] < size and _was_fed_before(tensor)), fixes
    if len(given) == len(wanted) == 2 and shapes.compatible(given[::-1], wanted):
        return "The two axes are swapped.", [change("Transpose the data: `data.T`.", value.T)]
    if target := _reshaped(value, wanted):
        advice = f"Reshape the data: `np.reshape(data, {target})`."
        return _regrouping(given, wanted), [change(advice, value.reshape(target))]
    if len(given) != len(wanted):
        why = f"The data has {len(given)} axes, where {len(wanted)} are declared."
        return why, [declare((None, *given[1:]) if given else ())]
    axis = next(at for at, size in enumerate(wanted) if size not in (None, given[at]))
    why = f"Axis {axis} has size {given[axis]} in the data, and is declared as {wanted[axis]}."
    times, rest = divmod(given[axis], wanted[axis] or 1)
    if times > 1 and not rest:
        why += (
            f" That is a whole multiple, {times} times as many, as with {times} channels for one."
        )
    return why, [Fix(f"Prepare the data with size {wanted[axis]} on that axis.")]


def _was_fed_before(tensor: Tensor) -> bool:
    return tensor in VariableHistory.of(tensor.graph).fed


def _classes_of_ids(value: Array, wanted: tuple[int | None, ...]) -> int:
    """The number of classes, if `value` holds ids where one-hot rows are wanted."""
    classes = wanted[-1] if len(wanted) > 1 else None
    leading = (
        value.shape[:-1] if value.ndim == len(wanted) and value.shape[-1] == 1 else value.shape
    )
    if not classes or classes < 2 or value.dtype.kind not in "iuf" or leading == (classes,):
        return 0
    if not shapes.compatible(leading, wanted[:-1]) or value.size * classes > _LARGEST_TRIAL:
        return 0
    are_ids = (value == np.floor(value)).all() and value.min() >= 0 and value.max() < classes
    return classes if are_ids else 0


def _is_one_hot(value: Array, wanted: tuple[int | None, ...]) -> bool:
    fits = value.shape[-1] > 1 and shapes.compatible(value.shape[:-1], wanted)
    return fits and value.dtype.kind in "iuf" and bool((value.sum(-1) == value.max(-1)).all())


def _reshaped(value: Array, wanted: tuple[int | None, ...]) -> tuple[int, ...] | None:
    """The arguments for a reshape that fits, and that does not mix examples up."""
    fixed = math.prod(size for size in wanted if size is not None)
    if wanted.count(None) > 1:
        options = ((1, *value.shape), (*value.shape, 1))
        return next((each for each in options if shapes.compatible(each, wanted)), None)
    if not fixed or value.size % fixed or (None not in wanted and value.size != fixed):
        return None
    keeps_examples = value.size // fixed in (1, *value.shape[:1])
    is_multiple = value.ndim < len(wanted)
    return tuple(size or -1 for size in wanted) if keeps_examples or is_multiple else None


def _regrouping(given: tuple[int, ...], wanted: tuple[int | None, ...]) -> str:
    if shapes.compatible((1, *given), wanted):
        return "The batch axis is missing: even a single example goes in as a batch of one."
    if shapes.compatible((*given, 1), wanted):
        return "The last axis, of size 1, is missing."
    each = math.prod(size for size in wanted if size is not None)
    count = math.prod(given) // each
    if count in (1, *given[:1]):
        return "The number of values is right, but they are grouped into other axes."
    return (
        f"The data holds a whole multiple: {count} times the {each} values of one example. "
        "Reshape it only if it really is that many examples."
    )


@rule(UnconvertibleFeed)
def unconvertible_feed(fault: UnconvertibleFeed, context: Context) -> Diagnosis:
    tensor, dtype = fault.tensor, dtype_name(fault.tensor)
    fix: Fix | str
    if ragged := _ragged(fault.value):
        (first, size), (other, other_size), lengths = ragged
        problem = "its rows have different lengths"
        why = (
            f"Row {index_text(first)} has length {size}, and row {index_text(other)} has length "
            f"{other_size}. The lengths are {listing(map(str, lengths), 10)}. An array cannot be "
            "ragged, even where the shape says None."
        )
        fix = Fix(f"Pad every row to length {max(lengths)}.", remedy=_padded(tensor, fault.value))
    elif bad := _first_bad(fault.value, tensor):
        place = f"element {index_text(bad[0])}" if bad[0] else "it"
        problem = f"{place} is {value_text(bad[1])}"
        why = f"Every element must convert to {dtype}."
        fix = "Parse or clean the data first: drop headers, fill gaps, and map words to numbers."
        if not bad[0]:
            fix = "Feed a NumPy array, a list or a number: call, index or convert this first."
    else:
        problem, why = f"it is {value_text(fault.value)}", ""
        fix = f"Convert it first, with `np.asarray(data, np.{dtype})`, and see what that rejects."
    inquiry = Inquiry(context)
    want = Want(Aspect.SIZE, 1, None) if ragged else Want(Aspect.CONTENT)
    return diagnosis_of(
        inquiry.follow(inquiry.feeds_of(Lead(tensor, want), tensor)),
        "unconvertible-feed",
        f"what was fed to {context.ref(tensor)} cannot become an array of {dtype}: {problem}",
        symptom=context.here("fed here"),
        explanation=[why],
        fixes=[fix],
        nodes=[tensor.op],
    )


def _is_row(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _levels(value: Any) -> Iterator[list[tuple[tuple[int, ...], Any]]]:
    """The items at each depth, with their positions. Arrays of numbers are opened by one row."""
    level: list[tuple[tuple[int, ...], Any]] = [((), value)]
    for _ in range(32):
        yield level
        level = [
            ((*position, index), item)
            for position, row in level
            if _is_row(row)
            for index, item in enumerate(row[:1] if _is_numeric(row) else row)
        ]


def _is_numeric(row: Any) -> bool:
    return isinstance(row, np.ndarray) and row.dtype.kind in "biuf"


_Row = tuple[tuple[int, ...], int]


def _ragged(value: Any) -> tuple[_Row, _Row, list[int]] | None:
    for level in _levels(value):
        rows = [(position, len(item)) for position, item in level if _is_row(item)]
        if other := next((row for row in rows if row[1] != rows[0][1]), None):
            return rows[0], other, sorted({length for _, length in rows})
    return None


def _first_bad(value: Any, tensor: Tensor) -> tuple[tuple[int, ...], Any] | None:
    for level in _levels(value):
        has_rows = any(_is_row(item) for _, item in level)
        for position, item in level:
            if not _is_row(item) and (has_rows or not _converts(item, tensor)):
                return position, item.item() if isinstance(item, np.str_) else item
    return None


def _converts(item: Any, tensor: Tensor) -> bool:
    if tensor.dtype.is_object:
        return isinstance(item, str | bytes)
    try:
        np.asarray(item, tensor.dtype.base_dtype.numpy)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _padded(tensor: Tensor, value: Any) -> Remedy | None:
    try:
        rows = [np.asarray(row, tensor.dtype.base_dtype.numpy) for row in value]
        shape = np.max([row.shape for row in rows], axis=0)
        padded = [np.pad(row, [(0, gap) for gap in shape - row.shape]) for row in rows]
    except (TypeError, ValueError):
        return None
    return Remedy({tensor: np.stack(padded)})


@rule(TensorAsFeedValue)
def tensor_as_feed_value(fault: TensorAsFeedValue, context: Context) -> Diagnosis:
    key, op = context.ref(fault.tensor), node_of(fault.held)
    assert op is not None
    held = context.ref(fault.held)
    written = []
    # Nobody meant to run a placeholder, or what needs this very feed: the name is wrong.
    if op.type in op_kinds.PLACEHOLDERS or fault.tensor.op in reach([op], input_ops):
        inquiry = Inquiry(context)
        lead = Lead(fault.tensor, Want(Aspect.CONTENT))
        found = inquiry.follow(inquiry.feeds_of(lead, fault.tensor)).suspects
        written = [each for each in found if isinstance(each.use.parent, ast.Dict)]
    return Diagnosis(
        "tensor-as-feed-value",
        f"{key} was fed {held}, which is a node of the graph and not data",
        locations=[
            *(each.use.location(f"fed to {key}") for each in written[:1]),
            context.made(op, f"a symbolic tensor from `{origins.maker(op)}`"),
            context.here(f"fed to {key}"),
        ],
        explanation=[
            f"Every `tf` function returns a node ({op.type}, here), which has a value only "
            "during a run. A feed must be a value: a NumPy array, a list or a number."
        ],
        fixes=[
            Fix(f"Run {held} first, and feed the result.", remedy=_evaluated(context)),
            f"Compute the data with NumPy, or build the model on {held} in place of {key}.",
        ],
        nodes=[op, fault.tensor.op],
    )


def _evaluated(context: Context) -> Remedy | None:
    symbolic = {key: value for key, value in context.fed.items() if isinstance(value, TensorLike)}
    if context.run is None or not symbolic:
        return None
    try:
        with snapshot(context.run.session):
            return Remedy(context.run.session.run_unobserved(symbolic))
    except (errors.OpError, ValueError):
        return None
