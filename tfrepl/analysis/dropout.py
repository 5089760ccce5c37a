"""Find the value of a placeholder that turns dropout off, from the wiring and not from names."""

from __future__ import annotations

from engine.core.operation import Operation, Tensor
from engine.ops.support.constants import constant_value
from tfrepl.analysis import op_kinds

_MAX_STEPS = 256


def value_without_dropout(tensor: Tensor) -> float | None:
    """1.0 for a keep probability, 0.0 for a rate, and None for anything else."""
    if not tensor.dtype.is_floating or tensor.sizes not in (None, (), (1,)):
        return None
    queue, seen = [(tensor, False)], {tensor}  # With whether it has become `1 - tensor`.
    for source, is_flipped in queue:
        for op in source.consumers() if len(seen) < _MAX_STEPS else ():
            if (keeps := _is_keep_probability(op, source)) is not None:
                return float(keeps != is_flipped)
            flips = op.type == "Sub" and op.inputs[1] is source and _is_one(op.inputs[0])
            passes = op.type in op_kinds.FORWARDS or op.type in op_kinds.KEEPS_FLAG
            for output in op.outputs if flips or passes else ():
                if output not in seen:
                    seen.add(output)
                    queue.append((output, is_flipped != flips))
    return None


def _is_one(tensor: Tensor) -> bool:
    value = constant_value(tensor)
    return value is not None and value.size == 1 and value.item() == 1


def _is_keep_probability(op: Operation, source: Tensor) -> bool | None:
    """A mask is `floor(keep + noise)`, `noise >= rate` or `noise < keep`. None if `op` is none."""
    if len(op.inputs) != 2 or op.definition.kernel is None:
        return None
    is_first = op.inputs[0] is source
    if not _is_noise(op.inputs[is_first].op):
        return None
    if op.type in op_kinds.COMPARISONS:
        return (op.type in op_kinds.GREATER_TESTS) == is_first
    is_floored = any(each.type == "Floor" for each in op.outputs[0].consumers())
    return True if op.type in op_kinds.ADDITIONS and is_floored else None


def _is_noise(op: Operation) -> bool:
    """`tf.random_uniform` scales and shifts the op's numbers, even when that changes nothing."""
    for _ in range(2):
        op = op.inputs[0].op if op.type in op_kinds.RESCALINGS and op.inputs else op
    return op.type == "RandomUniform"
