"""Prediction with boosted trees."""

import pytest

import engine as tf
from engine.builders.base import add_op, apply
from engine.formats.protobuf import protos


def stump(kind, left, right, **split):
    leaves = [{"leaf": {"scalar": value}} for value in (left, right)]
    return {"nodes": [{kind: {"left_id": 1, "right_id": 2, **split}}, *leaves]}


def test_each_tree_adds_its_weighted_leaf():
    trees = [
        stump("bucketized_split", 1, 2, feature_id=0, threshold=1),
        stump("categorical_split", 10, 20, feature_id=1, value=7),
    ]
    saved = protos.TreeEnsemble(trees=trees, tree_weights=[1, 0.5]).SerializeToString()
    handle = apply("BoostedTreesEnsembleResourceHandleOp")
    # A boundary closes its bucket, and the last bucket takes all above.
    values, edges = tf.constant([0.0, 0.5, 0.6, 9.0]), tf.constant([0.0, 0.5, 1.0])
    [buckets] = add_op("BoostedTreesBucketize", [values], [edges]).outputs
    features = [buckets, tf.constant([7, 0, 7, 8])]
    logits = apply("BoostedTreesPredict", handle, features, logits_dimension=1)
    with tf.Session() as session:
        with pytest.raises(tf.errors.NotFoundError):
            session.run(logits)
        session.run(add_op("BoostedTreesCreateEnsemble", handle, 0, saved))
        assert session.run(buckets).tolist() == [0, 1, 2, 2]
        assert session.run(logits).tolist() == [[6], [11], [7], [12]]
