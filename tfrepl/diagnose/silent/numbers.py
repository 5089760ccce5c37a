"""Look for NaN and Inf after each run, until a session has shown its first."""

from __future__ import annotations

from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.diagnose.silent.non_finite import NonFiniteCheck
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, each_run


@each_run
def non_finite_values(watch: PlanWatch, first: Run) -> Look:
    part = watch.part
    check = NonFiniteCheck(first, watch.effects, part)
    watch.last_looks.append(check.sweep)

    def look(run: Run, values: list[Array]) -> Findings | None:
        if part.non_finite is not None or not check.sees_trouble(values):
            return None
        part.non_finite = check.explain(values, watch.context(run))
        return [part.non_finite]

    return look
