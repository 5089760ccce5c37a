# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def convolution(inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1,
    padding: str = 'SAME', data_format: str | None = None, rate: Any = 1, activation_fn: Any = ...,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = ...,
    weights_regularizer: Any = None, biases_initializer: Any = ..., biases_regularizer: Any = None,
    reuse: Any = None, variables_collections: Any = None, outputs_collections: Any = None,
    trainable: bool = True, scope: Any = None) -> Any:
    """Convolve one to three spatial axes with new weights.

    The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases. """
def convolution1d(inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1,
    padding: str = 'SAME', data_format: str | None = None, rate: Any = 1, activation_fn: Any = ...,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = ...,
    weights_regularizer: Any = None, biases_initializer: Any = ..., biases_regularizer: Any = None,
    reuse: Any = None, variables_collections: Any = None, outputs_collections: Any = None,
    trainable: bool = True, scope: Any = None) -> Any:
    """Convolve [batch, steps, channels] with new weights.

    The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases. """
def convolution2d(inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1,
    padding: str = 'SAME', data_format: str | None = None, rate: Any = 1, activation_fn: Any = ...,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = ...,
    weights_regularizer: Any = None, biases_initializer: Any = ..., biases_regularizer: Any = None,
    reuse: Any = None, variables_collections: Any = None, outputs_collections: Any = None,
    trainable: bool = True, scope: Any = None) -> Any:
    """Convolve [batch, height, width, channels], giving `num_outputs` channels.

    The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases. """
def convolution2d_transpose(inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1,
    padding: str = 'SAME', data_format: str | None = None, activation_fn: Any = ...,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = ...,
    weights_regularizer: Any = None, biases_initializer: Any = ..., biases_regularizer: Any = None,
    reuse: Any = None, variables_collections: Any = None, outputs_collections: Any = None,
    trainable: bool = True, scope: Any = None) -> Any:
    """Enlarge [batch, height, width, channels] by `stride`.

    The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases. """
def convolution3d(inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1,
    padding: str = 'SAME', data_format: str | None = None, rate: Any = 1, activation_fn: Any = ...,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = ...,
    weights_regularizer: Any = None, biases_initializer: Any = ..., biases_regularizer: Any = None,
    reuse: Any = None, variables_collections: Any = None, outputs_collections: Any = None,
    trainable: bool = True, scope: Any = None) -> Any:
    """Convolve [batch, depth, height, width, channels] with new weights.

    The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases. """
def convolution3d_transpose(inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1,
    padding: str = 'SAME', data_format: str | None = None, activation_fn: Any = ...,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = ...,
    weights_regularizer: Any = None, biases_initializer: Any = ..., biases_regularizer: Any = None,
    reuse: Any = None, variables_collections: Any = None, outputs_collections: Any = None,
    trainable: bool = True, scope: Any = None) -> Any:
    """Enlarge volumes by `stride`.

    The defaults are "SAME" padding and ReLU. With a `normalizer_fn` there are no biases. """
