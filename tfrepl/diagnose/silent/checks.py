"""Call the registered checks, and report each finding once."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Any

from engine.core.graph import Graph
from engine.core.values import Array
from engine.runtime.plan import Plan
from engine.runtime.session import Run
from tfrepl.diagnose.containment import contained
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.silent import registry
from tfrepl.diagnose.silent.registry import Findings, PlanWatch, Rest

_MOST_OF_A_CODE = 3  # More of one kind would only bury the first.
_MAX_GRAPHS = 4


class Checks:
    def __init__(
        self, report: Callable[[Diagnosis], None], namespace: Callable[[], Mapping[str, Any]]
    ) -> None:
        registry.load_checks(__package__)
        self._report = report
        self._namespace = namespace
        self._watches: weakref.WeakKeyDictionary[Plan, PlanWatch] = weakref.WeakKeyDictionary()
        self._unsettled: dict[Graph, None] = {}
        self._reported: dict[str, set[object]] = {}
        self._since_settled: list[str] = []

    def after(self, run: Run, values: list[Array], *, looks: bool) -> None:
        try:
            watch = self._watches.get(run.plan) or self._watch(run)
            if looks:
                self._look(run, values, watch)
            watch.variables.note(run, watch.effects, watch.part)
        except Exception:
            # Entered only now, since a context manager would cost every run a microsecond.
            with contained("check for silent faults"):
                raise

    def _watch(self, run: Run) -> PlanWatch:
        watch = self._watches[run.plan] = PlanWatch(run, self._namespace)
        return watch

    def _look(self, run: Run, values: list[Array], watch: PlanWatch) -> None:
        if watch.graph not in self._unsettled:
            self._remember(watch.graph)
        if watch.looks is None:
            watch.looks = []
            for check in registry.RUN_CHECKS:
                with contained(f"check {check.__name__}"):
                    watch.looks += filter(None, [check(watch, run)])
        for look in watch.looks:
            if found := look(run, values):
                self._tell(found)

    def _remember(self, graph: Graph) -> None:
        """A script that makes a graph for each trial must not have them all kept alive."""
        self._unsettled[graph] = None
        if len(self._unsettled) > _MAX_GRAPHS:
            oldest = next(iter(self._unsettled))
            del self._unsettled[oldest]
            self._settle(oldest, is_final=False)

    def settle(self, *, is_final: bool) -> None:
        graphs, self._unsettled = self._unsettled, {}
        for graph in graphs:
            self._settle(graph, is_final=is_final)
        context = Context(namespace=self._namespace())
        with contained("check for silent faults"):
            for watch in list(self._watches.values()):
                self._tell(look(context) for look in watch.last_looks)
        self._since_settled.clear()

    def _settle(self, graph: Graph, *, is_final: bool) -> None:
        rest = Rest(graph, Context(namespace=self._namespace()), is_final)
        for check in registry.REST_CHECKS:
            with contained(f"check {check.__name__}"):
                self._tell(check(rest))

    def _tell(self, diagnoses: Findings) -> None:
        for diagnosis in filter(None, diagnoses):
            places = [(each.file, each.line) for each in diagnosis.locations]
            key = places[0] if places else diagnosis.summary
            known = self._reported.setdefault(diagnosis.code, set())
            if key not in known and self._since_settled.count(diagnosis.code) < _MOST_OF_A_CODE:
                known.add(key)
                self._since_settled.append(diagnosis.code)
                self._report(diagnosis)
