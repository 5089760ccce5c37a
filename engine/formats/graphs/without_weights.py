"""Parsing a binary graph without copying its weights.

Protobuf copies every payload that it parses, and again at each access. So the large constants
are cut out first, and stay where they are, in the buffer that the file was read into.
"""

from __future__ import annotations

import numpy as np

from engine.formats.protobuf import wire
from engine.formats.protobuf.protos import Message
from engine.formats.protobuf.wire import DELIMITED, Field

_LARGE_NODE = 1 << 14
_LARGE_GRAPH = 1 << 22
_ALIGNMENT = 8  # Matrix products are slower on arrays that are not aligned.

Contents = dict[str, memoryview]  # The `tensor_content` of each large constant, by node name.


def parse_graph_def(graph_def: Message, data: memoryview) -> Contents:
    """Fill `graph_def` from `data`, which must be writable, and is no GraphDef afterwards."""
    contents: Contents = {}
    parts: list[wire.Buffer] = []
    kept_from = 0
    if len(data) >= _LARGE_GRAPH:
        for field in wire.fields(data):
            is_node = (field.number, field.kind) == (1, DELIMITED) and field.stop <= len(data)
            if is_node and field.stop - field.start >= _LARGE_NODE:
                parts += [data[kept_from : field.head], _slim_node(data, field, contents)]
                kept_from = field.stop
    graph_def.MergeFromString(b"".join([*parts, data[kept_from:]]))
    return contents


def _slim_node(data: memoryview, node: Field, contents: Contents) -> wire.Buffer:
    name = wire.find(data, (1,), node.start, node.stop)
    chain = _path_to_content(data, node)
    if name is None or chain is None:
        return data[node.head : node.stop]
    key = str(data[name.start : name.stop], "utf-8")
    content, slim = chain[-1], b""
    for outer, inner in zip(chain[-2::-1], chain[::-1]):
        rest = (data[outer.start : inner.head], slim, data[inner.stop : outer.stop])
        slim = wire.delimited(outer.number, b"".join(rest))
    # What lies before the content has been copied by now, so the content can move over it.
    shift = (np.frombuffer(data, np.uint8).ctypes.data + content.start) % _ALIGNMENT
    moved = data[content.start - shift : content.stop - shift]
    if shift:
        moved[:] = data[content.start : content.stop]
    contents[key] = moved.toreadonly()
    return slim


def _path_to_content(data: memoryview, node: Field) -> list[Field] | None:
    """The node, its `value` attr's entry, that AttrValue, its tensor, and the tensor's content."""
    for entry in wire.fields(data, node.start, node.stop):
        if (entry.number, entry.kind) != (5, DELIMITED) or entry.stop > node.stop:
            continue
        key = wire.find(data, (1,), entry.start, entry.stop)
        if key is None or bytes(data[key.start : key.stop]) != b"value":
            continue
        chain = [node, entry]
        for number in (2, 8, 4):
            inner = wire.find(data, (number,), chain[-1].start, chain[-1].stop)
            if inner is None or inner.stop > chain[-1].stop:
                return None
            chain.append(inner)
        return chain
    return None
