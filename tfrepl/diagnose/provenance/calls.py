"""Which expression of the user's made a node, and which nodes an expression made."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import Any

from engine.core import provenance
from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from tfrepl.diagnose import origins
from tfrepl.source.uses import Use, use_of

_MAX_NODES = 50_000


class Calls:
    def __init__(self, graphs: Sequence[Graph]) -> None:
        self._graphs = list(graphs)
        self._uses: dict[Hashable, Use | None] = {}

    def that_made(self, op: Operation) -> Use | None:
        origin = origins.origin_of(op.forward or op)
        key = provenance.call_key(origin)
        if key not in self._uses:
            self._uses[key] = use_of(provenance.sites(origin))
        return self._uses[key]

    @functools.cached_property
    def _by_node(self) -> dict[Any, dict[Use, list[Operation]]]:
        found: dict[Any, dict[Use, list[Operation]]] = {}
        for graph in self._graphs:
            for op in graph.operations[-_MAX_NODES:]:
                if op.forward is None and (use := self.that_made(op)):
                    found.setdefault(use.node, {}).setdefault(use, []).append(op)
        return found

    def all(self) -> dict[Use, list[Operation]]:
        return {use: ops for uses in self._by_node.values() for use, ops in uses.items()}

    def made_by(self, use: Use) -> list[Operation]:
        """The nodes of this expression itself, in the call that `use` is in if that is known."""
        uses = self._by_node.get(use.node, {})
        return uses.get(use) or (next(iter(uses.values())) if len(uses) == 1 else [])

    def made_in_any_call(self, use: Use) -> list[Operation]:
        return [op for ops in self._by_node.get(use.node, {}).values() for op in ops]

    def result_of(self, use: Use) -> Tensor | None:
        """A call's last node is its result."""
        ops = self.made_by(use)
        return ops[-1].outputs[0] if ops and ops[-1].outputs else None
