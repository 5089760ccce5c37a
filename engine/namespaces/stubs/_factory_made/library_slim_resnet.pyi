# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def resnet_v1_101(inputs: Any, num_classes: int | None = None, is_training: Any = True,
    global_pool: bool = True, output_stride: int | None = None, reuse: Any = None,
    scope: Any = 'resnet_v1_101') -> Any:
    """Build a ResNet of 101 layers.

    Returns the output, and a dict of inner tensors. Use it inside `resnet_arg_scope`. """
def resnet_v1_152(inputs: Any, num_classes: int | None = None, is_training: Any = True,
    global_pool: bool = True, output_stride: int | None = None, reuse: Any = None,
    scope: Any = 'resnet_v1_152') -> Any:
    """Build a ResNet of 152 layers.

    Returns the output, and a dict of inner tensors. Use it inside `resnet_arg_scope`. """
def resnet_v1_200(inputs: Any, num_classes: int | None = None, is_training: Any = True,
    global_pool: bool = True, output_stride: int | None = None, reuse: Any = None,
    scope: Any = 'resnet_v1_200') -> Any:
    """Build a ResNet of 200 layers.

    Returns the output, and a dict of inner tensors. Use it inside `resnet_arg_scope`. """
def resnet_v1_50(inputs: Any, num_classes: int | None = None, is_training: Any = True,
    global_pool: bool = True, output_stride: int | None = None, reuse: Any = None,
    scope: Any = 'resnet_v1_50') -> Any:
    """Build a ResNet of 50 layers.

    Returns the output, and a dict of inner tensors. Use it inside `resnet_arg_scope`. """
