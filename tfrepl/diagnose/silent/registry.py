"""Declare the checks for silent faults, by when they look.

    @each_run
    def lossy_feeds(watch: PlanWatch, run: Run) -> Look | None: ...

    @at_rest
    def unshared_weights(rest: Rest) -> Findings: ...

`each_run` is called at a plan's first run. What it returns is called after that run and every
later one, so it has to be quick. `before_run` is the same, ahead of each run. `at_rest` is for
what shows only in what has not happened.
"""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from engine.core.graph import Graph
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.diagnose.containment import contained
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.variable_history import Effects, VariableHistory

T = TypeVar("T")
Findings = Iterable[Diagnosis | None]
Look = Callable[[Run, list[Array]], Findings | None]  # It is given the values of the fetches.
Before = Callable[[Run], Look | None]  # What it returns is called after that one run.


class PlanWatch:
    """What is known of one plan."""

    def __init__(
        self, run: Run, namespace: Callable[[], Mapping[str, Any]], program: dict[object, Any]
    ) -> None:
        self.program = program  # What checks keep across graphs, by their keys.
        self.graph = run.session.graph
        self.effects = Effects(run.plan)
        self.variables = VariableHistory.of(self.graph)
        self.part = self.variables.part(run.session)
        self.looks: list[Look] | None = None  # Made at the first run that is checked.
        self.befores: list[Before] | None = None
        self.last_looks: list[Callable[[Context], Diagnosis | None]] = []  # Called at rest.
        self._namespace = namespace

    def context(self, run: Run) -> Context:
        return Context.of_caller(self._namespace(), run)


class Rest(NamedTuple):
    """A graph, when a typed line has ended or, if `is_final`, the whole program."""

    graph: Graph
    context: Context
    is_final: bool


RUN_CHECKS: list[Callable[[PlanWatch, Run], Look | None]] = []
BEFORE_CHECKS: list[Callable[[PlanWatch, Run], Before | None]] = []
REST_CHECKS: list[Callable[[Rest], Findings]] = []


def each_run(check: Callable[[PlanWatch, Run], Look | None]) -> Callable[..., Look | None]:
    RUN_CHECKS.append(check)
    return check


def before_run(check: Callable[[PlanWatch, Run], Before | None]) -> Callable[..., Before | None]:
    BEFORE_CHECKS.append(check)
    return check


def at_rest(check: Callable[[Rest], Findings]) -> Callable[[Rest], Findings]:
    REST_CHECKS.append(check)
    return check


def kept(graph: Graph, kind: type[T]) -> T:
    """The one object of this class that a check keeps for a graph."""
    if kind not in graph.stores:
        graph.stores[kind] = kind()
    found: T = graph.stores[kind]
    return found


@functools.cache
def load_checks(package: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        with contained(f"family of checks {module.name}"):
            importlib.import_module(f"{package}.{module.name}")
