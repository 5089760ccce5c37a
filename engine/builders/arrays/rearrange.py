"""Builders that reverse or roll a tensor, trade space for batch or depth, or reread its bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.builders.arrays import shapes as arrays
from engine.builders.arrays.shapes import renamed
from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope
from engine.core.dtypes import int32
from engine.core.operation import Tensor
from engine.ops.support.constants import constant_value


def reverse(tensor: Operand, axis: Operand, name: str | None = None) -> Tensor:
    """Before 1.0, `axis` was one bool for each axis, and that works too."""
    if isinstance(axis, (list, tuple)) and axis and all(type(flag) is bool for flag in axis):
        return apply("Reverse", tensor, axis, name=name)
    return apply("ReverseV2", tensor, axis, name=name)


def reverse_sequence(
    input: Operand,
    seq_lengths: Operand,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    seq_dim = renamed("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch_dim = renamed("batch_axis", batch_axis, "batch_dim", batch_dim)
    if seq_dim is None:
        raise TypeError("reverse_sequence() needs 'seq_axis'")
    return apply(
        "ReverseSequence", input, seq_lengths, seq_dim=seq_dim, batch_dim=batch_dim, name=name
    )


def roll(input: Operand, shift: Operand, axis: Operand, name: str | None = None) -> Tensor:
    return apply("Roll", input, shift, axis, name=name)


def space_to_batch_nd(
    input: Operand, block_shape: Operand, paddings: Operand, name: str | None = None
) -> Tensor:
    return apply("SpaceToBatchND", input, block_shape, paddings, name=name)


def batch_to_space_nd(
    input: Operand, block_shape: Operand, crops: Operand, name: str | None = None
) -> Tensor:
    return apply("BatchToSpaceND", input, block_shape, crops, name=name)


def space_to_batch(
    input: Operand,
    paddings: Operand,
    block_size: int | None = None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Tensor:
    block = renamed("block_shape", block_shape, "block_size", block_size)
    return space_to_batch_nd(input, np.full(2, block, np.int64), paddings, name)


def batch_to_space(
    input: Operand,
    crops: Operand,
    block_size: int | None,
    name: str | None = None,
    block_shape: int | None = None,
) -> Tensor:
    block = renamed("block_shape", block_shape, "block_size", block_size)
    return batch_to_space_nd(input, np.full(2, block, np.int64), crops, name)


def required_space_to_batch_paddings(
    input_shape: Operand,
    block_shape: Operand,
    base_paddings: Operand = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The paddings that make each size a multiple of its block, and the crops that undo them."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes = convert_to_tensor(input_shape, int32, "input_shape")
        blocks = convert_to_tensor(block_shape, int32, "block_shape")
        if base_paddings is None:
            base_paddings = np.zeros((blocks.shape[0].value, 2))
        base = convert_to_tensor(base_paddings, int32, "base_paddings")
        extra = -(sizes + base[:, 0] + base[:, 1]) % blocks
        crops = arrays.stack([arrays.zeros_like(extra), extra], 1)
        return _folded(base + crops, "paddings"), _folded(crops, "crops")


def _folded(tensor: Tensor, name: str) -> Tensor:
    value = constant_value(tensor)
    return tensor if value is None else constant(value, name=name)


def space_to_depth(
    input: Operand, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    return apply("SpaceToDepth", input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(
    input: Operand, block_size: int, name: str | None = None, data_format: str = "NHWC"
) -> Tensor:
    return apply("DepthToSpace", input, block_size=block_size, data_format=data_format, name=name)


def bitcast(input: Operand, type: Any, name: str | None = None) -> Tensor:
    return apply("Bitcast", input, type=type, name=name)
