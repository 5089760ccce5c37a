"""Files as spreadsheets, pandas and browsers save them give the right value, or name the cause."""

import csv
import io
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from transcripts import Transcript

from engine.core import dtypes
from tfrepl.datafiles.tables import read_rows, read_table
from tfrepl.errors import DataError

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ALPHABET = ',;|"\n #é'
FEATURES = {"text": dtypes.string, "n": dtypes.int64}


def shell_with(shape, dtype="float32"):
    return Transcript(f"x = tf.placeholder(tf.{dtype}, {shape}, name='x')\ny = tf.identity(x)")


def fed(shell, value):
    shell(f"feed x = {value}\nrun y")
    return np.asarray(shell["_"])


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("a;b\n1.200;2,5\n", "", [[1200, 2.5]]),
        ("a\tb\n1.200\t3\n1.234.567,5\t4\n", "", [[1200, 3], [1234567.5, 4]]),
        ("a;b\n1.200;0.125\n", "", [[1.2, 0.125]]),
        ("a,b\n1.200,3\n", "", [[1.2, 3]]),
        ('a,b\n"1,200",2.5\n"1,234.5",3\n', "", [[1200, 2.5], [1234.5, 3]]),
        ("a;b\n1\u202f200,5;1'200\n", "", [[1200.5, 1200]]),
        ("a;b\n1.200;2,5\n", "a", [[1200]]),
        ("0,1,2\n0.5,0.25,1.0\n", "", [[0.5, 0.25, 1]]),
        ("0\n0.5\n1.0\n", "", [[0.5], [1]]),
        ("0,1,2\n", "", [[0, 1, 2]]),
        ("a,b,c\n0,1,2\n0.5,0.5,0.5\n", "", [[0, 1, 2], [0.5, 0.5, 0.5]]),
        ("label,0,1\n7,5,6\n", "1:", [[5, 6]]),
        ("0,1,2,kind\n0.5,1.5,2.5,cat\n", ":3", [[0.5, 1.5, 2.5]]),
        ("id,2020,2021\n1,5,6\n", "1:", [[5, 6]]),
        ("land,2020,total\nPeru,5,6\n", "total", [[6]]),
        ("Unnamed: 0,a\n0,5\n1,6\n", "", [[5], [6]]),
        ("name,a,note\nx,1,hello\ny,2,\nz,3,\n", "1", [[1], [2], [3]]),
        ("n,tags\n1,red;green\n2,blue;black\n", "0", [[1], [2]]),
        ("kind,n\na,1\nb,2.5\nTotal,3.5\n", "n", [[1], [2.5]]),
        ("word,n\na,1\nb,2\ntotal,9\n", "n", [[1], [2], [9]]),
        ("```csv\n1,2\n```\n", "", [[1, 2]]),
        ("a,A\n1,2\n", "A", [[2]]),
        ('"1" , "2"\n', "", [[1, 2]]),
    ],
)
def test_numbers(text, columns, expected):
    assert read_table(text, columns, dtypes.float32, []).tolist() == expected


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("a;b\n1.200;3\n", "", "could mean 1.200 or 1200"),
        ('a,b\n1.200,"2,5"\n', "", "could mean 1.200 or 1200"),
        ("a;b;c\n1.200;2,5;2.5\n", "", "could mean"),
        ("0\n0.5\n1\n", "", "line 1 counts up"),
        ("0,1,2\n3,4,5\n", "", "line 1 counts up"),
        ('a\n1.0\n""\n3.0\n', "", "line 3 is empty"),
        ('a\n""\n3.0\n', "", "line 2 is empty"),
        ('a\n3.0\n""\n', "", "line 3 is empty"),
        ("a,a\n1,2\n", "a", "several columns called `a`"),
        ('n,text\n1,"open\n2,b\n3,c\n', "n", "a quote on line 2"),
        ("x,1,hello\ny,2,\nz,3,\n", "1", "line 1 has 3 values"),
    ],
)
def test_doubtful_numbers_are_refused(text, columns, cause):
    with pytest.raises(DataError, match=cause):
        read_table(text, columns, dtypes.float32, [])


def test_a_row_that_may_be_a_header_is_named():
    Path("a.csv").write_text("0,1,2\n7,3,9\n")
    shell = shell_with([None, 3])
    assert "`--no-header`" in shell.failure("feed x = a.csv")
    assert fed(shell, "a.csv --header").tolist() == [[7, 3, 9]]
    assert fed(shell, "a.csv --no-header").tolist() == [[0, 1, 2], [7, 3, 9]]
    assert fed(shell_with([3]), "a.csv").tolist() == [7, 3, 9]
    assert fed(shell_with([2, 3]), "a.csv").tolist() == [[0, 1, 2], [7, 3, 9]]
    assert "feed-shape-mismatch" in shell_with([None, 4]).failure("feed x = a.csv")
    wide = "\n".join(",".join(map(str, row)) for row in (range(20), [7] * 20))
    assert read_table(wide, "", dtypes.int32, []).tolist() == [[7] * 20]


def test_header_flags_overrule_every_guess_and_are_never_ignored():
    shell = shell_with([None, 3])
    Path("a.csv").write_text("0,1,2\n0.5,0.5,0.5\n")
    assert len(fed(shell, "a.csv --no-header")) == 2
    assert "not both" in shell.failure("feed x = a.csv --header --no-header")
    assert "for a table" in shell.failure("feed x = zeros --header")
    assert "no column is called `b`" in shell.failure("feed x = a.csv[b] --no-header")
    Path("a.csv").write_text("1,2,3\n")
    assert "no rows below" in shell.failure("feed x = a.csv --header")
    Path("a.csv").write_text("word\nyes\n")
    assert fed(shell_with([None], "string"), "a.csv --header").tolist() == [b"yes"]


def test_a_file_is_refused_if_the_dtype_would_change_its_values():
    shell = shell_with([None], "uint8")
    Path("a.csv").write_text("1\n2.5\n")
    assert "2.5 became 2" in shell.failure("feed x = a.csv")
    np.save("a.npy", [1, 300])
    assert "300 became 44" in shell.failure("feed x = a.npy")
    assert "Nothing is fed" in shell("feed")


def test_arrays_saved_one_after_another_are_refused():
    with open("a.npy", "wb") as file:
        np.save(file, [1.0])
        np.save(file, [2.0])
    assert "several arrays" in shell_with([None]).failure("feed x = a.npy")


@pytest.mark.skipif(".avif" not in Image.registered_extensions(), reason="Pillow lacks AVIF.")
def test_a_damaged_avif_picture_is_named():
    Image.new("RGB", (2, 2)).save("a.avif")
    Path("a.avif").write_bytes(Path("a.avif").read_bytes().replace(b"pitm", b"free"))
    assert "damaged" in shell_with([None, 2, 2, 3]).failure("feed x = a.avif")


def test_large_whole_numbers_stay_exact_beside_other_spellings():
    big = 2**62 + 1
    found = read_table(f"{big},7.0\nTRUE,{big}\n", "", dtypes.int64, [])
    assert found.tolist() == [[big, 7], [1, big]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            'text\tn\n"Great film\t1\nso so\t2\nbad" he said\t3\n',
            ['"Great film', "so so", 'bad" he said'],
        ),
        ('text\tn\n"Up" is good\t1\n', ['"Up" is good']),
        ("n,text\n1,red;green\n2,a|b;c\n", ["red;green", "a|b;c"]),
        ("text,n\n# 1 film,1\nsep=,2\n", ["# 1 film", "sep="]),
        ("text,n\na\u2028b\x0cc,1\n", ["a\u2028b\x0cc"]),
        ("Reviews\n\ntext\nred;green\nblue;black\n", ["red;green", "blue;black"]),
        (f"text,n\n{'a' * 200_000},1\n", ["a" * 200_000]),
    ],
    ids=range(7),
)
def test_text(text, expected):
    assert [row["text"] for row in read_rows(text, FEATURES, [])] == expected
    column = read_table(text, "text", dtypes.string, [])
    assert [cell.decode() for cell in column[:, 0]] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('text,n\n"Great film,1\nso so,2\n', "a quote on line 2"),
        ('text,n\n"Up" is good,1\n', "a quote on line 2"),
        ('text\tn\n"Great\t1\nbad"\t2\n', "lines 2 to 3 could be 2 rows"),
        ('text\na\n""\nb\n', "line 3 is empty"),
        ("text\nwell, yes\n", "line 2 has 2 values"),
    ],
)
def test_doubtful_text_is_refused(text, cause):
    with pytest.raises(DataError, match=cause):
        read_rows(text, FEATURES, [])
    with pytest.raises(DataError, match=cause):
        read_table(text, "text", dtypes.string, [])


@pytest.mark.parametrize("separator", ",;\t|")
def test_whatever_the_csv_module_writes_reads_back(separator):
    rng = random.Random(0)
    for _ in range(100):
        texts = [f"a{''.join(rng.choices(ALPHABET, k=4))}z" for _ in range(3)]
        file = io.StringIO()
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        writer.writerows([("text", "n"), *zip(texts, range(3))])
        assert [row["text"] for row in read_rows(file.getvalue(), FEATURES, [])] == texts


def test_one_long_row_does_not_widen_all_the_others():
    with pytest.raises(DataError, match="lack more than"):
        read_table("a," * 20_000 + "a\n" + "a\n" * 20_000, "", dtypes.string, [])


def test_encodings():
    Path("a.csv").write_bytes("name,größe\nJosé,2\n".encode("cp1252"))
    assert fed(shell_with([None]), "a.csv[1]").tolist() == [2]
    assert "not UTF-8" in shell_with([None]).failure("feed x = a.csv[größe]")
    assert "line 1 is not UTF-8" in shell_with([None], "string").failure("feed x = a.csv[name]")
    Path("a.json").write_bytes('["José"]'.encode("cp1252"))
    assert "not UTF-8" in shell_with([None], "string").failure("feed x = a.json")
    Path("a.json").write_bytes('["José"]'.encode("utf-16"))
    assert fed(shell_with([None], "string"), "a.json").tolist() == ["José".encode()]


def test_a_column_as_pandas_writes_json():
    Path("a.json").write_text('{"a": {"0": 1.5, "1": 2}, "b": {"0": 3, "1": 4}}')
    assert fed(shell_with([None]), "a.json[a]").tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b'{"x": [1], "x": [2]}', "the key `x` more than once"),
        ("a.json", b'{"x": 1}\n{"x": 2}\n', "one record on each line"),
        ("a.json", b'{"0": {"0": 1}}', "orient"),
        ("a.xlsx", b"PK\x03\x04\0", "workbook"),
        ("a.csv", b"PK\x03\x04\0", "workbook"),
        ("a.csv.gz", b"\x1f\x8b\x08", "gzip"),
        ("a.jpg", b"<!DOCTYPE html><html>", "web page"),
        ("a.jpg", b"\0\0\0\x18ftypheic", "HEIC"),
        ("a.png", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 2 2\n", "no picture"),
        ("a.png", b"", "empty"),
    ],
)
def test_other_files_are_named(name, content, cause):
    Path(name).write_bytes(content)
    assert cause in shell_with([None]).failure(f"feed x = {name}")


def test_arrays_that_would_change_meaning():
    shell = shell_with([None])
    for array in (np.array([1j]), np.array(["2020-01-01"], "M8[D]"), np.zeros(1, [("a", "f")])):
        np.save("a.npy", array)
        assert "Cannot feed an array of" in shell.failure("feed x = a.npy")
    assert "became inf" in shell("feed x = [1e40]")


@pytest.mark.parametrize("name", ["a.jfif", "a.JPE", "a.jpg_large", "a.png"])
def test_a_picture_is_known_by_its_content(name):
    Image.new("L", (2, 2), 128).save(name, "JPEG")
    assert fed(shell_with([None, 2, 2, 1]), name).ravel().tolist() == [128] * 4


@pytest.mark.parametrize(
    ("name", "options"), [("a.png", {}), ("a.png", {"transparency": 0}), ("a.tif", {})]
)
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_grey(name, options, channels):
    Image.fromarray(np.full((2, 2), 32768, np.uint16)).save(name, **options)
    value = fed(shell_with([None, 1, 1, channels]), f"{name} --scale --resize")
    np.testing.assert_allclose(value, 0.5, atol=1e-4)


def test_pictures_that_would_be_misread():
    shell = shell_with([None, 2, 2, 1])
    strokes = np.zeros((2, 2, 4), np.uint8)
    strokes[0, 0, 3] = 255
    Image.fromarray(strokes).save("canvas.png")
    assert "drawn in its transparency" in shell.failure("feed x = canvas.png")
    Image.fromarray(np.full((2, 2), 300, np.float32)).save("depth.tif")
    assert "cannot tell black and white" in shell.failure("feed x = depth.tif --scale")
    Image.new("L", (2, 2)).save("a.gif", append_images=[Image.new("L", (2, 2), 9)], save_all=True)
    assert "first frame" in shell("feed x = a.gif")
    assert "picks nothing" in shell.failure("feed x = a.gif[1]")
    assert "No such file" in shell.failure("feed x = absent.jpg")
