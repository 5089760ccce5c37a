"""Attention over a memory, such as an encoder's outputs, and the cell that uses it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, convert_to_tensor, name_scope
from engine.builders.basic.assertions import assert_positive
from engine.builders.basic.default_graph import control_dependencies
from engine.builders.basic.values import identity
from engine.builders.flow.cond import Assert
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.nn import activations as nn
from engine.builders.variables import initializers
from engine.builders.variables.scopes import get_variable, variable_scope
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library.layers.dense import Dense
from engine.library.rnn.base import RNNCell, batch_size_of, check_cell, sizes_of, zeros_of


class AttentionMechanism:
    """Called with a query and its own last state, it gives alignments and its next state."""


class _ScoredAttention(AttentionMechanism):
    def __init__(
        self,
        num_units: int,
        memory: Operand,
        lengths: Operand,
        probability_fn: Callable[[Tensor], Tensor] | None,
        score_mask_value: Any,
        dtype: Any,
        custom_key_value_fn: Callable[[Tensor, Tensor], Any] | None,
        name: str,
    ) -> None:
        self.dtype = dtype or dtypes.float32
        self.memory_layer = Dense(num_units, name="memory_layer", use_bias=False, dtype=self.dtype)
        self._num_units = num_units
        self._probability_fn = probability_fn or nn.softmax
        self._mask_value = -np.inf if score_mask_value is None else score_mask_value
        with name_scope(name, "BaseAttentionMechanismInit", [memory]):
            if nest.is_sequence(memory) and isinstance(nest.flatten(memory)[0], Tensor):
                raise ValueError(
                    f"The memory must be one tensor, and is a sequence of {len(memory)}. Join the "
                    "outputs of a bidirectional RNN with `concat` first."
                )
            self.values = convert_to_tensor(memory, name="memory")
            if not self.values.shape[2:].is_fully_defined():
                raise ValueError(
                    f"Expected memory {self.values.name} to have fully defined inner dims, but "
                    f"saw shape: {self.values.shape}"
                )
            self._mask = None
            if lengths is not None:
                self._mask = arrays.sequence_mask(lengths, arrays.shape(self.values)[1])
                self._lengths = lengths
                self.values *= arrays.expand_dims(math.cast(self._mask, self.values.dtype), 2)
            self.keys = self.memory_layer(self.values)
            if custom_key_value_fn is not None:
                self.keys, self.values = custom_key_value_fn(self.keys, self.values)
            self.batch_size = batch_size_of(self.keys)
            self.alignments_size = self.state_size = batch_size_of(self.keys, 1)

    def initial_alignments(self, batch_size: Operand, dtype: Any) -> Any:
        return zeros_of(self.alignments_size, batch_size, dtype)

    def initial_state(self, batch_size: Operand, dtype: Any) -> Any:
        return zeros_of(self.state_size, batch_size, dtype)

    def _score(self, query: Tensor) -> Any:
        raise NotImplementedError

    def __call__(self, query: Tensor, state: Any) -> tuple[Tensor, Tensor]:
        score = self._score(query)
        if self._mask is not None:
            claim = "All values in memory_sequence_length must be greater than zero."
            with control_dependencies([assert_positive(self._lengths, message=claim)]):
                score = arrays.where(self._mask, score, self._mask_value * arrays.ones_like(score))
        alignments = self._probability_fn(score)
        return alignments, alignments


class LuongAttention(_ScoredAttention):
    """Scores each place of the memory by its dot product with the query."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand = None,
        scale: bool = False,
        probability_fn: Callable[[Tensor], Tensor] | None = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], Any] | None = None,
        name: str = "LuongAttention",
    ) -> None:
        options = (probability_fn, score_mask_value, dtype, custom_key_value_fn, name)
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._scale = scale

    def _score(self, query: Tensor) -> Any:
        if query.shape[-1].value != self.keys.shape[-1].value:
            raise ValueError(
                "Incompatible or unknown inner dimensions between query and keys.  Query "
                f"({query}) has units: {query.shape[-1]}.  Keys ({self.keys}) have units: "
                f"{self.keys.shape[-1]}.  Perhaps num_units should be the cell's size?"
            )
        with variable_scope(None, "luong_attention", [query]):
            score = products.matmul(arrays.expand_dims(query, 1), self.keys, transpose_b=True)
            score = arrays.squeeze(score, [1])
            if self._scale:
                score *= get_variable("attention_g", (), query.dtype, initializers.Ones())
            return score


class BahdanauAttention(_ScoredAttention):
    """Scores each place of the memory by a small network on it and the query."""

    def __init__(
        self,
        num_units: int,
        memory: Operand,
        memory_sequence_length: Operand = None,
        normalize: bool = False,
        probability_fn: Callable[[Tensor], Tensor] | None = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Callable[[Tensor, Tensor], Any] | None = None,
        name: str = "BahdanauAttention",
    ) -> None:
        options = (probability_fn, score_mask_value, dtype, custom_key_value_fn, name)
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self.query_layer = Dense(num_units, name="query_layer", use_bias=False, dtype=self.dtype)
        self._normalize = normalize

    def _score(self, query: Tensor) -> Any:
        units, dtype = self._num_units, query.dtype
        with variable_scope(None, "bahdanau_attention", [query]):
            hidden = self.keys + arrays.expand_dims(self.query_layer(query), 1)
            vector = get_variable("attention_v", [units], dtype)
            if self._normalize:
                gain = get_variable("attention_g", (), dtype, initializers.Constant(units**-0.5))
                hidden += get_variable("attention_b", [units], dtype, initializers.Zeros())
                vector = gain * vector * math.rsqrt(reductions.reduce_sum(math.square(vector)))
            return reductions.reduce_sum(vector * math.tanh(hidden), [2])


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **kwargs: Any) -> AttentionWrapperState:
        """A copy with some fields replaced. Their static shapes take on what the old ones knew."""
        changed = self._replace(**kwargs)
        for old, new in zip(nest.flatten(self), nest.flatten(changed)):
            if isinstance(old, Tensor) and isinstance(new, Tensor):
                new.set_shape(old.shape)
        return changed


def _read_memory(mechanism: Any, query: Tensor, state: Any, layer: Any) -> tuple[Any, Any, Any]:
    alignments, state = mechanism(query, state=state)
    context = arrays.squeeze(
        products.matmul(arrays.expand_dims(alignments, 1), mechanism.values), [1]
    )
    attention = context if layer is None else layer(arrays.concat([query, context], 1))
    return attention, alignments, state


def _one_each(given: Any, count: int, label: str) -> list[Any]:
    items = nest.as_list(given)
    if len(items) != count:
        raise ValueError(
            f"If provided, {label} must contain exactly one entry per attention_mechanism, saw: "
            f"{len(items)} vs {count}"
        )
    return items


class AttentionWrapper(RNNCell):
    """Feeds a cell what it last read from the memory, and reads again with the cell's output."""

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Callable[[Any, Any], Any] | None = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Callable[..., Any] | None = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        check_cell("cell", cell)
        self._cell = cell
        self._is_multi = isinstance(attention_mechanism, (list, tuple))
        self._mechanisms = list(attention_mechanism) if self._is_multi else [attention_mechanism]
        self._alignment_history = alignment_history
        self._cell_input_fn = cell_input_fn or (lambda *parts: arrays.concat(list(parts), -1))
        self._output_attention = output_attention
        self._initial_cell_state = initial_cell_state
        self._attention_fn = attention_fn or _read_memory
        count = len(self._mechanisms)
        self._layers: list[Any] = [None] * count
        if attention_layer_size is not None and attention_layer is not None:
            raise ValueError("Only one of attention_layer_size and attention_layer should be set")
        if attention_layer is not None:
            self._layers = _one_each(attention_layer, count, "attention_layer")
        elif attention_layer_size is not None:
            self._layers = [
                Dense(size, name="attention_layer", use_bias=False, dtype=self._mechanisms[0].dtype)
                for size in _one_each(attention_layer_size, count, "attention_layer_size")
            ]
        self._attention_size = sum(map(self._width, self._mechanisms, self._layers))

    def _width(self, mechanism: Any, layer: Any) -> Any:
        width = mechanism.values.shape[-1].value
        if layer is None:
            return width
        shape = TensorShape([None, self._cell.output_size + width])
        return layer.compute_output_shape(shape)[-1].value

    def _per_mechanism(self, items: Any) -> Any:
        return tuple(items) if self._is_multi else next(iter(items))

    @property
    def output_size(self) -> Any:
        return self._attention_size if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> Any:
        alignments = self._per_mechanism(each.alignments_size for each in self._mechanisms)
        no_history = self._per_mechanism(() for _ in self._mechanisms)
        return AttentionWrapperState(
            self._cell.state_size,
            self._attention_size,
            TensorShape([]),
            alignments,
            alignments if self._alignment_history else no_history,
            self._per_mechanism(each.state_size for each in self._mechanisms),
        )

    def _if_batches_match(self, values: Any, batch_size: Operand) -> Any:
        message = (
            f"In AttentionWrapper {self._base_name}: Non-matching batch sizes between the memory "
            "(encoder output) and the decoder. For a beam search, the memory and the state must "
            "both go through tile_batch."
        )
        checks = [
            Assert(math.equal(batch_size, each.batch_size), [message, batch_size, each.batch_size])
            for each in self._mechanisms
        ]
        with control_dependencies(checks):
            return nest.map_structure(identity, values)

    def zero_state(self, batch_size: Operand, dtype: Any) -> Any:
        def history(mechanism: Any) -> Any:
            if not self._alignment_history:
                return ()
            shape = [None, *sizes_of(mechanism.alignments_size)]
            return TensorArray(dtype, 0, dynamic_size=True, element_shape=shape)

        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            cell_state = self._initial_cell_state
            if cell_state is None:
                cell_state = self._cell.zero_state(batch_size, dtype)
            mechanisms = self._mechanisms
            return AttentionWrapperState(
                self._if_batches_match(cell_state, batch_size),
                zeros_of(self._attention_size, batch_size, dtype),
                arrays.zeros([], dtypes.int32),
                self._per_mechanism(m.initial_alignments(batch_size, dtype) for m in mechanisms),
                self._per_mechanism(map(history, mechanisms)),
                self._per_mechanism(m.initial_state(batch_size, dtype) for m in mechanisms),
            )

    def call(self, inputs: Any, state: Any) -> Any:
        if not isinstance(state, AttentionWrapperState):
            raise TypeError(
                "Expected state to be instance of AttentionWrapperState. Received type "
                f"{type(state)} instead."
            )
        output, cell_state = self._cell(
            self._cell_input_fn(inputs, state.attention), state.cell_state
        )
        output = self._if_batches_match(output, batch_size_of(output))
        earlier = state.attention_state if self._is_multi else [state.attention_state]
        histories = state.alignment_history if self._is_multi else [state.alignment_history]
        readings, alignments, states = zip(
            *(
                self._attention_fn(mechanism, output, own_state, layer)
                for mechanism, own_state, layer in zip(self._mechanisms, earlier, self._layers)
            )
        )
        if self._alignment_history:
            histories = [past.write(state.time, new) for past, new in zip(histories, alignments)]
        attention = arrays.concat(list(readings), 1)
        following = AttentionWrapperState(
            cell_state,
            attention,
            state.time + 1,
            *map(self._per_mechanism, (alignments, histories, states)),
        )
        return attention if self._output_attention else output, following
