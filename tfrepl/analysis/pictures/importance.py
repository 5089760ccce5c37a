"""How much each type of op says about a model's architecture."""

from __future__ import annotations

import functools
from enum import IntEnum

from tfrepl.analysis import op_kinds


class Weight(IntEnum):
    """The least telling ops come first."""

    ROUTING = 0
    LAYOUT = 1
    ARITHMETIC = 2
    FINISH = 3  # What follows the main op of a layer.
    JUNCTION = 4  # What changes the size of the data, or joins it.
    MAIN = 5


_KINDS = {
    Weight.ROUTING: op_kinds.ROUTING_IN_PICTURES,
    Weight.LAYOUT: op_kinds.LAYOUT,
    Weight.MAIN: op_kinds.MAIN_OPS,
    Weight.JUNCTION: op_kinds.JUNCTIONS,
    Weight.FINISH: op_kinds.LAYER_ENDS,
}


@functools.cache
def weight_of(op_type: str) -> Weight:
    """The class of an op type. Unknown ones count as arithmetic."""
    matches = (weight for weight, kind in _KINDS.items() if op_type in kind)
    return next(matches, Weight.ARITHMETIC)
