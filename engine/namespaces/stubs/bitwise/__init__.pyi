# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs._factory_made.builders_math_elementwise import (bitwise_and as bitwise_and,
    bitwise_or as bitwise_or, bitwise_xor as bitwise_xor, invert as invert,
    left_shift as left_shift, population_count as population_count, right_shift as right_shift)
__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "population_count",
    "right_shift"]
