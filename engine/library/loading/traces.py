"""Signatures for a TensorFlow 2 SavedModel that has none, made from its traced functions.

Such a model, as TensorFlow Hub has many, is meant to be called from Python. Its graph holds the
variables and the functions but nothing that joins them: only its object graph says what each
function captures.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from engine.builders.base import add_op
from engine.builders.basic.values import placeholder
from engine.core import errors
from engine.core.functions import FunctionRef
from engine.core.graph import Graph
from engine.core.operation import Tensor
from engine.formats.graphs.opaque import listing
from engine.formats.protobuf import tensors
from engine.formats.protobuf.protos import Message
from engine.library.loading import object_graph
from engine.library.loading.model import Report, Signature

# Keras saves these for its own loader.
_INTERNAL = ("_", "call_and_return_", "trace_")


def signatures_from_traces(
    graph: Graph, meta: Message, prefix: str, report: Report
) -> dict[str, Signature]:
    """Add a call of each trace of the root object's functions. That of inference comes first."""
    objects = meta.object_graph_def
    signatures: dict[str, Signature] = {}
    skipped = []
    captures = None
    for name, traces in _functions(objects):
        for number, trace in enumerate(traces, 1):
            label = name if number == 1 else f"{name}_{number}"
            try:
                captures = _captures(graph, meta, prefix) if captures is None else captures
                saved = objects.concrete_functions[trace]
                signatures[label] = _called(
                    graph, prefix + label.strip("_"), trace, saved, captures
                )
            except (LookupError, ValueError, TypeError, errors.OpError):
                skipped.append(label)
            else:
                if fixed := _fixed_arguments(saved):
                    report.notes.append(f"{label} was traced with {listing(fixed, 6)}.")
    if signatures:
        report.notes.append("It was saved with no signature, so its functions stand in for them.")
    if skipped:
        report.warnings.append(f"Calling these functions is not supported: {listing(skipped)}.")
    return signatures


def _functions(objects: Message) -> list[tuple[str, list[str]]]:
    found = []
    if objects.nodes:
        for child in objects.nodes[0].children:
            name = child.local_name
            is_public = name == "__call__" or not name.startswith(_INTERNAL)
            if is_public and 0 <= child.node_id < len(objects.nodes):
                node = objects.nodes[child.node_id]
                traces = [*node.function.concrete_functions]
                traces += filter(None, [node.bare_concrete_function.concrete_function_name])
                # A flag that is set is most likely `training`.
                traces.sort(
                    key=lambda t: _fixed_arguments(objects.concrete_functions[t]).count("True")
                )
                found.append((name, traces))
    return sorted(found, key=lambda item: item[0] != "__call__")


def _leaves(value: Message, path: str = "") -> Iterator[tuple[str, str, Any]]:
    """The path, kind and content of each part of a structure, in the order of a flat one."""
    kind = value.WhichOneof("kind")
    content = getattr(value, kind) if kind else None
    parts: list[tuple[Any, Message]]
    if kind in ("list_value", "tuple_value"):
        parts = list(enumerate(value.list_value.values or value.tuple_value.values))
    elif kind == "dict_value":
        parts = [(key, value.dict_value.fields[key]) for key in sorted(value.dict_value.fields)]
    elif kind == "named_tuple_value":
        parts = [(pair.key, pair.value) for pair in value.named_tuple_value.values]
    else:
        yield path, kind or "", content
        return
    for key, part in parts:
        yield from _leaves(part, f"{path}.{key}" if path else str(key))


def _fixed_arguments(trace: Message) -> list[str]:
    plain = ("bool_value", "int64_value", "float64_value", "string_value")
    leaves = _leaves(trace.canonicalized_input_signature)
    return [repr(content) for _, kind, content in leaves if kind in plain]


def _specs(structure: Message) -> list[tuple[str, Message]]:
    return [(path, spec) for path, kind, spec in _leaves(structure) if kind == "tensor_spec_value"]


def _called(
    graph: Graph, scope: str, name: str, trace: Message, captures: dict[int, Tensor]
) -> Signature:
    body = graph.functions[name].body
    captured = [captures[node] for node in trace.bound_inputs]
    arguments, results = _specs(trace.canonicalized_input_signature), _specs(trace.output_signature)
    if (len(arguments) + len(captured), len(results)) != (len(body.inputs), len(body.outputs)):
        raise ValueError("It takes or gives something other than plain tensors.")
    inputs = {}
    with graph.as_default():
        for own, (_, spec) in zip(body.inputs, arguments):
            shape = tensors.read_shape(spec.shape)
            inputs[own.op.name] = placeholder(own.dtype, shape, f"{scope}/{own.op.name}")
        call = add_op(
            "StatefulPartitionedCall",
            [*inputs.values(), *captured],
            name=f"{scope}/StatefulPartitionedCall",
            f=FunctionRef(name),
            Tout=[tensor.dtype for tensor in body.outputs],
        )
    outputs = {}
    for tensor, (path, spec) in zip(call.outputs, results):
        tensor.set_shape(tensors.read_shape(spec.shape))
        outputs[path if path[:1].isalpha() else f"output_{tensor.value_index}"] = tensor.name
    return Signature({key: tensor.name for key, tensor in inputs.items()}, outputs, "")


def _captures(graph: Graph, meta: Message, prefix: str) -> dict[int, Tensor]:
    """The tensor of the graph that stands for each object which a function may capture."""
    objects = meta.object_graph_def
    found: dict[int, Tensor] = {}
    for op in graph.operations:  # The calls that initialize tables show which is which.
        if (
            op.definition.calls
            and "f" in op.attrs
            and op.attrs["f"].name in objects.concrete_functions
        ):
            bound = objects.concrete_functions[op.attrs["f"].name].bound_inputs
            found.update(zip(reversed(bound), reversed(op.inputs)))
    found.update(object_graph.variable_handles(graph, meta, prefix))
    for at, node in enumerate(objects.nodes):
        if prefix + node.constant.operation in graph.by_name:
            found[at] = graph.by_name[prefix + node.constant.operation].outputs[0]
    return found
