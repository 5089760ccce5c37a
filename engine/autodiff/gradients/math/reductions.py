"""Gradients of reductions and running totals, and the random ops' lack of any."""

from __future__ import annotations

from engine.autodiff.registry import Gradients, gradient, gradient_not_supported, no_gradient
from engine.builders.arrays.shapes import expand_dims, ones_like, rank, reshape, shape, size
from engine.builders.base import apply
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.math.elementwise import cast, conj
from engine.builders.math.reductions import cumprod, cumsum, reduce_sum
from engine.core import dtypes, shapes
from engine.core.operation import Operation, Tensor
from engine.ops.support.constants import constant_ints

no_gradient("All Any ArgMax ArgMin Range LinSpace")
no_gradient(
    """RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal Multinomial
    RandomPoisson RandomPoissonV2 StatelessRandomUniform StatelessRandomUniformInt
    StatelessRandomNormal StatelessTruncatedNormal"""
)
gradient_not_supported("RandomShuffle CumulativeLogsumexp")


def _static_axes(op: Operation) -> list[int] | None:
    dimensions, given = op.inputs[0].rank, constant_ints(op.inputs[1])
    if dimensions is None or given is None:
        return None
    return sorted({axis % dimensions for axis in given})


def _axes(op: Operation) -> Tensor:
    """The reduced axes as a vector, counted from the front."""
    return math.floormod(reshape(cast(op.inputs[1], dtypes.int32), [-1]), rank(op.inputs[0]))


def _aligned(op: Operation, reduced: Tensor) -> Tensor:
    """Something with the output's shape, made ready to broadcast against the input."""
    if op.attrs["keep_dims"] or op.outputs[0].sizes == ():
        return reduced
    known = _static_axes(op)
    if known is not None:
        for axis in known:
            reduced = expand_dims(reduced, axis)
        return reduced
    x, axes = op.inputs[0], _axes(op)
    kept = apply("DynamicStitch", [reductions.range(rank(x)), axes], [shape(x), ones_like(axes)])
    return reshape(reduced, kept)


@gradient("Sum")
def _sum(op: Operation, grad: Tensor) -> Gradients:
    return apply("BroadcastTo", _aligned(op, grad), shape(op.inputs[0])), None


@gradient("Mean")
def _mean(op: Operation, grad: Tensor) -> Gradients:
    x, axes = op.inputs[0], _static_axes(op)
    if x.sizes is not None and axes is not None:
        count = shapes.element_count(tuple(x.sizes[axis] for axis in axes))
        if count is not None:
            return _sum(op, grad / max(count, 1))
    total = size(x) if op.outputs[0].sizes == () else size(x) // math.maximum(size(grad), 1)
    return _sum(op, grad / cast(total, grad.dtype))


@gradient("Max Min")
def _extreme(op: Operation, grad: Tensor) -> Gradients:
    x, axes = op.inputs
    chosen = cast(math.equal(_aligned(op, op.outputs[0]), x), grad.dtype)
    return _aligned(op, grad) / reduce_sum(chosen, axes, True) * chosen, None  # Ties share it.


@gradient("Prod")
def _prod(op: Operation, grad: Tensor) -> Gradients:
    # Each factor's slope is the product of the others. Dividing would fail at a zero.
    x, axes = op.inputs[0], _axes(op)
    kept = apply("ListDiff", reductions.range(rank(x)), axes)
    order = apply("ConcatV2", [apply("Unique", axes), kept], 0)
    moved = apply("Transpose", x, order)
    columns = size(op.outputs[0])
    factors = reshape(moved, [size(x) // math.maximum(columns, 1), columns])
    others = cumprod(factors, exclusive=True) * cumprod(factors, exclusive=True, reverse=True)
    slopes = apply("Transpose", reshape(others, shape(moved)), apply("InvertPermutation", order))
    return reshape(_aligned(op, grad) * conj(slopes), shape(x)), None


@gradient("EuclideanNorm")
def _euclidean_norm(op: Operation, grad: Tensor) -> Gradients:
    return op.inputs[0] * _aligned(op, grad / op.outputs[0]), None


@gradient("Cumsum")
def _cumsum(op: Operation, grad: Tensor) -> Gradients:
    return cumsum(grad, op.inputs[1], op.attrs["exclusive"], not op.attrs["reverse"]), None


@gradient("Cumprod")
def _cumprod(op: Operation, grad: Tensor) -> Gradients:
    # As in TensorFlow 1.15, this is NaN at a factor of zero.
    return _cumsum(op, op.outputs[0] * grad)[0] / op.inputs[0], None
