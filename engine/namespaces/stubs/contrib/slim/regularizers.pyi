# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.variables.regularizers import (apply_regularization as apply_regularization,
    l1_l2_regularizer as l1_l2_regularizer, l1_regularizer as l1_regularizer,
    l2_regularizer as l2_regularizer, sum_regularizer as sum_regularizer)
__all__ = ["apply_regularization", "l1_l2_regularizer", "l1_regularizer", "l2_regularizer",
    "sum_regularizer"]
