"""Notice the run in which a NaN or an Inf reaches the weights, and go to the op that made it."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.core.state import VariableCell
from engine.ops.support.shape_rules import source_of
from engine.runtime.plan import Plan
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.names import node_of
from tfrepl.analysis.roles import initializer_of, variable_behind
from tfrepl.debugger.breakpoints import computes, is_non_finite
from tfrepl.debugger.stepping import Executed
from tfrepl.debugger.tracing import Tracer


def variables_in(graph_collection: list[object]) -> set[Operation]:
    """The nodes that store the variables of a collection."""
    return {
        op for each in graph_collection if (node := node_of(each)) and (op := variable_behind(node))
    }


def writes_of(plan: Plan) -> list[tuple[Operation, Operation]]:
    """Each op of a plan that changes a variable, with that variable."""
    writers = (op for op in plan.needs if Effect.WRITE in op.definition.effects and op.inputs)
    pairs = ((op, source_of(op.inputs[0])) for op in writers)
    return [pair for pair in pairs if pair[1].type in op_kinds.VARIABLES]


def is_restore(write: Operation) -> bool:
    """Whether a write gives a variable its value from a checkpoint."""
    if write.type not in op_kinds.ASSIGNS:
        return False
    value = source_of(write.inputs[1])
    value = source_of(value.inputs[0]) if value.type == "Reshape" else value
    return value.type in op_kinds.RESTORES


class _Watched(NamedTuple):
    cell: VariableCell
    is_sparse: bool  # The plan changes some of its rows, once.


class WeightGuard:
    """Weights are trainable variables and those that an optimizer updates."""

    def __init__(self) -> None:
        self._watched: weakref.WeakKeyDictionary[Plan, list[_Watched]] = weakref.WeakKeyDictionary()
        self._bad: weakref.WeakSet[VariableCell] = weakref.WeakSet()

    def before(self) -> None:
        """Forget the weights that have been mended, as by `rewind`."""
        for cell in list(self._bad) if self._bad else ():
            if not is_non_finite(cell.value):
                self._bad.discard(cell)

    def spoiled_by(self, run: Run) -> Operation | None:
        """A weight that was finite before this run, which has just ended, and is not now."""
        if run.plan not in self._watched:
            self._watched[run.plan] = weights_written_by(run)
        spoiled = None
        for cell, is_sparse in self._watched[run.plan]:
            value = cell.value
            if value is None or cell in self._bad:
                continue
            if is_sparse and cell.edited_rows is not None:
                value = value[cell.edited_rows]
            # The sum of squares is quick, but it also overflows on large finite values.
            if not np.isfinite(np.vdot(value, value)) and is_non_finite(value):
                self._bad.add(cell)
                spoiled = spoiled or cell.op
        return spoiled


def weights_written_by(run: Run) -> list[_Watched]:
    """The weights that a run updates. Giving one its first value is no update."""
    trainable = variables_in(run.session.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES))
    writers: dict[Operation, list[Operation]] = {}
    for op, variable in writes_of(run.plan):
        is_weight = variable in trainable or op.type in op_kinds.OPTIMIZER_UPDATES
        is_first_value = op is initializer_of(variable) or is_restore(op)
        if is_weight and variable.attrs["dtype"].is_floating and not is_first_value:
            writers.setdefault(variable, []).append(op)
    is_once = not run.plan.loops
    return [
        _Watched(
            run.session.state.variable(variable), is_once and len(ops) == 1 and _is_sparse(ops[0])
        )
        for variable, ops in writers.items()
    ]


def _is_sparse(write: Operation) -> bool:
    return any(argument.name == "indices" for argument in write.definition.inputs)


def first_cause(
    variable: Operation, replay: Callable[[Callable[[Executed], None]], object]
) -> tuple[Executed, int] | None:
    """The op that began what spoiled `variable`, and how many ops lie from it to the run's end.

    `replay` shows every op of the run to its argument. A bad feed or constant is no op, so its
    first reader stands for it. A mask of infinities is to blame only if nothing made a NaN of it.
    """
    tracer, count = Tracer(), 0
    first_bad: dict[Operation, tuple[Executed, int]] = {}

    def see(executed: Executed) -> None:
        nonlocal count
        tracer.see(executed)
        if computes(executed.op):
            values = (*executed.outputs, *executed.operands)
            if executed.op not in first_bad and any(map(is_non_finite, values)):
                first_bad[executed.op] = executed, count
            count += 1

    replay(see)
    written = tracer.written_to(variable)
    chain = [link for link in (written.chain() if written else ()) if link.op in first_bad]
    if written is None or not chain:
        return None
    is_masked = written.chain()[0].op.type == "Const"
    makers = [link for link in chain if link.executed] if is_masked else []
    op = (makers or chain)[0].op
    # The slope of `log` at 0 is what goes into the weights, but its value went bad before that.
    executed, position = first_bad.get(op.forward or op) or first_bad[op]
    return executed, count - position
