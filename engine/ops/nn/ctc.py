"""Connectionist temporal classification. Logits are (time, batch, class); the blank is last."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.faults import IndexOutOfRange
from engine.core.operation import Operation
from engine.core.shapes import Shape, Size
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.nn.activations import log_softmax
from engine.ops.support import shape_rules, windows

_TYPES = {"T": (dtypes.float32, dtypes.float64)}
Labels = tuple[int, ...]


def _batch_size(op: Operation) -> Size:
    (lengths,) = shape_rules.with_rank(op.inputs[-1], 1)
    clash = ((0, 1), (len(op.inputs) - 1, 0))
    return shapes.merge_size(shape_rules.with_rank(op.inputs[0], 3)[1], lengths, clash)


def _sequences(
    logits: Array, lengths: Array, refusal: type[errors.OpError] = errors.FailedPreconditionError
) -> list[Array]:
    """Each example's logits, cut to its length."""
    windows.check_rank("inputs", logits, 3)
    if not logits.shape[1]:
        raise errors.invalid("batch_size must not be 0")
    if lengths.shape != logits.shape[1:2]:
        raise shapes.ShapeError("len(sequence_length) != batch_size")
    for example, length in enumerate(lengths.tolist()):
        if not 0 <= length <= len(logits):
            message = f"sequence_length({example}) = {length} is not in [0, {len(logits)}]"
            raise refusal(message=message)
    return [logits[:length, example] for example, length in enumerate(lengths)]


def _collapsed(labels: Sequence[int]) -> list[int]:
    return [label for label, _ in itertools.groupby(labels)]


def _arrivals(emissions: Array, states: Array, blank: int, merge: bool) -> Array:
    """The log probability of arriving in each state at each time, before it emits.

    The states are the labels with a blank on both sides of each.
    """
    may_stay = np.where(merge | (states == blank), 0, -np.inf)
    repeats = merge & (states[2:] == states[:-2])
    may_skip = np.where((states[2:] == blank) | repeats, -np.inf, 0)
    arrivals = np.full(emissions.shape, -np.inf)
    arrivals[0, :2] = 0
    for time in range(1, len(emissions)):
        before, now = arrivals[time - 1] + emissions[time - 1], arrivals[time]
        now[:] = before + may_stay
        np.logaddexp(now[1:], before[:-1], now[1:])
        np.logaddexp(now[2:], before[:-2] + may_skip, now[2:])
    return arrivals


def _loss(logits: Array, labels: Sequence[int], merge: bool) -> tuple[float, Array]:
    log_probabilities, blank = log_softmax(logits.astype(np.float64)), logits.shape[1] - 1
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    emissions = log_probabilities[:, states]
    backward = np.flip(_arrivals(np.flip(emissions), states[::-1], blank, merge))
    through = _arrivals(emissions, states, blank, merge) + emissions + backward
    total = np.logaddexp.reduce(through[0])
    gradient = np.exp(log_probabilities)
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


def _label_rows(indices: Array, values: Array, batch: int, blank: int) -> list[list[int]]:
    if indices.shape != (len(values), 2) or (indices[:, 1] < 0).any():
        raise errors.invalid("The labels must be a valid SparseTensor of rank 2")
    shape_rules.check_indices(indices[:, 0], batch, 1, 0, "labels_indices")
    if unlabelled := set(range(batch)).difference(indices[:, 0].tolist()):
        raise errors.invalid(f"Labels length is zero in batch {min(unlabelled)}")
    rows: list[list[int]] = [[] for _ in range(batch)]
    for position, (example, label) in enumerate(zip(indices[:, 0], values.tolist(), strict=True)):
        # Trailing labels from the blank upwards are padding.
        is_followed = position + 1 < len(values) and indices[position + 1, 0] == example
        if label < 0 or (label >= blank and is_followed and values[position + 1] < blank):
            error = errors.invalid(
                f"All labels must be in [0, num_classes - 1), but batch {example} has {label} "
                f"with num_classes: {blank + 1}"
            )
            raise IndexOutOfRange(2, (position,), label, blank, 0).attach(error)
        if label < blank:
            rows[example].append(label)
    return rows


@op(
    "CTCLoss",
    "inputs:T labels_indices:int64 labels_values:int32 sequence_length:int32",
    "loss:T gradient:T",
    attrs={
        "preprocess_collapse_repeated": False,
        "ctc_merge_repeated": True,
        "ignore_longer_outputs_than_inputs": False,
        "T": dtypes.float32,
    },
    types=_TYPES,
    shape=lambda op: [(_batch_size(op),), shape_rules.with_rank(op.inputs[0], 3)],
)
def ctc_loss(
    logits: Array, indices: Array, values: Array, lengths: Array, *, op: Operation
) -> tuple[Array, Array]:
    sequences, attrs = _sequences(logits, lengths, errors.InvalidArgumentError), op.attrs
    rows = _label_rows(indices, values, len(sequences), logits.shape[2] - 1)
    losses, gradient = np.zeros(len(rows), logits.dtype), np.zeros_like(logits)
    for example, (sequence, labels) in enumerate(zip(sequences, rows)):
        labels = _collapsed(labels) if attrs["preprocess_collapse_repeated"] else labels
        if len(sequence) >= max(len(labels), 1):
            own = _loss(sequence, labels, attrs["ctc_merge_repeated"])
            losses[example], gradient[: len(sequence), example] = own
        elif labels and not attrs["ignore_longer_outputs_than_inputs"]:
            raise errors.invalid(
                f"Not enough time for target transition sequence (required: {len(labels)}, "
                f"available: {len(sequence)}) in batch {example}. "
                "The flag ignore_longer_outputs_than_inputs skips such examples."
            )
    return losses, gradient


# Decoding


def _sparse(rows: Sequence[Sequence[int]]) -> tuple[Array, Array, Array]:
    indices = [(example, at) for example, row in enumerate(rows) for at in range(len(row))]
    return (
        np.array(indices, np.int64).reshape(-1, 2),
        np.array([label for row in rows for label in row], np.int64),
        np.array([len(rows), max(map(len, rows), default=0)], np.int64),
    )


def _decoded_shape(op: Operation) -> list[Shape]:
    paths = op.attrs.get("top_paths", 1)
    parts: list[Shape] = [(None, 2), (None,), (2,)]
    return [*(part for part in parts for _ in range(paths)), (_batch_size(op), paths)]


@op(
    "CTCGreedyDecoder",
    "inputs:T sequence_length:int32",
    "decoded_indices:int64 decoded_values:int64 decoded_shape:int64 log_probability:T",
    attrs={"merge_repeated": False, "blank_index": -1, "T": dtypes.float32},
    types=_TYPES,
    shape=_decoded_shape,
)
def ctc_greedy_decoder(
    logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int
) -> tuple[Array, ...]:
    sequences = _sequences(logits, lengths)
    blank = shape_rules.axis_in(blank_index, logits.shape[2])
    paths = [sequence.argmax(1).tolist() for sequence in sequences]
    rows = [[x for x in (_collapsed(p) if merge_repeated else p) if x != blank] for p in paths]
    costs = np.array([-sequence.max(1).sum() for sequence in sequences], logits.dtype)
    return (*_sparse(rows), costs[:, None])


def _beam_search(log_probabilities: Array, width: int) -> list[tuple[Labels, float]]:
    """The likeliest labellings, best first.

    Each prefix has the probability of its paths that end in a blank, and of those that do not.
    """
    prefixes: list[Labels] = [()]
    ends_blank, ends_label = np.zeros(1), np.full(1, -np.inf)
    for step in log_probabilities:
        count, labels = len(prefixes), len(step) - 1
        last = np.array([prefix[-1] if prefix else -1 for prefix in prefixes])
        total = np.logaddexp(ends_blank, ends_label)
        # The same label again starts a new one only after a blank.
        is_repeat = np.arange(labels) == last[:, None]
        longer = np.where(is_repeat, ends_blank[:, None], total[:, None]) + step[:-1]
        same = ends_label + step[last]
        places = {prefix: place for place, prefix in enumerate(prefixes)}
        for place, prefix in enumerate(prefixes):
            if prefix and prefix[:-1] in places:
                route = (places[prefix[:-1]], prefix[-1])
                same[place], longer[route] = np.logaddexp(same[place], longer[route]), -np.inf
        ends_blank = np.append(total + step[-1], np.full(longer.size, -np.inf))
        ends_label = np.append(same, longer)
        scores = np.logaddexp(ends_blank, ends_label)
        best = np.argsort(-scores, kind="stable")[:width]
        best = best[scores[best] > -np.inf]
        prefixes = [
            prefixes[at]
            if at < count
            else (*prefixes[(at - count) // labels], (at - count) % labels)
            for at in best.tolist()
        ]
        ends_blank, ends_label = ends_blank[best], ends_label[best]
    return list(zip(prefixes, np.logaddexp(ends_blank, ends_label)))


@op(
    "CTCBeamSearchDecoder",
    "inputs:T sequence_length:int32",
    """decoded_indices:top_paths*int64 decoded_values:top_paths*int64
    decoded_shape:top_paths*int64 log_probability:T""",
    attrs={"beam_width": int, "top_paths": int, "merge_repeated": True, "T": dtypes.float32},
    types=_TYPES,
    shape=_decoded_shape,
)
def ctc_beam_search_decoder(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Any]:
    if top_paths > beam_width:
        raise errors.invalid("requested more paths than the beam width.")
    beams = [_beam_search(log_softmax(own), beam_width) for own in _sequences(logits, lengths)]
    if any(len(beam) < top_paths for beam in beams):
        raise errors.invalid("Less leaves in the beam search than requested.")
    decoded = [
        _sparse([_collapsed(beam[rank][0]) if merge_repeated else beam[rank][0] for beam in beams])
        for rank in range(top_paths)
    ]
    scores = np.array([[score for _, score in beam[:top_paths]] for beam in beams], logits.dtype)
    return [*itertools.chain(*zip(*decoded)), scores.reshape(-1, top_paths)]
