"""Getting a session ready: the ops that it takes, and restoring or else initializing."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Self

from engine.builders.basic.values import group
from engine.builders.variables.collections import (
    global_variables,
    global_variables_initializer,
    local_variables_initializer,
    report_uninitialized_variables,
)
from engine.core.graph import Graph, get_default_graph
from engine.core.keys import GraphKeys
from engine.core.values import as_str
from engine.formats.checkpoints.files import get_checkpoint_state
from engine.library import summaries
from engine.library.lookup import tables_initializer
from engine.library.saving.saver import Saver
from engine.runtime.session import Session


def default_local_init_op() -> Any:
    return group(local_variables_initializer(), tables_initializer())


# Each part of a scaffold: the collection in which it is looked for, and what makes it otherwise.
PARTS: dict[str, tuple[str, Callable[[], Any]]] = {
    "init_op": (GraphKeys.INIT_OP, global_variables_initializer),
    "ready_op": (GraphKeys.READY_OP, report_uninitialized_variables),
    "ready_for_local_init_op": (
        GraphKeys.READY_FOR_LOCAL_INIT_OP,
        lambda: report_uninitialized_variables(global_variables()),
    ),
    "local_init_op": (GraphKeys.LOCAL_INIT_OP, default_local_init_op),
    "summary_op": (GraphKeys.SUMMARY_OP, summaries.merge_all),
    "saver": (GraphKeys.SAVERS, lambda: Saver(allow_empty=True)),
}


class Scaffold:
    """The pieces that training needs. `finalize` makes those that were not given."""

    default_local_init_op = staticmethod(default_local_init_op)

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Scaffold, Session], Any] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Any = None,
        copy_from_scaffold: Scaffold | None = None,
    ) -> None:
        self.init_op = init_op
        self.init_feed_dict = init_feed_dict
        self._init_fn = init_fn
        self.ready_op = ready_op
        self.ready_for_local_init_op = ready_for_local_init_op
        self.local_init_op = local_init_op
        self.summary_op = summary_op
        self.saver = saver
        if copy_from_scaffold:
            for name, value in vars(copy_from_scaffold).items():
                if getattr(self, name) is None:
                    setattr(self, name, value)

    @property
    def init_fn(self) -> Callable[[Session], Any] | None:
        return functools.partial(self._init_fn, self) if self._init_fn else None

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Any) -> Any:
        graph = get_default_graph()
        found = graph.get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"More than one item in the collection {collection_key!r}. Please indicate which "
                f"one to use by passing it as {arg_name}."
            )
        made = found[0] if found else default_constructor()
        if not found and made is not None:
            graph.add_to_collection(collection_key, made)
        return made

    def finalize(self) -> Self:
        for name, (key, make) in PARTS.items():
            if getattr(self, name) is None:
                setattr(self, name, self.get_or_default(name, key, make))
        self.saver.build()
        get_default_graph().finalize()
        return self


class SessionManager:
    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: Any = None,
    ) -> None:
        self._local_init_op = local_init_op
        self._ready_op = ready_op
        self._ready_for_local_init_op = ready_for_local_init_op
        self._graph = graph or get_default_graph()

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Any = None,
        checkpoint_dir: str | None = None,
        checkpoint_filename_with_path: str | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: Any = None,
        init_feed_dict: Any = None,
        init_fn: Callable[[Session], Any] | None = None,
    ) -> Session:
        """A session restored from the latest checkpoint if there is one, and else initialized."""
        if checkpoint_dir and checkpoint_filename_with_path:
            raise ValueError(
                "Can not provide both checkpoint_dir and checkpoint_filename_with_path."
            )
        session = Session(master, self._graph, config)
        state = get_checkpoint_state(checkpoint_dir) if saver and checkpoint_dir else None
        if saver and checkpoint_filename_with_path:
            saver.restore(session, checkpoint_filename_with_path)
        elif state and state.model_checkpoint_path:
            saver.restore(session, state.model_checkpoint_path)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths)
        elif wait_for_checkpoint:
            raise NotImplementedError(
                "Waiting for another process to write a checkpoint is not supported."
            )
        elif init_op is None and init_fn is None and self._local_init_op is None:
            raise RuntimeError(
                "Model is not initialized and no init_op or init_fn or local_init_op was given"
            )
        else:
            if init_op is not None:
                session.run(init_op, init_feed_dict)
            if init_fn is not None:
                init_fn(session)
        if self._local_init_op is not None:
            _check_ready(session, self._ready_for_local_init_op)
            session.run(self._local_init_op)
        _check_ready(session, self._ready_op)
        return session


def _check_ready(session: Session, report: Any) -> None:
    names = None if report is None else session.run_unobserved(report)
    if names is not None and names.size:
        raise RuntimeError(
            "Init operations did not make model ready. Variables not initialized: "
            + ", ".join(map(as_str, names))
        )
