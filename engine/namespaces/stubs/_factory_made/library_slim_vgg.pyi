# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def vgg_16(inputs: Any, num_classes: int = 1000, is_training: Any = True,
    dropout_keep_prob: float = 0.5, spatial_squeeze: bool = True, scope: Any = 'vgg_16') -> Any:
    """Build a VGG network of 16 layers.

    It takes [batch, 224, 224, 3], and returns the logits and a dict of inner tensors. """
def vgg_19(inputs: Any, num_classes: int = 1000, is_training: Any = True,
    dropout_keep_prob: float = 0.5, spatial_squeeze: bool = True, scope: Any = 'vgg_19') -> Any:
    """Build a VGG network of 19 layers.

    It takes [batch, 224, 224, 3], and returns the logits and a dict of inner tensors. """
def vgg_a(inputs: Any, num_classes: int = 1000, is_training: Any = True,
    dropout_keep_prob: float = 0.5, spatial_squeeze: bool = True, scope: Any = 'vgg_a') -> Any:
    """Build a VGG network of 11 layers.

    It takes [batch, 224, 224, 3], and returns the logits and a dict of inner tensors. """
