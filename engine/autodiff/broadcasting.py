"""Takes a gradient back through broadcasting, by summing over the axes that were stretched."""

from __future__ import annotations

from engine.builders.arrays import reshape, shape
from engine.builders.base import add_op
from engine.builders.reductions import reduce_sum
from engine.core.operation import Operation, Tensor
from engine.core.shapes import Shape


def stretched_axes(sizes: Shape, other: Shape) -> tuple[list[int], list[int]] | None:
    """The axes that broadcasting against `other` adds to `sizes`, and those that it widens.

    None if only a run can tell.
    """
    if sizes is None or other is None:
        return ([], []) if other == () else None
    added = max(len(other) - len(sizes), 0)
    padded = (1,) * (len(sizes) - len(other)) + other
    widened = []
    for axis, (size, other_size) in enumerate(zip(sizes, padded[added:], strict=True), added):
        if other_size != 1 and size is None:
            return None
        if other_size != 1 and size == 1:
            widened.append(axis)
    return list(range(added)), widened


def sum_axes(grad: Tensor, added: list[int], widened: list[int]) -> Tensor:
    if widened:
        grad = reduce_sum(grad, widened, keepdims=True)
    return reduce_sum(grad, added) if added else grad


def sum_to_shape_of(grad: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """The gradient of `x`, from that of `x` broadcast against `other`."""
    if x is other:
        return grad
    if x.sizes == () and other.sizes is None:
        return reduce_sum(grad)
    axes = stretched_axes(x.sizes, other.sizes)
    if axes is not None:
        return sum_axes(grad, *axes)
    sizes = shape(x)
    summed = add_op("BroadcastGradientArgs", sizes, shape(other)).outputs[0]
    return reshape(reduce_sum(grad, summed), sizes)


def unbroadcast(op: Operation, x_grad: Tensor, y_grad: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of a binary op's inputs, from gradients that have its output's shape."""
    x, y = op.inputs
    return sum_to_shape_of(x_grad, x, y), sum_to_shape_of(y_grad, y, x)
