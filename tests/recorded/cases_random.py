"""Seeded random ops. Each runs several times, which shows how far a call advances its stream."""

import numpy as np
from recording import numbers, raised


def runs(tf, fetches, count=3):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [session.run(fetches) for _ in range(count)]


def case_plain_distributions(tf):
    draws = [
        draw(shape, dtype=dtype, seed=5)
        for draw in (tf.random_uniform, tf.random_normal, tf.truncated_normal)
        for dtype in (tf.float16, tf.float32, tf.float64)
        for shape in ([], [7])
    ]
    large = [draw([201, 199], seed=2**40) for draw in (tf.random_uniform, tf.truncated_normal)]
    return runs(tf, [draws, large, tf.random_normal([0], seed=1)], 2)


def case_integers(tf):
    return runs(
        tf,
        [
            tf.random_uniform([5], -3, 100, tf.int32, seed=0),
            tf.random_uniform([5], -(2**31), 2**31 - 1, tf.int32, seed=-4),
            tf.random_uniform([3], -(2**40), 2**50, tf.int64, seed=1),
        ],
    )


def case_a_graph_seed(tf):
    tf.set_random_seed(0)
    return runs(tf, [tf.random_uniform([2]), tf.random_normal([2]), tf.random_normal([2], seed=0)])


def case_shuffles_and_classes(tf):
    rows = [np.arange(size) for size in (0, 1, 2, 5, 6, 30)] + [numbers(4, 2), np.int32(3)]
    logits = np.float32([[0, 1, -np.inf, 2], [1, 1, 1, 1]])
    classes = [tf.multinomial(logits, count, seed=3) for count in (0, 1, 4, 5)]
    return runs(tf, [[tf.random_shuffle(each, seed=2) for each in rows], classes])


def case_gamma(tf):
    alphas = [0.05, 0.7, 1.0, 1.2, 40.0]
    return runs(
        tf,
        [
            tf.random_gamma([4], alphas, seed=1),
            tf.random_gamma([500], alphas, [[1.0], [2.0]], tf.float64, seed=2),
        ],
        2,
    )


def case_poisson(tf):
    rates = np.array([0, 0.5, 9.5, 10, 300])
    draws = [tf.random_poisson(rates.astype(t), [4], seed=1) for t in ("f2", "f4", "f8", "i4")]
    return runs(tf, [draws, tf.random_poisson(rates, [500], tf.float64, seed=2)], 2)


def case_draws_in_a_loop(tf):
    def draw(_):
        return tf.random_uniform([2], seed=1)

    return runs(tf, tf.map_fn(draw, tf.zeros(3), parallel_iterations=1), 2)


def case_dropout(tf):
    x = tf.ones([3, 6])
    return runs(
        tf,
        [
            tf.nn.dropout(x, 0.7, seed=1),
            tf.nn.dropout(x, noise_shape=[3, 1], rate=0.4, seed=2),
            tf.layers.dropout(x, 0.3, seed=3, training=True),
            tf.contrib.layers.dropout(x, 0.3, seed=4),
        ],
        2,
    )


def case_dropout_wrapper(tf):
    cells, x = tf.nn.rnn_cell, tf.ones([2, 4])
    zeros = []
    for variational in (False, True):
        cell = cells.MultiRNNCell([cells.LSTMCell(4, name=f"c{variational}") for _ in range(2)])
        cell = cells.DropoutWrapper(cell, 0.5, 0.6, 0.7, variational, 4, tf.float32, seed=3)
        state = tf.nest.map_structure(tf.ones_like, cell.zero_state(2, tf.float32))
        zeros.append([tf.equal(part, 0) for part in tf.nest.flatten(cell(x, state))])
    return runs(tf, zeros, 2)


def case_initializers(tf):
    kinds, layers = tf.initializers, tf.contrib.layers
    names = "glorot_normal glorot_uniform he_normal he_uniform lecun_normal lecun_uniform "
    names += "orthogonal random_normal random_uniform truncated_normal uniform_unit_scaling"
    made = {name: getattr(kinds, name)(seed=1) for name in names.split()}
    made["untruncated"] = kinds.variance_scaling(2.0, "fan_out", "untruncated_normal", seed=1)
    made["xavier"] = layers.xavier_initializer(seed=1)
    made["xavier_normal"] = layers.xavier_initializer(False, seed=1)
    made["scaling"] = layers.variance_scaling_initializer(seed=1)
    shapes = [[3, 2], [2, 1, 1, 4]]
    return runs(tf, {name: [make(shape) for shape in shapes] for name, make in made.items()}, 1)


def case_distributions(tf):
    kinds = tf.distributions
    made = {
        "normal": kinds.Normal([0.0, 1.0], 2.0),
        "uniform": kinds.Uniform([0.0, 1.0], 3.0),
        "beta": kinds.Beta([0.5, 2.0], 3.0),
        "bernoulli": kinds.Bernoulli(probs=[0.3, 0.6]),
        "categorical": kinds.Categorical(numbers(2, 4)),
        "gamma": kinds.Gamma([0.5, 2.0], 3.0),
        "laplace": kinds.Laplace([0.0, 1.0], 2.0),
        "diagonal": tf.contrib.distributions.MultivariateNormalDiag([0.0, 1.0], [1.0, 2.0]),
    }
    return runs(tf, {name: each.sample([3, 2], seed=4) for name, each in made.items()}, 2)


def case_candidate_samplers(tf):
    nn, true = tf.nn, [[1, 4], [4, 0]]
    counts = [5, 1, 9, 2, 2, 30, 1, 4]
    fetches = {}
    for unique in (False, True):
        given = (true, 2, 6, unique, 10)
        fetches[unique] = [
            nn.uniform_candidate_sampler(*given, seed=1),
            nn.log_uniform_candidate_sampler(*given, seed=1),
            nn.learned_unigram_candidate_sampler(*given, seed=1),
            nn.fixed_unigram_candidate_sampler(
                *given, distortion=0.75, num_reserved_ids=2, unigrams=counts, seed=1
            ),
        ]
    return runs(tf, fetches)


def case_a_sharded_unigram_sampler(tf):
    sharded = {"num_shards": 2, "shard": 1, "unigrams": [5, 1, 9, 2, 2, 30, 1, 4], "seed": 1}
    return runs(tf, tf.nn.fixed_unigram_candidate_sampler([[1]], 1, 6, False, 4, **sharded), 1)


def case_a_sampled_loss(tf):
    given = (numbers(20, 3), numbers(20), tf.constant([[1], [7]]), numbers(2, 3), 5, 20)
    return runs(tf, tf.nn.sampled_softmax_loss(*given, seed=1))


def case_image_augmentation(tf):
    image, one, many = tf.image, np.abs(numbers(2, 2, 3)), numbers(6, 2, 2, 1)
    return runs(
        tf,
        {
            "crop": tf.random_crop(numbers(5, 6, 1), [2, 2, 1], seed=1),
            "flip": [image.random_flip_left_right(x, seed=2) for x in (one, many)],
            "upend": [image.random_flip_up_down(x, seed=3) for x in (one, many)],
            "brightness": image.random_brightness(one, 0.3, seed=4),
            "contrast": image.random_contrast(one, 0.5, 1.5, seed=5),
            "hue": image.random_hue(one, 0.3, seed=6),
            "saturation": image.random_saturation(one, 0.5, 1.5, seed=7),
        },
    )


def case_distorted_boxes(tf):
    sample, boxes = tf.image.sample_distorted_bounding_box, [[[0.1, 0.2, 0.7, 0.9]]]
    made = [
        sample([224, 300, 3], boxes, seed=1),
        sample([17, 9, 3], boxes, 2, 3, 0.8, [0.5, 2.0], [0.3, 0.9], 5),
    ]
    return runs(tf, [tf.concat(each[:2], 0) for each in made], 25)


def case_fractional_pooling(tf):
    x, ratios = numbers(1, 23, 12, 1), [1, 1.7, 2, 1]
    made = [
        tf.nn.fractional_max_pool(x, ratios, pseudo, deterministic=True, seed=1, seed2=2)[1:]
        for pseudo in (False, True)
    ]
    return runs(tf, made, 2), raised(lambda: runs(tf, tf.nn.fractional_avg_pool(x, ratios, seed=1)))


def case_a_shuffling_queue(tf):
    queue = tf.RandomShuffleQueue(30, 2, tf.int32, [()], seed=1)
    fill, one, many = queue.enqueue_many([tf.range(10)]), queue.dequeue(), queue.dequeue_many(6)
    with tf.Session() as session:
        return [session.run(step) for step in (fill, one, many, fill, many, one)]


def case_a_shuffling_producer(tf):
    rows = tf.train.range_input_producer(5, seed=1).dequeue_many(15)
    with tf.Session() as session:
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(session, coordinator)
        found = session.run(rows)
        coordinator.request_stop()
        coordinator.join(threads)
    return found


def passes(tf, dataset, count=18):
    """The first elements, after each of two initializations."""
    iterator = tf.data.make_initializable_iterator(dataset.batch(count))
    batch, found = iterator.get_next(), []
    with tf.Session() as session:
        for _ in range(2):
            session.run(iterator.initializer)
            found.append(session.run(batch))
    return found


def case_shuffled_datasets(tf):
    data, six = tf.data, tf.data.Dataset.range(6)
    shuffled, fixed = six.shuffle(4, seed=1), six.shuffle(4, 1, reshuffle_each_iteration=False)
    made = {
        "whole": six.shuffle(100, seed=0),
        "repeated": shuffled.repeat(),
        "repeated once": shuffled.repeat(1),
        "repeated twice over": shuffled.repeat(2).repeat(2),
        "mapped between": shuffled.map(lambda x: x + 1).repeat(3),
        "repeated first": six.repeat().shuffle(4, seed=1),
        "fused": six.apply(data.experimental.shuffle_and_repeat(4, 3, seed=1)),
        "fused once": six.apply(data.experimental.shuffle_and_repeat(4, 1, seed=1)),
        "fixed": fixed.map(lambda x: x + 1).repeat(),
        "fixed and repeated": fixed.repeat(),
        "used twice": data.Dataset.zip((shuffled, shuffled.map(lambda x: -x))).repeat(),
        "split": shuffled.take(2).concatenate(shuffled.skip(2)).repeat(),
        "inner": data.Dataset.range(2).flat_map(lambda _: six.shuffle(4, seed=1)).repeat(),
        "inner repeated": six.flat_map(lambda _: six.shuffle(4, seed=1).repeat(2)),
        "tensor seed": six.shuffle(4, seed=tf.constant(7, tf.int64)),
    }
    return {name: passes(tf, dataset) for name, dataset in made.items()}


def case_other_random_datasets(tf):
    data, sources = tf.data, [tf.data.Dataset.range(at, at + 9) for at in (0, 100, 200)]
    noisy = data.Dataset.range(2).map(lambda _: tf.random_uniform([], seed=1))
    made = {
        "numbers": data.experimental.RandomDataset(1).take(3).repeat(),
        "sampled": data.experimental.sample_from_datasets(sources, seed=1),
        "weighted": data.experimental.sample_from_datasets(sources, [0.6, 0.1, 0.3], seed=2),
        "mapped": noisy.repeat(),
    }
    return {name: passes(tf, dataset, 9) for name, dataset in made.items()}
