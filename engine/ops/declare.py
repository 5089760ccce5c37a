"""How an op is declared, and how its kernel is bound to one node.

    @op("OneHot", "indices:TI depth:int32 on_value:T off_value:T", "output:T",
        attrs={"axis": -1, "TI": int64}, types={"TI": INTEGER}, shape=_one_hot_shape)
    def one_hot(indices, depth, on_value, off_value, *, axis): ...

Inputs and outputs carry TensorFlow's names, since function bodies and node names use them:
`x:T` takes its dtype from the attr T, `axis:int32` has a fixed one, `values:N*T` is N tensors,
`inputs:[Tin]` has a list of dtypes, and `ref:&T` is a ref variable.

A kernel takes the inputs by position, never changes them, and returns the output, or a sequence
of them, in exactly the declared dtypes. A list input arrives as one tuple, or flat if the kernel
has `*args`. Its keyword-only parameters are filled by name: any attr, `op` (the node) and
`state` (the session's State). A `resource` or `variant` input arrives as the Python object, and an
output of those types or of strings may be returned as one. A ref input arrives as a VariableCell.

A kernel raises `errors.invalid(...)` for what TensorFlow refuses and NumPy would accept. What
NumPy refuses anyway needs no check: the runtime runs the shape rule on the real operands to
word the error, and raises InvalidArgumentError.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from engine.core import dtypes, errors, registry
from engine.core.dtypes import DType
from engine.core.faults import CannotRun
from engine.core.operation import Operation
from engine.core.registry import Effect, Kernel, OpType, ShapeRule
from engine.core.state import State
from engine.core.values import Array, boxed

K = TypeVar("K", bound=Kernel)
# By number, since hashing a DType calls Python. A ref to a string is a VariableCell, not a box.
_BOXED = {dtype.as_datatype_enum for dtype in (dtypes.string, dtypes.resource, dtypes.variant)}


def op(
    name: str,
    inputs: str,
    outputs: str,
    *,
    shape: ShapeRule | None,
    attrs: Mapping[str, Any] | None = None,
    types: Mapping[str, tuple[DType, ...]] | None = None,
    effects: Effect = Effect.PURE,
    specialize: Callable[[Operation], Kernel | None] | None = None,
    with_constants: Callable[..., Kernel | None] | None = None,
    fresh: bool = False,
    in_place: bool = False,
    calls: bool = False,
) -> Callable[[K], K]:
    """Declare an op, with the decorated function as its kernel.

    name: several names with spaces between them share the declaration.
    shape: the shape rule, or None where no output's shape can be known.
    attrs: every attr that the inputs do not imply. Each has its default, since files omit
        those, or its Python type if it is required: `{"axis": -1, "strides": list}`.
    types: the dtypes that each type attr allows. Without an entry it allows all.
    specialize: picks a quicker kernel for one node when a plan is made, or returns None.
        It may rely on dtypes and attrs, and not on static shapes or constant inputs, which a
        feed can override. What it returns takes the inputs alone.
    with_constants: picks a quicker kernel for a plan that is compiled, or returns None. It is
        given the node, then each input's value if nothing can change it, or else None. What it
        returns takes all the inputs, flat, and must give the same bits as the usual kernel.
    fresh: the kernel's outputs are new arrays, and it keeps no reference to its inputs.
    in_place: fresh, and the kernel takes `out=`: an input with the shape and dtype of the (first)
        output, which it may overwrite with the result. All ufuncs qualify.
    calls: the kernel may return a `Call`, to have a library function run.
    """

    def declare(kernel: K) -> K:
        for spelling in name.split():
            op_type = OpType(
                spelling,
                inputs,
                outputs,
                attrs=attrs,
                types=types,
                shape=shape,
                effects=effects,
                kernel=kernel,
                specialize=specialize,
                with_constants=with_constants,
                fresh=fresh,
                in_place=in_place,
                calls=calls,
            )
            registry.register(op_type)
        return kernel

    return declare


def bind(node: Operation, state: State | None) -> Kernel:
    """The node's kernel as a function of its input values alone. Pure ops need no state."""
    definition = node.definition
    if definition.kernel is None:
        return functools.partial(_refuse, node)
    keywords, handles, has_lists, is_external = _calling_form(definition)
    kernel = definition.specialize(node) if definition.specialize else None
    if kernel is None:
        kernel = definition.kernel
        if keywords:
            kernel = _with_keywords(kernel, keywords, node, state)
    if has_lists:
        kernel = _with_grouped_inputs(kernel, node)
    if handles:
        kernel = Unboxing(kernel, node)
    for tensor in node.outputs:
        if tensor.dtype.as_datatype_enum in _BOXED and not definition.calls:
            kernel = _with_boxed_outputs(kernel, node)
            break
    if is_external:
        assert state is not None
        return functools.partial(state.call_external, node, kernel)
    return kernel


def bind_constants(node: Operation, values: Iterable[Array | None]) -> Kernel | None:
    """A quicker kernel than `bind` gives, if there is one for the inputs that have these values."""
    choose = node.definition.with_constants
    if choose is None or any(tensor.dtype.as_datatype_enum in _BOXED for tensor in node.outputs):
        return None
    try:
        return choose(node, *values)
    except (errors.OpError, ValueError, TypeError):
        return None  # The usual kernel words the error, if the run reaches it.


def refusal(node: Operation) -> errors.OpError:
    """The error for running an opaque node."""
    message = node.attrs.get("_why_opaque", f"The op {node.type} is not supported.")
    return CannotRun((node,)).attach(errors.UnimplementedError(None, node, message))


def _refuse(node: Operation, *operands: Any) -> None:
    raise refusal(node)


def _keywords(kernel: Kernel | None) -> tuple[str, ...]:
    """The keyword-only parameters that the kernel leaves for us to fill."""
    if isinstance(kernel, functools.partial):
        return tuple(name for name in _keywords(kernel.func) if name not in kernel.keywords)
    code = getattr(kernel, "__code__", None)
    if code is None:
        return ()
    names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    return tuple(name for name in names if name != "out")


class _CallingForm(NamedTuple):
    keywords: tuple[str, ...]
    handles: bool  # Whether any input needs unboxing.
    has_lists: bool  # Whether any list of inputs needs grouping.
    is_external: bool


@functools.cache
def _calling_form(definition: OpType) -> _CallingForm:
    handles = any(arg.dtype in (dtypes.resource, dtypes.variant) for arg in definition.inputs)
    kernel = getattr(definition.kernel, "func", definition.kernel)
    code = getattr(kernel, "__code__", None)
    is_flat = code is None or bool(code.co_flags & inspect.CO_VARARGS)
    has_lists = not is_flat and any(arg.is_list for arg in definition.inputs)
    is_external = bool(definition.effects & Effect.EXTERNAL)
    return _CallingForm(_keywords(definition.kernel), handles, has_lists, is_external)


def _with_keywords(
    kernel: Kernel, names: Sequence[str], node: Operation, state: State | None
) -> Kernel:
    available = {**node.attrs, "op": node, "state": state}
    # A name that is absent here is an attr of a sibling op, and has a default in the kernel.
    return _with_defaults(kernel, {k: available[k] for k in names if k in available})


def _with_defaults(kernel: Kernel, keywords: dict[str, Any]) -> Kernel:
    """As `functools.partial`, which would build a dict at each call and take four times as long."""
    if type(kernel) is not FunctionType:
        return functools.partial(kernel, **keywords)
    copy = FunctionType(
        kernel.__code__, kernel.__globals__, None, kernel.__defaults__, kernel.__closure__
    )
    copy.__kwdefaults__ = {**(kernel.__kwdefaults__ or {}), **keywords}
    return copy


def _with_grouped_inputs(kernel: Kernel, node: Operation) -> Kernel:
    picks = [
        slice(span.start, span.stop) if arg.is_list else span.start
        for arg, span in registry.spans(node.definition.inputs, node.attrs)
    ]
    return lambda *operands: kernel(*[operands[pick] for pick in picks])


class Unboxing:
    """A kernel that is given the objects behind its handles. Generated code unboxes by itself."""

    def __init__(self, kernel: Kernel, node: Operation) -> None:
        self.kernel = kernel
        self.positions = [
            position
            for arg, span in registry.spans(node.definition.inputs, node.attrs)
            if arg.dtype in (dtypes.resource, dtypes.variant)
            for position in span
        ]

    def __call__(self, *boxes: Any) -> Any:
        operands = list(boxes)
        for position in self.positions:
            operands[position] = operands[position][()]
        return self.kernel(*operands)


def _with_boxed_outputs(kernel: Kernel, node: Operation) -> Kernel:
    def box(value: Any) -> Any:
        return value if isinstance(value, np.ndarray) else boxed(value)

    if node.definition.single_output:
        return lambda *operands: box(kernel(*operands))
    needs_box = [tensor.dtype.as_datatype_enum in _BOXED for tensor in node.outputs]

    def boxing(*operands: Any) -> Sequence[Any]:
        return [box(v) if needed else v for v, needed in zip(kernel(*operands), needs_box)]

    return boxing
