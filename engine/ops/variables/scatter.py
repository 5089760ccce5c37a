"""Reading and writing parts of a variable. A write costs what it touches, not the whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import INDEX, NUMBER, REAL, DType
from engine.core.operation import Operation
from engine.core.shapes import Shape, ShapeError
from engine.core.state import VariableCell
from engine.core.values import Array
from engine.ops.arrays import indexing, slicing
from engine.ops.declare import op
from engine.ops.math.elementwise import quotient
from engine.ops.support import floats, shape_rules
from engine.ops.variables.storage import READ, WRITE, checked_read, shape_of_held

_INDICES: dict[str, tuple[DType, ...]] = {"Tindices": INDEX}
_REF_INPUTS = "ref:&T indices:Tindices updates:T"


def _gathered_shape(op: Operation) -> Shape:
    held, indices, batch = shape_of_held(op), op.inputs[1].sizes, op.attrs["batch_dims"]
    if held is None or indices is None or batch < 0:
        return None
    if len(held) <= batch:
        raise ShapeError(f"Shape must be at least rank {batch + 1} but is rank {len(held)}")
    return (*held[:batch], *indices[batch:], *held[batch + 1 :])


@op(
    "ResourceGather",
    "resource:resource indices:Tindices",
    "output:dtype",
    attrs={"dtype": DType, "batch_dims": 0, "validate_indices": True},
    types=_INDICES,
    shape=_gathered_shape,
    effects=READ,
)
def resource_gather(cell: VariableCell, indices: Array, *, dtype: DType, batch_dims: int) -> Array:
    axis = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    return indexing.take(checked_read(cell, dtype), indices, axis, axis)


def _gathered_nd_shape(op: Operation) -> Shape:
    held, indices = shape_of_held(op), shape_rules.ranked(op.inputs[1], 1)
    return None if held is None or indices[-1] is None else (*indices[:-1], *held[indices[-1] :])


@op(
    "ResourceGatherNd",
    "resource:resource indices:Tindices",
    "output:dtype",
    attrs={"dtype": DType},
    types=_INDICES,
    shape=_gathered_nd_shape,
    effects=READ,
)
def resource_gather_nd(cell: VariableCell, indices: Array, *, dtype: DType) -> Array:
    return indexing.gather_nd(checked_read(cell, dtype), indices)


def rounds(rows: Array) -> Iterator[Any]:
    """Positions in `rows`, in groups without a repeated row: first mentions, then second ones..."""
    order = np.argsort(rows, kind="stable")
    ordered = rows[order]
    mention = np.arange(rows.size) - np.searchsorted(ordered, ordered)
    if not mention.any():
        yield slice(None)
        return
    by_mention = order[np.argsort(mention, kind="stable")]
    yield from np.split(by_mention, np.cumsum(np.bincount(mention))[:-1])


def _check_scatter(held: Shape, indices: Shape, updates: Shape) -> None:
    if held == ():
        raise ShapeError("params must be at least 1-D, got shape []")
    if held is None or indices is None or updates == ():
        return
    if not shapes.compatible(updates, indices + held[1:]):
        raise ShapeError(
            "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = [], got "
            f"updates.shape {shapes.as_brackets(updates)}, indices.shape "
            f"{shapes.as_brackets(indices)}, params.shape {shapes.as_brackets(held)}"
        )


def _scatter_shape(op: Operation) -> Shape:
    held = shape_of_held(op)
    _check_scatter(held, op.inputs[1].sizes, op.inputs[2].sizes)
    return held


def _declare_scatter(name: str, combine: Any, allowed: tuple[DType, ...] = ()) -> None:
    def scatter(cell: VariableCell, indices: Array, updates: Array) -> VariableCell:
        held = cell.read().shape
        _check_scatter(held, indices.shape, updates.shape)
        shape_rules.check_indices(indices, held[0], 1, 0)
        if combine is quotient and updates.dtype.kind in "iu" and not updates.all():
            raise errors.invalid("updates must not contain 0")
        rows = indices.reshape(-1)
        parts = np.broadcast_to(updates, indices.shape + held[1:]).reshape(rows.size, *held[1:])
        with cell.editing(rows) as value:
            if combine is None:
                value[rows] = parts
            elif value.ndim == 1 and isinstance(combine, np.ufunc):
                combine.at(value, rows, parts)
            else:
                for picks in rounds(rows):
                    value[rows[picks]] = combine(value[rows[picks]], parts[picks])
        return cell

    def types(attr: str) -> dict[str, tuple[DType, ...]]:
        return {**_INDICES, attr: allowed} if allowed else _INDICES

    common: dict[str, Any] = {"shape": _scatter_shape, "effects": WRITE}
    locking = {"use_locking": combine is None}
    op(name, _REF_INPUTS, "output_ref:&T", attrs=locking, types=types("T"), **common)(scatter)
    inputs = "resource:resource indices:Tindices updates:dtype"
    op(f"Resource{name}", inputs, "", types=types("dtype"), **common)(scatter)


_declare_scatter("ScatterUpdate", None)
_declare_scatter("ScatterAdd", np.add, NUMBER)
_declare_scatter("ScatterSub", np.subtract, NUMBER)
_declare_scatter("ScatterMul", np.multiply, NUMBER)
_declare_scatter("ScatterDiv", quotient, NUMBER)
_declare_scatter("ScatterMin", floats.minimum, REAL)
_declare_scatter("ScatterMax", floats.maximum, REAL)


def _declare_scatter_nd(name: str, combine: np.ufunc | None) -> None:
    def scatter_nd(cell: VariableCell, indices: Array, updates: Array) -> VariableCell:
        if indices.ndim < 2 or not indices.size or not cell.read().flags.c_contiguous:
            cell.replace(indexing.scatter_into(cell.read().copy(), indices, updates, combine))
            return cell
        indexing.flat_positions(indices, cell.read().shape, 1, 0)  # Refuses any that is outside.
        with cell.editing(indices[..., 0].reshape(-1)) as value:
            indexing.scatter_into(value, indices, updates, combine)
        return cell

    common: dict[str, Any] = {"types": _INDICES, "shape": shape_of_held, "effects": WRITE}
    locking = {"use_locking": combine is None}
    op(name, _REF_INPUTS, "output_ref:&T", attrs=locking, **common)(scatter_nd)
    inputs = _REF_INPUTS.replace("&T", "resource")
    op(f"Resource{name}", inputs, "", attrs={"use_locking": True}, **common)(scatter_nd)


_declare_scatter_nd("ScatterNdUpdate", None)
_declare_scatter_nd("ScatterNdAdd", np.add)
_declare_scatter_nd("ScatterNdSub", np.subtract)
_declare_scatter_nd("ScatterNdMin", np.minimum)
_declare_scatter_nd("ScatterNdMax", np.maximum)

_BOUNDS = "begin:Index end:Index strides:Index value:T"
_SLICING: dict[str, Any] = {"attrs": slicing.MASKS, "shape": shape_of_held, "effects": WRITE}


@op("StridedSliceAssign", f"ref:&T {_BOUNDS}", "output_ref:&T", **_SLICING)
@op("ResourceStridedSliceAssign", f"ref:resource {_BOUNDS}", "", **_SLICING)
def strided_slice_assign(
    cell: VariableCell, begin: Array, end: Array, strides: Array, value: Array, *, op: Operation
) -> VariableCell:
    key = slicing.strided_key(op, begin, end, strides)
    if np.ndim(value) > np.ndim(cell.read()[key]):  # NumPy would drop leading axes of size one.
        raise ShapeError(f"Cannot broadcast a value of shape {list(value.shape)} to the slice")
    with cell.editing(key) as whole:
        whole[key] = value
    return cell
