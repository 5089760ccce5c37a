"""`contrib.crf`: a linear-chain conditional random field over the scores of each step's tags.

Scores are [batch, steps, tags]. `transition_params[i, j]` scores tag j directly after tag i.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.arrays.rearrange import reverse
from engine.builders.base import Operand, convert_to_tensor
from engine.builders.flow.functional import scan
from engine.builders.math import elementwise as math
from engine.builders.math.reductions import argmax, reduce_logsumexp, reduce_max, reduce_sum
from engine.builders.variables.scopes import get_variable
from engine.core import dtypes
from engine.core.operation import Tensor
from engine.core.values import Array


def _masked_sum(scores: Tensor, lengths: Operand) -> Tensor:
    mask = arrays.sequence_mask(lengths, arrays.shape(scores)[1], scores.dtype)
    return reduce_sum(scores * mask, 1)


def crf_unary_score(tag_indices: Operand, sequence_lengths: Operand, inputs: Operand) -> Tensor:
    tags = arrays.expand_dims(math.cast(tag_indices, dtypes.int32), 2)
    chosen = indexing.gather(inputs, tags, axis=2, batch_dims=2)
    return _masked_sum(arrays.squeeze(chosen, [2]), sequence_lengths)


def crf_binary_score(
    tag_indices: Operand, sequence_lengths: Operand, transition_params: Operand
) -> Tensor:
    tags = convert_to_tensor(tag_indices)
    pairs = arrays.stack([tags[:, :-1], tags[:, 1:]], 2)
    lengths = convert_to_tensor(sequence_lengths) - 1
    return _masked_sum(indexing.gather_nd(transition_params, pairs), lengths)


def crf_sequence_score(
    inputs: Operand, tag_indices: Operand, sequence_lengths: Operand, transition_params: Operand
) -> Any:
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def _steps(inputs: Tensor, lengths: Operand) -> tuple[Tensor, Tensor]:
    """Step by step: the scores, and for each sequence whether a transition leads to this step."""
    count = arrays.shape(inputs)[1]
    reached = arrays.sequence_mask(lengths, count) & ~arrays.sequence_mask([1], count)
    return arrays.transpose(inputs, [1, 0, 2]), arrays.transpose(reached)


def _path_scores(inputs: Tensor, lengths: Operand, transitions: Operand, combine: Any) -> Any:
    """For each step and tag, the combined scores of the paths that end there."""

    def advance(totals: Tensor, step: tuple[Tensor, Tensor]) -> Any:
        scores, reached = step
        further = scores + combine(arrays.expand_dims(totals, 2) + transitions, 1)
        return arrays.where(reached, further, totals)

    return scan(advance, _steps(inputs, lengths), inputs[:, 0])


def crf_log_norm(inputs: Operand, sequence_lengths: Operand, transition_params: Operand) -> Tensor:
    lengths = convert_to_tensor(sequence_lengths)
    totals = _path_scores(convert_to_tensor(inputs), lengths, transition_params, reduce_logsumexp)
    log_norm = reduce_logsumexp(totals[-1], 1)
    return arrays.where(lengths > 0, log_norm, arrays.zeros_like(log_norm))


def crf_log_likelihood(
    inputs: Operand,
    tag_indices: Operand,
    sequence_lengths: Operand,
    transition_params: Operand = None,
) -> tuple[Any, Any]:
    """Each sequence's log likelihood, and the transitions: a new variable if not given."""
    inputs = convert_to_tensor(inputs)
    if transition_params is None:
        transition_params = get_variable("transitions", [inputs.shape[2]] * 2)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: Operand, transition_params: Operand, sequence_length: Operand
) -> tuple[Tensor, Tensor]:
    """The best tags, with zeros after a sequence's end, and their score."""
    potentials = convert_to_tensor(potentials)
    totals = _path_scores(potentials, sequence_length, transition_params, reduce_max)
    arriving = arrays.transpose(transition_params)
    # Whether a transition leaves each step: one that does not keeps the last step's best tag.
    count = arrays.shape(potentials)[1]
    goes_on = arrays.sequence_mask(convert_to_tensor(sequence_length) - 1, count)

    def retreat(later: Tensor, step: tuple[Tensor, Tensor]) -> Tensor:
        best = argmax(step[0] + indexing.gather(arriving, later), 1, output_type=dtypes.int32)
        return arrays.where(step[1], best, later)

    backwards = reverse(totals, [0]), reverse(arrays.transpose(goes_on), [0])
    tags = scan(retreat, backwards, argmax(totals[-1], 1, output_type=dtypes.int32))
    mask = arrays.sequence_mask(sequence_length, count, dtypes.int32)
    return arrays.transpose(reverse(tags, [0])) * mask, reduce_max(totals[-1], 1)


def viterbi_decode(score: Array, transition_params: Array) -> tuple[list[Any], Any]:
    """As `crf_decode`, in NumPy and for one sequence."""
    totals, sources = score[0], []
    for row in score[1:]:
        paths = totals[:, None] + transition_params
        totals = row + paths.max(0)
        sources.append(paths.argmax(0).astype(np.int32))
    tags = [np.argmax(totals)]
    for source in reversed(sources):
        tags.append(source[tags[-1]])
    return tags[::-1], totals.max()
