"""Text: splitting, joining, formatting and hashing."""

import numpy as np
from cases_arrays import CUBE
from recording import run


def case_splitting_at_whitespace_a_few_times(tf):
    texts = ["\tx\n", "a b", " a  b c ", "a", "", "  "]
    return [run(tf, tf.strings.split(texts, maxsplit=most))[:] for most in (0, 1, 2, 3)]


def case_formatting_halves(tf):
    return run(tf, tf.strings.format("{}", tf.constant(np.float16([0.1, 0.625]))))


def case_strings(tf):
    words, values = tf.constant([["a b", " Cd  e"], ["", "é,f"]]), tf.constant(CUBE / 7)
    texts = [bytes(range(40, 40 + size)) for size in (0, 1, 3, 5, 8, 16, 17, 33, 64, 65, 128, 200)]
    made = {
        "as_string": [tf.as_string([1.5, 1e9], 2, width=7, fill="0"), tf.as_string([True])],
        "joined": [tf.string_join([words, "x"], "-"), tf.reduce_join(words, separator="|")],
        "split": [tf.string_split(words[0]), tf.strings.split(words[1], ",")],
        "cut": [tf.substr(words, 0, 2), tf.string_strip(words)],
        "length": [tf.strings.length(words), tf.strings.length(words, unit="UTF8_CHAR")],
        "case": [tf.strings.lower(words), tf.strings.upper(words)],
        "match": tf.strings.regex_full_match(words, r"[[:alpha:]\s]+"),
        "replace": [tf.regex_replace(words, r"(\pL)", r"<\1>"), tf.regex_replace(words, "b*", "-")],
        "format": [
            tf.strings.format("{} and {}", [values, words], summarize=1),
            tf.strings.format("{} {} {}", [tf.constant(0.1), words[0, 0], values[0, 0] > 0.2]),
        ],
        "numbers": [tf.string_to_number([" 1e3", "-inf"]), tf.string_to_number("7", tf.int64)],
        "base64": [tf.encode_base64(words), tf.decode_base64(["YQ", "YQ==", "-_8"])],
        "raw": tf.decode_raw([b"\1\0\2\0"], tf.int16, little_endian=False),
        "csv": tf.decode_csv(['1, 2.5,"a,""b"', ",,"], [[7], [0.5], ["z"]]),
        "columns": tf.decode_csv("1;NA;3", [[0], [9]], ";", na_value="NA", select_cols=[0, 1]),
        "hashes": [
            tf.string_to_hash_bucket(texts, 2**40 + 1),
            tf.string_to_hash_bucket_fast(texts, 2**40 + 1),
            tf.string_to_hash_bucket_strong(texts, 2**40 + 1, [12345, 678]),
        ],
    }
    return run(tf, made)
