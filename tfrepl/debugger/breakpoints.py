"""What makes a run stop: a node, an op type, a line, a NaN, or a write to a variable."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from engine.core import provenance
from engine.core.operation import Operation, Tensor
from engine.core.registry import Effect
from engine.runtime.plan import Plan
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import node_name, with_function_nodes

if TYPE_CHECKING:
    from tfrepl.debugger.stepping import Executed, PausedRun

# It is given the paused run, and the op that has just run if it is tested afterwards. At a line of
# plain Python, it is given neither.
Condition = Callable[["PausedRun | None", "Executed | None"], object]


def computes(op: Operation) -> bool:
    return op.type not in op_kinds.PLUMBING


class Line(NamedTuple):
    """A line of a file, which may be given by only the end of its path."""

    file: str
    number: int

    def is_in(self, file: str, lines: range) -> bool:
        ending = os.sep + os.path.normpath(self.file).lstrip(os.sep)
        return self.number in lines and (os.sep + file).endswith(ending)


@dataclass(eq=False)
class Breakpoint:
    """Stops before an op that `matches`, or after it if the `condition` needs its result."""

    description: str
    matches: Callable[[Operation], bool]
    condition: Condition | None = None
    after: bool = False
    line: Line | None = None  # It makes several ops in a row. Only the first of them stops the run.
    makes_nodes: bool | None = None  # If that line turns out not to, Python itself stops there.
    is_entry: bool = False  # The line begins a function, and stops once in each call.
    variable: Operation | None = None  # For a watch.
    is_nan: bool = False
    # A lasting `set` does not stop. It gives each of its tensors a new value, or None to leave it.
    repair: Callable[[PausedRun, Tensor], Any] | None = None
    targets: set[Tensor | Operation] = field(default_factory=set)  # What its names stand for.
    # Finds those in a run's graph, for each new plan. It is used if they did not exist at first.
    locate: Callable[[Run], None] | None = None
    is_open: bool = False
    goes_by_name: bool = False
    number: int = 0
    hits: int = 0

    @property
    def is_pending(self) -> bool:
        """Whether it names nodes, and has found none so far."""
        return self.goes_by_name and not self.targets

    def holds(self, paused: PausedRun | None, executed: Executed | None) -> bool:
        """Test the condition, and count a hit."""
        is_hit = self.condition is None or bool(self.condition(paused, executed))
        self.hits += is_hit
        return is_hit


def at_nodes(ops: Collection[Operation]) -> Breakpoint:
    names = [node_name(op) for op in ops] or [""]
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    targets: set[Tensor | Operation] = set(ops)
    return Breakpoint(f"before {names[0]}{more}", targets.__contains__, targets=targets)


def at_op_type(op_type: str) -> Breakpoint:
    return Breakpoint(f"before each {op_type}", lambda op: op.type == op_type)


def at_line(file: str, line: int) -> Breakpoint:
    """`file` may be only the end of a path. Calls that lead to the making of a node count too."""
    place = Line(file, line)
    verdicts: dict[Operation, bool] = {}

    def matches(op: Operation) -> bool:
        if op not in verdicts:
            verdicts[op] = computes(op) and any(
                place.is_in(site.file, range(site.line, (site.span[1] or site.line) + 1))
                for site in provenance.caller_sites(op.origin)
            )
        return verdicts[op]

    return Breakpoint(f"at {file}:{line}", matches, line=place)


def in_function(name: str, first: Line) -> Breakpoint:
    """Python itself stops, whatever nodes the line makes."""
    place = f"{os.path.basename(first.file)}:{first.number}"
    return Breakpoint(
        f"in {name}, at {place}", lambda op: False, line=first, makes_nodes=False, is_entry=True
    )


def at_nan() -> Breakpoint:
    return Breakpoint("where a NaN or Inf begins", computes, after=True, is_nan=True)


def on_write(variable: Operation | None) -> Breakpoint:
    def writes(op: Operation) -> bool:
        is_write = Effect.WRITE in op.definition.effects and not op.definition.calls
        return is_write and made.variable is not None

    description = f"after each write to {node_name(variable) if variable else ''}"
    made = Breakpoint(description, writes, after=True, variable=variable)
    return made


def repeating(replacements: Mapping[Tensor, Sequence[Any]]) -> Breakpoints:
    """Lasting `set`s that put in these values, as an earlier run had them."""
    left = {tensor: iter(values) for tensor, values in replacements.items()}
    made = Breakpoints()
    if left:
        ops = {tensor.op for tensor in left}
        again = Breakpoint("", ops.__contains__, targets={*left})
        again.repair = lambda paused, tensor: next(left[tensor], None)
        made.add(again)
    return made


def is_non_finite(value: Any) -> bool:
    return _is_float(value) and not np.isfinite(value).all()


def has_nan(value: Any) -> bool:
    return _is_float(value) and bool(np.isnan(value).any())


def _is_float(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) and (
        value.dtype.kind in "fc" or value.dtype.name == "bfloat16"
    )


def begins_non_finite(executed: Executed, inherited: Callable[[Any], bool]) -> bool:
    """Whether an op made a NaN or an Inf that no op before it is to blame for.

    `inherited` tells the operands that an earlier op of this run made.
    """
    if not any(map(is_non_finite, executed.outputs)):
        return False
    blamed = [value for value in executed.operands if inherited(value)]
    return not any(map(has_nan if any(map(has_nan, executed.outputs)) else is_non_finite, blamed))


@dataclass
class Breakpoints:
    """A numbered set of breakpoints."""

    _all: dict[int, Breakpoint] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    _located: weakref.WeakSet[Plan] = field(default_factory=weakref.WeakSet)

    def add(self, breakpoint: Breakpoint) -> Breakpoint:
        breakpoint.number = next(self._numbers)
        self._all[breakpoint.number] = breakpoint
        self._located.clear()
        return breakpoint

    def delete(self, numbers: Iterable[int]) -> None:
        for number in list(numbers):
            del self._all[number]

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all.values()))

    def __len__(self) -> int:
        return len(self._all)

    def repairs(self) -> Breakpoints:
        """Only the lasting `set`s."""
        return Breakpoints({each.number: each for each in self if each.repair})

    def repairs_for_a_look(self, done: Collection[Tensor], begun: Plan | None) -> Breakpoints:
        """Copies of the lasting `set`s, which leave the `done` tensors alone.

        So too the variables of a run that has `begun`, since it set them at its start.
        """
        needs = begun.needs if begun else ()
        done = {*done, *(op.outputs[0] for op in needs if op.type in op_kinds.VARIABLES)}
        copies = Breakpoints()
        for each in self.repairs():
            left = {e for e in each.targets if isinstance(e, Tensor) and e not in done}
            copies.add(replace(each, targets={*left}, is_open=False))
        return copies

    def locate(self, run: Run) -> None:
        """Let those that were set before their nodes existed look for them."""
        if self._all and run.plan not in self._located:
            self._located.add(run.plan)
            for each in self:
                if each.is_open and each.locate is not None:
                    each.locate(run)

    def forget_nodes(self) -> None:
        """The graph is to be built anew, so names and lines must be looked for again."""
        for each in self:
            each.targets.clear()
            each.is_open, each.variable, each.makes_nodes = True, None, None

    def concern(self, plan: Plan) -> bool:
        """Whether any might stop this plan. If not, it can run compiled."""
        ops: Sequence[Operation] = with_function_nodes(plan.needs) if self._all else ()
        return any(
            (any(map(each.matches, ops)) and (each.variable is None or each.variable in plan.needs))
            or bool(each.repair and not each.targets.isdisjoint(plan.fed))
            for each in self
        )
