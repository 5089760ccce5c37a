import numpy as np
import pytest

import engine as tf

slim = tf.contrib.slim


def quadratic():
    weight = tf.get_variable("weight", initializer=0.0)
    target = tf.train.input_producer([3.0], shuffle=False).dequeue()
    loss = tf.square(weight - target)
    tf.summary.scalar("loss", loss)
    return weight, slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.25))


def train(folder, steps):
    with tf.Graph().as_default():
        return slim.learning.train(quadratic()[1], folder, number_of_steps=steps)


def test_slim_trains_resumes_and_evaluates(tmp_path):
    folder = str(tmp_path / "logs")
    assert train(folder, 2) == 2.25
    assert train(folder, 3) == 0.5625
    weight, _ = quadratic()
    checkpoint = tf.train.latest_checkpoint(folder)
    assert checkpoint.endswith("model.ckpt-3")
    total = slim.local_variable(0.0)
    fetches = {"num_evals": 2, "eval_op": total.assign_add(weight), "final_op": total}
    assert slim.evaluation.evaluate_once("", checkpoint, folder, **fetches) == 5.25
    waiting = {"eval_interval_secs": 0, "timeout": 0}
    assert slim.evaluation.evaluation_loop("", folder, folder, **fetches, **waiting) == 5.25


def test_slim_starts_from_part_of_another_checkpoint(tmp_path):
    train(str(tmp_path), 1)
    weight, step = quadratic()
    checkpoint = tf.train.latest_checkpoint(str(tmp_path))
    wanted = [weight, tf.Variable(1.0, name="new")]
    with pytest.raises(ValueError, match=r"missing variable \[new\]"):
        slim.assign_from_checkpoint(checkpoint, wanted)
    op, feeds = slim.assign_from_checkpoint(checkpoint, wanted, ignore_missing_vars=True)
    loss = slim.learning.train(step, None, number_of_steps=1, init_fn=lambda s: s.run(op, feeds))
    assert loss == 2.25


@pytest.mark.parametrize("use_resource", [False, True])
def test_scipy_minimizes_within_bounds_and_constraints(use_resource):
    x = tf.Variable([7.0, 7.0], use_resource=use_resource)
    tf.Variable(1.0, name="unused")
    loss = tf.reduce_sum(tf.square(x))
    interface = tf.contrib.opt.ScipyOptimizerInterface
    bounded = interface(loss, var_to_bounds={x: ([1, -9], np.inf)})
    constrained = interface(loss, [x], [x[0] - 2], [x[1] - 3], method="SLSQP")
    losses = []
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        bounded.minimize(session, fetches=[loss], loss_callback=losses.append)
        np.testing.assert_allclose(x.eval(), [1, 0], atol=1e-4)
        constrained.minimize()
        np.testing.assert_allclose(x.eval(), [2, 3], atol=1e-4)
    assert losses[0] == 98
