"""A TensorFlow 2 SavedModel's variables are restored and classed as its object graph says."""

import numpy as np
import pytest

from engine.library.loading import open_model
from tfrepl.analysis.variables import variable_facts

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

ROWS = np.linspace(-1, 1, 24, dtype="f").reshape(8, 3)


@pytest.fixture(scope="module")
def fitted():
    layers = keras.layers
    stack = [layers.Dense(4, "tanh"), layers.BatchNormalization(), layers.Dense(2, trainable=False)]
    model = keras.Sequential([keras.Input((3,)), *stack])
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(ROWS, ROWS[:, :2], verbose=0)
    return model


@pytest.mark.parametrize("prefix", ["", "inner"])
def test_a_keras_3_model_gives_keras_numbers(fitted, tmp_path, prefix):
    tf.saved_model.save(fitted, str(tmp_path))
    model = open_model(tmp_path, prefix=prefix)
    signature = model.signatures[model.signature]
    [given], [result] = signature.inputs.values(), signature.outputs.values()
    np.testing.assert_allclose(model.session.run(result, {given: ROWS}), fitted(ROWS), atol=1e-6)
    assert not model.warnings

    facts = variable_facts(model.graph)
    assert all(model.session.state.variable(each.op).value is not None for each in facts)
    own = {each.op.name for each in facts if each.kind == "optimizer"}
    assert len(own) == len(fitted.optimizer.variables)
    assert len(facts) == len(own) + len(fitted.weights)


def test_only_what_is_marked_trainable_counts(tmp_path):
    module = tf.Module()
    module.a = tf.Variable(1.0, name="w")
    module.b = tf.Variable([2.0], name="w", trainable=False)
    module.c = tf.Variable([3.0, 4.0], name="moving_mean")
    tf.saved_model.save(module, str(tmp_path))
    kinds = {each.shape: each.kind for each in variable_facts(open_model(tmp_path).graph)}
    assert kinds == {(): "trainable", (1,): "frozen", (2,): "trainable"}


@pytest.mark.parametrize("save", [tf.saved_model.save, keras.Model.export], ids=["save", "export"])
def test_a_frozen_keras_3_layer_is_not_trainable(fitted, tmp_path, save):
    save(fitted, str(tmp_path))
    facts = variable_facts(open_model(tmp_path).graph)
    found = sorted(each.shape for each in facts if each.kind == "trainable")
    assert found == sorted(tuple(each.shape) for each in fitted.trainable_weights)
