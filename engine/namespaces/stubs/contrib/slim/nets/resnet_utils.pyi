# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.resnet import (Block as Block, conv2d_same as conv2d_same,
    resnet_arg_scope as resnet_arg_scope, stack_blocks_dense as stack_blocks_dense,
    subsample as subsample)
__all__ = ["Block", "conv2d_same", "resnet_arg_scope", "stack_blocks_dense", "subsample"]
