"""The same small training programs, on the engine and on TensorFlow."""

import numpy as np
import pytest

import engine
from engine.builders.base import add_op
from engine.core import registry
from engine.ops.variables.optimizers import TRAINING_OPS

tensorflow = pytest.importorskip("tensorflow").compat.v1

OPTIMIZERS = {
    "GradientDescent": (0.1,),
    "Momentum": (0.1, 0.9),
    "Adam": (0.01,),
    "RMSProp": (0.01,),
    "Adagrad": (0.1,),
    "Adadelta": (1.0,),
    "Ftrl": (0.1,),
}


def numbers(*shape):
    return np.random.RandomState(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def weight(tf, name, *shape):
    return tf.get_variable(name, shape, initializer=tf.constant_initializer(numbers(*shape)))


def perceptron(tf, x):
    with tf.variable_scope("hidden"):
        embedded = tf.gather(weight(tf, "table", 6, 5), [0, 3, 3, 5])
        flat = tf.reshape(x, [-1, 72])
        hidden = tf.tanh(tf.matmul(flat, weight(tf, "w", 72, 5)) / 8 + embedded)
    return tf.nn.xw_plus_b(hidden, weight(tf, "w", 5, 3), weight(tf, "b", 3))


def convolutional(tf, x):
    features = tf.nn.conv2d(x, weight(tf, "filter", 3, 3, 2, 4), [1, 1, 1, 1], "SAME")
    features = tf.nn.relu(tf.nn.bias_add(features, weight(tf, "bias", 4)))
    pooled = tf.nn.max_pool(features, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    return tf.matmul(tf.reshape(pooled, [-1, 36]), weight(tf, "w", 36, 3))


def build(tf, model, optimizer, use_resource):
    with tf.Graph().as_default() as graph, tf.variable_scope("net", use_resource=use_resource):
        logits = model(tf, tf.placeholder(tf.float32, [None, 6, 6, 2], "x"))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 1, 2, 1], logits=logits)
        loss = tf.reduce_mean(losses, name="loss")
        forward = {t.name: str(t.shape.as_list()) for t in (logits, losses, loss)}
        trainer = getattr(tf.train, f"{optimizer}Optimizer")(*OPTIMIZERS[optimizer])
        trainer.minimize(loss, tf.train.get_or_create_global_step(), name="step")
        tf.global_variables_initializer()
        variables = {v.name: tf.convert_to_tensor(v).name for v in tf.global_variables()}
    return graph, forward, variables


def in_tensorflow(graph):
    with tensorflow.Graph().as_default() as imported:
        exported = tensorflow.GraphDef.FromString(graph.as_graph_def().SerializeToString())
        tensorflow.import_graph_def(exported, name="")
    return imported


def train(tf, graph, variables):
    with tf.Session(graph=graph) as session:
        session.run("net/init")
        for _ in range(4):
            session.run("net/step", {"net/x:0": numbers(4, 6, 6, 2)})
        return session.run(variables)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    ("model", "optimizer"),
    [*((perceptron, name) for name in OPTIMIZERS), (convolutional, "Momentum")],
)
def test_training_agrees_and_tensorflow_runs_our_graph(model, optimizer, use_resource):
    ours, our_forward, our_variables = build(engine, model, optimizer, use_resource)
    theirs, their_forward, their_variables = build(tensorflow, model, optimizer, use_resource)
    assert our_forward == their_forward
    assert list(our_variables) == list(their_variables)

    imported = in_tensorflow(ours)
    wanted = train(tensorflow, theirs, their_variables)
    for got in (train(engine, ours, our_variables), train(tensorflow, imported, our_variables)):
        for name, value in wanted.items():
            np.testing.assert_allclose(got[name], value, rtol=1e-4, atol=1e-5, err_msg=name)


def operand(name, sparse):
    if name in ("grad", "delta"):
        return numbers(3, 2) if sparse else numbers(4, 2)
    special = {"indices": [3, 0, 1], "global_step": 3, "lr_power": -0.6, "l1": 0.05}
    return special.get(name, 0.1 + len(name) / 20)


@pytest.mark.parametrize("op_type", TRAINING_OPS)
def test_every_update_rule_agrees(op_type):
    variables, inputs = [], []
    for arg in registry.lookup(op_type).inputs:
        if arg.is_ref or arg.dtype is engine.resource:
            start = np.abs(numbers(4, 2)) + len(variables)
            variables.append(engine.Variable(start, use_resource=not arg.is_ref))
            inputs.append(variables[-1].handle)
        else:
            inputs.append(operand(arg.name, "Sparse" in op_type))
    with engine.name_scope("net"):
        engine.placeholder(engine.float32, name="x")
        add_op(op_type, *inputs, name="step")
        engine.global_variables_initializer()
    graph, names = engine.get_default_graph(), [v.snapshot.name for v in variables]
    wanted = train(tensorflow, in_tensorflow(graph), names)
    np.testing.assert_allclose(train(engine, graph, names), wanted, rtol=1e-4, atol=1e-5)
