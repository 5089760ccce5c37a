"""What ran of a graph, and what the source does with the rest.

A short run leaves much unrun that a long one would use. So a result counts as discarded only if
the source shows that no line can use it.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import needed_ops, reach
from tfrepl.analysis.roles import roles, variable_behind
from tfrepl.diagnose.probes.evidence.training import Training
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.registry import Rest
from tfrepl.diagnose.variable_history import VariableHistory, collected, written_variable
from tfrepl.source import frames
from tfrepl.source.definitions import Definitions
from tfrepl.source.project import Project
from tfrepl.source.uses import Use

_ONLY_LOOKS = frozenset({"print", "histogram", "scalar", "image", "format"})


class Usage:
    def __init__(self, rest: Rest) -> None:
        self.graph, self.context = rest.graph, rest.context
        self.training, self.past = Training.of(rest.graph), VariableHistory.of(rest.graph)
        self.ran = self.training.ran
        self.losses = [loss.op for each in self.training.objectives for loss in each.losses]

    @functools.cached_property
    def trainable(self) -> set[Operation]:
        return set(collected(self.graph, GraphKeys.TRAINABLE_VARIABLES))

    @functools.cached_property
    def changed(self) -> set[Operation]:
        """The variables that got a value from anything but their initializers."""
        return self.past.trained | self.past.assigned | self.past.restored

    @functools.cached_property
    def trained_path(self) -> set[Operation]:
        """The ops that the losses in use are computed from."""
        return set(needed_ops(self.losses))

    @functools.cached_property
    def hidden(self) -> set[Operation]:
        """Those of them whose results go on into a layer."""
        layers = (op for op in self.trained_path if op.type in op_kinds.WEIGHTED_LAYERS)
        return set(needed_ops(tensor.op for op in layers for tensor in op.inputs))

    def has_part(self, op: Operation) -> bool:
        """Whether a result needed an op. A step may need only its gradient, not its value."""
        return op in self.training.for_results or op in self.trained_path

    def users(self, op: Operation) -> list[Operation]:
        """The nodes that use a result for more than a summary, a checkpoint or a first value."""
        role = roles(self.graph)
        found = self.graph.consumers_of(op)
        return [each for each in found if role[each] not in ("summary", "saver", "initializer")]

    def uses_of(self, variable: Operation) -> Iterator[Operation]:
        """The nodes of the model that read a variable."""
        reads = reach([variable], lambda op: filter(variable_behind, self.graph.consumers_of(op)))
        for user in (user for read in reads for user in self.users(read)):
            is_model = not (variable_behind(user) or user.forward or written_variable(user))
            if is_model and user.type not in op_kinds.PENALTIES:
                yield user

    def is_used(self, variable: Operation) -> bool:
        return any(map(self.has_part, self.uses_of(variable)))

    def idle_part(self, end: Operation) -> list[Operation]:
        """A node that took no part, and all that was built only for such nodes."""

        def idle(op: Operation) -> list[Operation]:
            sources = (tensor.op for tensor in op.inputs if tensor not in self.past.fed)
            return [each for each in (*sources, *op.control_inputs) if not self.has_part(each)]

        return list(reach([end], idle))

    def is_discarded(self, op: Operation) -> bool:
        use = blame.use_at(op.origin)
        # A prompt shows each value, and its next line may use any name.
        return use is not None and not use.file.startswith("<") and self._is_dropped(use)

    def readers_of(self, op: Operation) -> list[Use]:
        """Where the name is read that a node was assigned to."""
        use = blame.use_at(op.origin)
        targets = [use.at(each) for each in getattr(use.parent, "targets", ())] if use else []
        names = (each for each in targets if isinstance(each.node, ast.Name | ast.Attribute))
        return [read for name in names for read in self._definitions.readers(name)]

    def _is_dropped(self, use: Use) -> bool:
        holder = use.parent
        if isinstance(use.node, ast.AugAssign):
            return self._is_unread(use.at(use.node.target))
        if isinstance(holder, ast.Assign):
            targets = [each for whole in holder.targets for each in getattr(whole, "elts", [whole])]
            return all(self._is_unread(use.at(target)) for target in targets)
        if isinstance(holder, ast.Return):
            is_known = bool(use.calls) and use.calls[0].is_direct
            return is_known and self._is_dropped(next(use.callers()))
        if isinstance(holder, ast.List | ast.Tuple | ast.ListComp):
            return self._is_dropped(use.at(holder))
        return isinstance(holder, ast.Expr)

    def _is_unread(self, target: Use) -> bool:
        is_name = isinstance(target.node, ast.Name | ast.Attribute)
        return is_name and all(map(_only_looks, self._definitions.readers(target)))

    @functools.cached_property
    def _definitions(self) -> Definitions:
        origins = [*self.training.busiest_sites(), *(op.origin for op in self.losses)]
        origins += [variable.origin for variable in self.trainable]
        files = {site.file for origin in origins for site in frames.own_sites(origin)}
        return Definitions(Project(sorted(files)))


def _only_looks(read: Use) -> bool:
    """Whether a name is read only to print it or its shape, or to summarize it."""
    outer = read.at(read.parent)
    if isinstance(outer.node, ast.Delete | ast.Expr) and not isinstance(read.node, ast.Call):
        return True  # As in a script that was a notebook.
    if isinstance(outer.node, ast.Attribute):
        return outer.node.attr in ("shape", "get_shape") and _only_looks(outer)
    if not isinstance(outer.node, ast.Call):
        return False
    return _only_looks(outer) if outer.node.func is read.node else outer.callee in _ONLY_LOOKS
