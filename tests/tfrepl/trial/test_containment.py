"""A trial sees its own changes as it would for real, and nobody else sees them."""

import contextlib
import glob
import os
import random
import shutil
import socket
import sys
import textwrap
from pathlib import Path

import pytest

from tfrepl import trial
from tfrepl.trial import landlock


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    root = tmp_path / "project"
    (root / "a" / "b").mkdir(parents=True)
    for name in ("c", "a/c", "a/b/c"):
        (root / name).write_text(name)
    (root / "b").symlink_to("a/b")
    monkeypatch.chdir(root)
    return root


def snapshot(root):
    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return (path.read_bytes(), path.stat().st_mode) if path.is_file() else None

    paths = (Path(top, name) for top, dirs, files in os.walk(root) for name in dirs + files)
    return {str(path): content(path) for path in paths}


def write(path, mode):
    with open(path, mode) as file:
        file.write("new")


def look_from(path):
    with contextlib.chdir(path):
        return os.getcwd(), sorted(os.listdir()), os.path.realpath("..")


ACTIONS = [
    *(lambda p, q, mode=mode: write(p, mode) for mode in ("w", "a", "x", "r+")),
    *(lambda p, q, act=act: vars(os)[act](p) for act in ("mkdir", "makedirs", "remove", "rmdir")),
    *(lambda p, q, act=act: act(p) for act in (shutil.rmtree, os.path.exists, look_from)),
    lambda p, q: os.rename(p, q),
    shutil.copy2,
    lambda p, q: os.symlink(os.path.abspath(p), q),
    lambda p, q: os.truncate(p, 1),
    lambda p, q: os.path.isfile(p) and os.chmod(p, 0o600),
    lambda p, q: Path(p).read_text(),
    lambda p, q: sorted(glob.glob(f"{p}/*")),
    lambda p, q: sorted((e.path, e.is_file(), e.is_symlink()) for e in os.scandir(os.fsencode(p))),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_changes_look_as_they_do_for_real(seed, project):
    def job():
        chance, seen = random.Random(seed), []
        for _ in range(150):
            paths = ["/".join(chance.choices("abcd", k=chance.choice((1, 1, 2, 3)))) for _ in "pq"]
            try:
                seen.append(chance.choice(ACTIONS)(*paths))
            except OSError as error:
                seen.append("failed" if error.filename2 else (error.errno, error.filename))
        return seen, snapshot(project)

    before = snapshot(project)
    outcome = trial.run(job)
    assert snapshot(project) == before
    assert outcome.value == job(), outcome.reason


def run_source(source):
    code = compile(textwrap.dedent(source), os.path.abspath("script.py"), "exec")
    return trial.run(lambda: exec(code, {"__name__": "__main__"}))


WRITERS = {
    "numpy": """
        import numpy as np
        np.save("x", [1]); np.savez("y", [2]); np.savetxt("c", [3]); np.ones(1).tofile("a/c")
        mapped = np.memmap("a/b/c", "u1", "r+"); mapped[0] = 65; mapped.flush()
        assert np.load("x.npy") + np.load("y.npz")["arr_0"] == np.loadtxt("c")
        assert np.fromfile("a/c") == 1 and open("b/c").read() == "A/b/c"
    """,
    "archives": """
        import bz2, gzip, io, os, shutil, tarfile
        for module in (gzip, bz2):
            with module.open("c", "wb") as file: file.write(b"x")
            assert module.open("c").read() == b"x"
        for kind in ("zip", "gztar"):
            shutil.unpack_archive(shutil.make_archive("packed", kind, "a"), kind)
            assert open(f"{kind}/b/c").read() == "a/b/c"
        io.FileIO("c", "w").write(b"raw")
        assert open("c").read() == "raw"
    """,
    "temporary files and logs": """
        import logging, os, tempfile
        with tempfile.TemporaryDirectory(dir="a") as folder:
            with tempfile.NamedTemporaryFile(dir=folder), tempfile.TemporaryFile(dir="."):
                assert len(os.listdir(folder)) == 1
            assert os.listdir(folder) == []
        logging.FileHandler("c").emit(logging.makeLogRecord({"msg": "!"}))
        assert open("c").read() == "c!\\n"
    """,
    "descriptors": """
        import os
        os.rename("a", "z")
        folder = os.open("z", os.O_RDONLY)
        os.unlink("c", dir_fd=folder); os.mkdir("d", dir_fd=folder)
        assert sorted(os.listdir(folder)) == ["b", "d"]
        os.fchmod(os.open("c", os.O_RDONLY), 0o400)
        assert os.stat("c").st_mode & 0o777 == 0o400
    """,
    "a generated module": """
        import sys
        sys.path.insert(0, "a")
        try: import generated
        except ImportError: open("a/generated.py", "w").write("x = 1")
        import generated
    """,
    "kernels": """
        import engine as tf
        tf.gfile.DeleteRecursively("a"); tf.gfile.MakeDirs("a")
        with tf.Graph().as_default(), tf.Session() as session:
            v = tf.Variable(1.0); session.run(v.initializer)
            tf.train.Saver().save(session, "a/model")
            tf.summary.FileWriter("a", session.graph).close()
            session.run(tf.write_file("c", "new"))
            tf.train.Saver().restore(session, tf.train.latest_checkpoint("a"))
        assert open("c").read() == "new" and tf.gfile.Glob("a/events*")
    """,
    "matrix market": """
        import numpy, os, scipy.io
        scipy.io.mmwrite("a/m", numpy.eye(2))
        assert os.path.exists("a/m.mtx") and scipy.io.mmread("a/m.mtx").trace() == 2
    """,
    "locks and probes": """
        import ctypes.util, multiprocessing.pool, platform, sqlite3
        with multiprocessing.get_context("spawn").RLock(), multiprocessing.Lock():
            assert multiprocessing.pool.ThreadPool(2).map(abs, [-1]) == [1]
        platform.processor(); ctypes.util.find_library("m"); sqlite3.connect(":memory:")
    """,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_writes_stay_inside(kind, project):
    before = snapshot(project)
    outcome = run_source(WRITERS[kind])
    assert outcome.ending == "finished", (outcome.reason, outcome.output)
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("import os; os.system('rm c')", "`os.system` (`rm c`)"),
        ("import subprocess; subprocess.call(['rm', 'c'])", "`subprocess` (`rm`)"),
        ("import os; os.fork()", "os.fork"),
        ("import multiprocessing as m; m.Pool(1)", "multiprocessing"),
        ("import multiprocessing as m; m.get_context('spawn').Process().start()", "multiproc"),
        ("import concurrent.futures as c; c.ProcessPoolExecutor().submit(int)", "futures"),
        ("import sqlite3; sqlite3.connect('results.db')", "sqlite3"),
        ("import sqlite3; sqlite3.connect('file:replay_memory.db', uri=True)", "sqlite3"),
        ("import socket; socket.socket(socket.AF_UNIX).bind('socket')", "socket.bind"),
    ],
)
def test_what_cannot_be_contained_is_refused(line, name, project):
    before = snapshot(project)
    outcome = run_source(f"try:\n    {line}\nexcept:\n    pass")
    assert outcome.ending == "refused" and name in outcome.reason
    assert outcome.reason.endswith("script.py:2")
    assert snapshot(project) == before


def test_no_connection_is_made():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        assert "network" in trial.run(lambda: socket.socket().connect(address)).reason
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_function_kept_from_before_is_refused():
    kept = os.remove
    assert trial.run(lambda: kept("c")).ending == "refused"
    assert os.path.exists("c")


@pytest.mark.parametrize("has_landlock", [True, False])
def test_c_code_cannot_write(has_landlock, monkeypatch):
    if not has_landlock:
        monkeypatch.setattr(landlock, "version", lambda: 0)
    elif sys.platform != "linux" or landlock.version() < 3:
        pytest.skip("This kernel has no Landlock.")
    outcome = run_source("import ctypes; ctypes.CDLL(None).unlink(b'c')")
    assert os.path.exists("c")
    assert has_landlock or "ctypes" in outcome.reason
