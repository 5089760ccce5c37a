"""`run`, `init`, `show` and `save`, and the one line that sums a value up."""

import numpy as np
import pytest
from PIL import Image
from transcripts import Transcript

from tfrepl.render.text import plain
from tfrepl.render.values import value_line


@pytest.mark.parametrize(
    ("value", "line"),
    [
        (np.float32(0.25), "f32[]  0.25"),
        (np.array([[1, 2], [3, 4]], np.int32), "i32[2,2]  [[1, 2], [3, 4]]"),
        (np.array([0.0] * 7 + [8.0]), "f64[8]  0 … 8  mean 1  █▁▁▁▁▁▁▂"),
        (np.array([0.0] * 7 + [1.0]), "f64[8]  0 … 1  mean 0.125  █▁▁▁▁▁▁▂  argmax 7"),
        (np.array([np.nan, np.inf, -np.inf] + [2.0] * 5), "f64[8]  others 2  1 NaN  2 Inf"),
        (np.full(9, np.nan, np.float16), "f16[9]  9 NaN"),
        (np.array([-1e308] * 4 + [1e308] * 4), "f64[8]  -1e308 … 1e308  mean 0  █▁▁▁▁▁▁█"),
        (np.arange(10) < 3, "bool[10]  3 of 10 true"),
        (np.zeros((0, 3), np.uint8), "u8[0,3]  empty"),
        (b"a\x1b[2J", r"string[]  b'a\x1b[2J'"),
    ],
)
def test_value_line(value, line):
    assert plain(value_line(value)) == line


def test_run_sets_the_underscore_and_defaults_to_the_likely_outputs():
    shell = Transcript("x = tf.placeholder(tf.int32)\ny = x * x + 1\nfeed x = 3")
    assert shell("run") == "y  i32[]  10\n"
    assert shell["_"] == 10
    assert [each["value"] for each in shell.json("run x + y mul")["values"]] == [13, 9]
    assert shell["_"] == [13, 9]


@pytest.mark.parametrize("resource", [False, True])
def test_init_spares_what_has_a_value(resource):
    shell = Transcript(f"""
a = tf.Variable(1, use_resource={resource})
init
run a.assign(5)
b = tf.Variable(2, use_resource={resource})
c = tf.Variable(b * 3, use_resource={resource})
""")
    assert "Initialized 2 variables" in shell("init")
    shell("run a c")
    assert shell["_"] == [5, 6]
    shell("init --all")
    assert shell.json("show a")["value"] == 1


def test_show_gives_the_latest_value_and_changes_nothing():
    shell = Transcript("noise = tf.random_normal([3])\nv = tf.Variable(0)\nbump = v.assign_add(1)")
    shell("init\nrun noise")
    assert shell.json("show noise")["value"] == shell["_"].tolist()
    assert shell.json("show bump")["value"] == 1
    assert shell.json("show v")["value"] == 0


def test_show_computes_with_the_feeds_of_a_python_run():
    shell = Transcript("x = tf.placeholder(tf.int32)\nh = x + 1\nsess.run(h * 2, {x: 4});")
    assert shell.json("show h")["value"] == 5


def test_slices_add_no_nodes():
    shell = Transcript("m = tf.constant(np.arange(12).reshape(3, 4), name='a/m')\nboth = [m, m]")
    for text in ("m[1, :2]", "a/m[1][:2]", "a/m:0[1,:2]", "both[0][1, :2]"):
        assert shell.json(f"show {text}")["value"] == [4, 5]
    assert "does not fit i64[3,4]" in shell.failure("show m[9]")
    assert len(shell.json("nodes")["nodes"]) == 1


def test_histogram_and_image():
    shell = Transcript("c = tf.constant([1, 1, 3])\nd = tf.constant(np.eye(2))")
    assert shell("show c --hist").splitlines()[1:] == ["  1  2  " + "█" * 40, "  3  1  " + "█" * 20]
    assert shell("show d --image").splitlines()[1:5] == ["@@@@", "@@@@", "    @@@@", "    @@@@"]
    assert "cannot be drawn" in shell.failure("show tf.constant('a') --hist")


def test_save_round_trips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).random((2, 3), np.float32)
    shell = Transcript("x = tf.placeholder(tf.float32, [2, 3], name='file')\ny = tf.square(x)")
    shell.workspace.namespace["values"] = values
    shell("feed x = values\nsave y y.npy\nsave * all.npz\nsave x x.csv\nsave x x.png")
    np.testing.assert_array_equal(np.load("y.npy"), values**2)
    assert sorted(np.load("all.npz")) == ["Square", "file"]
    np.testing.assert_array_equal(np.loadtxt("x.csv", np.float32, delimiter=","), values)
    np.testing.assert_allclose(np.asarray(Image.open("x.png")), values * 255, atol=0.5)


def test_save_refuses_cleanly_and_keeps_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell = Transcript("s = tf.constant(['=1+1', 'plain'])")
    assert "must end in" in shell.failure("save s s.xls")
    assert "No such file or directory" in shell.failure("save s absent/s.npy")
    assert "not an array of numbers" in shell.failure("save s s.png")
    assert not list(tmp_path.iterdir())
    shell("save s s.csv")
    assert (tmp_path / "s.csv").read_text() == '"\'=1+1"\n"plain"\n'
