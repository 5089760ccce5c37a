# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.variables.initializers import (variance_scaling_initializer as variance_scaling_initializer,
    xavier_initializer as xavier_initializer, xavier_initializer as xavier_initializer_conv2d)
from engine.builders.variables.regularizers import (apply_regularization as apply_regularization,
    l1_l2_regularizer as l1_l2_regularizer, l1_regularizer as l1_regularizer,
    l2_regularizer as l2_regularizer, sum_regularizer as sum_regularizer)
from engine.library.saving.checkpoint_utils import (assign_from_checkpoint_fn as assign_from_checkpoint_fn)
from engine.library.slim.arg_scope import (add_arg_scope as add_arg_scope, arg_scope as arg_scope,
    arg_scope_func_key as arg_scope_func_key, current_arg_scope as current_arg_scope,
    has_arg_scope as has_arg_scope)
from engine.library.slim.layers import (dropout as dropout, embed_sequence as embed_sequence,
    flatten as flatten, maxout as maxout, one_hot_encoding as one_hot_encoding, repeat as repeat,
    softmax as softmax, stack as stack, unit_norm as unit_norm)
from engine.library.slim.normalizers import (batch_norm as batch_norm, bias_add as bias_add,
    group_norm as group_norm, instance_norm as instance_norm, layer_norm as layer_norm)
from engine.library.slim.optimizing import (OPTIMIZER_CLS_NAMES as OPTIMIZER_CLS_NAMES,
    OPTIMIZER_SUMMARIES as OPTIMIZER_SUMMARIES, optimize_loss as optimize_loss)
from engine.library.slim.variables import (add_model_variable as add_model_variable,
    assign_from_checkpoint as assign_from_checkpoint, assign_from_values as assign_from_values,
    assign_from_values_fn as assign_from_values_fn, filter_variables as filter_variables,
    get_local_variables as get_local_variables, get_model_variables as get_model_variables,
    get_trainable_variables as get_trainable_variables, get_unique_variable as get_unique_variable,
    get_variables as get_variables, get_variables_by_name as get_variables_by_name,
    get_variables_by_suffix as get_variables_by_suffix,
    get_variables_to_restore as get_variables_to_restore, model_variable as model_variable,
    variable as variable)
from engine.library.slim.weighted import (convolution2d_in_plane as conv2d_in_plane,
    convolution2d_in_plane as convolution2d_in_plane, fully_connected as fully_connected,
    linear as linear, relu as relu, relu6 as relu6, separable_convolution2d as separable_conv2d,
    separable_convolution2d as separable_convolution2d)
from engine.library.training.global_step import (assert_global_step as assert_global_step,
    create_global_step as create_global_step, get_global_step as get_global_step,
    get_or_create_global_step as get_or_create_global_step)
from engine.namespaces.stubs._factory_made.library_slim_layers import (avg_pool2d as avg_pool2d,
    avg_pool3d as avg_pool3d, max_pool2d as max_pool2d, max_pool3d as max_pool3d)
from engine.namespaces.stubs._factory_made.library_slim_variables import (global_variable as global_variable,
    local_variable as local_variable)
from engine.namespaces.stubs._factory_made.library_slim_weighted import (convolution1d as conv1d,
    convolution2d as conv2d, convolution2d_transpose as conv2d_transpose, convolution3d as conv3d,
    convolution3d_transpose as conv3d_transpose, convolution as convolution,
    convolution1d as convolution1d, convolution2d as convolution2d,
    convolution2d_transpose as convolution2d_transpose, convolution3d as convolution3d,
    convolution3d_transpose as convolution3d_transpose)
from engine.namespaces.stubs.contrib.slim import (dataset as dataset,
    dataset_data_provider as dataset_data_provider, evaluation as evaluation,
    initializers as initializers, layers as layers, learning as learning, losses as losses,
    metrics as metrics, model_analyzer as model_analyzer, nets as nets,
    parallel_reader as parallel_reader, prefetch_queue as prefetch_queue,
    regularizers as regularizers, tfexample_decoder as tfexample_decoder, utils as utils,
    variables as variables)
python: Any
__all__ = ["OPTIMIZER_CLS_NAMES", "OPTIMIZER_SUMMARIES", "add_arg_scope", "add_model_variable",
    "apply_regularization", "arg_scope", "arg_scope_func_key", "assert_global_step",
    "assign_from_checkpoint", "assign_from_checkpoint_fn", "assign_from_values",
    "assign_from_values_fn", "avg_pool2d", "avg_pool3d", "batch_norm", "bias_add", "conv1d",
    "conv2d", "conv2d_in_plane", "conv2d_transpose", "conv3d", "conv3d_transpose", "convolution",
    "convolution1d", "convolution2d", "convolution2d_in_plane", "convolution2d_transpose",
    "convolution3d", "convolution3d_transpose", "create_global_step", "current_arg_scope",
    "dataset", "dataset_data_provider", "dropout", "embed_sequence", "evaluation",
    "filter_variables", "flatten", "fully_connected", "get_global_step", "get_local_variables",
    "get_model_variables", "get_or_create_global_step", "get_trainable_variables",
    "get_unique_variable", "get_variables", "get_variables_by_name", "get_variables_by_suffix",
    "get_variables_to_restore", "global_variable", "group_norm", "has_arg_scope", "initializers",
    "instance_norm", "l1_l2_regularizer", "l1_regularizer", "l2_regularizer", "layer_norm",
    "layers", "learning", "linear", "local_variable", "losses", "max_pool2d", "max_pool3d",
    "maxout", "metrics", "model_analyzer", "model_variable", "nets", "one_hot_encoding",
    "optimize_loss", "parallel_reader", "prefetch_queue", "python", "regularizers", "relu", "relu6",
    "repeat", "separable_conv2d", "separable_convolution2d", "softmax", "stack", "sum_regularizer",
    "tfexample_decoder", "unit_norm", "utils", "variable", "variables",
    "variance_scaling_initializer", "xavier_initializer", "xavier_initializer_conv2d"]
