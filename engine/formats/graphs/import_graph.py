"""Importing a whole GraphDef."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from engine.formats.graphs.import_functions import add_library
from engine.formats.graphs.import_nodes import Source, import_nodes
from engine.formats.graphs.node_def import NodeReader
from engine.formats.protobuf import protos
from engine.formats.protobuf.protos import Message


def import_graph(
    graph: Graph,
    graph_def: Message,
    *,
    prefix: str = "",
    mapped: Mapping[Source, Tensor | Operation] | None = None,
    op_list: Message | None = None,
    contents: Mapping[str, Any] | None = None,
    cut_cycles: bool = False,
) -> dict[str, Operation]:
    """Add the functions and nodes to `graph`; return the operations by their names in the file.

    `op_list` is the file's own account of its op types, which gives opaque nodes their dtypes.
    `contents` holds the values of the constants that `lean.split_contents` took out.
    """
    op_defs = {}
    if op_list is not None:
        copied = protos.OpList.FromString(op_list.SerializeToString())
        op_defs = {op_def.name: op_def for op_def in copied.op}
    producer = graph_def.versions.producer or graph_def.version
    # TensorFlow accepts an op that it has retired only in a graph that says it is older.
    graph.producer = min(graph.producer, producer)
    add_library(graph, graph_def.library, op_defs)
    reader = NodeReader(graph, producer, op_defs, contents or {})
    return import_nodes(graph, graph_def.node, reader, prefix, mapped, cut_cycles)
