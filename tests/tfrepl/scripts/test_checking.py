"""`tfrepl check SCRIPT` looks, and changes nothing."""

import json
import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def check(tmp_path):
    project, scratch = tmp_path / "project", tmp_path / "scratch"
    (project / "train").mkdir(parents=True)
    scratch.mkdir()
    (project / "train" / "model.index").write_text("a week of training")

    def files():
        return {path: path.is_file() and path.read_bytes() for path in project.rglob("*")}

    def check(source, *words):
        (project / "resource.py").write_text("SIZE = 1 + len('ab')\n")
        (project / "main.py").write_text("import tensorflow as tf\n" + textwrap.dedent(source))
        before = files()
        done = subprocess.run(
            [sys.executable, "-m", "tfrepl", "check", *(words or ["main.py"])],
            cwd=project,
            env={**os.environ, "TMPDIR": str(scratch)},
            text=True,
            capture_output=True,
        )
        assert files() == before and not os.listdir(scratch)
        assert "Traceback" not in done.stderr
        return done

    return check


TRAINING = """
    import os, pickle, shutil, tempfile, threading, resource, numpy as np
    shutil.rmtree("train"); os.makedirs("train/logs")
    np.save("train/data", np.ones(resource.SIZE))
    with open("train/vocabulary", "wb") as file:
        pickle.dump({"a": 1}, file)
    shutil.copy("train/vocabulary", tempfile.mkdtemp())
    thread = threading.Thread(target=lambda: open("log", "w").write("x"))
    thread.start(); thread.join()
    threading.Thread(target=threading.Event().wait).start()
    v = tf.Variable(np.load("train/data.npy"))
    saver, session = tf.train.Saver(), tf.Session()
    session.run(v.initializer)
    tf.summary.FileWriter("train/logs", session.graph).close()
    saver.save(session, "train/model")
    saver.restore(session, tf.train.latest_checkpoint("train"))
    print("restored", os.path.exists("log"))
    while True:
        try:
            session.run(v)
        except:
            print("caught")
"""


@pytest.mark.parametrize(("run", "printed"), [("1", ""), ("6", "restored True\n")])
def test_a_training_script_leaves_no_trace(check, run, printed):
    done = check(TRAINING, "--stop-at-run", run, "main.py")
    assert (done.returncode, done.stderr) == (0, printed)
    assert done.stdout.startswith("Found nothing")


def test_the_first_run_ends_it_in_any_thread_and_inside_a_bare_except(check):
    source = """
        import threading
        def work():
            logits = tf.nn.softmax(tf.Variable([[1.0, 2.0]]))
            loss = tf.nn.softmax_cross_entropy_with_logits(labels=[[0.0, 1.0]], logits=logits)
            while True:
                try: tf.Session().run(loss)
                except: pass
        threading.Thread(target=work).start()
        print("from the script")
    """
    found = json.loads(check(source, "main.py", "--json").stdout)["diagnoses"]
    assert "double-softmax" in [each["code"] for each in found]


def test_a_fault_is_listed_once_after_several_runs(check):
    source = """
        logits = tf.nn.softmax(tf.Variable([[1.0, 2.0]]))
        loss = tf.nn.softmax_cross_entropy_with_logits(labels=[[0.0, 1.0]], logits=logits)
        train, session = tf.train.AdamOptimizer().minimize(loss), tf.Session()
        session.run(tf.global_variables_initializer())
        while True: session.run(train)
    """
    done = check(source, "--stop-at-run", "20", "main.py")
    assert (done.stdout + done.stderr).count("[double-softmax]") == 1


def test_the_words_after_the_script_are_its_own(check):
    done = check("import sys; print(sys.argv)", "./main.py", "--", "--json", "-h")
    assert done.stderr == "['./main.py', '--', '--json', '-h']\n"
    assert "are for a .py" in check("", "model.pb", "--size").stderr


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import os; os.system('rm -r train')", "`os.system` (`rm -r train`) at"),
        ("while True: pass", "--time-limit"),
        ("raise SystemExit(3)", "status 3"),
        ("open('data.csv')", "FileNotFoundError"),
    ],
)
def test_a_script_that_is_not_checked_says_why(check, source, cause):
    done = check(source, "--time-limit", "1" if "while" in source else "60", "main.py")
    assert done.returncode == 1 and cause in done.stderr and not done.stdout


def test_hdf5_files(check):
    pytest.importorskip("h5py")
    source = """
        import h5py
        for number, mode in enumerate(["x", "r+", "w", "a"]):
            with h5py.File("train/weights.h5", mode) as file:
                file[str(number)] = [number]
        with h5py.File("train/weights.h5") as file, h5py.File("new.h5", "a"):
            print(file.filename, list(file))
    """
    assert check(source).stderr == "train/weights.h5 ['2', '3']\n"


def test_figures(check):
    pytest.importorskip("matplotlib")
    source = """
        import matplotlib.pyplot as plt
        plt.plot([1, 2]); plt.savefig("train/loss.png"); plt.savefig("loss.pdf"); plt.show()
        print(plt.imread("train/loss.png").ndim)
    """
    assert check(source).stderr.endswith("3\n")
