import numpy as np
import pytest
from helpers import started
from hypothesis import given, settings
from hypothesis import strategies as st

import engine as tf
from engine.builders.base import add_op, apply
from engine.core import faults
from engine.core.state import Journal
from engine.ops.variables.scatter import rounds

both_kinds = pytest.mark.parametrize("use_resource", [False, True])


def fault_in(error_class, function, *args, **kwargs):
    with pytest.raises(error_class) as caught:
        function(*args, **kwargs)
    return faults.fault_of(caught.value)


@both_kinds
def test_a_chain_of_initial_values_starts_under_one_initializer(use_resource):
    chain = [tf.Variable(tf.random_normal([]), use_resource=use_resource)]
    for _ in range(3):
        chain.append(tf.Variable(chain[-1] * 2, use_resource=use_resource))
    values = started().run(chain)
    assert values == [values[0] * 2**power for power in range(4)]


@both_kinds
def test_reading_before_initializing_names_the_variable(use_resource):
    v = tf.Variable(1.0, use_resource=use_resource)
    step = tf.train.GradientDescentOptimizer(0.1).apply_gradients([(1.0, v)])
    for fetch in (v + 1, v.assign_add(1.0), step):
        assert fault_in(tf.errors.FailedPreconditionError, tf.Session().run, fetch).variable is v.op


def test_the_default_kind_can_be_switched():
    tf.enable_resource_variables()
    try:
        assert tf.resource_variables_enabled()
        assert tf.get_variable("v", []).op.type == "VarHandleOp"
    finally:
        tf.disable_resource_variables()
    assert tf.Variable(1).op.type == "VariableV2"


def test_sharing_errors_carry_their_facts():
    first = tf.get_variable("w", [2])
    taken = fault_in(ValueError, tf.get_variable, "w", [3])
    assert (taken.name, taken.existing, taken.shape) == ("w", first, (3,))
    with tf.variable_scope(tf.get_variable_scope(), reuse=True) as scope:
        absent = fault_in(ValueError, tf.train.AdamOptimizer().minimize, first * first)
    assert isinstance(scope, tf.VariableScope)
    assert (absent.name, absent.reuse_origin) == ("w/Adam/", scope.reuse_origin)
    assert not tf.get_variable_scope().reuse


def test_a_loss_without_gradients_carries_its_facts():
    w = tf.Variable([1.0, 2.0])
    loss = tf.cast(tf.argmax(w), tf.float32)
    fault = fault_in(ValueError, tf.train.AdagradOptimizer(0.1).minimize, loss)
    assert (fault.loss, fault.variables) == (loss, (w,))


def test_assign_checks_the_shape_unless_told_not_to():
    v, value = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32)
    session = started()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"^Assign requires shapes"):
        session.run(v.assign(value), {value: [1.0]})
    assert session.run(tf.assign(v, value, validate_shape=False), {value: [1.0]}) == [1.0]


@both_kinds
def test_sparse_writes_spare_earlier_reads_and_can_be_undone(use_resource):
    table = tf.Variable(np.ones((3, 2), np.float32), use_resource=use_resource)
    step = tf.train.AdagradOptimizer(0.1).minimize(tf.gather(table, [2, 2]))
    writes = [step, tf.scatter_add(table, [0, 0], 1.0), table[1, 1].assign(5.0)]
    writes.append(tf.scatter_nd_sub(table, [[1, 0]], [1.0]))
    session = started()
    before = session.run(tf.global_variables())
    journal = session.state.journal = Journal(10**6)
    for write in writes:
        session.run(write)
    assert (session.run(table) != 1).all()
    assert (before[0] == 1).all()
    journal.roll_back(0)
    np.testing.assert_array_equal(session.run(tf.global_variables()), before)


@both_kinds
def test_a_bad_index_changes_nothing(use_resource):
    v = tf.Variable([1.0, 2.0], use_resource=use_resource)
    session, write = started(), tf.scatter_update(v, [0, -1], [5.0, 6.0])
    assert fault_in(tf.errors.InvalidArgumentError, session.run, write).value == -1
    assert session.run(v).tolist() == [1.0, 2.0]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4), max_size=12))
def test_rounds_keep_the_order_of_each_rows_updates(rows):
    rows, positions = np.array(rows, int), np.arange(len(rows))
    groups = [positions[picks] for picks in rounds(rows)]
    assert all(len(set(rows[group])) == len(group) for group in groups)
    order = np.concatenate(groups)
    for row in set(rows):
        assert order[rows[order] == row].tolist() == positions[rows == row].tolist()


@pytest.mark.parametrize(
    ("op_type", "attrs", "indices"),
    [
        ("ResourceGather", {}, [[2, 0], [2, 1]]),
        ("ResourceGather", {"batch_dims": 1}, [[1, 1], [0, 1], [0, 0]]),
        ("ResourceGatherNd", {}, [[2, 1], [0, 0], [2, 1]]),
    ],
)
def test_gradients_of_resource_reads_are_the_numeric_ones(op_type, attrs, indices):
    start = np.random.RandomState(0).randn(3, 2)
    v = tf.Variable(start, use_resource=True)
    picked = apply(op_type, v.handle, indices, dtype=v.dtype, **attrs)
    loss = tf.reduce_sum(tf.sin(picked)) + tf.reduce_sum(v * v)
    session = started()
    built = session.run(tf.convert_to_tensor(tf.gradients(loss, v)[0]))
    level = session.run(loss)
    for index in np.ndindex(start.shape):
        nudged = start.copy()
        nudged[index] += 1e-6
        v.load(nudged, session)
        assert built[index] == pytest.approx((session.run(loss) - level) / 1e-6, abs=1e-4)


def test_a_destroyed_variable_is_uninitialized():
    v = tf.Variable(1.0, use_resource=True)
    session = started()
    session.run(add_op("DestroyResourceOp", v.handle))
    assert not session.run(v.is_initialized())


def test_channels_first_layers_agree_with_channels_last():
    image = np.random.RandomState(0).randn(2, 5, 4, 3).astype(np.float32)

    def network(x, data_format):
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            common = {"data_format": data_format, "bias_initializer": "random_normal"}
            x = tf.layers.conv2d(x, 2, 2, **common)
            x = tf.layers.conv2d_transpose(x, 3, 2, 2, **common)
            x = tf.layers.separable_conv2d(x, 2, 2, **common)
            axis = 1 if data_format == "channels_first" else -1
            x = tf.layers.batch_normalization(x, axis, training=True)
            x = tf.layers.max_pooling2d(x, 2, 2, data_format=data_format)
            return tf.layers.flatten(x, data_format=data_format)

    both = [network(image, "channels_last"), network(image.transpose(0, 3, 1, 2), "channels_first")]
    np.testing.assert_allclose(*started().run(both), atol=1e-5)
