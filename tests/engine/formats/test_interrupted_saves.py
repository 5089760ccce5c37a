"""Saves that the operating system really cuts short."""

import subprocess
import sys
import time

import numpy as np
import pytest

import engine as tf

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

MODEL = """
import itertools, resource, sys
import engine as tf

halves = [tf.Variable(tf.zeros([250_000]), name=name) for name in "ab"]
advance = [half.assign(half + 1) for half in halves]
session, saver = tf.Session(), tf.train.Saver(max_to_keep=1)
session.run(tf.global_variables_initializer())
saver.save(session, "model")
"""
SAVE_FOREVER = """
print("saved", flush=True)
for step in itertools.count():
    session.run(advance)
    saver.save(session, "model", step if sys.argv[1] == "numbered" else None)
"""
SAVE_WITHOUT_ROOM = """
session.run(advance)
resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))
try:
    saver.save(session, "model")
except tf.errors.OpError as error:
    print(error.message)
"""


def saved_values(folder):
    halves = [tf.train.load_variable(str(folder), name) for name in "ab"]
    return np.unique(halves).tolist()


@pytest.mark.parametrize("naming", ["numbered", "overwritten"])
@pytest.mark.parametrize("delay", [0.013, 0.05])
def test_a_kill_leaves_the_latest_checkpoint_whole(tmp_path, naming, delay):
    command = [sys.executable, "-c", MODEL + SAVE_FOREVER, naming]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as saving:
        try:
            assert saving.stdout.readline() == "saved\n"
            time.sleep(delay)
            assert saving.poll() is None
        finally:
            saving.kill()
    assert len(saved_values(tmp_path)) == 1


def test_a_write_that_is_refused_midway_leaves_the_last_checkpoint(tmp_path):
    command = [sys.executable, "-c", MODEL + SAVE_WITHOUT_ROOM]
    assert "File too large" in subprocess.check_output(command, cwd=tmp_path, text=True)
    assert saved_values(tmp_path) == [0]
    assert len(list(tmp_path.iterdir())) == 4
