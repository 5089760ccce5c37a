"""Datasets under a debugger, and through files. tests/recorded compares their elements."""

import sys

import numpy as np
import pytest

import engine as tf
from engine.core.faults import InputExhausted, NonFinite, UninitializedResource
from engine.core.state import Journal

Dataset = tf.data.Dataset


def test_reads_can_be_undone_even_from_a_generator():
    source = iter(range(12))
    noisy = Dataset.from_generator(lambda: source, tf.float32).map(
        lambda x: x + tf.random_uniform([])
    )
    element = noisy.shuffle(4).batch(2).make_one_shot_iterator().get_next()
    with tf.Session() as session:
        journal = session.state.journal = Journal(sys.maxsize)
        first = [session.run(element).tolist() for _ in range(3)]
        journal.roll_back(0)
        again = [session.run(element).tolist() for _ in range(6)]
        assert again[:3] == first
        assert len(set(np.ravel(again) % 1)) == 12
        with pytest.raises(tf.errors.OutOfRangeError) as caught:
            session.run(element)
    assert isinstance(caught.value.fault, InputExhausted)
    assert caught.value.fault.delivered == 6


def test_a_refused_read_calls_nothing_and_spoils_nothing():
    calls = []

    def note(n):
        calls.append(n)
        return n

    inner = Dataset.range(2).flat_map(
        lambda n: Dataset.from_tensors(tf.py_func(note, [n], n.dtype))
    )
    element = inner.make_one_shot_iterator().get_next()
    with tf.Session() as session:
        with session.state.sandbox(external=False), pytest.raises(tf.errors.PermissionDeniedError):
            session.run(element)
        assert not calls
        assert session.run(element) == 0


def test_an_interrupted_read_is_not_taken_for_the_end():
    def interrupted():
        raise KeyboardInterrupt

    iterator = Dataset.from_generator(interrupted, tf.int32).make_initializable_iterator()
    with tf.Session() as session:
        session.run(iterator.initializer)
        with pytest.raises(KeyboardInterrupt):
            session.run(iterator.get_next())
        with pytest.raises(tf.errors.AbortedError, match="interrupted"):
            session.run(iterator.get_next())


def test_errors_carry_their_facts():
    iterator = Dataset.range(1).make_initializable_iterator()
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2]), 0)
    for fetch, kind in ((iterator.get_next(), "iterator"), (table.lookup(1), "table")):
        with pytest.raises(tf.errors.FailedPreconditionError) as caught:
            tf.Session().run(fetch)
        assert isinstance(caught.value.fault, UninitializedResource)
        assert caught.value.fault.kind == kind
    with pytest.raises(tf.errors.InvalidArgumentError, match="Nan in summary") as caught:
        tf.Session().run(tf.summary.histogram("weights", [1.0, np.nan]))
    assert isinstance(caught.value.fault, NonFinite)


def test_a_dataset_keeps_its_own_copy_of_a_feed():
    rows, array = tf.placeholder(tf.int64, [None]), np.arange(3)
    iterator = Dataset.from_tensor_slices(rows).batch(3).make_initializable_iterator()
    with tf.Session() as session:
        session.run(iterator.initializer, {rows: array})
        array += 5
        assert session.run(iterator.get_next()).tolist() == [0, 1, 2]


def test_an_exported_pipeline_runs_when_it_is_imported():
    scale = tf.constant(3, tf.int64)
    dataset = Dataset.range(4).flat_map(lambda n: Dataset.range(n).map(lambda m: m * scale))
    name = dataset.batch(9).make_one_shot_iterator().get_next().name
    graph_def = tf.get_default_graph().as_graph_def()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        assert session.run(name).tolist() == [0, 0, 3, 0, 3, 6]


def test_sampling_follows_its_weights():
    sources = [Dataset.from_tensors(value).repeat() for value in (0.0, 1.0)]
    mixed = tf.data.experimental.sample_from_datasets(sources, [0.8, 0.2], seed=1)
    shuffled = mixed.take(500).apply(tf.data.experimental.shuffle_and_repeat(10, 2)).batch(1000)
    values = tf.Session().run(tf.data.experimental.get_single_element(shuffled))
    assert 0.14 < values.mean() < 0.26


def test_a_mutable_table_is_undone_saved_and_restored(tmp_path):
    table = tf.contrib.lookup.MutableHashTable(tf.string, tf.int64, -1)
    found, saver = table.lookup(["a", "b"]), tf.train.Saver()
    with tf.Session() as session:
        session.run(table.insert(["a"], [1]))
        with session.state.sandbox():
            session.run([table.insert(["b"], [2]), table.remove(["a"])])
            assert session.run(found).tolist() == [-1, 2]
        path = saver.save(session, str(tmp_path / "model"))
    with tf.Session() as session:
        saver.restore(session, path)
        assert session.run(found).tolist() == [1, -1]


def test_files_and_serialized_tensors(tmp_path):
    path = str(tmp_path / "new" / "tensor")
    with tf.Session() as session:
        session.run(tf.write_file(path, tf.serialize_tensor([[1.5, 2]])))
        assert session.run(tf.parse_tensor(tf.read_file(path), tf.float32)).tolist() == [[1.5, 2]]
        assert session.run(tf.matching_files(f"{tmp_path}/*/t*")).tolist() == [path.encode()]
        with pytest.raises(tf.errors.NotFoundError):
            session.run(tf.read_file(path + "x"))


def test_a_record_that_is_no_example_is_refused():
    parsed = tf.parse_single_example(b"\xff\xff", {"id": tf.FixedLenFeature([], tf.int64)})
    with pytest.raises(tf.errors.InvalidArgumentError, match="Could not parse example"):
        tf.Session().run(parsed)


def test_a_map_function_sees_each_new_value_of_a_resource_variable():
    offset = tf.get_variable("offset", initializer=np.int64(10), use_resource=True)

    def summed(n):
        return tf.while_loop(lambda i, _: i < n, lambda i, s: (i + 1, s + offset), [n * 0, n * 0])[
            1
        ]

    dataset = Dataset.range(1, 9).map(lambda n: (n + offset, summed(n)))
    iterator = dataset.with_options(tf.data.Options()).make_initializable_iterator()
    with tf.Session() as session:
        session.run(offset.initializer)
        session.run(iterator.initializer)
        assert session.run(iterator.get_next()) == (11, 10)
        session.run(offset.assign(20))
        assert session.run(iterator.get_next()) == (22, 40)


def test_the_older_and_smaller_transformations():
    more = tf.contrib.data
    record = tf.decode_json_example(
        '{"features": {"feature": {"n": {"int64List": {"value": [-4]}}}}}'
    )
    parse = more.parse_example_dataset({"n": tf.FixedLenFeature([], tf.int64)})
    dataset = Dataset.from_tensors(record).repeat(5).apply(more.batch_and_drop_remainder(2))
    dataset = dataset.apply(parse).apply(more.unbatch()).apply(more.enumerate_dataset(1))
    dataset = dataset.apply(more.padded_batch_and_drop_remainder(3, ([], {"n": []})))
    numbers, parsed = tf.Session().run(more.get_single_element(dataset))
    assert (numbers.tolist(), parsed["n"].tolist()) == ([1, 2, 3], [-4] * 3)


def test_tables_with_buckets_and_markers(tmp_path):
    (tmp_path / "vocab").write_text("7\tcat\n8\tdog\n")
    columns = tf.lookup.TextFileInitializer(tmp_path / "vocab", tf.string, 1, tf.int64, 0)
    ids = tf.lookup.StaticVocabularyTable(columns, 1).lookup(["dog", "emu"])
    dense = tf.lookup.experimental.DenseHashTable(tf.int64, tf.string, "?", [0, 0], [-1, -1])
    with tf.Session() as session:
        session.run([tf.tables_initializer(), dense.insert([[1, 2]], ["found"])])
        assert session.run(ids).tolist() == [8, 2]
        assert session.run(dense.lookup([[1, 2], [2, 1]])).tolist() == [b"found", b"?"]
        with pytest.raises(tf.errors.InvalidArgumentError, match="empty_key"):
            session.run(dense.lookup([[0, 0]]))


def test_a_writer_that_is_never_closed_still_writes(tmp_path):
    tf.python_io.TFRecordWriter(tmp_path / "records", "GZIP").write("one")
    assert list(tf.python_io.tf_record_iterator(tmp_path / "records", "GZIP")) == [b"one"]


def test_a_cache_file_from_tensorflow_takes_the_place_of_the_source(tmp_path):
    prefix = str(tmp_path / "cache")
    stored = {
        f"{at:7}_{part}": np.int64(at * sign)
        for at in range(12)
        for part, sign in enumerate([1, -1])
    }
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.Saver({key: tf.Variable(value) for key, value in stored.items()})
        session.run(tf.global_variables_initializer())
        saver.save(session, prefix)
    pairs = Dataset.range(2).map(lambda v: (v, v)).cache(prefix).batch(99)
    batch = pairs.make_one_shot_iterator().get_next()
    assert [part.tolist() for part in tf.Session().run(batch)] == [
        [*range(12)],
        [*range(0, -12, -1)],
    ]

    with pytest.raises(tf.errors.InvalidArgumentError, match="holds another dataset"):
        tf.Session().run(Dataset.range(2).cache(prefix).make_one_shot_iterator().get_next())
    with tf.Graph().as_default():
        tf.import_graph_def(batch[0].graph.as_graph_def(), name="")
        with pytest.raises(tf.errors.UnimplementedError, match="in a loaded graph"):
            tf.Session().run(batch[0].name)
