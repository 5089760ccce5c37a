# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.scripting.profiles import (MaxBytesInUse as MaxBytesInUse)
__all__ = ["MaxBytesInUse"]
