"""Queues and their runners: what blocks, what never hangs, and what can be taken back."""

import sys
import threading
import time

import numpy as np
import pytest

import engine as tf
from engine.builders.base import apply
from engine.core.faults import InputExhausted, QueueStarved, UninitializedVariable
from engine.core.state import Journal


def counted(limit, **options):
    return tf.train.range_input_producer(limit, shuffle=False, **options).dequeue()


def in_thread(target, **options):
    thread = threading.Thread(target=target, **options)
    thread.start()
    return thread


def test_forgotten_runners_are_an_error_and_lose_nothing():
    batch = tf.train.batch([counted(5)], 3)
    with tf.Session() as session:
        with pytest.raises(tf.errors.DeadlineExceededError, match="start_queue_runners") as caught:
            session.run(batch)
        fault = caught.value.fault
        assert isinstance(fault, QueueStarved)
        assert [runner.name for runner in fault.runners] == [fault.queue.name]
        tf.train.start_queue_runners()
        assert session.run(batch).tolist() == [0, 1, 2]


def test_a_starved_batch_keeps_its_elements():
    queue = tf.FIFOQueue(5, tf.int32, [()])
    with tf.Session():
        queue.enqueue_many([[1, 2]]).run()
        with pytest.raises(tf.errors.DeadlineExceededError, match="wait for ever"):
            queue.dequeue_many(3).eval()
        queue.close().run()
        assert queue.dequeue_up_to(3).eval().tolist() == [1, 2]
        assert queue.is_closed().eval()


def test_a_full_queue_that_nobody_reads_is_an_error():
    queue = tf.FIFOQueue(2, tf.int32)
    with tf.Session(), pytest.raises(tf.errors.DeadlineExceededError, match="is full"):
        queue.enqueue_many([[1, 2, 3]]).run()


def test_a_library_thread_does_not_count_as_a_feeder():
    done = threading.Event()
    in_thread(done.wait, daemon=True)
    with tf.Session() as session, pytest.raises(tf.errors.DeadlineExceededError):
        session.run(tf.FIFOQueue(2, tf.int32).dequeue())
    done.set()


def test_a_users_thread_feeds_a_batch_larger_than_the_queue():
    value = tf.placeholder(tf.int32, [])
    queue = tf.FIFOQueue(2, tf.int32, [()])
    enqueue, batch, close = queue.enqueue(value), queue.dequeue_many(5), queue.close(True)
    session, coord = tf.Session(), tf.train.Coordinator((tf.errors.CancelledError,))

    def feed():
        time.sleep(0.12)  # Longer than the reader takes to look for a feeder.
        with coord.stop_on_exception():
            for number in range(100):
                session.run(enqueue, {value: number})

    thread = in_thread(feed, daemon=True)
    assert [session.run(batch).tolist() for _ in range(2)] == [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
    session.run(close)
    coord.join([thread])
    assert coord.should_stop()


def test_threads_that_all_wait_are_reported_in_the_main_one():
    first, second = (tf.FIFOQueue(1, tf.int32).dequeue() for _ in range(2))
    session, seen = tf.Session(), []

    def read():
        try:
            session.run(first)
        except tf.errors.OpError as error:
            seen.append(type(error))

    thread = in_thread(read)
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(second)
    session.close()
    thread.join(5)
    assert seen == [tf.errors.CancelledError]


def test_a_timeout_ends_the_wait_for_a_live_thread():
    done = threading.Event()
    thread = in_thread(lambda: done.wait())
    with pytest.raises(tf.errors.DeadlineExceededError, match="Timed out"):
        tf.Session().run(
            tf.FIFOQueue(1, tf.int32).dequeue(), options=tf.RunOptions(timeout_in_ms=20)
        )
    done.set()
    thread.join()


def test_a_runner_drains_the_queue_that_the_user_fills():
    queue = tf.FIFOQueue(2, tf.int32, [()])
    batch = tf.train.batch([queue.dequeue()], 6)
    with tf.Session() as session:
        tf.train.start_queue_runners()
        session.run(queue.enqueue_many([range(6)]))
        assert session.run(batch).tolist() == list(range(6))


def test_filling_ahead_takes_no_half_of_an_element():
    left, right = (tf.FIFOQueue(9, tf.int32, [()]) for _ in range(2))
    pair = tf.train.shuffle_batch([left.dequeue(), right.dequeue()], 1, 9, 0)
    with tf.Session() as session:
        tf.train.start_queue_runners()
        session.run([left.enqueue_many([[1, 2]]), right.enqueue(1)])
        assert np.ravel(session.run(pair)).tolist() == [1, 1]
        session.run(right.enqueue(2))
        assert np.ravel(session.run(pair)).tolist() == [2, 2]


def test_exhaustion_names_what_stopped_the_first_runner():
    batch = tf.train.batch([counted(5, num_epochs=1)], 2)
    with tf.Session() as session:
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coord)
        with pytest.raises(tf.errors.OutOfRangeError) as caught:
            session.run(batch)
        assert isinstance(caught.value.fault, InputExhausted)
        assert isinstance(caught.value.fault.cause.fault, UninitializedVariable)
        assert coord.should_stop()
        with pytest.raises(tf.errors.FailedPreconditionError):
            coord.join(threads)


def test_without_a_coordinator_a_runners_error_reaches_the_reader():
    number = counted(5, num_epochs=1)
    with tf.Session() as session:
        tf.train.start_queue_runners()
        with pytest.raises(tf.errors.FailedPreconditionError):
            session.run(number)


def test_a_shuffling_queue_mixes_beyond_its_reserve():
    batch = tf.train.shuffle_batch([counted(1000)], 50, capacity=1000, min_after_dequeue=5, seed=1)
    with tf.Session() as session:
        tf.train.start_queue_runners()
        assert session.run(batch).max() > 500


def test_joined_sources_take_turns_and_size_sees_a_filled_queue():
    sources = [[tf.constant(1)], [tf.constant(2)]]
    batch = tf.train.batch_join(sources, 4, capacity=6)
    mixed = tf.train.shuffle_batch_join(sources, 20, 30, 10)
    [runner, _] = tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)
    with tf.Session() as session:
        tf.train.start_queue_runners()
        assert session.run(runner.queue.size()) == 6
        assert session.run(batch).tolist() == [1, 2, 1, 2]
        assert set(session.run(mixed)) == {1, 2}


def test_a_pipeline_replays_after_an_undo(tmp_path):
    (tmp_path / "lines").write_text("".join(f"{n}\n" for n in range(40)))
    names = tf.train.string_input_producer([str(tmp_path / "lines")], num_epochs=1)
    batch = tf.train.shuffle_batch([tf.TextLineReader().read(names).value], 4, 10, 3)
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        tf.train.start_queue_runners()
        journal = session.state.journal = Journal(sys.maxsize)
        positions, batches = [], []
        for _ in range(10):
            positions.append(journal.position)
            batches.append(session.run(batch).tolist())
        for start in (7, 2, 0):
            journal.roll_back(positions[start])
            assert [session.run(batch).tolist() for _ in range(start, 10)] == batches[start:]
            with pytest.raises(tf.errors.OutOfRangeError):
                session.run(batch)


def test_a_queue_keeps_its_own_copy_of_a_feed():
    value, queue = tf.placeholder(tf.float32), tf.FIFOQueue(1, tf.float32)
    array = np.zeros(2, np.float32)
    with tf.Session():
        queue.enqueue(value).run({value: array})
        array += 1
        assert queue.dequeue().eval().tolist() == [0, 0]


def test_from_list_and_priorities():
    queues = [tf.PriorityQueue(5, [tf.string], [()], names=["rank", "word"]) for _ in range(2)]
    choice = tf.placeholder(tf.int32, [])
    chosen = tf.QueueBase.from_list(choice, queues)
    with tf.Session() as session:
        session.run(chosen.enqueue_many({"rank": [2, 1], "word": ["b", "a"]}), {choice: 1})
        assert session.run([queue.size() for queue in queues]) == [0, 2]
        assert session.run(chosen.dequeue(), {choice: 1}) == {"rank": 1, "word": b"a"}


def test_runners_survive_a_meta_graph():
    name = tf.train.batch([counted(3)], 4).name
    meta_graph = tf.train.export_meta_graph()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(meta_graph, import_scope="copy")
        tf.train.start_queue_runners()
        assert session.run(f"copy/{name}").tolist() == [0, 1, 2, 0]


def test_the_older_ops_pass_refs():
    handle = apply("FIFOQueue", component_types=[tf.string])
    names = tf.QueueBase([tf.string], None, None, handle)
    key = apply("ReaderRead", apply("IdentityReader"), handle)
    with tf.Session():
        names.enqueue("first").run()
        assert key.eval() == b"first"
        assert handle.eval().shape == (2,)


def test_a_runner_may_fill_a_queue_other_than_its_own():
    own, other = tf.FIFOQueue(3, tf.int32), tf.FIFOQueue(3, tf.int32)
    tf.train.add_queue_runner(
        tf.train.QueueRunner(own, [tf.group(own.enqueue(1), other.enqueue(2))])
    )
    with tf.Session():
        tf.train.start_queue_runners()
        assert other.dequeue().eval() == 2


def test_threads_start_one_by_one_and_join_runs_them():
    queue, counter = tf.FIFOQueue(9, tf.int32), tf.Variable(0)
    runner = tf.train.QueueRunner(queue, [queue.enqueue(counter.count_up_to(3))])
    with tf.Session() as session:
        counter.initializer.run()
        [thread] = runner.create_threads(session)
        assert queue.size().eval() == 0
        thread.start()
        thread.join()
        assert (counter.eval(), queue.is_closed().eval()) == (3, True)


def test_a_looper_runs_until_the_stop():
    coord, calls = tf.train.Coordinator(), []

    def work():
        calls.append(len(calls))
        if len(calls) == 3:
            raise KeyError("third")

    tf.train.LooperThread.loop(coord, None, work)
    with pytest.raises(KeyError, match="third"):
        coord.join()
    assert calls == [0, 1, 2]


def test_a_staging_area_hands_values_to_the_next_run():
    area, value = tf.contrib.staging.StagingArea([tf.int32]), tf.placeholder(tf.int32)
    put, [got] = area.put([value]), area.get()
    with tf.Session() as session:
        session.run(put, {value: 0})
        assert [session.run([got, put], {value: n})[0] for n in (1, 2)] == [0, 1]


@pytest.mark.parametrize("kind", ["fifo", "shuffle", "priority"])
def test_random_runs_and_undos_end_as_plain_runs_do(kind):
    queue = {
        "fifo": lambda: tf.FIFOQueue(6, [tf.int64] * 2, [(), ()]),
        "shuffle": lambda: tf.RandomShuffleQueue(6, 2, [tf.int64] * 2, [(), ()], seed=1),
        "priority": lambda: tf.PriorityQueue(6, [tf.int64], [()]),
    }[kind]()
    numbers = tf.random_uniform([4], 0, 99, tf.int64, seed=2)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue_many([numbers] * 2)]))
    actions = [queue.dequeue()[1], queue.dequeue_many(7)[1], queue.size()]
    rng, history = np.random.RandomState(0), []
    debugged, plain = tf.Session(), tf.Session()
    tf.train.start_queue_runners(debugged)
    tf.train.start_queue_runners(plain)
    journal = debugged.state.journal = Journal(sys.maxsize)
    for _ in range(150):
        if history and rng.rand() < 0.35:
            journal.roll_back(history.pop()[0])
        else:
            action = actions[rng.randint(3)]
            history.append((journal.position, action, debugged.run(action).tolist()))
    assert [plain.run(action).tolist() for _, action, _ in history] == [v for *_, v in history]
