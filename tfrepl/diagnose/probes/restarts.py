"""Are the weights that predict, or are saved, the ones that were trained?"""

from __future__ import annotations

import ast
import re
import weakref
from collections import Counter
from typing import NamedTuple

from engine.core import provenance
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.provenance import Origin
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import op_of
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.roles import variable_behind
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import warning
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, Rest, at_rest, each_run, kept
from tfrepl.diagnose.variable_history import SessionWrites, checkpoint_paths, collected
from tfrepl.diagnose.wording import shape_of
from tfrepl.source import frames

_TRAINING_LOOP = re.compile(r"(\w_)?(epoch|step|batch)(_?(i|id|idx|index|no|num))?", re.IGNORECASE)
_RESTARTS = 2
_MAX_CHECKPOINTS = 16


class _Start(NamedTuple):
    """How a variable came to hold an initial value."""

    origin: Origin  # The run of the initializer.
    is_loss: bool  # Whether a variable of its name and shape had been trained by then.
    saved: Origin = ()  # If it came back from a checkpoint, the run that wrote that.


class _Session:
    def __init__(self) -> None:
        self.initial: dict[Operation, _Start] = {}  # The trainable variables that do.
        self.version = 0  # Goes up when that gains members.
        self.steps = 0  # Since then.
        self.restarts: Counter[object] = Counter()


class _Program:
    """Kept across graphs, so it holds no node."""

    def __init__(self) -> None:
        self.trained: dict[object, object] = {}  # By name and shape: the line that made it.
        self.untrained_saves: dict[bytes, tuple[set[str], Origin]] = {}


class _Graph:
    def __init__(self) -> None:
        self.sessions: weakref.WeakKeyDictionary[SessionWrites, _Session] = (
            weakref.WeakKeyDictionary()
        )
        # Each stands unless its session goes on to train or restore those variables.
        self.pending: dict[_Session, tuple[set[Operation], Diagnosis]] = {}
        self.early_save: tuple[_Session, Origin] | None = (
            None  # The last, if it had nothing trained.
        )
        self.steps_since_save = 0  # In the session that saved.


def _key(variable: Operation) -> object:
    return variable.name, shape_of(variable)


def _line(variable: Operation) -> object:
    return frames.made_at(variable)


@each_run
def follow_initial_values(watch: PlanWatch, first: Run) -> Look | None:
    effects, graph = watch.effects, kept(watch.graph, _Graph)
    program: _Program = watch.program.setdefault(_Program, _Program())
    session = graph.sessions.setdefault(watch.part, _Session())
    trainable = set(collected(watch.graph, GraphKeys.TRAINABLE_VARIABLES))
    written = trainable & {*effects.trained, *effects.assigned}
    fetched = {variable_behind(op_of(each)) for each in first.wanted}
    read = [op for op in effects.read if op in trainable and op not in fetched]
    if effects.saves:
        read = [op for op in effects.ops if op in trainable]
    seen = [-1]

    def set_up(run: Run, values: list[Array]) -> Findings:
        found = [_initialized(watch, run, program, session, trainable)]
        _restored(watch, run, program, session, trainable)
        # To show how an untrained model does, and then restore it, is a common demonstration.
        if session in graph.pending and graph.pending[session][0].isdisjoint(session.initial):
            del graph.pending[session]
        session.version, session.steps = session.version + 1, 0
        return found

    def write(run: Run, values: list[Array]) -> None:
        session.steps += 1
        graph.steps_since_save += graph.early_save is not None and graph.early_save[0] is session
        if seen[0] != session.version:
            seen[0] = session.version
            program.trained |= {_key(op): _line(op) for op in written & effects.trained.keys()}
            for variable in written:
                session.initial.pop(variable, None)
            if session in graph.pending and not written.isdisjoint(graph.pending[session][0]):
                del graph.pending[session]

    def use(run: Run, values: list[Array]) -> None:
        if effects.saves:
            _saved(run, program, graph, session, read)
        if seen[0] != session.version:
            seen[0] = session.version
            stale = [op for op in read if op in session.initial]
            if session not in graph.pending and _were_lost(program, session, stale, effects.saves):
                diagnosis = _untrained(watch.context(run), session, stale, effects.saves)
                graph.pending[session] = set(stale), diagnosis

    return set_up if effects.sets_up else write if written else use if read else None


def _initialized(
    watch: PlanWatch, run: Run, program: _Program, session: _Session, trainable: set[Operation]
) -> Diagnosis | None:
    variables = [op for op in watch.effects.initialized if op in trainable]
    lost = [op for op in variables if op in watch.variables.trained and op not in session.initial]
    origin = provenance.capture()
    session.initial |= {op: _Start(origin, _key(op) in program.trained) for op in variables}
    if not lost or not session.steps:
        return None
    place = provenance.call_key(origin)
    session.restarts[place] += 1
    # A loop over folds or settings starts afresh on purpose.
    loop = next(iter(blame.loops_around(origin)), None)
    counts = ast.unparse(loop.target) if isinstance(loop, ast.For) else ""
    is_each_step = session.steps == 1 and session.restarts[place] >= _RESTARTS
    if loop is None or not (is_each_step or _TRAINING_LOOP.fullmatch(counts)):
        return None
    context = watch.context(run)
    return warning(
        "reinitialized-variables",
        f"the initializer runs inside the training loop, and wipes out {context.refs(lost, 3)}",
        locations=blame.ran_at(origin, "puts back the initial values"),
        explanation=[f"What {plural(session.steps, 'training step')} had learned is lost."],
        fixes=["Run the initializer once, before the loop."],
        nodes=lost,
    )


def _restored(
    watch: PlanWatch, run: Run, program: _Program, session: _Session, trainable: set[Operation]
) -> None:
    saves = (program.untrained_saves.get(path) for path in checkpoint_paths(run))
    names, saved = next(filter(None, saves), (set(), ()))
    for variable in trainable & watch.effects.restored.keys():
        session.initial.pop(variable, None)
        if variable.name in names:
            is_loss = _key(variable) in program.trained
            session.initial[variable] = _Start(provenance.capture(), is_loss, saved)


def _saved(
    run: Run, program: _Program, graph: _Graph, session: _Session, saved: list[Operation]
) -> None:
    initial = [op for op in saved if op in session.initial]
    graph.early_save = (session, provenance.capture()) if initial == saved else None
    graph.steps_since_save = 0
    for path in checkpoint_paths(run):
        program.untrained_saves.pop(path, None)
        if initial and len(program.untrained_saves) < _MAX_CHECKPOINTS:
            program.untrained_saves[path] = {op.name for op in initial}, provenance.capture()


def _were_lost(program: _Program, session: _Session, stale: list[Operation], is_save: bool) -> bool:
    """Whether variables hold initial values where trained ones were to be had."""
    lost = [op for op in stale if session.initial[op].is_loss]
    # Another graph may use the same names for something else.
    is_same_model = len(lost) == len(stale) > 1 or any(
        program.trained[_key(op)] == _line(op) for op in lost
    )
    is_imported = bool(stale) and not is_save and not any(op.origin for op in stale)
    return is_same_model or (
        is_imported and bool(frames.own_site(session.initial[stale[0]].origin))
    )


def _untrained(
    context: Context, session: _Session, stale: list[Operation], is_save: bool
) -> Diagnosis:
    stale = [op for op in stale if session.initial[op].is_loss] or stale
    start = session.initial[stale[0]]
    saves = [op for op in stale[0].graph.operations if op.type in op_kinds.SAVES]
    partial = [op for op in saves if stale[0] not in map(variable_behind, op.dependencies())]
    if start.saved:
        places = [
            *blame.ran_at(start.saved, "saves before training"),
            *blame.ran_at(start.origin, "restores that"),
        ]
        why, advice = "The checkpoint was written before they were trained.", "Save after training."
    else:
        places = blame.ran_at(start.origin, "gives them their initial values")
        places += [context.made(op, "leaves them out") for op in partial[:1]]
        why = "The initializer set them, and no restore or training step has done so since."
        advice = (
            "Use the session that was trained, or call `saver.restore` in place of the initializer."
        )
    return warning(
        "initial-weights-used",
        f"this run {'saves' if is_save else 'uses'} the initial values of "
        f"{context.refs(stale, 3)}, not the trained ones",
        locations=[*places, context.here("saves them" if is_save else "uses them")],
        explanation=[why],
        fixes=[advice],
        nodes=stale,
    )


@at_rest
def trained_weights_are_used(rest: Rest) -> Findings:
    graph = kept(rest.graph, _Graph)
    if not rest.is_final:
        return
    yield from (diagnosis for _, diagnosis in graph.pending.values())
    if graph.early_save is None or graph.steps_since_save < 2 or graph.pending:
        return
    origin = graph.early_save[1]
    if not blame.loops_around(origin) and not _may_save_later(origin):
        yield warning(
            "initial-weights-used",
            "the only checkpoint was saved before training",
            locations=blame.ran_at(origin, "saves the initial values"),
            explanation=[f"The {plural(graph.steps_since_save, 'step')} after it are not saved."],
            fixes=["Save after training."],
        )


def _may_save_later(origin: Origin) -> bool:
    """Whether the source has another save, which a longer run might reach."""
    use = blame.use_at(origin)
    if use is None or use.callee != "save" or use.calls:
        return True
    return sum(use.at(call).callee == "save" for call in use.module.calls) > 1
