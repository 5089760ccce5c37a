"""Operands of the wrong dtype, followed to where that dtype came from."""

from __future__ import annotations

import ast
from typing import Any

from engine.core import dtypes, registry
from engine.core.dtypes import DType
from engine.core.faults import DTypeMismatch, DTypeNotAllowed, UnfitLayerInput
from engine.core.operation import Operation, Tensor, TensorLike
from tfrepl.diagnose import engine_calls
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.provenance import arguments
from tfrepl.diagnose.provenance.in_graph import dtype_sources
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.provenance.leads import AGREED, STATES, Aspect, Findings, Lead, Suspect, Want
from tfrepl.diagnose.provenance.verdict import diagnosis_of
from tfrepl.diagnose.registry import rule
from tfrepl.diagnose.wording import dtype_name, listing, value_text
from tfrepl.source import edits

_NEVER_CONVERTS = "TensorFlow never converts between dtypes on its own."
_MAX_RELATIVES = 200


@rule(DTypeMismatch)
def dtype_mismatch(fault: DTypeMismatch, context: Context) -> Diagnosis | None:
    tensors = [each.as_tensor() for each in fault.operands if isinstance(each, TensorLike)]
    plain = [each for each in fault.operands if not isinstance(each, TensorLike | None)]
    if not tensors:
        return _plain_value(fault, plain[0], context) if plain else None
    odd, *others = sorted(tensors, key=_oddness, reverse=True)
    wanted = others[0].dtype.base_dtype if others else fault.expected
    beside = f"{context.ref(others[0])} is {wanted.name}" if others else f"{wanted.name} is needed"
    if plain:
        wanted = dtypes.float32 if odd.dtype.is_integer else wanted
        beside = f"{value_text(plain[0])} does not fit that (it needs {wanted.name})"
    inquiry = Inquiry(context)
    inquiry.follow(_leads(inquiry, odd, wanted))
    for other in others:
        weight = 0.75 if _oddness(other)[0] == _oddness(odd)[0] else 0.5
        weight *= AGREED if _is_needed_as_it_is(other, odd.dtype.base_dtype) else 1.0
        inquiry.follow([Lead(other, _want(other, odd.dtype), weight, side=1)])
    if plain and odd.dtype.is_integer:
        inquiry.follow(_plain_leads(inquiry, plain[0], odd.dtype, 0.4))
    return diagnosis_of(
        inquiry,
        "dtype-mismatch",
        f"{context.ref(odd)} is {dtype_name(odd)}, but {beside}",
        symptom=context.here(f"{fault.op_type} needs one dtype"),
        explanation=[_NEVER_CONVERTS],
        fixes=[f"Make both {wanted.name}, where they are made or with `tf.cast`."],
    )


def _plain_value(fault: DTypeMismatch, value: Any, context: Context) -> Diagnosis:
    inquiry, wanted = Inquiry(context), fault.expected
    return diagnosis_of(
        inquiry.follow(_plain_leads(inquiry, value, wanted, 1.0)),
        "dtype-not-allowed",
        f"{fault.op_type} needs {wanted.name}, but was given {value_text(value)}",
        symptom=context.here(),
        fixes=[f"Pass {wanted.name}."],
    )


def _plain_leads(inquiry: Inquiry, value: Any, wanted: DType, weight: float) -> Findings:
    if inquiry.here is not None:
        yield Suspect(inquiry.here, 0.6 * STATES, f"needs {wanted.name}")
        want = Want(Aspect.DTYPE, found=type(value).__name__, wanted=wanted.name)
        value = list(value) if isinstance(value, tuple) else value
        is_plain = isinstance(value, int | float | list)
        for given in arguments.holding(inquiry, inquiry.here, value) if is_plain else ():
            yield Lead(given.use, want.within(*given.keys), weight, side=1)


@rule(DTypeNotAllowed)
def dtype_not_allowed(fault: DTypeNotAllowed, context: Context) -> Diagnosis:
    tensor, inquiry = fault.operand.as_tensor(), Inquiry(context)
    usual = (dtypes.float32, dtypes.int32, *fault.allowed)
    wanted = next(dtype for dtype in usual if dtype in fault.allowed)
    subject = context.ref(tensor) if tensor.op.type != "Const" else "the value"
    return diagnosis_of(
        inquiry.follow(_leads(inquiry, tensor, wanted)),
        "dtype-not-allowed",
        f"{subject} is {dtype_name(tensor)}, which {fault.op_type} does not accept as its "
        f"`{fault.argument}`",
        symptom=context.here(f"needs {wanted.name}"),
        explanation=[f"It accepts {listing((dtype.name for dtype in fault.allowed), 8, 'or')}."],
        fixes=[f"Make it {wanted.name}, where it is made or with `tf.cast`."],
    )


@rule(UnfitLayerInput)
def integers_into_a_layer(fault: UnfitLayerInput, context: Context) -> Diagnosis | None:
    tensor = engine_calls.layer_input(context.error)
    if not fault.needs_floats or tensor is None:
        return None
    refusal = DTypeNotAllowed(f"the layer `{fault.layer}`", "", "inputs", tensor, dtypes.FLOAT)
    return dtype_not_allowed(refusal, context)


def _want(tensor: Tensor, wanted: DType) -> Want:
    return Want(Aspect.DTYPE, found=dtype_name(tensor), wanted=wanted.base_dtype.name)


def _leads(inquiry: Inquiry, odd: Tensor, wanted: DType) -> Findings:
    """Either the dtype is wrong from its start, or it is right there and a cast is missing."""
    is_needed = _is_needed_as_it_is(odd, wanted)
    yield Lead(odd, _want(odd, wanted), AGREED if is_needed else 1.0)
    if (call := inquiry.here) is None:
        return
    held = (each for each in call.arguments() if arguments.holds(inquiry, each, odd))
    use = next((each for each in held if not isinstance(each.node, ast.stmt)), None)
    is_target = use is not None and isinstance(getattr(use.node, "ctx", None), ast.Store)
    cast = edits.wrapping(use.node, "tf.cast(", f", tf.{wanted.name})") if use else ()
    yield Suspect(
        use or call,
        0.46 * STATES,
        f"needs {wanted.name}",
        advice=f"Cast it here: `tf.cast({inquiry.context.name(odd)}, tf.{wanted.name})`.",
        splices=() if is_target else cast,
    )


def _is_needed_as_it_is(tensor: Tensor, wanted: DType) -> bool:
    """Whether the program already depends on this dtype: it indexes with it, or casts it."""
    if tensor.dtype.is_bool:
        return True
    family = [tensor]
    for member in family:
        if len(family) > _MAX_RELATIVES:
            break
        for op in member.consumers():
            if op.type == "Cast" and not engine_calls.by_true_division(op.origin):
                return True
            if not _would_accept(op, member, wanted):
                return True
        alike = (e for e in dtype_sources(member) if e.dtype.base_dtype is tensor.dtype.base_dtype)
        family += [each for each in alike if each not in family]
    return False


def _would_accept(op: Operation, operand: Tensor, dtype: DType) -> bool:
    for argument, span in registry.spans(op.definition.inputs, op.attrs):
        if operand.op.type != "Const" and any(op.inputs[at] is operand for at in span):
            fixed = (argument.dtype,) if argument.dtype else None
            return dtype in (fixed or op.definition.types.get(argument.type_attr) or (dtype,))
    return True


def _oddness(tensor: Tensor) -> tuple[int, int]:
    """How likely this operand is the mistake. Models are float32, unless their inputs say not."""
    dtype = tensor.dtype.base_dtype
    if not dtype.is_floating:
        return 3, dtype is not dtypes.int32
    inputs = [op.outputs[0].dtype for op in tensor.graph.operations if op.type == "Placeholder"]
    is_double = inputs.count(dtypes.float64) > max(1, inputs.count(dtypes.float32))
    return (0 if dtype is (dtypes.float64 if is_double else dtypes.float32) else 1), 0
