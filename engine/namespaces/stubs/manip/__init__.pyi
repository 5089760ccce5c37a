# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.arrays.indexing import (gather_nd as gather_nd, scatter_nd as scatter_nd)
from engine.builders.arrays.rearrange import (batch_to_space_nd as batch_to_space_nd,
    reverse as reverse, roll as roll, space_to_batch_nd as space_to_batch_nd)
from engine.builders.arrays.shapes import (reshape as reshape, tile as tile)
__all__ = ["batch_to_space_nd", "gather_nd", "reshape", "reverse", "roll", "scatter_nd",
    "space_to_batch_nd", "tile"]
