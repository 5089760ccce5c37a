"""A run under the debugger's control: forwards, backwards, and with values replaced."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from engine.core import errors
from engine.core.interrupts import Hold
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.core.state import VariableCell
from engine.core.values import Array, frozen
from engine.runtime.arguments import feed_array
from engine.runtime.failures import Place, mark_place
from engine.runtime.plan import DEAD, Plan, StepKind
from engine.runtime.session import Run, Session
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import node_name, op_of
from tfrepl.debugger.breakpoints import (
    Breakpoint,
    Breakpoints,
    begins_non_finite,
    computes,
    is_non_finite,
)
from tfrepl.debugger.history import (
    HistoryError,
    RunRecord,
    journal_of,
    make_room_for_a_training_step,
)

Reason = Literal["step", "breakpoint", "interrupt", "spoiled", "end", "start", "history"]
_MAX_TRAIL = 500_000  # Steps. The journal's limit in bytes usually comes first.


class Executed(NamedTuple):
    """An op that has just run, with its values. A variable stands as the value that it had."""

    op: Operation
    iteration: list[int]
    operands: list[Any]
    outputs: list[Any]  # None for a dead output, and for all of a call that has not returned.


class Stop(NamedTuple):
    """Why a motion ended. "history" means that the steps before this one have been dropped.

    "spoiled" means that the op makes a NaN or an Inf which would go into `variable`.
    """

    reason: Reason
    breakpoint: Breakpoint | None = None
    stopped_by: Operation | None = None
    executed: Executed | None = None  # For a breakpoint that is tested after its op.
    short_of: Place | None = None  # Where an interrupted run had got to, if this is earlier.
    variable: Operation | None = None


class _Replacement(NamedTuple):
    tensor: Tensor
    value: Array
    follows_its_op: bool = False  # A lasting `set` makes it anew whenever that op runs.


class PausedRun:
    """A run that stands before one op. Every motion returns a Stop, and may be undone.

    A failing op raises its error and stays the one about to run, so that an input can be `set`.
    """

    def __init__(self, run: Run, breakpoints: Breakpoints | None = None) -> None:
        self.run = run
        self.breakpoints = Breakpoints() if breakpoints is None else breakpoints
        self.breakpoints.locate(run)
        self.start_again()

    def start_again(self) -> None:
        """Stand at the run's start, in the session as it is now."""
        run = self.run
        make_room_for_a_training_step(run.session)
        self._journal = journal_of(run.session)
        self._start = self._journal.position
        self._stepper = run.stepper()
        self._trail: deque[Operation | _Replacement] = deque(maxlen=_MAX_TRAIL)
        self._previous: tuple[Operation, list[int]] | None = None  # The last op that computed.
        self._non_finite: dict[int, Any] = {}  # What ops of this run made so, by identity.
        self._interrupted = False
        self.is_edited = False  # A value has been replaced by hand,
        self.is_repaired = False  # or by a lasting `set`.
        self.is_aborted = False
        self.has_stopped_at_nan = False  # Since the last `set`.
        self.is_disturbed = False  # Another run has changed the session since this one began.
        self._places: dict[Plan, list[int]] = {}  # Where each plan's ops that compute lie.
        for each in self.breakpoints.repairs():
            for tensor in each.targets:
                assert isinstance(tensor, Tensor)
                is_given = (
                    tensor.op.type in (*op_kinds.VARIABLES, "Const") and tensor.op in run.plan.needs
                )
                if is_given or tensor in self.fed:
                    self._repair(each, tensor, follows_its_op=False)

    # Looking

    @property
    def op(self) -> Operation | None:
        """The op about to run, or None at the end."""
        return self._stepper.op

    @property
    def iteration(self) -> list[int]:
        """The iteration of each loop around the op, outermost first."""
        return self._stepper.iteration

    @property
    def callers(self) -> list[Operation]:
        """The ops whose functions the run is inside, innermost first."""
        return [position.step.op for position in self._stepper.positions()][1:] if self.op else []

    @property
    def finished(self) -> bool:
        return self._stepper.finished

    @property
    def label(self) -> str:
        """Such as `3/14`: the op's place among those of its graph or function that compute."""
        if self.finished:
            return "end"
        position = self._stepper.position
        plan = position.activation.plan
        if plan not in self._places:
            steps = enumerate(plan.steps)
            self._places[plan] = [at for at, step in steps if step.outputs and computes(step.op)]
        places = self._places[plan]
        return f"{min(bisect.bisect_left(places, position.index) + 1, len(places))}/{len(places)}"

    @property
    def fed(self) -> Sequence[Tensor]:
        return self.run.plan.fed

    def value(self, tensor: Any) -> Any:
        """The latest value of a tensor or a variable, or None if it has none at this point."""
        tensor = self._element(tensor)
        if self._is_variable(tensor):
            return self.run.session.state.variable(tensor.op).value
        return _plain(self._stepper.value_of(tensor))

    def operands(self) -> list[Any]:
        """The values that the op is about to be given."""
        if self.finished:
            return []
        position = self._stepper.position
        return [_plain(position.activation.values[slot]) for slot in position.step.inputs]

    def around(self, count: int) -> tuple[list[Operation], list[Operation]]:
        """Up to `count` of the ops that computed last, and of those that the plan has next."""
        past = (each for each in reversed(self._trail) if isinstance(each, Operation))
        activation, index, _ = self._stepper.position
        steps = itertools.islice(activation.plan.steps, index + 1, None)
        ahead = (step.op for step in steps if step.outputs)
        done, next_ = (
            list(itertools.islice(filter(computes, ops), count)) for ops in (past, ahead)
        )
        return done[::-1], next_

    def writes_so_far(self) -> list[Operation]:
        """The ops of this run that have changed the session's state."""
        ops = (each for each in self._trail if isinstance(each, Operation))
        return [op for op in ops if Effect.WRITE in op.definition.effects]

    def replacements(self) -> dict[Tensor, list[Array]]:
        """The values that have been put in, in order. Empty if the first steps were dropped."""
        values: dict[Tensor, list[Array]] = {}
        trail = self._trail if len(self._trail) < _MAX_TRAIL else ()
        for _, row in itertools.groupby(trail, type):
            # Of two lasting `set`s on one tensor, ops see only what the second gave.
            last = {each.tensor: each.value for each in row if isinstance(each, _Replacement)}
            for tensor, value in last.items():
                values.setdefault(tensor, []).append(value)
        return values

    def began_before(self, record: RunRecord) -> bool:
        """Whether another run of the same session was made while this one was paused."""
        is_same_session = record.run is not None and record.run.session is self.run.session
        return is_same_session and record.start > self._start

    def fetched(self) -> list[Array]:
        """The values of the plan's fetches. The run must have finished."""
        if not self.finished:
            raise LookupError("The run has not finished.")
        return self._stepper.results()

    @property
    def result(self) -> Any:
        """What `Session.run` would return."""
        return self.run.results(self.fetched())

    # Forwards

    def begin(self) -> Stop:
        """Go to the first op that computes something."""
        while self.op is not None and not computes(self.op):
            self._advance()
        return Stop("end" if self.finished else "step")

    def step(self, count: int = 1) -> Stop:
        """Run `count` ops, not counting those that only pass a value on."""
        left = count

        def arrived(op: Operation) -> bool:
            nonlocal left
            left -= computes(op)
            return left <= 0

        return self._forward(arrived)

    def next(self) -> Stop:
        """Run to the end of the op's name scope, or of the function or loop that it begins."""
        scope = self.op.name.rpartition("/")[0] if self.op else ""
        depth, loops = len(self.callers), len(self.iteration)

        def arrived(op: Operation) -> bool:
            if not computes(op) or len(self.callers) != depth:
                return computes(op) and len(self.callers) < depth
            if scope:
                return not f"{op.name}/".startswith(f"{scope}/")
            return len(self.iteration) <= loops

        return self._forward(arrived)

    def until(self, *targets: Any) -> Stop:
        """Run until one of these nodes is about to run."""
        return self._forward(self._ops(targets).__contains__)

    def out(self) -> Stop:
        """Run until the function that the run is inside has returned, or else to the end."""
        depth = len(self.callers)
        return self._forward(lambda op: computes(op) and len(self.callers) < depth)

    def resume(self, *, from_here: bool = False) -> Stop:
        """Run to a breakpoint or the end. With `from_here`, one on the present op counts too."""
        return (from_here and self._stop_before()) or self._forward(lambda op: False)

    def finish(self) -> Any:
        """Run to the end, past any breakpoint, and return the result."""
        with self._interruptible():
            while not self.finished:
                if self._interrupted:
                    raise KeyboardInterrupt
                self._advance()
        return self.result

    def interrupt(self) -> None:
        """Make the motion that is under way stop between two ops. Any thread may call this."""
        self._interrupted = True

    @property
    def was_interrupted(self) -> bool:
        """Whether the last motion was interrupted, even if it had got to the end by then."""
        return self._interrupted

    def go_to(self, place: Place, seconds: float = float("inf")) -> bool:
        """Run, past any breakpoint, to where a compiled run stopped. False if time ran out."""
        deadline = time.monotonic() + seconds
        with self._interruptible():
            while (op := self.op) is not None:
                if op is place.op and self.iteration == place.iteration:
                    break
                if self._interrupted or time.monotonic() > deadline:
                    self.begin()
                    return False
                self._advance()
        return True

    def _forward(self, arrived: Callable[[Operation], bool]) -> Stop:
        later = [each for each in self.breakpoints if each.after and not each.repair]
        with self._interruptible():
            while (op := self.op) is not None:
                stop = self._advance_watched([each for each in later if each.matches(op)])
                if stop is not None:
                    self.begin()
                    return stop
                if (op := self.op) is None:
                    break
                if stop := self._stop_before():
                    return stop
                if arrived(op):
                    return Stop("step")
                if self._interrupted and computes(op):
                    return Stop("interrupt")
        return Stop("end")

    def _advance(self) -> None:
        op = self.op
        assert op is not None
        previous = (op, self.iteration) if self.breakpoints and computes(op) else self._previous
        try:
            self._stepper.step()
        except errors.OpError as error:
            error.run = self.run  # type: ignore[attr-defined]
            *_, outermost = self._stepper.positions()
            mark_place(error, Place(outermost.step.op, list(outermost.iterations)))
            raise
        self._trail.append(op)
        self._previous = previous
        for each in self.breakpoints:
            if each.repair and each.matches(op) and op.type not in op_kinds.VARIABLES:
                for tensor in each.targets.intersection(op.outputs).difference(self.fed):
                    self._repair(each, cast(Tensor, tensor), follows_its_op=True)

    def _repair(self, lasting: Breakpoint, tensor: Tensor, *, follows_its_op: bool) -> None:
        assert lasting.repair is not None
        if self.value(tensor) is not None and (new := lasting.repair(self, tensor)) is not None:
            self._replace(_Replacement(tensor, new, follows_its_op))
            lasting.hits += 1
            self.is_repaired = True

    def execute(self) -> Executed:
        """Run exactly one op, whatever it is, with no regard to breakpoints."""
        position, iteration, operands = self._stepper.position, self.iteration, self.operands()
        self._advance()
        step, values = position.step, position.activation.values
        is_inside = step.kind is StepKind.CALL and step.op in self.callers
        slots = step.outputs[: len(step.op.outputs)]
        outputs = [None if is_inside else _plain(values[slot]) for slot in slots]
        return Executed(step.op, iteration, operands, outputs)

    def _advance_watched(self, candidates: list[Breakpoint]) -> Stop | None:
        if not candidates:
            self._advance()
            return None
        # Holding the old value also keeps a sparse update from changing it in place.
        watched = [each.variable and self.value(each.variable) for each in candidates]
        executed = self.execute()
        is_origin = begins_non_finite(executed, lambda value: id(value) in self._non_finite)
        if any(each.is_nan for each in candidates) and any(map(is_non_finite, executed.outputs)):
            self._non_finite.update((id(v), v) for v in executed.outputs if is_non_finite(v))
            self._bound_non_finite()
        for each, before in zip(candidates, watched):
            if each.is_nan and not is_origin:
                continue
            if each.variable and self.value(each.variable) is before:
                continue
            if each.holds(self, executed):
                self.has_stopped_at_nan |= each.is_nan
                return Stop("breakpoint", each, executed.op, executed)
        return None

    def _bound_non_finite(self) -> None:
        while len(self._non_finite) > len(self.run.plan.blank) + 1000:
            del self._non_finite[next(iter(self._non_finite))]

    def _stop_before(self) -> Stop | None:
        op = self.op
        for each in self.breakpoints:
            if op is None or each.after or each.repair or not each.matches(op):
                continue
            if each.line and self._previous is not None:
                previous, iteration = self._previous
                if each.matches(previous) and iteration == self.iteration:
                    continue
            if each.holds(self, None):
                return Stop("breakpoint", each, op)
        return None

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        """The first Ctrl-C stops between two ops. A second one breaks into the op itself."""

        def note(number: int, frame: object) -> None:
            if self._interrupted:
                raise KeyboardInterrupt
            self.interrupt()

        self._interrupted = False
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        outer = signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, outer)

    # Backwards

    def back(self, count: int = 1) -> Stop:
        """Undo `count` ops, with their changes to variables, queues and random state."""
        with Hold():
            return self._back(count)

    def _back(self, count: int) -> Stop:
        for _ in range(count):
            if self._distance_back(computes) is None:
                is_whole = self._journal.start <= self._start and (
                    self._stepper.undoable_steps <= len(self._trail)
                )
                return Stop("start" if is_whole else "history")
            while not (isinstance(done := self._undo(), Operation) and computes(done)):
                pass
        return Stop("step")

    def back_to(self, *targets: Any) -> Stop:
        """Undo ops until one of these nodes is about to run again."""
        wanted = self._ops(targets)
        distance = self._distance_back(lambda op: op in wanted)
        if distance is None:
            name = node_name(next(iter(wanted)))
            raise HistoryError(f"`{name}` has not run, as far back as the history reaches.")
        with Hold():
            for _ in range(distance):
                self._undo()
        return Stop("step")

    def abort(self) -> bool:
        """Give the run up. Returns whether all that it had changed could be put back."""
        state = self.run.session.state
        if self.is_aborted:
            return True
        self.is_aborted = True
        restorable = self._journal.start <= self._start <= self._journal.position
        with state.lock, Hold():
            if restorable:
                self._journal.roll_back(self._start)
            state.forget_undone_calls()
        return restorable

    def replay(self, see: Callable[[Executed], object]) -> None:
        """Go back as far as the history reaches, then show each op again up to the present."""
        if self.is_disturbed:
            raise HistoryError("Another run has changed the session, and a replay would undo that.")
        with Hold():
            undone = [self._undo() for _ in range(self._undoable)]
            for entry in reversed(undone):
                if isinstance(entry, Operation):
                    see(self.execute())
                elif not entry.follows_its_op:
                    self._replace(entry)

    def forget_steps(self) -> None:
        """Free the run's values. From now on it can be undone only as a whole."""
        self._stepper.forget_steps()
        self._trail.clear()

    @property
    def _undoable(self) -> int:
        return min(self._stepper.undoable_steps, len(self._trail))

    def _distance_back(self, wanted: Callable[[Operation], bool]) -> int | None:
        reachable = range(1, self._undoable + 1)
        for distance, entry in zip(reachable, reversed(self._trail)):
            if isinstance(entry, Operation) and wanted(entry):
                return distance
        return None

    def _undo(self) -> Operation | _Replacement:
        self._stepper.back()
        self._previous = None
        return self._trail.pop()

    # Changing values

    def set(self, tensor: Any, value: Any) -> int:
        """Replace a computed or fed tensor, or assign a variable.

        If ops have read the old value, the run goes back to the first of them. Returns how many
        ops were undone for that.
        """
        with Hold():
            undone = self._set(self._element(tensor), value)
            self.is_edited, self.has_stopped_at_nan = True, False
            return undone

    def fitted(self, tensor: Tensor, value: Any) -> Array:
        """`value` as an array that can replace the tensor's, or a TypeError or a ValueError."""
        old = self.value(tensor)
        if self._is_variable(tensor):
            array = _fitted(value, old, tensor.op.attrs["dtype"].numpy)
            tensor.op.attrs["shape"].assert_is_compatible_with(array.shape)
            return frozen(array)
        if old is None:
            raise LookupError(f"`{node_name(tensor.op)}` has not been computed at this point.")
        return frozen(feed_array(tensor, _fitted(value, old, old.dtype)))

    def _set(self, tensor: Tensor, value: Any) -> int:
        array = self.fitted(tensor, value)
        if self._is_variable(tensor):
            self._replace(_Replacement(tensor, array))
            return 0
        undone = [self._undo() for _ in range(self._distance_to_first_reader(tensor))]
        self._replace(_Replacement(tensor, array))
        changed = {tensor}
        while undone and (op := self.op) is not None:
            entry, is_reader = undone[-1], not changed.isdisjoint(op.inputs)
            if isinstance(entry, _Replacement):
                if entry.tensor is not tensor and not entry.follows_its_op:
                    self._replace(entry)
            elif op is not entry or (is_reader and computes(op)):
                break
            else:
                changed.update(op.outputs if is_reader else ())
                self._advance()
            undone.pop()
        for entry in reversed(undone):
            if (
                isinstance(entry, _Replacement)
                and entry.tensor is not tensor
                and not entry.follows_its_op
            ):
                with contextlib.suppress(LookupError):  # Its op is now to run again.
                    self._set(entry.tensor, entry.value)
        self.begin()
        return sum(isinstance(entry, Operation) and computes(entry) for entry in undone)

    def _distance_to_first_reader(self, tensor: Tensor) -> int:
        distance = 0
        for steps, entry in enumerate(reversed(self._trail), 1):
            if entry is tensor.op:
                break
            if isinstance(entry, Operation) and any(each is tensor for each in entry.inputs):
                distance = steps
        if distance > self._undoable:
            raise HistoryError(f"What read `{node_name(tensor.op)}` is no longer in the history.")
        return distance

    def _replace(self, replacement: _Replacement) -> None:
        tensor, value, _ = replacement
        if self._is_variable(tensor):
            cell = self.run.session.state.variable(tensor.op)
            self._stepper.apply(functools.partial(cell.assign, value))
        else:
            self._stepper.override(tensor, value)
        self._trail.append(replacement)

    def _is_variable(self, tensor: Tensor) -> bool:
        return tensor.op.type in op_kinds.VARIABLES and tensor not in self.fed

    def _found(self, name: Any) -> Tensor | Operation:
        # A node inside a function is no element of the session's graph.
        is_node = isinstance(name, (Tensor, Operation))
        return name if is_node else self.run.session.graph.as_graph_element(name)

    def _element(self, name: Any) -> Tensor:
        found = self._found(name)
        op = op_of(found)
        # A resource variable is known by its own snapshot, `w/Read/ReadVariableOp`.
        if op.type == "ReadVariableOp" and op.name.startswith(f"{op.inputs[0].op.name}/"):
            return op.inputs[0]
        return op.outputs[0] if isinstance(found, Operation) else found

    def _ops(self, targets: Sequence[Any]) -> frozenset[Operation]:
        return frozenset(op_of(self._found(target)) for target in targets)


def _plain(value: Any) -> Any:
    """What a slot holds, as users think of it: a variable is its value, and dead is nothing."""
    if type(value) is np.ndarray and value.dtype == object and not value.ndim:
        held = value[()]
        return held.value if isinstance(held, VariableCell) else value
    if isinstance(value, VariableCell):
        return value.value
    return None if value is DEAD else value


def _fitted(value: Any, old: Any, dtype: Any) -> Array:
    """A single number stands for a whole tensor of it."""
    if old is not None and np.ndim(value) == 0 and dtype != np.dtype(object):
        return np.full(old.shape, value, dtype)
    return np.asarray(value, dtype)


def debug(session: Session, fetches: Any, feed_dict: Any = None) -> PausedRun:
    """Start `session.run(fetches, feed_dict)`, paused before its first op that computes."""
    paused = PausedRun(Run(session, fetches, feed_dict).checked())
    paused.begin()
    return paused
