"""Kernels at their edges: NaN in max and min, denormals, infinite slopes, and their own checks."""

import itertools
import os
import tempfile

import numpy as np
from recording import failure, numbers, run

NAN, INF = np.nan, np.inf
ROWS = np.float32([[NAN, NAN, NAN], [NAN, 1, 2], [1, NAN, 0], [1, 2, NAN], [NAN, -INF, -INF]])


def on(tf, function, *arrays):
    """With the inputs fed, so that nothing is folded or rewritten."""
    feed = {tf.placeholder(a.dtype, a.shape): a for a in map(np.asarray, arrays)}
    return run(tf, function(*feed), feed)


def case_nan_in_maximum_and_minimum(tf):
    one, nan = np.float32(1), np.float32(NAN)
    pairs = [(ROWS, ROWS[::-1]), (ROWS, one), (one, ROWS), (ROWS, nan), (nan, ROWS), (one, nan)]
    return [
        [on(tf, f, *pair) for f in (tf.maximum, tf.minimum) for pair in pairs],
        on(tf, lambda x: tf.clip_by_value(tf.ones_like(x), x, x), ROWS),
        on(tf, lambda x: [tf.sign(x), tf.nn.relu(x), tf.clip_by_value(x, 0, 1)], ROWS),
    ]


def case_nan_in_reductions(tf):
    ids = np.arange(ROWS.size) // 3

    def reduced(x):
        flat, extremes = tf.reshape(x, [-1]), (tf.reduce_max, tf.reduce_min)
        return [
            [[f(x), f(x, 0), f(x, 1), f(x[:, :1], 1)] for f in extremes],
            tf.gradients(tf.reduce_max(x, 1), x),
            [f(flat, ids) for f in (tf.segment_max, tf.segment_min)],
            [f(flat, ids, 5) for f in (tf.unsorted_segment_max, tf.unsorted_segment_min)],
            [tf.argmax(x, 1), tf.argmin(x, 1), tf.nn.top_k(x).indices],
        ]

    return on(tf, reduced, ROWS)


def case_nan_in_pooling(tf):
    def pooled(x):
        flat = tf.nn.max_pool(x, [1, 1, 3, 1], [1, 1, 3, 1], "VALID")
        deep = tf.nn.max_pool3d(x[:, None], [1, 1, 1, 3, 1], [1, 1, 1, 3, 1], "VALID")
        return [flat, deep, tf.gradients(flat, x), tf.gradients(deep, x)]

    return on(tf, pooled, ROWS.reshape(5, 1, 3, 1))


def case_what_underflows_to_zero(tf):
    def small(x):
        half = tf.stack([tf.exp(x / 2)] * 2)
        results = [tf.exp(x), tf.sigmoid(x), tf.nn.softplus(x), 2.7**x]
        results += [tf.nn.softmax(tf.stack([x, 0 * x], -1))[..., 0]]
        results += [tf.reduce_prod(half, 0), tf.cumprod(half)[1]]
        return [[tf.equal(y, 0) for y in results], tf.log(half[0] * half[1]) > -INF]

    inputs = [np.float32([-15, -19, -80, -95]), np.float32(-95), np.float64([-30, -700, -720])]
    return [on(tf, small, x) for x in inputs]


def case_a_product_that_underflows_is_a_divisor_of_zero(tf):
    def divided(x):
        small = x * x
        results = [small / small, x / small, x / -small, tf.div_no_nan(x, small), x / tf.norm(x)]
        return [*results, tf.reciprocal(small), tf.rsqrt(small), x / tf.sqrt(small)]

    inputs = [np.float32([2e-20, 5e-20]), np.float32([1e-19, 2]), np.float32(1e-19)]
    return [on(tf, divided, x) for x in (*inputs, np.float64([1e-154]))]


def case_a_zero_gradient_passes_an_infinite_slope(tf):
    def gradients(x, weights):
        return [tf.gradients(f(x), x, weights) for f in (tf.sqrt, tf.rsqrt, tf.reciprocal)]

    def standardized(image):
        return tf.gradients(tf.image.per_image_standardization(image), image)

    return [
        on(tf, gradients, np.float32([0, 0, 4]), np.float32([0, 1, 1])),
        on(tf, standardized, np.ones((2, 2, 1), np.float32)),
    ]


def case_gradients_of_colours_and_gamma_samples(tf):
    def to_rgb(x):
        return tf.gradients(tf.image.rgb_to_hsv(x) * [1, 10, 100], x)

    def to_alpha(alpha):
        return tf.gradients(tf.random_gamma([2, 3], alpha, 2.0, seed=1), alpha)

    hsv = tf.ones([1, 3])
    ties = np.float32([[0.5, 0.5, 0.5], [0, 0, 0], [0.9, 0.9, 0.1], [0.9, 0.1, 0.1], [0, 1, 1]])
    return [
        on(tf, to_rgb, np.concatenate([ties, np.abs(numbers(8, 3))])),
        tf.gradients(tf.image.hsv_to_rgb(hsv), hsv),
        on(tf, to_alpha, np.float32([0.3, 1, 7, 80])),
    ]


def case_the_first_adjust_contrast(tf):
    inputs = [np.uint8([[[1], [3], [200]]]), 2.0, 0.0, 255.0]
    names = [tf.constant(value).op.name for value in inputs]
    graph_def = tf.get_default_graph().as_graph_def()
    graph_def.versions.producer = 1
    node = graph_def.node.add(name="y", op="AdjustContrast", input=names)
    node.attr["T"].type = tf.uint8.as_datatype_enum
    with tf.Graph().as_default():
        return run(tf, tf.import_graph_def(graph_def, return_elements=["y:0"]))


def case_checks_while_running(tf):
    image, boxes, scores = tf.image, np.abs(numbers(3, 4)), numbers(3)
    logits, one = numbers(4, 1, 3), np.int32([1])

    def distorted(boxes):
        return image.sample_distorted_bounding_box([9, 9, 3], boxes)

    def suppressed(boxes, scores):
        return image.combined_non_max_suppression(boxes, scores, 2, 2)

    return [
        failure(tf, tf.multinomial, logits=boxes, count=one),
        failure(tf, image.non_max_suppression, boxes=boxes, scores=scores, limit=one),
        failure(tf, suppressed, boxes=boxes[None, :, None], scores=numbers(2, 3, 1)),
        failure(tf, distorted, boxes=boxes),
        failure(tf, distorted, boxes=boxes[None] * NAN),
        failure(tf, image.flip_left_right, x=boxes),
        failure(tf, image.grayscale_to_rgb, x=logits),
        failure(tf, image.adjust_gamma, x=logits, gamma=np.float32(-1)),
        failure(tf, lambda a, b: image.psnr(a, b, 1.0), a=logits, b=logits[:1]),
        failure(tf, tf.signal.rfft, x=scores, length=-one),
        failure(tf, tf.nn.ctc_greedy_decoder, logits=logits, lengths=9 * one),
        failure(
            tf, tf.fake_quant_with_min_max_vars_per_channel, x=boxes, a=-boxes[0, :1], b=boxes[0]
        ),
        on(tf, lambda x: tf.as_string(x, 1, width=6, fill="0"), ROWS[3:]),
    ]


def reads(tf, dataset, count=6, passes=1):
    """What each read gives: an element, or the class of an error."""
    iterator = tf.data.make_initializable_iterator(dataset)
    element, found = iterator.get_next(), []
    with tf.Session() as session:
        for read in range(count * passes):
            if read % count == 0:
                session.run(iterator.initializer)
            try:
                found.append(session.run(element))
            except tf.errors.OpError as error:
                found.append(type(error).__name__)
    return found


def case_datasets_after_an_error(tf):
    counting = tf.data.Dataset.range
    failing = counting(7).map(lambda v: v // tf.cast(tf.not_equal(v, 2), tf.int64))
    uneven = counting(4).map(lambda v: (tf.range(v), tf.range(2)))
    datasets = [failing.batch(2), failing.batch(9, True), failing.take(9).batch(2)]
    datasets += [failing.batch(2).apply(tf.data.experimental.ignore_errors()), uneven.unbatch()]
    return [reads(tf, dataset) for dataset in datasets]


def case_datasets_on_the_edge(tf):
    Dataset, calls = tf.data.Dataset, itertools.count()
    counted = Dataset.range(2).map(
        lambda _: tf.py_func(lambda: np.int64(next(calls)), [], tf.int64)
    )
    verdict = tf.placeholder_with_default([True], None)
    with tempfile.TemporaryDirectory() as folder:
        records = os.path.join(folder, "records")
        with open(records, "w") as file:
            file.write("abcde")
        return [
            reads(tf, counted.cache(os.path.join(folder, "cache")), 3, passes=2),
            reads(tf, tf.data.FixedLengthRecordDataset(records, 2), 1),
            reads(tf, Dataset.range(2).filter(lambda _: verdict), 3),
            reads(tf, Dataset.from_generator(lambda: [300, -1], tf.uint8), 2),
        ]
