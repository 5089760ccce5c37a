# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def cumprod(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False,
    name: str | None = None) -> Tensor:
    """Compute running products along `axis`.

    `exclusive` leaves each element out of its own result, and `reverse` starts at the end. """
def cumsum(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False,
    name: str | None = None) -> Tensor:
    """Compute running sums along `axis`.

    `exclusive` leaves each element out of its own result, and `reverse` starts at the end. """
def cumulative_logsumexp(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False,
    name: str | None = None) -> Tensor:
    """Compute a running `log(sum(exp(x)))` along `axis`, without overflow.

    `exclusive` leaves each element out of its own result, and `reverse` starts at the end. """
def reduce_all(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Tell whether every boolean along `axis` holds.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_any(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Tell whether any boolean along `axis` holds.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_euclidean_norm(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Take the root of the sum of squares along `axis`.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_max(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Take the largest element along `axis`. For its position, use `argmax`.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_mean(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Average along `axis`. The mean of integers drops its fraction: cast them first.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_min(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Take the smallest element along `axis`. For its position, use `argmin`.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_prod(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Multiply the elements along `axis`.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
def reduce_sum(input_tensor: Any, axis: Any = None, keepdims: bool | None = None,
    name: str | None = None, reduction_indices: Any = None,
    keep_dims: bool | None = None) -> Tensor:
    """Add up the elements along `axis`, in their own dtype.

    `axis` is one axis, a list, or None for all. They go, or stay with size 1 if `keepdims`. """
