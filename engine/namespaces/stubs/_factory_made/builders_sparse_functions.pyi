# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def reduce_max(sp_input: Any, axis: Any = None, keepdims: bool | None = None,
    reduction_axes: Any = None, keep_dims: bool | None = None) -> Any:
    """Take the largest stored value along `axis`, giving a dense tensor. """
def reduce_max_sparse(sp_input: Any, axis: Any = None, keepdims: bool | None = None,
    reduction_axes: Any = None, keep_dims: bool | None = None) -> Any:
    """Take the largest stored value along `axis`, giving a SparseTensor. """
def reduce_sum(sp_input: Any, axis: Any = None, keepdims: bool | None = None,
    reduction_axes: Any = None, keep_dims: bool | None = None) -> Any:
    """Add up a SparseTensor along `axis`, giving a dense tensor. """
def reduce_sum_sparse(sp_input: Any, axis: Any = None, keepdims: bool | None = None,
    reduction_axes: Any = None, keep_dims: bool | None = None) -> Any:
    """Add up a SparseTensor along `axis`, giving a SparseTensor. """
