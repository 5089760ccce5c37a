"""Ops that work element by element, broadcasting their inputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from engine.core.dtypes import INEXACT, NUMBER, REAL, DType
from engine.core.registry import Kernel
from engine.ops import rules
from engine.ops.declare import op


def unary(name: str, kernel: Kernel, types: tuple[DType, ...], **options: Any) -> None:
    in_place = isinstance(kernel, np.ufunc)
    options = {"types": {"T": types}, "fresh": True, "in_place": in_place, **options}
    op(name, "x:T", "y:T", shape=rules.unchanged, **options)(kernel)


def binary(
    name: str, kernel: Kernel, types: tuple[DType, ...], result: str = "T", **options: Any
) -> None:
    in_place = isinstance(kernel, np.ufunc)
    options = {"types": {"T": types}, "fresh": True, "in_place": in_place, **options}
    op(name, "x:T y:T", f"z:{result}", shape=rules.broadcasting, **options)(kernel)


unary("Neg", np.negative, NUMBER)
unary("Tanh", np.tanh, INEXACT)
binary("Add AddV2", np.add, NUMBER)
binary("Sub", np.subtract, NUMBER)
binary("Mul", np.multiply, NUMBER)
binary("Less", np.less, REAL, "bool")
