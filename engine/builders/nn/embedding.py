"""Looking up rows of an embedding, which may be held in several shards."""

from __future__ import annotations

from typing import Any

from engine.builders.arrays import indexing
from engine.builders.arrays import shapes as arrays
from engine.builders.arrays.shapes import as_type, reshape, shape
from engine.builders.base import Operand, apply, convert_to_tensor, name_scope
from engine.builders.basic.values import identity
from engine.builders.sparse import functions as sparse
from engine.builders.sparse.sparse_tensor import SparseTensor
from engine.builders.variables.partitioned import PartitionedVariable
from engine.core import shapes
from engine.core.dtypes import int32
from engine.core.operation import Tensor, TensorLike

_COMBINERS = {"sum": "SparseSegmentSum", "mean": "SparseSegmentMean", "sqrtn": "SparseSegmentSqrtN"}


def _shards(params: Any) -> list[Any]:
    if params is None or (isinstance(params, (list, tuple)) and not params):
        raise ValueError("Need at least one param")
    shards = params if isinstance(params, (list, PartitionedVariable)) else [params]
    return [
        shard if isinstance(shard, TensorLike) else convert_to_tensor(shard, name="params")
        for shard in shards
    ]


def _clipped(rows: Tensor, ids: Tensor, max_norm: Operand) -> Tensor:
    if max_norm is None:
        return rows
    if ids.rank is None or rows.rank is None:
        axes: Any = apply("Range", arrays.rank(ids), arrays.rank(rows), 1)
    else:
        axes = list(range(ids.rank, rows.rank))
    limit = convert_to_tensor(max_norm, rows.dtype)
    squares = apply("Sum", rows * rows, axes, keep_dims=True)
    # Taking the maximum before the root keeps the gradient finite for a row of zeros.
    return rows * limit / apply("Sqrt", apply("Maximum", squares, limit * limit))


def _locate(shards: list[Any], ids: Tensor, strategy: str) -> tuple[Tensor, Tensor]:
    """The shard of each id, and its row there."""
    count = len(shards)
    if strategy == "mod":
        return ids % count, ids // count
    if strategy != "div":
        raise ValueError(f"Unrecognized partition strategy: {strategy}")
    lengths = [
        shape(shard)[0] if shard.shape[0].value is None else shard.shape[0].value
        for shard in shards
    ]
    total = as_type(convert_to_tensor(sum(lengths)), ids.dtype.base_dtype)
    # The first `extras` shards have one row more than the others.
    least, extras = total // count, total % count
    shard = apply("Maximum", ids // (least + 1), (ids - extras) // least)
    return shard, arrays.where(shard < extras, ids % (least + 1), (ids - extras) % least)


def embedding_lookup(
    params: Any,
    ids: Operand,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Operand = None,
) -> Tensor:
    """Take the rows `ids` of the table `params`, giving `ids.shape + params.shape[1:]`.

    An id outside the table fails the run, though TensorFlow on a GPU gives zeros. A list of tables
    is one table, dealt out by `partition_strategy`. The gradient is IndexedSlices.
    """
    with name_scope(name, "embedding_lookup", [params, ids]) as scope:
        shards = _shards(params)
        ids = convert_to_tensor(ids, name="ids")
        if len(shards) == 1:
            return identity(_clipped(indexing.gather(shards[0], ids, name=scope), ids, max_norm))
        flat = reshape(ids, [-1])
        homes, rows = _locate(shards, flat, partition_strategy)
        homes = as_type(homes, int32)
        wanted = indexing.dynamic_partition(rows, homes, len(shards))
        order = apply("Range", 0, arrays.size(flat), 1)
        places = indexing.dynamic_partition(order, homes, len(shards))
        found = [indexing.gather(shard, part) for shard, part in zip(shards, wanted)]
        merged = apply("ParallelDynamicStitch", places, found, name=scope)
        result = reshape(merged, arrays.concat([shape(ids), shape(merged)[1:]], 0))
        return _clipped(result, ids, max_norm)


def embedding_lookup_sparse(
    params: Any,
    sp_ids: SparseTensor,
    sp_weights: SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Operand = None,
) -> Tensor:
    """The embeddings of each row's ids, combined."""
    combiner = combiner or "mean"
    if combiner not in _COMBINERS:
        raise ValueError("combiner must be one of 'mean', 'sqrtn' or 'sum'")
    if not isinstance(sp_ids, SparseTensor):
        raise TypeError("sp_ids must be SparseTensor")
    if sp_weights is not None and not isinstance(sp_weights, SparseTensor):
        raise TypeError("sp_weights must be either None or SparseTensor")
    with name_scope(name, "embedding_lookup_sparse", [params, sp_ids]) as scope:
        segments = as_type(sp_ids.indices[:, 0], int32)
        ids, places = indexing.unique(sp_ids.values)
        rows = embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)
        if sp_weights is None:
            return apply(_COMBINERS[combiner], rows, places, segments, name=scope)
        shapes.merge(sp_ids.values.sizes, sp_weights.values.sizes)
        weights = _as_column(as_type(sp_weights.values, rows.dtype.base_dtype), rows)
        weighted = indexing.gather(rows, places) * weights
        if combiner == "sum":
            return apply("SegmentSum", weighted, segments, name=scope)
        if combiner == "mean":
            scale = apply("SegmentSum", weights, segments)
        else:
            scale = apply("Sqrt", apply("SegmentSum", weights * weights, segments))
        return apply("RealDiv", apply("SegmentSum", weighted, segments), scale, name=scope)


def _as_column(vector: Tensor, rows: Tensor) -> Tensor:
    """One value for each row, in a shape that broadcasts against the rows."""
    if rows.rank is not None:
        return reshape(vector, [-1] + [1] * (rows.rank - 1))
    return reshape(vector, arrays.concat([[-1], arrays.fill([arrays.rank(rows) - 1], 1)], 0))


def safe_embedding_lookup_sparse(
    embedding_weights: Any,
    sparse_ids: SparseTensor,
    sparse_weights: SparseTensor | None = None,
    combiner: str = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: Operand = None,
) -> Tensor:
    """As `embedding_lookup_sparse`, for any rank, passing over negative ids and empty rows."""
    with name_scope(name, "embedding_lookup", [embedding_weights, sparse_ids]):
        outer = sparse_ids.dense_shape[:-1]
        ids = sparse.reshape(sparse_ids, [apply("Prod", outer, 0), sparse_ids.dense_shape[-1]])
        is_valid, weights = ids.values >= 0, None
        if sparse_weights is not None:
            if combiner != "sum":
                is_valid &= sparse_weights.values > 0
            weights = sparse.retain(ids.with_values(sparse_weights.values), is_valid)
            weights, _ = sparse.fill_empty_rows(weights, 1)
        ids, is_empty = sparse.fill_empty_rows(sparse.retain(ids, is_valid), default_id or 0)
        rows = embedding_lookup_sparse(
            embedding_weights, ids, weights, partition_strategy, None, combiner, max_norm
        )
        if default_id is None:
            rows = arrays.where(is_empty, arrays.zeros_like(rows), rows)
        return reshape(rows, arrays.concat([as_type(outer, int32), shape(rows)[1:]], 0))
