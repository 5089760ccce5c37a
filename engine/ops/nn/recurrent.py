"""The fused recurrent cells that frozen speech and text models hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core import errors
from engine.core.dtypes import FLOAT
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.math.elementwise import sigmoid
from engine.ops.support import shape_rules

CELL_INPUTS = "x:T cs_prev:T h_prev:T w:T wci:T wcf:T wco:T b:T"
_SEQUENCE = f"seq_len_max:int64 {CELL_INPUTS}"
_LSTM: dict[str, Any] = {"outputs": "i:T cs:T f:T o:T ci:T co:T h:T", "types": {"T": FLOAT}}
_ATTRS = {"forget_bias": 1.0, "cell_clip": 3.0, "use_peephole": False}
_V2_ATTRS = {"cell_clip": 0.0, "use_peephole": False}


def _cell_shape(op: Operation) -> Shape:
    """The batch of the input, by the width of the state that follows it."""
    return shape_rules.with_rank(op.inputs[0], 2)[0], shape_rules.with_rank(op.inputs[1], 2)[1]


def _sequence_shape(op: Operation) -> Shape:
    return *shape_rules.with_rank(op.inputs[1], 3)[:2], shape_rules.with_rank(op.inputs[2], 2)[1]


@op("LSTMBlockCell", CELL_INPUTS, shape=_cell_shape, attrs=_ATTRS, **_LSTM)
def lstm_cell(x: Array, c: Array, h: Array, *weights: Array, op: Operation) -> Sequence[Array]:
    kernel, peep_input, peep_forget, peep_output, bias = weights
    gates = np.split(np.concatenate([x, h], 1) @ kernel + bias, 4, 1)
    if op.type == "BlockLSTMV2":  # It orders the gates as cuDNN does.
        gates[1], gates[2] = gates[2], gates[1]
    to_input, candidate, to_forget, to_output = gates
    peeps, limit = op.attrs["use_peephole"], op.attrs["cell_clip"]
    if peeps:
        to_input, to_forget = to_input + c * peep_input, to_forget + c * peep_forget
    admitted, kept = sigmoid(to_input), sigmoid(to_forget + op.attrs.get("forget_bias", 0.0))
    candidate = np.tanh(candidate)
    c = candidate * admitted + c * kept
    if limit > 0:
        c = np.clip(c, -limit, limit)
    shown = sigmoid(to_output + c * peep_output if peeps else to_output)
    squashed = np.tanh(c)
    return admitted, c, kept, shown, candidate, squashed, squashed * shown


@op("BlockLSTMV2", _SEQUENCE, shape=_sequence_shape, attrs=_V2_ATTRS, **_LSTM)
@op("BlockLSTM", _SEQUENCE, shape=_sequence_shape, attrs=_ATTRS, **_LSTM)
def block_lstm(
    steps: Array, x: Array, c: Array, h: Array, *weights: Array, op: Operation
) -> Sequence[Array]:
    if not 0 <= steps <= len(x):
        raise errors.invalid(f"seq_len_max is {steps}, but x has {len(x)} steps.")
    outputs = np.zeros((7, len(x), *c.shape), x.dtype)
    for time in range(int(steps)):
        outputs[:, time] = results = lstm_cell(x[time], c, h, *weights, op=op)
        c, h = results[1], results[-1]
    return list(outputs)


@op(
    "GRUBlockCell",
    "x:T h_prev:T w_ru:T w_c:T b_ru:T b_c:T",
    "r:T u:T c:T h:T",
    shape=_cell_shape,
    types={"T": FLOAT},
)
def gru_cell(x: Array, h: Array, *weights: Array) -> Sequence[Array]:
    gate_kernel, kernel, gate_bias, bias = weights
    reset, update = np.split(sigmoid(np.concatenate([x, h], 1) @ gate_kernel + gate_bias), 2, 1)
    candidate = np.tanh(np.concatenate([x, h * reset], 1) @ kernel + bias)
    return reset, update, candidate, update * (h - candidate) + candidate
