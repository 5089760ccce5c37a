"""Record what TensorFlow 1.15.5 gives for the cases of the named areas, or of all."""

import sys

import recording
import tensorflow as tf


def record(area):
    outcomes = {name: recording.outcome(case, tf) for name, case in recording.cases(area).items()}
    recording.write_fixture(area, outcomes)
    print(f"{area}: {len(outcomes)} cases")


if __name__ == "__main__":
    if tf.__version__ != "1.15.5":
        sys.exit(f"Fixtures come from TensorFlow 1.15.5, and this is {tf.__version__}.")
    tf.get_logger().setLevel("ERROR")
    for name in sys.argv[1:] or recording.areas():
        record(name)
