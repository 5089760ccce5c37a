"""Real and simulated quantization."""

from __future__ import annotations

from typing import Any, NamedTuple

from engine.builders.base import Operand, add_op, apply
from engine.builders.describing import describe
from engine.core.operation import Tensor


class QuantizeV2(NamedTuple):
    output: Tensor
    output_min: Tensor
    output_max: Tensor


def quantize(
    input: Operand,
    min_range: Operand,
    max_range: Operand,
    T: Any,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
) -> QuantizeV2:
    attrs = {"T": T, "mode": mode, "round_mode": round_mode}
    return QuantizeV2(
        *add_op("QuantizeV2", input, min_range, max_range, name=name, **attrs).outputs
    )


def dequantize(
    input: Operand,
    min_range: Operand,
    max_range: Operand,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
) -> Tensor:
    return apply("Dequantize", input, min_range, max_range, name=name, mode=mode)


def fake_quant_with_min_max_args(
    inputs: Operand,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    attrs = {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range}
    return apply("FakeQuantWithMinMaxArgs", inputs, name=name, **attrs)


def _with_limit_tensors(op_type: str) -> Any:
    def build(
        inputs: Operand,
        min: Operand,
        max: Operand,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Tensor:
        attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
        return apply(op_type, inputs, min, max, name=name, **attrs)

    return build


fake_quant_with_min_max_vars = _with_limit_tensors("FakeQuantWithMinMaxVars")
fake_quant_with_min_max_vars_per_channel = _with_limit_tensors("FakeQuantWithMinMaxVarsPerChannel")

describe(
    globals(),
    fake_quant_with_min_max_vars="Round floats to `2 ** num_bits` levels from `min` to `max`.",
    fake_quant_with_min_max_vars_per_channel="Round floats to levels, with limits by channel.",
)
