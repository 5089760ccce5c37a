"""slim's training loop."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any

from engine.builders.base import apply, name_scope
from engine.core import errors
from engine.core.graph import Graph, get_default_graph
from engine.library.monitoring.supervisor import Supervisor
from engine.library.scripting import logs
from engine.library.training.global_step import get_or_create_global_step

_DEFAULT = Supervisor.USE_DEFAULT


def train_step(
    sess: Any, train_op: Any, global_step: Any, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """Take one step, and return its loss and whether to stop."""
    start = time.monotonic()
    loss, step = sess.run([train_op, global_step])
    seconds = time.monotonic() - start
    should_log, should_stop = (
        key in train_step_kwargs and sess.run(train_step_kwargs[key])
        for key in ("should_log", "should_stop")
    )
    if should_log:
        logs.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, should_stop


def train(
    train_op: Any,
    logdir: str | None,
    train_step_fn: Callable[..., tuple[Any, bool]] = train_step,
    train_step_kwargs: Any = _DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = _DEFAULT,
    init_feed_dict: Any = None,
    local_init_op: Any = _DEFAULT,
    init_fn: Callable[..., Any] | None = None,
    ready_op: Any = _DEFAULT,
    summary_op: Any = _DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = _DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: Any = None,
    session_wrapper: Callable[[Any], Any] | None = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Run `train_op` until `number_of_steps` or the end of the input, and return the last loss."""
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError("`number_of_steps` must be either None or a positive number.")
    if sync_optimizer is not None:
        raise NotImplementedError("Distributed training (sync_optimizer) is not supported.")
    graph = graph or get_default_graph()
    with graph.as_default(), name_scope(None):
        if global_step is None:
            global_step = get_or_create_global_step()
        if train_step_kwargs == _DEFAULT:
            with name_scope("train_step"):
                train_step_kwargs = {}
                if number_of_steps:
                    train_step_kwargs["should_stop"] = global_step >= number_of_steps
                if log_every_n_steps > 0:
                    train_step_kwargs["should_log"] = apply(
                        "Equal", global_step % log_every_n_steps, 0
                    )
    supervisor = Supervisor(
        graph,
        ready_op,
        is_chief=is_chief,
        init_op=init_op,
        init_feed_dict=init_feed_dict,
        local_init_op=local_init_op,
        logdir=logdir,
        summary_op=summary_op,
        saver=saver or _DEFAULT,
        global_step=global_step,
        save_summaries_secs=save_summaries_secs,
        save_model_secs=save_interval_secs,
        summary_writer=summary_writer,
        init_fn=init_fn,
    )
    loss, should_stop = None, False
    with supervisor.managed_session(master, session_config) as own:
        session = session_wrapper(own) if session_wrapper else own
        with contextlib.suppress(errors.OutOfRangeError):
            while not (should_stop or supervisor.should_stop()):
                loss, should_stop = train_step_fn(session, train_op, global_step, train_step_kwargs)
        if logdir:
            logs.info("Finished training! Saving model to disk.")
            supervisor.saver.save(own, supervisor.save_path, global_step=global_step)
    return loss
