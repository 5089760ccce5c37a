"""Settings, the smaller parts of contrib, and inner modules that scripts import from."""

from engine.namespaces.table import TOP, alias, export

SETTINGS = "library.scripting.settings"

export(
    SETTINGS,
    "list_physical_devices set_memory_growth=no_effect set_visible_devices=no_effect",
    "config",
    "config.experimental",
)
export(SETTINGS, "set_verbosity=no_effect", "autograph")
export(SETTINGS, "replica_device_setter", "train")
export(SETTINGS, "ModeKeys", "contrib.learn")
export(
    SETTINGS,
    "deprecated=unchanged deprecated_arg_values=unchanged deprecated_args=unchanged",
    "contrib.framework",
    "python.util.deprecation",
)
export(SETTINGS, "tf_export=unchanged", "python.util.tf_export")
# Scripts import tfdbg and seldom use it, so only its names are refused.
export(SETTINGS, "", "python.debug")

export("library.scripting.staging", "StagingArea", "contrib.staging", "python.ops.data_flow_ops")
export(
    "library.checkpoint_utils",
    "print_tensors_in_checkpoint_file",
    "python.tools.inspect_checkpoint",
)
export(
    "library.rnn.crf",
    """crf_binary_score crf_decode crf_log_likelihood crf_log_norm crf_sequence_score
    crf_unary_score viterbi_decode""",
    "contrib.crf",
)
export(
    "library.training.variants",
    "AdamWOptimizer LazyAdamOptimizer MomentumWOptimizer NadamOptimizer",
    "contrib.opt",
)
export(
    "library.scale_distributions",
    "Exponential Gamma Laplace",
    "distributions",
    "contrib.distributions",
)
export(
    "library.warping", "angles_to_projective_transforms rotate transform translate", "contrib.image"
)
export("library.slim.vgg", "vgg_16 vgg_19 vgg_a vgg_arg_scope", "contrib.slim.python.slim.nets.vgg")
export(
    "library.slim.optimizing",
    "clip_gradient_norms create_train_op=create_transforming_train_op multiply_gradients",
    "contrib.training",
)

export("builders.graphs", "executing_eagerly", "python.eager.context")
export("builders.graphs", "get_name_scope", "python.framework.ops")
export(
    "builders.initializers",
    """Constant GlorotNormal GlorotUniform Ones Orthogonal RandomNormal RandomUniform
    TruncatedNormal VarianceScaling Zeros""",
    "python.ops.init_ops",
)
export(
    "library.rnn.base", "_zero_state_tensors=zeros_of assert_like_rnncell=check_cell", "nn.rnn_cell"
)

alias(TOP, "python.ops.standard_ops")
alias("contrib.crf", "contrib.crf.python.ops.crf")
alias("contrib.framework", "contrib.framework.python.framework.checkpoint_utils")
alias("contrib.rnn", "contrib.rnn.python.ops.rnn")
alias("nn.rnn_cell", "contrib.rnn.core_rnn_cell", "contrib.rnn.python.ops.core_rnn_cell_impl")
alias("layers", "python.layers.layers")
alias("losses", "python.ops.losses.losses_impl")
alias("python.ops.array_ops", "python.ops.gen_array_ops")
alias("python.ops.control_flow_ops", "python.control_flow_ops")
alias("python.ops.math_ops", "python.ops.special_math_ops")
alias("python.ops.state_ops", "python.ops.gen_state_ops")
alias("python.pywrap_tensorflow", "pywrap_tensorflow")
alias("saved_model.signature_def_utils", "python.saved_model.signature_def_utils_impl")
