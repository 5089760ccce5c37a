"""The variables of a TensorFlow 2 SavedModel, as its graph of Python objects describes them.

Variables' names repeat, so each is known by its path among the objects. That path is also its key
in the checkpoint, from which the saver's function restores one handle of the graph.
"""

from __future__ import annotations

from engine.core import errors
from engine.core.functions import called_by
from engine.core.graph import Graph
from engine.core.operation import Operation, Tensor
from engine.core.values import text_of
from engine.formats.protobuf.protos import Message
from engine.library import variable_survey
from engine.library.saving import stored_variables
from engine.ops.support.constants import constant_value

_VALUE = ".ATTRIBUTES/VARIABLE_VALUE"
_SLOT = "/.OPTIMIZER_SLOT/"


def adopt_variables(graph: Graph, meta: Message, prefix: str) -> None:
    """Give each saved variable one storage, and note which are trainable or the optimizer's."""
    objects = meta.object_graph_def
    handles = _handles_by_key(graph, meta, prefix)
    kinds = {handle.op: "optimizer" for key, handle in handles.items() if _SLOT in key}
    of_model = _paths(objects, with_optimizers=False)
    trainable = _trainable(objects)
    for at, handle in variable_handles(graph, meta, prefix).items():
        untrained = "frozen" if at in of_model else "optimizer"
        kinds[handle.op] = "trainable" if at in trainable else untrained
    for copy, original in _originals(graph, {handle.op for handle in handles.values()}).items():
        copy.attrs.update({key: original.attrs[key] for key in ("container", "shared_name")})
        if copy in kinds:
            kinds[original] = kinds[copy]
    graph.stores[variable_survey.STATED_KINDS] = kinds


def _trainable(objects: Message) -> set[int]:
    """Keras 3 marks a frozen layer's variables trainable. Its lists, if saved, know better."""

    def children(*path: str) -> dict[str, int]:
        found = {"": 0}
        for name in ("", *path):
            if not 0 <= found.get(name, -1) < len(objects.nodes):
                return {}
            found = {each.local_name: each.node_id for each in objects.nodes[found[name]].children}
        return found

    marked = {at for at, node in enumerate(objects.nodes) if node.variable.trainable}
    if "_layers" in children() and (fitted := children("optimizer", "_trainable_variables")):
        marked &= set(fitted.values())
    return marked - set(children("non_trainable_variables").values())


def variable_handles(graph: Graph, meta: Message, prefix: str) -> dict[int, Tensor]:
    """The handle of each object that is a variable, by the object's number."""
    handles = _handles_by_key(graph, meta, prefix)
    paths = _paths(meta.object_graph_def)
    return {at: handles[path + _VALUE] for at, path in paths.items() if path + _VALUE in handles}


def _originals(graph: Graph, saved: set[Operation]) -> dict[Operation, Operation]:
    """For each saved handle that only copies another, that other one.

    Keras 3 exports a variable twice. Its functions read the first handle, and its saver knows only
    the second, whose initializer reads the first.
    """
    found = {}
    for op in graph.operations:
        if op.type == "AssignVariableOp" and len(op.inputs) == 2 and op.inputs[0].op in saved:
            read = op.inputs[1].op
            source = read.inputs[0].op if read.type == "ReadVariableOp" and read.inputs else read
            is_named = stored_variables.is_variable(source) and source.attrs.get("shared_name")
            if is_named and source not in saved:
                found[op.inputs[0].op] = source
    return found


def _paths(objects: Message, *, with_optimizers: bool = True) -> dict[int, str]:
    """Each object's shortest path from the root, as a checkpoint spells it."""
    paths = {0: ""} if objects.nodes else {}
    queue = list(paths)
    for parent in queue:
        for child in objects.nodes[parent].children:
            at = child.node_id
            if at in paths or not 0 <= at < len(objects.nodes):
                continue
            label = f"{child.local_name} {objects.nodes[at].user_object.identifier}"
            if with_optimizers or "optimizer" not in label.lower():
                step = child.local_name.replace(".", "..").replace("/", ".S")
                paths[at] = f"{paths[parent]}{step}/"
                queue.append(at)
    return paths


def _handles_by_key(graph: Graph, meta: Message, prefix: str) -> dict[str, Tensor]:
    restore = graph.by_name.get(prefix + meta.saver_def.restore_op_name.split(":")[0])
    if restore is None or not meta.object_graph_def.nodes:
        return {}
    handles = {}
    for function in called_by(restore):
        try:
            body = function.body
        except errors.OpError:  # Restoring reports a malformed function.
            continue
        outer = dict(zip(body.inputs, restore.inputs))
        for op in body.graph.operations:
            if op.type == "AssignVariableOp" and len(op.inputs) == 2 and op.inputs[0] in outer:
                handle = outer[op.inputs[0]]
                if stored_variables.is_variable(handle.op) and (key := _key_of(op.inputs[1])):
                    handles[key] = handle
    return handles


def _key_of(value: Tensor) -> str:
    """The checkpoint key from which a tensor is read, if it is."""
    while value.op.type == "Identity" and value.op.inputs:
        value = value.op.inputs[0]
    if value.op.type != "RestoreV2" or len(value.op.inputs) != 3:
        return ""
    keys = constant_value(value.op.inputs[1])
    if keys is None or keys.dtype != object or value.value_index >= keys.size:
        return ""
    return text_of(keys.flat[value.value_index])
