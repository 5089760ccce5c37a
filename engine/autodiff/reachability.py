"""Which tensors lie on a path along which a gradient can flow from the ys to the xs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from engine.autodiff.registry import function_for
from engine.core import dtypes
from engine.core.op_types import ENTER, SWITCH
from engine.core.operation import Operation, Tensor
from engine.ops.support.shape_rules import source_of

_POP = frozenset({"StackPop", "StackPopV2"})
_PUSH = frozenset({"StackPush", "StackPushV2"})


def tensors_between(
    ys: Iterable[Tensor], xs: Iterable[Tensor], is_leaf: Callable[[Tensor], bool]
) -> dict[Tensor, bool]:
    """Those tensors, each with whether its gradient goes on to the inputs of its op."""
    readers: dict[Tensor, list[Tensor]] = {y: [] for y in ys if _can_have_gradient(y)}
    stack = list(readers)
    while stack:
        tensor = stack.pop()
        if is_leaf(tensor):
            continue
        for source in _sources(tensor.op):
            if source not in readers:
                if not _can_have_gradient(source):
                    continue
                readers[source] = []
                stack.append(source)
            readers[source].append(tensor)

    between = dict.fromkeys((x for x in xs if x in readers), False)
    stack = list(between)
    while stack:
        for reader in readers[stack.pop()]:
            if reader not in between:
                stack.append(reader)
            between[reader] = True
    return dict(sorted(between.items(), key=lambda item: item[0].op.index))


def _can_have_gradient(tensor: Tensor) -> bool:
    dtype = tensor.dtype
    return dtype.is_floating or dtype.is_complex or dtype in _OPAQUE


_OPAQUE = frozenset({dtypes.resource, dtypes.variant, dtypes.unknown})


def _sources(op: Operation) -> Sequence[Tensor]:
    if not op.inputs or function_for(op) is None or op.attrs.get("_no_back_prop"):
        return ()
    # A popped value depends on what was pushed, though no edge says so. Were that missed, a second
    # derivative through a loop would be silently wrong, where it must be refused.
    return _pushed_on(source_of(op.inputs[0])) if op.type in _POP else op.inputs


def _pushed_on(stack: Operation) -> list[Tensor]:
    pushed = []
    carriers = [stack]
    for carrier in carriers:
        for op in stack.graph.consumers_of(carrier):
            if not op.inputs or op.inputs[0].op is not carrier:
                continue
            if op.type in _PUSH:
                pushed.append(op.inputs[1])
            elif op.type in ENTER or op.type in SWITCH or op.type == "Identity":
                carriers.append(op)
    return pushed
