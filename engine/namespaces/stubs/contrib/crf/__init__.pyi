# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.rnn.crf import (crf_binary_score as crf_binary_score, crf_decode as crf_decode,
    crf_log_likelihood as crf_log_likelihood, crf_log_norm as crf_log_norm,
    crf_sequence_score as crf_sequence_score, crf_unary_score as crf_unary_score,
    viterbi_decode as viterbi_decode)
python: Any
__all__ = ["crf_binary_score", "crf_decode", "crf_log_likelihood", "crf_log_norm",
    "crf_sequence_score", "crf_unary_score", "python", "viterbi_decode"]
