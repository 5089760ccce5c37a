"""Optimizers, learning rates and moving averages."""

import functools
import glob
import tempfile

from recording import numbers, raised, run, structure, trained


def _optimizers(tf):
    train = tf.train
    return {
        "sgd": lambda: train.GradientDescentOptimizer(0.1),
        "momentum": lambda: train.MomentumOptimizer(0.1, 0.9),
        "nesterov": lambda: train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
        "adam": lambda: train.AdamOptimizer(0.1),
        "rmsprop": lambda: train.RMSPropOptimizer(0.1, momentum=0.5),
        "centered": lambda: train.RMSPropOptimizer(0.1, centered=True),
        "adagrad": lambda: train.AdagradOptimizer(0.1),
        "adagrad_da": lambda: train.AdagradDAOptimizer(
            0.1, train.get_or_create_global_step(), 0.1, 0.01, 0.1
        ),
        "adadelta": lambda: train.AdadeltaOptimizer(1.0, epsilon=1e-3),
        "ftrl": lambda: train.FtrlOptimizer(0.1, l1_regularization_strength=0.01),
        "ftrl_shrinkage": lambda: train.FtrlOptimizer(
            0.1, -0.7, linear_name="lin", l2_shrinkage_regularization_strength=0.1
        ),
        "proximal_sgd": lambda: train.ProximalGradientDescentOptimizer(0.1, 0.05, 0.1),
        "proximal_adagrad": lambda: train.ProximalAdagradOptimizer(0.1, 0.1, 0.05, 0.1),
    }


def _dense_and_sparse(name, tf):
    outputs = []
    for kind in ("ref", "resource"):
        with tf.variable_scope(kind, use_resource=kind == "resource"):
            rows = tf.gather(tf.get_variable("table", [3, 2]), [2, 0, 2])
            outputs.append(rows * tf.get_variable("scale", [2]))
    optimizer = _optimizers(tf)[name]()
    result = trained(tf, outputs, optimizer=optimizer, steps=3)
    return result, optimizer.get_slot_names(), [v.name for v in optimizer.variables()]


_NAMES = """sgd momentum nesterov adam rmsprop centered adagrad adagrad_da adadelta ftrl
    ftrl_shrinkage proximal_sgd proximal_adagrad"""
globals().update({f"case_{x}": functools.partial(_dense_and_sparse, x) for x in _NAMES.split()})


def case_names_under_scopes(tf):
    with tf.variable_scope("model"):
        w = tf.get_variable("w", [2])
        with tf.name_scope("train"):
            steps = [tf.train.AdamOptimizer().minimize(w * w) for _ in range(2)]
    step = tf.train.create_global_step()
    steps.append(tf.train.MomentumOptimizer(0.1, 0.9).minimize(w, step, name="named"))
    return [op.name + " " + op.type for op in steps], structure(tf)


def case_nodes_of_an_update(tf):
    pair = (tf.constant([1.0, 2.0]), tf.Variable([1.0, 2.0]))
    tf.train.AdamOptimizer().apply_gradients([pair], tf.train.get_or_create_global_step())
    tf.train.RMSPropOptimizer(0.1).apply_gradients([pair])
    return [op.name + " " + op.type for op in tf.get_default_graph().get_operations()]


def case_computed_clipped_and_applied(tf):
    w = tf.Variable([3.0, -4.0], constraint=lambda value: tf.maximum(value, -3.5))
    unused = tf.Variable(1.0)
    optimizer = tf.train.GradientDescentOptimizer(tf.placeholder_with_default(0.5, []))
    pairs = optimizer.compute_gradients(-w * w, gate_gradients=optimizer.GATE_GRAPH)
    step = tf.train.get_or_create_global_step()
    update = optimizer.apply_gradients([(tf.clip_by_norm(pairs[0][0], 5.0), w), pairs[1]], step)
    refusals = [
        raised(optimizer.minimize, w, var_list=[unused]),
        raised(optimizer.apply_gradients, [(None, w)]),
        raised(optimizer.minimize, tf.cast(w, tf.int32)),
        raised(optimizer.minimize, w, var_list=[]),
        raised(tf.train.create_global_step),
    ]
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        update.run()
        steps = tf.train.global_step(session, tf.train.get_global_step())
        return pairs[1][0], w.eval(), steps, refusals


def case_a_users_subclass(tf):
    class Signed(tf.train.Optimizer):
        def _create_slots(self, var_list):
            for var in var_list:
                self._zeros_slot(var, "total", self._name)

        def _apply_dense(self, grad, var):
            total = self.get_slot(var, "total").assign_add(grad)
            return tf.group(tf.assign_sub(var, 0.1 * tf.sign(total)))

    return trained(tf, tf.get_variable("w", [3]), optimizer=Signed(False, "Signed"), steps=2)


def case_learning_rates(tf):
    train, step = tf.train, tf.placeholder(tf.int64, [])
    rates = [train.piecewise_constant(step, [3, 10], [1.0, 0.5, 0.1])]
    for decay in (train.exponential_decay, train.natural_exp_decay, train.inverse_time_decay):
        rates += [decay(0.1, step, 4, 0.5), decay(0.1, step, 4, 0.5, staircase=True)]
    rates += [train.polynomial_decay(0.1, step, 8, 0.01, 2.0, cycle) for cycle in (False, True)]
    rates += [train.cosine_decay(0.1, step, 8, 0.1), train.linear_cosine_decay(0.1, step, 8)]
    rates += [train.cosine_decay_restarts(0.1, step, 4, grow, 0.5, 0.1) for grow in (1.0, 2.0)]
    values = [run(tf, tf.stack(rates), {step: at}) for at in (0, 3, 7, 10, 21)]
    return values, rates[1].name, rates[7].name


def case_moving_averages(tf):
    v, x = tf.Variable(numbers(2), name="v"), tf.placeholder(tf.float32, [2], "x")
    tf.Variable(0, False, name="count")
    plain = tf.train.ExponentialMovingAverage(0.9, num_updates=3)
    debiased = tf.train.ExponentialMovingAverage(0.5, zero_debias=True, name="debiased")
    name_before = plain.average_name(v)
    with tf.control_dependencies([v.assign_add(x)]):
        moved = tf.no_op()
    updates = [plain.apply(), debiased.apply([v, x])]
    averages = [plain.average(v), debiased.average(v), debiased.average(x)]
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        for seed in range(3):
            for fetch in (moved, updates):
                session.run(fetch, {x: numbers(2, seed=seed)})
        values = session.run(averages)
    restored = {name: var.name for name, var in plain.variables_to_restore().items()}
    tracked = [var.name for var in tf.moving_average_variables()]
    return name_before, plain.average(x), values, restored, tracked, structure(tf)


def _steps(tf, make_step):
    hidden = tf.contrib.layers.batch_norm(tf.layers.dense(tf.constant(numbers(4, 3)), 2), 0.5)
    step = make_step(tf.reduce_sum(tf.square(hidden - numbers(4, 2, seed=1))))
    with tf.Session() as session:
        tf.global_variables_initializer().run()
        tf.global_variables()[0].load(numbers(3, 2, seed=2))
        losses = [step.eval() for _ in range(3)]
        tags = [tensor.op.name for tensor in tf.get_collection(tf.GraphKeys.SUMMARIES)]
        # Batch normalization cancels the bias, whose gradient is then only rounding noise.
        values = session.run({v.name: v for v in tf.global_variables() if "bias" not in v.name})
        return losses, values, tags, structure(tf)


def case_optimize_loss(tf):
    def make_step(loss):
        return tf.contrib.layers.optimize_loss(
            loss,
            tf.train.get_or_create_global_step(),
            0.1,
            "Momentum",
            gradient_multipliers={"dense/kernel:0": 2.0},
            clip_gradients=0.5,
            learning_rate_decay_fn=lambda rate, at: tf.train.exponential_decay(rate, at, 1, 0.5),
        )

    return _steps(tf, make_step)


def case_create_train_op(tf):
    options = {"clip_gradient_norm": 0.5, "gradient_multipliers": {"dense/kernel": 0.1}}
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    return _steps(
        tf, lambda loss: tf.contrib.slim.learning.create_train_op(loss, optimizer, **options)
    )


def case_variables_in_a_dict_view(tf):
    weights = {"a": tf.Variable(1.0), "b": tf.Variable(2.0)}
    optimizer = tf.train.GradientDescentOptimizer(1.0)
    return run(tf, optimizer.compute_gradients(weights["a"] * weights["b"], weights.values()))


def with_optimizer(tf, optimizer):
    rows = tf.gather(tf.get_variable("table", [4, 3]), [0, 2, 2])
    return trained(tf, tf.layers.dense(rows, 2), optimizer=optimizer, steps=3)["weights"]


def case_nadam(tf):
    return with_optimizer(tf, tf.contrib.opt.NadamOptimizer(0.1))


def case_lazy_adam(tf):
    return with_optimizer(tf, tf.contrib.opt.LazyAdamOptimizer(0.1))


def decayed(tf, optimizer):
    # TensorFlow's decay races with any gradient that reads the variable, so these read none.
    dense, table, kept = (tf.Variable(numbers(3, 2)) for _ in range(3))
    loss = tf.reduce_sum(dense + tf.gather(table, [0, 2, 2]) + kept)
    step = optimizer.apply_gradients(
        optimizer.compute_gradients(loss), decay_var_list=[dense, table]
    )
    other_step = optimizer.minimize(loss, decay_var_list=[dense])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        session.run(other_step)
        return session.run({v.name: v for v in tf.global_variables()})


def case_adam_with_weight_decay(tf):
    return decayed(tf, tf.contrib.opt.AdamWOptimizer(0.1, learning_rate=0.05))


def case_momentum_with_weight_decay(tf):
    return decayed(tf, tf.contrib.opt.MomentumWOptimizer(0.1, 0.05, 0.9))


def case_transformed_train_op(tf):
    def doubled(pairs):
        return [(2 * grad, variable) for grad, variable in pairs]

    weight = tf.Variable(3.0)
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    step = tf.contrib.training.create_train_op(weight**2, optimizer, transform_grads_fn=doubled)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        return session.run([weight, tf.train.get_global_step()])


def case_which_names_find_a_gradient_multiplier(tf):
    weights = []
    for key in ("v", "v:0"):
        for slim in (False, True):
            with tf.Graph().as_default(), tf.Session() as session:
                v, options = tf.Variable(1.0, name="v"), {"gradient_multipliers": {key: 3.0}}
                descent = tf.train.GradientDescentOptimizer(0.1)
                if slim:
                    step = tf.contrib.slim.learning.create_train_op(v * v, descent, **options)
                else:
                    step = tf.contrib.layers.optimize_loss(v * v, None, None, descent, **options)
                session.run(tf.global_variables_initializer())
                session.run(step)
                weights.append(session.run(v))
    return weights


def case_events_of_a_monitored_session(tf):
    v = tf.Variable(1.0)
    counter = tf.train.get_or_create_global_step()
    step = tf.train.GradientDescentOptimizer(0.1).minimize(v * v, counter)
    tf.summary.scalar("one", 1.0)
    options = {"save_summaries_steps": 2, "save_checkpoint_secs": 600, "log_step_count_steps": None}
    with tempfile.TemporaryDirectory() as folder:
        with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, **options) as session:
            for _ in range(5):
                session.run(step)
        tf.summary.FileWriterCache.clear()
        (path,) = glob.glob(folder + "/events*")
        events = list(tf.train.summary_iterator(path))
    return [[event.step, event.WhichOneof("what"), event.session_log.status] for event in events]


def case_a_saver_without_a_limit_remembers_nothing(tf):
    v, saver = tf.Variable(1.0), tf.train.Saver(max_to_keep=None)
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(v.initializer)
        for step in range(2):
            saver.save(session, folder + "/model", step)
        return saver.last_checkpoints, len(glob.glob(folder + "/*.index"))
