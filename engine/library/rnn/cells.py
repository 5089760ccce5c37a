"""The standard cells, with the variable names and gate orders of TensorFlow 1.15."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.linalg import products
from engine.builders.math import elementwise as math
from engine.builders.math.clipping import clip_by_value
from engine.builders.nn import activations as nn
from engine.builders.nn.normalization import batch_normalization, moments
from engine.builders.variables import initializers
from engine.builders.variables.scopes import get_variable, variable_scope
from engine.core.operation import Tensor
from engine.library.rnn.base import LayerRNNCell, LSTMStateTuple, RNNCell, linear, width_of

Activation = Callable[[Tensor], Tensor]
_NAMED_ACTIVATIONS: dict[str, Activation] = {
    "linear": lambda x: x,
    "tanh": math.tanh,
    "sigmoid": math.sigmoid,
    "relu": nn.relu,
    "elu": nn.elu,
    "selu": nn.selu,
    "softplus": nn.softplus,
    "softsign": nn.softsign,
}


def _activation(given: Activation | str | None) -> Activation:
    if not isinstance(given, str):
        return given or math.tanh
    if given not in _NAMED_ACTIVATIONS:
        raise ValueError(f"The activation {given!r} is not supported by name: pass the function.")
    return _NAMED_ACTIVATIONS[given]


def _affine(inputs: Tensor, state: Tensor, kernel: Any, bias: Any) -> Tensor:
    return nn.bias_add(products.matmul(arrays.concat([inputs, state], 1), kernel), bias)


class _UnitsCell(LayerRNNCell):
    """A cell whose state and output are both `num_units` wide."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, name=name, dtype=dtype, **kwargs)
        self._num_units = num_units
        self._activation = _activation(activation)

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units


class BasicRNNCell(_UnitsCell):
    """A cell whose output and state are `activation([input, state] @ kernel + bias)`."""

    def build(self, input_shape: Any) -> None:
        units = self._num_units
        self._kernel = self.add_weight("kernel", [width_of(input_shape) + units, units])
        self._bias = self.add_weight("bias", [units], initializer=initializers.Zeros())

    def call(self, inputs: Any, state: Any) -> Any:
        output = self._activation(_affine(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(_UnitsCell):
    """A gated recurrent unit. Its output is also its state, [batch, num_units]."""

    def __init__(
        self,
        num_units: int,
        activation: Activation | None = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer

    def build(self, input_shape: Any) -> None:
        def weights(name: str, size: int, default_bias: float) -> tuple[Any, Any]:
            shape = [width_of(input_shape) + self._num_units, size]
            start = self._bias_initializer or initializers.Constant(default_bias)
            return (
                self.add_weight(f"{name}/kernel", shape, initializer=self._kernel_initializer),
                self.add_weight(f"{name}/bias", [size], initializer=start),
            )

        self._gate_kernel, self._gate_bias = weights("gates", 2 * self._num_units, 1.0)
        self._candidate_kernel, self._candidate_bias = weights("candidate", self._num_units, 0.0)

    def call(self, inputs: Any, state: Any) -> Any:
        gates = math.sigmoid(_affine(inputs, state, self._gate_kernel, self._gate_bias))
        reset, update = arrays.split(gates, 2, 1)
        candidate = _affine(inputs, reset * state, self._candidate_kernel, self._candidate_bias)
        output = update * state + (1 - update) * self._activation(candidate)
        return output, output


class LSTMCell(_UnitsCell):
    """An LSTM, with peepholes, clipping and a projection of the output if they are asked for."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        if num_unit_shards is not None or num_proj_shards is not None:
            raise NotImplementedError("An LSTMCell with sharded weights is not supported.")
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes = use_peepholes
        self._cell_clip = cell_clip
        self._initializer = initializer
        self._num_proj = num_proj
        self._proj_clip = proj_clip
        self._forget_bias = forget_bias
        self._state_is_tuple = state_is_tuple

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self._num_proj or self._num_units)
        return sizes if self._state_is_tuple else sum(sizes)

    def build(self, input_shape: Any) -> None:
        def weight(name: str, *shape: int) -> Any:
            return self.add_weight(name, shape, initializer=self._initializer)

        units = self._num_units
        self._kernel = weight(
            "kernel", width_of(input_shape) + (self._num_proj or units), 4 * units
        )
        self._bias = self.add_weight("bias", [4 * units], initializer=initializers.Zeros())
        if self._use_peepholes:
            self._build_peepholes(weight)
        if self._num_proj:
            self._proj_kernel = weight("projection/kernel", units, self._num_proj)

    def _build_peepholes(self, weight: Callable[..., Any]) -> None:
        self._w_f_diag = weight("w_f_diag", self._num_units)
        self._w_i_diag = weight("w_i_diag", self._num_units)
        self._w_o_diag = weight("w_o_diag", self._num_units)

    def call(self, inputs: Any, state: Any) -> Any:
        if not self._state_is_tuple:
            state = arrays.split(state, [self._num_units, self._num_proj or self._num_units], 1)
        c, h = state
        gates = _affine(inputs, h, self._kernel, self._bias)
        to_input, candidate, to_forget, to_output = arrays.split(gates, 4, 1)
        to_forget += self._forget_bias
        if self._use_peepholes:
            to_forget += self._w_f_diag * c
            to_input += self._w_i_diag * c
        c = c * math.sigmoid(to_forget) + math.sigmoid(to_input) * self._activation(candidate)
        c = _clipped(c, self._cell_clip)
        if self._use_peepholes:
            to_output += self._w_o_diag * c
        h = self._activation(c) * math.sigmoid(to_output)
        if self._num_proj:
            h = _clipped(products.matmul(h, self._proj_kernel), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else arrays.concat([c, h], 1)


def _clipped(x: Tensor, limit: float | None) -> Any:
    return x if limit is None else clip_by_value(x, -limit, limit)


class BasicLSTMCell(LSTMCell):
    """An LSTM without peepholes or projection. Its state is `(c, h)`, each [batch, num_units].

    `forget_bias` is added in each step, and is not part of the saved bias.
    """

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation | None = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            num_units,
            forget_bias=forget_bias,
            state_is_tuple=state_is_tuple,
            activation=activation,
            reuse=reuse,
            name=name,
            dtype=dtype,
            **kwargs,
        )


class LSTMBlockCell(LSTMCell):
    """TensorFlow's fused LSTM, with the same variables and values, built from ordinary ops."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        if cell_clip is not None and cell_clip > 0:
            raise NotImplementedError(
                "LSTMBlockCell with cell_clip is not supported: use LSTMCell."
            )
        super().__init__(
            num_units, use_peephole, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype
        )

    def _build_peepholes(self, weight: Callable[..., Any]) -> None:
        self._w_i_diag = weight("w_i_diag", self._num_units)
        self._w_f_diag = weight("w_f_diag", self._num_units)
        self._w_o_diag = weight("w_o_diag", self._num_units)


class NASCell(_UnitsCell):
    """A cell of eight gates, whose wiring was found by a neural architecture search."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_units, reuse=reuse, **kwargs)
        self._num_proj = num_proj
        self._use_bias = use_bias

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self.output_size)

    def build(self, input_shape: Any) -> None:
        width = 8 * self._num_units
        self.recurrent_kernel = self.add_weight("recurrent_kernel", [self.output_size, width])
        self.kernel = self.add_weight("kernel", [width_of(input_shape), width])
        if self._use_bias:
            self.bias = self.add_weight("bias", [width], initializer=initializers.Zeros())
        if self._num_proj:
            shape = [self._num_units, self._num_proj]
            self.projection_weights = self.add_weight("projection_weights", shape)

    def call(self, inputs: Any, state: Any) -> Any:
        c, h = state
        recurrent = products.matmul(h, self.recurrent_kernel)
        if self._use_bias:
            recurrent = nn.bias_add(recurrent, self.bias)
        x = arrays.split(products.matmul(inputs, self.kernel), 8, 1)
        m = arrays.split(recurrent, 8, 1)
        tanh, sigmoid, relu = math.tanh, math.sigmoid, nn.relu
        kept = tanh(tanh(sigmoid(x[0] + m[0]) * relu(x[1] + m[1])) + c)
        c = kept * tanh(sigmoid(x[2] + m[2]) + relu(x[3] * m[3]))
        left = tanh(tanh(x[4] + m[4]) * sigmoid(x[5] + m[5]))
        right = sigmoid(tanh(x[6] + m[6]) + sigmoid(x[7] + m[7]))
        h = tanh(c * tanh(left + right))
        if self._num_proj:
            h = products.matmul(h, self.projection_weights)
        return h, LSTMStateTuple(c, h)


class LayerNormBasicLSTMCell(RNNCell):
    """An LSTM that normalizes each gate and its memory, with dropout on the candidate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Activation = math.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._forget_bias = forget_bias
        self._activation = activation
        self._layer_norm = layer_norm
        self._norm_gain = norm_gain
        self._norm_shift = norm_shift
        self._keep_prob = dropout_keep_prob
        self._seed = dropout_prob_seed

    @property
    def state_size(self) -> Any:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _norm(self, x: Tensor, scope: str) -> Tensor:
        if not self._layer_norm:
            return x
        shape, dtype = [self._num_units], x.dtype.base_dtype
        with variable_scope(scope):
            gain = get_variable("gamma", shape, dtype, initializers.Constant(self._norm_gain))
            shift = get_variable("beta", shape, dtype, initializers.Constant(self._norm_shift))
            mean, variance = moments(x, [1], keep_dims=True)
            return batch_normalization(x, mean, variance, shift, gain, 1e-12)

    def call(self, inputs: Any, state: Any) -> Any:
        c, h = state
        joined = linear([inputs, h], 4 * self._num_units, bias=False)
        if not self._layer_norm:
            joined = nn.bias_add(joined, get_variable("bias", [4 * self._num_units], joined.dtype))
        gates = arrays.split(joined, 4, 1)
        names = ("input", "transform", "forget", "output")
        to_input, candidate, to_forget, to_output = map(self._norm, gates, names)
        candidate = self._activation(candidate)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            candidate = nn.dropout(candidate, self._keep_prob, seed=self._seed)
        c = c * math.sigmoid(to_forget + self._forget_bias) + math.sigmoid(to_input) * candidate
        c = self._norm(c, "state")
        h = self._activation(c) * math.sigmoid(to_output)
        return h, LSTMStateTuple(c, h)
