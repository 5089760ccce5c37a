"""Attrs that TensorFlow 2 added, and that change a result, are obeyed in a file that sets them."""

import pytest

import engine

tf = pytest.importorskip("tensorflow").compat.v1

Dataset = tf.data.Dataset
COUNTS = {"output_types": [tf.int64], "output_shapes": [[]]}


def variant(dataset):
    return dataset._variant_tensor


def drained(module, graph_def):
    """The elements of the node `next`, and then the name of the error that ends them."""
    elements = []
    with module.Graph().as_default(), module.Session() as session:
        module.import_graph_def(module.GraphDef.FromString(graph_def), name="")
        try:
            session.run("initialize")
            while True:
                elements.append(int(session.run("next:0")))
        except (module.errors.OutOfRangeError, module.errors.InvalidArgumentError) as error:
            return elements, type(error).__name__


def in_both(build):
    with tf.Graph().as_default() as graph:
        iterator = tf.raw_ops.IteratorV2(shared_name="iterator", container="", **COUNTS)
        tf.raw_ops.MakeIterator(dataset=build(), iterator=iterator, name="initialize")
        tf.raw_ops.IteratorGetNext(iterator=iterator, name="next", **COUNTS)
    graph_def = graph.as_graph_def().SerializeToString()
    return drained(engine, graph_def), drained(tf, graph_def)


@pytest.mark.parametrize("stop", [False, True])
def test_stop_on_empty_dataset(stop):
    ours, theirs = in_both(
        lambda: tf.raw_ops.DirectedInterleaveDataset(
            selector_input_dataset=variant(Dataset.range(2).repeat(4)),
            data_input_datasets=[variant(Dataset.range(1)), variant(Dataset.range(10, 14))],
            stop_on_empty_dataset=stop,
            **COUNTS,
        )
    )
    assert ours == theirs


@pytest.mark.parametrize("count", [0, 1, 2, 3, 4])
@pytest.mark.parametrize("index", [0, 2])
def test_require_non_empty(count, index):
    ours, theirs = in_both(
        lambda: tf.raw_ops.ShardDataset(
            input_dataset=variant(Dataset.range(count)),
            num_shards=3,
            index=index,
            require_non_empty=True,
            **COUNTS,
        )
    )
    assert ours == theirs


@pytest.mark.parametrize("reshuffle", [False, True])
def test_reshuffle_each_iteration(reshuffle):
    results = in_both(
        lambda: tf.raw_ops.ShuffleAndRepeatDataset(
            input_dataset=variant(Dataset.range(20)),
            buffer_size=20,
            seed=1,
            seed2=2,
            count=2,
            reshuffle_each_iteration=reshuffle,
            **COUNTS,
        )
    )
    ours, theirs = (elements[:20] == elements[20:] for elements, _ in results)
    assert ours == theirs
