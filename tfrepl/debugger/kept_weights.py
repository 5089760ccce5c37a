"""Carry the values of variables over to a script that starts again."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.shapes import as_brackets
from engine.core.values import Array
from engine.runtime.plan import Plan
from engine.runtime.session import Run, Session
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import needed_ops
from tfrepl.analysis.roles import initializer_of
from tfrepl.debugger.breakpoints import is_non_finite
from tfrepl.debugger.weight_guard import is_restore, variables_in, weights_written_by, writes_of


class WeightHolders:
    """The sessions that have a script's weights. The one that it last ran may have none."""

    def __init__(self) -> None:
        # Whether each has trained them, or only set them up. The latest to write comes last.
        self._has_trained: weakref.WeakKeyDictionary[Session, bool] = weakref.WeakKeyDictionary()
        self._trains: weakref.WeakKeyDictionary[Plan, bool | None] = weakref.WeakKeyDictionary()
        self._foremost: Session | None = None  # Kept alive, even if the script lets go of it.

    def see(self, run: Run) -> None:
        if run.plan not in self._trains:
            self._trains[run.plan] = bool(weights_written_by(run)) if writes_of(run.plan) else None
        if (trains := self._trains[run.plan]) is not None:
            self._has_trained[run.session] = self._has_trained.pop(run.session, False) or trains
            if trains or self._foremost is None or not self._has_trained[self._foremost]:
                self._foremost = run.session

    def sessions(self) -> list[Session]:
        """In rising order of rank: where names clash, the last one's values are the weights."""
        return sorted(
            self._has_trained, key=lambda each: (each is self._foremost, self._has_trained[each])
        )

    def clashes(self) -> list[str]:
        """The names that several sessions in training have a variable of."""
        training = (
            session
            for session, has_trained in self._has_trained.items()
            if has_trained and not session.state.closed
        )
        counts = Counter(name for session in training for name in weights_of(session))
        return [name for name, count in counts.items() if count > 1]


def spoiled_weights(session: Session) -> list[str]:
    """The names of a session's trainable variables that hold NaN or Inf."""
    trainable = variables_in(session.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES))
    return sorted(op.name for op in trainable if is_non_finite(session.state.variable(op).value))


def weights_of(session: Session) -> dict[str, Array]:
    """The values of a session's variables by name, except local ones, such as counts of epochs."""
    variables = (session.state.variable(op) for op in _lasting_variables(session))
    return {cell.op.name: cell.value for cell in variables if cell.value is not None}


def _lasting_variables(session: Session) -> list[Operation]:
    local = variables_in(session.graph.get_collection(GraphKeys.LOCAL_VARIABLES))
    return [
        op for op in session.graph.operations if op.type in op_kinds.VARIABLES and op not in local
    ]


@dataclass
class Outcome:
    """What became of the kept values."""

    kept: list[str] = field(default_factory=list)
    changed: dict[str, str] = field(default_factory=dict)  # With how the shape or dtype differs.
    new: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)  # No variable of that name was given a value.


class KeptWeights:
    """Gives variables their old values after each run that sets them up, until training begins."""

    def __init__(self, values: dict[str, Array], report: Callable[[Outcome], None]) -> None:
        self._values = values
        self._report = report
        self._kept: dict[str, None] = {}
        self._changed: dict[str, str] = {}
        self._new: dict[str, None] = {}
        self._loaded: set[Operation] = set()
        self._is_over = False

    @property
    def left_over(self) -> dict[str, Array]:
        """The values that no variable has taken. The next restart may have one for them."""
        return {name: value for name, value in self._values.items() if name not in self._kept}

    def intercept(self, run: Run, proceed: Callable[[], list[Array]]) -> list[Array]:
        """For `observe`."""
        writes = [] if self._is_over else writes_of(run.plan)
        if not writes:
            return proceed()
        trainable = variables_in(run.session.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES))
        set_up = []
        for op, variable in writes:
            if self._sets_up(run, op, variable, variable in trainable):
                set_up.append(variable)
            elif variable in trainable or op.type in op_kinds.OPTIMIZER_UPDATES:
                self.end()
                return proceed()
        values = proceed()
        lasting = set(_lasting_variables(run.session))
        for variable in sorted(set_up, key=lambda op: op.index):
            if variable in lasting:
                self._put_back(run.session, variable)
        return values

    def end(self) -> None:
        """Stop putting values back, and report. A later restore is the script's own affair."""
        if not self._is_over:
            self._is_over, self._values = True, self.left_over
            unused = [name for name in self._values if name not in self._changed]
            self._report(Outcome([*self._kept], self._changed, [*self._new], unused))

    def _sets_up(self, run: Run, write: Operation, variable: Operation, is_trainable: bool) -> bool:
        if write.type not in op_kinds.ASSIGNS:
            return False
        is_fed = write.inputs[1] in run.plan.fed
        if is_restore(write) or (write is initializer_of(variable) and not is_fed):
            return True
        # Pretrained weights and copies are often assigned by hand. A second time, that is training.
        sources = () if is_fed else needed_ops([write.inputs[1].op], run.plan.fed)
        if not is_trainable or variable in sources:
            return False
        is_first = variable not in self._loaded
        self._loaded.add(variable)
        return is_first

    def _put_back(self, session: Session, variable: Operation) -> None:
        cell, old = session.state.variable(variable), self._values.get(variable.name)
        if cell.value is None:
            return
        if old is None:
            self._new[variable.name] = None
        elif (old.shape, old.dtype) == (cell.value.shape, cell.value.dtype):
            cell.assign(old)
            self._kept[variable.name] = None
        else:
            before, after = (f"{each.dtype}{as_brackets(each.shape)}" for each in (old, cell.value))
            self._changed[variable.name] = f"{before} → {after}"
