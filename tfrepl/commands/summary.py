"""`summary`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.core.dtypes import string
from engine.core.operation import Tensor
from engine.core.shapes import as_brackets
from engine.ops.support.constants import constant_value
from tfrepl.analysis.dropout import value_without_dropout
from tfrepl.analysis.encodings import encoding_of
from tfrepl.analysis.guesses import likely_shape
from tfrepl.analysis.nodes import element_name
from tfrepl.analysis.outputs import likely_outputs
from tfrepl.analysis.overview import Overview, overview
from tfrepl.analysis.roles import initializer_of
from tfrepl.commands.declare import command
from tfrepl.render.summary import Summary
from tfrepl.render.text import plain
from tfrepl.render.values import value_facts
from tfrepl.workspace.state import Workspace

_MAX_SUGGESTED_FEEDS = 8
_ENCODED = {"picture": "a picture file", "sound": "a WAV file", "example": "serialized Examples"}


@command("Look")
def summary(workspace: Workspace) -> Summary:
    """Sum the graph up: its inputs, likely outputs, parameters and ops.

    It also says what was found in a model's files, which ops cannot run, and what to try next.
    With a signature, the inputs and outputs are the signature's, and their keys work as NAMEs. In
    a graph that ends in a loss, `predicts` is what the layers give before it meets the labels.
    """
    graph, names = workspace.graph, workspace.names()
    outputs = workspace.loaded.outputs or likely_outputs(graph)
    declared = workspace.loaded.inputs if workspace.loaded.outputs else None
    facts = overview(graph, outputs, declared, workspace.fed)
    shown = (*facts.inputs, *facts.predictions, *outputs)
    python = {each: names.name(each.op) for each in shown if len(each.op.outputs) == 1}
    labels = {tensor: name for tensor, name in python.items() if name}
    labels |= {tensor: key for key, tensor in workspace.loaded.aliases.items()}
    return Summary(
        graph,
        workspace.loaded.model,
        facts,
        outputs,
        labels,
        remarks={each: remark for each in facts.inputs if (remark := _remark(workspace, each))},
        unset=sum(not workspace.is_initialized(each.op) for each in facts.variables),
        suggestions=_suggestions(workspace, facts, outputs, labels),
    )


def _remark(workspace: Workspace, tensor: Tensor) -> str:
    op = tensor.op
    if tensor in workspace.feeds:
        return "fed"
    if op.type == "PlaceholderWithDefault" and op.inputs:
        source = op.inputs[0].op
        value = source.attrs.get("value") if source.type == "Const" else None
        return f"default {plain(value_facts(value))}" if value is not None else "has a default"
    if op.inputs:
        return f"from {op.type}"
    if encoding := encoding_of(tensor):
        return _ENCODED[encoding.kind]
    if tensor.sizes is None and (shape := likely_shape(tensor)):
        return f"used as {as_brackets(shape)}"
    return "" if op.graph.consumers_of(op) else "nothing reads it"


def _suggestions(
    workspace: Workspace, facts: Overview, outputs: Sequence[Tensor], labels: Mapping[Tensor, str]
) -> list[str]:
    """Lines that get something computed or, where nothing could be, that show more."""
    if not workspace.graph.operations:
        return ["load PATH"]
    if not outputs and not facts.predictions:
        return ["variables" if facts.variables else "nodes"]
    unset = [op for op in facts.needed_variables if not workspace.is_initialized(op)]
    if facts.blocked or not all(map(initializer_of, unset)):
        return ["graph"]
    if len(facts.missing) > _MAX_SUGGESTED_FEEDS:
        return ["placeholders", "graph"]

    def label(tensor: Tensor) -> str:
        return labels.get(tensor) or element_name(tensor)

    feeds = [f"feed {label(each)} = {_stand_in(each)}" for each in facts.missing]
    unfed = [each for each in facts.inputs if each not in workspace.feeds]
    feeds += [
        f"feed {label(each)} = {_stand_in(each)}" for each in unfed if _drops_by_default(each)
    ]
    return ["init"] * bool(unset) + feeds + [" ".join(["run", *map(label, facts.predictions[:3])])]


def _drops_by_default(tensor: Tensor) -> bool:
    if tensor.op.type != "PlaceholderWithDefault" or not tensor.op.inputs:
        return False
    off, default = value_without_dropout(tensor), constant_value(tensor.op.inputs[0])
    return off is not None and default is not None and bool((default != off).any())


def _stand_in(tensor: Tensor) -> str:
    if tensor.dtype is string:
        return "random" if encoding_of(tensor) else "zeros" if tensor.sizes else "FILE"
    if (off := value_without_dropout(tensor)) is not None:
        return str(off) if tensor.sizes != (1,) else f"[{off}]"  # Dropout is for training.
    if likely_shape(tensor):
        return "random"
    if tensor.dtype.is_floating and "keep" in tensor.op.name.rpartition("/")[2].lower():
        return "1.0"  # Dropout that is out of sight, as inside a function.
    # A scalar is more likely a switch or a rate than data.
    return "False" if tensor.dtype.is_bool else "0.5" if tensor.dtype.is_floating else "1"
