"""What `export`, `save`, `graph -o` and a report may replace, and how they do it."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from transcripts import Transcript

from tfrepl.datafiles.destinations import check_report_path, replace_bytes, replacing
from tfrepl.errors import CommandError

pytestmark = pytest.mark.usefixtures("in_empty_folder")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")

NET = """
x = tf.placeholder_with_default([[1.0, 2.0]], [None, 2], name='x')
y = tf.multiply(tf.nn.relu(x, name='first'), tf.Variable(2.0, name='w'), name='y')
init
"""
WRITERS = {
    "a.pb": "export",
    "a.txt": "export",
    **dict.fromkeys(("a.npy", "a.npz", "a.csv", "a.png"), "save y"),
    **dict.fromkeys(("a.dot", "a.html", "a.svg"), "graph -o"),
}


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize(("name", "command"), WRITERS.items())
def test_only_a_file_of_the_same_kind_is_replaced_unasked(name, command):
    shell = Transcript(NET)
    own = b"<html><svg>a week of work\0"
    Path(name).write_bytes(own)
    assert "--force" in shell.failure(f"{command} {name}")
    assert Path(name).read_bytes() == own
    shell(f"{command} {name} --force\n{command} {name}")
    assert Path(name).read_bytes() != own


@posix_only
@pytest.mark.parametrize(("name", "command"), WRITERS.items())
def test_a_link_is_followed_and_the_mode_is_kept(name, command):
    Path("target").touch(0o600)
    os.symlink("target", name)
    Transcript(f"{NET}{command} {name}")
    assert Path(name).is_symlink()
    assert (mode("target"), os.path.getsize("target") > 0) == (0o600, True)


@posix_only
def test_the_open_model_is_known_under_any_name(monkeypatch):
    shell = Transcript(NET + "export model.pb --freeze\nload model.pb")
    before = Path("model.pb").read_bytes()
    os.mkdir("sub")
    monkeypatch.chdir("sub")
    os.symlink("../model.pb", "link.pb")
    for name in ("../model.pb", "link.pb"):
        assert "open model" in shell.failure(f"export {name} --outputs first")
    assert Path("link.pb").read_bytes() == before
    shell("export link.pb --outputs first --force")
    assert len(Path("../model.pb").read_bytes()) < len(before)


def test_the_files_of_an_open_saved_model_stay():
    shell = Transcript(NET + "tf.saved_model.simple_save(sess, 'm', {'in': x}, {'out': y})")
    assert "not a GraphDef" in shell.failure("export m/saved_model.pb")
    os.mkdir("m/assets.extra")
    Path("m/assets.extra/labels.csv").write_text("cat\n")
    shell("load m")
    assert "open model" in shell.failure("save first m/assets.extra/labels.csv")
    shell("save first m/new.csv\nsave first m/new.csv")


@posix_only
def test_a_script_behind_a_link_stays():
    Path("train.py").write_text("rate = 1\n")
    os.symlink("train.py", "a.csv")
    assert "is a script" in Transcript(NET).failure("save y a.csv")


def test_save_takes_several_names():
    shell = Transcript(NET + "save first y[0] both.npz\nsave y 'my values.npy'")
    with np.load("both.npz") as saved:
        assert {k: v.tolist() for k, v in saved.items()} == {"first": [[1, 2]], "y[0]": [2, 4]}
    assert "only an .npz" in shell.failure("save first y both.npy")
    assert sorted(os.listdir()) == ["both.npz", "my values.npy"]


def test_a_report_replaces_only_a_report():
    Path("old.json").write_text('{"diagnoses": []}\n')
    Path("empty").touch()
    for name in ("old.json", "empty", "new.json", os.devnull):
        check_report_path(Path(name))
    Path("config.json").write_text('{"rate": 0.1}')
    Path("train").write_text("import tensorflow")
    for name in ("config.json", "train", "absent.py", "Notes.IPYNB", "."):
        with pytest.raises(CommandError, match="cannot go to"):
            check_report_path(Path(name))


def test_an_interrupted_write_changes_nothing():
    def interrupted():
        with replacing(Path("a")) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    replace_bytes(Path("a"), b"whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (os.listdir(), Path("a").read_bytes()) == (["a"], b"whole")


@posix_only
def test_a_pipe_is_written_into():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    replace_bytes(Path("pipe"), b"text")
    assert os.read(reader, 9) == b"text"
    os.close(reader)


@posix_only
def test_the_engines_writers_keep_modes():
    lines = """
tf.train.Saver().save(sess, './c');
tf.train.write_graph(sess.graph, '.', 'g.pbtxt');
sess.run(tf.write_file('note', 'text'))
"""
    shell = Transcript(NET + lines)
    for name in os.listdir():
        os.chmod(name, 0o600)
    shell(lines)
    assert {mode(name) for name in os.listdir()} == {0o600}


@pytest.mark.parametrize(
    ("report", "status"), [("other.py", 2), ("notes.txt", 2), ("results.json", 0)]
)
def test_the_report_flag_keeps_other_files_even_those_that_the_script_writes(report, status):
    files = {"other.py": "rate = 1", "notes.txt": "mine", "results.json": "[1]"}
    Path("train.py").write_text("open('results.json', 'w').write('[1]')")
    for name in ("other.py", "notes.txt"):
        Path(name).write_text(files[name])
    command = [sys.executable, "-m", "tfrepl", "run", "--report", report, "train.py"]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == status
    assert "The report cannot go to" in done.stderr
    assert Path(report).read_text() == files[report]
