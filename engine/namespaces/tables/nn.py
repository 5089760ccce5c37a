"""tf.nn, except for embeddings, top-k and recurrent networks."""

from engine.namespaces.table import TOP, alias, export

NN = "nn"

alias(NN, "python.ops.nn", "python.ops.nn_ops", "python.ops.nn_impl", "python.ops.gen_nn_ops")

export(
    "builders.nn.activations",
    """bias_add crelu dropout elu l2_loss leaky_relu log_softmax relu relu6 relu_layer selu softmax
    softplus softsign swish xw_plus_b zero_fraction""",
    NN,
)
export("builders.nn.activations", "log_softmax softmax softplus softsign zero_fraction", "math")
export(
    "builders.nn.convolution",
    """atrous_conv2d atrous_conv2d_transpose conv1d conv1d_transpose conv2d conv2d_backprop_filter
    conv2d_backprop_input conv2d_transpose conv3d conv3d_transpose convolution
    deconv2d=conv2d_transpose depthwise_conv2d depthwise_conv2d_native dilation2d erosion2d
    separable_conv2d with_space_to_batch""",
    NN,
)
export("builders.nn.convolution", "conv1d_transpose", "contrib.nn")
export("builders.nn.convolution", "extract_image_patches", TOP, "image")
export("builders.nn.convolution", "extract_volume_patches", TOP)
export("builders.nn.convolution", "extract_patches=extract_image_patches", "image")
export(
    "builders.nn.pooling",
    """avg_pool avg_pool1d avg_pool2d=avg_pool avg_pool3d avg_pool_v2 max_pool max_pool1d
    max_pool2d max_pool3d max_pool_v2 max_pool_with_argmax pool fractional_avg_pool
    fractional_max_pool""",
    NN,
)
export("builders.nn.pooling", "_max_pool_grad=max_pool_grad max_pool_grad", "python.ops.gen_nn_ops")
export(
    "builders.nn.normalization",
    """batch_norm_with_global_normalization batch_normalization fused_batch_norm l2_normalize
    local_response_normalization lrn=local_response_normalization moments normalize_moments
    sufficient_statistics weighted_moments""",
    NN,
)
export("builders.nn.normalization", "l2_normalize", "math", "linalg")
export(
    "builders.nn.losses",
    """log_poisson_loss sigmoid_cross_entropy_with_logits softmax_cross_entropy_with_logits
    softmax_cross_entropy_with_logits_v2 sparse_softmax_cross_entropy_with_logits
    weighted_cross_entropy_with_logits""",
    NN,
)
export(
    "builders.nn.sampling",
    """all_candidate_sampler fixed_unigram_candidate_sampler learned_unigram_candidate_sampler
    log_uniform_candidate_sampler uniform_candidate_sampler""",
    NN,
    "random",
)
export("builders.nn.sampling", "compute_accidental_hits nce_loss sampled_softmax_loss", NN)
export(
    "builders.nn.ctc",
    "ctc_beam_search_decoder ctc_beam_search_decoder_v2 ctc_greedy_decoder ctc_loss",
    NN,
    "python.ops.ctc_ops",
)
export(
    "builders.nn.quantization",
    """dequantize fake_quant_with_min_max_args fake_quant_with_min_max_vars
    fake_quant_with_min_max_vars_per_channel quantize""",
    TOP,
    "quantization",
)
alias("losses", "python.ops.losses.losses_impl")
