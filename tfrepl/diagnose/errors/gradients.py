"""A loss that gives no variable a gradient."""

from __future__ import annotations

from engine.autodiff.registry import function_for
from engine.core import dtypes
from engine.core.faults import NoGradient
from engine.core.operation import Operation, Tensor
from tfrepl.analysis.names import node_of
from tfrepl.analysis.nodes import VARIABLE_TYPES, reach
from tfrepl.analysis.paths import shortest_path
from tfrepl.diagnose import origins
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.ledger import variable_node
from tfrepl.diagnose.rules import rule
from tfrepl.diagnose.scene import Scene

# Ops that are constant almost everywhere. Their gradient functions return None.
_STEPS = frozenset({"Round", "Rint", "Floor", "Ceil", "FloorDiv", "StopGradient"})


@rule(NoGradient)
def no_gradient(fault: NoGradient, scene: Scene) -> Diagnosis:
    variables = [op for op in map(variable_node, fault.variables) if op]
    loss = fault.loss.op if fault.loss is not None else _differentiated(variables, scene)
    if loss is None or not variables:
        return _nothing_to_train(loss, variables, scene)
    path = next(
        filter(None, (shortest_path(op, loss, _inputs) for op in _near(loss, variables))), []
    )
    blocker = next((op for op in path[1:] if blocks_gradient(op, path)), None)
    if blocker is None:
        return _unconnected(loss, variables, path, scene)
    why, advice = _advice(blocker)
    return Diagnosis(
        "no-gradient",
        f"no gradient gets from {scene.ref(loss)} to any variable: `{origins.maker(blocker)}` "
        "blocks the way",
        locations=[
            scene.made(blocker, "no gradient passes"),
            scene.caller(blocker),
            scene.made(loss, "the loss"),
            scene.here(),
        ],
        explanation=[why, f"The variables behind it: {scene.refs(variables, 4)}."],
        fixes=[advice],
        nodes=[blocker, loss],
        path=path,
    )


def _inputs(op: Operation) -> list[Operation]:
    return [tensor.op for tensor in op.inputs]


def _near(loss: Operation, variables: list[Operation]) -> list[Operation]:
    wanted = set(variables)
    return [op for op in reach([loss], _inputs) if op in wanted][:1]


def _differentiated(variables: list[Operation], scene: Scene) -> Operation | None:
    """`apply_gradients` is not told the loss: take the latest scalar that the user holds."""
    held = filter(None, map(node_of, scene.names.holders.values()))
    scalars = [op for op in held if op.inputs and op.outputs and op.outputs[0].sizes == ()]
    scalars = [op for op in scalars if op.outputs[0].dtype.is_floating and op.forward is None]
    seeded = [op.forward for op in variables[0].graph.operations if op.forward] if variables else []
    latest = sorted(seeded or scalars, key=lambda op: op.index)[-1:]
    return latest[0] if latest else None


def _carries_gradient(tensor: Tensor) -> bool:
    dtype = tensor.dtype
    return dtype.is_floating or dtype.is_complex or dtype in (dtypes.resource, dtypes.variant)


def blocks_gradient(op: Operation, path: list[Operation]) -> bool:
    is_labels = op.type.startswith("SparseSoftmaxCross") and op.inputs[0].op not in path
    has_none = op.type in _STEPS or function_for(op) is None
    return is_labels or has_none or not any(map(_carries_gradient, op.outputs))


def _advice(op: Operation) -> tuple[str, str]:
    call = f"`{origins.maker(op)}`"
    if "entropy" in call.lower():
        return (
            f"The model's output is given to {call} as its `labels`, which get no gradient.",
            "Swap the arguments: `labels` are the targets, and `logits` the model's output.",
        )
    if op.type.startswith("PyFunc"):
        return (
            "TensorFlow cannot look inside a Python function, so `py_func` (PyFunc) has no "
            "gradient.",
            "Write the function with `tf` ops, or give it a gradient with `tf.custom_gradient`.",
        )
    if op.type == "StopGradient":
        return f"{call} stops it on purpose.", "Apply it only to the targets."
    if op.definition.has_refs or op.type.startswith("Assign"):
        return "An assignment has no gradient.", "Build the loss from the value, not the variable."
    return (
        f"{call} ({op.type}) gives whole numbers or truth values. A small change in its input "
        "changes nothing, so there is no slope to follow.",
        "Train on a smooth stand-in, such as the cross-entropy of the logits, a softmax or a "
        f"sigmoid. Keep {call} for measuring only.",
    )


def _unconnected(
    loss: Operation, variables: list[Operation], path: list[Operation], scene: Scene
) -> Diagnosis:
    sources = [op for op in reach([loss], _inputs) if not op.inputs and op.type != "Const"]
    others = [op for op in sources if op.type in VARIABLE_TYPES]
    how = "only in a way that has no gradient" if path else "not at all"
    return Diagnosis(
        "no-gradient",
        f"there is no path for a gradient from {scene.ref(loss)} to the variables",
        locations=[
            scene.here("other variables are to be trained") if others and not path else None,
            scene.made(loss, "the loss"),
            scene.made(variables[0], "to be trained"),
            scene.here(),
        ],
        explanation=[
            f"It depends on {scene.refs(variables, 4)} {how}.",
            f"It is computed from {scene.refs(sources) or 'constants alone'}. A value that comes "
            "back through a feed or a constant has lost its link to the model.",
        ],
        fixes=["Compute the loss from the model's output tensor, and check `var_list`."],
        nodes=[loss, *variables],
    )


def _nothing_to_train(
    loss: Operation | None, variables: list[Operation], scene: Scene
) -> Diagnosis:
    frozen = [op for op in reach([loss] if loss else [], _inputs) if op.type in VARIABLE_TYPES]
    summary = "every gradient is None" if variables else "there are no variables to train"
    return Diagnosis(
        "no-gradient",
        summary,
        locations=[scene.here(), *(scene.made(op, "not to be trained") for op in frozen[:2])],
        explanation=[
            f"The loss uses {scene.refs(frozen)}: not trainable, or not in `var_list`."
            * bool(frozen)
        ],
        fixes=["Make the weights trainable variables, and check the scope that fills `var_list`."],
        nodes=frozen,
    )
