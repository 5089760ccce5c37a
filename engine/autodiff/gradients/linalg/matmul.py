"""Gradients of products of matrices and of vectors."""

from __future__ import annotations

from engine.autodiff.broadcasting import stretched_axes, sum_axes
from engine.autodiff.registry import Gradients, gradient
from engine.builders.arrays.shapes import reshape, shape
from engine.builders.base import add_op, apply
from engine.builders.linalg.products import cross
from engine.builders.math.elementwise import cast, conj
from engine.builders.math.reductions import reduce_sum
from engine.core.operation import Operation, Tensor


def _both_sides(
    op_type: str, a: Tensor, b: Tensor, grad: Tensor, flips: dict[str, bool]
) -> tuple[Tensor, Tensor]:
    """The gradients of a product whose two flags in `flips` transpose `a` and `b`."""
    flip_a, flip_b = flips.values()

    def product(x: Tensor, y: Tensor, *flags: bool) -> Tensor:
        return apply(op_type, x, y, name="MatMul", **dict(zip(flips, flags, strict=True)))

    to_a = product(b, grad, flip_b, True) if flip_a else product(grad, b, False, not flip_b)
    to_b = product(grad, a, True, flip_a) if flip_b else product(a, grad, not flip_a, False)
    return to_a, to_b


@gradient("MatMul SparseMatMul")
def _matmul(op: Operation, grad: Tensor) -> Gradients:
    a, b = (cast(conj(tensor), grad.dtype) for tensor in op.inputs)
    flips = {name: op.attrs[name] for name in ("transpose_a", "transpose_b")}
    grads = _both_sides("MatMul", a, b, grad, flips)
    return [cast(part, tensor.dtype) for part, tensor in zip(grads, op.inputs, strict=True)]


def sum_to_batch_of(grad: Tensor, x: Tensor, other: Tensor) -> Tensor:
    """Undo the broadcasting of one batch of matrices against another."""
    batches = [None if tensor.sizes is None else tensor.sizes[:-2] for tensor in (x, other)]
    axes = stretched_axes(*batches)
    if axes is not None:
        return sum_axes(grad, *axes)
    sizes = shape(x)
    summed = add_op("BroadcastGradientArgs", sizes[:-2], shape(other)[:-2]).outputs[0]
    return reshape(reduce_sum(grad, summed), sizes)


@gradient("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def _batch_matmul(op: Operation, grad: Tensor) -> Gradients:
    x, y = (cast(tensor, grad.dtype) for tensor in op.inputs)
    flips = {name: op.attrs[name] for name in ("adj_x", "adj_y")}
    if op.type == "BatchMatMul":
        return _both_sides(op.type, x, y, grad, flips)
    to_x, to_y = _both_sides("BatchMatMulV2", x, y, grad, flips)
    grads = sum_to_batch_of(to_x, x, y), sum_to_batch_of(to_y, y, x)
    return [cast(part, tensor.dtype) for part, tensor in zip(grads, op.inputs, strict=True)]


@gradient("Cross")
def _cross(op: Operation, grad: Tensor) -> Gradients:
    a, b = op.inputs
    return cross(b, grad), cross(grad, a)
