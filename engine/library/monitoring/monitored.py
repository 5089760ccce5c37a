"""Monitored sessions: a prepared session, its queue runners, and hooks around each run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

from engine.core import errors
from engine.core.graph import Graph, get_default_graph
from engine.library.monitoring.hooks import (
    CheckpointSaverHook,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    StepCounterHook,
    SummarySaverHook,
)
from engine.library.monitoring.preparation import Scaffold, SessionManager
from engine.library.pipelines.coordinator import Coordinator
from engine.library.pipelines.runners import start_queue_runners
from engine.runtime.session import Session

Hooks = Sequence[SessionRunHook] | None
USE_DEFAULT: Any = object()


class SessionCreator:
    def create_session(self) -> Session:
        raise NotImplementedError


class ChiefSessionCreator(SessionCreator):
    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
    ) -> None:
        self._scaffold = scaffold or Scaffold()
        self._master, self._config = master, config
        self._checkpoint = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        parts = self._scaffold.finalize()
        manager = SessionManager(parts.local_init_op, parts.ready_op, parts.ready_for_local_init_op)
        return manager.prepare_session(
            self._master,
            parts.init_op,
            parts.saver,
            *self._checkpoint,
            config=self._config,
            init_feed_dict=parts.init_feed_dict,
            init_fn=parts.init_fn,
        )


class MonitoredSession:
    """As a context manager, it takes the end of its input for the end of training."""

    class StepContext:
        def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session = session
            self.run_with_hooks = run_with_hooks_fn

        def request_stop(self) -> NoReturn:
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Hooks = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._hooks = list(hooks or ())
        self._grace = stop_grace_period_secs
        self._stop_requested = False
        self._was_finalized = get_default_graph().finalized
        for hook in self._hooks:
            hook.begin()
        self._sess = (session_creator or ChiefSessionCreator()).create_session()
        self._coord = Coordinator(clean_stop_exception_types=[])
        start_queue_runners(self._sess, self._coord)
        for hook in self._hooks:
            hook.after_create_session(self._sess, self._coord)

    @property
    def graph(self) -> Graph:
        return self._sess.graph

    def raw_session(self) -> Session:
        return self._sess

    _tf_sess = raw_session

    def should_stop(self) -> bool:
        self._coord.raise_requested_exception()
        return self._stop_requested or self._coord.should_stop() or self._sess.state.closed

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if self._stop_requested:
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict, options), self._sess)
        extra, feeds = {}, dict(feed_dict or {})
        for at, hook in enumerate(self._hooks):
            request = hook.before_run(context) or SessionRunArgs(None)
            if request.fetches is not None:
                extra[at] = request.fetches
            if repeated := feeds.keys() & (request.feed_dict or {}).keys():
                raise RuntimeError(
                    f"Same tensor is fed by a SessionRunHook and another: {repeated}"
                )
            feeds.update(request.feed_dict or {})
            options = request.options or options
        try:
            results, for_hooks = self._sess.run((fetches, extra), feeds, options, run_metadata)
        except errors.OutOfRangeError:
            self._coord.raise_requested_exception()  # Perhaps a runner's failure closed the queue.
            raise
        for at, hook in enumerate(self._hooks):
            hook.after_run(context, SessionRunValues(for_hooks.get(at), options, run_metadata))
        self._stop_requested = context.stop_requested
        return results

    def run_step_fn(self, step_fn: Callable[[StepContext], Any]) -> Any:
        return step_fn(self.StepContext(self._sess, self.run))

    def close(self) -> None:
        self._finish(cleanly=True)

    def _finish(self, *, cleanly: bool) -> None:
        if self._sess.state.closed:
            raise RuntimeError("Session is already closed.")
        with contextlib.closing(self._sess):
            try:
                if cleanly:
                    for hook in self._hooks:
                        hook.end(self._sess)
            finally:
                self.graph.finalized = self._was_finalized
                self._coord.request_stop()
            if cleanly:
                self._coord.join(stop_grace_period_secs=self._grace, ignore_live_threads=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> bool:
        is_clean = kind in (None, errors.OutOfRangeError, StopIteration)
        self._finish(cleanly=is_clean)
        return is_clean


class SingularMonitoredSession(MonitoredSession):
    def __init__(
        self,
        hooks: Hooks = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: Any = None,
        checkpoint_dir: str | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: str | None = None,
    ) -> None:
        checkpoint = checkpoint_dir, checkpoint_filename_with_path
        creator = ChiefSessionCreator(scaffold, master, config, *checkpoint)
        super().__init__(creator, hooks, stop_grace_period_secs)


def _interval(secs: Any, steps: Any, default: tuple[Any, Any]) -> tuple[Any, Any]:
    if secs is USE_DEFAULT and steps is USE_DEFAULT:
        return default
    secs, steps = (None if value is USE_DEFAULT else value or None for value in (secs, steps))
    return secs, steps


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: str | None = None,
    scaffold: Scaffold | None = None,
    hooks: Hooks = None,
    chief_only_hooks: Hooks = None,
    save_checkpoint_secs: Any = USE_DEFAULT,
    save_summaries_steps: Any = USE_DEFAULT,
    save_summaries_secs: Any = USE_DEFAULT,
    config: Any = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: Any = USE_DEFAULT,
    summary_dir: str | None = None,
) -> MonitoredSession:
    """A monitored session that keeps checkpoints and summaries, if it is given a folder."""
    if not is_chief:
        raise NotImplementedError("Distributed training (is_chief=False) is not supported.")
    scaffold = scaffold or Scaffold()
    every_hook = list(chief_only_hooks or ())
    if summary_dir := summary_dir or checkpoint_dir:
        if log_step_count_steps:
            every_hook.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
        secs, steps = _interval(save_summaries_secs, save_summaries_steps, (None, 100))
        if secs or steps:
            every_hook.append(SummarySaverHook(steps, secs, summary_dir, scaffold=scaffold))
    secs, steps = _interval(save_checkpoint_secs, save_checkpoint_steps, (600, None))
    if checkpoint_dir and (secs or steps):
        every_hook.append(CheckpointSaverHook(checkpoint_dir, secs, steps, scaffold=scaffold))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*every_hook, *(hooks or ())], stop_grace_period_secs)
