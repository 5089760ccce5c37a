"""`feed`, and the data files that it reads."""

import json

import numpy as np
import pytest
from PIL import Image
from transcripts import Transcript

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ROWS = [[1.5, 2, 3], [4, 5, -6]]


def shell_with(shape, dtype="float32"):
    return Transcript(f"x = tf.placeholder(tf.{dtype}, {shape}, name='x')\ny = tf.identity(x)")


def fed(shell, value):
    shell(f"feed x = {value}\nrun y")
    return np.asarray(shell["_"])


def test_feeds_stay_until_removed_and_are_copies():
    shell = shell_with([2])
    shell("data = np.ones(2, np.float32)\nfeed x = data\ndata[:] = 7\nrun y\nrun y + 1")
    assert shell["_"].tolist() == [2, 2]
    assert "from `data`" in shell("feed")
    shell("unfeed x")
    assert "x" in shell.failure("show y")
    assert "not fed" in shell.failure("unfeed x")


def test_a_bad_feed_leaves_the_earlier_one():
    shell = shell_with([None, 2])
    shell("feed x = [[1, 2]]")
    for value in ("np.ones((2, 3))", "[[1], [2, 3]]", "None", "'text'", "absent.npy", "nope"):
        shell.failure(f"feed x = {value}")
    assert shell("run y") == "y  f32[1,2]  [[1, 2]]\n"


def test_a_lossy_feed_warns():
    assert "2.5 became 2" in shell_with([2], "int32")("feed x = [1, 2.5]")
    assert "warning" not in shell_with([2], "int32")("feed x = [1.0, 2.0]")


@pytest.mark.parametrize(
    ("shape", "value", "expected"),
    [
        ([None, 3], "random", (1, 3)),
        ([None, 3], "zeros 5", (5, 3)),
        ([None, 3], "ones 2x3", (2, 3)),
        ([None, 3], "random (4, 3)", (4, 3)),
        ([None, None, 3], "random", (64, 64, 3)),
        (None, "random", ()),
    ],
)
def test_made_up_values(shape, value, expected):
    assert fed(shell_with(shape), value).shape == expected


def test_an_unknown_shape_is_taken_from_the_first_layer():
    shell = shell_with(None)
    shell("out = tf.nn.conv2d(x - 1, tf.ones([1, 1, 3, 2]), [1, 1, 1, 1], 'SAME')")
    assert fed(shell, "random").shape == (1, 64, 64, 3)


def test_data_too_large_is_refused_before_it_is_made():
    assert "the limit is 4 GB" in shell_with(None).failure("feed x = zeros 99999x99999x99999")


def test_tensors_are_fed_anew_for_each_run_and_together():
    shell = Transcript("""
a, b = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
draw = tf.random_uniform([])
twice = draw * 2
feed a = draw
feed b = twice
run a b
first = _
run a b
""")
    assert shell["_"][1] == 2 * shell["_"][0] != shell["first"][1]
    assert "does not fit" in shell.failure("feed a = tf.constant(1)")
    shell("feed a = b\nfeed b = a")
    assert "need each other" in shell.failure("run a")


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3\n4,5,-6",
        "\ufeffa,b,c\r\n1.5,2,3\r\n4,5,-6\r\n",
        "a;b;c\n1,5;2;3\n4;5;-6\n",
        "1.5\t2\t3\r4\t5\t-6\r",
        "Report,2024\n\na, b, c,\n1.5, 2, 3,\n,,,\n4, 5, -6,\n\n",
        "sep=;\n1.5;2;3\n4;5;−6\n",
        '"a","b","c"\n"1.5","2","3"\n"4","5","-6"\n',
        "# from savetxt\n1.5e0 2 3\n  4   5 -6\n",
        ",0,1,2\n0,1.5,2,3\n1,4,5,-6\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "My Rows.CSV").write_bytes(text.encode())
    assert fed(shell_with([None, 3]), "My Rows.CSV").tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows of numbers"),
        ("1,2,oops\n4,5,6\n", "line 1, column 3, holds `oops`"),
        ("a,b,c\n1,,3\n", "line 2, column `b`, is empty"),
        ("n/a\n2\n", "line 1, column 1, holds `n/a`"),
        ("weight\nabout 1.5\n2\n", "line 2, column `weight`, holds `about 1.5`"),
        ("1,2,3\n4,5,6\n7,8\n", "line 3 has 2 values"),
        ("1,234;2;3\n", "could mean 1.234 or 1234"),
        ("1\0,\x002\0", "UTF-16"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, cause):
    (tmp_path / "rows.csv").write_text(text)
    assert cause in shell_with([None, 3]).failure("feed x = rows.csv")


def test_columns_are_picked_and_fitted(tmp_path):
    big = 2**62 + 1
    (tmp_path / "t.csv").write_text(f"id,A,b,c,d,kind\n{big},1,2,3,4,cat\n7,5,6,7,8,dog\n")
    assert fed(shell_with([None, 2]), "t.csv[c, a]").tolist() == [[3, 1], [7, 5]]
    assert fed(shell_with([None, 2, 2, 1]), "t.csv[1:-1]").shape == (2, 2, 2, 1)
    assert fed(shell_with([None], "int64"), "t.csv[0]").tolist() == [big, 7]
    assert fed(shell_with([None], "string"), "t.csv[kind]").tolist() == [b"cat", b"dog"]


def test_numpy_and_json_files(tmp_path):
    shell = shell_with([None, 3])
    np.save("rows.npy", ROWS)
    np.savez("named.npz", x=ROWS, other=np.zeros((1, 3)))
    np.savez("several.npz", a=ROWS, b=ROWS)
    (tmp_path / "rows.json").write_text(json.dumps({"instances": ROWS}))
    (tmp_path / "records.json").write_text(json.dumps([{"v": row, "id": 0} for row in ROWS]))
    for source in ("rows.npy", "named.npz", "several.npz[b]", "rows.json", "records.json['v']"):
        assert fed(shell, source).tolist() == ROWS
    assert "Its keys are a, b" in shell.failure("feed x = several.npz")


def test_bad_numpy_and_json_files(tmp_path):
    np.save("pickled.npy", np.array([{}], object))
    np.save("cut.npy", np.ones((99, 3)))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:200])
    texts = {"page.npy": "<html>", "cut.json": "[[1,\n2", "null.json": "[[1, null, 3]]"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    causes = {
        "pickled.npy": "pickled",
        "cut.npy": "cut short",
        "page.npy": "not a NumPy file",
        "cut.json": "line 2",
        "null.json": "null",
    }
    for name, cause in causes.items():
        assert cause in shell_with([None, 3]).failure(f"feed x = {name}")


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([None, 4, 6, 3], (1, 4, 6, 3)),
        ([None, 4, 6, 1], (1, 4, 6, 1)),
        ([1, 3, 4, 6], (1, 3, 4, 6)),
        ([None, 4, 6], (1, 4, 6)),
        ([None, 16], (1, 16)),
    ],
)
def test_pictures_fit_the_tensor(mode, shape, expected):
    Image.new("RGB", (12, 8), (51, 51, 51)).convert(mode).save("grey.png")
    value = fed(shell_with(shape), "grey.png --resize --scale -1..1")
    np.testing.assert_allclose(value, np.full(expected, -0.6), rtol=1e-6)


def test_a_picture_is_changed_only_on_request_and_says_how(tmp_path):
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    Image.fromarray(pixels).save("p.png")
    shell = shell_with([None, None, None, 3])
    assert "left it in 0..255" in shell("feed x = p.png")
    np.testing.assert_array_equal(fed(shell, "p.png"), pixels[None])
    assert "resized it from 2x4 to 6x8" in shell("feed x = p.png --resize 6x8")
    assert "Add `--resize`" in shell_with([1, 5, 5, 3]).failure("feed x = p.png")
    assert "are for a picture" in shell.failure("feed x = ones --scale")
    assert fed(shell_with([], "string"), "p.png").item() == (tmp_path / "p.png").read_bytes()


def test_files_are_told_from_python(tmp_path):
    shell = shell_with([])
    shell("import types\nconfig = types.SimpleNamespace(json=3.0)\nsix = 6")
    assert [fed(shell, text) for text in ("config.json", "six/4", "1/4", "2e0")] == [
        3,
        1.5,
        0.25,
        2,
    ]
    for text in ("rows.xlsx", "data/rows.csv", "'my rows.npy'", "~/rows.npz[a]"):
        assert "No such file" in shell.failure(f"feed x = {text}")
