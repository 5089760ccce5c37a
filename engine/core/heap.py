"""Pause the garbage collector and tune malloc during bulk work."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Iterator

import numpy as np

_REUSED_BYTES = 16 << 20


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many objects and no garbage, where collecting would only cost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@functools.cache
def reuse_freed_arrays() -> None:
    """Have the allocator keep freed temporaries, whose pages would fault in anew at each run.

    glibc adapts its thresholds to the largest block that the process has freed, so freeing one,
    never touched, is enough. Unlike `mallopt`, this overrides no setting of the host's, and does
    nothing that any array of this size would not. Other allocators ignore it.
    """
    np.empty(_REUSED_BYTES, np.uint8)
