# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.builders.strings import (as_string as as_string, format as format, join as join,
    length as length, lower as lower, reduce_join as reduce_join,
    regex_full_match as regex_full_match, regex_replace as regex_replace, split as split,
    strip as strip, substr as substr, to_hash_bucket as to_hash_bucket,
    to_hash_bucket_fast as to_hash_bucket_fast, to_hash_bucket_strong as to_hash_bucket_strong,
    to_number as to_number, upper as upper)
__all__ = ["as_string", "format", "join", "length", "lower", "reduce_join", "regex_full_match",
    "regex_replace", "split", "strip", "substr", "to_hash_bucket", "to_hash_bucket_fast",
    "to_hash_bucket_strong", "to_number", "upper"]
