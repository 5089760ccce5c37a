"""The control-flow primitives. They route values, which is the runtime's own work.

Switch sends its input to one output and leaves the other dead. An op with a dead input is
dead. Merge gives whichever input is alive. Enter, NextIteration and Exit carry a value into a
loop, to its next iteration, and out of it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.core import shapes
from engine.core.functions import Body
from engine.core.op_types import SWITCH_N
from engine.core.operation import Operation
from engine.core.shapes import Shape
from engine.core.values import Array
from engine.ops.basic.values import identity
from engine.ops.declare import op
from engine.ops.support import shape_rules


class Call(NamedTuple):
    """What the kernel of If, While or a call op returns: run this, then go on with its results.

    `then` returns the op's outputs or another Call. It must change nothing, since a debugger
    that steps back will call it again.
    """

    body: Body
    arguments: Sequence[Array]
    then: Callable[[list[Array]], Call | Sequence[Array]]


def _switch_shape(op: Operation) -> Shape:
    shape_rules.with_rank(op.inputs[1], 0)
    return op.inputs[0].sizes


def _merge_shape(op: Operation) -> list[Shape]:
    return [functools.reduce(shapes.relax, [tensor.sizes for tensor in op.inputs]), ()]


_FRAME = {"frame_name": str, "is_constant": False, "parallel_iterations": 10}

for _prefix, _type in (("", "T"), ("Ref", "&T")):
    _data, _output = f"data:{_type}", f"output:{_type}"
    _branches = f"output_false:{_type} output_true:{_type}"
    op(f"{_prefix}Switch", f"{_data} pred:bool", _branches, shape=_switch_shape)(identity)
    op(f"{_prefix}Merge", f"inputs:N*{_type}", f"{_output} value_index:int32", shape=_merge_shape)(
        identity
    )
    op(f"{_prefix}Enter", _data, _output, attrs=_FRAME, shape=shape_rules.unchanged)(identity)
    op(f"{_prefix}Exit {_prefix}NextIteration", _data, _output, shape=shape_rules.unchanged)(
        identity
    )
op(
    SWITCH_N,
    "data:T output_index:int32",
    "outputs:num_outs*T",
    attrs={"num_outs": int},
    shape=_switch_shape,
)(identity)
op(
    "LoopCond", "input:bool", "output:bool", shape=lambda op: shape_rules.with_rank(op.inputs[0], 0)
)(identity)
