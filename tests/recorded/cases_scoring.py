"""Losses, metrics and distributions."""

import numpy as np
from recording import numbers, raised, run, static_shape, structure

SCORES = numbers(6, 3)
CLASSES = np.array([0, 2, 1, 1, 0, 2])
ONE_HOT = np.eye(3, dtype=np.float32)[CLASSES]
WEIGHTS = np.array([1, 0, 2, 0.5, 1, 3], np.float32)
CHANCES = (numbers(6, 3, seed=1) + 1) / 2


def case_losses(tf):
    x, losses, made = tf.constant(SCORES), tf.losses, {}
    for reduction in ("NONE", "SUM", "MEAN", "SUM_OVER_BATCH_SIZE", "SUM_BY_NONZERO_WEIGHTS"):
        for label, weights in (("scalar", 2.0), ("rows", WEIGHTS[:, None]), ("zero", 0.0)):
            how = getattr(losses.Reduction, reduction)
            made[reduction + label] = losses.compute_weighted_loss(x, weights, reduction=how)
    for name in ("absolute_difference", "mean_squared_error", "hinge_loss", "huber_loss"):
        made[name] = getattr(losses, name)(ONE_HOT, x, WEIGHTS[:, None])
    made["pairwise"] = losses.mean_pairwise_squared_error(ONE_HOT, x, 0.5)
    made["cosine"] = losses.cosine_distance(ONE_HOT, x, axis=1)
    made["log"] = losses.log_loss(ONE_HOT, CHANCES)
    made["sigmoid"] = losses.sigmoid_cross_entropy(ONE_HOT, x, label_smoothing=0.1)
    made["softmax"] = losses.softmax_cross_entropy(ONE_HOT, x, WEIGHTS, label_smoothing=0.1)
    made["sparse"] = losses.sparse_softmax_cross_entropy(CLASSES[:, None], x, WEIGHTS[:, None])
    names = [made[key].name for key in ("mean_squared_error", "softmax", "sparse")]
    slopes = tf.gradients([made["huber_loss"], made["softmax"], made["sparse"]], x)
    return run(tf, [made, slopes]), names, structure(tf)


def case_total_loss(tf):
    empty = tf.losses.get_regularization_loss()
    tf.losses.add_loss(tf.constant(2.0))
    tf.losses.mean_squared_error(ONE_HOT, SCORES, scope="head")
    tf.losses.mean_squared_error(ONE_HOT, SCORES, loss_collection=None)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.constant(5.0))
    totals = [tf.losses.get_total_loss(), tf.losses.get_total_loss(False)]
    parts = [tf.losses.get_losses("head"), tf.losses.get_regularization_losses()]
    return run(tf, [empty, totals, parts, tf.losses.get_regularization_loss()])


def case_loss_errors(tf):
    return [
        raised(tf.losses.mean_squared_error, CLASSES, SCORES),
        raised(tf.losses.mean_squared_error, ONE_HOT, SCORES, WEIGHTS),
        raised(tf.losses.mean_squared_error, None, SCORES),
        raised(tf.losses.mean_squared_error, ONE_HOT, SCORES, reduction="median"),
    ]


def case_slim_losses(tf):
    x, labels, losses = tf.constant(SCORES), tf.constant(ONE_HOT), tf.contrib.slim.losses
    made = [
        losses.absolute_difference(x, labels, WEIGHTS),
        losses.mean_squared_error(x, labels),
        losses.log_loss(tf.constant(CHANCES), labels, WEIGHTS),
        losses.hinge_loss(x, labels),
        losses.sigmoid_cross_entropy(x, labels, WEIGHTS),
        losses.softmax_cross_entropy(x, labels, WEIGHTS, label_smoothing=0.2),
        losses.sparse_softmax_cross_entropy(x, tf.constant(CLASSES)),
    ]
    return run(tf, [made, losses.get_total_loss()])


def streamed(tf, build):
    """The variables of some metrics, what their updates give for two batches, and their values."""
    labels, chances = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    values, updates = tf.contrib.slim.metrics.aggregate_metric_map(build(labels, chances))
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        feeds = [{labels: ONE_HOT[:, at], chances: CHANCES[:, at]} for at in range(2)]
        return structure(tf), [session.run(updates, feed) for feed in feeds], session.run(values)


def case_metrics(tf):
    def build(labels, chances):
        metrics, guesses = tf.metrics, tf.round(chances)
        made = {
            name: getattr(metrics, name)(labels, guesses, WEIGHTS)
            for name in (
                *("accuracy", "precision", "recall", "mean_absolute_error"),
                *("true_positives", "true_negatives", "false_positives", "false_negatives"),
            )
        }
        made["mean"] = metrics.mean(chances, None, ["shown"], ["updated"], "average")
        made["squared"] = metrics.mean_squared_error(labels, chances[:, None])
        made["root"] = metrics.root_mean_squared_error(labels, chances)
        made["below"] = metrics.percentage_below(chances, 0.4)
        made["per_class"] = metrics.mean_per_class_accuracy(labels, tf.to_int64(guesses), 3)
        made["iou"] = metrics.mean_iou(labels, guesses, 3)
        return made

    return streamed(tf, build)


def case_thresholded_metrics(tf):
    def build(labels, chances):
        made = {
            curve + how: tf.metrics.auc(labels, chances, WEIGHTS, curve=curve, summation_method=how)
            for curve in ("ROC", "PR")
            for how in ("trapezoidal", "careful_interpolation", "minoring", "majoring")
        }
        made["given"] = tf.metrics.auc(labels, chances, thresholds=[0.6, 0.2])
        made["precision"] = tf.metrics.precision_at_thresholds(labels, chances, [0.1, 0.5, 1.0])
        made["recall"] = tf.metrics.recall_at_thresholds(labels, chances, [0.1, 0.5], name="found")
        for kind in ("true_positives", "true_negatives", "false_positives", "false_negatives"):
            made[kind] = getattr(tf.metrics, kind + "_at_thresholds")(labels, chances, [0.3, 0.6])
        made["f1"] = tf.contrib.metrics.f1_score(labels, chances)
        return made

    return streamed(tf, build)


def case_slim_metrics(tf):
    def build(labels, chances):
        metrics, guesses = tf.contrib.slim.metrics, tf.round(chances)
        made = {
            name: getattr(metrics, "streaming_" + name)(guesses, labels)
            for name in (
                *("accuracy", "auc", "precision", "recall", "mean_absolute_error"),
                *("mean_squared_error", "root_mean_squared_error"),
                *("true_positives", "true_negatives", "false_positives", "false_negatives"),
            )
        }
        made["mean"] = metrics.streaming_mean(chances)
        made["iou"] = metrics.streaming_mean_iou(guesses, labels, 2)
        made["top"] = metrics.streaming_recall_at_k(SCORES, tf.to_int32(labels), 2)
        return made

    guesses, labels = tf.constant(SCORES.argmax(1)), tf.constant(CLASSES)
    shares = [tf.contrib.metrics.accuracy(guesses, labels, w) for w in (None, tf.constant(WEIGHTS))]
    return (
        run(tf, shares),
        streamed(tf, build),
        tf.contrib.metrics.aggregate_metrics((1, 2), (3, 4)),
    )


def described(tf, first, second, value, methods):
    made = {name: getattr(first, name)() for name in methods.split()}
    made.update(log_prob=first.log_prob(value), prob=first.prob(value))
    made["batch"] = first.batch_shape_tensor()
    if second is not None:
        made["kl"] = tf.distributions.kl_divergence(first, second)
        made["cross"] = first.cross_entropy(second)
    samples = [first.sample(), first.sample(5), first.sample([4, 2])]
    return {
        "values": run(tf, made),
        "shapes": [first.batch_shape.as_list(), first.event_shape.as_list()],
        "samples": [[s.dtype.name, static_shape(s), run(tf, s).shape] for s in samples],
    }


MOMENTS = "entropy mean stddev variance"


def case_normal(tf):
    normal = tf.contrib.distributions.Normal(SCORES, CHANCES[0])
    checked = tf.distributions.Normal(0.0, tf.placeholder_with_default(-1.0, []), True)
    return [
        described(tf, normal, tf.distributions.Normal(0.0, 2.0), CHANCES, MOMENTS + " mode"),
        run(tf, [normal.cdf(0.3), normal.quantile(0.3)]),
        raised(run, tf, checked.sample()),
    ]


def case_multivariate_normal(tf):
    make = tf.contrib.distributions.MultivariateNormalDiag
    other = make(CHANCES, scale_identity_multiplier=2.0)
    return described(tf, make(SCORES, CHANCES), other, ONE_HOT, MOMENTS + " mode")


def case_uniform(tf):
    uniform = tf.distributions.Uniform(-0.5, CHANCES)
    return described(tf, uniform, None, SCORES, MOMENTS + " range"), run(tf, uniform.cdf(SCORES))


def case_beta(tf):
    return described(tf, tf.distributions.Beta(CHANCES * 3, 2.0), None, CHANCES[0], MOMENTS)


def case_bernoulli(tf):
    make = tf.distributions.Bernoulli
    return described(tf, make(SCORES), make(probs=CHANCES), ONE_HOT[0], MOMENTS + " mode")


def case_categorical(tf):
    make = tf.distributions.Categorical
    return described(tf, make(probs=CHANCES), make(SCORES), CLASSES, "entropy mode"), raised(make)


def case_more_distributions(tf):
    kinds = tf.distributions
    found = []
    for law in (
        kinds.Laplace([0.0, 2], 1.5),
        kinds.Gamma([2.0, 3], 1.5),
        kinds.Exponential([1.0, 2]),
    ):
        drawn = law.sample(20000, seed=1)
        error = abs(tf.reduce_mean(law.cdf(drawn), 0) - 0.5)  # Any law's own cdf is uniform.
        exact = [law.log_prob(0.7), law.cdf(0.7), law.entropy(), law.mean(), law.stddev()]
        found.append([run(tf, [*exact, error < 0.01]), static_shape(law._sample_n(3))])
    return found


def case_weights_of_unknown_rank(tf):
    values, rows = (tf.placeholder_with_default(x, None) for x in (CHANCES[:3], WEIGHTS[:3]))
    metrics = [
        tf.metrics.mean(values, rows),
        tf.metrics.precision(ONE_HOT[:3], values > 0.5, rows),
        tf.metrics.auc(ONE_HOT[:3], values, rows),
    ]
    return run(tf, [update for _, update in metrics])


def case_a_predicted_class_out_of_range(tf):
    labels, predictions = tf.constant([0, 1, 1]), tf.constant([0, 1, 5])
    return run(tf, tf.metrics.mean_per_class_accuracy(labels, predictions, 2)[1])


def case_slim_weights_and_smoothing_at_higher_ranks(tf):
    losses = tf.contrib.slim.losses
    logits, labels = (tf.reshape(x, [3, 2, 3]) for x in (SCORES, ONE_HOT))
    made = [
        losses.softmax_cross_entropy(logits, labels, label_smoothing=0.2),
        losses.softmax_cross_entropy(logits, labels, WEIGHTS[:3]),
        losses.softmax_cross_entropy(logits, labels, WEIGHTS.reshape(3, 2)),
        losses.mean_squared_error(tf.constant(SCORES), tf.constant(ONE_HOT), WEIGHTS[None, :3]),
    ]
    return run(tf, made)


def case_stddev_of_extreme_scales(tf):
    kinds, scales = tf.distributions, np.float32([1e-25, 1e25])
    made = [kinds.Normal(0.0, scales), kinds.Laplace(0.0, scales), kinds.Uniform(0.0, scales)]
    return run(tf, [each.stddev() / scales for each in (*made, kinds.Exponential(1 / scales))])
