"""Operands of the wrong dtype, followed upstream to where that dtype came from."""

from __future__ import annotations

import ast
from typing import Any

from engine.core import dtypes
from engine.core.dtypes import DType
from engine.core.faults import DTypeMismatch, DTypeNotAllowed, UnfitLayerInput
from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.analysis.roles import initializer_of, variable_behind
from tfrepl.diagnose import data_sources, engine_calls, origins
from tfrepl.diagnose.context import Context, call_of
from tfrepl.diagnose.diagnosis import Diagnosis, Fix
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.wording import dtype_name, listing, value_text
from tfrepl.source import syntax
from tfrepl.source.edits import Edit

# These choose the dtype of their result, whatever their inputs have.
_DECIDERS = {
    "ArgMax": "`argmax` returns int64 unless it is given `output_type`",
    "ArgMin": "`argmin` returns int64 unless it is given `output_type`",
    "Shape": "`tf.shape` gives sizes, which are integers",
    "Size": "`tf.size` gives a count, which is an integer",
    "Where": "`tf.where` gives indices, which are int64",
    "Cast": "it is cast to that",
    "PyFunc": "`py_func` was told to return that",
    "OneHot": "`one_hot` returns that unless it is given `dtype`",
    "RandomUniformInt": "it draws integers",
}
_DTYPE_POSITIONS = {"placeholder": 0, "cast": 1, "constant": 1, "zeros": 1, "ones": 1}


@rule(DTypeMismatch)
def dtype_mismatch(fault: DTypeMismatch, context: Context) -> Diagnosis | None:
    tensors = [each.as_tensor() for each in fault.operands if isinstance(each, TensorLike)]
    plain = [each for each in fault.operands if not isinstance(each, TensorLike | None)]
    if not tensors:
        return _plain_value(fault, plain[0], context) if plain else None
    chains = sorted(map(_upstream, tensors), key=_oddness, reverse=True)
    chain, others = chains[0], chains[1:]
    odd, origin = dtype_name(chain[0]), chain[-1].op
    wanted = dtype_name(others[0][0]) if others else fault.expected.name
    beside = f"{context.ref(others[0][0])} is {wanted}" if others else f"{wanted} is needed"
    if plain:
        wanted = "float32" if chain[0].dtype.is_integer else wanted
        beside = f"{value_text(plain[0])} does not fit that (it needs {wanted})"
    return Diagnosis(
        "dtype-mismatch",
        f"{context.ref(chain[0])} is {odd}{_because(chain, context)}, but {beside}",
        locations=[
            context.made(origin, f"{odd} starts here"),
            context.caller(origin),
            *(context.made(each[-1].op, wanted) for each in others),
            context.here(f"{fault.op_type} needs one dtype"),
        ],
        explanation=[
            f"{context.ref(origin)} is {odd}: {_reason(chain[-1])}.",
            *(f"{context.ref(each[-1].op)} is {wanted}: {_reason(each[-1])}." for each in others),
            "TensorFlow never converts between dtypes on its own.",
        ],
        fixes=_fixes(chain, wanted, context),
        nodes=[origin, *(each[-1].op for each in others)],
        path=[tensor.op for tensor in reversed(chain)],
    )


def _plain_value(fault: DTypeMismatch, value: Any, context: Context) -> Diagnosis:
    wanted = fault.expected.name
    return Diagnosis(
        "dtype-not-allowed",
        f"{fault.op_type} needs {wanted}, but was given {value_text(value)}",
        locations=[context.here()],
        explanation=["In Python 3, `/` gives a float." if fault.expected.is_integer else ""],
        fixes=["Compute sizes with `//`." if fault.expected.is_integer else f"Pass {wanted}."],
    )


@rule(DTypeNotAllowed)
def dtype_not_allowed(fault: DTypeNotAllowed, context: Context) -> Diagnosis:
    chain = _upstream(fault.operand.as_tensor())
    odd, origin = dtype_name(chain[0]), chain[-1].op
    usual = (dtypes.float32, dtypes.int32, *fault.allowed)
    wanted = next(dtype for dtype in usual if dtype in fault.allowed)
    allowed = listing((dtype.name for dtype in fault.allowed), 8, "or")
    is_size = wanted.is_integer and (origin.type == "Const" or _is_division(origin))
    subject = context.ref(chain[0]) if chain[0].op.type != "Const" else "the value"
    return Diagnosis(
        "dtype-not-allowed",
        f"{subject} is {odd}{_because(chain, context)}, which {fault.op_type} does not accept as "
        f"its `{fault.argument}`",
        locations=[
            context.made(origin, f"{odd} starts here"),
            context.caller(origin),
            context.here(f"needs {wanted.name}"),
        ],
        explanation=[
            f"It accepts {allowed}.",
            f"{context.ref(origin)} is {odd}: {_reason(chain[-1])}.",
        ],
        fixes=[
            "Compute sizes and indices with `//`: `/` always gives a float." if is_size else "",
            *_fixes(chain, wanted.name, context),
        ],
        nodes=[origin],
        path=[tensor.op for tensor in reversed(chain)],
    )


@rule(UnfitLayerInput)
def integers_into_a_layer(fault: UnfitLayerInput, context: Context) -> Diagnosis | None:
    tensor = engine_calls.layer_input(context.error)
    if not fault.needs_floats or tensor is None:
        return None
    refusal = DTypeNotAllowed(f"the layer `{fault.layer}`", "", "inputs", tensor, dtypes.FLOAT)
    return dtype_not_allowed(refusal, context)


def _because(chain: list[Tensor], context: Context) -> str:
    first, origin = context.ref(chain[0]), context.ref(chain[-1].op)
    return "" if first == origin else f" (from {origin})"


def _upstream(tensor: Tensor) -> list[Tensor]:
    """From a tensor back to its dtype's origin, through the ops that only pass that on."""
    dtype = tensor.dtype.base_dtype
    chain = {tensor: None}
    while sources := [each for each in _dtype_sources(tensor.op, dtype) if each not in chain]:
        # A layer's weights and a literal take their dtype from the data beside them.
        tensor = min(sources, key=lambda each: _is_follower(each, tensor.op))
        chain[tensor] = None
    return list(chain)


def _is_follower(tensor: Tensor, reader: Operation) -> bool:
    is_leaf = tensor.op.type == "Const" or variable_behind(tensor.op) is not None
    return is_leaf and origins.same_call(tensor.op, reader)


def _dtype_sources(op: Operation, dtype: DType) -> list[Tensor]:
    inputs = list(op.inputs)
    if op.type in _DECIDERS or op.type in op_kinds.PLACEHOLDERS:
        return []
    if op.type in ("ReadVariableOp", "ResourceGather"):
        return inputs[:1]
    if op.type in op_kinds.VARIABLES:
        initializer = initializer_of(op)
        inputs = list(initializer.inputs[1:]) if initializer else []
        inputs = [each for each in inputs if not origins.same_call(each.op, op)]
    elif op.type == "Fill":
        inputs = inputs[1:]
    elif data_sources.is_read(op):
        inputs = data_sources.stored_for(op)
    return [each for each in inputs if each.dtype.base_dtype is dtype]


def _oddness(chain: list[Tensor]) -> tuple[int, int]:
    """How likely this operand is the mistake. Models are float32, unless their inputs say not."""
    dtype = chain[0].dtype.base_dtype
    if not dtype.is_floating:
        return 3, dtype is not dtypes.int32
    inputs = [op.outputs[0].dtype for op in chain[0].graph.operations if op.type == "Placeholder"]
    is_double = inputs.count(dtypes.float64) > max(1, inputs.count(dtypes.float32))
    return (0 if dtype is (dtypes.float64 if is_double else dtypes.float32) else 1), 0


def _is_division(op: Operation) -> bool:
    return op.type == "Cast" and engine_calls.by_true_division(op.origin)


def _reason(origin: Tensor) -> str:
    op, name = origin.op, dtype_name(origin)
    if _is_division(op):
        return f"`/` on {dtype_name(op.inputs[0])} integers gives a float of twice their precision"
    if op.type in _DECIDERS:
        return _DECIDERS[op.type]
    if op.type in op_kinds.PLACEHOLDERS or _dtype_argument(op):
        return "it is declared so"
    if op.type in op_kinds.VARIABLES:
        name = op.attrs["dtype"].name
    if op.type == "Const" or op.type in op_kinds.VARIABLES:
        return {
            "float64": "it is made from NumPy data, whose default is float64",
            "int64": "it is made from NumPy integers, whose default is int64",
            "int32": "it is made from integer literals, with no decimal point",
            "float32": "that is TensorFlow's default",
        }.get(name, "the data that it is made from has that dtype")
    return f"that is what `{origins.maker(op)}` returns"


def _dtype_argument(op: Operation) -> syntax.SourceExpr | None:
    call = call_of(op)
    return call and call.argument(_DTYPE_POSITIONS.get(call.callee, 99), "dtype")


def _fixes(chain: list[Tensor], wanted: str, context: Context) -> list[Fix]:
    origin = chain[-1].op
    at_origin = _edit_at_origin(origin, wanted)
    cast = Fix(
        f"Cast it where it is used: `tf.cast({context.name(chain[0])}, tf.{wanted})`.",
        _cast_in_place(chain[0], wanted, context),
    )
    change = Fix(f"Make {context.ref(origin)} {wanted} where it is made.", at_origin)
    # Sizes and indices must stay integers for their other readers.
    return [cast] if origin.type in _DECIDERS and not at_origin else [change, cast]


def _edit_at_origin(op: Operation, wanted: str) -> Edit | None:
    call = call_of(op)
    if call is None:
        return None
    if argument := _dtype_argument(op):
        return argument.replaced(f"tf.{wanted}")
    if op.type in ("ArgMax", "ArgMin") and wanted == "int32":
        return call.with_keyword("output_type", "tf.int32")
    if call.callee in ("constant", "Variable", "convert_to_tensor", "zeros", "ones", "one_hot"):
        return call.with_keyword("dtype", f"tf.{wanted}")
    return call.replaced(f"tf.cast({{}}, tf.{wanted})") if _is_division(op) else None


def _cast_in_place(tensor: Tensor, wanted: str, context: Context) -> Edit | None:
    failing = syntax.expression_at(context.site)
    names = context.names.bound(tensor.op)
    if failing:
        for node in ast.walk(failing.node):
            if (
                failing
                and isinstance(node, ast.Name | ast.Attribute)
                and ast.unparse(node) in names
            ):
                return syntax.SourceExpr(failing.file, node).replaced(f"tf.cast({{}}, tf.{wanted})")
    return None
