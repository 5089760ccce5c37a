"""tf.layers, contrib.layers, contrib.framework and slim."""

from engine.namespaces.table import alias, export

export("library.layers.base", "Layer", "layers", "python.layers.base")
export("library.layers.input_spec", "InputSpec", "layers", "python.layers.base")
export(
    "library.layers.dense",
    "Dense Dropout Flatten dense dropout flatten",
    "layers",
    "python.layers.core",
)
export(
    "library.layers.convolutional",
    """Conv1D Conv2D Conv2DTranspose Conv3D Conv3DTranspose SeparableConv1D SeparableConv2D conv1d
    conv2d conv2d_transpose conv3d conv3d_transpose separable_conv1d separable_conv2d""",
    "layers",
    "python.layers.convolutional",
)
export(
    "library.layers.convolutional",
    """AveragePooling1D AveragePooling2D AveragePooling3D MaxPooling1D MaxPooling2D MaxPooling3D
    average_pooling1d average_pooling2d average_pooling3d max_pooling1d max_pooling2d
    max_pooling3d""",
    "layers",
    "python.layers.pooling",
)
export(
    "library.layers.batch_norm",
    "BatchNormalization batch_normalization",
    "layers",
    "python.layers.normalization",
)

SLIM = "contrib.slim"
INNER = "contrib.layers.python.layers"
CONTRIB = ("contrib.layers", INNER, SLIM)
LAYERS = (*CONTRIB, f"{INNER}.layers", f"{SLIM}.layers")
FRAMEWORK = ("contrib.framework", "contrib.framework.python.ops", SLIM)
NETS = f"{SLIM}.python.slim.nets"

export(
    "library.slim.weighted",
    """conv1d=convolution1d conv2d=convolution2d conv2d_in_plane=convolution2d_in_plane
    conv2d_transpose=convolution2d_transpose conv3d=convolution3d
    conv3d_transpose=convolution3d_transpose convolution convolution1d convolution2d
    convolution2d_in_plane convolution2d_transpose convolution3d convolution3d_transpose
    fully_connected linear relu relu6 separable_conv2d=separable_convolution2d
    separable_convolution2d""",
    *LAYERS,
)
export(
    "library.slim.normalizers", "batch_norm bias_add group_norm instance_norm layer_norm", *LAYERS
)
export(
    "library.slim.layers",
    """avg_pool2d avg_pool3d dropout embed_sequence flatten max_pool2d max_pool3d maxout
    one_hot_encoding repeat softmax stack unit_norm""",
    *LAYERS,
)
export(
    "builders.variables.initializers",
    "variance_scaling_initializer xavier_initializer xavier_initializer_conv2d=xavier_initializer",
    *CONTRIB,
    f"{INNER}.initializers",
    f"{SLIM}.initializers",
)
export(
    "builders.variables.regularizers",
    "apply_regularization l1_l2_regularizer l1_regularizer l2_regularizer sum_regularizer",
    *CONTRIB,
    f"{INNER}.regularizers",
    f"{SLIM}.regularizers",
)
export(
    "library.slim.utils",
    """append_tensor_alias channel_dimension collect_named_outputs convert_collection_to_dict
    first_dimension get_tensor_aliases get_variable_collections last_dimension two_element_tuple""",
    f"{INNER}.utils",
)
alias(f"{INNER}.utils", f"{SLIM}.utils")
export(
    "library.slim.arg_scope",
    "add_arg_scope arg_scope arg_scope_func_key current_arg_scope has_arg_scope",
    *FRAMEWORK,
)
export(
    "library.slim.variables",
    """add_model_variable assign_from_checkpoint assign_from_values
    assign_from_values_fn filter_variables get_local_variables get_model_variables
    get_trainable_variables get_unique_variable get_variables get_variables_by_name
    get_variables_by_suffix get_variables_to_restore global_variable local_variable model_variable
    variable""",
    *FRAMEWORK,
    "contrib.framework.python.ops.variables",
    f"{SLIM}.variables",
)
export("library.slim.variables", "analyze_vars", f"{SLIM}.model_analyzer")
export(
    "library.slim.resnet",
    "Block conv2d_same resnet_arg_scope stack_blocks_dense subsample",
    f"{NETS}.resnet_utils",
)
export(
    "library.slim.resnet",
    """bottleneck resnet_arg_scope resnet_v1 resnet_v1_50 resnet_v1_101 resnet_v1_152 resnet_v1_200
    resnet_v1_block""",
    f"{NETS}.resnet_v1",
)
alias(NETS, f"{SLIM}.nets")
export("library.slim.optimizing", "OPTIMIZER_CLS_NAMES OPTIMIZER_SUMMARIES optimize_loss", *CONTRIB)
export(
    "library.slim.optimizing",
    "clip_gradient_norms create_train_op multiply_gradients",
    f"{SLIM}.learning",
)
export("library.slim.evaluation", "evaluate_once evaluation_loop", f"{SLIM}.evaluation")
export("library.slim.vgg", "vgg_16 vgg_19 vgg_a vgg_arg_scope", "contrib.slim.python.slim.nets.vgg")
export(
    "library.slim.optimizing",
    "clip_gradient_norms create_train_op=create_transforming_train_op multiply_gradients",
    "contrib.training",
)
alias("layers", "python.layers.layers")
