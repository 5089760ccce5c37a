"""Fixtures for all tests."""

import inspect
import sys

import pytest

import engine as tf
from engine.runtime.session import interceptors


def pytest_itemcollected(item):
    """Mark the tests that use a browser, or start a Terminal themselves or through a helper."""
    own = getattr(getattr(item, "function", None), "__code__", None)
    if own is None:
        return
    helpers = [vars(item.module).get(name) for name in own.co_names]
    codes = [own, *(each.__code__ for each in helpers if inspect.isfunction(each))]
    if "browser" in item.fixturenames or any("Terminal" in code.co_names for code in codes):
        item.add_marker(pytest.mark.slow)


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
