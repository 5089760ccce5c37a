"""From a node to the arguments of the user's call that made it.

A library call counts as one op. What it does with its arguments is Python that leaves no trace,
so here, and only here, a number is recognized by its value, among the arguments of that one call.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from engine.core.operation import Tensor, TensorLike
from tfrepl.analysis import op_kinds
from tfrepl.diagnose.provenance.leads import SHAPES, STATES, Aspect, Findings, Lead, Want
from tfrepl.diagnose.provenance.values import UNKNOWN, is_number
from tfrepl.source.uses import Use

if TYPE_CHECKING:
    from tfrepl.diagnose.provenance.inquiry import Inquiry

_NO_SIZES = ("name", "scope", "dtype", "seed", "initializer", "activation", "stddev", "mean")
_MAX_DEPTH = 5


class Given(NamedTuple):
    """An argument, or an element of one, with its value."""

    use: Use
    keys: tuple[int, ...]
    value: Any


def of_call(call: Use) -> list[Use]:
    """The arguments that can bear on a shape."""
    keywords = getattr(call.node, "keywords", ())
    skipped = [each.value for each in keywords if (each.arg or "").endswith(_NO_SIZES)]
    return [each for each in call.arguments() if each.node not in skipped]


def parameters_of(inquiry: Inquiry, call: Use) -> Collection[str]:
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        return inspect.signature(inquiry.values.of(call.at(call.node.func))).parameters
    return ()


def holding(inquiry: Inquiry, call: Use, value: Any) -> list[Given]:
    """The arguments that are this number or list. Unknown ones count if no known one fits."""
    exact, possible = [], []
    for argument in of_call(call):
        given = inquiry.values.of(argument)
        is_scalar = not isinstance(value, list)
        inner = enumerate(given) if is_scalar and isinstance(given, list | tuple) else ()
        for keys, each in (((), given), *(((at,), item) for at, item in inner)):
            if each is not UNKNOWN and _fits(each, value):
                exact.append(Given(argument, keys, each))
            elif each is UNKNOWN and not is_symbolic(inquiry, argument):
                possible.append(Given(argument, keys, each))
    return exact or possible


def _fits(given: Any, value: Any) -> bool:
    if isinstance(given, np.ndarray) and given.size < 64:
        given = given.tolist()
    if not isinstance(value, list):
        is_plain = given is None or isinstance(given, int | float | str)
        same_kind = isinstance(given, bool) == isinstance(value, bool)
        return given is UNKNOWN or (is_plain and same_kind and _folded(given) == _folded(value))
    if not isinstance(given, list | tuple):
        return len(value) == 1 and is_number(given) and given == value[0]
    return len(given) == len(value) and all(map(_fits, given, value))


def _folded(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def is_symbolic(inquiry: Inquiry, use: Use, depth: int = 0) -> bool:
    """Whether an expression is known to be part of the graph."""
    if isinstance(inquiry.values.of(use), TensorLike) or inquiry.calls.made_in_any_call(use):
        return True
    sources = (each.value for each in inquiry.definitions_of(use)) if depth < _MAX_DEPTH else ()
    return any(is_symbolic(inquiry, each, depth + 1) for each in sources if each)


def holds(inquiry: Inquiry, use: Use, tensor: Tensor) -> bool:
    """Whether an expression is this tensor, or the variable that it reads."""
    value = inquiry.values.of(use)
    read = tensor.op.inputs[:1] if tensor.op.type in op_kinds.ALIASES else ()
    return isinstance(value, TensorLike) and value.as_graph_element() in (tensor, *read)


def everything_given(inquiry: Inquiry, call: Use, depth: int = 0) -> Iterator[Given]:
    """A call's arguments, and those that its objects, such as RNN cells, were made from."""
    for argument in of_call(call):
        yield from _opened(inquiry, argument, depth)


def _opened(inquiry: Inquiry, use: Use, depth: int) -> Iterator[Given]:
    value = inquiry.values.of(use)
    if is_number(value) or isinstance(value, TensorLike | np.ndarray | str | bool | None):
        yield Given(use, (), value)
    elif isinstance(value, list | tuple) and all(map(is_number, value[:16])):
        yield from (Given(use, (at,), each) for at, each in enumerate(value[:16]))
    elif depth < _MAX_DEPTH and not inquiry.calls.made_in_any_call(use):
        sources = inquiry.sources_of(use)
        yield Given(use, (), UNKNOWN if value is UNKNOWN and not sources else object())
        for source in sources[:8]:
            yield from _opened(inquiry, source, depth + isinstance(use.node, ast.Call | ast.Name))


def from_size(inquiry: Inquiry, lead: Lead, call: Use, is_input_size: bool = False) -> Findings:
    """Leads for a number that the library worked out. A layer's kernel has the input's size."""
    found, wanted = lead.want.found, lead.want.wanted
    if not isinstance(found, int):
        yield lead.suspect(call, SHAPES)
        return
    given = list(everything_given(inquiry, call))
    numbers = [each for each in given if isinstance(each.value, int) and is_number(each.value)]
    tensors = [
        each.value.as_graph_element() for each in given if isinstance(each.value, TensorLike)
    ]
    tensors = tensors or tensors_given(inquiry, call)
    axes = [
        (tensor, axis, len(tensor.sizes or ()), size)
        for tensor in tensors
        for axis, size in reversed(list(enumerate(tensor.sizes or ())))
    ]

    def to_number(each: Given, new: Any, factor: float, arithmetic: str = "") -> Lead:
        want = Want(Aspect.VALUE, keys=each.keys, found=each.value, wanted=new)
        return lead.to(each.use, want, factor, arithmetic=arithmetic)

    same = [to_number(each, wanted, 1.0) for each in numbers if each.value == found]
    passed = [
        lead.to(tensor, Want(Aspect.SIZE, axis, rank, (), found, wanted), 0.8)
        for tensor, axis, rank, size in axes
        if size == found
    ][:1]
    # A transposed convolution multiplies each side by its stride.
    for each in (each for each in numbers if _is_stride(call, each.use) and not is_input_size):
        for tensor, axis, rank, size in axes:
            if 0 < axis < rank - 1 and size and size * each.value == found:
                arithmetic = f"{size}·{each.value} = {found}"
                yield to_number(each, _exactly(wanted, size), 1.2, arithmetic)
                want = Want(Aspect.SIZE, axis, rank, (), size, _exactly(wanted, each.value))
                yield lead.to(tensor, want, 0.9, arithmetic=arithmetic)
                return
    if leads := (passed or same) if is_input_size else (same or passed):
        yield from leads
        return
    widths = [(tensor, axis, rank, size) for tensor, axis, rank, size in axes if axis == rank - 1]
    for each in numbers:
        for tensor, axis, rank, size in widths:
            if size is not None and size + each.value == found:
                arithmetic = f"{size} + {each.value} = {found}"
                yield to_number(each, wanted and wanted - size, 0.7, arithmetic)
                want = Want(Aspect.SIZE, axis, rank, (), size, wanted and wanted - each.value)
                yield lead.to(tensor, want, 0.7, arithmetic=arithmetic)
        times, rest = divmod(found, each.value) if each.value > 1 else (0, 1)
        if not rest and 2 <= times <= 8:
            yield to_number(each, _exactly(wanted, times), 0.7, f"{times}·{each.value} = {found}")
    for each in given:
        if each.value is UNKNOWN and not is_symbolic(inquiry, each.use):
            yield lead.to(each.use, Want(Aspect.VALUE, found=found, wanted=wanted), 0.5)
    yield lead.suspect(call, SHAPES, f"makes the size {found}")


def _exactly(number: int | None, divisor: int) -> int | None:
    return number // divisor if number and divisor and not number % divisor else None


def _is_stride(call: Use, use: Use) -> bool:
    is_transposed = any(word in call.callee.lower() for word in ("transpose", "deconv"))
    return is_transposed and use in (call.argument(3, "strides"), call.argument(3, "stride"))


def from_attr(inquiry: Inquiry, lead: Lead, call: Use, tensor: Tensor) -> Findings:
    """Leads for a shape that no operand decides: the lists in the call that spell out its end."""
    sizes, want = list(tensor.sizes or ()), lead.want
    for each in everything_given(inquiry, call):
        written = inquiry.values.of(each.use)
        if each.keys and list(written) == sizes[-len(written) :]:
            if want.axis is None:
                yield lead.suspect(each.use, STATES, "gives these axes")
            elif each.keys[0] - len(written) == want.axis - len(sizes):
                yield lead.to(each.use, Want(Aspect.VALUE, None, None, each.keys, *want[-2:]))


def tensors_given(inquiry: Inquiry, call: Use) -> list[Tensor]:
    """What the nodes of a call read from outside it."""
    own = set(inquiry.calls.made_by(call))
    outer = (each for op in inquiry.calls.made_by(call) for each in op.inputs if each.op not in own)
    return list(dict.fromkeys(outer))[:8]
