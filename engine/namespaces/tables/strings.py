"""Strings, and decoding values from them."""

from engine.namespaces.table import TOP, export

export(
    "builders.strings",
    """as_string format join length lower reduce_join regex_full_match regex_replace split strip
    substr to_hash_bucket to_hash_bucket_fast to_hash_bucket_strong to_number upper""",
    "strings",
)
export(
    "builders.strings",
    """as_string reduce_join regex_replace string_join=join string_split string_strip=strip
    string_to_hash_bucket=to_hash_bucket string_to_hash_bucket_fast=to_hash_bucket_fast
    string_to_hash_bucket_strong=to_hash_bucket_strong string_to_number=to_number substr""",
    TOP,
    "python.ops.string_ops",
)
export("builders.strings", "as_string", "dtypes")
export("builders.strings", "decode_base64 decode_csv decode_raw encode_base64", TOP, "io")
export("builders.strings", "decode_csv decode_raw", "python.ops.parsing_ops")
