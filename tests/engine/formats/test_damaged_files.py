"""Files that are cut or changed at random either open, or are refused with our own error."""

import random
import tracemalloc

import numpy as np
import pytest
from model_files import WEIGHTS, write_all

import engine as tf
from engine.library.loading import ModelError, open_model

TRIALS = 60
MEMORY_CAP = 50e6


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    write_all(folder)
    return folder


def mutated(data, rng):
    data = bytearray(data)
    at = rng.randrange(len(data))
    match rng.randrange(5):
        case 0:
            del data[at:]
        case 1:
            del data[at : at + rng.randint(1, 8)]
        case 2:
            data[at:at] = rng.randbytes(rng.randint(1, 8))
        case 3:
            data[at] = rng.choice(data)
        case _:
            data[at] ^= 1 << rng.randrange(8)
    return bytes(data)


def opened_after_damage(root, pattern, trials):
    (path,) = root.glob(pattern)
    original, rng = path.read_bytes(), random.Random(pattern)
    try:
        for _ in range(trials):
            path.write_bytes(mutated(original, rng))
            try:
                yield open_model(root / pattern.split("/")[0])
            except ModelError as refusal:
                assert refusal.cause and refusal.advice and str(root) in refusal.path
    finally:
        path.write_bytes(original)


@pytest.mark.parametrize(
    "pattern",
    [
        "frozen/*",
        "text/*",
        "v2/*.meta",
        "v2/checkpoint",
        "saved/*.pb",
        "events/*",
        "zip/*",
        "gztar/*",
    ],
)
def test_a_damaged_graph_opens_or_is_refused(root, pattern):
    tracemalloc.start()
    try:
        for model in opened_after_damage(root, pattern, TRIALS // 2):
            model.graph.as_graph_def()
        assert tracemalloc.get_traced_memory()[1] < MEMORY_CAP
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pattern", ["v1/model-5", "v2/*.index", "v2/*.data-*", "zip/*", "gztar/*"])
def test_damaged_weights_are_never_taken_for_sound_ones(root, pattern):
    for model in opened_after_damage(root, pattern, TRIALS):
        try:
            weights, words = model.session.run(["w:0", "words:0"])
        except tf.errors.FailedPreconditionError:
            assert model.warnings
        else:
            np.testing.assert_array_equal(weights, WEIGHTS)
            assert words.tolist() == [b"some", b"words"]
