"""Lets threads stop together, and carries the first error among them to the one that joins."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from engine.core import errors


class Coordinator:
    """Lets threads stop together, and hands the first error among them to `join`."""

    def __init__(self, clean_stop_exception_types: Iterable[type[Exception]] | None = None) -> None:
        clean = clean_stop_exception_types
        self._clean_stops = (errors.OutOfRangeError,) if clean is None else tuple(clean)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._error: BaseException | None = None
        self._threads: list[Any] = []
        self._on_stop: list[Callable[[], None]] = []
        self.joined = False

    def request_stop(self, ex: Any = None) -> None:
        """`ex` is an exception, or what `sys.exc_info()` gave, for `join` to raise."""
        error = ex[1] if isinstance(ex, tuple) else ex
        if isinstance(error, self._clean_stops):
            error = None
        if error is not None and self.joined:
            raise error
        with self._lock:
            if not self._stop.is_set():
                self._error = error
            self._stop.set()
            callbacks, self._on_stop = self._on_stop, []
        for callback in callbacks:
            callback()

    def call_on_stop(self, callback: Callable[[], None]) -> None:
        """Stands in for the thread with which TensorFlow closes a queue upon a stop."""
        with self._lock:
            if not self._stop.is_set():
                self._on_stop.append(callback)
                return
        callback()

    def clear_stop(self) -> None:
        with self._lock:
            self.joined = False
            self._error = None
            self._stop.clear()

    def should_stop(self) -> bool:
        """Tell whether any thread has called `request_stop`."""
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.request_stop(sys.exc_info())

    def register_thread(self, thread: Any) -> None:
        self._threads.append(thread)

    def join(
        self,
        threads: Iterable[Any] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for the threads to end, and raise the error that made them stop, if any."""
        everyone = list(dict.fromkeys([*self._threads, *(threads or ())]))
        self._wait_for_stop_or_exit(everyone)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in everyone:
            if thread.is_alive():
                thread.join(max(0, deadline - time.monotonic()))
        self.joined = True
        self._threads = []
        self.raise_requested_exception()
        stragglers = [thread.name for thread in everyone if thread.is_alive()]
        if stragglers and not ignore_live_threads:
            raise RuntimeError(
                f"Coordinator stopped with threads still running: {' '.join(stragglers)}"
            )

    def _wait_for_stop_or_exit(self, threads: list[Any]) -> None:
        # `ops/inputs/blocking.py` knows this method by name: a thread inside it will run no op.
        while any(thread.is_alive() for thread in threads) and not self._stop.wait(0.01):
            pass

    def raise_requested_exception(self) -> None:
        if self._error is not None:
            raise self._error


class LooperThread(threading.Thread):
    """Calls `target`, or `run_loop`, again and again until the coordinator stops."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Any = None,
        kwargs: Any = None,
    ) -> None:
        super().__init__(daemon=True)
        self._coord = coord
        self._interval = timer_interval_secs or 0
        self._work = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
    ) -> LooperThread:
        looper = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        looper.start()
        return looper

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """For subclasses."""

    def stop_loop(self) -> None:
        """For subclasses."""

    def run_loop(self) -> None:
        target, args, kwargs = self._work
        if target is not None:
            target(*args, **kwargs)
