"""Decoding in a loop, until every sequence of the batch has finished; and the loss for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, constant, convert_to_tensor, name_scope
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.flow.while_loop import while_loop
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.nn.losses import sparse_softmax_cross_entropy_with_logits
from engine.builders.variables.scopes import variable_scope
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library.layers.base import Layer
from engine.library.rnn.base import check_cell, sizes_of, zeros_of
from engine.library.rnn.helpers import Helper
from engine.library.rnn.unrolling import keep_finished, swap_batch_and_time
from engine.ops.support.constants import constant_int


class Decoder:
    """A subclass gives `batch_size`, `output_size` and `output_dtype` too."""

    tracks_own_finished = False  # Whether a sequence that had finished may be unfinished later.

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any, Any]:
        """Which sequences are finished, the first inputs, and the first state."""
        raise NotImplementedError

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        """The outputs, the next state, the next inputs, and which sequences are finished."""
        raise NotImplementedError

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Tensor) -> tuple[Any, Any]:
        return outputs, final_state


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    def __init__(
        self, cell: Any, helper: Helper, initial_state: Any, output_layer: Any = None
    ) -> None:
        check_cell("cell", cell)
        if not isinstance(helper, Helper):
            raise TypeError(f"helper must be a Helper, received: {type(helper)}")
        if output_layer is not None and not isinstance(output_layer, Layer):
            raise TypeError(f"output_layer must be a Layer, received: {type(output_layer)}")
        self._cell = cell
        self._helper = helper
        self._initial_state = initial_state
        self._output_layer = output_layer

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    def _rnn_output_size(self) -> Any:
        if self._output_layer is None:
            return self._cell.output_size
        shapes = nest.map_structure(
            lambda size: TensorShape([None, *sizes_of(size)]), self._cell.output_size
        )
        return nest.map_structure(lambda s: s[1:], self._output_layer.compute_output_shape(shapes))

    @property
    def output_size(self) -> BasicDecoderOutput:
        return BasicDecoderOutput(self._rnn_output_size(), self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = nest.flatten(self._initial_state)[0].dtype
        each = nest.map_structure(lambda _: dtype, self._rnn_output_size())
        return BasicDecoderOutput(each, self._helper.sample_ids_dtype)

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any, Any]:
        return *self._helper.initialize(), self._initial_state

    def step(self, time: Tensor, inputs: Any, state: Any, name: str | None = None) -> Any:
        with name_scope(name, "BasicDecoderStep"):
            outputs, state = self._cell(inputs, state)
            if self._output_layer is not None:
                outputs = self._output_layer(outputs)
            ids = self._helper.sample(time=time, outputs=outputs, state=state)
            finished, inputs, state = self._helper.next_inputs(
                time=time, outputs=outputs, state=state, sample_ids=ids
            )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Operand = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Tensor]:
    """The decoder's outputs at every step, its last state, and the length of each sequence."""
    if not isinstance(decoder, Decoder):
        raise TypeError(f"Expected decoder to be type Decoder, but saw: {type(decoder)}")
    with variable_scope(scope, "decoder"):
        outputs, state, lengths = _decode(
            decoder, impute_finished, maximum_iterations, parallel_iterations
        )
        outputs, state = decoder.finalize(outputs, state, lengths)
        if not output_time_major:
            outputs = nest.map_structure(swap_batch_and_time, outputs)
    return outputs, state, lengths


def _decode(decoder: Any, impute: bool, limit: Operand, parallel: int) -> tuple[Any, Any, Tensor]:
    finished, inputs, state = decoder.initialize()
    finished = convert_to_tensor(finished)
    batch_size = convert_to_tensor(decoder.batch_size)
    forms = list(zip(nest.flatten(decoder.output_size), nest.flatten(decoder.output_dtype)))
    sinks = [
        TensorArray(dtype, 0, True, element_shape=[constant_int(batch_size), *sizes_of(size)])
        for size, dtype in forms
    ]

    def body(
        time: Tensor, sinks: list[TensorArray], state: Any, inputs: Any, was_over: Any, lengths: Any
    ) -> tuple[Any, ...]:
        outputs, following, inputs, is_over = decoder.step(time, inputs, state)
        values = nest.flatten(outputs)
        if not decoder.tracks_own_finished:
            is_over = math.logical_or(is_over, was_over)
        lengths = arrays.where(was_over, lengths, arrays.fill(arrays.shape(lengths), time + 1))
        if impute:
            zeros = [zeros_of(size, batch_size, dtype) for size, dtype in forms]
            values = keep_finished(was_over, zeros, values)
            following = keep_finished(was_over, state, following)
        written = [sink.write(time, value) for sink, value in zip(sinks, values, strict=True)]
        return time + 1, written, following, inputs, is_over, lengths

    start = (constant(0), sinks, state, inputs, finished, arrays.zeros_like(finished, dtypes.int32))
    _, sinks, state, _, _, lengths = while_loop(
        lambda *variables: math.logical_not(reductions.reduce_all(variables[4])),
        body,
        start,
        parallel_iterations=parallel,
        maximum_iterations=limit,
    )
    outputs = nest.pack_sequence_as(decoder.output_size, [sink.stack() for sink in sinks])
    return outputs, state, lengths


def sequence_loss(
    logits: Operand,
    targets: Operand,
    weights: Operand,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Any:
    """The weighted cross-entropy of [batch, time, classes] logits, reduced as asked."""
    logits, targets, weights = map(convert_to_tensor, (logits, targets, weights))
    for label, tensor, rank in (
        ("Logits", logits, 3),
        ("Targets", targets, 2),
        ("Weights", weights, 2),
    ):
        if tensor.rank != rank:
            raise ValueError(
                f"{label} must be a tensor of rank {rank}, but has shape {tensor.shape}"
            )
    averaged = [
        axis for axis, on in enumerate((average_across_batch, average_across_timesteps)) if on
    ]
    summed = [axis for axis, on in enumerate((sum_over_batch, sum_over_timesteps)) if on]
    if averaged and summed:
        raise ValueError(
            "An average_across and a sum_over option cannot both be True: the order of the "
            "reductions would be ambiguous."
        )
    with name_scope(name, "sequence_loss", [logits, targets, weights]):
        rows = arrays.reshape(logits, [-1, arrays.shape(logits)[2]])
        loss_of = softmax_loss_function or sparse_softmax_cross_entropy_with_logits
        losses = loss_of(labels=arrays.reshape(targets, [-1]), logits=rows)
        losses = arrays.reshape(losses * arrays.reshape(weights, [-1]), arrays.shape(logits)[:2])
        if not averaged and not summed:
            return losses
        # A sum is divided too, by the number of steps that count.
        shares = weights if averaged else math.cast(math.not_equal(weights, 0), losses.dtype)
        axes = averaged or summed
        total = reductions.reduce_sum(losses, axes)
        return math.div_no_nan(total, reductions.reduce_sum(shares, axes))
