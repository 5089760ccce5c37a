"""Feeds that the model decodes for itself, and made-up feeds whose sizes the model decides."""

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


def test_open_sizes_are_those_that_the_layers_accept():
    shell = Transcript("x = tf.placeholder(tf.float32, [None, None, None, 3])")
    shell("pooled = tf.nn.avg_pool(x, 32, 32, 'VALID')")
    shell("y = tf.reshape(pooled, [tf.shape(x)[0], -1]) @ tf.ones([7 * 7 * 3, 2])")
    shell("feed x = random\nrun x")
    assert shell["_"].shape == (1, 224, 224, 3)
    assert shell["pooled"].shape.as_list() == [None, None, None, 3]


def test_the_batch_is_that_of_a_fixed_state():
    shell = Transcript("x = tf.placeholder(tf.float32, [None, 4, 2])")
    shell("cell = tf.nn.rnn_cell.GRUCell(3)")
    shell("y, last = tf.nn.dynamic_rnn(cell, x, initial_state=tf.zeros([50, 3]))")
    shell("init\nfeed x = random\nrun y")
    assert shell["_"].shape == (50, 4, 3)
