"""Builders that ask for a shape, fill one, reshape, join and split."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.builders.base import (
    Operand,
    add_op,
    apply,
    constant,
    convert_to_tensor,
    graph_of,
    name_scope,
)
from engine.core import dtypes, shapes
from engine.core.composite import Composite
from engine.core.dtypes import DType, as_dtype, float32, int32
from engine.core.operation import Tensor, TensorLike
from engine.core.tensor_shape import Dimension, TensorShape, as_sizes

newaxis = None
# Below this many elements, `zeros` and `ones` make a constant, as TensorFlow's do.
_SMALL = 1000


def renamed(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that has an old keyword too."""
    if old_value is None:
        return value
    if value is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {name!r}")
    return old_value


def as_type(tensor: Tensor, dtype: Any, name: str | None = None) -> Tensor:
    """A Cast, unless the tensor has that dtype already."""
    if tensor.dtype.base_dtype is as_dtype(dtype):
        return tensor
    return apply("Cast", tensor, DstT=dtype, name=name)


def _sparse_shape(value: Any) -> Any:
    """The `dense_shape` of a SparseTensor or of its value, and None for anything else."""
    if isinstance(value, TensorLike) or not isinstance(value, (Composite, tuple)):
        return None
    return getattr(value, "dense_shape", None)


def shape(input: Operand, name: str | None = None, out_type: Any = int32) -> Tensor:
    """Return the sizes that `input` has during a run, as an int32 vector.

    Use it for sizes that `input.shape` gives as None, such as the batch size.
    """
    with name_scope(name, "Shape", [input]) as scope:
        if (dense_shape := _sparse_shape(input)) is not None:
            return apply("Cast", dense_shape, DstT=out_type)
        tensor = convert_to_tensor(input)
        if shapes.is_known(tensor.sizes):
            return constant(tensor.sizes, out_type, name=scope)
        return apply("Shape", tensor, out_type=out_type, name=scope)


def shape_n(
    input: Sequence[Operand], out_type: Any = int32, name: str | None = None
) -> list[Tensor]:
    return list(add_op("ShapeN", input, out_type=out_type, name=name).outputs)


def size(input: Operand, name: str | None = None, out_type: Any = int32) -> Tensor:
    with name_scope(name, "Size", [input]) as scope:
        if _sparse_shape(input) is not None:
            return apply("Prod", shape(input, out_type=out_type), 0, name=scope)
        tensor = convert_to_tensor(input)
        if shapes.is_known(tensor.sizes):
            return constant(math.prod(tensor.sizes), out_type, name=scope)
        return apply("Size", tensor, out_type=out_type, name=scope)


def rank(input: Operand, name: str | None = None) -> Tensor:
    with name_scope(name, "Rank", [input]) as scope:
        if (dense_shape := _sparse_shape(input)) is not None:
            return apply("Size", dense_shape, name=scope)
        tensor = convert_to_tensor(input)
        if tensor.sizes is not None:
            return constant(tensor.rank, int32, name=scope)
        return apply("Rank", tensor, name=scope)


def ensure_shape(x: Operand, shape: Any, name: str | None = None) -> Tensor:
    return apply("EnsureShape", x, shape=TensorShape(shape), name=name)


def fill(dims: Operand, value: Operand, name: str | None = None) -> Tensor:
    """Make a tensor of shape `dims` that repeats the scalar `value`, and has its dtype."""
    return apply("Fill", dims, value, name=name)


def _uniform(number: int, shape: Any, dtype: DType, scope: str) -> Tensor:
    value = b"" if dtype is dtypes.string and not number else np.array(number, dtype.numpy)
    if isinstance(shape, (int, np.integer, Dimension)):
        shape = [shape]
    is_static = isinstance(shape, (list, tuple, np.ndarray, TensorShape)) and all(
        not isinstance(size, TensorLike) for size in shape
    )
    if is_static:
        sizes = as_sizes(shape)
        if shapes.is_known(sizes) and math.prod(sizes) < _SMALL:
            return constant(value, dtype, sizes, name=scope)
        shape = convert_to_tensor(TensorShape(sizes), name="shape_as_tensor")
    elif not isinstance(shape, TensorLike):
        shape = convert_to_tensor(shape, int32)
    if shape.as_graph_element().rank == 0:
        shape = reshape(shape, [-1])
    return fill(shape, constant(value, dtype), scope)


def zeros(shape: Any, dtype: Any = float32, name: str | None = None) -> Tensor:
    """Make a tensor of `shape` that is all zeros, float32 by default. No size may be None."""
    with name_scope(name, "zeros", [shape]) as scope:
        return _uniform(0, shape, as_dtype(dtype).base_dtype, scope)


def ones(shape: Any, dtype: Any = float32, name: str | None = None) -> Tensor:
    """Make a tensor of `shape` that is all ones, float32 by default. No size may be None."""
    with name_scope(name, "ones", [shape]) as scope:
        return _uniform(1, shape, as_dtype(dtype).base_dtype, scope)


def zeros_like(
    tensor: Operand, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Make zeros in the run-time shape of `tensor`, and in its dtype unless `dtype` is given."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        source = convert_to_tensor(tensor, name="tensor")
        wanted = as_dtype(source.dtype if dtype is None else dtype).base_dtype
        if optimize and shapes.is_known(source.sizes) and wanted is not dtypes.variant:
            return _uniform(0, source.sizes, wanted, scope)
        if wanted is source.dtype.base_dtype:
            return apply("ZerosLike", source, name=scope)
        return _uniform(0, apply("Shape", source), wanted, scope)


def ones_like(
    tensor: Operand, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Make ones in the run-time shape of `tensor`, and in its dtype unless `dtype` is given."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        source = convert_to_tensor(tensor, name="tensor")
        wanted = as_dtype(source.dtype if dtype is None else dtype).base_dtype
        return _uniform(1, shape(source) if optimize else apply("Shape", source), wanted, scope)


def reshape(tensor: Operand, shape: Operand, name: str | None = None) -> Tensor:
    """Give `tensor` another shape with as many elements. One size may be -1, to be worked out.

    Elements keep their row-major order, so this never swaps axes: `transpose` does.
    """
    if isinstance(shape, (int, np.integer, Dimension)):
        raise ValueError(f"Shape must be rank 1 but is rank 0 for 'Reshape': write [{shape}].")
    return apply("Reshape", tensor, shape, name=name)


def squeeze(
    input: Operand, axis: Any = None, name: str | None = None, squeeze_dims: Any = None
) -> Tensor:
    """Remove the axes of size 1, or only those in `axis`.

    Without `axis`, a batch of one loses its batch axis too.
    """
    axis = renamed("axis", axis, "squeeze_dims", squeeze_dims)
    axes = [axis] if isinstance(axis, (int, np.integer)) else axis
    return apply("Squeeze", input, squeeze_dims=axes, name=name)


def expand_dims(
    input: Operand, axis: Operand = None, name: str | None = None, dim: Operand = None
) -> Tensor:
    """Insert an axis of size 1 at `axis`. With -1, [n] becomes [n, 1]."""
    axis = renamed("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("Must specify an axis argument to tf.expand_dims()")
    return apply("ExpandDims", input, axis, name=name)


def transpose(
    a: Operand, perm: Operand = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Reorder the axes: axis `i` of the result is axis `perm[i]` of `a`.

    By default, the axes are reversed.
    """
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a, name="a")
        if perm is None and a.sizes is not None:
            perm = np.arange(a.rank, dtype=np.int32)[::-1]
        elif perm is None:
            perm = apply("Range", rank(a) - 1, -1, -1)
        is_conjugate = conjugate and a.dtype.is_complex
        return apply("ConjugateTranspose" if is_conjugate else "Transpose", a, perm, name=scope)


def matrix_transpose(
    a: Operand, name: str | None = "matrix_transpose", conjugate: bool = False
) -> Tensor:
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        if a.sizes is None:
            count = rank(a)
            perm: Any = concat([apply("Range", 0, count - 2, 1), [count - 1, count - 2]], 0)
        elif a.rank < 2:
            raise ValueError(
                f"Argument 'a' should be a (batch) matrix, with rank >= 2.  Found: {a.shape}"
            )
        else:
            perm = [*range(a.rank - 2), a.rank - 1, a.rank - 2]
        return transpose(a, perm, conjugate=conjugate)


def invert_permutation(x: Operand, name: str | None = None) -> Tensor:
    return apply("InvertPermutation", x, name=name)


def stack(values: Operand, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Join `n` tensors of one shape and dtype along a new axis of size `n`. See also `concat`."""
    if axis == 0:
        return convert_to_tensor(values, name=name or "stack")
    return apply("Pack", list(values), axis=axis, name=name or "stack")


def parallel_stack(values: Sequence[Operand], name: str | None = "parallel_stack") -> Tensor:
    return apply("Pack", list(values), name=name)


def unstack(
    value: Operand, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """Split `value` along `axis` into a list of tensors that lack that axis.

    The axis needs a static size, or else `num`.
    """
    if num is None:
        value = convert_to_tensor(value)
        if value.sizes is not None:
            if not -value.rank <= axis < value.rank:
                raise ValueError(f"axis = {axis} not in [{-value.rank}, {value.rank})")
            num = value.sizes[axis]
        if num is None:
            raise ValueError(f"Cannot infer num from shape {value.shape}")
    return list(add_op("Unpack", value, num=num, axis=axis, name=name or "unstack").outputs)


def _is_int(value: Any) -> bool:
    return isinstance(value, (int, np.integer, Dimension))


def concat(
    values: Any = None, axis: Any = None, name: str | None = "concat", *, concat_dim: Any = None
) -> Tensor:
    """Join tensors along an axis. Before 1.0 the axis came first, and that order works too."""
    axis = renamed("axis", axis, "concat_dim", concat_dim)
    if values is None or axis is None:
        raise TypeError("concat() needs both 'values' and 'axis'")
    if not isinstance(values, (list, tuple)) and (
        isinstance(axis, (list, tuple)) or (_is_int(values) and not _is_int(axis))
    ):
        values, axis = axis, values
    if not isinstance(values, (list, tuple)):
        values = [values]
    if len(values) == 1:
        if not _is_int(axis):  # So that `concat(a, b)` does not quietly give `a`.
            convert_to_tensor(axis, int32, "concat_dim").shape.assert_has_rank(0)
        return apply("Identity", values[0], name=name or "concat")
    if not values:
        raise ValueError("List argument 'values' to 'ConcatV2' Op with length 0 is too short.")
    return apply("ConcatV2", values, axis, name=name or "concat")


def split(
    value: Operand = None,
    num_or_size_splits: Operand = None,
    axis: Operand = 0,
    num: int | None = None,
    name: str | None = "split",
    *,
    split_dim: Operand = None,
    num_split: int | None = None,
) -> list[Tensor]:
    """Cut a tensor along an axis. The order before 1.0, `(axis, count, value)`, works too."""
    splits = renamed("num_or_size_splits", num_or_size_splits, "num_split", num_split)
    if split_dim is not None:
        axis = split_dim
    elif _is_int(value) and not _is_int(axis):  # A scalar cannot be split, so this is the axis.
        value, axis = axis, value
    name = name or "split"
    # 1.15 makes this constant even for a plain count, so later constants are numbered after it.
    with graph_of([value]).as_default():
        lengths = convert_to_tensor(splits)
    if _is_int(splits):
        if splits < 1:
            raise ValueError(f"Attr 'num_split' of 'Split' Op passed {splits} less than minimum 1.")
        return list(add_op("Split", axis, value, num_split=splits, name=name).outputs)
    if lengths.rank == 0:
        raise ValueError(
            "Rank-0 tensors are not supported as the num_or_size_splits argument to split. "
            f"Argument provided: {splits}"
        )
    num = lengths.shape[0].value if num is None else num
    if num is None:
        raise ValueError(f"Cannot infer num from shape {splits}")
    return list(add_op("SplitV", value, lengths, axis, num_split=num, name=name).outputs)


def tile(input: Operand, multiples: Operand, name: str | None = None) -> Tensor:
    """Repeat the whole of `input` `multiples[i]` times along axis `i`.

    `multiples` needs a count for every axis.
    """
    return apply("Tile", input, multiples, name=name)


def broadcast_to(input: Operand, shape: Operand, name: str | None = None) -> Tensor:
    return apply("BroadcastTo", input, shape, name=name)


def broadcast_dynamic_shape(shape_x: Operand, shape_y: Operand) -> Tensor:
    return apply("BroadcastArgs", shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    return TensorShape(shapes.broadcast(as_sizes(shape_x), as_sizes(shape_y)))


def meshgrid(*args: Operand, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    if indexing not in ("xy", "ij"):
        raise ValueError("indexing parameter must be either 'xy' or 'ij'")
    with name_scope(name, "meshgrid", args):
        tensors = [convert_to_tensor(arg) for arg in args]
        axes = list(range(len(tensors)))
        if indexing == "xy" and len(axes) > 1:
            axes[:2] = 1, 0
        grid = stack([size(tensors[axis]) for axis in axes])
        return [
            broadcast_to(reshape(tensor, [-1 if at == axis else 1 for at in sorted(axes)]), grid)
            for tensor, axis in zip(tensors, axes)
        ]


def where(
    condition: Operand, x: Operand = None, y: Operand = None, name: str | None = None
) -> Tensor:
    """The indices of true elements, or else `x` where true and `y` elsewhere."""
    return _where("Select", condition, x, y, name)


def where_v2(
    condition: Operand, x: Operand = None, y: Operand = None, name: str | None = None
) -> Tensor:
    """As `where`, but the three operands broadcast."""
    return _where("SelectV2", condition, x, y, name)


def _where(select: str, condition: Operand, x: Operand, y: Operand, name: str | None) -> Tensor:
    if x is None and y is None:
        with name_scope(name, "Where", [condition]) as scope:
            return apply("Where", convert_to_tensor(condition, name="condition"), name=scope)
    if x is None or y is None:
        raise ValueError("x and y must both be non-None or both be None.")
    return apply(select, condition, x, y, name=name)


def sequence_mask(
    lengths: Operand, maxlen: Operand = None, dtype: Any = dtypes.bool_, name: str | None = None
) -> Tensor:
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            longest = apply("Max", reshape(lengths, [-1]), 0)
            maxlen = apply("Maximum", longest, 0)
        maxlen = convert_to_tensor(maxlen)
        if maxlen.sizes:
            raise ValueError("maxlen must be scalar for sequence_mask")
        steps = apply("Range", constant(0, maxlen.dtype), maxlen, 1)
        mask = steps < as_type(expand_dims(lengths, -1), maxlen.dtype.base_dtype)
        return mask if dtype is None else as_type(mask, dtype)


def pad(
    tensor: Operand,
    paddings: Operand,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: Operand = 0,
) -> Tensor:
    """Add `paddings[i] = [before, after]` elements around each axis `i`.

    `mode` is "CONSTANT", "REFLECT" (a mirror without the edge) or "SYMMETRIC" (with it).
    """
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return apply("MirrorPad", tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}")
    if isinstance(constant_values, (int, float)) and constant_values == 0:
        return apply("Pad", tensor, paddings, name=name)
    return apply("PadV2", tensor, paddings, constant_values, name=name)
