# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def dense(inputs: Any, units: int, activation: Any = None, use_bias: bool = True,
    kernel_initializer: Any = None, bias_initializer: Any = ..., kernel_regularizer: Any = None,
    bias_regularizer: Any = None, activity_regularizer: Any = None, kernel_constraint: Any = None,
    bias_constraint: Any = None, trainable: bool = True, name: Any = None,
    reuse: Any = None) -> Any:
    """Map the last axis of `inputs` to `units`. There is no activation by default.

    Each call makes a new `kernel` and `bias`, unless it has `reuse` and the same `name`. """
