# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.monitoring.slim_training import (train as train, train_step as train_step)
from engine.library.slim.optimizing import (clip_gradient_norms as clip_gradient_norms,
    create_train_op as create_train_op, multiply_gradients as multiply_gradients)
__all__ = ["clip_gradient_norms", "create_train_op", "multiply_gradients", "train", "train_step"]
