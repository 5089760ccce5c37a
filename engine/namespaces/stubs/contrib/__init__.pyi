# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.namespaces.stubs.contrib import (crf as crf, data as data, deprecated as deprecated,
    distributions as distributions, framework as framework, image as image, layers as layers,
    learn as learn, legacy_seq2seq as legacy_seq2seq, lookup as lookup, losses as losses,
    memory_stats as memory_stats, metrics as metrics, nn as nn, opt as opt, rnn as rnn,
    seq2seq as seq2seq, signal as signal, slim as slim, staging as staging,
    tensorboard as tensorboard, training as training, util as util)
__all__ = ["crf", "data", "deprecated", "distributions", "framework", "image", "layers", "learn",
    "legacy_seq2seq", "lookup", "losses", "memory_stats", "metrics", "nn", "opt", "rnn", "seq2seq",
    "signal", "slim", "staging", "tensorboard", "training", "util"]
