"""Flags, logging, gfile, tf.test, hyperparameters, vocabularies and the MNIST loader."""

import gzip
import importlib
import json
import struct
import subprocess
import sys
import unittest

import numpy as np
import pytest

import engine as tf

SCRIPT = """
import engine as tf
tf.app.flags.DEFINE_integer("steps", 1, "How many.")
tf.flags.DEFINE_string(flag_name="log_dir", default_value="logs", docstring="Where.")
tf.flags.DEFINE_boolean("train", True, "Whether.")
tf.flags.DEFINE_float("rate", 0.5, "How fast.")
FLAGS = tf.flags.FLAGS
print(FLAGS.flag_values_dict()["steps"], FLAGS.log_dir, FLAGS.train, FLAGS.rate)

def main(argv):
    tf.logging.info("hidden")
    tf.logging.set_verbosity(tf.logging.INFO)
    tf.logging.info("rest: %s", argv[1:])
    return 3

tf.app.run()
"""


def test_flags_are_parsed_when_first_read_and_main_gets_the_rest():
    command = [sys.executable, "-c", SCRIPT, "--steps=7", "--notrain", "extra"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout == "7 logs False 0.5\n"
    assert done.stderr == "INFO:tensorflow:rest: ['extra']\n"
    assert done.returncode == 3


def test_gfile(tmp_path):
    gfile, folder = tf.gfile, str(tmp_path / "a" / "b")
    gfile.MakeDirs(folder)
    with gfile.GFile(f"{folder}/x.txt", "w") as file:
        file.write("é\r\n")
        file.write(b"two")
    assert gfile.Open(f"{folder}/x.txt").readlines() == ["é\n", "two"]
    assert gfile.FastGFile(f"{folder}/x.txt", "rb").read(2) == "é".encode()
    assert gfile.GFile(f"{folder}/x.txt").size() == 7
    gfile.Copy(f"{folder}/x.txt", f"{folder}/y.txt")
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.Rename(f"{folder}/x.txt", f"{folder}/y.txt")
    gfile.Remove(f"{folder}/x.txt")
    assert gfile.Glob(f"{folder}/*.txt") == [f"{folder}/y.txt"]
    assert list(gfile.Walk(folder)) == [(folder, [], gfile.ListDirectory(folder))]
    gfile.DeleteRecursively(folder)
    assert not gfile.Exists(folder)
    with pytest.raises(tf.errors.NotFoundError):
        gfile.GFile(f"{folder}/y.txt").read()
    with pytest.raises(tf.errors.UnimplementedError, match="'gs'"):
        gfile.Exists("gs://bucket/file")


def test_a_users_test_case_passes_and_fails():
    class Case(tf.test.TestCase):
        def test_right(self):
            with self.test_session():
                self.assertAllClose({"x": [tf.square(2.0).eval()]}, {"x": [4.0000001]})
                self.assertAllEqual(tf.range(2), [0, 1])
                with self.assertRaisesOpError("must feed"):
                    self.evaluate(tf.placeholder(tf.int32))
            self.assertTrue(tf.gfile.IsDirectory(self.get_temp_dir()))

        def test_wrong_shape(self):
            self.assertAllClose([1.0, 1.0], 1.0)

    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(Case).run(result)
    assert [case._testMethodName for case, _ in result.failures] == ["test_wrong_shape"]
    assert (result.errors, len(result.skipped)) == ([], 1)


def test_hparams():
    hparams = tf.contrib.training.HParams(rate=0.1, sizes=[1], name="a", fast=False)
    hparams.parse("rate=1,sizes=[2, 3],fast=true").parse_json('{"name": "b"}')
    hparams.add_hparam("depth", 2)
    wanted = {"rate": 1.0, "sizes": [2, 3], "name": "b", "fast": True, "depth": 2}
    assert hparams.values() == json.loads(hparams.to_json()) == wanted
    for text in ("depth=0.5", "unknown=1", "sizes=4"):
        with pytest.raises(ValueError, match=text.split("=")[0]):
            hparams.parse(text)


def test_a_vocabulary_is_saved_and_restored(tmp_path):
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor(3).fit(["a b", "c"])
    processor.save(tmp_path / "vocab")
    [ids] = type(processor).restore(tmp_path / "vocab").transform(["c new a b"])
    assert ids.tolist() == [3, 0, 1]


def write_mnist(folder, pack=gzip.compress, suffix=".gz"):
    for part, count in (("train", 12), ("t10k", 3)):
        numbers = np.arange(count, dtype=np.uint8)
        images = struct.pack(">4I", 0x803, count, 28, 28) + numbers.repeat(784).tobytes()
        labels = struct.pack(">2I", 0x801, count) + (numbers % 10).tobytes()
        (folder / f"{part}-images-idx3-ubyte{suffix}").write_bytes(pack(images))
        (folder / f"{part}-labels-idx1-ubyte{suffix}").write_bytes(pack(labels))


@pytest.mark.parametrize("form", [(), (bytes, "")])
def test_mnist_is_read_packed_or_not(tmp_path, form):
    write_mnist(tmp_path, *form)
    input_data = importlib.import_module("engine.examples.tutorials.mnist.input_data")
    mnist = input_data.read_data_sets(tmp_path, one_hot=True, validation_size=2)
    assert [part.images.shape for part in mnist] == [(10, 784), (2, 784), (3, 784)]
    images, labels = mnist.train.next_batch(14)
    assert (np.round(images[:, 0] * 255) % 10 == labels.argmax(1)).all()


def test_missing_or_damaged_mnist_files_are_named(tmp_path):
    read = tf.contrib.learn.datasets.mnist.read_data_sets
    write_mnist(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match=r"magic number .*t10k-labels"):
        read(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(FileNotFoundError, match=f"{tmp_path}.*there: t10k-labels-idx1-ubyte.gz"):
        read(tmp_path)
    with pytest.raises(FileNotFoundError, match="never downloads"):
        tf.contrib.learn.datasets.base.maybe_download("x.gz", tmp_path, "the publisher")


def test_a_traced_run_gives_a_timeline():
    total, metadata = tf.reduce_sum(tf.random_uniform([3]), name="total"), tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    fetches = [total, tf.contrib.memory_stats.MaxBytesInUse()]
    _, peak = tf.Session().run(fetches, options=options, run_metadata=metadata)
    trace = tf.python.client.timeline.Timeline(metadata.step_stats).generate_chrome_trace_format()
    events = json.loads(trace)["traceEvents"]
    assert {"name": "total", "op": "Sum"} in [event["args"] for event in events]
    assert peak > 2**20


def test_a_csv_data_set_as_a_spreadsheet_saves_it(tmp_path):
    load, path = tf.contrib.learn.datasets.base.load_csv_with_header, tmp_path / "iris.csv"
    path.write_bytes(b"\xef\xbb\xbf2,2,kind\r\n1.5,2,0\r\n,,\r\n3,4,1\r\n\r\n")
    data, target = load(path, int, np.float32)
    assert (data.tolist(), target.tolist()) == ([[1.5, 2], [3, 4]], [0, 1])
    path.write_text("a;b\n1;2\n")
    with pytest.raises(ValueError, match="separator"):
        load(path, str, np.float32)


def test_logging_counts_by_line(caplog):
    for n in range(5):
        tf.logging.log_every_n(tf.logging.WARN, "every %d", 3, n)
        tf.logging.log_first_n(tf.logging.ERROR, "first %s", 1, tf.compat.as_str_any(b"x"))
    assert caplog.messages == ["every 0", "first x", "every 3"]
