"""Sparse tensors, sets and embeddings."""

from engine.namespaces.table import TOP, export

SPARSE_OPS = "python.ops.sparse_ops"
# `tf.sparse.add` is `tf.sparse_add` too, and so on.
_PREFIXED = """add concat fill_empty_rows mask maximum merge minimum reduce_max reduce_max_sparse
reduce_sum reduce_sum_sparse reorder reset_shape reshape retain slice softmax split to_indicator
transpose"""

export(
    "builders.sparse.sparse_tensor",
    "SparseTensor SparseTensorValue convert_to_tensor_or_sparse_tensor",
    TOP,
    "python.framework.sparse_tensor",
)
export("builders.sparse.sparse_tensor", "sparse_placeholder", TOP, "python.ops.array_ops")
export("builders.sparse.sparse_tensor", "SparseTensor placeholder=sparse_placeholder", "sparse")
export(
    "builders.sparse.functions",
    f"""{_PREFIXED} expand_dims eye from_dense sparse_dense_matmul matmul=sparse_dense_matmul
    to_dense""",
    "sparse",
)
export(
    "builders.sparse.functions",
    " ".join(f"sparse_{n}={n}" for n in _PREFIXED.split()),
    TOP,
    SPARSE_OPS,
)
export(
    "builders.sparse.functions",
    """sparse_tensor_dense_matmul=sparse_dense_matmul sparse_tensor_to_dense=to_dense
    sparse_to_dense""",
    TOP,
    SPARSE_OPS,
)
export("builders.sparse.functions", "edit_distance", TOP, "python.ops.array_ops")
export(
    "builders.sparse.functions",
    """set_difference set_intersection set_size set_union difference=set_difference
    intersection=set_intersection size=set_size union=set_union""",
    "sets",
)
export(
    "builders.nn.embedding",
    "embedding_lookup embedding_lookup_sparse safe_embedding_lookup_sparse",
    "nn",
    "python.ops.embedding_ops",
)
