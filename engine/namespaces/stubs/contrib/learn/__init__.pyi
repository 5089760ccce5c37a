# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.settings import (ModeKeys as ModeKeys)
from engine.namespaces.stubs.contrib.learn import (datasets as datasets,
    preprocessing as preprocessing)
python: Any
__all__ = ["ModeKeys", "datasets", "preprocessing", "python"]
