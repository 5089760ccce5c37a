"""Under `tfrepl run`, NumPy takes what it took in TensorFlow 1's time."""

import subprocess
import sys

# Each expression, and how it printed with NumPy 1.18 and TensorFlow 1.15.
PRINTED = {
    "'%.1f %d' % (np.ones(1), np.ones((1, 1))), math.exp(np.zeros(1))": "('1.0 1', 1.0)",
    "float(np.matrix([[2]])), int(np.array(3.5))": "(2.0, 3)",
    "table.__setitem__((0, 1), np.ones((1, 1))), table.tolist()": "(None, [[0.0, 1.0]])",
    "[np.float32(0.5), np.int64(2)]": "[0.5, 2]",
    "np.array([[1], [2, 3]])": "[list([1]) list([2, 3])]",
    "np.array(list(zip(np.ones((5, 3)), np.ones((5, 2))))).shape": "(5, 2)",
    "np.reshape(np.array([np.ones(4), 1, 0.5]), newshape=[1, 3]).dtype": "object",
    "np.array([np.ones(1), 2], np.float32), np.array([-1], 'uint8')[0]": (
        "(array([1., 2.], dtype=float32), 255)"
    ),
    "np.vstack(map(np.ones, [2, 2])).shape, np.sum(n for n in (1, 2))": "((2, 2), 3)",
    "np.savez('a', w=[[1], []]), np.load('a.npz', allow_pickle=True)['w'].shape": "(None, (2,))",
    "np.array([1, 2], copy=False).ptp()": "1",
    "tf.Session().run(np.sum([tf.constant(1), tf.constant(2)]))": "3",
    "np.array([tf.constant(1), tf.Variable(2)]).shape": "(2,)",
    "array([[1], []]).shape, isinstance(table, np.ndarray)": "((2,), True)",
    "random.sample({1: 2}.keys(), 1), issubclass(set, collections.MutableSet)": "([1], True)",
}
START = """
import collections, math, random, numpy as np, tensorflow as tf
from numpy import array
table = np.zeros((1, 2))
"""


def run(tmp_path, source):
    (tmp_path / "old.py").write_text(START + source)
    command = [sys.executable, "-m", "tfrepl", "run", "--batch", "old.py"]
    return subprocess.run(command, cwd=tmp_path, text=True, capture_output=True)


def test_old_idioms_give_their_old_results(tmp_path):
    done = run(tmp_path, "\n".join(f"print(({expression}))" for expression in PRINTED))
    assert done.stdout.splitlines() == list(PRINTED.values()), done.stderr


def test_what_was_always_an_error_still_is(tmp_path):
    source = """
for call in ("float(np.ones(2))", "np.array(tf.constant(1))", "np.array([[1], [2, 3]], float)"):
    try:
        eval(call)
    except Exception as error:
        print(type(error).__name__)
"""
    assert run(tmp_path, source).stdout.split() == [
        "TypeError",
        "NotImplementedError",
        "ValueError",
    ]


IMAGES = """
import scipy.misc
from scipy.misc import imread, imresize
picture = np.sin(np.arange(90.0)).reshape(5, 6, 3)
scipy.misc.imsave("a.png", picture)
for image in (
    imread("a.png"),
    imread("a.png", flatten=True),
    imread("a.png", mode="L"),
    imresize(picture, [2, 4, 3]),
    imresize(picture[..., 0], 200, "nearest"),
    imresize(picture[..., 0], 0.5, mode="F"),
    np.array(scipy.misc.toimage(picture.transpose(2, 0, 1), cmin=0, cmax=1)),
):
    print(image.dtype, image.shape, "%.2f" % (image.ravel() @ np.cos(np.arange(image.size))))
"""
# With SciPy 1.2.3.
IMAGES_PRINTED = """\
uint8 (5, 6, 3) 256.50
float32 (5, 6) -12.64
uint8 (5, 6) -10.93
uint8 (2, 4, 3) -130.97
uint8 (10, 12) -0.86
float32 (2, 3) -0.05
uint8 (5, 6, 3) 117.07
"""


def test_the_image_functions_of_scipy_misc(tmp_path):
    done = run(tmp_path, IMAGES)
    assert done.stdout == IMAGES_PRINTED, done.stderr
