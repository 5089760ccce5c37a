# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.sparse.functions import (set_difference as difference,
    set_intersection as intersection, set_difference as set_difference,
    set_intersection as set_intersection, set_size as set_size, set_union as set_union,
    set_size as size, set_union as union)
__all__ = ["difference", "intersection", "set_difference", "set_intersection", "set_size",
    "set_union", "size", "union"]
