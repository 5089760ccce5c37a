# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.variables.initializers import (variance_scaling_initializer as variance_scaling_initializer,
    xavier_initializer as xavier_initializer, xavier_initializer as xavier_initializer_conv2d)
__all__ = ["variance_scaling_initializer", "xavier_initializer", "xavier_initializer_conv2d"]
