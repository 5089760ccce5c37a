"""The order in which tfrepl's observers wrap a `Session.run`."""

import enum


class Priority(enum.IntEnum):
    """For `engine.runtime.observers.observe`. Each wraps those that are listed before it."""

    CONTROL = 0  # Breakpoints, which may make the run themselves, op by op.
    WEIGHTS = 5  # The look for NaN that pauses a script.
    LATEST_VALUES = 10
    HISTORY = 20
    CHECKS = 30  # They replay a run, so it must be on record by then.
    SPOILED = 35  # The pause that WEIGHTS asks for.
    KEPT_WEIGHTS = 37  # After a restart. The checks' replay would take them away again.
    CAPTURE = 40  # Takes a run away before anything else has seen it.
