"""Record what TensorFlow 1.15.5 gives for the cases of the named areas, or of all."""

import json
import sys

import recording
import tensorflow as tf


def record(area):
    lines = [
        json.dumps(name) + ":" + json.dumps(recording.outcome(case, tf), separators=(",", ":"))
        for name, case in recording.cases(area).items()
    ]
    recording.fixture_path(area).write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{area}: {len(lines)} cases")


if __name__ == "__main__":
    if tf.__version__ != "1.15.5":
        sys.exit(f"Fixtures come from TensorFlow 1.15.5, and this is {tf.__version__}.")
    tf.get_logger().setLevel("ERROR")
    for name in sys.argv[1:] or recording.areas():
        record(name)
