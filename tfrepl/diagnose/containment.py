"""Keeps a bug in a rule from hiding the user's error, or from stopping their run."""

from __future__ import annotations

import contextlib
import traceback
import warnings
from collections.abc import Iterator


class RuleFailure(RuntimeWarning):
    """A bug in a rule. It is shown as a warning, whatever the user's filters say."""


@contextlib.contextmanager
def contained(what: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except Exception as bug:
        place = traceback.extract_tb(bug.__traceback__)[-1]
        message = f"tfrepl's {what} failed, in {place.name}, line {place.lineno}: {bug!r}"
        with warnings.catch_warnings(action="always", category=RuleFailure):
            warnings.warn(message, RuleFailure, stacklevel=3)
