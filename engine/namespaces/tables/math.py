"""Arithmetic, reductions, sorting and spectra."""

from engine.namespaces.table import TOP, alias, export

MATH_OPS = ("python.ops.math_ops", "python.ops.gen_math_ops")
MATH = (TOP, "math", *MATH_OPS)

export(
    "builders.math.elementwise",
    """abs accumulate_n acos acosh add add_n angle asin asinh atan atan2 atanh ceil conj
    cos cosh digamma divide=truediv equal erf erfc exp expm1 floor floordiv floormod greater
    greater_equal imag is_finite is_inf is_nan less less_equal lgamma log log1p
    log_sigmoid logical_and logical_not logical_or logical_xor maximum minimum mod=floormod
    multiply negative not_equal pow real reciprocal rint round rsqrt scalar_mul sigmoid
    sign sin sinh sqrt square squared_difference subtract tan tanh truediv""",
    *MATH,
)
export(
    "builders.math.elementwise",
    """bessel_i0e bessel_i1e divide_no_nan=div_no_nan erfinv multiply_no_nan
    ndtri nextafter reciprocal_no_nan xdivy xlog1py xlogy""",
    "math",
    *MATH_OPS,
)
export(
    "builders.math.elementwise",
    """cast complex div div_no_nan floor_div realdiv saturate_cast to_bfloat16
    to_complex64 to_complex128 to_double to_float to_int32 to_int64 truncatediv truncatemod""",
    TOP,
    *MATH_OPS,
)
# The names of TensorFlow 0.x.
export(
    "builders.math.elementwise",
    "complex_abs=abs inv=reciprocal mul=multiply neg=negative sub=subtract",
    TOP,
    *MATH_OPS,
)
export("builders.math.elementwise", "cast complex saturate_cast", "dtypes")
export("builders.math.elementwise", "sigmoid tanh", "nn", "python.ops.nn")
export("builders.math.elementwise", "is_finite is_inf is_nan", "debugging")
export(
    "builders.math.elementwise",
    "check_numerics verify_tensor_all_finite assert_all_finite=verify_tensor_all_finite",
    "debugging",
)
export(
    "builders.math.elementwise", "add_check_numerics_ops check_numerics verify_tensor_all_finite"
)
export("builders.math.special", "betainc igamma igammac polygamma zeta", *MATH)
export("builders.math.special", "bessel_i0 bessel_i1 polyval", "math", *MATH_OPS)
export("builders.math.special", "lbeta", TOP, "math")
export("builders.math.elementwise", "check_numerics", "python.ops.array_ops")
export(
    "builders.math.elementwise",
    "bitwise_and bitwise_or bitwise_xor invert left_shift population_count right_shift",
    "bitwise",
)

export(
    "builders.math.reductions",
    """argmax argmin count_nonzero cumprod cumsum reduce_all reduce_any reduce_logsumexp reduce_max
    reduce_mean reduce_min reduce_prod reduce_sum""",
    *MATH,
)
export(
    "builders.math.reductions",
    "cumulative_logsumexp reduce_euclidean_norm reduce_std reduce_variance",
    "math",
    *MATH_OPS,
)
export(
    "builders.math.reductions", "arg_max arg_min lin_space=linspace linspace range", TOP, *MATH_OPS
)
export(
    "builders.math.clipping",
    "clip_by_average_norm clip_by_global_norm clip_by_norm clip_by_value global_norm",
    TOP,
    "python.ops.clip_ops",
)


export(
    "builders.math.segments",
    """segment_max segment_mean segment_min segment_prod segment_sum unsorted_segment_max
    unsorted_segment_mean unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n
    unsorted_segment_sum""",
    *MATH,
)
export(
    "builders.math.segments",
    "sparse_segment_mean sparse_segment_sqrt_n sparse_segment_sum",
    TOP,
    *MATH_OPS,
)
export(
    "builders.math.segments",
    """segment_mean=sparse_segment_mean segment_sqrt_n=sparse_segment_sqrt_n
    segment_sum=sparse_segment_sum""",
    "sparse",
)
export("builders.math.ordering", "argsort histogram_fixed_width searchsorted sort")
export("builders.math.ordering", "argsort sort", "contrib.framework")
export("builders.math.ordering", "bincount confusion_matrix", *MATH)
export("builders.math.ordering", "confusion_matrix", "contrib.metrics")
export(
    "builders.math.ordering", "in_top_k top_k", "nn", "math", "python.ops.nn", "python.ops.nn_ops"
)
export("builders.math.ordering", "nth_element", "contrib.nn", "python.ops.nn_ops")
export("builders.math.ordering", "bucketize _bucketize=bucketize", *MATH_OPS)

export("builders.math.clipping", "global_norm", "linalg")

export("builders.math.spectral", "fft fft2d fft3d ifft ifft2d ifft3d", TOP, "spectral", "signal")
export("builders.math.spectral", "irfft irfft2d irfft3d rfft rfft2d rfft3d", "spectral", "signal")
export(
    "builders.math.spectral",
    """frame hamming_window hann_window inverse_stft inverse_stft_window_fn
    linear_to_mel_weight_matrix mfccs_from_log_mel_spectrograms overlap_and_add stft""",
    "signal",
    "contrib.signal",
)

alias("python.ops.math_ops", "python.ops.special_math_ops")
