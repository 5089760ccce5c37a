"""The first sequence-to-sequence library, which works on lists with one tensor for each step."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, name_scope
from engine.builders.basic.values import stop_gradient
from engine.builders.flow.cond import cond
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.nn import activations as nn
from engine.builders.nn.embedding import embedding_lookup
from engine.builders.nn.losses import sparse_softmax_cross_entropy_with_logits
from engine.builders.variables.scopes import get_variable, get_variable_scope, variable_scope
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.library.rnn.base import batch_size_of, linear, unbuilt_copy
from engine.library.rnn.unrolling import static_rnn
from engine.library.rnn.wrappers import EmbeddingWrapper, OutputProjectionWrapper

Decoded = tuple[list[Tensor], Any]  # The output of each step, and the last state.
LoopFunction = Callable[[Tensor, int], Tensor]


def _unroll(
    step: Callable[[Any, Any], tuple[Tensor, Any]],
    decoder_inputs: Sequence[Any],
    state: Any,
    loop_function: LoopFunction | None,
) -> Decoded:
    outputs: list[Tensor] = []
    for time, inputs in enumerate(decoder_inputs):
        if time:
            get_variable_scope().reuse_variables()
            if loop_function is not None:
                with variable_scope("loop_function"):
                    inputs = loop_function(outputs[-1], time)
        output, state = step(inputs, state)
        outputs.append(output)
    return outputs, state


def rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    loop_function: LoopFunction | None = None,
    scope: Any = None,
) -> Decoded:
    """Run a cell. With `loop_function`, each input after the first is made from the last output."""
    with variable_scope(scope or "rnn_decoder"):
        return _unroll(cell, decoder_inputs, initial_state, loop_function)


def basic_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = static_rnn(unbuilt_copy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def tied_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    loop_function: LoopFunction | None = None,
    dtype: Any = dtypes.float32,
    scope: Any = None,
) -> Decoded:
    with variable_scope("combined_tied_rnn_seq2seq") as outer:
        scope = scope or "tied_rnn_seq2seq"
        _, state = static_rnn(cell, encoder_inputs, dtype=dtype, scope=scope)
        outer.reuse_variables()
        return rnn_decoder(decoder_inputs, state, cell, loop_function, scope)


def _extract_argmax_and_embed(
    embedding: Any, output_projection: Any = None, update_embedding: bool = True
) -> LoopFunction:
    """The loop function of greedy decoding. Scripts call it by this name."""

    def embed_best(previous: Tensor, time: int) -> Tensor:
        if output_projection is not None:
            previous = nn.xw_plus_b(previous, *output_projection)
        embedded: Tensor = embedding_lookup(embedding, reductions.argmax(previous, 1))
        return embedded if update_embedding else stop_gradient(embedded)

    return embed_best


def _embedded(
    ids: Sequence[Any], shape: list[int], feed_previous: bool, projection: Any, update: bool
) -> tuple[list[Any], LoopFunction | None]:
    table = get_variable("embedding", shape)
    loop_function = _extract_argmax_and_embed(table, projection, update) if feed_previous else None
    return [embedding_lookup(table, step) for step in ids], loop_function


def embedding_rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "embedding_rnn_decoder"):
        feeding = (feed_previous, output_projection, update_embedding_for_previous)
        inputs, loop_function = _embedded(decoder_inputs, [num_symbols, embedding_size], *feeding)
        return rnn_decoder(inputs, initial_state, cell, loop_function)


def _either_way(decode: Callable[[bool, bool], Decoded], feed_previous: Operand) -> Decoded:
    """Decode with or without feeding outputs back, or both ways if a tensor is to choose."""
    if isinstance(feed_previous, bool):
        return decode(feed_previous, True)

    def branch(feeds: bool) -> Decoded:
        with variable_scope(get_variable_scope(), reuse=None if feeds else True):
            return decode(feeds, False)

    outputs, state = cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)
    return outputs, state


def _encode(cell: Any, ids: Sequence[Any], symbols: int, size: int) -> Decoded:
    encoder = EmbeddingWrapper(unbuilt_copy(cell), symbols, size)
    return static_rnn(encoder, ids, dtype=get_variable_scope().dtype)


def embedding_rnn_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Operand = False,
    dtype: Any = None,
    scope: Any = None,
) -> Decoded:
    with variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(cell, encoder_inputs, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)

        def decode(feeds: bool, update: bool) -> Decoded:
            table = (num_decoder_symbols, embedding_size)
            return embedding_rnn_decoder(
                decoder_inputs, state, cell, *table, output_projection, feeds, update
            )

        return _either_way(decode, feed_previous)


def attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: LoopFunction | None = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    """A decoder that, at each step, reads a weighted sum of `attention_states`."""
    if not decoder_inputs:
        raise ValueError("Must provide at least 1 input to attention decoder.")
    if num_heads < 1:
        raise ValueError("With less than 1 heads, use a non-attention decoder.")
    depth = attention_states.shape[2].value
    if depth is None:
        raise ValueError(f"Shape[2] of attention_states must be known: {attention_states.shape}")

    with variable_scope(scope or "attention_decoder", dtype=dtype) as opened:
        heads = []
        for head in range(num_heads):
            kernel = get_variable(f"AttnW_{head}", [1, 1, depth, depth])
            rows = products.matmul(
                arrays.reshape(attention_states, [-1, depth]),
                arrays.reshape(kernel, [depth, depth]),
            )
            keys = arrays.reshape(rows, arrays.shape(attention_states))
            heads.append((keys, get_variable(f"AttnV_{head}", [depth])))

        def attend(state: Any) -> list[Tensor]:
            readings = []
            for head, (keys, vector) in enumerate(heads):
                with variable_scope(f"Attention_{head}"):
                    query = arrays.expand_dims(linear(state, depth, True), 1)
                weights = nn.softmax(reductions.reduce_sum(vector * math.tanh(keys + query), 2))
                weighted = arrays.expand_dims(weights, 2) * attention_states
                readings.append(reductions.reduce_sum(weighted, 1))
            return readings

        def step(inputs: Tensor, state: Any) -> tuple[Tensor, Any]:
            width = inputs.shape.with_rank(2)[1].value
            if width is None:
                raise ValueError(f"Could not infer input size from input: {inputs.name}")
            output, state = cell(linear([inputs, *readings], width, True), state)
            with variable_scope(get_variable_scope(), reuse=initial_state_attention or None):
                readings[:] = attend(state)
            with variable_scope("AttnOutputProjection"):
                return linear([output, *readings], output_size or cell.output_size, True), state

        if initial_state_attention:
            readings = attend(initial_state)
        else:
            batch_size = batch_size_of(nest.flatten(decoder_inputs)[0])
            readings = [arrays.zeros([batch_size, depth], opened.dtype)] * num_heads
        return _unroll(step, decoder_inputs, initial_state, loop_function)


def embedding_attention_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    attention_states: Tensor,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    with variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        feeding = (feed_previous, output_projection, update_embedding_for_previous)
        inputs, loop_function = _embedded(decoder_inputs, [num_symbols, embedding_size], *feeding)
        return attention_decoder(
            inputs,
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            loop_function,
            initial_state_attention=initial_state_attention,
        )


def embedding_attention_seq2seq(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Operand = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> Decoded:
    with variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        encoded, state = _encode(cell, encoder_inputs, num_encoder_symbols, embedding_size)
        memory = arrays.stack(encoded, 1)
        if output_projection is None:
            cell = OutputProjectionWrapper(cell, num_decoder_symbols)

        def decode(feeds: bool, update: bool) -> Decoded:
            return embedding_attention_decoder(
                decoder_inputs,
                state,
                memory,
                cell,
                num_decoder_symbols,
                embedding_size,
                num_heads,
                output_projection=output_projection,
                feed_previous=feeds,
                update_embedding_for_previous=update,
                initial_state_attention=initial_state_attention,
            )

        return _either_way(decode, feed_previous)


def _own_loss(function: Callable[..., Tensor], labels: Any, logits: Any) -> Tensor:
    """Call a user's loss. In older scripts the logits have any name, and come first or last."""
    names = list(inspect.signature(function).parameters)[:2]
    if len(names) == 2 and "labels" in names and "logits" not in names:
        return function(labels, logits) if names[0] == "labels" else function(logits, labels)
    return function(labels=labels, logits=logits)


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Any:
    """The weighted cross-entropy of each sequence in the batch."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            "Lengths of logits, weights, and targets must be the same "
            f"{len(logits)}, {len(weights)}, {len(targets)}."
        )
    with name_scope(name, "sequence_loss_by_example", [*logits, *targets, *weights]):
        losses = []
        for logit, target, weight in zip(logits, targets, weights):
            if softmax_loss_function is None:
                labels = arrays.reshape(target, [-1])
                loss = sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logit)
            else:
                loss = _own_loss(softmax_loss_function, target, logit)
            losses.append(loss * weight)
        total = math.add_n(losses)
        return total / (math.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., Tensor] | None = None,
    name: str | None = None,
) -> Any:
    with name_scope(name, "sequence_loss", [*logits, *targets, *weights]):
        total = reductions.reduce_sum(
            sequence_loss_by_example(
                logits, targets, weights, average_across_timesteps, softmax_loss_function
            )
        )
        if not average_across_batch:
            return total
        return total / math.cast(arrays.shape(targets[0])[0], total.dtype)


def model_with_buckets(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Any, Any], Decoded],
    softmax_loss_function: Callable[..., Tensor] | None = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Any]]:
    """One model for each pair of lengths, all with the same variables: outputs, then losses."""
    longest_in, longest_out = buckets[-1]
    for label, given, needed in (
        ("encoder_inputs", encoder_inputs, longest_in),
        ("targets", targets, longest_out),
        ("weights", weights, longest_out),
    ):
        if len(given) < needed:
            raise ValueError(
                f"Length of {label} ({len(given)}) must be at least that of last bucket ({needed})."
            )
    loss_of = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with name_scope(name, "model_with_buckets", [*encoder_inputs, *decoder_inputs]):
        for length_in, length_out in buckets:
            with variable_scope(get_variable_scope(), reuse=bool(outputs) or None):
                outputs.append(seq2seq(encoder_inputs[:length_in], decoder_inputs[:length_out])[0])
                wanted = (targets[:length_out], weights[:length_out])
                losses.append(
                    loss_of(outputs[-1], *wanted, softmax_loss_function=softmax_loss_function)
                )
    return outputs, losses
