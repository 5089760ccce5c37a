"""What the recorded tf.nn cases cannot show: second order, randomness, 0.x calls and faults."""

import numpy as np
import pytest
from helpers import check_gradients, evaluate

import engine as tf
from engine.builders.base import add_op, apply
from engine.core.faults import IndexOutOfRange, ShapeMismatch, fault_of

ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]


def numbers(*shape, seed=0, dtype=np.float64):
    return np.random.RandomState(seed).uniform(-1, 1, shape).astype(dtype)


def slow_convolution(x, filter, stride, dilation, pads):
    x = np.pad(x, [(0, 0), *pads, (0, 0)])
    span = [(taps - 1) * dilation + 1 for taps in filter.shape[:2]]
    windows = np.lib.stride_tricks.sliding_window_view(x, span, (1, 2))
    windows = windows[:, ::stride, ::stride, :, ::dilation, ::dilation]
    return np.einsum("nhwcij,ijco->nhwo", windows, filter)


@pytest.mark.parametrize("seed", range(40))
def test_convolution_equals_its_definition_and_its_gradients_are_its_adjoints(seed):
    rng = np.random.RandomState(seed)
    batch, stride, dilation, rows, columns = rng.randint(1, 4, 5)
    depth, pads = rng.choice([1, 3, 9, 64, 128]), rng.randint(0, 4, (2, 2)).tolist()
    x, filter = (
        numbers(batch, *rng.randint(7, 40 if seed % 4 == 0 else 16, 2), depth),
        numbers(rows, columns, depth, 5),
    )
    first = bool(seed % 2)
    given = x.transpose(0, 3, 1, 2) if first else x
    padding = [[0, 0], [0, 0], *pads] if first else [[0, 0], *pads, [0, 0]]
    inputs = [tf.constant(given), tf.constant(filter)]
    layout = "NCHW" if first else "NHWC"
    y = tf.nn.conv2d(*inputs, stride, padding, data_format=layout, dilations=dilation)
    value, to_x, to_filter = evaluate([y, *tf.gradients(y, inputs, y)])
    expected = slow_convolution(x, filter, stride, dilation, pads)
    np.testing.assert_allclose(np.moveaxis(value, 1, -1) if first else value, expected, atol=1e-12)
    np.testing.assert_allclose(
        [np.vdot(to_x, given), np.vdot(to_filter, filter)], np.vdot(value, value)
    )


@pytest.mark.parametrize("seed", range(12))
def test_depthwise_convolution_is_one_with_a_diagonal_filter(seed):
    rng = np.random.RandomState(seed)
    stride, dilation, rows, columns = rng.randint(1, 4, 4)
    x, filter = numbers(2, *rng.randint(7, 12, 2), 3), numbers(rows, columns, 3, 1)
    pads = rng.randint(0, 5, (2, 2)).tolist()
    padding = [[0, 0], *pads, [0, 0]]
    y = tf.nn.depthwise_conv2d_native(x, filter, stride, padding, dilations=dilation)
    expected = slow_convolution(x, filter * np.eye(3), stride, dilation, pads)
    np.testing.assert_allclose(evaluate(y), expected, atol=1e-12)


@pytest.mark.parametrize("pads", [[[1, 1], [1, 1]], [[0, 0], [0, 0]], [[3, 0], [0, 2]]])
def test_a_large_frozen_convolution_is_accurate_and_keeps_a_nan_in_its_place(pads):
    x, filter = numbers(2, 27, 24, 64), numbers(3, 3, 64, 64)
    given, weights = tf.placeholder(tf.float32), tf.constant(filter, tf.float32)
    y = tf.nn.conv2d(given, weights, ONES, [[0, 0], *pads, [0, 0]])
    spoiled = x.copy()
    spoiled[0, 5, 5, 0] = np.nan
    with tf.Session() as session:
        for images, taps in [(x, filter), (spoiled, filter), (x, -filter)]:
            expected = slow_convolution(images, taps, 1, 1, pads)
            result = session.run(y, {given: images, weights: taps})
            np.testing.assert_allclose(result, expected, atol=2e-4)
    np.testing.assert_allclose(evaluate(y, {given: x}), -expected, atol=2e-4)


def test_grouped_convolution_keeps_the_groups_apart():
    x, filter = numbers(1, 4, 4, 4), numbers(2, 2, 2, 6)
    parts = zip(np.split(x, 2, -1), np.split(filter, 2, -1))
    expected = np.concatenate([slow_convolution(*part, 1, 1, [(0, 0)] * 2) for part in parts], -1)
    grouped = apply("Conv2D", x, filter, strides=ONES, padding="VALID")  # As a loaded graph has it.
    np.testing.assert_allclose(evaluate(grouped), expected)
    check_gradients(lambda *pair: apply("Conv2D", *pair, strides=TWOS, padding="VALID"), x, filter)


IMAGES, FILTER, VECTOR = numbers(2, 3, 3, 2), numbers(2, 2, 2, 2, seed=1), 2 + numbers(2, seed=2)
NO_STATISTICS = np.zeros(0)


def batch_norm(x, scale, *moving, **attrs):
    statistics = moving or (NO_STATISTICS, NO_STATISTICS)
    return apply("FusedBatchNorm", x, scale, scale, *statistics, is_training=not moving, **attrs)


@pytest.mark.parametrize(
    ("function", "arrays"),
    [
        *(
            (getattr(tf.nn, name), [IMAGES[0, 0]])
            for name in ("relu", "relu6", "elu", "selu", "softplus", "softsign", "leaky_relu")
        ),
        (tf.nn.log_softmax, [IMAGES[0, 0]]),
        (tf.nn.bias_add, [IMAGES[0], VECTOR]),
        (lambda x, w: tf.nn.conv2d(x, w, TWOS, "SAME"), [IMAGES[:1], FILTER]),
        (lambda x, w: tf.nn.depthwise_conv2d(x, w, ONES, "SAME"), [IMAGES[:1], FILTER]),
        (lambda x: tf.nn.max_pool(x, TWOS, ONES, "SAME"), [IMAGES[:1]]),
        (lambda x: apply("MaxPoolV2", x, TWOS, TWOS, padding="SAME", T=tf.float64), [IMAGES[:1]]),
        (lambda x: tf.nn.max_pool_with_argmax(x, TWOS, ONES, "SAME")[0], [IMAGES]),
        (lambda x: tf.nn.avg_pool(x, TWOS, TWOS, "SAME"), [IMAGES[:1]]),
        (lambda x: tf.image.resize_nearest_neighbor(x, [2, 5]), [IMAGES[:1] // 0.25]),
        (batch_norm, [IMAGES, VECTOR]),
        (lambda x, g: batch_norm(x, g, data_format="NCHW"), [IMAGES.swapaxes(1, 3), VECTOR]),
        (lambda x, g: batch_norm(x, g, VECTOR, VECTOR), [IMAGES, VECTOR]),
        (lambda x: tf.nn.softmax_cross_entropy_with_logits_v2(np.eye(2), x), [FILTER[0, 0]]),
        (
            lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[1, 0], logits=x),
            [FILTER[0, 0]],
        ),
    ],
)
def test_second_order_gradients(function, arrays):
    check_gradients(lambda *xs: tf.gradients(tf.sin(function(*xs)), xs), *arrays, tolerance=1e-4)


def test_global_normalization_gradient():
    def normalized(*inputs):
        attrs = {"variance_epsilon": 0.01, "scale_after_normalization": True}
        return apply("BatchNormWithGlobalNormalization", *inputs, **attrs)

    check_gradients(normalized, IMAGES[:1], VECTOR, VECTOR, VECTOR, VECTOR)


def test_inference_batch_norm_notices_new_statistics_and_shapes():
    x, mean = tf.placeholder(tf.float32), tf.Variable([1.0, 2.0])
    ones = np.ones(2, np.float32)
    y = tf.nn.fused_batch_norm(x * 1.0, ones, 0 * ones, mean, ones, 0, is_training=False)[0]
    with tf.Session() as session:
        for step in range(6):
            mean.load([step // 2, 0], session)
            given = numbers(1, 3 + step // 3, 200, 2, dtype=np.float32)
            expected = given - [step // 2, 0]
            np.testing.assert_allclose(session.run(y, {x: given}), expected, atol=1e-4)


def test_max_pool_gradient_survives_values_that_are_not_finite():
    x = tf.constant(np.reshape([1.0, 2.0, -np.inf, -np.inf], (1, 1, 4, 1)))
    y = tf.nn.max_pool(x, [1, 1, 2, 1], [1, 1, 2, 1], "SAME")
    upstream = np.reshape([np.inf, 3.0], (1, 1, 2, 1))
    assert evaluate(tf.gradients(y, x, upstream)[0]).ravel().tolist() == [0, np.inf, 3, 0]


def test_unpooling_puts_values_where_the_maxima_were():
    y = tf.nn.max_pool(IMAGES, 3, 3, "VALID")
    unpool = tf.python.ops.gen_nn_ops._max_pool_grad
    spread = evaluate(unpool(IMAGES, y, y, [1, 3, 3, 1], [1, 3, 3, 1], "VALID"))
    np.testing.assert_array_equal(spread, IMAGES * (IMAGES.max((1, 2), keepdims=True) == IMAGES))


def test_fused_ops_equal_their_parts():
    chain = {"fused_ops": ["BiasAdd", "Relu"], "strides": ONES, "padding": "SAME"}
    fused = apply("_FusedConv2D", IMAGES, FILTER, [VECTOR - 2], name="conv", **chain)
    parts = tf.nn.relu(tf.nn.conv2d(IMAGES, FILTER, ONES, "SAME") + (VECTOR - 2))
    np.testing.assert_allclose(*evaluate([fused, parts]))
    a, b = IMAGES[0, 0], FILTER[0, 0]
    product = apply(
        "_FusedMatMul", a, b, [VECTOR], name="m", fused_ops=["BiasAdd"], transpose_b=True
    )
    np.testing.assert_allclose(evaluate(product), a @ b.T + VECTOR)
    with pytest.raises(tf.errors.UnimplementedError, match="Mish within _FusedMatMul"):
        evaluate(apply("_FusedMatMul", a, b, [], name="m", fused_ops=["Mish"]))


def test_quantized_concat_brings_its_parts_to_one_range():
    parts = [tf.quantize([0.0, high], 0.0, high, tf.quint8) for high in (1.0, 5.0)]
    joined = add_op("QuantizedConcat", 0, *map(list, zip(*parts))).outputs
    np.testing.assert_allclose(evaluate(tf.dequantize(*joined)), [0, 1, 0, 5], atol=0.02)


def test_softmax_along_an_axis_that_is_known_only_when_it_runs():
    x, axis = tf.placeholder(tf.float64), tf.placeholder(tf.int32, [])
    result = evaluate(tf.nn.softmax(x, axis), {x: IMAGES, axis: -3})
    np.testing.assert_allclose(result, np.exp(IMAGES) / np.exp(IMAGES).sum(1, keepdims=True))


def test_dropout_keeps_the_mean_and_shares_its_noise():
    x, keep = tf.ones([200, 50]), tf.placeholder(tf.float32)
    dropped = [tf.nn.dropout(x, keep, seed=1), tf.nn.dropout(x, rate=0.5, noise_shape=[None, 1])]
    with tf.Session() as session:
        single, by_row = session.run(dropped, {keep: 0.8})
        assert session.run(dropped[0], {keep: 1}).min() == 1
    assert np.unique(single).tolist() == [0, 1.25]
    assert single.mean() == pytest.approx(1, abs=0.03)
    assert set(by_row.sum(1)) == {0, 100}
    assert tf.nn.dropout(x, 1.0) is x


def test_samplers_follow_their_distributions(tmp_path):
    (tmp_path / "vocab").write_bytes(b"a,1\r\nb,,0\r\n\r\nc,3\r\n")
    samples = [
        tf.nn.log_uniform_candidate_sampler([[0]], 1, 4000, False, 3, seed=1)[0],
        tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 4000, False, 3, tmp_path / "vocab", seed=1)[
            0
        ],
        tf.nn.log_uniform_candidate_sampler([[0]], 1, 50, True, 50)[0],
    ]
    learned = tf.nn.learned_unigram_candidate_sampler([[2] * 6], 6, 9, False, 3)
    with tf.Session() as session:
        zipf, fixed, unique = session.run(samples)
        counts = [session.run(learned.true_expected_count)[0, 0] for _ in range(2)]
    np.testing.assert_allclose(
        np.bincount(zipf) / 4000, np.log([2, 3 / 2, 4 / 3]) / np.log(4), atol=0.03
    )
    np.testing.assert_allclose(np.bincount(fixed) / 4000, [0.25, 0, 0.75], atol=0.03)
    assert sorted(unique) == list(range(50))
    assert counts == [3, 7]


def test_calls_from_before_1_0():
    logits, labels = tf.constant(FILTER[0, 0]) * 2, np.eye(2)
    nn, sample = tf.nn, ([1], [[0.5], [0.5]], [0.5])
    pairs = [
        (f(logits, z, "loss"), f(labels=z, logits=logits))
        for f, z in [
            (nn.softmax_cross_entropy_with_logits, labels),
            (nn.sigmoid_cross_entropy_with_logits, labels),
            (nn.sparse_softmax_cross_entropy_with_logits, [0, 1]),
        ]
    ]
    pairs += [
        [
            nn.sampled_softmax_loss(labels, VECTOR, *order, 1, 2, 1, sample)
            for order in ((logits, [[0], [1]]), ([[0], [1]], logits))
        ]
    ]
    pairs += [(tf.image.resize_images(IMAGES, 2, 5, 1), tf.image.resize_images(IMAGES, [2, 5], 1))]
    for old, new in evaluate(pairs):
        np.testing.assert_array_equal(old, new)
    assert nn.deconv2d(IMAGES, FILTER, [2, 6, 6, 2], TWOS).shape == [2, 6, 6, 2]
    with pytest.raises(ValueError, match=r"was \(logits, labels\).*like \(labels, logits\)"):
        nn.softmax_cross_entropy_with_logits(tf.placeholder(tf.float64), logits)


def test_a_bad_label_says_where_it_is():
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 2], logits=FILTER[0, 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="label value of 2") as caught:
        evaluate(loss)
    fault = fault_of(caught.value)
    assert isinstance(fault, IndexOutOfRange)
    assert (fault.position, fault.value, fault.limit) == ((1,), 2, 2)


def test_a_channel_mismatch_names_the_axes_while_running():
    x = tf.placeholder(tf.float64)
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        evaluate(tf.nn.conv2d(x, FILTER, ONES, "SAME"), {x: numbers(1, 4, 4, 3)})
    fault = fault_of(caught.value)
    assert isinstance(fault, ShapeMismatch)
    assert fault.clash == ((0, 3), (1, 2))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_an_empty_batch_passes_through_a_network_and_its_gradients(dtype):
    x, filter = tf.placeholder(dtype, [None, 4, 4, 2]), tf.constant(FILTER.astype(dtype))
    ones = np.ones(2, np.float32)
    y = tf.nn.relu6(tf.nn.bias_add(tf.nn.conv2d(x, filter, ONES, "SAME"), filter[0, 0, 0]))
    y = tf.nn.fused_batch_norm(
        tf.nn.fused_batch_norm(y, ones, ones)[0], *[ones] * 4, 0.1, "NHWC", False
    )[0]
    y = tf.nn.depthwise_conv2d(tf.nn.lrn(y), filter, ONES, "SAME")
    y = tf.nn.softmax(tf.nn.avg_pool(tf.nn.max_pool(y, 2, 2, "SAME"), 2, 1, "SAME"))
    values = evaluate([y, *tf.gradients(y, [x, filter])], {x: np.zeros((0, 4, 4, 2))})
    assert [value.shape for value in values] == [(0, 2, 2, 4), (0, 4, 4, 2), FILTER.shape]
    assert not values[2].any()


@pytest.mark.parametrize("is_known", [True, False])
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_filter_with_too_few_channels_is_refused(count, is_transposed, is_known):
    def convolved(channels):
        sizes, filter = [1] * (count + 1) + [2], np.ones([1] * count + [channels, 2], "f")
        if not is_known:
            filter = tf.placeholder_with_default(filter, [None] * (count + 2))
        build = getattr(tf.nn, f"conv{count}d" + "_transpose" * is_transposed)
        return evaluate(build(tf.ones(sizes), filter, *[sizes] * is_transposed, 1, "SAME"))

    assert convolved(2).ravel().tolist() == [2, 2]
    refusal = ValueError if is_known else tf.errors.InvalidArgumentError
    with pytest.raises(refusal, match="Grouped convolutions are not supported"):
        convolved(1)
