"""The Supervisor. Its services have no threads: when due, they follow one of the user's runs."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from engine.core import errors
from engine.core.graph import Graph, get_default_graph
from engine.formats.protobuf import protos
from engine.library.monitoring.preparation import PARTS, Scaffold, SessionManager
from engine.library.pipelines.coordinator import Coordinator, LooperThread
from engine.library.pipelines.runners import start_queue_runners
from engine.library.saving.meta_export import meta_graph_def
from engine.library.saving.meta_graph import write_graph
from engine.library.summaries import FileWriter
from engine.library.training.global_step import get_global_step
from engine.runtime.session import Session


class _Service:
    def __init__(self, seconds: float, work: Callable[[Session], Any]) -> None:
        self._seconds = seconds
        self._work = work
        self._due = 0.0

    def run_if_due(self, session: Session) -> None:
        if time.monotonic() >= self._due:
            self._due = float("inf")  # The work itself runs the session.
            self._work(session)
            self._due = time.monotonic() + self._seconds


def _is_default(value: Any) -> bool:
    return type(value) is int and value == Supervisor.USE_DEFAULT


class Supervisor:
    """Initializes or restores a model, and writes checkpoints and summaries to `logdir`.

    It finalizes the graph, so make every node before it.
    """

    USE_DEFAULT = 0

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Any = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: str | None = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float = 120,
        save_model_secs: float = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Session], Any] | None = None,
        local_init_run_options: Any = None,
    ) -> None:
        if not is_chief:
            raise NotImplementedError("Distributed training (is_chief=False) is not supported.")
        self._graph = graph or get_default_graph()

        def part(name: str, given: Any) -> Any:
            return Scaffold.get_or_default(name, *PARTS[name]) if _is_default(given) else given

        with self._graph.as_default():
            self.ready_op = part("ready_op", ready_op)
            if _is_default(ready_for_local_init_op):
                ready_for_local_init_op = None
            self.local_init_op = part("local_init_op", local_init_op)
            self.saver = part("saver", saver)
            self.summary_op = part("summary_op", summary_op)
            self.init_op = part("init_op", init_op)
            self.global_step = get_global_step() if _is_default(global_step) else global_step
        self.is_chief = True
        self.init_feed_dict = init_feed_dict
        self.coord = Coordinator()
        self.save_summaries_secs = save_summaries_secs
        self.save_model_secs = save_model_secs
        self.save_path = os.path.join(logdir, checkpoint_basename) if logdir else None
        if _is_default(summary_writer):
            summary_writer = FileWriter(logdir) if logdir else None
        self.summary_writer = summary_writer
        self.session_manager = session_manager or SessionManager(
            self.local_init_op, self.ready_op, ready_for_local_init_op, self._graph
        )
        self._logdir = logdir
        self._init_fn = init_fn
        self._grace = stop_grace_secs
        self._graph.finalize()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        self.coord.clear_stop()
        session = self.session_manager.prepare_session(
            master,
            self.init_op,
            self.saver,
            self._logdir,
            wait_for_checkpoint=wait_for_checkpoint,
            config=config,
            init_feed_dict=self.init_feed_dict,
            init_fn=self._init_fn,
        )
        if self._logdir:
            write_graph(self._graph, self._logdir, "graph.pbtxt")
        if self.summary_writer is not None:
            self.summary_writer.add_graph(self._graph)
            saver_def = self.saver.saver_def if self.saver else None
            self.summary_writer.add_meta_graph(meta_graph_def(self._graph, saver_def=saver_def))
        if start_standard_services:
            self.start_standard_services(session)
            self.start_queue_runners(session)
        return session

    PrepareSession = prepare_or_wait_for_session

    def start_standard_services(self, sess: Any) -> list[Any]:
        """Save a checkpoint now, and from now on checkpoints and summaries at their intervals."""
        services = []
        self._log_status(sess, status=protos.SessionLog.START)
        if self._logdir and self.saver and self.save_model_secs:
            services.append(_Service(self.save_model_secs, self._save))
            services[0].run_if_due(sess)
        if self.summary_writer and self.summary_op is not None and self.save_summaries_secs:
            services.append(_Service(self.save_summaries_secs, self._summarize))

        def run_and_serve(*args: Any, **kwargs: Any) -> Any:
            results = type(sess).run(sess, *args, **kwargs)
            if not self.should_stop():
                for service in services:
                    try:
                        service.run_if_due(sess)
                    except errors.OpError as error:
                        self.request_stop(error)
            return results

        if services:
            sess.run = run_and_serve
        return []

    def _save(self, session: Session) -> None:
        self.saver.save(session, self.save_path, global_step=self.global_step)
        self._log_status(
            session, status=protos.SessionLog.CHECKPOINT, checkpoint_path=self.save_path
        )

    def _log_status(self, session: Session, **fields: Any) -> None:
        if self.summary_writer is not None and self.global_step is not None:
            step = session.run_unobserved(self.global_step)
            self.summary_writer.add_session_log(protos.SessionLog(**fields), step)

    def _summarize(self, session: Session) -> None:
        self.summary_computed(session, session.run_unobserved(self.summary_op))

    def summary_computed(self, sess: Session, summary: Any, global_step: Any = None) -> None:
        if self.summary_writer is None:
            raise RuntimeError("Writing a summary requires a summary writer.")
        if global_step is None and self.global_step is not None:
            global_step = sess.run_unobserved(self.global_step)
        self.summary_writer.add_summary(summary, global_step)

    def start_queue_runners(self, sess: Session, queue_runners: Any = None) -> list[Any]:
        if queue_runners is None:
            return start_queue_runners(sess, self.coord)
        return [t for r in queue_runners for t in r.create_threads(sess, self.coord, True, True)]

    def loop(
        self, timer_interval_secs: float, target: Any, args: Any = None, kwargs: Any = None
    ) -> Any:
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def request_stop(self, ex: Any = None) -> None:
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def stop_on_exception(self) -> Any:
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self.coord.wait_for_stop()

    def stop(
        self,
        threads: Any = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        self.request_stop()
        try:
            self.coord.join(threads, self._grace, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer is not None:
                stopped = protos.SessionLog(status=protos.SessionLog.STOP)
                self.summary_writer.add_session_log(stopped)
                self.summary_writer.close()

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: Any = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """Give a `with` block a ready session, whose queue runners run until the block ends."""
        session = self.prepare_or_wait_for_session(
            master, config, start_standard_services=start_standard_services
        )
        with contextlib.closing(session):
            try:
                yield session
            except Exception as error:
                self.request_stop(error)
            finally:
                self.stop(close_summary_writer=close_summary_writer)
