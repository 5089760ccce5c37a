"""One small model, saved in every format."""

import shutil
from pathlib import Path

import numpy as np

import engine as tf
from engine.formats.events import EventsWriter

WEIGHTS = np.float32([[1, 2, 3], [4, 5, 6]])


def write_all(root: Path):
    """In each graph, `y` is `x @ w`, and `looped` is the same after a loop."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 2], name="x")
        y = tf.matmul(x, tf.Variable(WEIGHTS, name="w"), name="y")
        _, looped = tf.while_loop(lambda i, v: i < 2, lambda i, v: (i + 1, -v), [0, y])
        tf.identity(looped, name="looped")
        tf.Variable([b"some", b"words"], name="words")
        session.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(
            session, graph.as_graph_def(), ["looped"]
        )
        tf.train.write_graph(frozen, root / "frozen", "model.pb", as_text=False)
        tf.train.write_graph(frozen, root / "text", "model.pbtxt")
        for version in (1, 2):
            (root / f"v{version}").mkdir()
            saver = tf.train.Saver(write_version=version, save_relative_paths=True)
            saver.save(session, root / f"v{version}/model", 5)
        tf.saved_model.simple_save(session, root / "saved", {"in": x}, {"out": y})
    (root / "events").mkdir()
    writer = EventsWriter(root / "events/events")
    writer.WriteEvent(tf.Event(graph_def=frozen.SerializeToString()))
    writer.Close()
    for kind in ("zip", "gztar"):
        shutil.make_archive(str(root / kind / "model"), kind, root, "saved")
