"""How an op is declared, and how its kernel is bound to one node.

    @op("OneHot", "indices:TI depth:int32 on_value:T off_value:T", "output:T",
        attrs={"axis": -1, "TI": int64}, types={"TI": INTEGER}, shape=_one_hot_shape)
    def one_hot(indices, depth, on_value, off_value, *, axis): ...

Inputs and outputs carry TensorFlow's names, since function bodies and node names use them:
`x:T` takes its dtype from the attr T, `axis:int32` has a fixed one, `values:N*T` is N tensors,
`inputs:[Tin]` has a list of dtypes, and `ref:&T` is a ref variable.

A kernel takes the inputs by position, never changes them, and returns the output, or a sequence
of them, in exactly the declared dtypes. A list input arrives as one tuple, or flat if the kernel
has `*args`. Its keyword-only parameters are filled by name: any attr, `op` (the node), `state`
(the session's State) and `rng` (a NumPy Generator, for Effect.RANDOM). A `resource` or `variant`
input arrives as the Python object, and an output of those types or of strings may be returned
as one. A ref input arrives as a VariableCell.

A kernel raises `errors.invalid(...)` for what TensorFlow refuses and NumPy would accept. What
NumPy refuses anyway needs no check: the runtime runs the shape rule on the real operands to
word the error, and raises InvalidArgumentError.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from engine.core import dtypes, errors, registry
from engine.core.dtypes import DType
from engine.core.faults import CannotRun
from engine.core.operation import Operation
from engine.core.registry import Effect, Kernel, OpType, ShapeRule
from engine.core.values import boxed
from engine.ops.state import State

K = TypeVar("K", bound=Kernel)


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
    kernel = definition.specialize(node) if definition.specialize else None
    if kernel is None:
        kernel = _with_keywords(definition.kernel, node, state)
    handles, has_lists = _input_forms(definition)
    if has_lists:
        kernel = _with_grouped_inputs(kernel, node)
    if handles:
        kernel = _with_unboxed_inputs(kernel, node)
    for tensor in node.outputs:
        if tensor.dtype in _BOXED and not definition.calls:
            kernel = _with_boxed_outputs(kernel, node)
            break
    if definition.effects is not Effect.PURE and definition.effects & Effect.EXTERNAL:
        assert state is not None
        return functools.partial(state.call_external, node, kernel)
    return kernel


_BOXED = frozenset({dtypes.string, dtypes.resource, dtypes.variant})


def refusal(node: Operation) -> errors.OpError:
    """The error for running an opaque node."""
    message = node.attrs.get("_why_opaque", f"The op {node.type} is not supported.")
    return CannotRun((node,)).attach(errors.UnimplementedError(None, node, message))


def _refuse(node: Operation, *operands: Any) -> None:
    raise refusal(node)


@functools.cache
def _keywords(kernel: Kernel) -> tuple[str, ...]:
    """The keyword-only parameters that the kernel leaves for us to fill."""
    if isinstance(kernel, functools.partial):
        return tuple(name for name in _keywords(kernel.func) if name not in kernel.keywords)
    code = getattr(kernel, "__code__", None)
    if code is None:
        return ()
    names = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    return tuple(name for name in names if name != "out")


@functools.cache
def _input_forms(definition: OpType) -> tuple[bool, bool]:
    """Whether any input needs unboxing, and whether any list of inputs needs grouping."""
    handles = any(arg.dtype in (dtypes.resource, dtypes.variant) for arg in definition.inputs)
    kernel = getattr(definition.kernel, "func", definition.kernel)
    code = getattr(kernel, "__code__", None)
    is_flat = code is None or bool(code.co_flags & inspect.CO_VARARGS)
    return handles, not is_flat and any(arg.is_list for arg in definition.inputs)


def _with_keywords(kernel: Kernel, node: Operation, state: State | None) -> Kernel:
    names = _keywords(kernel)
    if not names:
        return kernel
    available = {**node.attrs, "op": node, "state": state}
    # A name that is absent here is an attr of a sibling op, and has a default in the kernel.
    bound = functools.partial(kernel, **{k: available[k] for k in names if k in available})
    if "rng" not in names:
        return bound
    assert state is not None
    return lambda *operands: bound(*operands, rng=state.generator(node))


def _with_grouped_inputs(kernel: Kernel, node: Operation) -> Kernel:
    picks = [
        slice(span.start, span.stop) if arg.is_list else span.start
        for arg, span in registry.spans(node.definition.inputs, node.attrs)
    ]
    return lambda *operands: kernel(*[operands[pick] for pick in picks])


def _with_unboxed_inputs(kernel: Kernel, node: Operation) -> Kernel:
    positions = [
        position
        for arg, span in registry.spans(node.definition.inputs, node.attrs)
        if arg.dtype in (dtypes.resource, dtypes.variant)
        for position in span
    ]
    if positions == [0]:
        return lambda handle, *operands: kernel(handle[()], *operands)
    return lambda *operands: kernel(
        *[value[()] if at in positions else value for at, value in enumerate(operands)]
    )


def _with_boxed_outputs(kernel: Kernel, node: Operation) -> Kernel:
    def box(value: Any) -> Any:
        return value if isinstance(value, np.ndarray) else boxed(value)

    if node.definition.single_output:
        return lambda *operands: box(kernel(*operands))
    needs_box = [tensor.dtype in _BOXED for tensor in node.outputs]

    def boxing(*operands: Any) -> Sequence[Any]:
        return [box(v) if needed else v for v, needed in zip(kernel(*operands), needs_box)]

    return boxing
