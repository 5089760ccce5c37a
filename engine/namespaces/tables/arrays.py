"""Shapes, joining, slicing and gathering."""

from engine.namespaces.table import TOP, alias, export

ARRAY_OPS = "python.ops.array_ops"

export(
    "builders.arrays.shapes",
    """broadcast_dynamic_shape broadcast_static_shape broadcast_to concat expand_dims fill
    invert_permutation matrix_transpose meshgrid newaxis ones ones_like pad parallel_stack rank
    reshape sequence_mask shape shape_n size split squeeze stack tile transpose unstack where
    where_v2 zeros zeros_like concat_v2=concat pack=stack unpack=unstack""",
    TOP,
    ARRAY_OPS,
)
export("builders.arrays.shapes", "ensure_shape select=where split_v=split")
export("builders.arrays.shapes", "matrix_transpose transpose=matrix_transpose", "linalg")
export("builders.arrays.shapes", "invert_permutation", "math")
export("builders.arrays.shapes", "reshape tile", "manip")
export(
    "builders.arrays.indexing",
    """batch_gather boolean_mask gather gather_nd one_hot repeat scatter_nd setdiff1d slice
    strided_slice tensor_scatter_nd_add tensor_scatter_nd_sub tensor_scatter_nd_update unique
    unique_with_counts listdiff=setdiff1d tensor_scatter_add=tensor_scatter_nd_add
    tensor_scatter_sub=tensor_scatter_nd_sub tensor_scatter_update=tensor_scatter_nd_update""",
    TOP,
    ARRAY_OPS,
)
export("builders.arrays.indexing", "gather_nd scatter_nd", "manip")
export(
    "builders.arrays.indexing", "dynamic_partition dynamic_stitch", TOP, "python.ops.data_flow_ops"
)
export("builders.sparse.indexed_slices", "IndexedSlices", TOP, "python.framework.ops")
export("builders.sparse.indexed_slices", "IndexedSlicesValue", "python.framework.ops")
export(
    "builders.arrays.rearrange",
    """batch_to_space batch_to_space_nd bitcast depth_to_space required_space_to_batch_paddings
    reverse reverse_sequence reverse_v2=reverse roll space_to_batch space_to_batch_nd
    space_to_depth""",
    TOP,
    ARRAY_OPS,
)
export("builders.arrays.rearrange", "batch_to_space_nd reverse roll space_to_batch_nd", "manip")
export("builders.arrays.rearrange", "depth_to_space space_to_batch space_to_depth", "nn")
export(
    "builders.basic.assertions",
    """assert_equal assert_greater assert_greater_equal assert_integer assert_less
    assert_less_equal assert_near assert_negative assert_non_negative assert_non_positive
    assert_none_equal assert_positive assert_proper_iterable assert_rank assert_rank_at_least
    assert_rank_in assert_same_float_dtype assert_scalar assert_type is_non_decreasing
    is_numeric_tensor is_strictly_increasing""",
    TOP,
    "debugging",
    "python.ops.check_ops",
)
export("builders.basic.assertions", "is_non_decreasing is_strictly_increasing", "math")
alias("python.ops.array_ops", "python.ops.gen_array_ops")
