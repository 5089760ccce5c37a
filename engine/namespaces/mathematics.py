"""Arithmetic, reductions, random numbers, linear algebra, losses, metrics and distributions."""

from engine.namespaces.table import TOP, export

MATH_OPS = ("python.ops.math_ops", "python.ops.gen_math_ops")
MATH = (TOP, "math", *MATH_OPS)

export(
    "builders.math",
    """abs accumulate_n acos acosh add add_n angle asin asinh atan atan2 atanh betainc ceil conj
    cos cosh digamma divide=truediv equal erf erfc exp expm1 floor floordiv floormod greater
    greater_equal igamma igammac imag is_finite is_inf is_nan less less_equal lgamma log log1p
    log_sigmoid logical_and logical_not logical_or logical_xor maximum minimum mod=floormod
    multiply negative not_equal polygamma pow real reciprocal rint round rsqrt scalar_mul sigmoid
    sign sin sinh sqrt square squared_difference subtract tan tanh truediv zeta""",
    *MATH,
)
export(
    "builders.math",
    """bessel_i0 bessel_i0e bessel_i1 bessel_i1e divide_no_nan=div_no_nan erfinv multiply_no_nan
    ndtri nextafter polyval reciprocal_no_nan xdivy xlog1py xlogy""",
    "math",
    *MATH_OPS,
)
export(
    "builders.math",
    """cast complex cross div div_no_nan floor_div matmul realdiv saturate_cast to_bfloat16
    to_complex64 to_complex128 to_double to_float to_int32 to_int64 truncatediv truncatemod""",
    TOP,
    *MATH_OPS,
)
# The names of TensorFlow 0.x.
export(
    "builders.math",
    "batch_matmul complex_abs=abs inv=reciprocal mul=multiply neg=negative sub=subtract",
    TOP,
    *MATH_OPS,
)
export("builders.math", "cast complex saturate_cast", "dtypes")
export("builders.math", "sigmoid tanh", "nn", "python.ops.nn")
export("builders.math", "is_finite is_inf is_nan", "debugging")
export(
    "builders.math",
    "check_numerics verify_tensor_all_finite assert_all_finite=verify_tensor_all_finite",
    "debugging",
)
export("builders.math", "add_check_numerics_ops check_numerics verify_tensor_all_finite")
export("builders.math", "lbeta", TOP, "math")
export("builders.math", "check_numerics", "python.ops.array_ops")
export(
    "builders.math",
    "bitwise_and bitwise_or bitwise_xor invert left_shift population_count right_shift",
    "bitwise",
)

export(
    "builders.reductions",
    """argmax argmin count_nonzero cumprod cumsum reduce_all reduce_any reduce_logsumexp reduce_max
    reduce_mean reduce_min reduce_prod reduce_sum""",
    *MATH,
)
export(
    "builders.reductions",
    "cumulative_logsumexp reduce_euclidean_norm reduce_std reduce_variance",
    "math",
    *MATH_OPS,
)
export("builders.reductions", "arg_max arg_min lin_space=linspace linspace range", TOP, *MATH_OPS)
export(
    "builders.clipping",
    "clip_by_average_norm clip_by_global_norm clip_by_norm clip_by_value global_norm",
    TOP,
    "python.ops.clip_ops",
)

export(
    "builders.random",
    """multinomial random_crop random_gamma random_normal random_poisson random_shuffle
    random_uniform truncated_normal""",
    TOP,
    "python.ops.random_ops",
)
export("builders.random", "get_seed set_random_seed", TOP, "random", "python.framework.random_seed")
export(
    "builders.random",
    """categorical gamma=random_gamma multinomial normal=random_normal poisson=random_poisson
    shuffle=random_shuffle stateless_normal stateless_truncated_normal stateless_uniform
    truncated_normal uniform=random_uniform""",
    "random",
)
export("builders.random", "random_crop", "image")

export(
    "builders.segments",
    """segment_max segment_mean segment_min segment_prod segment_sum unsorted_segment_max
    unsorted_segment_mean unsorted_segment_min unsorted_segment_prod unsorted_segment_sqrt_n
    unsorted_segment_sum""",
    *MATH,
)
export(
    "builders.segments",
    "sparse_segment_mean sparse_segment_sqrt_n sparse_segment_sum",
    TOP,
    *MATH_OPS,
)
export(
    "builders.segments",
    """segment_mean=sparse_segment_mean segment_sqrt_n=sparse_segment_sqrt_n
    segment_sum=sparse_segment_sum""",
    "sparse",
)
export("builders.ordering", "argsort histogram_fixed_width searchsorted sort")
export("builders.ordering", "argsort sort", "contrib.framework")
export("builders.ordering", "bincount confusion_matrix", *MATH)
export("builders.ordering", "confusion_matrix", "contrib.metrics")
export("builders.ordering", "in_top_k top_k", "nn", "math", "python.ops.nn", "python.ops.nn_ops")
export("builders.ordering", "nth_element", "contrib.nn", "python.ops.nn_ops")
export("builders.ordering", "bucketize _bucketize=bucketize", *MATH_OPS)

export(
    "builders.linalg",
    """cholesky cholesky_solve eye matrix_determinant matrix_inverse matrix_solve matrix_solve_ls
    matrix_square_root matrix_triangular_solve norm qr self_adjoint_eig self_adjoint_eigvals svd""",
    TOP,
    "python.ops.linalg_ops",
)
export(
    "builders.linalg",
    "diag diag_part matrix_band_part matrix_diag matrix_diag_part matrix_set_diag",
    TOP,
    "python.ops.array_ops",
)
export("builders.linalg", "einsum tensordot trace", TOP, "linalg", *MATH_OPS)
export(
    "builders.linalg",
    """LinearOperatorLowerTriangular adjoint band_part=matrix_band_part cholesky cholesky_solve
    det=matrix_determinant diag=matrix_diag diag_part=matrix_diag_part eigh=self_adjoint_eig
    eigvalsh=self_adjoint_eigvals eye inv=matrix_inverse logdet lstsq=matrix_solve_ls matvec norm
    qr set_diag=matrix_set_diag slogdet solve=matrix_solve sqrtm=matrix_square_root svd
    tensor_diag=diag tensor_diag_part=diag_part triangular_solve=matrix_triangular_solve
    lu tridiagonal_matmul tridiagonal_solve""",
    "linalg",
)
export("builders.math", "cross matmul", "linalg")
export("builders.clipping", "global_norm", "linalg")
# In TensorFlow 0.x, only these spellings took batches.
export(
    "builders.linalg",
    """batch_cholesky=cholesky batch_matrix_band_part=matrix_band_part
    batch_matrix_determinant=matrix_determinant batch_matrix_diag=matrix_diag
    batch_matrix_diag_part=matrix_diag_part batch_matrix_inverse=matrix_inverse
    batch_matrix_solve=matrix_solve batch_matrix_triangular_solve=matrix_triangular_solve
    batch_svd""",
)

export("builders.spectral", "fft fft2d fft3d ifft ifft2d ifft3d", TOP, "spectral", "signal")
export("builders.spectral", "irfft irfft2d irfft3d rfft rfft2d rfft3d", "spectral", "signal")
export(
    "builders.spectral",
    """frame hamming_window hann_window inverse_stft inverse_stft_window_fn
    linear_to_mel_weight_matrix mfccs_from_log_mel_spectrograms overlap_and_add stft""",
    "signal",
    "contrib.signal",
)

export(
    "library.scoring.losses",
    """Reduction absolute_difference add_loss compute_weighted_loss cosine_distance get_losses
    get_regularization_loss get_regularization_losses get_total_loss hinge_loss huber_loss log_loss
    mean_pairwise_squared_error mean_squared_error sigmoid_cross_entropy softmax_cross_entropy
    sparse_softmax_cross_entropy""",
    "losses",
    "python.ops.losses.losses",
)
export(
    "library.scoring.metrics",
    """accuracy auc false_negatives false_positives mean mean_absolute_error mean_iou
    mean_squared_error percentage_below precision precision_at_thresholds recall
    recall_at_thresholds root_mean_squared_error true_negatives true_positives
    mean_per_class_accuracy false_negatives_at_thresholds false_positives_at_thresholds
    true_negatives_at_thresholds true_positives_at_thresholds""",
    "metrics",
    "python.ops.metrics",
)
OLD_LOSSES = ("contrib.losses", "contrib.slim.losses")
OLD_METRICS = ("contrib.metrics", "contrib.slim.metrics")
export(
    "library.scoring.losses",
    "add_loss get_losses get_regularization_losses get_total_loss",
    *OLD_LOSSES,
)
export(
    "library.scoring.contrib",
    """absolute_difference hinge_loss log_loss mean_squared_error sigmoid_cross_entropy
    softmax_cross_entropy sparse_softmax_cross_entropy""",
    *OLD_LOSSES,
)
export("library.scoring.metrics", "streaming_mean=mean", *OLD_METRICS)
export(
    "library.scoring.contrib",
    """accuracy aggregate_metric_map aggregate_metrics f1_score streaming_accuracy streaming_auc
    streaming_false_negatives streaming_false_positives streaming_mean_absolute_error
    streaming_mean_iou streaming_mean_squared_error streaming_precision streaming_recall
    streaming_recall_at_k streaming_root_mean_squared_error streaming_true_negatives
    streaming_true_positives""",
    *OLD_METRICS,
)
export(
    "library.distributions",
    "Bernoulli Beta Categorical Normal Uniform kl_divergence",
    "distributions",
    "contrib.distributions",
)
export("library.distributions", "MultivariateNormalDiag", "contrib.distributions")
