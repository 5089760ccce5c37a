"""Slips of one line that TensorFlow refuses, and so must the engine, and look-alikes that work."""

import os
import tempfile
import warnings

import numpy as np
from recording import numbers, raised, run


def outcomes(tf, **attempts):
    """For each attempt, the class of the error that building or running it raises, or None."""
    found = {}
    for name, attempt in attempts.items():
        with tf.Graph().as_default():
            found[name] = raised(lambda: run(tf, attempt()))  # noqa: B023
    return found


def refusals(tf, **attempts):
    """As `outcomes`, where the class may differ."""
    return {name: error is not None for name, error in outcomes(tf, **attempts).items()}


def fed(tf, value, shape=None):
    return tf.placeholder_with_default(value, shape)


def case_losses(tf):
    def sampled(loss, **pair):
        pair = {role: tf.constant(value) for role, value in pair.items()}
        return loss(tf.ones([9, 4]), tf.ones([9]), num_sampled=3, num_classes=9, **pair)

    def sparse(labels, logits):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(
            labels=fed(tf, np.zeros(labels, np.int32)), logits=fed(tf, numbers(*logits))
        )

    def weighted(weights):
        return tf.losses.compute_weighted_loss(fed(tf, numbers(2, 2)), fed(tf, weights))

    ids, rows = np.zeros((5, 1), np.int64), numbers(5, 4)
    return outcomes(
        tf,
        nce=lambda: sampled(tf.nn.nce_loss, labels=ids, inputs=rows),
        nce_swapped=lambda: sampled(tf.nn.nce_loss, labels=rows, inputs=ids),
        softmax_swapped=lambda: sampled(tf.nn.sampled_softmax_loss, labels=rows, inputs=ids),
        labels_fit=lambda: sparse((2, 3), (2, 3, 4)),
        labels_transposed=lambda: sparse((3, 2), (2, 3, 4)),
        labels_in_a_column=lambda: sparse((2, 1), (2, 4)),
        scalar_weight=lambda: weighted(2.0),
        weights_of_lower_rank=lambda: weighted([1.0, 0.0]),
        one_hot_confusion=lambda: tf.confusion_matrix(np.eye(3), np.eye(3)),
        unlike_classes=lambda: tf.metrics.mean_iou(tf.range(4), tf.constant([[0, 1], [2, 3]]), 4),
    )


def case_layers(tf):
    def normalized(training, layer=tf.layers.batch_normalization, key="training"):
        return layer(tf.ones([4, 3]), **{key: fed(tf, training, [])})

    def convolved(channels, *rest):
        return tf.nn.conv2d(tf.ones([1, 3, 3, channels]), tf.ones([1, 1, 1, 2]), 1, "SAME", *rest)

    def reused_on(channels):
        layer = tf.layers.Conv2D(2, 1)
        return layer(tf.ones([1, 3, 3, 1])), layer(tf.ones([1, 3, 3, channels]))

    return refusals(
        tf,
        bool_switch=lambda: normalized(True),
        float_switch=lambda: normalized(1.0),
        int_switch_in_slim=lambda: normalized(1, tf.contrib.layers.batch_norm, "is_training"),
        axis_twice=lambda: tf.layers.batch_normalization(tf.ones([4, 3]), [1, 1]),
        fractional_filters=lambda: tf.layers.conv2d(tf.ones([1, 3, 3, 1]), 5 / 2, 1),
        whole_filters=lambda: tf.layers.conv2d(tf.ones([1, 3, 3, 1]), 4 / 2, 1),
        float_kernel_size=lambda: tf.layers.conv2d(tf.ones([1, 3, 3, 1]), 2, 1.0),
        channels_fit=lambda: convolved(1),
        too_few_channels=lambda: convolved(2),
        reused_on_more_channels=lambda: reused_on(2),
        name_too_early=lambda: convolved(1, "conv1"),
        dense_casts=lambda: tf.layers.Dense(2, dtype=tf.float32)(tf.ones([1, 2], tf.int32)),
    )


def case_rnns(tf):
    cells, seq2seq = tf.nn.rnn_cell, tf.contrib.seq2seq

    def unrolled(kind):
        state = kind(tf.zeros([3, 2]), tf.zeros([3, 2]))
        return tf.nn.dynamic_rnn(cells.LSTMCell(2), tf.ones([3, 4, 2]), initial_state=state)

    def decoded(lengths, output_layer=None):
        helper = seq2seq.TrainingHelper(tf.ones([2, 4, 2]), lengths)
        decoder = seq2seq.BasicDecoder(cells.GRUCell(2), helper, tf.zeros([2, 2]), output_layer)
        return seq2seq.dynamic_decode(decoder)[0]

    def attended(memory, lengths=None):
        cell = seq2seq.AttentionWrapper(
            cells.GRUCell(2), seq2seq.LuongAttention(2, memory, lengths)
        )
        return cell(tf.ones([2, 2]), cell.zero_state(2, tf.float32))[0]

    return outcomes(
        tf,
        state_tuple=lambda: unrolled(cells.LSTMStateTuple),
        plain_tuple=lambda: unrolled(lambda *parts: parts),
        int32_lengths=lambda: decoded([2, 1]),
        int64_lengths=lambda: decoded(np.int64([2, 1])),
        function_as_output_layer=lambda: decoded([2, 1], tf.tanh),
        memory_fits=lambda: attended(tf.ones([2, 4, 2]), fed(tf, [1, 2], [2])),
        empty_memory=lambda: attended(tf.ones([2, 4, 2]), fed(tf, [0, 2], [2])),
        both_directions_as_memory=lambda: attended((tf.ones([2, 4, 2]),) * 2),
    )


def case_arrays(tf):
    return outcomes(
        tf,
        concat_without_a_list=lambda: tf.concat(tf.ones([2]), tf.ones([2])),
        axes_without_a_list=lambda: tf.reduce_sum(tf.ones([2, 2]), 0, 1),
        shape_without_a_list=lambda: tf.reshape(tf.ones([2, 2]), -1),
        size_by_true_division=lambda: tf.reshape(tf.ones([4]), [tf.size(tf.ones([4])) / 2, -1]),
        zeros_by_true_division=lambda: tf.zeros([2, tf.size(tf.ones([4])) / 2]),
        integer_normal=lambda: tf.distributions.Normal(0, 1).sample(),
    )


def case_variables_and_training(tf):
    def optimized(loss=tf.reduce_sum, **options):
        return tf.contrib.layers.optimize_loss(
            loss(tf.Variable([1.0])), None, 0.1, "SGD", **options
        )

    def frozen_with_assigns():
        with tf.Graph().as_default(), tf.Session() as session, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            session.run(tf.Variable(1.0).initializer)
            every = [node.name for node in session.graph_def.node]
            frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, every)
        return tf.import_graph_def(frozen) or []

    def saved(path, kind=tf.Session):
        variable, saver = tf.Variable(1.0), tf.train.Saver()
        with tempfile.TemporaryDirectory() as folder, kind() as session:
            session.run(variable.initializer)
            saver.save(session, os.path.join(folder, path))
        return []

    return outcomes(
        tf,
        no_partition_info=lambda: tf.get_variable("w", [2], initializer=tf.zeros),
        other_dtype=lambda: tf.get_variable("w", dtype=tf.float32, initializer=np.zeros(2)),
        lone_variable=lambda: tf.train.ExponentialMovingAverage(0.9).apply(tf.Variable([1.0])),
        listed_twice=lambda: tf.train.Saver([tf.Variable(1.0)] * 2),
        resource_twice=lambda: tf.train.Saver([tf.Variable(1.0, use_resource=True)] * 2),
        one_new_folder=lambda: saved("a/model"),
        two_new_folders=lambda: saved("a/b/model"),
        monitored_session=lambda: saved("model", tf.train.MonitoredSession),
        frozen_with_assigns=frozen_with_assigns,
        scalar_loss=optimized,
        unreduced_loss=lambda: optimized(tf.square),
        integer_clip=lambda: optimized(clip_gradients=5),
        decay_without_step=lambda: optimized(learning_rate_decay_fn=lambda rate, step: rate),
        logging_never=lambda: tf.train.LoggingTensorHook([], every_n_iter=0),
    )


def case_samples_outside_the_support(tf):
    kinds = tf.distributions

    def checked(kind, value, *parameters):
        return lambda: kind(*parameters, validate_args=True).log_prob(fed(tf, value, []))

    return outcomes(
        tf,
        inside=checked(kinds.Beta, 0.5, 2.0, 2.0),
        beta=checked(kinds.Beta, 2.0, 2.0, 2.0),
        gamma=checked(kinds.Gamma, -1.0, 2.0, 2.0),
        bernoulli=checked(kinds.Bernoulli, 2.0, 0.0),
        categorical=checked(kinds.Categorical, 0.5, [0.0, 1.0]),
    )
