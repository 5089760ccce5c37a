# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def fake_quant_with_min_max_vars(inputs: Any, min: Any, max: Any, num_bits: int = 8,
    narrow_range: bool = False, name: str | None = None) -> Tensor:
    """Round floats to `2 ** num_bits` levels from `min` to `max`. """
def fake_quant_with_min_max_vars_per_channel(inputs: Any, min: Any, max: Any, num_bits: int = 8,
    narrow_range: bool = False, name: str | None = None) -> Tensor:
    """Round floats to levels, with limits by channel. """
