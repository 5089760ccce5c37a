"""Cells that are made of other cells."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, name_scope
from engine.builders.basic.default_graph import device
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.math import elementwise as math
from engine.builders.nn import activations as nn
from engine.builders.nn.embedding import embedding_lookup
from engine.builders.random import derived_seed, random_uniform
from engine.builders.variables import initializers
from engine.builders.variables.scopes import get_variable, get_variable_scope, variable_scope
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.library.rnn.base import LSTMStateTuple, RNNCell, check_cell, linear, sizes_of


class MultiRNNCell(RNNCell):
    """A stack of cells, each fed the output of the one before."""

    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not nest.is_sequence(cells):
            raise TypeError(f"cells must be a list or tuple, but saw: {cells}.")
        if not cells:
            raise ValueError("Must specify at least one cell for MultiRNNCell.")
        sizes = [cell.state_size for cell in cells]
        if not state_is_tuple and any(map(nest.is_sequence, sizes)):
            raise ValueError(
                "Some cells return tuples of states, but the flag state_is_tuple is not set.  "
                f"State sizes are: {sizes}"
            )
        self._cells = cells
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Operand, dtype: Any) -> Any:
        """Make the zero state of each cell, as a tuple from the first layer to the last."""
        if not self._state_is_tuple:
            return super().zero_state(batch_size, dtype)
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def call(self, inputs: Any, state: Any) -> Any:
        if not self._state_is_tuple:
            state = arrays.split(state, [cell.state_size for cell in self._cells], 1)
        elif not nest.is_sequence(state):
            raise ValueError(
                f"Expected state to be a tuple of length {len(self._cells)}, but received: {state}"
            )
        states = []
        for position, cell in enumerate(self._cells):
            with variable_scope(f"cell_{position}"):
                inputs, following = cell(inputs, state[position])
            states.append(following)
        return inputs, tuple(states) if self._state_is_tuple else arrays.concat(states, 1)


class _Wrapper(RNNCell):
    """A cell with the state of the one that it wraps."""

    def __init__(self, cell: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_cell("cell", cell)
        self.cell = self._cell = cell

    @property
    def state_size(self) -> Any:
        return self.cell.state_size

    @property
    def output_size(self) -> Any:
        return self.cell.output_size

    def zero_state(self, batch_size: Operand, dtype: Any) -> Any:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            return self.cell.zero_state(batch_size, dtype)


def _keeps_memory(state: Any) -> Any:
    """Which parts of a state get dropout: never an LSTM's memory."""
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return not isinstance(state, TensorArray)


def _selection(visitor: Callable[[Any], Any], state: Any) -> list[bool]:
    """For each leaf of a state, whether the visitor chooses it."""
    verdict = visitor(state)
    if not nest.is_sequence(state):
        return [bool(verdict)]
    children = [state[key] for key in sorted(state)] if isinstance(state, dict) else state
    verdicts = nest.flatten(verdict) if nest.is_sequence(verdict) else [verdict] * len(children)
    return [
        bool(allowed) and chosen
        for child, allowed in zip(children, verdicts, strict=True)
        for chosen in _selection(visitor, child)
    ]


class DropoutWrapper(_Wrapper):
    """Dropout on a cell's input, output and state. A variational mask is the same at each step."""

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Operand = 1.0,
        output_keep_prob: Operand = 1.0,
        state_keep_prob: Operand = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        self._seed = seed
        self._visitor = dropout_state_filter_visitor or _keeps_memory
        self._keep = {
            "input": input_keep_prob,
            "output": output_keep_prob,
            "state": state_keep_prob,
        }
        for part, keep in list(self._keep.items()):
            if isinstance(keep, numbers.Real) and not 0 <= float(keep) <= 1:
                raise ValueError(f"Parameter {part}_keep_prob must be between 0 and 1: {keep}")
            if isinstance(keep, numbers.Real) and keep == 1:
                del self._keep[part]
        self._noise: dict[str, list[Tensor]] = {}
        if variational_recurrent:
            self._draw_noise(input_size, dtype)

    def _draw_noise(self, input_size: Any, dtype: Any) -> None:
        if dtype is None:
            raise ValueError("When variational_recurrent=True, dtype must be provided")
        if "input" in self._keep and input_size is None:
            raise ValueError(
                "When variational_recurrent=True and input_keep_prob < 1.0 or is unknown, "
                "input_size must be provided"
            )
        sizes = {"input": input_size, "output": self.output_size, "state": self.state_size}
        for part in self._keep:
            self._noise[part] = [
                random_uniform([1, *sizes_of(size)], dtype=dtype, seed=self._seed_for(part, at))
                for at, size in enumerate(nest.flatten(sizes[part]))
            ]

    @property
    def wrapped_cell(self) -> Any:
        return self.cell

    def _seed_for(self, part: str, position: int) -> int | None:
        return derived_seed(self._seed, f"{part}_{position}")

    def _dropped(self, part: str, values: Any) -> Any:
        if part not in self._keep:
            return values
        leaves = nest.flatten(values)
        chosen = _selection(self._visitor, values) if part == "state" else [True] * len(leaves)
        for at, leaf in enumerate(leaves):
            if not chosen[at]:
                continue
            keep = self._keep[part]
            if self._noise:
                leaves[at] = leaf / keep * math.floor(keep + self._noise[part][at])
            else:
                leaves[at] = nn.dropout(leaf, keep, seed=self._seed_for(part, at))
            leaves[at].set_shape(leaf.shape)
        return nest.pack_sequence_as(values, leaves)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        output, state = self.cell(self._dropped("input", inputs), state, scope=scope)
        state = self._dropped("state", state)  # First, since a node's place decides its seed.
        return self._dropped("output", output), state


class ResidualWrapper(_Wrapper):
    """Adds a cell's input to its output."""

    def __init__(
        self, cell: Any, residual_fn: Callable[[Any, Any], Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        output, state = self.cell(inputs, state, scope=scope)
        if self._residual_fn is not None:
            return self._residual_fn(inputs, output), state
        for given, made in zip(nest.flatten(inputs), nest.flatten(output)):
            given.shape.assert_is_compatible_with(made.shape)
        return nest.map_structure(math.add, inputs, output), state


class DeviceWrapper(_Wrapper):
    def __init__(self, cell: Any, device: Any, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:
        with device(self._device):
            return self.cell(inputs, state, scope=scope)


class OutputProjectionWrapper(_Wrapper):
    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if output_size < 1:
            raise ValueError(f"Parameter output_size must be > 0: {output_size}.")
        self._output_size = output_size
        self._activation = activation

    @property
    def output_size(self) -> Any:
        return self._output_size

    def call(self, inputs: Any, state: Any) -> Any:
        output, state = self.cell(inputs, state)
        output = linear(output, self._output_size, True)
        return self._activation(output) if self._activation else output, state


class InputProjectionWrapper(_Wrapper):
    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Any = None,
        input_size: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        self._num_proj = num_proj
        self._activation = activation

    def call(self, inputs: Any, state: Any) -> Any:
        inputs = linear(inputs, self._num_proj, True)
        return self.cell(self._activation(inputs) if self._activation else inputs, state)


class EmbeddingWrapper(_Wrapper):
    """Gives a cell the embeddings of the ids that it is called with."""

    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        if embedding_classes <= 0 or embedding_size <= 0:
            raise ValueError(
                "Both embedding_classes and embedding_size must be > 0: "
                f"{embedding_classes}, {embedding_size}."
            )
        self._table_shape = [embedding_classes, embedding_size]
        self._initializer = initializer

    def call(self, inputs: Any, state: Any) -> Any:
        unit_variance = initializers.RandomUniform(-(3**0.5), 3**0.5)
        initializer = self._initializer or get_variable_scope().initializer or unit_variance
        dtype = getattr(nest.flatten(state)[0], "dtype", dtypes.float32).base_dtype
        table = get_variable("embedding", self._table_shape, dtype, initializer)
        return self.cell(embedding_lookup(table, arrays.reshape(inputs, [-1])), state)
