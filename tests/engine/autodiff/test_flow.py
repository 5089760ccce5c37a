"""Gradients through conds and loops, and the options of `gradients`."""

import numpy as np
import pytest
from flow_programs import ARRAYS, random_program
from helpers import check_gradients, evaluate

import engine as tf
from engine.autodiff.registry import gradient_functions


def repeat(times, function, value):
    return tf.while_loop(lambda i, _: i < times, lambda i, v: (i + 1, function(v)), (0, value))[1]


def reimported(tensors, names):
    """The same tensors in a copy of the graph, pruned to what the first of them needs."""
    graph_def = tf.graph_util.extract_sub_graph(tensors.graph.as_graph_def(), [tensors.op.name])
    return tf.import_graph_def(graph_def, return_elements=[tensors.name, *names])


@pytest.mark.parametrize("seed", range(40))
def test_random_nestings_agree_with_numeric_gradients(seed):
    check_gradients(lambda x, w: random_program(tf, seed, x, w), *ARRAYS)


@pytest.mark.parametrize("seed", range(40, 52))
def test_an_imported_copy_has_the_same_gradients(seed):
    x, w = (tf.placeholder(tf.float64, [3], name) for name in "xw")
    y = random_program(tf, seed, x, w)
    built = evaluate(tf.gradients(y, [x, w]), dict(zip((x, w), ARRAYS)))
    with tf.Graph().as_default():
        y, *inputs = reimported(y, ["x:0", "w:0"])
        with tf.Session() as session:
            imported = session.run(tf.gradients(y, inputs), dict(zip(inputs, ARRAYS)))
    np.testing.assert_allclose(imported, built)


def test_an_untaken_branch_gives_no_nan_and_raises_no_error():
    x = tf.placeholder(tf.float32, [])
    y = repeat(3, lambda v: tf.cond(v > 0, lambda: tf.sqrt(v), lambda: 2 * v), x)
    assert evaluate(tf.gradients(y, x), {x: -1}) == [8]


def test_second_derivative_through_a_cond():
    def slope(x):
        y = tf.cond(x[0] > 0, lambda: x**3, lambda: tf.sin(x))
        return tf.gradients(y, x)

    check_gradients(slope, ARRAYS[0])


def test_second_derivative_through_a_loop_is_refused():
    x = tf.constant(2.0)
    (slope,) = tf.gradients(repeat(2, lambda v: v * v, x), x)
    with pytest.raises(LookupError, match="while loops not supported"):
        tf.gradients(slope, x)


def test_a_loop_gradient_may_be_a_constant_of_another_gradient():
    x, scale = tf.constant(2.0), tf.constant(3.0)
    (slope,) = tf.gradients(repeat(2, lambda v: v * v, x), x)
    nudged = repeat(1, lambda v: v * v, x + tf.stop_gradient(slope))
    assert evaluate(tf.gradients(slope * scale, scale) + tf.gradients(nudged, x)) == [32, 68]


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_read_in_a_loop_and_a_branch(use_resource):
    w = tf.Variable(2.0, use_resource=use_resource)
    y = repeat(3, lambda v: tf.cond(v < 3, lambda: v * w, lambda: v + w), 1.0)
    with tf.Session() as session:
        session.run(w.initializer)
        assert session.run([y, *tf.gradients(y, w)]) == [6, 5]


@pytest.mark.parametrize("use_resource", [False, True])
def test_lookups_in_a_loop_give_a_sparse_gradient(use_resource):
    table = tf.Variable(np.ones((4, 2), np.float32), use_resource=use_resource)
    y = tf.map_fn(lambda ids: tf.gather(table, ids), tf.constant([[1], [3], [1]]), tf.float32)
    (grad,) = tf.gradients(y, table)
    assert isinstance(grad, tf.IndexedSlices)
    with tf.Session() as session:
        session.run(table.initializer)
        assert session.run(tf.convert_to_tensor(grad))[:, 0].tolist() == [0, 2, 0, 1]


@pytest.mark.parametrize("taken", [True, False])
def test_a_lookup_in_a_branch(taken):
    def lookup(table):
        return tf.cond(tf.constant(taken), lambda: tf.gather(table, [2, 2]), lambda: table[:2])

    check_gradients(lookup, ARRAYS[0])


def test_gradients_inside_a_body_see_one_iteration():
    def descend(v):
        (slope,) = tf.gradients(repeat(1, lambda u: u * u, v) * w, v)
        return v - 0.125 * slope

    w = tf.constant(2.0)
    y = repeat(3, descend, 8.0)
    outer = repeat(2, lambda v: v + tf.gradients(v * w * w, w)[0], 1.0)
    assert evaluate([y, outer]) == [1, 25]


def test_gradients_inside_a_branch_of_a_loop_outside_it():
    x = tf.constant(3.0)
    y = repeat(2, lambda v: v * x, x)
    slope = tf.cond(x > 0, lambda: tf.gradients(y, x)[0], lambda: 0.0)
    assert evaluate(slope) == 27


def test_a_growing_tensor_array_and_a_growing_value():
    def grow(x):
        def body(i, array, joined):
            return i + 1, array.write(i, tf.reduce_sum(joined) * x), tf.concat([joined, x * x], 0)

        array = tf.TensorArray(tf.float64, 0, dynamic_size=True)
        loose = [tf.TensorShape(None)] * 2 + [tf.TensorShape([None])]
        return tf.while_loop(lambda i, *_: i < 3, body, [0, array, x], loose)[1].stack()

    check_gradients(grow, ARRAYS[0])


def test_tensor_array_ops_to_second_order():
    def shuffled(x):
        pieces = tf.TensorArray(tf.float64, 2, infer_shape=False).split(x * x, [1, 2])
        rows = tf.TensorArray(tf.float64, 3, clear_after_read=False).unstack(pieces.concat())
        return rows.read(0) * rows.gather([2, 0])

    check_gradients(shuffled, ARRAYS[0])
    check_gradients(lambda x: tf.gradients(shuffled(x), x), ARRAYS[0])


def test_two_gradient_passes_keep_their_tensor_arrays_apart():
    x = tf.constant([1.0, 2.0])
    y = tf.map_fn(tf.square, x)
    first, second = evaluate([tf.gradients(y, x)[0], tf.gradients(3 * y, x)[0]])
    assert (first.tolist(), second.tolist()) == ([2, 4], [6, 12])


def test_switch_and_merge_by_hand():
    from engine.builders.flow.cond import merge, switch

    def routed(x, w):
        false, true = switch(x, x[0] > 0)
        return merge([false * 2, true * w])[0]

    check_gradients(routed, *ARRAYS)
    check_gradients(routed, -ARRAYS[0], ARRAYS[1])


def test_what_stops_a_gradient():
    a = tf.constant(1.0)
    b = 2 * a
    frozen = tf.while_loop(lambda v: v < 9, lambda v: v * b, [a], back_prop=False)
    assert evaluate(tf.gradients(a + b, [a, b])) == [3, 1]
    assert evaluate(tf.gradients(a + b, [a, b], stop_gradients=[b])) == [1, 1]
    assert tf.gradients([frozen, tf.stop_gradient(b)], a) == [None]
    assert evaluate(tf.gradients(frozen, a, unconnected_gradients="zero")) == [0]


def test_a_long_chain_needs_no_recursion():
    x = y = tf.constant(1.0)
    for _ in range(3000):
        y = -y
    y = tf.cond(y > 0, lambda: y, lambda: -y)
    with tf.Session() as session:
        assert session.run(tf.gradients(y, x)) == [1]


def test_gradient_nodes_are_named_after_and_point_to_their_forward_ops():
    x = tf.constant([[1.0]])
    y = tf.matmul(x, x * 2)
    tf.gradients(y, x, gate_gradients=True)
    graph = tf.get_default_graph()
    for name in ("gradients/MatMul_grad/MatMul_1", "gradients/MatMul_grad/tuple/group_deps"):
        assert graph.get_operation_by_name(name).forward is y.op


def test_overrides_and_custom_gradients(request):
    @tf.RegisterGradient("TimesTen")
    def _times_ten(op, grad):
        return 10 * grad

    @tf.custom_gradient
    def scaled(x):
        return x * weight, lambda grad, variables: (grad * 7, [grad * 5 for _ in variables])

    tf.NotDifferentiable("Nothing")
    request.addfinalizer(lambda: gradient_functions().pop("Nothing"))
    weight = tf.Variable(1.0, use_resource=True)
    x = tf.constant(1.0)
    with x.graph.gradient_override_map({"Sign": "TimesTen", "Neg": "Nothing", "Exp": "Absent"}):
        sign, negated, exponential = tf.sign(x), -x, tf.exp(x)
    assert tf.gradients(negated, x) == [None]
    with pytest.raises(LookupError, match="No gradient defined for operation 'Exp'"):
        tf.gradients(exponential, x)
    with pytest.raises(KeyError, match="two gradients"):
        tf.RegisterGradient("Exp")(_times_ten)
    with tf.Session() as session:
        session.run(weight.initializer)
        assert session.run(tf.gradients(sign + scaled(x), [x, weight])) == [17, 5]


def test_hessians():
    x = tf.constant([1.0, 2.0])
    (hessian,) = evaluate(tf.hessians(x[0] * x[1] ** 2, x))
    assert hessian.tolist() == [[0, 4], [4, 2]]


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_variable_that_the_loop_assigns_gives_the_right_gradient_or_none(use_resource):
    x, factor = tf.constant(1.0), tf.Variable(2.0, use_resource=use_resource)

    def body(i, y):
        y = y * factor
        with tf.control_dependencies([y]), tf.control_dependencies([factor.assign_add(1.0)]):
            return i + 1, tf.identity(y)

    y = tf.while_loop(lambda i, _: i < 3, body, [0, x])[1]
    if not use_resource:
        with pytest.raises(LookupError, match="use_resource=True"):
            tf.gradients(y, x)
        return
    with tf.Session() as session:
        session.run(factor.initializer)
        assert session.run(tf.gradients(y, x)) == [2 * 3 * 4]
