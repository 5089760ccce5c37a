"""Feeds that the model decodes for itself."""

import json
from pathlib import Path

import pytest
from transcripts import Transcript

pytestmark = pytest.mark.usefixtures("in_empty_folder")

PARSER = """
x = tf.placeholder(tf.string, [None], name='x')
spec = {'age': tf.FixedLenFeature([], tf.int64), 'city': tf.VarLenFeature(tf.string)}
spec['size'] = tf.FixedLenFeature([], tf.float32, -1.0)
found = tf.parse_example(tf.identity(x), spec)
y = [found['age'], found['size'], found['city'].values]
"""
RECORDS = [{"age": 41, "size": 1.5, "city": "Köln"}, {"age": 2**60 + 1}]
PARSED = [[41, 2**60 + 1], [1.5, -1], ["Köln".encode()]]


def parsed(shell, value):
    shell(f"feed x = {value}\nrun y")
    return [part.tolist() for part in shell["_"]]


def test_summary_lists_the_features_and_its_advice_runs():
    shell = Transcript(PARSER)
    assert "age i64[], city string[?], size f32[]" in shell("summary")
    facts = shell.json("summary")
    assert [each["required"] for each in facts["features"]] == [True, False, False]
    assert facts["try"][0] == "feed x = random"
    assert len(parsed(shell, "random 3")[0]) == 3


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"instances": RECORDS})),
        ("a.csv", f"age,size,city\n41,1.5,Köln\n{2**60 + 1},,\n"),
        ("a.csv", f"\ufeffPeople\r\n\r\nCity;id;AGE;size\r\nKöln;7;41;1,5\r\n;8;{2**60 + 1};\r\n"),
    ],
)
def test_records_become_examples(name, text):
    shell = Transcript(PARSER)
    Path(name).write_text(text, "utf-8", newline="")
    assert parsed(shell, name) == PARSED == parsed(shell, RECORDS)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"city": "a"}, "required feature `age` is missing"),
        ({"age": 1.5}, "`age` holds 1.5"),
        ([{"age": 1}, {"age": [1, 2]}], "in record 2, `age` has 2 values"),
        ({"other": 1}, "none of the features"),
    ],
)
def test_a_bad_record_names_its_cause(value, cause):
    assert cause in Transcript(PARSER).failure(f"feed x = {value}")


@pytest.mark.parametrize(
    ("decoder", "shape"),
    [
        ("tf.map_fn(lambda s: tf.image.decode_jpeg(s, 3), x, tf.uint8)", (1, 64, 64, 3)),
        ("tf.audio.decode_wav(x[0], 1, 20000)[0]", (20000, 1)),
    ],
)
def test_random_makes_what_the_decoder_reads(decoder, shape):
    shell = Transcript(f"x = tf.placeholder(tf.string, [None])\ny = {decoder}")
    shell("feed x = random\nrun y")
    assert shell["_"].shape == shape
    assert shell["_"][-1].any()
