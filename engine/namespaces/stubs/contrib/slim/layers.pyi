# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.layers import (dropout as dropout, embed_sequence as embed_sequence,
    flatten as flatten, maxout as maxout, one_hot_encoding as one_hot_encoding, repeat as repeat,
    softmax as softmax, stack as stack, unit_norm as unit_norm)
from engine.library.slim.normalizers import (batch_norm as batch_norm, bias_add as bias_add,
    group_norm as group_norm, instance_norm as instance_norm, layer_norm as layer_norm)
from engine.library.slim.weighted import (convolution2d_in_plane as conv2d_in_plane,
    convolution2d_in_plane as convolution2d_in_plane, fully_connected as fully_connected,
    linear as linear, relu as relu, relu6 as relu6, separable_convolution2d as separable_conv2d,
    separable_convolution2d as separable_convolution2d)
from engine.namespaces.stubs._factory_made.library_slim_layers import (avg_pool2d as avg_pool2d,
    avg_pool3d as avg_pool3d, max_pool2d as max_pool2d, max_pool3d as max_pool3d)
from engine.namespaces.stubs._factory_made.library_slim_weighted import (convolution1d as conv1d,
    convolution2d as conv2d, convolution2d_transpose as conv2d_transpose, convolution3d as conv3d,
    convolution3d_transpose as conv3d_transpose, convolution as convolution,
    convolution1d as convolution1d, convolution2d as convolution2d,
    convolution2d_transpose as convolution2d_transpose, convolution3d as convolution3d,
    convolution3d_transpose as convolution3d_transpose)
__all__ = ["avg_pool2d", "avg_pool3d", "batch_norm", "bias_add", "conv1d", "conv2d",
    "conv2d_in_plane", "conv2d_transpose", "conv3d", "conv3d_transpose", "convolution",
    "convolution1d", "convolution2d", "convolution2d_in_plane", "convolution2d_transpose",
    "convolution3d", "convolution3d_transpose", "dropout", "embed_sequence", "flatten",
    "fully_connected", "group_norm", "instance_norm", "layer_norm", "linear", "max_pool2d",
    "max_pool3d", "maxout", "one_hot_encoding", "relu", "relu6", "repeat", "separable_conv2d",
    "separable_convolution2d", "softmax", "stack", "unit_norm"]
