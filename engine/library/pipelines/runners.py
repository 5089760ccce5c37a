"""Queue runners. They start no threads: a dequeue that would block runs their ops itself."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from typing import Any

from engine.core import defaults, errors
from engine.core.graph import get_default_graph
from engine.core.keys import GraphKeys
from engine.core.registry import Effect
from engine.core.state import Resource, State
from engine.ops.inputs.blocking import Traffic, root_cause
from engine.ops.inputs.queues import Queue
from engine.ops.support.shape_rules import source_of
from engine.runtime.schedule import prune


class QueueRunner:
    """The ops that keep one queue filled."""

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: Sequence[type[errors.OpError]] | None = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        if queue_runner_def is not None:
            if queue is not None or enqueue_ops:
                raise ValueError("queue_runner_def and queue are mutually exclusive.")
            proto = queue_runner_def
            prefix = f"{import_scope}/" if import_scope else ""
            queue, close_op, cancel_op, *enqueue_ops = (
                get_default_graph().as_graph_element(prefix + name)
                for name in (
                    *(proto.queue_name, proto.close_op_name, proto.cancel_op_name),
                    *proto.enqueue_op_name,
                )
            )
            by_code = {kind.error_code: kind for kind in errors.OpError.__subclasses__()}
            queue_closed_exception_types = [by_code[c] for c in proto.queue_closed_exception_types]
        if queue is None or not enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        self.queue = queue
        self.enqueue_ops = list(enqueue_ops)
        self.close_op = queue.close() if close_op is None else close_op
        self.cancel_op = (
            queue.close(cancel_pending_enqueues=True) if cancel_op is None else cancel_op
        )
        self.queue_closed_exception_types = tuple(
            queue_closed_exception_types or [errors.OutOfRangeError]
        )
        self.exceptions_raised: list[Exception] = []
        self._running: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    @property
    def name(self) -> str:
        return self.queue.name  # type: ignore[no-any-return]

    def create_threads(
        self, sess: Any, coord: Any = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A stand-in for each thread that TensorFlow would make. None, if it is running already."""
        earlier = self._running.get(sess, lambda: None)()
        if earlier is not None and earlier.live:
            return []
        supplier = _Supplier(self, sess, coord)
        self._running[sess] = weakref.ref(supplier)
        threads: list[threading.Thread] = [
            _StandIn(supplier, op, daemon) for op in self.enqueue_ops
        ]
        if coord is not None:
            coord.call_on_stop(supplier.cancel)
        if start:
            for thread in threads:
                thread.start()
        return threads

    def to_proto(self, export_scope: str | None = None) -> Any:
        from engine.formats.protobuf import protos

        prefix = f"{export_scope}/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        return protos.QueueRunnerDef(
            queue_name=self.name.removeprefix(prefix),
            enqueue_op_name=[op.name.removeprefix(prefix) for op in self.enqueue_ops],
            close_op_name=self.close_op.name.removeprefix(prefix),
            cancel_op_name=self.cancel_op.name.removeprefix(prefix),
            queue_closed_exception_types=[k.error_code for k in self.queue_closed_exception_types],
        )

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


class _Supplier(Resource):
    """A runner at work in one session. Its ops take turns, as threads of equal speed would."""

    def __init__(self, runner: QueueRunner, session: Any, coord: Any) -> None:
        super().__init__(session.state, session.graph.get_operation_by_name(runner.name))
        self.runner = runner
        self.session = session
        self.coord = coord
        self.live: tuple[Any, ...] = ()  # The ops that have started and not ended, next one first.
        self.key = State.key_of(self.op)
        needed = prune(map(session.graph.as_operation, runner.enqueue_ops), ())
        self.reads_queues = any(op.definition.effects & Effect.BLOCKING for op in needed)
        enqueues = [op for op in needed if op.type.startswith("QueueEnqueue")]
        self._filled = {self.key, *(State.key_of(source_of(op.inputs[0])) for op in enqueues)}

    def add(self, enqueue_op: Any) -> None:
        with self.state.lock:
            traffic = Traffic.of(self.state)
            if self not in traffic.suppliers:
                traffic.suppliers.append(self)
            if self.coord is None or not self.coord.should_stop():
                self.live += (enqueue_op,)
            traffic.wake()

    @property
    def queue(self) -> Queue | None:
        return self.state.resources.get(self.key)

    def fills(self, queue: object) -> bool:
        return isinstance(queue, Queue) and State.key_of(queue.op) in self._filled

    def can_step(self) -> bool:
        queue = self.queue
        return bool(self.live) and (queue is None or (queue.has_room and not queue.closed))

    def step(self) -> None:
        enqueue_op = self.live[0]
        if len(self.live) > 1:
            self.set(live=(*self.live[1:], enqueue_op))
        try:
            self.session.run_unobserved(enqueue_op)
        except errors.DeadlineExceededError:
            raise  # Something further up is starved. That is for the user's own run to report.
        except self.runner.queue_closed_exception_types as error:
            self.set(live=tuple(op for op in self.live if op is not enqueue_op))
            if not self.live:
                self._close(self.runner.close_op, error)
        except errors.OpError as error:
            if self.coord is None or self.state.muted:
                # TensorFlow's thread would die, and the reader would wait for ever.
                self.runner.exceptions_raised.append(error)
                raise
            self.cancel(error)
            self.coord.request_stop(error)

    def cancel(self, cause: Exception | None = None) -> None:
        with self.state.lock:
            if not self.state.closed:
                self.set(live=())
                self._close(self.runner.cancel_op, cause or self._reason_for_stop())

    def _reason_for_stop(self) -> BaseException | None:
        try:
            self.coord.raise_requested_exception()
        except BaseException as error:
            return error
        return None

    def _close(self, close_op: Any, cause: BaseException | None) -> None:
        self.session.run_unobserved(close_op)
        if cause is not None and self.queue is not None and self.queue.closed:
            self.queue.close(cancel=False, cause=root_cause(cause))

    def run_ahead(self) -> None:
        with self.state.lock:
            if self.live and not self.state.closed:
                self.session.run_unobserved(self.op)  # Makes the queue, if nothing has yet.
                if self.queue is not None:
                    self.queue.top_up()


class _StandIn(threading.Thread):
    """Looks like a runner's thread to those who start or join it. It is never alive."""

    def __init__(self, supplier: _Supplier, enqueue_op: Any, daemon: bool) -> None:
        super().__init__(name=f"QueueRunnerThread-{supplier.runner.name}", daemon=daemon)
        self._supplier = supplier
        self._enqueue_op = enqueue_op

    def start(self) -> None:
        self._supplier.add(self._enqueue_op)

    def join(self, timeout: float | None = None) -> None:
        self._supplier.run_ahead()


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    get_default_graph().add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Any = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Start the graph's queue runners in a session."""
    sess = sess or defaults.get_default_session()
    if sess is None:
        raise ValueError(
            "Cannot start queue runners: No default session is registered. Use `with "
            "sess.as_default()` or pass an explicit session to tf.start_queue_runners(sess=sess)"
        )
    if not hasattr(sess, "run_unobserved"):
        if hasattr(sess, "run_step_fn"):
            return []  # A monitored session starts its own.
        raise TypeError(f"sess must be a `tf.Session` object. Given class: {type(sess)}")
    with sess.graph.as_default():
        return [
            thread
            for runner in sess.graph.get_collection(collection)
            for thread in runner.create_threads(sess, coord=coord, daemon=daemon, start=start)
        ]
