# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.library.lookup import (DenseHashTable as DenseHashTable)
__all__ = ["DenseHashTable"]
