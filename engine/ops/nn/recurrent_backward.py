"""The backward ops of the fused recurrent cells, which their training graphs hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.nn.recurrent import CELL_INPUTS
from engine.ops.support import shape_rules

_SAVED = "i:T cs:T f:T o:T ci:T co:T"
_PEEPHOLES = "wci_grad:T wcf_grad:T wco_grad:T"
_LSTM: dict[str, Any] = {"attrs": {"use_peephole": bool}}


def _cell_shapes(op: Operation) -> list[Shape]:
    state = shape_rules.with_rank(op.inputs[1], 2)
    return [state, (state[0], state[1] and 4 * state[1]), state[1:], state[1:], state[1:]]


@op(
    "LSTMBlockCellGrad",
    f"{CELL_INPUTS} {_SAVED} cs_grad:T h_grad:T",
    f"cs_prev_grad:T dicfo:T {_PEEPHOLES}",
    shape=_cell_shapes,
    **_LSTM,
)
def lstm_cell_gradient(x: Array, before: Array, *rest: Array, op: Operation) -> Sequence[Array]:
    peeps = rest[2:5] if op.attrs["use_peephole"] else (0, 0, 0)
    admitted, c, kept, shown, candidate, squashed, d_c, d_h = rest[6:]
    d_shown = shown * (1 - shown) * d_h * squashed
    d_c = (1 - squashed**2) * d_h * shown + d_c + d_shown * peeps[2]
    d_candidate = (1 - candidate**2) * d_c * admitted
    d_kept = kept * (1 - kept) * d_c * before
    d_admitted = admitted * (1 - admitted) * d_c * candidate
    middle = (d_kept, d_candidate) if op.type.endswith("V2") else (d_candidate, d_kept)
    d_peeps = np.stack([d_admitted * before, d_kept * before, d_shown * c]).sum(1)
    return (
        d_c * kept + d_admitted * peeps[0] + d_kept * peeps[1],
        np.concatenate([d_admitted, *middle, d_shown], 1),
        *(d_peeps if op.attrs["use_peephole"] else np.zeros_like(d_peeps)),
    )


@op(
    "BlockLSTMGrad BlockLSTMGradV2",
    f"seq_len_max:int64 {CELL_INPUTS} {_SAVED} h:T cs_grad:T h_grad:T",
    f"x_grad:T cs_prev_grad:T h_prev_grad:T w_grad:T {_PEEPHOLES} b_grad:T",
    shape=lambda op: shape_rules.each_unchanged(op)[1:9],
    **_LSTM,
)
def block_lstm_gradient(steps: Array, *inputs: Array, op: Operation) -> Sequence[Array]:
    x, first_c, first_h, *weights = inputs[:8]
    *saved, h, c_grads, h_grads = inputs[8:]
    d_x, d_c, d_h, d_kernel, *d_peeps, d_bias = map(np.zeros_like, inputs[:8])
    for time in reversed(range(int(steps))):
        before = (saved[1][time - 1], h[time - 1]) if time else (first_c, first_h)
        now = [value[time] for value in saved]
        d_c, d_gates, *more = lstm_cell_gradient(
            x[time], *before, *weights, *now, d_c + c_grads[time], d_h + h_grads[time], op=op
        )
        d_x[time], d_h = np.split(d_gates @ weights[0].T, [x.shape[2]], 1)
        d_kernel += np.concatenate([x[time], before[1]], 1).T @ d_gates
        d_bias += d_gates.sum(0)
        d_peeps = list(map(np.add, d_peeps, more))
    return d_x, d_c, d_h, d_kernel, *d_peeps, d_bias


def _gru_shapes(op: Operation) -> list[Shape]:
    state = shape_rules.with_rank(op.inputs[1], 2)
    return [op.inputs[0].sizes, state, state, (state[0], state[1] and 2 * state[1])]


@op(
    "GRUBlockCellGrad",
    "x:T h_prev:T w_ru:T w_c:T b_ru:T b_c:T r:T u:T c:T d_h:T",
    "d_x:T d_h_prev:T d_c_bar:T d_r_bar_u_bar:T",
    shape=_gru_shapes,
)
def gru_cell_gradient(x: Array, h: Array, *rest: Array) -> Sequence[Array]:
    gate_kernel, kernel, _, _, reset, update, candidate, d_h = rest
    d_candidate = d_h * (1 - update) * (1 - candidate**2)
    d_x, d_recalled = np.split(d_candidate @ kernel.T, [x.shape[1]], 1)
    d_reset = d_recalled * h * reset * (1 - reset)
    d_gates = np.concatenate([d_reset, d_h * (h - candidate) * update * (1 - update)], 1)
    gated_x, gated_h = np.split(d_gates @ gate_kernel.T, [x.shape[1]], 1)
    return d_x + gated_x, gated_h + d_recalled * reset + d_h * update, d_candidate, d_gates
