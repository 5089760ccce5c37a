"""The list of op types that a meta graph carries, for readers that lack some of them."""

from __future__ import annotations

from engine.core import registry
from engine.core.graph import Graph
from engine.core.registry import Arg, OpType
from engine.formats.protobuf.protos import Message

_ATTR_TYPES = {"s": "string", "i": "int", "f": "float", "b": "bool"}  # Others go by their field.


def write_op_list(op_list: Message, graph_def: Message, graph: Graph) -> None:
    """Describe each known op type that `graph_def` uses: its inputs, outputs and attrs."""
    functions = graph_def.library.function
    examples = {node.op: node for function in functions for node in function.node_def}
    examples.update((node.op, node) for node in graph_def.node)
    for name in sorted(examples.keys() - {function.signature.name for function in functions}):
        node = examples[name]
        # An op that we lack is known only if the file that it came from described it.
        op = graph.by_name.get(node.name)
        definition = registry.lookup(name) or (op.definition if op and op.type == name else None)
        if definition is not None and (definition.kernel or definition.outputs):
            _describe(op_list.op.add(name=name), definition, node)


def _describe(op_def: Message, definition: OpType, example: Message) -> None:
    attrs = {key: _type_of(value) for key, value in example.attr.items() if key[0] != "_"}
    for args, protos in (
        (definition.inputs, op_def.input_arg),
        (definition.outputs, op_def.output_arg),
    ):
        for arg in args:
            _write_arg(protos.add(), arg)
            if arg.is_type_list:
                attrs[arg.type_attr] = "list(type)"
    for key, kind in sorted(attrs.items()):
        if kind:
            op_def.attr.add(name=key, type=kind)


def _write_arg(proto: Message, arg: Arg) -> None:
    proto.name, proto.number_attr, proto.is_ref = arg.name, arg.count_attr, arg.is_ref
    if arg.dtype is not None:
        proto.type = int(arg.dtype)
    elif arg.is_type_list:
        proto.type_list_attr = arg.type_attr
    else:
        proto.type_attr = arg.type_attr


def _type_of(value: Message) -> str:
    """The type of an attr as an OpDef spells it, or "" for an empty list, which does not tell."""
    field = value.WhichOneof("value") or ""
    if field != "list":
        return _ATTR_TYPES.get(field, field)
    filled = [described.name for described, _ in value.list.ListFields()]
    return f"list({_ATTR_TYPES.get(filled[0], filled[0])})" if filled else ""
