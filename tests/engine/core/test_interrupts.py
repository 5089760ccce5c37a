"""Ctrl-C at every point of a run: the run can be undone and made again, and nothing is lost."""

import itertools
import signal
import sys
import threading

import numpy as np
import pytest
from helpers import started

import engine as tf
from engine.core import interrupts
from engine.core.state import Journal

Dataset = tf.data.Dataset
KERNEL_FILES = ("ops", "state.py", "interrupts.py", "generators.py")


def press():
    signal.raise_signal(signal.SIGINT)


def pressed_at(point, action):
    """Do something, with Ctrl-C as the `point`-th call begins or returns. False if it ends first.

    Those are the places where Python handles a signal, apart from the ends of loops.
    """
    points = itertools.count()

    def at_event(frame, event, argument):
        # Only a kernel's own: the locks and contexts around a run are not under test here.
        is_kernel = any(part in frame.f_code.co_filename for part in KERNEL_FILES)
        if is_kernel and event in ("call", "c_return") and next(points) == point:
            sys.setprofile(None)
            press()

    sys.setprofile(at_event)
    try:
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert next(points) <= point, "a Ctrl-C was swallowed"
    return False


def mapped_dataset(folder):
    numbers = Dataset.range(10**6).map(lambda v: v + 1).shuffle(3, seed=1).batch(2)
    return numbers.make_one_shot_iterator().get_next()


def generated_dataset(folder):
    numbers = Dataset.from_generator(lambda: (n for n in itertools.count()), tf.int32)
    return numbers.make_one_shot_iterator().get_next()


def batched_lines(folder):
    (folder / "lines").write_text("a\nb\nc\n")
    _, line = tf.TextLineReader().read(tf.train.string_input_producer([str(folder / "lines")]))
    return tf.train.batch([line], 3)


def shuffling_queue(folder):
    queue = tf.RandomShuffleQueue(10**6, 0, tf.int64, [()], seed=1)
    count = tf.Variable(0, dtype=tf.int64).assign_add(3)
    with tf.control_dependencies([queue.enqueue_many([count + [0, 1, 2]])]):
        return queue.dequeue_many(2)


def staging_area(folder):
    area = tf.contrib.staging.StagingArea([tf.int32])
    count = tf.Variable(0).assign_add(2)
    with tf.control_dependencies([area.put([count])]):
        second = area.put([count + 1])
    with tf.control_dependencies([second]):
        return area.get()


def python_counter(folder):
    numbers = (np.int64(n) for n in itertools.count())
    return tf.py_func(lambda: next(numbers), [], tf.int64)


def stacks_and_arrays(folder):
    x = tf.Variable(1.0).assign_add(1.0)
    return tf.gradients(tf.map_fn(lambda v: v * v * x, tf.stack([x])), x)[0]


@pytest.mark.parametrize(
    "build",
    [
        mapped_dataset,
        generated_dataset,
        batched_lines,
        shuffling_queue,
        staging_area,
        python_counter,
        stacks_and_arrays,
    ],
)
def test_an_interrupted_run_is_undone_and_loses_nothing(build, tmp_path):
    def opened():
        fetch, session = build(tmp_path), started()
        tf.train.start_queue_runners(session)
        return session, fetch, [session.run(fetch) for _ in range(3)]

    session, fetch, seen = opened()
    journal = session.state.journal = Journal(sys.maxsize)
    for point in itertools.count():
        start = journal.position
        was_pressed = pressed_at(point, lambda: session.run(fetch))
        journal.roll_back(start)
        seen.append(session.run(fetch))
        if not was_pressed:
            break
    assert point > 10
    with tf.Graph().as_default():
        session, fetch, expected = opened()
        expected += [session.run(fetch) for _ in seen[3:]]
    np.testing.assert_array_equal(seen, expected)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_variable_and_its_slot_change_together_without_a_journal(is_sparse):
    v = tf.Variable(np.zeros(3))
    grad = tf.IndexedSlices(tf.ones(3, tf.float64), tf.constant([0, 1, 2]))
    optimizer = tf.train.MomentumOptimizer(1.0, 1.0)
    step = optimizer.apply_gradients([(grad if is_sparse else grad.values, v)])
    session = started()
    for _ in range(3):
        session.run(step)
    for point in itertools.count():
        if not pressed_at(point, lambda: session.run(step)):
            break
        value, steps = session.run([v, optimizer.get_slot(v, "momentum")])
        assert value.tolist() == [-steps[0] * (steps[0] + 1) / 2] * 3
    assert point > 10


def test_a_blocked_dequeue_gives_way_and_keeps_what_it_took():
    queue, done = tf.FIFOQueue(5, tf.int32, [()]), threading.Event()
    session, size = tf.Session(), queue.size()
    session.run(queue.enqueue_many([[1, 2]]))

    def interrupt_once_it_waits():
        while session.run(size):
            pass
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        done.wait()

    thread = threading.Thread(target=interrupt_once_it_waits)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        session.run(queue.dequeue_many(3))
    done.set()
    thread.join()
    assert session.run(queue.dequeue_many(2)).tolist() == [1, 2]


def test_a_read_that_hangs_says_so_and_then_gives_way(capfd):
    reached = []

    def hanging():
        for count in range(5):
            reached.append(count)
            press()
        yield 0

    element = Dataset.from_generator(hanging, tf.int32).make_one_shot_iterator().get_next()
    with pytest.raises(KeyboardInterrupt):
        tf.Session().run(element)
    assert reached == [0, 1, 2]
    assert capfd.readouterr().err.count("Ctrl-C again gives it up") == 1


def test_a_handler_that_was_kept_from_within_a_block_holds_nothing_later():
    with interrupts.Hold():
        kept = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        kept(signal.SIGINT, None)


def in_another_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    return thread


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.FIFOQueue(2, tf.int64, [()]),
        lambda: tf.RandomShuffleQueue(2, 0, tf.int64, [()]),
        lambda: tf.contrib.staging.StagingArea([tf.int64], capacity=2),
    ],
    ids=["fifo", "shuffling", "staging"],
)
def test_undoing_a_run_keeps_what_a_feeding_thread_added_meanwhile(make):
    store, session = make(), tf.Session()
    number = Dataset.range(40).make_one_shot_iterator().get_next()
    is_queue = isinstance(store, tf.QueueBase)
    put, take = (
        (store.enqueue(number), store.dequeue()) if is_queue else (store.put([number]), store.get())
    )
    journal, seen = Journal(sys.maxsize), []
    session.state.journal = journal
    feeder = in_another_thread(lambda: [session.run(put) for _ in range(40)])
    for _ in range(8):
        start = journal.position
        for _ in range(5):
            session.run(take)
        with session.state.lock:
            journal.roll_back(start)
        seen += [np.ravel(session.run(take))[0] for _ in range(5)]
    feeder.join()
    assert (sorted(seen) if isinstance(store, tf.RandomShuffleQueue) else seen) == list(range(40))


def test_another_threads_run_can_be_undone_on_its_behalf():
    number, session = Dataset.range(9).make_one_shot_iterator().get_next(), tf.Session()
    journal = session.state.journal = Journal(sys.maxsize)
    reader = in_another_thread(lambda: session.run(number))
    reader.join()
    journal.roll_back(0, reader.ident)
    assert session.run(number) == 0


def test_going_back_is_not_cut_short():
    journal, undone = Journal(sys.maxsize), []
    journal.record(lambda: undone.append("first"))
    journal.record(press)
    with pytest.raises(KeyboardInterrupt):
        journal.roll_back(0)
    assert undone == ["first"]
