"""tf.layers, contrib.layers and slim."""

import functools
import importlib

import numpy as np
from recording import inner, numbers, raised, run, structure, trained


def _input(tf, *shape):
    return tf.placeholder_with_default(numbers(*shape), [None, *shape[1:]])


def _compared(tf, outputs, feed=None):
    """Also the names that scripts look up: of the outputs, and of the regularization losses."""
    penalties = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    return [tensor.name for tensor in outputs + penalties], trained(tf, outputs, feed)


def case_dense(tf):
    x, l2 = _input(tf, 3, 4), tf.contrib.layers.l2_regularizer(0.1)
    outputs = [tf.layers.dense(x, 2), tf.layers.dense(x, 2, tf.nn.relu, kernel_regularizer=l2)]
    for reuse in (None, True):
        outputs.append(tf.layers.dense(x, 3, "tanh", name="fc", reuse=reuse, bias_regularizer=l2))
    outputs.append(tf.layers.dense(x, 2, reuse=True))
    outputs.append(tf.layers.dense(_input(tf, 2, 3, 4), 2, use_bias=False))
    outputs.append(tf.layers.dense(x, 2, kernel_initializer="ones", trainable=False))
    outputs.append(tf.layers.dense(x, 2, activity_regularizer=l2))
    with tf.variable_scope("s", initializer=tf.ones_initializer()):
        outputs.append(tf.layers.dense(x, 2))
    unknown = tf.placeholder(tf.float32, [3, None])
    refusals = [raised(tf.layers.dense, bad, 2, name="bad") for bad in (unknown, x[0], x > 0)]
    return _compared(tf, outputs), refusals


def case_layer_objects(tf):
    class Scaled(tf.layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner = tf.layers.Dense(2)

        def build(self, shape):
            self.gain = self.add_variable("gain", [shape[-1]])

        def call(self, inputs):
            return self.inner(inputs * self.gain)

    x = _input(tf, 3, 4)
    layers = [tf.layers.Dense(2), tf.layers.Dense(3, name="named"), Scaled()]
    outputs = [layer(x) for layer in layers]
    with tf.variable_scope("elsewhere"):
        outputs += [layer.apply(x) for layer in layers]
    described = [[y.name, y.scope_name, [v.name for v in y.trainable_variables]] for y in layers]
    return described, _compared(tf, outputs)


def case_convolutions(tf):
    layers, line, image = tf.layers, _input(tf, 2, 7, 2), _input(tf, 2, 6, 5, 2)
    volume = _input(tf, 1, 4, 4, 4, 2)
    named = [layers.conv2d(image, 3, 3), layers.conv2d(image, 2, (3, 2), 2, "same")]
    named += [layers.conv1d(line, 2, 3, 2, "SAME", activation=tf.nn.relu)]
    named += [layers.conv2d(image, 2, 2, dilation_rate=2), layers.conv3d(volume, 2, 2)]
    named += [layers.conv2d_transpose(image, 3, 3, 2, padding) for padding in ("same", "valid")]
    named += [layers.separable_conv2d(image, 3, 3, 2, depth_multiplier=2)]
    named += [layers.separable_conv1d(line, 3, 3), layers.conv3d_transpose(volume, 1, 2, 2)]
    named += [layers.conv1d(line, 2, 3, padding="causal", dilation_rate=2)]
    return _compared(tf, named), raised(layers.conv2d, line, 2, 2)


def case_pooling_flattening_and_dropout(tf):
    layers, line, image = tf.layers, _input(tf, 2, 7, 2), _input(tf, 2, 6, 5, 2)
    volume, training = _input(tf, 1, 4, 4, 4, 2), tf.placeholder(tf.bool, [])
    outputs = [layers.max_pooling2d(image, 2, 2), layers.average_pooling2d(image, 3, 2, "same")]
    outputs += [layers.max_pooling1d(line, 2, 2), layers.average_pooling1d(line, 3, 1, name="p")]
    outputs += [layers.max_pooling3d(volume, 2, 2), layers.average_pooling3d(volume, 2, 1)]
    outputs += [layers.flatten(image), layers.flatten(line, data_format="channels_first")]
    outputs += [layers.dropout(line), layers.dropout(line, training=training)]
    dropped = run(tf, layers.dropout(tf.ones([500]), 0.75, training=training), {training: True})
    return _compared(tf, outputs, {training: False}), np.unique(dropped)


def _batch_normalization(mode, tf):
    flag = tf.placeholder_with_default(mode == "fed_true", [])
    training = {"true": True, "false": False}.get(mode, flag)
    normalize = functools.partial(tf.layers.batch_normalization, momentum=0.9, training=training)
    image, matrix = _input(tf, 2, 3, 3, 2), _input(tf, 4, 3)
    outputs = [normalize(image), normalize(matrix), normalize(image, fused=False, scale=False)]
    outputs += [normalize(_input(tf, 2, 3, 4), 1, center=False), normalize(image, [1, 2])]
    outputs += [normalize(matrix, trainable=False), normalize(image, trainable=False)]
    normalize = functools.partial(tf.contrib.layers.batch_norm, decay=0.9, is_training=training)
    outputs += [normalize(image), normalize(matrix, scale=True), normalize(matrix, fused=False)]
    outputs += [normalize(image, scale=True, zero_debias_moving_mean=True)]
    outputs += [normalize(image, updates_collections="mine", activation_fn=tf.nn.relu)]
    return trained(tf, outputs)


for _mode in ("true", "false", "fed_true", "fed_false"):
    globals()["case_batch_norm_" + _mode] = functools.partial(_batch_normalization, _mode)


def case_batch_norm_updating_in_place(tf):
    training = tf.placeholder(tf.bool, [])
    outputs = [
        tf.contrib.layers.batch_norm(x, 0.5, updates_collections=None, is_training=training)
        for x in (_input(tf, 2, 3, 3, 2), _input(tf, 4, 3), _input(tf, 2, 3, 2))
    ]
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        values = [session.run(outputs, {training: flag}) for flag in (True, False, True, False)]
        return values, session.run(tf.global_variables()), structure(tf)


def case_slim_convnet(tf):
    slim, image = tf.contrib.slim, _input(tf, 2, 8, 8, 2)
    common = {"weights_regularizer": slim.l2_regularizer(0.1), "outputs_collections": "ends"}
    with slim.arg_scope([slim.conv2d, slim.fully_connected], **common) as kept:
        pass
    with slim.arg_scope(kept), slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm):
        outputs = [slim.repeat(image, 2, slim.conv2d, 3, [3, 3], scope="conv")]
        outputs.append(slim.max_pool2d(outputs[-1], [2, 2], outputs_collections="ends"))
        outputs.append(slim.repeat(outputs[-1], 1, slim.conv2d, 2, 1, normalizer_fn=None))
        outputs.append(slim.flatten(slim.avg_pool2d(outputs[-1], 2, scope="pool")))
        outputs.append(slim.stack(outputs[-1], slim.fully_connected, [4, 3]))
        outputs.append(slim.dropout(outputs[-1], is_training=False))
        outputs.append(slim.softmax(slim.layers.fully_connected(outputs[-1], 3, None), "predict"))
    ends = {alias: x.name for alias, x in slim.utils.convert_collection_to_dict("ends").items()}
    return _compared(tf, outputs), ends, raised(slim.arg_scope([tf.add]).__enter__)


def case_contrib_layers(tf):
    layers, image, line = tf.contrib.layers, _input(tf, 2, 4, 4, 4), _input(tf, 2, 5, 4)
    outputs = [layers.conv2d_transpose(image, 2, 3, 2), layers.conv2d_in_plane(image, 3)]
    outputs += [layers.separable_conv2d(image, size, 3, 2) for size in (3, None)]
    outputs += [layers.conv1d(line, 2, 3, rate=2), layers.convolution(line, 2, 1, scope="c")]
    outputs += [layers.convolution2d(image, 2, 3, 2, "VALID", biases_initializer=None)]
    outputs += [layers.fully_connected(line, 2, variables_collections={"biases": ["mine"]})]
    outputs += [layers.layer_norm(line), layers.layer_norm(line, False, begin_norm_axis=-1)]
    outputs += [layers.instance_norm(image), layers.group_norm(image, 2), layers.bias_add(line)]
    outputs += [layers.embed_sequence(tf.constant([[0, 2, 2]]), 3, 2), layers.unit_norm(line, 1)]
    outputs += [layers.one_hot_encoding([0, 2], 3), layers.maxout(line, 2), layers.linear(line, 2)]
    return trained(tf, outputs)


def case_slim_variables(tf):
    slim = tf.contrib.slim

    @tf.contrib.framework.add_arg_scope
    def block(size=1):
        return slim.model_variable("weights", [size, 2])

    for name in ("a", "ab", "c"):
        with tf.variable_scope(name), slim.arg_scope([block], size=3):
            block()
            slim.add_model_variable(slim.variable("plain", [2], trainable=False))
    slim.local_variable(1.0, name="local")
    slim.create_global_step()
    found = [slim.get_variables("a"), slim.get_model_variables("a/"), slim.get_local_variables()]
    found += [slim.get_variables_by_name("weights"), slim.get_variables_by_suffix("ain", "c")]
    found += [slim.get_variables_to_restore(["a", "c"], ["ab"]), slim.get_trainable_variables()]
    found += [slim.filter_variables(slim.get_variables(), ["plain"], ["^c"])]
    found += [[slim.get_unique_variable("a/plain"), tf.contrib.framework.get_global_step()]]
    with tf.Session() as session:
        slim.assign_from_values_fn({"a/plain": numbers(2)})(session)
        value = session.run("a/plain:0")
    sizes = slim.model_analyzer.analyze_vars(tf.model_variables())
    return [[v.name for v in variables] for variables in found], sizes, value, structure(tf)


def case_resnet(tf):
    nets = tf.__name__ + ".contrib.slim.python.slim.nets."
    resnet_v1 = importlib.import_module(nets + "resnet_v1")
    blocks = [resnet_v1.resnet_v1_block(f"block{at}", 1, 2, 2) for at in (1, 2)]
    with tf.contrib.slim.arg_scope(resnet_v1.resnet_arg_scope()):
        net, ends = resnet_v1.resnet_v1(_input(tf, 2, 17, 17, 1), blocks, 3, False, output_stride=8)
    result = trained(tf, [net, ends["predictions"]])
    result["weights"] = {k: v for k, v in result["weights"].items() if k.endswith("weights:0")}
    return {alias: x.name for alias, x in ends.items()}, result


def case_vgg(tf):
    vgg = inner(tf, "contrib.slim.python.slim.nets.vgg")
    images = tf.placeholder(tf.float32, [None, 224, 224, 3])
    with tf.contrib.slim.arg_scope(vgg.vgg_arg_scope()):
        networks = [network(images, 10) for network in (vgg.vgg_a, vgg.vgg_16, vgg.vgg_19)]
    ends = [f"{name} {end.shape}" for _, points in networks for name, end in points.items()]
    return structure(tf)["variables"], ends, len(tf.losses.get_regularization_losses())


def case_layer_properties(tf):
    layer = tf.layers.Dense(2, kernel_regularizer=tf.nn.l2_loss)
    norm = tf.layers.BatchNormalization()
    norm(layer(tf.ones([4, 3])), training=True)
    return [layer.count_params(), norm.count_params(), len(layer.losses), len(norm.updates)]


def case_input_spec(tf):
    class Checked(tf.layers.Layer):
        def __init__(self, spec):
            super().__init__()
            self.input_spec = spec

        def call(self, inputs):
            return inputs

    x, anything = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32)
    specs = [
        {"ndim": 2},
        {"ndim": 3},
        {"min_ndim": 3},
        {"max_ndim": 1},
        {"dtype": tf.int32},
        {"axes": {-1: 3}},
        {"axes": {-1: 4}},
        {"axes": {0: 4}},
        {"shape": (5, None)},
        {"shape": (None, 4)},
    ]
    layers = [Checked(tf.layers.InputSpec(**spec)) for spec in specs]
    pair = Checked([tf.layers.InputSpec(ndim=2), tf.layers.InputSpec(ndim=1)])
    return [
        [[raised(layer, x), raised(layer, anything)] for layer in layers],
        [raised(pair, inputs) for inputs in ([x, x[0]], [x, x], x)],
    ]


def case_regularizers_and_activations_by_name(tf):
    x = tf.layers.dense(tf.constant(numbers(2, 3)), 2, "hard_sigmoid", kernel_regularizer="l2")
    return trained(tf, tf.layers.dense(x, 2, kernel_regularizer="l1", bias_regularizer="l1_l2"))


def case_what_layers_leave_out(tf):
    with tf.variable_scope("scope", constraint=tf.zeros_like):
        tf.layers.dense(tf.ones([1, 2]), 1)
        tf.get_variable("own", [1])
    unconstrained = [variable.constraint is None for variable in tf.global_variables()]
    penalty, counts = {"beta": tf.contrib.layers.l2_regularizer(0.1)}, []
    for shape, fused in (([2, 1, 1, 3], None), ([2, 1, 1, 3], False), ([2, 1, 3], None)):
        options = {"param_regularizers": penalty, "updates_collections": None, "fused": fused}
        tf.contrib.layers.batch_norm(tf.ones(shape), **options)
        counts.append(len(tf.losses.get_regularization_losses()))
    return unconstrained, counts
