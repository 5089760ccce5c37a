# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.training.scipy_interface import (ScipyOptimizerInterface as ScipyOptimizerInterface)
from engine.library.training.variants import (AdamWOptimizer as AdamWOptimizer,
    LazyAdamOptimizer as LazyAdamOptimizer, MomentumWOptimizer as MomentumWOptimizer,
    NadamOptimizer as NadamOptimizer)
__all__ = ["AdamWOptimizer", "LazyAdamOptimizer", "MomentumWOptimizer", "NadamOptimizer",
    "ScipyOptimizerInterface"]
