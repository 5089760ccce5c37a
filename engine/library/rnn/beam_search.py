"""Decoding that keeps the several likeliest sequences at each step."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.math.ordering import top_k
from engine.builders.nn import activations as nn
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library.rnn.base import batch_size_of, check_cell
from engine.library.rnn.decoders import Decoder
from engine.library.rnn.helpers import embedder


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


def _regrouped(x: Tensor, axes: int, leading: list[Any]) -> Tensor:
    """`x` with its first `axes` axes reshaped to `leading`."""
    if x.sizes is None:
        raise ValueError(f"Beam search needs the rank of {x.name} to be known.")
    rest = [batch_size_of(x, axis) for axis in range(axes, len(x.sizes))]
    return arrays.reshape(x, [*leading, *rest])


def tile_batch(t: Any, multiplier: int, name: str | None = None) -> Any:
    """Each row of each tensor, `multiplier` times in a row."""

    def tiled(value: Operand) -> Tensor:
        x = convert_to_tensor(value, name="t")
        if not x.sizes:
            raise ValueError("t must have statically known rank of at least 1")
        copies = arrays.tile(arrays.expand_dims(x, 1), [1, multiplier, *[1] * (len(x.sizes) - 1)])
        return _regrouped(copies, 2, [batch_size_of(x) * multiplier])

    with name_scope(name, "tile_batch", nest.flatten(t)):
        return nest.map_structure(tiled, t)


def gather_tree(
    step_ids: Operand,
    parent_ids: Operand,
    max_sequence_lengths: Operand,
    end_token: Operand,
    name: str | None = None,
) -> Tensor:
    """The whole sequence of each beam, from each step's symbols and the beams they extended."""
    return apply("GatherTree", step_ids, parent_ids, max_sequence_lengths, end_token, name=name)


def _for_each_batched(function: Any, state: Any) -> Any:
    """Change the parts of a state that have a row for each beam."""
    return nest.map_structure(
        lambda x: x if isinstance(x, TensorArray) or x.shape.ndims == 0 else function(x), state
    )


class BeamSearchDecoder(Decoder):
    """`initial_state`, and any attention memory, must have been through `tile_batch`."""

    tracks_own_finished = True

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Operand,
        end_token: Operand,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: float = 0.0,
        coverage_penalty_weight: float = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        check_cell("cell", cell)
        if coverage_penalty_weight:
            raise NotImplementedError("A coverage penalty in beam search is not supported.")
        if reorder_tensor_arrays and any(
            isinstance(leaf, TensorArray) for leaf in nest.flatten(initial_state)
        ):
            raise NotImplementedError(
                "Reordering the TensorArrays of a beam search's state, such as an alignment "
                "history, is not supported: pass reorder_tensor_arrays=False."
            )
        self._cell = cell
        self._embed = embedder(embedding)
        self._output_layer = output_layer
        self._width = beam_width
        self._length_penalty = length_penalty_weight
        self._start_tokens = convert_to_tensor(start_tokens, dtypes.int32, "start_tokens")
        self._end_token = convert_to_tensor(end_token, dtypes.int32, "end_token")
        if self._start_tokens.rank != 1 or self._end_token.rank != 0:
            raise ValueError("start_tokens must be a vector, and end_token a scalar")
        self.batch_size = batch_size_of(self._start_tokens)
        self._initial_state = _for_each_batched(self._split, initial_state)
        self._dtype = nest.flatten(initial_state)[0].dtype.base_dtype
        self.output_size = BeamSearchDecoderOutput(*[TensorShape([beam_width])] * 3)
        self.output_dtype = BeamSearchDecoderOutput(self._dtype, dtypes.int32, dtypes.int32)

    def _split(self, x: Tensor) -> Tensor:
        return _regrouped(x, 1, [self.batch_size, self._width])

    def _merge(self, x: Tensor) -> Tensor:
        return _regrouped(x, 2, [self.batch_size * self._width])

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any, Any]:
        def for_each_example(row: Any, dtype: Any) -> Tensor:
            return arrays.tile(convert_to_tensor([row], dtype), [self.batch_size, 1])

        # At first only one beam is alive, or they would all find the same sequence.
        others = self._width - 1
        finished = for_each_example([False] + [True] * others, dtypes.bool_)
        log_probs = for_each_example([0.0] + [-np.inf] * others, self._dtype)
        lengths = for_each_example([0] * self._width, dtypes.int64)
        tokens = arrays.tile(arrays.expand_dims(self._start_tokens, 1), [1, self._width])
        state = BeamSearchDecoderState(self._initial_state, log_probs, finished, lengths, ())
        return finished, self._embed(tokens), state

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "BeamSearchDecoderStep"):
            logits, cell_state = self._cell(
                nest.map_structure(self._merge, inputs),
                _for_each_batched(self._merge, state.cell_state),
            )
            logits = self._split(logits)
            if self._output_layer is not None:
                logits = self._output_layer(logits)
            cell_state = _for_each_batched(self._split, cell_state)
            output, state = self._extend(logits, state._replace(cell_state=cell_state))
            return output, state, self._embed(output.predicted_ids), state.finished

    def _extend(self, logits: Tensor, state: BeamSearchDecoderState) -> tuple[Any, Any]:
        """Keep the best of all the ways to add a symbol to a beam."""
        symbols, dtype = batch_size_of(logits, 2), logits.dtype
        is_end = math.equal(reductions.range(symbols), self._end_token)
        is_over = arrays.expand_dims(state.finished, 2)
        # A finished beam can only repeat the end token, at no cost.
        only_end = math.cast(math.logical_not(is_end), dtype) * dtype.min
        added = arrays.where_v2(is_over, only_end, nn.log_softmax(logits))
        totals = arrays.expand_dims(state.log_probs, 2) + added
        scores = totals
        if self._length_penalty:
            grows = math.cast(math.logical_not(math.logical_or(is_over, is_end)), dtype)
            lengths = arrays.expand_dims(math.cast(state.lengths, dtype), 2) + grows
            scores /= ((5 + lengths) / 6) ** self._length_penalty

        flat = [self.batch_size, self._width * symbols]
        best, choices = top_k(arrays.reshape(scores, flat), self._width)
        ids, parents = choices % symbols, choices // symbols

        def of_parents(x: Tensor) -> Any:
            return indexing.batch_gather(x, parents)

        was_over = of_parents(state.finished)
        return BeamSearchDecoderOutput(best, ids, parents), BeamSearchDecoderState(
            _for_each_batched(of_parents, state.cell_state),
            indexing.batch_gather(arrays.reshape(totals, flat), choices),
            math.logical_or(was_over, math.equal(ids, self._end_token)),
            of_parents(state.lengths) + math.cast(math.logical_not(was_over), dtypes.int64),
            (),
        )

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        longest = math.cast(reductions.reduce_max(final_state.lengths, 1), dtypes.int32)
        ids = gather_tree(outputs.predicted_ids, outputs.parent_ids, longest, self._end_token)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state
