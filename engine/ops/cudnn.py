"""cuDNN's recurrent layers, computed on the CPU, so that models saved on a GPU run.

All their weights are one flat buffer. For each layer and direction it holds every gate's input
matrix and then every gate's recurrent one. After all matrices come the biases, in the same order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.dtypes import DType
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops import rules
from engine.ops.declare import op
from engine.ops.recurrent import sigmoid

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
_PACK: dict[str, Any] = {"outputs": "params:T", "shape": rules.vector}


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


def _step(mode: str, given: Array, recalled: Array, h: Array, c: Array) -> tuple[Array, Array]:
    """`given` and `recalled` are what the input and the last output add to each gate."""
    if mode == "lstm":
        admitted, kept, candidate, shown = np.split(given + recalled, 4, 1)
        c = sigmoid(kept) * c + sigmoid(admitted) * np.tanh(candidate)
        return sigmoid(shown) * np.tanh(c), c
    if mode == "gru":
        units = h.shape[1]
        reset, update = np.split(sigmoid((given + recalled)[:, : 2 * units]), 2, 1)
        candidate = np.tanh(given[:, -units:] + reset * recalled[:, -units:])
        return update * (h - candidate) + candidate, c
    return np.tanh(given + recalled) if mode == "rnn_tanh" else np.maximum(given + recalled, 0), c


def _rnn_shapes(op: Operation) -> list[Shape]:
    state = rules.with_rank(op.inputs[1], 3)
    output = (*rules.with_rank(op.inputs[0], 3)[:2], state[2] and state[2] * _directions(op))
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
def rnn(
    x: Array, h: Array, c: Array, buffer: Array, lengths: Array = None, *, op: Operation
) -> list[Array]:
    mode, ways = op.attrs["rnn_mode"], _directions(op)
    axes = (0, 1, 2) if op.attrs.get("time_major", True) else (1, 0, 2)
    x, h, c = (np.transpose(value, axes).copy() for value in (x, h, c if mode == "lstm" else h))
    if op.attrs["dropout"] and op.attrs["is_training"] and len(h) > ways:
        raise errors.unsupported(f"Dropout between the layers of {op.type}")
    parts = _parts(buffer, _layout(op, len(h) // ways, h.shape[2], x.shape[2]))
    gates = _GATES[mode]
    stacked = [np.concatenate(parts[at : at + gates]) for at in range(0, len(parts), gates)]
    matrices, biases = stacked[: 2 * len(h)], stacked[2 * len(h) :]
    lengths = np.full(x.shape[1], len(x)) if lengths is None else lengths
    for layer in range(0, len(h), ways):
        outputs = np.zeros((ways, len(x), *h.shape[1:]), x.dtype)
        for way, at in enumerate(range(layer, layer + ways)):
            given = x @ matrices[2 * at].T + biases[2 * at]
            for time in range(len(x))[:: -1 if way else 1]:
                live = time < lengths
                before = h[at, live], c[at, live]
                recalled = before[0] @ matrices[2 * at + 1].T + biases[2 * at + 1]
                h[at, live], c[at, live] = _step(mode, given[time, live], recalled, *before)
                outputs[way, time, live] = h[at, live]
        x = np.concatenate(outputs, 2)
    results = [value.transpose(axes) for value in (x, h, c)[: 3 if mode == "lstm" else 2]]
    return results + [np.empty(0, unused.dtype.numpy) for unused in op.outputs[len(results) :]]
