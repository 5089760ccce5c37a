"""A SavedModel that is meant to be called from Python opens with its functions as signatures."""

import numpy as np
import pytest

from engine.library.loading import open_model

tf = pytest.importorskip("tensorflow")


def table(value):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [value]), -1.0)


class Model(tf.Module):
    def __init__(self):
        # Neither their names nor their shapes tell these apart.
        self.layers = [tf.Variable([value, 1.0], name="w") for value in (2.0, 5.0)]
        self.tables = {"a.b": table(3.0), "c": table(7.0)}
        self.offset = tf.constant([0.5, 0.25])

    @tf.function
    def __call__(self, x, training=False):
        y = x * self.layers[0] + self.layers[1] + self.offset
        return {"logits": -y if training else y, "input": x}

    @tf.function
    def look_up(self, words):
        return self.tables["a.b"].lookup(words) / self.tables["c"].lookup(words)


@pytest.mark.parametrize("prefix", ["", "inner"])
def test_traces_stand_in_for_signatures(tmp_path, prefix):
    saved, x, words = Model(), np.float32([[1, 2]]), ["a"]
    for training in (True, False):
        saved.__call__.get_concrete_function(tf.TensorSpec([None, 2]), training)
    saved.look_up.get_concrete_function(tf.TensorSpec([None], tf.string))
    saved.look_up.get_concrete_function(tf.RaggedTensorSpec([None, None], tf.string))
    tf.saved_model.save(saved, str(tmp_path))
    model = open_model(tmp_path, prefix=prefix)

    def call(name, **inputs):
        signature = model.signatures[name]
        return model.session.run(
            signature.outputs, {signature.inputs[k]: inputs[k] for k in inputs}
        )

    assert model.signature == "__call__"
    assert model.warnings == ("Calling these functions is not supported: look_up_2.",)
    for name, training in (("__call__", False), ("__call___2", True)):
        np.testing.assert_allclose(call(name, x=x)["logits"], saved(x, training)["logits"])
    np.testing.assert_allclose(call("look_up", words=words)["output_0"], [3 / 7])
