"""Run control, driven by a client that has no terminal."""

import contextlib
import threading

import pytest
from owners import until_test_ends

import engine as tf
import tfrepl
from tfrepl.debugger import breakpoints
from tfrepl.debugger.controller import Controller
from tfrepl.debugger.history import history


class Client:
    def __init__(self, on_stop):
        self.on_stop = on_stop

    def progress(self, label):
        return contextlib.nullcontext()


def controlled(on_stop):
    controller = Controller(Client(on_stop))
    until_test_ends.enter_context(history.recording())
    until_test_ends.enter_context(controller.observing())
    return controller


def test_a_client_takes_over_at_a_breakpoint_and_nothing_is_printed(capfd):
    x = tf.placeholder(tf.float32, [])
    y = tf.square(x) + 1

    def on_stop(paused, stop):
        assert stop.stopped_by.type == "Square"
        paused.set(x, 5)
        paused.finish()

    controlled(on_stop).breakpoints.add(breakpoints.at_op_type("Square"))
    assert tf.Session().run(y, {x: 2}) == 26
    assert capfd.readouterr() == ("", "")


def test_a_run_that_the_client_leaves_unfinished_ends_its_caller():
    controlled(lambda paused, stop: paused.abort()).stop_at_run = 1
    with pytest.raises(KeyboardInterrupt):
        tf.Session().run(tf.square(2.0))


def test_another_thread_interrupts_a_motion():
    running = threading.Event()

    def body(i):
        return tf.py_func(lambda value: running.set() or value, [i], tf.int32)

    endless = tf.while_loop(lambda i: True, body, [0], shape_invariants=[tf.TensorShape(None)])
    paused = tfrepl.debug(tf.Session(), endless)
    other = threading.Thread(target=lambda: running.wait() and paused.interrupt())
    other.start()
    assert paused.resume().reason == "interrupt"
    other.join()
