# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.sparse.functions import (add as add, concat as concat,
    expand_dims as expand_dims, eye as eye, fill_empty_rows as fill_empty_rows,
    from_dense as from_dense, mask as mask, sparse_dense_matmul as matmul, maximum as maximum,
    merge as merge, minimum as minimum, reorder as reorder, reset_shape as reset_shape,
    reshape as reshape, retain as retain, slice as slice, softmax as softmax,
    sparse_dense_matmul as sparse_dense_matmul, split as split, to_dense as to_dense,
    to_indicator as to_indicator, transpose as transpose)
from engine.builders.sparse.sparse_tensor import (SparseTensor as SparseTensor,
    sparse_placeholder as placeholder)
from engine.namespaces.stubs._factory_made.builders_math_segments import (sparse_segment_mean as segment_mean,
    sparse_segment_sqrt_n as segment_sqrt_n, sparse_segment_sum as segment_sum)
from engine.namespaces.stubs._factory_made.builders_sparse_functions import (reduce_max as reduce_max,
    reduce_max_sparse as reduce_max_sparse, reduce_sum as reduce_sum,
    reduce_sum_sparse as reduce_sum_sparse)
__all__ = ["SparseTensor", "add", "concat", "expand_dims", "eye", "fill_empty_rows", "from_dense",
    "mask", "matmul", "maximum", "merge", "minimum", "placeholder", "reduce_max",
    "reduce_max_sparse", "reduce_sum", "reduce_sum_sparse", "reorder", "reset_shape", "reshape",
    "retain", "segment_mean", "segment_sqrt_n", "segment_sum", "slice", "softmax",
    "sparse_dense_matmul", "split", "to_dense", "to_indicator", "transpose"]
