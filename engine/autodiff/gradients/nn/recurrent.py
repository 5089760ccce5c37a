"""Gradients of the fused recurrent cells."""

from __future__ import annotations

from engine.autodiff.registry import Gradients, gradient, gradient_not_supported, no_gradient
from engine.builders.base import add_op, apply
from engine.core.operation import Operation, Tensor


def _or_zeros(output: Tensor, grad: Tensor | None) -> Tensor:
    return apply("ZerosLike", output) if grad is None else grad


def _state_grads(op: Operation, grads: tuple[Tensor | None, ...]) -> list[Tensor]:
    """As in TensorFlow, only the cell state and the output carry gradients, and no gate does."""
    return [_or_zeros(op.outputs[at], grads[at]) for at in (1, 6)]


def _kernel_grad(x: Tensor, h: Tensor, grad: Tensor) -> Tensor:
    return apply("MatMul", apply("ConcatV2", [x, h], 1), grad, transpose_a=True)


@gradient("BlockLSTM BlockLSTMV2")
def _block_lstm(op: Operation, *grads: Tensor | None) -> Gradients:
    backward = op.type.replace("LSTM", "LSTMGrad")
    inputs = *op.inputs, *op.outputs, *_state_grads(op, grads)
    return None, *add_op(backward, *inputs, use_peephole=op.attrs["use_peephole"]).outputs


@gradient("LSTMBlockCell")
def _lstm_cell(op: Operation, *grads: Tensor | None) -> Gradients:
    x, _, h, kernel = op.inputs[:4]
    inputs = *op.inputs, *op.outputs[:6], *_state_grads(op, grads)
    backward = add_op("LSTMBlockCellGrad", *inputs, use_peephole=op.attrs["use_peephole"])
    d_c, d_gates, *d_peeps = backward.outputs
    d_both, width = apply("MatMul", d_gates, kernel, transpose_b=True), apply("Shape", x)[1]
    d_kernel, d_bias = _kernel_grad(x, h, d_gates), apply("BiasAddGrad", d_gates)
    return d_both[:, :width], d_c, d_both[:, width:], d_kernel, *d_peeps, d_bias


@gradient("GRUBlockCell")
def _gru_cell(op: Operation, *grads: Tensor | None) -> Gradients:
    x, h = op.inputs[:2]
    inputs = *op.inputs, *op.outputs[:3], _or_zeros(op.outputs[3], grads[3])
    d_x, d_h, d_candidate, d_gates = add_op("GRUBlockCellGrad", *inputs).outputs
    d_kernels = _kernel_grad(x, h, d_gates), _kernel_grad(x, h * op.outputs[0], d_candidate)
    return d_x, d_h, *d_kernels, apply("BiasAddGrad", d_gates), apply("BiasAddGrad", d_candidate)


@gradient("CudnnRNN CudnnRNNV2 CudnnRNNV3")
def _cudnn(op: Operation, *grads: Tensor | None) -> Gradients:
    results, reserved = op.outputs[:3], op.outputs[3:]
    inputs = *op.inputs, *results, *map(_or_zeros, results, grads), *reserved
    attrs = {key: op.attrs[key] for key in op.definition.attrs if key != "is_training"}
    found = add_op(op.type.replace("RNN", "RNNBackprop"), *inputs, **attrs).outputs
    return [*found, None][: len(op.inputs)]


no_gradient("CudnnRNNParamsSize")
gradient_not_supported(
    """BlockLSTMGrad BlockLSTMGradV2 GRUBlockCellGrad LSTMBlockCellGrad CudnnRNNBackprop
    CudnnRNNBackpropV2 CudnnRNNBackpropV3 CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2
    CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2"""
)
