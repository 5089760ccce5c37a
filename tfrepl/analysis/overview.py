"""What a stranger to a graph needs to know first."""

from __future__ import annotations

import collections
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from engine.core import dtypes
from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from tfrepl.analysis import op_kinds
from tfrepl.analysis.encodings import Feature, encoding_of
from tfrepl.analysis.guesses import likely_predictions
from tfrepl.analysis.nodes import all_nodes, needed_ops, with_function_nodes
from tfrepl.analysis.roles import MACHINERY, role, roles
from tfrepl.analysis.variables import VariableFacts, variable_facts

_LEFT_BY_FREEZING = re.compile(r"(.*/)?unused_control_flow_input(_\d+)?")


@dataclass(frozen=True)
class Overview:
    """Facts about a graph, and about the part of it that computes some outputs."""

    inputs: Sequence[Tensor]  # Placeholders, and the batches that a pipeline hands the model.
    features: Sequence[Feature]  # What is read from the inputs that are serialized Examples.
    predictions: Sequence[Tensor]  # If there are any, they are the goal; else the outputs are.
    missing: Sequence[Tensor]  # The inputs that the goal needs, and that are not fed.
    variables: Sequence[VariableFacts]
    needed_variables: Sequence[Operation]
    weights: Sequence[Operation]  # The constants that hold weights, as in a frozen graph.
    ops: collections.Counter[str]  # The computing nodes, by type.
    machinery: collections.Counter[str]  # The other nodes, by role.
    optimizers: Sequence[str]
    training_ops: Sequence[Operation]
    unsupported: collections.Counter[str]
    blocked: bool  # Whether the goal needs an unsupported op, or a resource that is not there.


def overview(
    graph: Graph,
    outputs: Sequence[Tensor],
    declared: Sequence[Tensor] | None,
    fed: Collection[Tensor],
) -> Overview:
    """Describe `graph`. `declared` holds a signature's inputs, or is None without a signature."""
    own_roles, everything = roles(graph), all_nodes(graph)
    inputs = list(dict.fromkeys([*(declared or ()), *_inputs(graph)]))
    predictions = likely_predictions(graph, inputs) if declared is None else []
    goal = predictions or outputs
    cut = {tensor for tensor in inputs if _required(tensor)}.union(fed)
    needed = needed_ops([tensor.op for tensor in goal], cut)
    read = {tensor for op in needed for tensor in op.inputs}.union(goal)

    model = [op for op in graph.operations if own_roles[op] not in MACHINERY]
    updates = {op.type for op in everything if op.type in op_kinds.OPTIMIZER_UPDATES}
    shown = [each for each in inputs if declared is None or each in declared or each in read]
    encodings = filter(None, map(encoding_of, shown))
    return Overview(
        inputs=shown,
        features=[feature for encoding in encodings for feature in encoding.features],
        predictions=predictions,
        missing=[each for each in inputs if each in read and each not in fed and _required(each)],
        variables=variable_facts(graph),
        needed_variables=[op for op in needed if op.type in op_kinds.VARIABLES],
        weights=[op for op in with_function_nodes(model) if _holds_weights(op)],
        ops=_census(with_function_nodes(model if declared is None else needed)),
        machinery=collections.Counter(each for each in own_roles.values() if each in MACHINERY),
        optimizers=sorted({update.partition("Apply")[2] for update in updates}),
        training_ops=[
            op for op in graph.operations if own_roles[op] == "optimizer" and _ends_training(op)
        ],
        unsupported=collections.Counter(op.type for op in everything if _cannot_run(op)),
        blocked=any(map(_cannot_run, with_function_nodes(needed)))
        or any(_is_outside_handle(each) for each in read if each not in fed),
    )


def _inputs(graph: Graph) -> Iterator[Tensor]:
    own_roles = roles(graph)
    for op in graph.operations:
        if own_roles[op] == "input":
            if not _LEFT_BY_FREEZING.fullmatch(op.name) or graph.consumers_of(op):
                yield from op.outputs
        elif op.type in op_kinds.BATCH_READS:
            for tensor in op.outputs:
                if any(own_roles[reader] == "compute" for reader in tensor.consumers()):
                    yield tensor


def _census(ops: Sequence[Operation]) -> collections.Counter[str]:
    """Count the ops that say what a model does, without wiring and the arithmetic of shapes."""
    computing = [op for op in ops if role(op) == "compute" and op.type not in op_kinds.WIRING]
    telling = [op for op in computing if not (op.outputs and op.outputs[0].dtype is dtypes.int32)]
    return collections.Counter(op.type for op in telling or computing)


def _ends_training(op: Operation) -> bool:
    is_group = op.type in op_kinds.STEP_GROUPS
    is_group |= op.type == "Identity" and bool(op.control_inputs)
    return is_group and not op.graph.consumers_of(op)


def _required(tensor: Tensor) -> bool:
    return tensor.op.type != "PlaceholderWithDefault"


def _cannot_run(op: Operation) -> bool:
    return op.definition.kernel is None and op.type not in op_kinds.PLACEHOLDERS


def _is_outside_handle(tensor: Tensor) -> bool:
    """A function that was saved as a graph takes as arguments variables that it lacks."""
    return tensor.dtype is dtypes.resource and tensor.op.type in op_kinds.ARGUMENTS


def _holds_weights(op: Operation) -> bool:
    if op.type != "Const" or "value" not in op.attrs or op.attrs["value"].size < 2:
        return False
    dtype = op.outputs[0].dtype
    return (dtype.is_floating or dtype.is_quantized or dtype.size == 1) and role(op) == "constant"
