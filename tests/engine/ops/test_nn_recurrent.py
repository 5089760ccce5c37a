"""The fused cells' gradients, and cuDNN's layers against the same networks built cell by cell."""

import numpy as np
import pytest
from helpers import check_gradients, evaluate

import engine as tf
from engine.builders.base import add_op

RNG = np.random.RandomState(0)
LSTM = [(2, 2), (2, 2), (5, 8), (2,), (2,), (2,), (8,)]


@pytest.mark.parametrize("op_type", ["LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"])
def test_lstm_gradients(op_type):
    steps = [] if op_type == "LSTMBlockCell" else [np.int64(2)]

    def states(*inputs):
        outputs = add_op(op_type, *steps, *inputs, use_peephole=True, cell_clip=-1.0).outputs
        return outputs[1], outputs[6]

    x = (3, 2, 3) if steps else (2, 3)
    check_gradients(states, *(RNG.randn(*shape) for shape in [x, *LSTM]))


def test_gru_gradients():
    arrays = [RNG.randn(*shape) for shape in [(2, 3), (2, 2), (5, 4), (5, 2), (4,), (2,)]]
    check_gradients(lambda *inputs: add_op("GRUBlockCell", *inputs).outputs[3], *arrays)


def test_cudnn_lstm_is_a_stack_of_bidirectional_cells():
    x, h, c = RNG.randn(4, 2, 3), RNG.randn(4, 2, 2), RNG.randn(4, 2, 2)
    widths = [3, 3, 4, 4]  # What each layer and direction takes in.
    kernels = [RNG.randn(width + 2, 8) for width in widths]
    biases = RNG.randn(4, 2, 8)
    matrices = [
        gate.T
        for kernel in kernels
        for part in (kernel[:-2], kernel[-2:])
        for gate in np.split(part, 4, 1)
    ]
    both = {"direction": "bidirectional"}
    [params] = add_op(
        "CudnnRNNCanonicalToParams", 2, 2, 3, matrices, list(biases.reshape(-1, 2)), **both
    ).outputs
    got = add_op("CudnnRNN", x, h, c, params, **both).outputs
    size = add_op("CudnnRNNParamsSize", 2, 2, 3, T=tf.float64, S=tf.int32, **both).outputs[0]
    parts = add_op("CudnnRNNParamsToCanonical", 2, 2, 3, params, num_params=32, **both).outputs

    def block(inputs, at):
        weights = kernels[at], *np.zeros((3, 2)), biases[at].sum(0)
        return add_op("BlockLSTMV2", np.int64(4), inputs, c[at], h[at], *weights).outputs[6]

    expected = tf.constant(x)
    for at in (0, 2):
        expected = tf.concat([block(expected, at), block(expected[::-1], at + 1)[::-1]], 2)
    assert got[0].shape.as_list() == [4, 2, 4]
    np.testing.assert_allclose(*evaluate([got[0], expected]))
    assert evaluate(size) == [evaluate(params).size]
    np.testing.assert_array_equal(evaluate(parts[17]), matrices[17])


def test_cudnn_gru_resets_after_the_product_and_stops_at_each_length():
    x, h = RNG.randn(2, 3, 1), RNG.randn(2, 1, 1)
    weights = RNG.randn(12)
    attrs = {"rnn_mode": "gru", "time_major": False}
    output, last = evaluate(add_op("CudnnRNNV3", x, h, h, weights, [1, 3], **attrs).outputs[:2])
    given, recalled = x[0, 0] * weights[:3] + weights[6:9], h[0, 0] * weights[3:6] + weights[9:]
    reset, update = 1 / (1 + np.exp(-given - recalled))[:2]
    first = update * h[0, 0, 0] + (1 - update) * np.tanh(given[2] + reset * recalled[2])
    np.testing.assert_allclose(output[0, :, 0], [first, 0, 0])
    np.testing.assert_allclose(last[:, 0, 0], [first, output[1, 2, 0]])
