"""What is looked at after each run. All that can be is worked out once for each plan."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from engine.core.graph import Graph
from engine.core.values import Array
from engine.runtime.plan import Plan
from engine.runtime.session import Run
from tfrepl.diagnose.containment import contained
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.silent import feeds, growth, model, non_finite, weights
from tfrepl.diagnose.variable_history import Effects, VariableHistory

_MOST_OF_A_CODE = 3  # More of one kind would only bury the first.


class _Watch:
    """What is kept for one plan."""

    def __init__(self, run: Run) -> None:
        graph = run.session.graph
        self.effects = Effects(run.plan)
        self.variables = VariableHistory.of(graph)
        self.part = self.variables.part(run.session)
        self.growth = growth.Growth.of(graph)
        self.whole_feeds = feeds.whole_number_feeds(run.plan)
        self.numbers = non_finite.NonFiniteCheck(run, self.effects, self.part)
        self.broadcasts = model.Broadcasts(run.plan)


class Checks:
    def __init__(
        self, report: Callable[[Diagnosis], None], namespace: Callable[[], Mapping[str, Any]]
    ) -> None:
        self._report = report
        self._namespace = namespace
        self._watches: weakref.WeakKeyDictionary[Plan, _Watch] = weakref.WeakKeyDictionary()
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

    def _watch(self, run: Run) -> _Watch:
        watch = self._watches[run.plan] = _Watch(run)
        return watch

    def _look(self, run: Run, values: list[Array], watch: _Watch) -> None:
        graph, effects = run.session.graph, watch.effects
        if graph not in self._unsettled:
            self._remember(graph)
        if not effects.runs:
            self._tell(model.double_softmaxes(run.plan.needs, self._context(run)))
            feeds.note_bypasses(run, self._context(run))
            if effects.trained:
                weights.note_computed_flags(run, effects)
        if graph.version != watch.growth.version and watch.growth.take_in(graph):
            self._tell([watch.growth.explain(self._context(run))])
        if watch.whole_feeds and (lossy := feeds.first_lossy(run, watch.whole_feeds, effects)):
            self._tell([feeds.explain_loss(*lossy, self._context(run))])
        if watch.broadcasts.undecided:
            self._tell(watch.broadcasts.decide(run, self._context(run)))
        if effects.initialized and watch.part.unread:
            self._tell([weights.reinitialized(run, effects, watch.part, self._context(run))])
        if watch.part.non_finite is None and watch.numbers.sees_trouble(values):
            watch.part.non_finite = watch.numbers.explain(values, self._context(run))
            self._tell([watch.part.non_finite])

    def _remember(self, graph: Graph) -> None:
        """A script that makes a graph for each trial must not have them all kept alive."""
        self._unsettled[graph] = None
        if len(self._unsettled) > 4:
            oldest = next(iter(self._unsettled))
            del self._unsettled[oldest]
            self._settle(oldest, is_final=False)

    def settle(self, *, is_final: bool) -> None:
        graphs, self._unsettled = self._unsettled, {}
        with contained("check for silent faults"):
            for graph in graphs:
                self._settle(graph, is_final=is_final)
            context = Context(namespace=self._namespace())
            self._tell([watch.numbers.sweep(context) for watch in list(self._watches.values())])
        self._since_settled.clear()

    def _settle(self, graph: Graph, *, is_final: bool) -> None:
        context = Context(namespace=self._namespace())
        self._tell(feeds.bypassed_placeholders(graph))
        self._tell([weights.unshared_weights(graph, context, is_final=is_final)])
        self._tell([weights.update_ops_not_run(graph, context, is_final=is_final)])

    def _context(self, run: Run) -> Context:
        return Context.of_caller(self._namespace(), run)

    def _tell(self, diagnoses: Iterable[Diagnosis | None]) -> None:
        for diagnosis in filter(None, diagnoses):
            places = [(each.file, each.line) for each in diagnosis.locations]
            key = places[0] if places else diagnosis.summary
            known = self._reported.setdefault(diagnosis.code, set())
            if key not in known and self._since_settled.count(diagnosis.code) < _MOST_OF_A_CODE:
                known.add(key)
                self._since_settled.append(diagnosis.code)
                self._report(diagnosis)
