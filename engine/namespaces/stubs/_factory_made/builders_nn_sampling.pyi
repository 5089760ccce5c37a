# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def learned_unigram_candidate_sampler(true_classes: Any, num_true: int, num_sampled: int,
    unique: bool, range_max: int, seed: int | None = None, name: str | None = None) -> Any:
    """Draw classes as often as they have been true so far.

    Returns the classes, and the expected counts of the true and of the sampled ones. """
def log_uniform_candidate_sampler(true_classes: Any, num_true: int, num_sampled: int, unique: bool,
    range_max: int, seed: int | None = None, name: str | None = None) -> Any:
    """Draw classes by Zipf's law, for ids sorted by frequency.

    Returns the classes, and the expected counts of the true and of the sampled ones. """
def uniform_candidate_sampler(true_classes: Any, num_true: int, num_sampled: int, unique: bool,
    range_max: int, seed: int | None = None, name: str | None = None) -> Any:
    """Draw `num_sampled` classes evenly from `[0, range_max)`.

    Returns the classes, and the expected counts of the true and of the sampled ones. """
