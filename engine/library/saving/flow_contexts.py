"""The conds and loops of a graph as TensorFlow describes them, which it needs to add gradients."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from engine.builders.flow.contexts import FINISHED, Branch, Context, Loop
from engine.core.graph import Graph
from engine.core.keys import GraphKeys
from engine.core.op_types import ENTER, EXIT, MERGE
from engine.core.operation import Operation
from engine.formats.protobuf import protos
from engine.formats.protobuf.protos import Message


def flow_contexts(graph: Graph) -> Iterator[tuple[str, Message]]:
    """Each outermost branch and loop that was built here, with the key of its collection."""
    if FINISHED not in graph.stores:
        return
    writer = _Writer(graph)
    for context in writer.nested[None]:
        key = GraphKeys.WHILE_CONTEXT if isinstance(context, Loop) else GraphKeys.COND_CONTEXT
        yield key, writer.describe(context)


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self.nested: dict[Context | None, list[Context]] = defaultdict(list)
        for context in graph.stores[FINISHED]:
            self.nested[context.outer].append(context)
        self.members: dict[object, list[Operation]] = defaultdict(list)
        for op in graph.operations:
            self.members[op.flow].append(op)
            if op.type in EXIT:  # For TensorFlow it belongs to the loop as well.
                self.members[op.inputs[0].op.flow].append(op)

    def describe(self, context: Context) -> Message:
        if isinstance(context, Loop):
            proto = self._loop(context)
        else:
            assert isinstance(context, Branch)
            proto = _branch(context)
        values = proto.values_def
        values.values.extend(out.name for op in self.members[context] for out in op.outputs)
        for outside, inside in context.captured.items():
            values.values.append(outside.name)
            values.external_values[outside.name] = inside.name
        for inner in self.nested[context]:
            entry = proto.nested_contexts.add()
            field = entry.while_ctxt if isinstance(inner, Loop) else entry.cond_ctxt
            field.CopyFrom(self.describe(inner))
        return proto

    def _loop(self, loop: Loop) -> Message:
        ops = self.members[loop]
        exits = [op for op in ops if op.type in EXIT and op.flow is not loop]
        enters = [op for op in ops if op.type in ENTER and not op.attrs["is_constant"]]
        return protos.WhileContextDef(
            context_name=loop.name,
            parallel_iterations=loop.parallel_iterations,
            back_prop=not any("_no_back_prop" in op.attrs for op in exits),
            pivot_name=loop.condition.name,
            pivot_for_pred_name=next(op for op in ops if op.type in MERGE).outputs[0].name,
            pivot_for_body_name=loop.pivot.outputs[0].name,
            loop_exit_names=[op.outputs[0].name for op in exits],
            loop_enter_names=[op.outputs[0].name for op in enters],
        )


def _branch(branch: Branch) -> Message:
    scope, pred = branch.pivot.name.rpartition("/")[0], branch.pred.name
    return protos.CondContextDef(
        context_name=f"{scope}/cond_text" if branch.side else f"{scope}/cond_text_1",
        pred_name=pred,
        pivot_name=branch.pivot.outputs[0].name,
        branch=branch.side,
        values_def={"values": [pred], "external_values": {pred: pred}},
    )
