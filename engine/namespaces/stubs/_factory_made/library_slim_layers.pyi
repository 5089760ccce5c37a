# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def avg_pool2d(inputs: Any, kernel_size: Any, stride: Any = 2, padding: str = 'VALID',
    data_format: str | None = None, outputs_collections: Any = None,
    scope: str | None = None) -> Any:
    """Average each window of [batch, height, width, channels].

    By default, `stride` is 2 whatever the `kernel_size`, and `padding` is "VALID". """
def avg_pool3d(inputs: Any, kernel_size: Any, stride: Any = 2, padding: str = 'VALID',
    data_format: str | None = None, outputs_collections: Any = None,
    scope: str | None = None) -> Any:
    """Average each window of [batch, depth, height, width, channels].

    By default, `stride` is 2 whatever the `kernel_size`, and `padding` is "VALID". """
def max_pool2d(inputs: Any, kernel_size: Any, stride: Any = 2, padding: str = 'VALID',
    data_format: str | None = None, outputs_collections: Any = None,
    scope: str | None = None) -> Any:
    """Take the maximum of each window of [batch, height, width, channels].

    By default, `stride` is 2 whatever the `kernel_size`, and `padding` is "VALID". """
def max_pool3d(inputs: Any, kernel_size: Any, stride: Any = 2, padding: str = 'VALID',
    data_format: str | None = None, outputs_collections: Any = None,
    scope: str | None = None) -> Any:
    """Take the maximum of each window of [batch, depth, height, width, channels].

    By default, `stride` is 2 whatever the `kernel_size`, and `padding` is "VALID". """
