"""cuDNN's recurrent layers, computed on the CPU, so that models saved on a GPU run.

All their weights are one flat buffer. For each layer and direction it holds every gate's input
matrix and then every gate's recurrent one. After all matrices come the biases, in the same order.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.dtypes import DType
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.math.elementwise import sigmoid
from engine.ops.support import shape_rules

_GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
_ATTRS = {
    "rnn_mode": "lstm",
    "input_mode": "linear_input",
    "direction": "unidirectional",
    "dropout": 0.0,
    "seed": 0,
    "seed2": 0,
}
_PROJECTED = {**_ATTRS, "num_proj": 0}
_SIZES = "num_layers:int32 num_units:int32 input_size:int32"


def _directions(op: Operation) -> int:
    return 2 if op.attrs["direction"] == "bidirectional" else 1


def _layout(op: Operation, layers: int, units: int, width: int) -> list[tuple[int, ...]]:
    """The shape of each part of the buffer."""
    if op.attrs.get("num_proj"):
        raise errors.unsupported(f"{op.type} with num_proj")
    if op.attrs["input_mode"] != "linear_input":
        raise errors.unsupported(f"{op.type} with the input_mode {op.attrs['input_mode']}")
    gates, ways = _GATES[op.attrs["rnn_mode"]], _directions(op)
    matrices: list[tuple[int, ...]] = []
    for layer in range(layers):
        incoming = units * ways if layer else width
        matrices += ([(units, incoming)] * gates + [(units, units)] * gates) * ways
    return matrices + [(units,)] * len(matrices)


def _parts(buffer: Array, layout: Sequence[tuple[int, ...]]) -> list[Array]:
    ends = np.cumsum([math.prod(shape) for shape in layout])
    if buffer.shape != (ends[-1],):
        raise errors.invalid(f"params must hold {ends[-1]} values, not {buffer.size}")
    return [part.reshape(shape) for part, shape in zip(np.split(buffer, ends[:-1]), layout)]


@op(
    "CudnnRNNParamsSize",
    _SIZES,
    "params_size:S",
    attrs={**_PROJECTED, "T": DType, "S": DType},
    shape=lambda op: (1,),
)
def params_size(*sizes: Array, op: Operation, S: DType) -> Array:
    return np.array([sum(map(math.prod, _layout(op, *map(int, sizes))))], S.numpy)


def _canonical(weights: str, biases: str) -> str:
    return f"weights:{weights}*T biases:{biases}*T"


_PARTS = _canonical("num_params", "num_params")
_PARTS_V2 = _canonical("num_params_weights", "num_params_biases")
_PACK: dict[str, Any] = {"outputs": "params:T", "shape": shape_rules.vector}


@op("CudnnRNNCanonicalToParams", f"{_SIZES} {_PARTS}", attrs=_ATTRS, **_PACK)
@op("CudnnRNNCanonicalToParamsV2", f"{_SIZES} {_PARTS_V2}", attrs=_PROJECTED, **_PACK)
def to_params(*inputs: Array, op: Operation) -> Array:
    layout, parts = _layout(op, *map(int, inputs[:3])), inputs[3:]
    if [part.size for part in parts] != list(map(math.prod, layout)):
        raise errors.invalid("The weights and biases do not fit a network of these sizes")
    return np.concatenate(parts, None)


@op(
    "CudnnRNNParamsToCanonicalV2",
    f"{_SIZES} params:T",
    _PARTS_V2,
    attrs={**_PROJECTED, "num_params_weights": int, "num_params_biases": int},
    shape=None,
)
@op(
    "CudnnRNNParamsToCanonical",
    f"{_SIZES} params:T",
    _PARTS,
    attrs={**_ATTRS, "num_params": int},
    shape=None,
)
def to_canonical(*inputs: Array, op: Operation) -> list[Array]:
    parts = _parts(inputs[3], _layout(op, *map(int, inputs[:3])))
    if len(parts) != len(op.outputs):
        raise errors.invalid(f"The network has {len(parts)} parts, not {len(op.outputs)}")
    return parts


# From the gradients of a step's h and c to those of `given`, `recalled`, and the h and c before.
_Backward = Callable[[Array, Array], tuple[Array, Array, Array, Array]]


def _lstm_step(given: Array, recalled: Array, h: Array, c: Array) -> tuple[Array, Array, _Backward]:
    """`given` and `recalled` are what the input and the last output add to each gate."""
    gates = np.split(given + recalled, 4, 1)
    admitted, kept, shown = (sigmoid(gates[at]) for at in (0, 1, 3))
    candidate = np.tanh(gates[2])
    after = kept * c + admitted * candidate
    squashed = np.tanh(after)

    def backward(d_h: Array, d_c: Array) -> tuple[Array, Array, Array, Array]:
        d_c = d_c + d_h * shown * (1 - squashed**2)
        d_gates = np.hstack(
            [
                d_c * candidate * admitted * (1 - admitted),
                d_c * c * kept * (1 - kept),
                d_c * admitted * (1 - candidate**2),
                d_h * squashed * shown * (1 - shown),
            ]
        )
        return d_gates, d_gates, 0, d_c * kept

    return shown * squashed, after, backward


def _gru_step(given: Array, recalled: Array, h: Array, c: Array) -> tuple[Array, Array, _Backward]:
    units = h.shape[1]
    reset, update = np.split(sigmoid((given + recalled)[:, : 2 * units]), 2, 1)
    candidate = np.tanh(given[:, -units:] + reset * recalled[:, -units:])

    def backward(d_h: Array, d_c: Array) -> tuple[Array, Array, Array, Array]:
        d_new = d_h * (1 - update) * (1 - candidate**2)
        d_reset = d_new * recalled[:, -units:] * reset * (1 - reset)
        d_gates = [d_reset, d_h * (h - candidate) * update * (1 - update)]
        return np.hstack([*d_gates, d_new]), np.hstack([*d_gates, d_new * reset]), d_h * update, d_c

    return update * (h - candidate) + candidate, c, backward


def _plain_step(
    is_tanh: bool, given: Array, recalled: Array, h: Array, c: Array
) -> tuple[Array, Array, _Backward]:
    after = np.tanh(given + recalled) if is_tanh else np.maximum(given + recalled, 0)
    slope = 1 - after**2 if is_tanh else after > 0
    return after, c, lambda d_h, d_c: (d_h * slope, d_h * slope, 0, d_c)


_STEPS: dict[str, Callable[..., tuple[Array, Array, _Backward]]] = {
    "lstm": _lstm_step,
    "gru": _gru_step,
    "rnn_tanh": functools.partial(_plain_step, True),
    "rnn_relu": functools.partial(_plain_step, False),
}


class _Network:
    """One run of the layers. A cell is one direction of one layer, numbered as its state is."""

    def __init__(
        self, op: Operation, x: Array, h: Array, c: Array, buffer: Array, lengths: Array = None
    ) -> None:
        mode = op.attrs["rnn_mode"]
        self.is_lstm, self._step, self._ways = mode == "lstm", _STEPS[mode], _directions(op)
        self._axes = (0, 1, 2) if op.attrs.get("time_major", True) else (1, 0, 2)
        x, self._h, self._c = self._turned(x, h, c)
        if op.attrs["dropout"] and op.attrs.get("is_training", True) and len(self._h) > self._ways:
            raise errors.unsupported(f"Dropout between the layers of {op.type}")
        cells, gates = len(self._h), _GATES[mode]
        parts = _parts(buffer, _layout(op, cells // self._ways, h.shape[2], x.shape[2]))
        self._weights = [
            np.concatenate(parts[at : at + gates]) for at in range(0, len(parts), gates)
        ]
        self._lengths = np.full(x.shape[1], len(x)) if lengths is None else lengths
        self._inputs = [x]  # Of each layer.
        self._tapes: list[list[tuple[int, Array, _Backward]]] = [[] for _ in range(cells)]
        self._records = "Backprop" in op.type

    def _turned(self, x: Array, h: Array, c: Array) -> list[Array]:
        """Copies with time first, or back again. Only an LSTM has a real `c`."""
        return [np.transpose(each, self._axes).copy() for each in (x, h, c if self.is_lstm else h)]

    def _of_cell(self, weights: list[Array], cell: int) -> list[Array]:
        matrices, biases = weights[: len(weights) // 2], weights[len(weights) // 2 :]
        return matrices[2 * cell : 2 * cell + 2] + biases[2 * cell : 2 * cell + 2]

    def forward(self) -> list[Array]:
        for first in range(0, len(self._h), self._ways):
            outputs = [self._sweep(first + way, way) for way in range(self._ways)]
            self._inputs.append(np.concatenate(outputs, 2))
        return self._turned(self._inputs[-1], self._h, self._c)[: 3 if self.is_lstm else 2]

    def _sweep(self, cell: int, is_reversed: int) -> Array:
        x, h, c = self._inputs[-1], self._h[cell], self._c[cell]
        kernel, recurrent, bias, recurrent_bias = self._of_cell(self._weights, cell)
        given, outputs = x @ kernel.T + bias, np.zeros((len(x), *h.shape), x.dtype)
        for time in range(len(x))[:: -1 if is_reversed else 1]:
            live = time < self._lengths
            before = h[live]
            recalled = before @ recurrent.T + recurrent_bias
            h[live], c[live], backward = self._step(given[time, live], recalled, before, c[live])
            outputs[time, live] = h[live]
            if self._records:
                self._tapes[cell].append((time, before, backward))
        return outputs

    def backward(self, *grads: Array) -> list[Array]:
        d_output, d_hs, d_cs = self._turned(*grads)
        d_weights = [np.zeros_like(each) for each in self._weights]
        for layer, x in reversed(list(enumerate(self._inputs[:-1]))):
            d_x = np.zeros_like(x)
            for cell, d_own in enumerate(np.split(d_output, self._ways, 2), layer * self._ways):
                kernel, recurrent, _, _ = self._of_cell(self._weights, cell)
                totals, d_h, d_c = self._of_cell(d_weights, cell), d_hs[cell], d_cs[cell]
                for time, before, backward in reversed(self._tapes[cell]):
                    live = time < self._lengths
                    d_given, d_recalled, d_before, d_c[live] = backward(
                        d_h[live] + d_own[time, live], d_c[live]
                    )
                    d_h[live] = d_before + d_recalled @ recurrent
                    d_x[time, live] += d_given @ kernel
                    totals[0] += d_given.T @ x[time, live]
                    totals[1] += d_recalled.T @ before
                    totals[2] += d_given.sum(0)
                    totals[3] += d_recalled.sum(0)
            d_output = d_x
        return [*self._turned(d_output, d_hs, d_cs), np.concatenate(d_weights, None)]


def _rnn_shapes(op: Operation) -> list[Shape]:
    state = shape_rules.with_rank(op.inputs[1], 3)
    output = (*shape_rules.with_rank(op.inputs[0], 3)[:2], state[2] and state[2] * _directions(op))
    shapes: list[Shape] = [output, state, state if op.attrs["rnn_mode"] == "lstm" else (0,)]
    return shapes + [None] * (len(op.outputs) - 3)


_INPUTS = "input:T input_h:T input_c:T params:T"
_OUTPUTS = "output:T output_h:T output_c:T reserve_space:T"
_RNN: dict[str, Any] = {"attrs": {**_ATTRS, "is_training": True}, "shape": _rnn_shapes}


@op(
    "CudnnRNNV3",
    f"{_INPUTS} sequence_lengths:int32",
    f"{_OUTPUTS} host_reserved:int8",
    attrs={**_PROJECTED, "is_training": True, "time_major": True},
    shape=_rnn_shapes,
)
@op("CudnnRNNV2", _INPUTS, f"{_OUTPUTS} host_reserved:int8", **_RNN)
@op("CudnnRNN", _INPUTS, _OUTPUTS, **_RNN)
def rnn(*inputs: Array, op: Operation) -> list[Array]:
    results = _Network(op, *inputs).forward()
    return results + [np.empty(0, unused.dtype.numpy) for unused in op.outputs[len(results) :]]


_SAVED = (
    "output:T output_h:T output_c:T output_backprop:T output_h_backprop:T output_c_backprop:T "
    "reserve_space:T"
)
_BACKWARD: dict[str, Any] = {
    "outputs": "input_backprop:T input_h_backprop:T input_c_backprop:T params_backprop:T",
    "shape": lambda op: shape_rules.each_unchanged(op)[:4],
}


@op(
    "CudnnRNNBackpropV3",
    f"{_INPUTS} sequence_lengths:int32 {_SAVED} host_reserved:int8",
    attrs={**_PROJECTED, "time_major": True},
    **_BACKWARD,
)
@op("CudnnRNNBackpropV2", f"{_INPUTS} {_SAVED} host_reserved:int8", attrs=_ATTRS, **_BACKWARD)
@op("CudnnRNNBackprop", f"{_INPUTS} {_SAVED}", attrs=_ATTRS, **_BACKWARD)
def rnn_backward(*inputs: Array, op: Operation) -> list[Array]:
    """The forward op reserves nothing, so its work is done again."""
    count = 5 if op.type.endswith("V3") else 4
    network = _Network(op, *inputs[:count])
    network.forward()
    d_x, d_h, d_c, d_params = network.backward(*inputs[count + 3 : count + 6])
    return [d_x, d_h, d_c if network.is_lstm else np.zeros_like(inputs[2]), d_params]
