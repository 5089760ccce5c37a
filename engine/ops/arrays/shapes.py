"""Ops that report a shape, fill one, or give elements a new one.

The kernels work on object arrays too, for strings and for partly known constants. Hence
`x[i, ...]`, which stays an array where `x[i]` would give the bare object.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from engine.core import dtypes, errors, shapes
from engine.core.dtypes import INDEX, DType, int32
from engine.core.faults import ShapeMismatch
from engine.core.operation import Operation
from engine.core.registry import ShapeRule
from engine.core.shapes import Shape, ShapeError, Size, Sizes
from engine.core.tensor_shape import TensorShape
from engine.core.values import Array, zeros
from engine.ops.declare import op
from engine.ops.support import shape_rules
from engine.ops.support.constants import constant_int, constant_ints, constant_shape


def replaced(sizes: Sizes, axis: int, *new: Size) -> Sizes:
    """`sizes` with one axis replaced by any number of others."""
    return (*sizes[:axis], *new, *sizes[axis + 1 :])


def described_by(position: int) -> ShapeRule:
    """The rule of an op whose output has the shape that one of its inputs spells out."""
    return lambda op: constant_shape(op.inputs[position])


# Reporting shapes

_OUT_TYPE = {"out_type": int32}


def _rank_vectors(op: Operation) -> list[Shape]:
    return [(tensor.rank,) for tensor in op.inputs]


@op("Shape", "input:T", "output:out_type", attrs=_OUT_TYPE, shape=_rank_vectors)
def shape(value: Array, *, out_type: DType) -> Array:
    return np.array(value.shape, out_type.numpy)


@op("ShapeN", "input:N*T", "output:N*out_type", attrs=_OUT_TYPE, shape=_rank_vectors)
def shape_n(*values: Array, out_type: DType) -> list[Array]:
    return [np.array(value.shape, out_type.numpy) for value in values]


@op("Size", "input:T", "output:out_type", attrs=_OUT_TYPE, shape=shape_rules.scalar)
def size(value: Array, *, out_type: DType) -> Array:
    return out_type.numpy.type(value.size)


@op("Rank", "input:T", "output:int32", shape=shape_rules.scalar)
def rank(value: Array) -> Array:
    return np.int32(value.ndim)


def _ensured_shape(op: Operation) -> Shape:
    return shapes.merge(op.inputs[0].sizes, shape_rules.from_attr(op))


@op("EnsureShape", "input:T", "output:T", attrs={"shape": TensorShape}, shape=_ensured_shape)
def ensure_shape(value: Array, *, shape: TensorShape, op: Operation) -> Array:
    if shapes.compatible(value.shape, shape.sizes):
        return value
    message = (
        f"Shape of tensor {op.inputs[0].op.name} {shapes.as_brackets(value.shape)} is not "
        f"compatible with expected shape {shapes.as_brackets(shape.sizes)}."
    )
    raise _shape_error(op, message, value)


def _shape_error(op: Operation, message: str, *values: Array) -> errors.OpError:
    sizes = tuple(value.shape for value in values)
    fault = ShapeMismatch(op.type, op.name, op.inputs, sizes, (), message)
    return fault.attach(errors.invalid(message))


# Filling


def _fill_shape(op: Operation) -> Shape:
    dims, value = op.inputs
    shape_rules.with_rank(dims, 1)
    shape_rules.with_rank(value, 0)
    if any(size < 0 for size in constant_ints(dims) or ()):
        raise ShapeError("Fill dimensions must be >= 0")
    return constant_shape(dims)


@op(
    "Fill",
    "dims:index_type value:T",
    "output:T",
    attrs={"index_type": int32},
    types={"index_type": INDEX},
    shape=_fill_shape,
    fresh=True,
)
def fill(dims: Array, value: Array) -> Array:
    filled = np.empty(dims.tolist(), value.dtype)
    filled[...] = value.reshape(()) if value.ndim else value
    return filled


@op("ZerosLike", "x:T", "y:T", shape=shape_rules.unchanged, fresh=True)
def zeros_like(x: Array, *, op: Operation) -> Array:
    if op.attrs["T"] is not dtypes.variant:
        return zeros(x.shape, x.dtype)
    result = np.empty(x.shape, object)
    for index, item in np.ndenumerate(x):
        if not hasattr(item, "zeros_like"):
            raise errors.unsupported(f"ZerosLike of a {type(item).__name__}")
        result[index] = item.zeros_like()
    return result


@op("OnesLike", "x:T", "y:T", shape=shape_rules.unchanged, fresh=True)
def ones_like(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


@op(
    "Empty",
    "shape:int32",
    "output:dtype",
    attrs={"dtype": DType, "init": False},
    shape=described_by(0),
    fresh=True,
)
def empty(shape: Array, *, dtype: DType) -> Array:
    return zeros(shape.tolist(), dtype.numpy)


# Reshaping


def _reshape_shape(op: Operation) -> Shape:
    source, target = op.inputs
    if (target.rank or 0) > 1:
        shape_rules.with_rank(target, 1)
    wanted = constant_shape(target)
    count = shapes.element_count(source.sizes)
    if wanted is None or count is None:
        return wanted
    product = math.prod(size for size in wanted if size is not None)
    unknowns = wanted.count(None)
    if not unknowns and product != count:
        raise ShapeError(
            f"Cannot reshape a tensor with {count} elements to shape "
            f"{shapes.as_brackets(wanted)} ({product} elements)"
        )
    if unknowns != 1 or not product:
        return wanted
    if count % product:
        raise ShapeError(f"Dimension size must be evenly divisible by {product} but is {count}")
    return replaced(wanted, wanted.index(None), count // product)


@op(
    "Reshape",
    "tensor:T shape:Tshape",
    "output:T",
    attrs={"Tshape": int32},
    types={"Tshape": INDEX},
    shape=_reshape_shape,
)
def reshape(tensor: Array, shape: Array, *, op: Operation) -> Array:
    if shape.ndim > 1:
        raise errors.invalid(f"sizes input must be 1-D, not {shapes.as_brackets(shape.shape)}")
    sizes = shape.tolist() if shape.ndim else [int(shape)]
    if sizes and min(sizes) < -1:
        raise errors.invalid(
            f"Size {sizes.index(min(sizes))} must be non-negative, not {min(sizes)}"
        )
    try:
        return tensor.reshape(sizes)
    except ValueError:
        pass
    if sizes.count(-1) > 1:
        raise errors.invalid(f"Only one input size may be -1, but the requested shape is {sizes}")
    if -1 in sizes and 0 in sizes and not tensor.size:
        # With a zero on both sides, the missing size comes from the sizes that are not zero.
        missing = math.prod(filter(None, tensor.shape)) // -math.prod(filter(None, sizes))
        return tensor.reshape([missing if size == -1 else size for size in sizes])
    requested = f"requires a multiple of {-math.prod(sizes)}"
    if -1 not in sizes:
        requested = f"has {math.prod(sizes)}"
    message = (
        f"Input to reshape is a tensor with {tensor.size} values, "
        f"but the requested shape {requested}"
    )
    raise _shape_error(op, message, tensor, shape)


def _squeeze_shape(op: Operation) -> Shape:
    sizes = shape_rules.ranked(op.inputs[0])
    axes = {shape_rules.axis_in(axis, len(sizes)) for axis in op.attrs["squeeze_dims"]}
    if not axes:
        return None if None in sizes else tuple(size for size in sizes if size != 1)
    for axis in sorted(axes):
        if sizes[axis] not in (None, 1):
            raise ShapeError(
                f"Can not squeeze dim[{axis}], expected a dimension of 1, got {sizes[axis]}",
                [(0, axis)],
            )
    return tuple(size for axis, size in enumerate(sizes) if axis not in axes)


@op("Squeeze", "input:T", "output:T", attrs={"squeeze_dims": []}, shape=_squeeze_shape)
def squeeze(value: Array, *, squeeze_dims: list[int]) -> Array:
    if not squeeze_dims:
        return value.squeeze()
    return value.squeeze(tuple({shape_rules.axis_in(axis, value.ndim) for axis in squeeze_dims}))


def inserted(sizes: Sizes, axis: int, size: Size) -> Sizes:
    axis = shape_rules.axis_in(axis, len(sizes) + 1)
    return (*sizes[:axis], size, *sizes[axis:])


def _expand_dims_shape(op: Operation) -> Shape:
    sizes, axis = shape_rules.ranked(op.inputs[0]), constant_int(op.inputs[1])
    return None if axis is None else inserted(sizes, axis, 1)


@op(
    "ExpandDims",
    "input:T dim:Tdim",
    "output:T",
    attrs={"Tdim": int32},
    types={"Tdim": INDEX},
    shape=_expand_dims_shape,
)
def expand_dims(value: Array, dim: Array) -> Array:
    return value.reshape(inserted(value.shape, dim.item(), 1))


def _transpose_shape(op: Operation) -> Shape:
    source, perm = op.inputs
    rank = shapes.merge_size(source.rank, shape_rules.with_rank(perm, 1)[0])
    if rank is None:
        return None
    sizes, order = shape_rules.with_rank(source, rank), constant_ints(perm)
    if order is None:
        return (None,) * rank
    return tuple(sizes[shape_rules.axis_in(axis, rank)] for axis in order)


_PERM: dict[str, Any] = {"attrs": {"Tperm": int32}, "types": {"Tperm": INDEX}}


@op("Transpose", "x:T perm:Tperm", "y:T", shape=_transpose_shape, **_PERM)
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(shape_rules.numbers_in(perm, "perm"))


@op("ConjugateTranspose", "x:T perm:Tperm", "y:T", shape=_transpose_shape, **_PERM)
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x.conj() if x.dtype.kind == "c" else x, perm)


def _same_vector(op: Operation) -> Shape:
    return shape_rules.with_rank(op.inputs[0], 1)


@op("InvertPermutation", "x:T", "y:T", attrs={"T": int32}, types={"T": INDEX}, shape=_same_vector)
def invert_permutation(x: Array) -> Array:
    if x.ndim != 1:
        raise errors.invalid("invert_permutation expects a 1D vector.")
    if sorted(x.tolist()) != list(range(x.size)):
        shape_rules.check_indices(x, x.size, 0, name="x")
        raise errors.invalid(f"{np.bincount(x).argmax()} is duplicated in the input.")
    return x.argsort().astype(x.dtype)


# Repeating


def _tile_shape(op: Operation) -> Shape:
    source, multiples = op.inputs
    shape_rules.with_rank(multiples, 1)
    counts = constant_shape(multiples)
    if counts is None:
        return None if source.sizes is None else (None,) * len(source.sizes)
    pairs = zip(shape_rules.with_rank(source, len(counts)), counts)
    return tuple(0 if 0 in pair else shapes.element_count(pair) for pair in pairs)


@op(
    "Tile",
    "input:T multiples:Tmultiples",
    "output:T",
    attrs={"Tmultiples": int32},
    types={"Tmultiples": INDEX},
    shape=_tile_shape,
    fresh=True,
)
def tile(value: Array, multiples: Array) -> Array:
    if multiples.shape != (value.ndim,):
        raise ShapeError(f"Expected multiples argument to be a vector of length {value.ndim}")
    tiled = value
    # From the last axis, so that each step copies the longest runs.
    for axis, count in reversed(list(enumerate(multiples.tolist()))):
        if count < 0:
            raise errors.invalid(f"Expected multiples[{axis}] >= 0, but got {count}")
        if count != 1:
            sizes = tiled.shape
            runs = tiled.reshape(math.prod(sizes[:axis]), math.prod(sizes[axis:]))
            tiled = runs.repeat(count, 0).reshape(replaced(sizes, axis, sizes[axis] * count))
    return value.copy() if tiled is value else tiled


def _broadcast_to_shape(op: Operation) -> Shape:
    source, target = op.inputs
    shape_rules.with_rank(target, 1)
    wanted = constant_shape(target)
    if wanted is None or source.sizes is None:
        return wanted
    extra = len(wanted) - len(source.sizes)
    if extra < 0:
        raise ShapeError(f"Shape must be at most rank {len(wanted)} but is rank {source.rank}")
    merged = [
        goal if size == 1 else shapes.merge_size(size, goal, [(0, axis)])
        for axis, (size, goal) in enumerate(zip(source.sizes, wanted[extra:]))
    ]
    return (*wanted[:extra], *merged)


@op(
    "BroadcastTo",
    "input:T shape:Tidx",
    "output:T",
    attrs={"Tidx": int32},
    types={"Tidx": INDEX},
    shape=_broadcast_to_shape,
)
def broadcast_to(value: Array, shape: Array) -> Array:
    return np.broadcast_to(value, shape_rules.numbers_in(shape, "shape"))


def _broadcast_sizes(s0: Array, s1: Array) -> Sizes:
    if s0.ndim != 1 or s1.ndim != 1:
        raise errors.invalid("In[0] and In[1] must be vectors.")
    a, b = tuple(s0.tolist()), tuple(s1.tolist())
    try:
        return shapes.broadcast(a, b) or ()
    except ShapeError:
        message = f"Incompatible shapes: {shapes.as_brackets(a)} vs. {shapes.as_brackets(b)}"
        raise errors.invalid(message) from None


def _broadcast_args_shape(op: Operation) -> Shape:
    lengths = tuple(shape_rules.with_rank(tensor, 1)[0] for tensor in op.inputs)
    return (max(lengths) if shapes.is_known(lengths) else None,)


@op(
    "BroadcastArgs",
    "s0:T s1:T",
    "r0:T",
    attrs={"T": int32},
    types={"T": INDEX},
    shape=_broadcast_args_shape,
)
def broadcast_args(s0: Array, s1: Array) -> Array:
    return np.array(_broadcast_sizes(s0, s1), s0.dtype)


@op(
    "BroadcastGradientArgs",
    "s0:T s1:T",
    "r0:T r1:T",
    attrs={"T": int32},
    types={"T": INDEX},
    shape=shape_rules.vector,
)
def broadcast_gradient_args(s0: Array, s1: Array) -> list[Array]:
    """For each operand, the axes of the broadcast result along which it has size 1."""
    a, b = s0.tolist(), s1.tolist()
    if a == b:
        return [np.empty(0, s0.dtype), np.empty(0, s0.dtype)]
    rank = len(_broadcast_sizes(s0, s1))
    padded = ([1] * (rank - len(sizes)) + sizes for sizes in (a, b))
    return [np.array([i for i, n in enumerate(sizes) if n == 1], s0.dtype) for sizes in padded]
