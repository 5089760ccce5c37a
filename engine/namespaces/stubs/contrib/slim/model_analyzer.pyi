# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.slim.variables import (analyze_vars as analyze_vars)
__all__ = ["analyze_vars"]
