"""tf.nn: the names, static shapes, values and gradients of what each function builds."""

import numpy as np
from recording import numbers, raised, run, static_shape

ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]


def observed(tf, function, *arrays, differentiable=True, named=True):
    """Call a builder on placeholders whose first size is unknown, in a graph of its own."""
    with tf.Graph().as_default():
        first, *rest = arrays
        inputs = [tf.placeholder(first.dtype, (None, *first.shape[1:]))]
        inputs += [tf.placeholder(array.dtype, array.shape) for array in rest]
        outputs = tf.nest.flatten(function(*inputs))
        result = {"shapes": [static_shape(output) for output in outputs]}
        if named:
            result["names"] = [output.name for output in outputs]
        fetches = {"values": outputs}
        if differentiable:
            loss = tf.add_n([tf.reduce_sum(tf.sin(y)) for y in outputs if y.dtype.is_floating])
            gradients = tf.gradients(loss, [x for x in inputs if x.dtype.is_floating])
            fetches["gradients"] = [tf.convert_to_tensor(g) for g in gradients if g is not None]
        return {**result, **run(tf, fetches, dict(zip(inputs, arrays)))}


def case_activations(tf):
    names = "relu relu6 elu selu softplus softsign leaky_relu crelu softmax log_softmax l2_loss"
    x = 8 * numbers(2, 5)
    return {
        **{name: observed(tf, getattr(tf.nn, name), x) for name in names.split()},
        "swish": observed(tf, tf.nn.swish, x, named=False),
        "steep": observed(tf, lambda x: tf.nn.leaky_relu(x, 3.0), x),
        "axis": observed(tf, lambda x: tf.nn.softmax(x, dim=1), numbers(2, 3, 2)),
        "zero_fraction": observed(tf, tf.nn.zero_fraction, x.clip(0), differentiable=False),
    }


def case_dense(tf):
    x, w, b = numbers(2, 3), numbers(3, 4, seed=1), numbers(4, seed=2)
    return [
        observed(tf, tf.nn.xw_plus_b, x, w, b),
        observed(tf, tf.nn.relu_layer, x, w, b),
        observed(tf, tf.nn.bias_add, numbers(2, 3, 4), b),
        observed(tf, lambda x, b: tf.nn.bias_add(x, b, "NCHW"), numbers(2, 4, 1, 2), b),
    ]


def case_convolutions(tf):
    nn, x, w = tf.nn, numbers(2, 6, 5, 3), numbers(3, 2, 3, 2, seed=1)
    explicit = [[0, 0], [1, 2], [0, 1], [0, 0]]
    functions = {
        "same": lambda x, w: nn.conv2d(x, w, TWOS, "SAME"),
        "valid": lambda x, w: nn.conv2d(x, filters=w, strides=1, padding="VALID"),
        "explicit": lambda x, w: nn.conv2d(x, w, ONES, explicit),
        "convolution": lambda x, w: nn.convolution(x, w, "SAME", strides=[2, 1]),
        "atrous": lambda x, w: nn.atrous_conv2d(x, w, 2, "SAME"),
        "depthwise": lambda x, w: nn.depthwise_conv2d(x, w, TWOS, "SAME"),
        "native": lambda x, w: nn.depthwise_conv2d_native(x, w, ONES, "VALID"),
        "rate": lambda x, w: nn.depthwise_conv2d(x, w, ONES, "SAME", rate=[2, 2]),
        "separable": lambda x, w: nn.separable_conv2d(x, w, numbers(1, 1, 6, 2), ONES, "SAME"),
        "1d": lambda x, w: nn.conv1d(x[:, 0], w[0], 2, "SAME"),
        "3d": lambda x, w: nn.conv3d(x[None], w[None], [1, 1, 2, 1, 1], "SAME"),
        "dilation": lambda x, w: nn.dilation2d(x, w[..., 0], ONES, TWOS, "SAME"),
        "erosion": lambda x, w: nn.erosion2d(x, w[..., 0], TWOS, ONES, "VALID"),
        "patches": lambda x, w: tf.extract_image_patches(x, TWOS, TWOS, ONES, "SAME"),
    }
    return {name: observed(tf, function, x, w) for name, function in functions.items()}


def case_transposed_convolutions(tf):
    nn, y, w = tf.nn, numbers(2, 3, 3, 2), numbers(3, 2, 4, 2, seed=1)
    functions = [
        lambda y, w: nn.conv2d_transpose(y, w, [2, 6, 5, 4], TWOS),
        lambda y, w: nn.conv2d_transpose(y, w, [tf.shape(y)[0], 5, 4, 4], ONES, "VALID"),
        lambda y, w: nn.conv2d_backprop_input([2, 3, 3, 4], w, y, ONES, "SAME"),
        lambda y, w: nn.conv2d_backprop_filter(y, [2, 2, 2, 2], y, ONES, "SAME"),
        lambda y, w: nn.conv3d_transpose(y[None], w[None], [1, 2, 3, 6, 4], [1, 1, 1, 2, 1]),
        lambda y, w: nn.conv1d_transpose(y[:, 0], w[0], [2, 6, 4], 2),
        lambda y, w: nn.atrous_conv2d_transpose(y, w, [2, 3, 3, 4], 2, "SAME") + 0,
    ]
    results = [observed(tf, function, y, w) for function in functions]
    del results[-1]["shapes"], results[-1]["names"]  # 1.15 goes through the batch for this one.
    return results


def case_pooling(tf):
    nn, x = tf.nn, numbers(2, 5, 4, 2)
    functions = [
        lambda x: nn.max_pool(x, [1, 3, 3, 1], TWOS, "SAME"),
        lambda x: nn.max_pool(tf.round(x) + 0 * x, TWOS, TWOS, "VALID"),
        lambda x: nn.avg_pool(x, [1, 3, 2, 1], TWOS, "SAME"),
        lambda x: nn.max_pool2d(x, 2, 1, "SAME"),
        lambda x: nn.avg_pool2d(x, 2, 2, "VALID"),
        lambda x: nn.max_pool1d(x[:, 0], 2, 2, "SAME"),
        lambda x: nn.avg_pool1d(x[:, 0], 3, 1, "SAME"),
        lambda x: nn.max_pool3d(x[None], 2, 2, "SAME"),
        lambda x: nn.avg_pool3d(x[None], 2, 2, "SAME"),
        lambda x: nn.max_pool_v2(x, 2, 2, "SAME") * 1,
        lambda x: nn.avg_pool_v2(x, 2, 2, "SAME") * 1,
        lambda x: nn.pool(x, [2, 2], "MAX", "VALID", dilation_rate=[2, 2]),
        lambda x: nn.pool(x[:, 0], [2], "AVG", "SAME", strides=[2]) * 1,
        lambda x: tuple(nn.max_pool_with_argmax(x, TWOS, TWOS, "SAME")),
    ]
    return [observed(tf, function, x) for function in functions]


def case_normalization(tf):
    nn, x, a, b = tf.nn, numbers(2, 3, 2, 3), numbers(3, seed=1), 2 + numbers(3, seed=2)
    functions = [
        lambda x, a, b: nn.moments(x, [0, 1, 2]),
        lambda x, a, b: nn.moments(x, [1], keep_dims=True),
        lambda x, a, b: nn.batch_normalization(x, a, b, a, b, 1e-3),
        lambda x, a, b: nn.batch_normalization(x, a, b, None, None, 1e-3),
        lambda x, a, b: nn.batch_norm_with_global_normalization(x, a, b, a, b, 1e-3, False),
        lambda x, a, b: nn.fused_batch_norm(x, b, a),
        lambda x, a, b: nn.fused_batch_norm(x, b, a, a, b, is_training=False)[0],
        lambda x, a, b: nn.l2_normalize(x, dim=1),
        lambda x, a, b: nn.lrn(x, 1, 2.0, 0.5, 0.75),
        lambda x, a, b: nn.local_response_normalization(x),
        lambda x, a, b: nn.normalize_moments(*nn.sufficient_statistics(x, [0, 1, 2], a)),
        lambda x, a, b: [m * 1 for m in nn.weighted_moments(x, [0, 3], b, keep_dims=True)],
    ]
    return [observed(tf, function, x, a, b) for function in functions]


def case_cross_entropies(tf):
    nn, logits = tf.nn, 4 * numbers(2, 3, 4)
    dense, sparse = np.abs(numbers(2, 3, 4, seed=1)), np.array([[0, 3, 1], [2, 2, 0]])
    functions = [
        lambda z, x: nn.softmax_cross_entropy_with_logits(labels=z, logits=x),
        lambda z, x: nn.softmax_cross_entropy_with_logits(labels=z[0], logits=x[0], name="loss"),
        lambda z, x: nn.softmax_cross_entropy_with_logits_v2(z, x),
        lambda z, x: nn.sigmoid_cross_entropy_with_logits(labels=z, logits=x),
        lambda z, x: nn.weighted_cross_entropy_with_logits(targets=z, logits=x, pos_weight=3.0),
        lambda z, x: nn.log_poisson_loss(3 * z, x / 4, True) * 1,
        lambda z, x: nn.sparse_softmax_cross_entropy_with_logits(labels=sparse, logits=x) * 1,
        lambda z, x: nn.sparse_softmax_cross_entropy_with_logits(labels=sparse[0], logits=x[0]),
    ]
    across = nn.softmax_cross_entropy_with_logits_v2(dense, logits, axis=1)
    return [run(tf, across), *(observed(tf, function, dense, logits) for function in functions)]


def case_sampled_losses(tf):
    x, w, b = numbers(2, 3), numbers(6, 3, seed=1), numbers(6, seed=2)
    labels = np.array([[1, 4], [0, 2]])
    sample = ([5, 1, 3], np.float32([[0.5, 0.2], [0.7, 0.3]]), np.float32([0.1, 0.5, 0.4]))
    results = [
        observed(
            tf,
            lambda x, w, b, f=f: f(w, b, tf.constant(labels), x, 3, 6, 2, sample),
            x,
            w,
            b,
            named=False,
        )
        for f in (tf.nn.nce_loss, tf.nn.sampled_softmax_loss)
    ]
    hits = tf.nn.compute_accidental_hits(labels, [2, 1, 5], 2)
    expected = [
        tf.nn.all_candidate_sampler(labels, 2, 6, True),
        tf.nn.uniform_candidate_sampler(labels, 2, 3, False, 6)[1:],
        tf.nn.log_uniform_candidate_sampler(labels, 2, 3, False, 6)[1],
        tf.nn.learned_unigram_candidate_sampler(labels, 2, 3, False, 6)[1],
        tf.nn.fixed_unigram_candidate_sampler(
            labels, 2, 3, False, 6, distortion=0.75, num_reserved_ids=1, unigrams=[9, 5, 4, 2, 1]
        )[1],
    ]
    return [results, run(tf, [hits, expected])]


def case_ctc(tf):
    logits, lengths = 3 * numbers(6, 2, 4), [6, 4]

    def loss(x, **options):
        places = [[0, 0], [0, 1], [0, 2], [1, 0]]
        return tf.nn.ctc_loss(tf.SparseTensor(places, [1, 1, 2, 0], [2, 3]), x, lengths, **options)

    variants = [{}, {"ctc_merge_repeated": False}, {"preprocess_collapse_repeated": True}]
    decoders = [
        tf.nn.ctc_greedy_decoder(logits, lengths),
        tf.nn.ctc_beam_search_decoder(logits, lengths, top_paths=2)[0],
        tf.nn.ctc_beam_search_decoder_v2(logits, lengths, top_paths=3)[0],
    ]
    losses = [observed(tf, lambda x, o=o: loss(x, **o), logits) for o in variants]
    return [losses, run(tf, decoders)]


def case_quantization(tf):
    x, low, high = 4 * numbers(3, 4), np.float32(-2.3), np.float32(3.1)
    results = []
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for dtype in (tf.quint8, tf.qint8):
            quantized = tf.quantize(x, low, high, dtype, mode)
            results.append(run(tf, [tf.dequantize(*quantized, mode=mode), *quantized[1:]]))
    per_channel = (low + numbers(4), high + numbers(4))
    return [
        results,
        observed(tf, lambda x: tf.fake_quant_with_min_max_args(x, low, high, 4), x),
        observed(tf, tf.fake_quant_with_min_max_vars, x, np.array(low), np.array(high)),
        observed(tf, tf.fake_quant_with_min_max_vars_per_channel, x, *per_channel),
    ]


def case_refusals(tf):
    nn, x = tf.nn, tf.placeholder(tf.float32, [None, 4, 4, 3])
    logits, labels = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int32, [None, 1])
    return [
        raised(nn.conv2d, x, numbers(2, 2, 2, 2), ONES, "SAME"),
        raised(nn.conv2d, x, numbers(7, 7, 3, 2), ONES, "VALID"),
        raised(nn.conv2d, x, numbers(2, 2, 3, 2), ONES, "same"),
        raised(nn.conv2d, x, numbers(2, 2, 3, 2, dtype=np.float64), ONES, "SAME"),
        raised(nn.conv2d, logits, numbers(2, 2, 3, 2), ONES, "SAME"),
        raised(nn.max_pool, x, [1, 5, 5, 1], ONES, "VALID"),
        raised(nn.bias_add, x, numbers(2)),
        raised(nn.dropout, x, 0.0),
        raised(nn.dropout, labels, 0.5),
        raised(nn.sparse_softmax_cross_entropy_with_logits, labels=labels, logits=logits),
        raised(nn.sigmoid_cross_entropy_with_logits, labels=logits[:, 0], logits=logits),
    ]


def case_volume_patches(tf):
    x, window, steps = numbers(1, 3, 4, 2, 2), [1, 2, 2, 1, 1], [1, 2, 1, 1, 1]
    patches = [tf.extract_volume_patches(x, window, steps, pad) for pad in ("SAME", "VALID")]
    return run(tf, patches), [static_shape(each) for each in patches]


def case_fractional_pooling_into_equal_cells(tf):
    x, results = tf.constant(numbers(2, 4, 6, 2)), []
    for pool in (tf.nn.fractional_max_pool, tf.nn.fractional_avg_pool):
        for overlapping in (False, True):
            outputs = list(pool(x, [1, 2, 3, 1], overlapping=overlapping))
            results.append(run(tf, outputs + tf.gradients(outputs[0] ** 2, x)))
            results.append(static_shape(outputs[0]))
    return results


def case_fractional_pooling_into_random_cells(tf):
    x, results = numbers(1, 25, 17, 1), []
    for pseudo_random in (False, True):
        pooled, rows, columns = run(
            tf, tf.nn.fractional_avg_pool(x, [1, 1.5, 2.3, 1], pseudo_random)
        )
        last_cell = x[0, rows[-2] :, columns[-2] :]
        widths = [np.sort(np.diff(cuts)) for cuts in (rows, columns)]
        results.append([widths, pooled.shape, np.isclose(pooled[0, -1, -1, 0], last_cell.mean())])
    return results


def case_ctc_needs_labels_and_time_for_them(tf):
    def error(places, lengths):
        labels = tf.SparseTensor(places, [0] * len(places), [2, 1])
        return raised(run, tf, tf.nn.ctc_loss(labels, numbers(3, 2, 3), lengths))

    return error([[0, 0]], [3, 3]), error([[0, 0], [1, 0]], [3, 0]), error([[0, 0], [1, 0]], [3, 1])
