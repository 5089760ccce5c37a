# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
GIT_VERSION: Any
VERSION: Any
__all__ = ["GIT_VERSION", "VERSION"]
