# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.math.ordering import (nth_element as nth_element)
from engine.builders.nn.convolution import (conv1d_transpose as conv1d_transpose)
__all__ = ["conv1d_transpose", "nth_element"]
