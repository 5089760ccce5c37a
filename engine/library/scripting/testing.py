"""`tf.test`: the base class of users' unit tests, and what they ask about the machine."""

from __future__ import annotations

import atexit
import contextlib
import functools
import random
import re
import shutil
import tempfile
import unittest
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import numpy as np

from engine.core import defaults, errors, nest
from engine.core.graph import Graph, get_default_graph, reset_default_graph
from engine.core.operation import TensorLike
from engine.runtime.session import Session

_SEED = 87654321  # TensorFlow's, which every test starts from.


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    return False


def is_built_with_cuda() -> bool:
    return False


def gpu_device_name() -> str:
    return ""


@functools.cache
def get_temp_dir() -> str:
    """Make a temporary folder, which is removed when the process exits."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def main(argv: list[str] | None = None) -> NoReturn:
    """Run the test cases of the main module with `unittest`, and exit."""
    unittest.main(argv=argv)
    raise AssertionError("unittest.main exits.")


class TestCase(unittest.TestCase):
    """Each test has a fresh, seeded default graph."""

    assertItemsEqual = unittest.TestCase.assertCountEqual
    assertRaisesRegexp = unittest.TestCase.assertRaisesRegex
    assertRegexpMatches = unittest.TestCase.assertRegex
    assertEquals = unittest.TestCase.assertEqual

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self._cached: Session | None = None
        self._folder = ""

    def setUp(self) -> None:
        random.seed(_SEED)
        np.random.seed(_SEED)
        defaults.stacks.graphs.clear()
        reset_default_graph()
        get_default_graph().seed = _SEED

    def get_temp_dir(self) -> str:
        self._folder = self._folder or tempfile.mkdtemp(dir=get_temp_dir())
        return self._folder

    def session(
        self,
        graph: Graph | None = None,
        config: Any = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Session:
        return Session(graph=graph, config=config)

    @contextlib.contextmanager
    def cached_session(
        self,
        graph: Graph | None = None,
        config: Any = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """The one session of this test, which stays open after the block."""
        if self._cached is None:
            self._cached = Session(graph=graph, config=config)
            self.addCleanup(self._cached.close)
        with self._cached.graph.as_default(), self._cached.as_default():
            yield self._cached

    def test_session(self, graph: Graph | None = None, *args: Any, **kwargs: Any) -> Any:
        if self._testMethodName == "test_session":  # Its name makes runners collect it.
            self.skipTest("Not a test.")
        return (self.cached_session if graph is None else self.session)(graph, *args, **kwargs)

    def evaluate(self, tensors: Any) -> Any:
        if (session := defaults.get_default_session()) is not None:
            return session.run(tensors)
        with self.cached_session() as session:
            return session.run(tensors)

    def _value(self, value: Any) -> Any:
        def leaf(item: Any) -> Any:
            return self.evaluate(item) if isinstance(item, TensorLike) else item

        return nest.map_structure(leaf, value)

    def _array(self, value: Any) -> Any:
        return np.asarray(self._value(value))

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        a, b = self._array(a), self._array(b)
        self.assertEqual(a.shape, b.shape, msg)
        np.testing.assert_array_equal(a, b, err_msg=msg or "")

    def assertAllClose(
        self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None
    ) -> None:
        if isinstance(a, Mapping):
            self.assertCountEqual(a, b, msg)
            pairs = [(a[key], b[key]) for key in a]
        elif isinstance(a, (list, tuple)) and any(map(_is_structure, a)):
            self.assertEqual(len(a), len(b), msg)
            pairs = list(zip(a, b))
        else:
            a, b = self._array(a), self._array(b)
            self.assertEqual(a.shape, b.shape, msg)
            np.testing.assert_allclose(a, b, rtol, atol, err_msg=msg or "")
            return
        for first, second in pairs:
            self.assertAllClose(first, second, rtol, atol, msg)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        with self.assertRaises(AssertionError, msg="The two values are close at all elements"):
            self.assertAllClose(a, b, **kwargs)

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, msg or f"{f1} != {f2} +/- {err}")

    def assertArrayNear(
        self, farray1: Any, farray2: Any, err: float, msg: str | None = None
    ) -> None:
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        self.assertGreater(self._array(a).min(), comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        self.assertLess(self._array(a).max(), comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        self.assertGreaterEqual(self._array(a).min(), comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        self.assertLessEqual(self._array(a).max(), comparison_target)

    def assertShapeEqual(self, np_array: Any, tf_tensor: Any, msg: str | None = None) -> None:
        self.assertEqual(list(np_array.shape), tf_tensor.shape.as_list(), msg)

    def assertLen(self, container: Any, expected_len: int, msg: str | None = None) -> None:
        self.assertEqual(len(container), expected_len, msg)

    def assertEmpty(self, container: Any, msg: str | None = None) -> None:
        self.assertLen(container, 0, msg)

    @contextlib.contextmanager
    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> Iterator[None]:
        expected = expected_err_re_or_predicate
        with self.assertRaises(errors.OpError) as caught:
            yield
        error = caught.exception
        matches = expected(error) if callable(expected) else re.search(expected, str(error))
        self.assertTrue(matches, f"{expected!r} does not match {error}")


def _is_structure(value: Any) -> bool:
    """Whether a list that holds this may be too uneven to be one array."""
    return isinstance(value, (list, tuple, Mapping, np.ndarray, TensorLike))
