"""Ops that mostly come from model files, run side by side with TensorFlow's kernels."""

import numpy as np
import pytest
from helpers import evaluate

import engine
from engine.builders.base import add_op

tensorflow = pytest.importorskip("tensorflow")
RNG = np.random.RandomState(0)


def real(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def levels(*shape, dtype="quint8"):
    limits = np.iinfo(engine.as_dtype(dtype).numpy)
    return dtype, RNG.randint(limits.min, limits.max, shape, limits.dtype)


RANGE, OTHER = [-1.3, 7.1], [-0.4, 0.9]
WINDOW = {"ksize": [1, 2, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
CONV = {"strides": [1, 2, 2, 1], "padding": "SAME"}
MIRROR = [[0, 0], [1, 2], [2, 1], [0, 0]]
LSTM = [real(2, 4), real(2, 4), real(7, 16), real(4), real(4), real(4), real(16)]
WIDE = levels(40, dtype="qint32")
# Each is an op, its inputs, its attrs, and how far the results may differ.
CASES = [
    *(
        ("QuantizeV2", [5 * real(60), *RANGE], {"T": dtype, "mode": mode}, 1e-5)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        for dtype in ("quint8", "qint8", "qint16")
    ),
    *(
        ("Dequantize", [levels(9, dtype=dtype), *RANGE], {"mode": mode}, 1e-5)
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")
        for dtype in ("quint8", "qint8", "qint32")
    ),
    ("QuantizeV2", [real(2, 5), [-1.0, -0.2], [0.5, 2.0]], {"T": "qint8", "axis": 0}, 1e-5),
    ("RequantizationRange", [WIDE, -9.0, 9.0], {}, 1e-5),
    ("Requantize", [WIDE, -9.0, 9.0, *RANGE], {"out_type": "quint8"}, 1e-5),
    ("QuantizeDownAndShrinkRange", [WIDE, -9.0, 9.0], {"out_type": "quint8"}, 1e-5),
    ("QuantizedConv2D", [levels(1, 5, 4, 2), levels(3, 3, 2, 2), *RANGE, *OTHER], CONV, 0),
    ("QuantizedMatMul", [levels(3, 2), levels(3, 4), *RANGE, *OTHER], {"transpose_a": True}, 0),
    ("QuantizedMul", [levels(3, 2), levels(2), *RANGE, *OTHER], {}, 0),
    ("QuantizedAdd", [levels(3, 2), levels(3, 2), *RANGE, *OTHER], {}, 300),
    ("QuantizedBiasAdd", [levels(3, 2), levels(2), *RANGE, *OTHER], {"out_type": "qint32"}, 300),
    ("QuantizedRelu", [levels(30), *RANGE], {}, 0),
    ("QuantizedRelu6", [levels(30), *RANGE], {}, 0),
    ("QuantizedMaxPool", [levels(1, 5, 4, 2), *RANGE], WINDOW, 0),
    ("QuantizedAvgPool", [levels(1, 5, 4, 2), *RANGE], WINDOW, 0),
    ("QuantizedReshape", [levels(6), [2, -1], *RANGE], {}, 0),
    ("QuantizeAndDequantizeV2", [real(20), 0.0, 0.0], {"num_bits": 4}, 1e-6),
    ("QuantizeAndDequantizeV3", [real(20), *OTHER, 5], {"signed_input": False}, 1e-6),
    ("AudioSpectrogram", [real(300, 2)], {"window_size": 100, "stride": 70}, 1e-4),
    ("Mfcc", [np.abs(real(1, 2, 257)), 16000], {}, 1e-4),
    ("Mfcc", [np.abs(real(1, 2, 65)), 8000], {"lower_frequency_limit": 300.0}, 1e-4),
    ("LSTMBlockCell", [real(2, 3), *LSTM], {"use_peephole": True, "cell_clip": 0.5}, 1e-5),
    ("BlockLSTM", [np.int64(3), real(3, 2, 3), *LSTM], {}, 1e-5),
    ("BlockLSTMV2", [np.int64(3), real(3, 2, 3), *LSTM], {}, 1e-5),
    ("GRUBlockCell", [real(2, 3), real(2, 4), real(7, 8), real(7, 4), real(8), real(4)], {}, 1e-5),
    (
        "FusedPadConv2D",
        [real(1, 4, 4, 2), MIRROR, real(3, 3, 2, 2)],
        {"mode": "REFLECT", **CONV},
        1e-5,
    ),
    (
        "FusedResizeAndPadConv2D",
        [real(1, 4, 4, 2), [6, 5], MIRROR, real(3, 3, 2, 2)],
        {"mode": "SYMMETRIC", **CONV},
        1e-5,
    ),
    *(
        (
            "ScaleAndTranslate",
            [real(1, 7, 5, 1), [3, 8], [0.45, 1.6], [0.2, -0.7]],
            {"kernel_type": kernel},
            1e-5,
        )
        for kernel in ("lanczos3", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic")
    ),
    ("NonMaxSuppressionWithOverlaps", [np.abs(real(9, 9)), real(9), 6, 0.7, -0.8], {}, 0),
    ("QuantizedResizeBilinear", [levels(1, 3, 4, 2), [5, 7], *RANGE], {}, 2),
    *(
        (
            "ExtractGlimpse",
            [real(6, 9, 8, 1), [3, 4], real(6, 2) * (1.2 if normalized else 9)],
            {
                "centered": centered,
                "normalized": normalized,
                "uniform_noise": False,
                "noise": "zero",
            },
            0,
        )
        for centered in (False, True)
        for normalized in (False, True)
    ),
    ("DataFormatDimMap", [[-1, 0, 1, 2]], {}, 0),
    ("DataFormatVecPermute", [[7, 8, 9, 10]], {}, 0),
]


def converted(module, value):
    if isinstance(value, tuple):
        return module.constant(value[1], module.as_dtype(value[0]))
    return module.constant(value)


@pytest.mark.parametrize(("op_type", "inputs", "attrs", "tolerance"), CASES)
def test_kernel_agrees(op_type, inputs, attrs, tolerance):
    op = add_op(op_type, *(converted(engine, value) for value in inputs), **attrs)
    named = {arg.name: converted(tensorflow, x) for arg, x in zip(op.definition.inputs, inputs)}
    expected = tensorflow.nest.flatten(getattr(tensorflow.raw_ops, op_type)(**named, **attrs))
    for got, want in zip(evaluate(op.outputs), expected, strict=True):
        want = np.asarray(want.numpy()).view(got.dtype)
        assert got.shape == want.shape
        np.testing.assert_allclose(np.float64(got), np.float64(want), rtol=1e-6, atol=tolerance)
