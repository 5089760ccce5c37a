"""`export`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core import dtypes
from engine.core.operation import Operation, Tensor
from engine.formats.limits import size_text
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import needed_ops, op_of
from tfrepl.analysis.phrases import plural, some
from tfrepl.commands.arguments import Fetch, Value
from tfrepl.commands.declare import command
from tfrepl.datafiles.destinations import check_destination, replace_bytes
from tfrepl.errors import CommandError
from tfrepl.render.messages import Message
from tfrepl.workspace.state import Workspace

if TYPE_CHECKING:
    from engine.formats.protobuf.protos import Message as Proto

_TEXT_SUFFIXES = (".pbtxt", ".txt")


@command("Files")
def export(
    workspace: Workspace,
    file: Path,
    *,
    outputs: Sequence[Fetch] = (),
    inputs: Sequence[Value] = (),
    freeze: bool = False,
    force: bool = False,
) -> Message:
    """Write the graph, or a part of it, as a GraphDef: `.pb`, or `.pbtxt` for text.

    Unknown ops and attrs are kept. The graph in the shell does not change.

    --outputs: Keep only what these need. With `--inputs` or `--freeze`, the default is the
      likely outputs.
    --inputs: Cut the graph here: each becomes a placeholder of the same name.
    --freeze: Turn variables into constants with their present values, and keep the tables' too.
    --force: Replace FILE even if it belongs to the open model, or is not a GraphDef.
    > export frozen.pb --outputs logits --freeze
    > export head.pb --inputs pool5 --outputs logits
    """
    from engine.formats.graphs.graph_file import serialized  # These load protobuf.
    from engine.library.saving import graph_util

    if file.suffix.lower() not in (".pb", *_TEXT_SUFFIXES):
        raise CommandError(f"`{file}` must end in .pb, or in .pbtxt for text.")
    if not workspace.graph.operations:
        raise CommandError("The graph is empty, so there is nothing to export.")
    if not force:
        guard_file(workspace, file, "graphdef")
    ends = list(outputs) or (workspace.default_fetches() if inputs or freeze else [])
    for element in (*ends, *inputs):
        workspace.check_reachable(element)
    _check_control_flow(ends, inputs)
    names = list(dict.fromkeys(op_of(element).name for element in ends))
    needed = needed_ops(map(op_of, ends), set(inputs))
    read = {tensor for op in needed for tensor in op.inputs}
    if unused := [f"`{tensor.op.name}`" for tensor in inputs if tensor not in read]:
        raise CommandError(f"The outputs ({some(names)}) do not need {some(unused)}.")

    with workspace.output.progress(f"Writing {file}"):
        graph_def = workspace.graph.as_graph_def()
        _cut(workspace, graph_def, inputs)
        if freeze:
            try:
                graph_def = graph_util.convert_variables_to_constants(
                    workspace.session, graph_def, names
                )
            except ValueError as error:
                raise CommandError(str(error)) from None
            if filler := graph_util.add_table_contents(workspace.session, graph_def):
                workspace.output.warn(
                    f"Under TensorFlow, run `{filler}` to fill its lookup tables."
                )
        elif names:
            graph_def = graph_util.extract_sub_graph(graph_def, names)
        replace_bytes(file, serialized(graph_def, file.suffix.lower() in _TEXT_SUFFIXES))
    return _report(workspace, file, graph_def, names)


def guard_file(workspace: Workspace, file: Path, kind: str) -> None:
    """Refuse to replace a file of the open model, a script, or a file of another kind."""
    check_destination(
        file, kind, workspace.loaded.model.real_paths if workspace.loaded.model else ()
    )


def _check_control_flow(ends: Sequence[Tensor | Operation], inputs: Sequence[Tensor]) -> None:
    """Refuse a cut after which a loop could not run, or a cond would ignore its predicate."""
    from engine.autodiff.flow_positions import Places

    places = Places()
    try:
        end_places = [places.of_op(op_of(end)) for end in ends]
        input_places = [places.of(tensor) for tensor in inputs]
    except ValueError as error:
        raise CommandError(str(error)) from None
    for element, place in zip((*ends, *inputs), end_places + input_places):
        if place.frame is not places.root:
            raise CommandError(
                f"`{op_of(element).name}` lies inside a while loop, which cannot be cut.",
                "Cut before the loop, or at one of its `Exit` nodes.",
            )
    for tensor, place in zip(inputs, input_places):
        if any(place not in end.outward() for end in end_places):
            raise CommandError(
                f"`{tensor.op.name}` lies inside a branch of a cond. As an input, it would have a "
                "value even when the other branch is taken.",
                "Cut before the cond, or at its `Merge` node.",
            )


def _cut(workspace: Workspace, graph_def: Proto, inputs: Sequence[Tensor]) -> None:
    """Put a placeholder in the place of each of `inputs`."""
    from engine.formats.protobuf.tensors import write_shape

    nodes = {node.name: node for node in graph_def.node}
    renamed = {}
    for tensor in inputs:
        if tensor.dtype is dtypes.unknown or not tensor.dtype.is_numpy_compatible:
            raise CommandError(
                f"`{tensor.name}` is of {tensor.dtype.name} type, so it cannot be an input."
            )
        name = tensor.op.name
        if (
            any(other is not tensor and other.consumers() for other in tensor.op.outputs)
            or tensor.value_index
        ):
            # The node's other outputs may still be needed, so this one gets a name of its own.
            name = workspace.graph.unique_name(f"{name}_{tensor.value_index}", mark_as_used=False)
            renamed[tensor.name.removesuffix(":0")] = name
        node = nodes[name] if name in nodes else graph_def.node.add()
        node.Clear()
        node.name, node.op = name, "Placeholder"
        node.attr["dtype"].type = int(tensor.dtype.base_dtype)
        write_shape(node.attr["shape"].shape, tensor.sizes)
    if renamed:
        for node in graph_def.node:
            node.input[:] = [renamed.get(name, name) for name in node.input]


def _report(workspace: Workspace, file: Path, graph_def: Proto, outputs: list[str]) -> Message:
    inputs = [node.name for node in graph_def.node if node.op in op_kinds.PLACEHOLDERS]
    if variables := sum(node.op in op_kinds.VARIABLES for node in graph_def.node):
        holds = f"holds {plural(variables, 'variable')} but no values"
        workspace.output.warn(f"{file} {holds}. `--freeze` writes them in as constants.")
    size = size_text(file.stat().st_size)
    lines = [f"Wrote {plural(len(graph_def.node), 'node')} to {file} ({size})."]
    lines += [
        f"{title}: {some(names, 8)}"
        for title, names in (("Inputs", inputs), ("Outputs", outputs))
        if names
    ]
    facts = {"file": file, "node_count": len(graph_def.node), "inputs": inputs, "outputs": outputs}
    return Message("\n".join(lines), facts)
