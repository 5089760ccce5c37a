import pytest

import engine as tf


def names(variables):
    return [getattr(variable, "op", variable).name for variable in variables]


def model(use_resource=False):
    with tf.variable_scope("net", use_resource=use_resource):
        weights = tf.get_variable("w", initializer=[1.0, 2.0])
        table = tf.get_variable("table", [4, 2])
        frozen = tf.get_variable("frozen", initializer=3.0, trainable=False)
    loss = tf.reduce_sum(tf.gather(table, [0, 1]) * weights * frozen)
    tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    return tf.get_default_graph()


@pytest.fixture
def kgraph():
    for name in ("w1", "w10", "slot"):
        tf.Variable(1.0, name=name)
    slot = tf.global_variables()[-1]
    tf.assign(slot, slot * 10, name="scale")
    tf.assign_add(slot, 2.0, name="bump")
    return tf.KGraph(tf.get_default_graph().as_graph_def().SerializeToString(), prefix="m")


def test_lists_variables_and_ops_under_the_prefix(kgraph):
    assert kgraph.variable_names() == ["m/w1", "m/w10", "m/slot"]
    assert kgraph.layer_variables() == []
    assert len(str(kgraph).splitlines()) == len(kgraph.graph.get_operations())


def test_trainability_is_an_exact_match(kgraph):
    kgraph.add_layer_variable("m/w10", True)
    assert not kgraph.is_variable_trainable("m/w1")
    kgraph.add_layer_variable(kgraph.graph.get_tensor_by_name("m/w1:0"), False)
    assert kgraph.is_variable_trainable("m/w10")
    assert names(kgraph.trainable_layer_variables()) == ["m/w10"]
    assert names(kgraph.frozen_layer_variables()) == ["m/w1"]


def test_refuses_repeats_and_strangers(kgraph):
    kgraph.add_layer_variable("m/w1", True)
    with pytest.raises(ValueError, match="already been added"):
        kgraph.add_optimizer_variable("m/w1:0")
    with pytest.raises(ValueError, match="not a variable"):
        kgraph.add_layer_variable("m/bump", True)
    with pytest.raises(ValueError, match="not an element of this graph"):
        kgraph.add_layer_variable(tf.global_variables()[1], True)


def test_runs_only_what_was_added_and_assigns_before_adding(kgraph):
    kgraph.add_initializer("m/w1", "m/w1/Assign")
    kgraph.add_optimizer_variable_assign_add_initializer("m/bump")
    kgraph.add_optimizer_variable_initializer("m/slot/Assign")
    kgraph.add_optimizer_variable_initializer("m/scale")
    with kgraph.copy() as twin, tf.Session(graph=twin.graph) as session:
        twin.initialize_graph_variables(session)
        twin.initialize_optimizer_variables(session)
        assert session.run(["m/w1:0", "m/slot:0"]) == [1.0, 12.0]
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run("m/w10:0")


def test_a_copy_is_independent(kgraph):
    with kgraph.graph.as_default():
        extra = tf.Variable(2.0, name="extra")
    kgraph.add_layer_variable(extra, True)
    kgraph.add_variable_regularizer(extra, tf.nn.l2_loss)
    twin = kgraph.copy()
    twin.add_layer_variable("m/w1", True)
    assert kgraph.layer_variables() == [extra]
    kgraph.close()
    assert names(twin.trainable_layer_variables()) == ["extra", "m/w1"]
    assert twin.layer_variables()[0].graph is twin.graph
    assert twin.variable_regularizer("extra") is tf.nn.l2_loss


@pytest.mark.parametrize(
    "use", [str, tf.KGraph.copy, tf.KGraph.layer_variables, lambda closed: closed.graph]
)
def test_a_closed_one_refuses(kgraph, use):
    with kgraph:
        assert not kgraph.is_closed
    assert kgraph.is_closed
    with pytest.raises(RuntimeError, match="closed"):
        use(kgraph)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("bare", [False, True])
def test_fills_its_tracking_from_collections_or_structure(bare, use_resource):
    graph = model(use_resource)
    kgraph = tf.KGraph(graph.as_graph_def()) if bare else tf.KGraph.from_graph(graph)
    kgraph.track_variables()
    assert names(kgraph.trainable_layer_variables()) == ["net/w", "net/table"]
    assert names(kgraph.frozen_layer_variables()) == ["net/frozen"]
    assert names(kgraph.optimizer_variables()) == kgraph.variable_names()[3:]
    assert list(kgraph.initializers()) == kgraph.variable_names()
    with tf.Session(graph=kgraph.graph) as session:
        kgraph.initialize_graph_variables(session)
        kgraph.initialize_optimizer_variables(session)
        assert session.run("Adam:0") == 1
