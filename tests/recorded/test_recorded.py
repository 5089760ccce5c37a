"""The engine gives what TensorFlow 1.15.5 gave. `recording` says how cases are written."""

import functools
import json

import pytest
import recording

import engine as tf


@functools.cache
def fixture(area):
    return json.loads(recording.fixture_path(area).read_text())


def assert_same(got, want, where):
    if isinstance(want, dict) and isinstance(got, dict):
        assert sorted(got) == sorted(want), where
        for key in want:
            assert_same(got[key], want[key], f"{where}.{key}")
    elif isinstance(want, list) and isinstance(got, list) and len(got) == len(want):
        for position, pair in enumerate(zip(got, want)):
            assert_same(*pair, f"{where}[{position}]")
    elif isinstance(want, float):
        assert got == pytest.approx(want, rel=2e-4, abs=1e-5, nan_ok=True), where
    else:
        assert got == want, where


@pytest.mark.parametrize(
    ("area", "name"), [(area, name) for area in recording.areas() for name in recording.cases(area)]
)
def test_agrees_with_tensorflow(area, name):
    assert_same(recording.outcome(recording.cases(area)[name], tf), fixture(area)[name], name)
