"""A graph that grows between runs, because nodes are made inside the training loop."""

from __future__ import annotations

from dataclasses import dataclass, field

from engine.core import provenance
from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.analysis.phrases import plural
from tfrepl.analysis.roles import variable_behind
from tfrepl.diagnose import origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, each_run
from tfrepl.source import frames

_GAPS = 10


@each_run
def graph_growth(watch: PlanWatch, first: Run) -> Look:
    graph, growth = watch.graph, Growth.of(watch.graph)

    def look(run: Run, values: list[Array]) -> Findings | None:
        if graph.version != growth.version and growth.take_in(graph):
            return [growth.explain(watch.context(run))]
        return None

    return look


@dataclass
class _Line:
    """What one line of the user's has added."""

    latest: Operation
    gaps: int = 0
    nodes: int = 0
    variables: set[Operation] = field(default_factory=set)  # Those that its nodes have taken.
    is_one_pass: bool = True  # Whether it may be going over the variables, once for each.

    def take_in(self, ops: list[Operation]) -> None:
        taken = {variable_behind(tensor.op) for op in ops for tensor in op.inputs}
        new = {each for each in taken if each and each not in ops} - self.variables
        # The size or the shape of a variable is a constant.
        self.is_one_pass &= bool(new) or all(op.type == "Const" for op in ops)
        self.variables |= new
        self.latest = max(self.latest, ops[-1], key=lambda op: op.index)
        self.nodes += len(ops)
        self.gaps += 1

    def is_growth(self) -> bool:
        if self.gaps < _GAPS:
            return False
        variables = self.latest.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        return not self.is_one_pass or self.gaps > len(variables)


class Growth:
    """One for each graph."""

    def __init__(self, graph: Graph) -> None:
        self.version = graph.version
        self._lines: dict[tuple[str, int], _Line] = {}
        self._is_reported = False

    @staticmethod
    def of(graph: Graph) -> Growth:
        growth: Growth = graph.stores.get(Growth) or graph.stores.setdefault(Growth, Growth(graph))
        return growth

    def take_in(self, graph: Graph) -> bool:
        """Count the nodes added since the last run. True when there is something to report."""
        added, self.version = graph.operations[self.version :], graph.version
        if self._is_reported:
            return False
        calls: dict[object, list[Operation]] = {}
        for op in added:
            calls.setdefault(provenance.call_key(origins.origin_of(op)), []).append(op)
        lines: dict[tuple[str, int], list[Operation]] = {}
        for ops in calls.values():
            if site := frames.own_site(origins.origin_of(ops[0])):
                lines.setdefault((site.file, site.line), []).extend(ops)
        for key, ops in lines.items():
            self._lines.setdefault(key, _Line(ops[-1])).take_in(ops)
        self._is_reported = any(self._lines[key].is_growth() for key in lines)
        return self._is_reported

    def explain(self, context: Context) -> Diagnosis:
        lines = [line for line in self._lines.values() if line.gaps >= _GAPS - 1]
        lines.sort(key=lambda line: -line.nodes)
        op, each = lines[0].latest, round(lines[0].nodes / lines[0].gaps)
        is_assignment = any(line.latest.type in op_kinds.ANY_ASSIGNS for line in lines)
        return Diagnosis(
            "graph-growth",
            f"`{origins.maker(op)}` adds {plural(each, 'node')} to the graph in every pass",
            locations=[
                *(
                    location_of_origin(
                        origins.origin_of(line.latest),
                        f"{context.identity(line.latest)}: a new {line.latest.type} each time",
                    )
                    for line in lines[:3]
                ),
                context.caller(op),
            ],
            explanation=[
                f"It has done so between {lines[0].gaps} pairs of runs, which makes "
                f"{plural(sum(line.nodes for line in lines), 'node')} in all so far. Nodes are "
                "never removed, so each run takes longer and memory keeps growing."
            ],
            fixes=[
                "Build it once, before the loop, and only run it inside."
                + (" Feed the new value through a placeholder." if is_assignment else ""),
                "`graph.finalize()` before the loop makes any such line an error.",
            ],
            nodes=[line.latest for line in lines],
            severity="warning",
        )
