"""The last step of a beam search."""

from __future__ import annotations

import numpy as np

from engine.core import errors, shapes
from engine.core.dtypes import int32
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules


def _beams_shape(op: Operation) -> Shape:
    return shapes.merge(
        shape_rules.with_rank(op.inputs[0], 3), shape_rules.with_rank(op.inputs[1], 3)
    )


@op(
    "GatherTree",
    "step_ids:T parent_ids:T max_sequence_lengths:int32 end_token:T",
    "beams:T",
    shape=_beams_shape,
    types={"T": (int32,)},
)
def gather_tree(step_ids: Array, parent_ids: Array, lengths: Array, end_token: Array) -> Array:
    steps, batch, width = step_ids.shape
    beams = np.full_like(step_ids, end_token)
    following = np.broadcast_to(np.arange(width), (batch, width))
    for time in reversed(range(steps)):
        counts = (time < lengths)[:, None]
        if ((following < 0) | (following >= width)).any():
            raise errors.invalid(f"Saw invalid parent id at time {time + 1}")
        beams[time] = np.where(counts, np.take_along_axis(step_ids[time], following, 1), end_token)
        following = np.where(counts, np.take_along_axis(parent_ids[time], following, 1), following)
    beams[np.logical_or.accumulate(beams == end_token, 0)] = end_token
    return beams
