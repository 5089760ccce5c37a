# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.nn.sampling import (all_candidate_sampler as all_candidate_sampler,
    fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler)
from engine.builders.random import (categorical as categorical, random_gamma as gamma,
    get_seed as get_seed, multinomial as multinomial, random_normal as normal,
    random_poisson as poisson, set_random_seed as set_random_seed, random_shuffle as shuffle,
    stateless_normal as stateless_normal, stateless_truncated_normal as stateless_truncated_normal,
    stateless_uniform as stateless_uniform, truncated_normal as truncated_normal,
    random_uniform as uniform)
from engine.namespaces.stubs._factory_made.builders_nn_sampling import (learned_unigram_candidate_sampler as learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler)
__all__ = ["all_candidate_sampler", "categorical", "fixed_unigram_candidate_sampler", "gamma",
    "get_seed", "learned_unigram_candidate_sampler", "log_uniform_candidate_sampler", "multinomial",
    "normal", "poisson", "set_random_seed", "shuffle", "stateless_normal",
    "stateless_truncated_normal", "stateless_uniform", "truncated_normal", "uniform",
    "uniform_candidate_sampler"]
