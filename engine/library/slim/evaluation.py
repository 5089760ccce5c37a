"""Slim's evaluation of checkpoints."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from engine.core import errors
from engine.core.graph import get_default_graph
from engine.formats.checkpoints.files import latest_checkpoint
from engine.library.monitoring.preparation import default_local_init_op
from engine.library.pipelines.coordinator import Coordinator
from engine.library.pipelines.runners import start_queue_runners
from engine.library.saving.saver import Saver
from engine.library.slim.optimizing import USE_DEFAULT
from engine.library.summaries import FileWriter, merge_all
from engine.library.training.global_step import get_global_step
from engine.runtime.session import Session


def _refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value:
            raise NotImplementedError(
                f"The `{name}` argument of slim's evaluation is not supported."
            )


@contextlib.contextmanager
def _input_running(session: Session) -> Iterator[None]:
    """Feed the queues during a block, which ends quietly when the input does."""
    coordinator = Coordinator()
    threads = start_queue_runners(session, coordinator)
    try:
        with contextlib.suppress(errors.OutOfRangeError):
            yield
    finally:
        coordinator.request_stop()
        coordinator.join(threads)


def _evaluator(given: dict[str, Any]) -> Callable[[str], Any]:
    """A function that evaluates one checkpoint in a new session. `given` has the arguments."""
    _refuse(master=given["master"], hooks=given["hooks"])
    graph, step = get_default_graph(), get_global_step()
    saver, initializer = Saver(given["variables_to_restore"]), default_local_init_op()
    if given["summary_op"] is USE_DEFAULT:
        given["summary_op"] = merge_all()

    def evaluate(checkpoint: str) -> Any:
        with Session(graph=graph, config=given["session_config"]) as session:

            def run(name: str) -> Any:
                fetch = given[name]
                return None if fetch is None else session.run(fetch, given[f"{name}_feed_dict"])

            saver.restore(session, checkpoint)
            session.run(initializer)
            run("initial_op")
            if given.get("init_fn") is not None:
                given["init_fn"](session)
            result = None
            with _input_running(session):
                with contextlib.suppress(errors.OutOfRangeError):
                    for _ in range(int(given["num_evals"])):
                        run("eval_op")
                result = run("final_op")
                if (summary := run("summary_op")) is not None:
                    with FileWriter(given["logdir"]) as writer:
                        writer.add_summary(summary, None if step is None else session.run(step))
            return result

    return evaluate


def evaluate_once(
    master: str,
    checkpoint_path: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    session_config: Any = None,
    hooks: Any = None,
) -> Any:
    """Run `eval_op` several times on a checkpoint, and give the value of `final_op`."""
    return _evaluator(dict(locals()))(checkpoint_path)


def evaluation_loop(
    master: str,
    checkpoint_dir: str,
    logdir: str,
    num_evals: int = 1,
    initial_op: Any = None,
    initial_op_feed_dict: Any = None,
    init_fn: Callable[[Any], Any] | None = None,
    eval_op: Any = None,
    eval_op_feed_dict: Any = None,
    final_op: Any = None,
    final_op_feed_dict: Any = None,
    summary_op: Any = USE_DEFAULT,
    summary_op_feed_dict: Any = None,
    variables_to_restore: Any = None,
    eval_interval_secs: float = 60,
    max_number_of_evaluations: int | None = None,
    session_config: Any = None,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
    hooks: Any = None,
) -> Any:
    """Evaluate each new checkpoint of a folder, until none has come for `timeout` seconds."""
    evaluate = _evaluator(dict(locals()))
    result, last, count, waiting_since = None, None, 0, time.monotonic()
    while True:
        started, newest = time.monotonic(), latest_checkpoint(checkpoint_dir)
        if newest not in (None, last):
            result, last, count = evaluate(str(newest)), newest, count + 1
            if count == max_number_of_evaluations:
                return result
            time.sleep(max(0, started + eval_interval_secs - time.monotonic()))
            waiting_since = time.monotonic()
        elif timeout is None or started - waiting_since < timeout:
            time.sleep(1)
        elif timeout_fn is None or timeout_fn():
            return result
        else:
            waiting_since = started
