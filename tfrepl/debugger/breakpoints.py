"""What makes a run stop: a node, an op type, a line, a NaN, or a write to a variable."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.core import provenance
from engine.core.operation import Operation
from engine.core.registry import Effect
from engine.runtime.plan import Plan
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import node_name, with_function_nodes

if TYPE_CHECKING:
    from tfrepl.debugger.stepping import Executed, PausedRun

# It is given the paused run, and the op that has just run if it is tested afterwards.
Condition = Callable[["PausedRun", "Executed | None"], object]


def computes(op: Operation) -> bool:
    return op.type not in op_kinds.PLUMBING


@dataclass(eq=False)
class Breakpoint:
    """Stops before an op that `matches`, or after it if the `condition` needs its result."""

    description: str
    matches: Callable[[Operation], bool]
    condition: Condition | None = None
    after: bool = False
    # A line makes several ops in a row. Only the first of them stops the run.
    first_of_a_row: bool = False
    variable: Operation | None = None  # For a watch.
    is_nan: bool = False
    number: int = 0
    hits: int = 0


def at_nodes(ops: Collection[Operation]) -> Breakpoint:
    names = [node_name(op) for op in ops]
    more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
    return Breakpoint(f"before {names[0]}{more}", frozenset(ops).__contains__)


def at_op_type(op_type: str) -> Breakpoint:
    return Breakpoint(f"before each {op_type}", lambda op: op.type == op_type)


def at_line(file: str, line: int) -> Breakpoint:
    """`file` may be only the end of a path. Calls that lead to the making of a node count too."""
    ending = os.sep + os.path.normpath(file).lstrip(os.sep)
    verdicts: dict[Operation, bool] = {}

    def matches(op: Operation) -> bool:
        if op not in verdicts:
            verdicts[op] = computes(op) and any(
                (os.sep + site.file).endswith(ending)
                and site.line <= line <= (site.span[1] or site.line)
                for site in provenance.caller_sites(op.origin)
            )
        return verdicts[op]

    return Breakpoint(f"at {file}:{line}", matches, first_of_a_row=True)


def at_nan() -> Breakpoint:
    return Breakpoint("where a NaN or Inf begins", computes, after=True, is_nan=True)


def on_write(variable: Operation) -> Breakpoint:
    def writes(op: Operation) -> bool:
        return Effect.WRITE in op.definition.effects and not op.definition.calls

    description = f"after each write to {node_name(variable)}"
    return Breakpoint(description, writes, after=True, variable=variable)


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

    def add(self, breakpoint: Breakpoint) -> Breakpoint:
        breakpoint.number = next(self._numbers)
        self._all[breakpoint.number] = breakpoint
        return breakpoint

    def delete(self, numbers: Iterable[int]) -> None:
        for number in list(numbers):
            del self._all[number]

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all.values()))

    def __len__(self) -> int:
        return len(self._all)

    def concern(self, plan: Plan) -> bool:
        """Whether any might stop this plan. If not, it can run compiled."""
        ops: Sequence[Operation] = with_function_nodes(plan.needs) if self._all else ()
        return any(
            any(map(each.matches, ops)) and (each.variable is None or each.variable in plan.needs)
            for each in self
        )
