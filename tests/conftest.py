"""Fixtures for all tests."""

import inspect
import sys

import pytest

import engine as tf
from engine.runtime.session import interceptors


@pytest.fixture(autouse=True)
def fresh_process_state():
    """Each test starts with a new default graph, and with no debugger of an earlier one."""
    tf.reset_default_graph()
    yield
    interceptors[:] = [each for each in interceptors if not inspect.ismethod(each)]
    if module := sys.modules.get("tfrepl.debugger.history"):
        module.history.clear()


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
