# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.distributions import (Bernoulli as Bernoulli, Beta as Beta,
    Categorical as Categorical, Exponential as Exponential, Gamma as Gamma, Laplace as Laplace,
    Normal as Normal, Uniform as Uniform, kl_divergence as kl_divergence)
__all__ = ["Bernoulli", "Beta", "Categorical", "Exponential", "Gamma", "Laplace", "Normal",
    "Uniform", "kl_divergence"]
