# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.arrays.rearrange import (depth_to_space as depth_to_space,
    space_to_batch as space_to_batch, space_to_depth as space_to_depth)
from engine.builders.math.ordering import (in_top_k as in_top_k, top_k as top_k)
from engine.builders.nn.activations import (bias_add as bias_add, crelu as crelu,
    dropout as dropout, elu as elu, l2_loss as l2_loss, leaky_relu as leaky_relu,
    log_softmax as log_softmax, relu as relu, relu6 as relu6, relu_layer as relu_layer,
    selu as selu, softmax as softmax, softplus as softplus, softsign as softsign, swish as swish,
    xw_plus_b as xw_plus_b, zero_fraction as zero_fraction)
from engine.builders.nn.convolution import (atrous_conv2d as atrous_conv2d,
    atrous_conv2d_transpose as atrous_conv2d_transpose, conv1d as conv1d,
    conv1d_transpose as conv1d_transpose, conv2d as conv2d,
    conv2d_backprop_filter as conv2d_backprop_filter,
    conv2d_backprop_input as conv2d_backprop_input, conv2d_transpose as conv2d_transpose,
    conv3d as conv3d, conv3d_transpose as conv3d_transpose, convolution as convolution,
    conv2d_transpose as deconv2d, depthwise_conv2d as depthwise_conv2d,
    depthwise_conv2d_native as depthwise_conv2d_native, dilation2d as dilation2d,
    erosion2d as erosion2d, separable_conv2d as separable_conv2d,
    with_space_to_batch as with_space_to_batch)
from engine.builders.nn.ctc import (ctc_beam_search_decoder as ctc_beam_search_decoder,
    ctc_beam_search_decoder_v2 as ctc_beam_search_decoder_v2,
    ctc_greedy_decoder as ctc_greedy_decoder, ctc_loss as ctc_loss)
from engine.builders.nn.embedding import (embedding_lookup as embedding_lookup,
    embedding_lookup_sparse as embedding_lookup_sparse,
    safe_embedding_lookup_sparse as safe_embedding_lookup_sparse)
from engine.builders.nn.losses import (log_poisson_loss as log_poisson_loss,
    sigmoid_cross_entropy_with_logits as sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits as softmax_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2 as softmax_cross_entropy_with_logits_v2,
    sparse_softmax_cross_entropy_with_logits as sparse_softmax_cross_entropy_with_logits,
    weighted_cross_entropy_with_logits as weighted_cross_entropy_with_logits)
from engine.builders.nn.normalization import (batch_norm_with_global_normalization as batch_norm_with_global_normalization,
    batch_normalization as batch_normalization, fused_batch_norm as fused_batch_norm,
    l2_normalize as l2_normalize, local_response_normalization as local_response_normalization,
    local_response_normalization as lrn, moments as moments, normalize_moments as normalize_moments,
    sufficient_statistics as sufficient_statistics, weighted_moments as weighted_moments)
from engine.builders.nn.pooling import (avg_pool as avg_pool, avg_pool as avg_pool2d,
    max_pool as max_pool, max_pool_with_argmax as max_pool_with_argmax, pool as pool)
from engine.builders.nn.sampling import (all_candidate_sampler as all_candidate_sampler,
    compute_accidental_hits as compute_accidental_hits,
    fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler, nce_loss as nce_loss,
    sampled_softmax_loss as sampled_softmax_loss)
from engine.library.rnn.unrolling import (bidirectional_dynamic_rnn as bidirectional_dynamic_rnn,
    static_bidirectional_rnn as bidirectional_rnn, dynamic_rnn as dynamic_rnn, raw_rnn as raw_rnn,
    static_rnn as rnn, static_bidirectional_rnn as static_bidirectional_rnn,
    static_rnn as static_rnn)
from engine.namespaces.stubs._factory_made.builders_math_elementwise import (sigmoid as sigmoid,
    tanh as tanh)
from engine.namespaces.stubs._factory_made.builders_nn_pooling import (avg_pool1d as avg_pool1d,
    avg_pool3d as avg_pool3d, avg_pool_v2 as avg_pool_v2,
    fractional_avg_pool as fractional_avg_pool, fractional_max_pool as fractional_max_pool,
    max_pool1d as max_pool1d, max_pool2d as max_pool2d, max_pool3d as max_pool3d,
    max_pool_v2 as max_pool_v2)
from engine.namespaces.stubs._factory_made.builders_nn_sampling import (learned_unigram_candidate_sampler as learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler)
from engine.namespaces.stubs.contrib import (legacy_seq2seq as seq2seq)
from engine.namespaces.stubs.nn import (rnn_cell as rnn_cell)
__all__ = ["all_candidate_sampler", "atrous_conv2d", "atrous_conv2d_transpose", "avg_pool",
    "avg_pool1d", "avg_pool2d", "avg_pool3d", "avg_pool_v2", "batch_norm_with_global_normalization",
    "batch_normalization", "bias_add", "bidirectional_dynamic_rnn", "bidirectional_rnn",
    "compute_accidental_hits", "conv1d", "conv1d_transpose", "conv2d", "conv2d_backprop_filter",
    "conv2d_backprop_input", "conv2d_transpose", "conv3d", "conv3d_transpose", "convolution",
    "crelu", "ctc_beam_search_decoder", "ctc_beam_search_decoder_v2", "ctc_greedy_decoder",
    "ctc_loss", "deconv2d", "depth_to_space", "depthwise_conv2d", "depthwise_conv2d_native",
    "dilation2d", "dropout", "dynamic_rnn", "elu", "embedding_lookup", "embedding_lookup_sparse",
    "erosion2d", "fixed_unigram_candidate_sampler", "fractional_avg_pool", "fractional_max_pool",
    "fused_batch_norm", "in_top_k", "l2_loss", "l2_normalize", "leaky_relu",
    "learned_unigram_candidate_sampler", "local_response_normalization", "log_poisson_loss",
    "log_softmax", "log_uniform_candidate_sampler", "lrn", "max_pool", "max_pool1d", "max_pool2d",
    "max_pool3d", "max_pool_v2", "max_pool_with_argmax", "moments", "nce_loss", "normalize_moments",
    "pool", "raw_rnn", "relu", "relu6", "relu_layer", "rnn", "rnn_cell",
    "safe_embedding_lookup_sparse", "sampled_softmax_loss", "selu", "separable_conv2d", "seq2seq",
    "sigmoid", "sigmoid_cross_entropy_with_logits", "softmax", "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2", "softplus", "softsign", "space_to_batch",
    "space_to_depth", "sparse_softmax_cross_entropy_with_logits", "static_bidirectional_rnn",
    "static_rnn", "sufficient_statistics", "swish", "tanh", "top_k", "uniform_candidate_sampler",
    "weighted_cross_entropy_with_logits", "weighted_moments", "with_space_to_batch", "xw_plus_b",
    "zero_fraction"]
