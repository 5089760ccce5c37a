"""The builders of arithmetic, reductions, clipping and signals."""

import numpy as np
from recording import nodes, numbers, raised, run, static_shape

X = numbers(2, 3)
POSITIVE = numbers(2, 3, seed=1) / 2.5 + 0.5
CUBE = numbers(2, 3, 4, seed=2)
WHOLE = np.array([[7, -7, 3], [0, 5, -1]], np.int32)
DIVISORS = np.array([2, 3, -2], np.int32)


def results(tf, tensors):
    """Each one's value and static shape."""
    flat = tf.nest.flatten(tensors)
    return [[value, static_shape(tensor)] for tensor, value in zip(flat, run(tf, flat))]


def by_name(tf, namespace, names, *arguments, **options):
    made = {name: getattr(namespace, name)(*arguments, **options) for name in names.split()}
    return dict(zip(sorted(made), results(tf, made)))


def case_operator_nodes(tf):
    x, n = tf.placeholder(tf.float32, [2, 2], "x"), tf.placeholder(tf.int32, [2], "n")
    flags = [x < 1, x <= 1, x > 1, x >= 1]
    _ = [x + 1, 1 + x, x - 1, 1 - x, x * 2, 2 * x, x / 2, 2 / x, x // 2, x % 2, x**2, 2**x, n / 2]
    _ = [-x, abs(x), x @ x, flags[0] & flags[1], flags[0] | flags[1], ~flags[0]]
    return nodes(tf)


def case_builder_nodes(tf):
    x, anything = tf.placeholder(tf.float32, [2, 2], "x"), tf.placeholder(tf.float32)
    _ = [tf.add(x, 1), tf.subtract(x, 1), tf.multiply(x, 2), tf.divide(x, 2), tf.div(x, 2)]
    _ = [tf.matmul(x, x), tf.matmul(anything, x), tf.reduce_mean(x), tf.reduce_sum(x, 1)]
    _ = [tf.reduce_max(anything), tf.argmax(x, 1), tf.cast(x, tf.int32), tf.to_int64(x)]
    _ = [tf.range(3), tf.add_n([x, x]), tf.clip_by_value(x, 0, 1), tf.pow(x, 2), tf.cumsum(x)]
    _ = [tf.random_normal([2]), tf.random_uniform([2]), tf.truncated_normal([2])]
    _ = [tf.multinomial(x, 1), tf.nn.top_k(x), tf.nn.in_top_k(x, [0, 1], 1), tf.sigmoid(x)]
    return nodes(tf)


def case_unary(tf):
    anywhere = """abs acos asin asinh atan atanh bessel_i0 bessel_i0e bessel_i1 bessel_i1e ceil cos
        cosh erf erfc exp expm1 floor is_finite is_inf is_nan lgamma log1p log_sigmoid negative
        reciprocal rint round sigmoid sign sin sinh square tan tanh"""
    return [
        by_name(tf, tf.math, anywhere, X),
        by_name(tf, tf.math, "acosh digamma log rsqrt sqrt", POSITIVE + 1),
        by_name(tf, tf.math, "abs angle conj imag real", tf.complex(X, POSITIVE)),
        by_name(tf, tf, "to_double to_float to_int32 to_int64 to_complex64", X * 5),
        results(tf, [tf.saturate_cast(X * 999, tf.int8), tf.bitwise.invert(WHOLE)]),
    ]


def case_binary(tf):
    arithmetic = """add div divide floor_div floordiv floormod maximum minimum mod multiply
        squared_difference subtract truediv truncatemod equal not_equal less less_equal greater
        greater_equal"""
    positive = "atan2 divide_no_nan igamma igammac multiply_no_nan nextafter pow xdivy xlogy"
    bits = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
    x, whole = tf.constant(X), tf.constant(WHOLE)
    special = [
        tf.zeta(X + 2, POSITIVE),
        tf.polygamma(2.0, POSITIVE),
        tf.betainc(2.0, 3.0, POSITIVE),
    ]
    return [
        by_name(tf, tf, arithmetic + " realdiv", x, POSITIVE[0]),
        by_name(tf, tf, arithmetic + " truncatediv", whole, DIVISORS),
        by_name(tf, tf.math, positive, POSITIVE * 3, POSITIVE[0]),
        by_name(tf, tf.bitwise, bits, WHOLE, abs(DIVISORS)),
        by_name(tf, tf, "logical_and logical_or logical_xor", X > 0, WHOLE > 0),
        results(tf, [special, tf.scalar_mul(2, x), tf.accumulate_n([x, x]), tf.cross(X, POSITIVE)]),
    ]


def case_reductions(tf):
    names = """count_nonzero reduce_euclidean_norm reduce_logsumexp reduce_max reduce_mean
        reduce_min reduce_prod reduce_std reduce_sum reduce_variance"""
    return [
        by_name(tf, tf.math, names, CUBE),
        by_name(tf, tf.math, names, CUBE, [0, -1], True),
        by_name(tf, tf, "reduce_all reduce_any", X > 0, reduction_indices=1, keep_dims=True),
        by_name(tf, tf, "argmax argmin arg_max arg_min cumprod cumsum reduce_mean", WHOLE, 1),
        by_name(tf, tf.math, "cumsum cumulative_logsumexp", X, 1, exclusive=True, reverse=True),
        results(tf, [tf.range(1, 2, 0.3), tf.range(3, dtype=tf.float64), tf.linspace(0.0, 1.0, 4)]),
    ]


def case_errors(tf):
    x, n = tf.constant(X), tf.constant(WHOLE)
    return [
        *(raised(lambda y: x + y, y) for y in (n, [1.0, 2.0], "text")),
        *(raised(lambda: n * 0.5), raised(lambda: 0.5 * n), raised(lambda: x / n)),
        *(raised(tf.matmul, x, x), raised(tf.sqrt, n), raised(tf.reduce_sum, x, 2)),
        *(raised(tf.add_n, []), raised(tf.range, 3, 1), raised(tf.nn.top_k, x, 4)),
        raised(tf.random_uniform, [2], dtype=tf.int32),
        raised(run, tf, n // tf.placeholder_with_default(0, [])),
        raised(run, tf, tf.check_numerics(x / 0, "x")),
        raised(run, tf, tf.verify_tensor_all_finite(tf.log(x), "x")),
    ]


def case_clipping(tf):
    sparse = tf.IndexedSlices(tf.constant(X), tf.constant([0, 2]))
    (dense, nothing, rows), norm = tf.clip_by_global_norm([tf.constant(CUBE), None, sparse], 1.5)
    made = [dense, rows.values, norm, tf.global_norm([X]), tf.clip_by_value(X, -0.1, POSITIVE[0])]
    made += [
        tf.clip_by_norm(X, 0.4, [1]),
        tf.clip_by_norm(X * 0, 1),
        tf.clip_by_average_norm(X, 0.1),
    ]
    return nothing, results(tf, made)


def case_segments(tf):
    data, ids = CUBE.reshape(6, 4), [0, 0, 1, 3, 3, 3]
    ordered = "segment_max segment_mean segment_min segment_prod segment_sum"
    unsorted = ordered.replace("seg", "unsorted_seg") + " unsorted_segment_sqrt_n"
    sparse = "segment_mean segment_sqrt_n segment_sum"
    return [
        by_name(tf, tf, ordered, data, ids),
        by_name(tf, tf, unsorted, data, [2, 0, -1, 2, 0, 1], 4),
        by_name(tf, tf.sparse, sparse, data, [5, 1, 1], [0, 0, 2], num_segments=4),
    ]


def case_ordering(tf):
    made = [tf.sort(CUBE, 1), tf.argsort(X, direction="DESCENDING"), tf.sort(WHOLE)]
    made += [tf.nn.top_k(numbers(2, 600), 3), tf.nn.top_k(np.arange(600) % 7, 3)]
    made += [tf.nn.in_top_k(X, [0, 2], 2), tf.contrib.nn.nth_element(X, 1, True)]
    made += [tf.searchsorted(np.sort(X), POSITIVE, "right"), tf.bincount([1, 1, 4], minlength=6)]
    made += [tf.bincount([1, 1, 4], [0.5, 1, 2]), tf.histogram_fixed_width(CUBE, [-0.5, 1.0], 4)]
    made += [
        tf.confusion_matrix([1, 2, 2], [0, 2, 2]),
        tf.confusion_matrix([1], [0], 3, weights=[4]),
    ]
    return run(tf, tf.nest.flatten(made))


def case_signals(tf):
    signal, wave = tf.contrib.signal, numbers(2, 30)
    spectra = signal.stft(wave, 6, 2)
    made = [spectra, signal.stft(wave, 8, 7, 16, signal.hamming_window, pad_end=True)[0, 4]]
    made += [signal.inverse_stft(spectra, 6, 2, window_fn=signal.inverse_stft_window_fn(2))]
    made += [
        signal.frame(CUBE, 2, 2, True, 9, axis=1),
        signal.hann_window(5),
        signal.hann_window(1),
    ]
    made += [tf.spectral.irfft(tf.spectral.rfft(X, [8])), tf.ifft2d(tf.fft(tf.complex(X, X)))]
    made += [tf.spectral.irfft2d(tf.spectral.rfft2d(CUBE))]
    return results(tf, [[tf.real(x), tf.imag(x)] for x in made])


def case_seeds(tf):
    seeds = [tf.get_seed(None), tf.get_seed(5)]
    tf.set_random_seed(0)
    seeds += [tf.get_seed(0), tf.get_seed(2**31 + 4)]
    op = tf.random_uniform([2]).graph.get_operation_by_name("random_uniform/RandomUniform")
    return seeds, op.get_attr("seed"), op.get_attr("seed2")


def case_mel_features(tf):
    filters = tf.contrib.signal.linear_to_mel_weight_matrix(4, 12, 8000, 0.0)
    return results(tf, [filters, tf.contrib.signal.mfccs_from_log_mel_spectrograms(CUBE)])


def case_composed_functions(tf):
    made = [tf.lbeta(POSITIVE), tf.math.polyval([2.0, -1.0, 3.0], X)]
    return results(tf, [made, tf.math.reciprocal_no_nan([0.0, 4.0])])
