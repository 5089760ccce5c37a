"""Where the user's Python meets symbolic tensors: tests on them, mapped functions, loop bodies."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core import nest, shapes
from engine.core.faults import CallbackOutputMismatch, LoopShapeInvariant, TensorAsPythonValue
from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import reach
from tfrepl.analysis.phrases import plural
from tfrepl.diagnose import engine_calls, origins
from tfrepl.diagnose.context import Context, call_of, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis, Fix
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.wording import dtype_name, shape_text
from tfrepl.source import syntax

_USES = {
    "bool": (
        "whether {} is true",
        "Choose in the graph: `tf.cond(test, f, g)`, `tf.where(test, a, b)` for each element, or "
        "`tf.while_loop` for a loop; `tf.logical_and`, `tf.logical_or` and `tf.logical_not` join "
        "tests. To test for a missing argument, write `is not None`.",
    ),
    "number": (
        "for {} as a number",
        "Keep it in the graph: `tf.cast` for `int` or `float`, `tf.range`, `tf.while_loop` or "
        "`tf.map_fn` for a loop, `tf.gather` for an index, and `tf` functions for those of `math`.",
    ),
    "iteration": (
        "for the items of {}",
        "Loop in the graph, with `tf.map_fn` or `tf.while_loop`; `tf.unstack` needs a known size.",
    ),
    "length": ("for the length of {}", "Use `tf.shape(x)[0]`, or `x.shape[0]` if it is fixed."),
    "array": (
        "for {} as a NumPy array",
        "Use the `tf` function in place of NumPy's, or wrap the code in `tf.py_func`.",
    ),
}


@rule(TensorAsPythonValue)
def tensor_as_python_value(fault: TensorAsPythonValue, context: Context) -> Diagnosis | None:
    if context.run is not None or (
        fault.use == "iteration" and len(engine_calls.under(context.error)) > 4
    ):
        return None  # The library asked, and not the user's Python.
    op = fault.tensor.as_graph_element().op
    question, advice = _USES[fault.use]
    subject = context.ref(fault.tensor)
    if op.type in op_kinds.COMPARISONS and not context.python_name(op):
        compared = [tensor for tensor in op.inputs if tensor.op.type != "Const"]
        subject = f"a comparison of {context.refs(compared or op.inputs)}"
    call = syntax.expression_at(context.site)
    builtin = None
    if call and call.callee in ("max", "min") and len(call.node.args) == 2:
        function = f"tf.{call.callee}imum"
        edit = syntax.SourceExpr(call.file, call.node.func).replaced(function)
        builtin = Fix(f"Use `{function}`: Python's `{call.callee}` has to compare now.", edit)
    return Diagnosis(
        "tensor-as-python-value",
        f"Python asks {question.format(subject)}, but a tensor has no value until it is run",
        locations=[context.here("needs a value now"), context.made(op, "symbolic")],
        explanation=[
            "This line runs once, while the graph is being built. Tensors get their values "
            "later, in `Session.run`, when no Python runs."
        ],
        fixes=[builtin, advice, "If you want its value now, get it with `sess.run`."],
        nodes=[op],
    )


@rule(CallbackOutputMismatch)
def callback_output_mismatch(fault: CallbackOutputMismatch, context: Context) -> Diagnosis:
    op: Operation | None = context.failure.op
    function = f"`{getattr(fault.function, '__name__', 'the function')}`"
    expected = [dtype.name for dtype in nest.flatten(fault.expected)]
    values = [] if fault.returned is None else nest.flatten(fault.returned)
    returned = list(map(_dtype_of, values))
    call = call_of(op) if op else syntax.expression_at(context.site)
    declared = ", ".join(f"tf.{name}" for name in returned)
    declared = declared if len(returned) == 1 else f"({declared})"
    why = ""
    if fault.caller == "py_func":
        argument = call and call.argument(2, "Tout")
        declare = Fix(
            f"Declare what it returns: `{declared}`.", argument and argument.replaced(declared)
        )
        why = "NumPy and Python compute in 64 bits by default, and `py_func` converts nothing."
        why *= any(name.endswith("64") for name in returned)
    elif fault.caller == "map_fn":
        edit = call and call.with_keyword("dtype", declared)
        declare = Fix(f"Declare what it returns: `dtype={declared}`.", edit)
        why = "Without `dtype=`, `map_fn` expects the dtype and the structure of its input."
        why *= not fault.declared
    else:
        declare = Fix(f"Give `{fault.caller}` an `initializer` that is like the result.")
    label = f"expects {_values_text(expected)}"
    results = [value.as_graph_element().op for value in values if isinstance(value, TensorLike)]
    return Diagnosis(
        "callback-output-mismatch",
        f"{function} returns {_values_text(returned)}, but `{fault.caller}` {label}",
        locations=[
            location_of_origin(op.origin, label) if op else context.here(label),
            *(context.made(each, "returned") for each in results[:2]),
            context.here(),
        ],
        explanation=[why],
        fixes=[
            declare if returned else None,
            f"Make {function} return {_values_text(expected)}, with `astype` or `tf.cast`.",
        ],
        nodes=[op] if op else results,
    )


def _dtype_of(value: Any) -> str:
    if isinstance(value, TensorLike):
        return dtype_name(value.as_tensor())
    dtype = np.asarray(value).dtype
    return "string" if dtype.kind in "SUO" else dtype.name


def _values_text(names: list[str]) -> str:
    if len(names) < 2:
        return names[0] if names else "nothing"
    return f"{plural(len(names), 'value')} ({', '.join(names)})"


@rule(LoopShapeInvariant)
def loop_shape_invariant(fault: LoopShapeInvariant, context: Context) -> Diagnosis:
    before, after = fault.invariant, fault.after.sizes
    changer = _changer(fault.after)
    relaxed = shapes.relax(before, after)
    invariant = f"tf.TensorShape({None if relaxed is None else list(relaxed)})"
    return Diagnosis(
        "loop-shape-invariant",
        f"{context.ref(fault.before)} enters the loop with shape {shape_text(before)}, and one "
        f"iteration makes it {shape_text(after)}",
        locations=[
            context.made(changer, f"`{origins.maker(changer)}` changes the shape"),
            context.made(fault.before, "its first value"),
            context.here(),
        ],
        explanation=["A loop variable must keep its static shape, unless it is declared looser."],
        fixes=[
            f"If it is meant to change, pass `shape_invariants`, with `{invariant}` for it.",
            "To collect one result for each iteration, write them to a `tf.TensorArray`.",
            "If it is meant to stay, restore the shape in the body, with `set_shape` or a reshape.",
        ],
        nodes=[changer, fault.before.op],
    )


def _changer(after: Tensor) -> Operation:
    """The earliest op of the body from which the result has had its new shape."""

    def alike(op: Operation) -> list[Operation]:
        if op.type in op_kinds.CONCATS:
            return []
        inside = [tensor for tensor in op.inputs if tensor.op.flow is after.op.flow]
        inside = [tensor for tensor in inside if tensor.op.type not in ("Enter", "Const")]
        return [tensor.op for tensor in inside if tensor.sizes == after.sizes][:1]

    return list(reach([after.op], alike))[-1]
