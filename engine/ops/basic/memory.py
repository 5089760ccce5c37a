"""What the process itself can tell of its memory."""

from __future__ import annotations

import sys

import numpy as np

from engine.core import errors
from engine.core.registry import Effect
from engine.core.values import Array
from engine.ops.declare import op
from engine.ops.support import shape_rules


@op("MaxBytesInUse", "", "out:int64", shape=shape_rules.scalar, effects=Effect.READ)
def peak_bytes() -> Array:
    if sys.platform == "win32":
        raise errors.unsupported("MaxBytesInUse on Windows")
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return np.int64(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
